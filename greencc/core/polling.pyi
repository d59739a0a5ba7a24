class Poller:
    """Writes a row of int64 to `spool` whenever a counter moves.

    A row is the time on CLOCK_MONOTONIC, then each counter's microjoules since the start.
    """

    resets: int
    """Steps that no wrap explains. Their energy is left out."""
    unread_ns: int
    """For how long some counter could not be read."""
    stalled_ns: int
    """For how long, by the last poll, a counter that should always move had not."""
    longest_gap_ns: int
    """Between two polls."""
    has_moved: bool
    """Some counter that should always move has done so."""
    spool_failed: bool
    def __init__(
        self,
        counters: list[tuple[str | int, int, float, int, bool]],
        period_ns: int,
        spool: int,
        rest_ns: int = 0,
        load_path: str = "",
    ) -> None:
        """Each counter is a file's path or a perf event's descriptor, the value at which it wraps,
        its microjoules per unit, the most watts that are credible, and whether it always moves.

        `rest_ns` is the longest time between polls. `load_path` is that of /proc/loadavg.
        """
    def run(self) -> None:
        """Poll until `stop`, and then until the counters have moved since the last poll."""
    def mark(self, fast: bool) -> None:
        """Poll now. If `fast`, go on to poll every period, or less while no other thread runs."""
    def stop(self) -> None: ...
    def read(self) -> list[int]:
        """Poll once and give the microjoules. It is for use instead of `run`."""
