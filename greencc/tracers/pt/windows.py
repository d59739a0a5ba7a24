"""When to trace a program that is too long to decode whole.

Its length is not known beforehand. So it is traced from its start until a third of the cap is used,
and then in windows whose starts grow further apart and which each take a part of what is left.
"""

_FIRST_SHARE = 1 / 3
_LATER_SHARE = 1 / 12
_SPACING = 1.4
_SHORTEST_PAUSE_SECONDS = 0.02
_SMALLEST_WINDOW_BYTES = 16 << 10
_POLL_SECONDS = 0.005


class Windows:
    """Times are seconds from the start of the recording, and sizes those of the trace so far."""

    def __init__(self, cap_bytes: int) -> None:
        self._cap_bytes, self._full_at_bytes = cap_bytes, cap_bytes * _FIRST_SHARE
        self._opened_at, self._opened_bytes, self._closed_at = 0.0, 0, 0.0
        self._due_at = float("inf")
        self.open = True

    def advance(self, now: float, size: int) -> float:
        """Open or close if it is time to, and return the seconds until it may next be."""
        if self.open and (size >= self._full_at_bytes or now >= self._due_at):
            self.open, self._closed_at = False, now
            self._due_at = max(now * _SPACING, now + _SHORTEST_PAUSE_SECONDS)
        elif not self.open and now >= self._due_at:
            allowed = (self._cap_bytes - size) * _LATER_SHARE
            self._due_at = float("inf")
            if allowed >= _SMALLEST_WINDOW_BYTES:
                # perf writes late and in large pieces, so a window is timed by the last one's rate.
                last_seconds = max(self._closed_at - self._opened_at, 1e-6)
                rate = max(size - self._opened_bytes, 1) / last_seconds
                self.open, self._due_at = True, now + allowed / rate
                self._opened_at, self._opened_bytes = now, size
                self._full_at_bytes = size + allowed
        return min(self._due_at - now, _POLL_SECONDS) if self.open else self._due_at - now
