"""greencc shows where a C or C++ program's energy goes.

The interface is the command line, its file formats, and the names in `__all__`. Modules under this
package are internal.
"""

__all__ = ["GreenccError", "PowerMeter", "Profile", "__version__", "load"]

# The compiler wrapper imports this file for every source file, so it imports nothing: not `typing`
# either.
TYPE_CHECKING = False
if TYPE_CHECKING:
    from greencc.base.errors import GreenccError
    from greencc.base.release import __version__
    from greencc.meters.power_meter import PowerMeter
    from greencc.reports.api.profile import Profile, load
else:
    _HOMES = {
        "GreenccError": "base.errors",
        "PowerMeter": "meters.power_meter",
        "Profile": "reports.api.profile",
        "__version__": "base.release",
        "load": "reports.api.profile",
    }

    def __getattr__(name: str) -> object:
        if name not in _HOMES:
            raise AttributeError(f"module 'greencc' has no attribute {name!r}")
        return getattr(__import__(f"greencc.{_HOMES[name]}", fromlist=[name]), name)
