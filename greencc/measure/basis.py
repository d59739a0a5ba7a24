"""Keeps the runs of a series all measured, or all modelled."""

from dataclasses import replace

from greencc.base.errors import Absent, Broken, Unavailable
from greencc.meters.trust import NOT_MEASURED
from greencc.record.recording import Recording
from greencc.tracers.request import Request


class MeterLost(Broken):
    """A run could not be measured, after others of its series were."""


class SeriesBasis:
    """The warm-ups and the first run that is kept decide for the rest."""

    def __init__(self) -> None:
        self._doubt: Unavailable | None = None
        self._has_measured = self._is_settled = False

    def apply(self, request: Request) -> Request:
        return replace(
            request,
            earlier_doubt=request.earlier_doubt or self._doubt,
            follows_measured=self._has_measured,
            require_measured=request.require_measured and not self._is_settled,
        )

    def admit(self, recording: Recording, is_kept: bool) -> None:
        """Raise MeterLost for a modelled run that would join measured ones."""
        notice = next((one for one in recording.warnings if one.code == NOT_MEASURED), None)
        if notice and self._is_settled and not self._doubt:
            cause = f"some runs were measured, but in one {notice.subject}"
            raise MeterLost(cause, f"{notice.remedy}, or use --meter model")
        if notice:
            self._doubt = self._doubt or Absent(notice.subject, notice.remedy)
        self._has_measured |= not notice
        self._is_settled |= is_kept
