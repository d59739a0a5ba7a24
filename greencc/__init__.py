"""greencc shows where a C or C++ program's energy goes.

The interface is the command line, its file formats, and the names in `__all__`. Modules under this
package are internal.
"""

from greencc.base.release import VERSION as __version__

__all__ = ["GreenccError", "PowerMeter", "__version__"]

# The compiler wrapper imports this file for every source file, so it imports nothing else: not
# `typing` either.
TYPE_CHECKING = False
if TYPE_CHECKING:
    from greencc.base.errors import GreenccError
    from greencc.meters.power_meter import PowerMeter
else:

    def __getattr__(name: str) -> type:
        modules = {"GreenccError": "base.errors", "PowerMeter": "meters.power_meter"}
        if name not in modules:
            raise AttributeError(f"module 'greencc' has no attribute {name!r}")
        return getattr(__import__(f"greencc.{modules[name]}", fromlist=[name]), name)
