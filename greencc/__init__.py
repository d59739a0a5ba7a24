"""greencc shows where a C or C++ program's energy goes.

The interface is the command line, its file formats, and the names in `__all__`. Modules under this
package are internal.
"""

__all__ = ["GreenccError", "PowerMeter", "__version__"]

# The compiler wrapper imports this file for every source file, so it imports nothing: not `typing`
# either.
TYPE_CHECKING = False
if TYPE_CHECKING:
    from greencc.base.errors import GreenccError
    from greencc.base.release import __version__
    from greencc.meters.power_meter import PowerMeter
else:

    def __getattr__(name: str) -> object:
        if name not in __all__:
            raise AttributeError(f"module 'greencc' has no attribute {name!r}")
        module = ("base.errors", "meters.power_meter", "base.release")[__all__.index(name)]
        return getattr(__import__(f"greencc.{module}", fromlist=[name]), name)
