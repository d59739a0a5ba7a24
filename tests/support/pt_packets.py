"""Encodes steps as the packets that Intel PT would write for them.

The packets are those of the Intel SDM, volume 3, chapter "Intel Processor Trace".
"""

from tests.support.pt_steps import Kind

CONFIG = 0x300E601
"""perf's default: branches, TSC, MTC every 8 crystal ticks, and a PSB every 16 KiB."""
TSC_PER_CRYSTAL_TICK = 100
TIMING_PERIOD_TSC = TSC_PER_CRYSTAL_TICK << 16
"""A stream that is moved in time by a multiple of this differs only in its TSC packets."""

_MTC_SHIFT = 3
_PSB_BYTES = 16 << 10
_TIP, _ENABLE, _DISABLE, _FUP = 0x0D, 0x11, 0x01, 0x1D
_MOST_TNT_BITS = 6


class Encoder:
    """One CPU's stream."""

    def __init__(self) -> None:
        self.data = bytearray()
        self.syncs: list[tuple[int, int]] = []
        """The offset and the time of each PSB, where a stream can be cut."""
        self._stamps: list[tuple[int, int]] = []
        self._bits: list[bool] = []
        self._returns: list[int] = []
        self._last_ip = self._mtc = 0
        self.enabled = False

    def step(self, tsc: int, address: int, kind: Kind, after: int, target: int | None) -> None:
        """Encode an instruction. `target` is what ran next, or None if nothing did."""
        if not self.enabled:
            self._enable(tsc, address)
        elif len(self.data) - self.syncs[-1][0] > _PSB_BYTES:
            self._synchronise(tsc, address)
        if kind in (Kind.CALL, Kind.INDIRECT_CALL):
            self._returns.append(after)
        if kind in (Kind.PLAIN, Kind.CALL):
            return
        self._tick(tsc)
        if kind is Kind.SYSCALL or target is None:
            self._disable()
        elif kind is Kind.CONDITIONAL:
            self._bit(target != after)
        elif kind is Kind.RETURN and self._returns and self._returns.pop() == target:
            self._bit(True)
        else:
            self._ip(_TIP, target)

    def interrupt(self, tsc: int, address: int) -> None:
        """Leave for the kernel before the instruction at `address`."""
        if self.enabled:
            self._tick(tsc)
            self._ip(_FUP, address)
            self._disable()
        self._returns.clear()

    def overflow(self, tsc: int, address: int) -> None:
        """Lose all that ran since the last packet, and go on at `address`."""
        self._packet(b"\x02\xf3")
        self._returns.clear()
        self._last_ip = 0
        self._time(tsc)
        self._ip(_FUP, address)

    def moved(self, by_tsc: int) -> bytearray:
        data = self.data.copy()
        for offset, tsc in self._stamps:
            data[offset : offset + 7] = (tsc + by_tsc).to_bytes(7, "little")
        return data

    def _enable(self, tsc: int, address: int) -> None:
        if not self.syncs:
            self._synchronise(tsc, None)
        self._tick(tsc)
        self._packet(b"\x99\x01")  # 64-bit mode
        self._ip(_ENABLE, address)
        self.enabled = True

    def _disable(self) -> None:
        self._packet(bytes([_DISABLE]))
        self.enabled = False

    def _synchronise(self, tsc: int, address: int | None) -> None:
        self._packet(b"")
        self.syncs.append((len(self.data), tsc))
        self._packet(b"\x02\x82" * 8)
        self._returns.clear()
        self._last_ip = 0
        self._time(tsc)
        self._packet(b"\x02\x03\x14\x00\x99\x01")  # the core's frequency, and 64-bit mode
        if address is not None:
            self._ip(_FUP, address)
        self._packet(b"\x02\x23")

    def _time(self, tsc: int) -> None:
        crystal, rest = divmod(tsc, TSC_PER_CRYSTAL_TICK)
        self._packet(b"\x19")
        self._stamps.append((len(self.data), tsc))
        self.data += tsc.to_bytes(7, "little")
        self.data += b"\x02\x73" + (crystal & 0xFFFF | rest << 24).to_bytes(5, "little")
        self._mtc = crystal >> _MTC_SHIFT

    def _tick(self, tsc: int) -> None:
        mtc = tsc // TSC_PER_CRYSTAL_TICK >> _MTC_SHIFT
        if mtc - self._mtc > 200:  # an MTC has only eight bits
            self._time(tsc)
        elif mtc != self._mtc:
            self._packet(bytes([0x59, mtc & 0xFF]))
            self._mtc = mtc

    def _bit(self, taken: bool) -> None:
        self._bits.append(taken)
        if len(self._bits) == _MOST_TNT_BITS:
            self._packet(b"")

    def _ip(self, opcode: int, address: int) -> None:
        changed = address ^ self._last_ip
        words = 1 if changed < 1 << 16 else 2 if changed < 1 << 32 else 3
        self._packet(bytes([opcode | words << 5]) + address.to_bytes(8, "little")[: 2 * words])
        self._last_ip = address

    def _packet(self, packet: bytes) -> None:
        if self._bits:
            value = 1
            for taken in self._bits:
                value = value << 1 | taken
            self.data.append(value << 1)
            self._bits.clear()
        self.data += packet
