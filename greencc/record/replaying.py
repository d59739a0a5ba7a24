"""Puts the records of a sampled perf.data through the decoder that `greencc run` uses."""

import os
import platform
import struct
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from greencc.base.errors import BadInput
from greencc.base.notices import Notice
from greencc.core.events import KERNEL, RING_FILE_BYTES, Decoder, replay
from greencc.record.chains import Chains
from greencc.record.recorded_files import RecordedFiles
from greencc.record.recording import SAMPLE, Spool
from greencc.tracers import perf_samples
from greencc.tracers.perf_data import KERNEL_PATH, PerfData, damaged, text
from greencc.tracers.perf_samples import (
    Record,
    Sample,
    Samples,
    has_chains,
    has_copies,
    has_user_chains,
    is_clock,
)
from greencc.tracers.tracer import MappedFile

# perf's numbers for the registers that the decoder takes, in the order of cython_core/records.h.
_REGISTERS = {"x86_64": (6, 7, 8), "aarch64": (29, 30, 31, 32)}
_MODE_BITS = 7
# Bits of a record's misc.
_IS_DATA = _IS_EXEC = _IS_OLD_PROCESS = 1 << 13
_HAS_BUILD_ID = 1 << 14
_MAPPING = struct.Struct("<i4xQQQ")
_INODE, _BUILD_ID = struct.Struct("<IIQ16x"), struct.Struct("<B3x20s8x")
_ORIGIN = struct.Struct("<IIQI4x")
_BATCH_BYTES = 1 << 18
_LONGEST_SAMPLE_NS = 3600 * 10**9
_LARGEST_COPY_BYTES = 65_400  # a record's size has 16 bits
_WORTH_A_WORD = 0.05


@dataclass
class Totals:
    samples: int = 0
    first_ns: int = 2**63
    last_ns: int = 0
    cpu_ns: int = 0
    kernel_ns: int = 0
    doubtful_ns: int = 0


class Replay:
    def __init__(self, data: PerfData, root: str, spool: Spool) -> None:
        self._data, self._spool, self._samples = data, spool, Samples(data)
        self.held, self.totals = RecordedFiles(data, root), Totals()
        events = self._samples.events
        is_native = data.texts.get("architecture", platform.machine()) == platform.machine()
        self._wanted = _REGISTERS[platform.machine()]
        self._unwinds = is_native and any(map(has_copies, events))
        self.decoder = Decoder(self.held.rule if self._unwinds else None)
        self._chains = None
        if not any(map(has_copies, events)) and any(map(has_user_chains, events)):
            self._chains = Chains(self.decoder, self.held)
        self.first_program: str | None = None
        """The name of the first process that was seen to start."""
        self.kernel_anchor: tuple[str, int] | None = None
        """A symbol of the kernel, and the address that it had."""
        self._ring, self._records = bytearray(RING_FILE_BYTES), bytearray()
        self._waiting: list[Sample] = []
        try:
            for record in self._samples:
                self._take(record)
        except struct.error as error:
            raise damaged(data.path) from error
        self._flush()
        if not self.totals.cpu_ns:
            raise BadInput(f"{data.path} holds no CPU time", "record for longer")

    def stacks(self) -> list[tuple[int, int, int]]:
        tree = self._chains or self.decoder.calls
        return tree.nodes() if tree else []

    def _take(self, record: Record) -> None:
        if record.sample:
            self._add_sample(record, record.sample)
            if len(self._records) >= _BATCH_BYTES:
                self._flush()
            return
        self._flush()
        if record.kind in (perf_samples.MMAP, perf_samples.MMAP2):
            self._map(record)
        elif record.kind == perf_samples.COMM:
            name = record.body[8:24].partition(b"\0")[0][:15]
            if record.misc & _IS_EXEC and not self.first_program:
                self.first_program = text(name)
            self._pass_on(record, struct.pack("8s16s", record.body, name), record.misc & _IS_EXEC)
        elif not record.misc & _IS_OLD_PROCESS:  # whose own mappings follow
            self._pass_on(record, struct.pack("24s", record.body), 0)
        if self._chains:
            self._chains.forget_addresses()

    def _pass_on(self, record: Record, body: bytes, misc: int) -> None:
        body += _ORIGIN.pack(0, 0, record.time_ns, 0)
        replay(self.decoder, self._ring, _header(record.kind, misc, body) + body)

    def _map(self, record: Record) -> None:
        pid, address, size, offset = _MAPPING.unpack_from(record.body)
        rest = record.body[_MAPPING.size :]
        if record.kind == perf_samples.MMAP:
            file = MappedFile(text(rest), 0)
        elif record.misc & _HAS_BUILD_ID:
            length, build_id = _BUILD_ID.unpack_from(rest)
            file = self.held.with_build_id(text(rest[_BUILD_ID.size :]), build_id[:length].hex())
        else:
            major, minor, inode = _INODE.unpack_from(rest)
            file = MappedFile(text(rest[_INODE.size :]), inode, _device(major, minor))
        if pid < 0 and file.path.startswith(KERNEL_PATH):
            self.kernel_anchor = file.path.removeprefix(KERNEL_PATH), offset
        elif pid >= 0 and not record.misc & _IS_DATA and 0 < size < 2**64 - address:
            known = len(self.decoder.files)
            self.decoder.add_mapping(pid, address, address + size, offset, file)
            for new in self.decoder.files[known:]:
                self.held.hold(MappedFile(*new))

    def _add_sample(self, record: Record, sample: Sample) -> None:
        if sample.weight_ns > _LONGEST_SAMPLE_NS:
            raise damaged(self._data.path)
        body = struct.pack("<Q", sample.ip)
        body += _ORIGIN.pack(sample.pid, sample.tid, record.time_ns, sample.cpu) + bytes(8)
        if self._unwinds and all(number in sample.registers for number in self._wanted):
            stack = sample.stack[: min(len(sample.stack), _LARGEST_COPY_BYTES) // 8 * 8]
            words = (1, *(sample.registers[number] for number in self._wanted), len(stack))
            body += struct.pack(f"<{len(words)}Q", *words) + stack
        self._records += _header(record.kind, record.misc & _MODE_BITS, body) + body
        self._waiting.append(sample)

    def _flush(self) -> None:
        if not self._waiting:
            return
        rows = np.frombuffer(bytearray(replay(self.decoder, self._ring, self._records)), SAMPLE)
        rows["weight_ns"] = [sample.weight_ns for sample in self._waiting]
        totals = self.totals
        if self._chains:
            leaves = zip(rows["file"].tolist(), rows["offset"].tolist(), strict=True)
            pairs = zip(self._waiting, leaves, strict=True)
            found = [self._chains.add(sample.pid, sample.chain, leaf) for sample, leaf in pairs]
            rows["stack"], in_doubt = np.array(found).T
            totals.doubtful_ns += int(rows["weight_ns"] @ in_doubt)
        totals.samples += len(rows)
        totals.first_ns = min(totals.first_ns, int((rows["time_ns"] - rows["weight_ns"]).min()))
        totals.last_ns = int(rows["time_ns"][-1])
        totals.cpu_ns += int(rows["weight_ns"].sum())
        totals.kernel_ns += int(rows["weight_ns"][rows["file"] == KERNEL].sum())
        self._spool.write(rows.tobytes())
        self._records, self._waiting = bytearray(), []

    def notices(self) -> Iterator[Notice]:
        samples, totals, events = self._samples, self.totals, self._samples.events
        if not is_clock(events[0]):
            rates = " and ".join(f"{1 / (ns or 1e-9):.2f}" for ns in samples.ns_per_unit.values())
            yield Notice(
                "time-from-cycles",
                f"The samples are of cycles. CPU time, and so energy, is estimated at {rates} GHz, "
                "from the gaps between them",
                "Record with `-e cpu-clock` for the time itself",
            )
        for mode, seen in (
            ("the kernel", any(event.sees_kernel for event in events)),
            ("user code", any(event.sees_user for event in events)),
        ):
            if not seen:
                yield Notice(
                    "mode-not-sampled",
                    f"perf did not sample {mode}, so the time and energy spent there are left out",
                    "Record as root, and without :u or :k",
                )
        if samples.lost:
            yield Notice(
                "samples-lost",
                f"perf lost {samples.lost:,} records beside the {totals.samples:,} samples that it "
                "kept, so the total is too low",
                "Record with a larger -m or a lower -F",
            )
        if totals.doubtful_ns > _WORTH_A_WORD * totals.cpu_ns:
            yield Notice(
                "no-frame-pointers",
                f"{totals.doubtful_ns / totals.cpu_ns:.0%} of the CPU time has stacks that pass "
                "through code without a frame pointer, so callers there are missing or wrong",
                "Record with `--call-graph dwarf`, or build with -fno-omit-frame-pointer",
            )
        if any(map(has_chains, events)) and not (self._chains or self._unwinds):
            yield Notice(
                "call-graphs-unread",
                "The call graphs are LBR's, the kernel's alone, or copies of stacks from another "
                "kind of processor, so they are left out",
                "Record with `-g`, or import on the kind of machine that recorded",
            )


def _header(kind: int, misc: int, body: bytes) -> bytes:
    return struct.pack("<IHH", kind, misc, 8 + len(body))


def _device(major: int, minor: int) -> int:
    return os.makedev(major & 0xFFF, minor & 0xFFFFF)
