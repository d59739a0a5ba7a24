# Part of events.pyx: lets the decoder follow a recording that perf made.


def replay(Decoder decoder, unsigned char[::1] memory, const unsigned char[::1] records):
    cdef greencc_ring* ring = _ring(memory)
    cdef size_t size = records.shape[0]
    if size % 8 or size // 8 > <size_t>GREENCC_RING_WORDS:
        raise ValueError("the records do not fit the ring")
    if size:
        memcpy(ring.words, &records[0], size)
    ring.tail, ring.head = 0, size // 8
    decoder.drain_ring(memory, True)
    return decoder.take_samples(2**64 - 1)


def place_of(Decoder decoder, uint32_t pid, uint64_t address):
    cdef Place place = _place_of(&decoder._processes[pid], address)
    return place.first, place.second
