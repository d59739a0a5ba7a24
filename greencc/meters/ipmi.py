"""A server's management controller, through ipmitool."""

import re
import subprocess
from pathlib import Path

from greencc.base.errors import Absent, Broken, Denied, Unavailable
from greencc.base.job import node_ranks
from greencc.meters.access import USE_IPMI
from greencc.meters.meter import SECOND_NS, Channel, Meter
from greencc.meters.sensors import Sensor, SensorMeter
from greencc.meters.shared import shared_reading

_COMMAND = ("ipmitool", "dcmi", "power", "reading")
_TIMEOUT_SECONDS = 5
_WATTS = re.compile(r"Instantaneous power reading:\s*(\d{1,5})\s*Watts")
_STATE = re.compile(r"Power reading state is:\s*(\w+)")


def open_ipmi(sysfs: str) -> Meter:
    folder = Path(sysfs, "class", "ipmi")
    if not any(folder.glob("ipmi*")):
        raise Absent(f"no device in {folder}", "on a server, run `sudo modprobe ipmi_devintf`")
    _node_watts()
    sensor = Sensor(Channel("machine", None, in_total=True), _watts_or_none)
    return SensorMeter("ipmi", folder.absolute(), [sensor], SECOND_NS)


def _watts_or_none() -> float | None:
    try:
        return _node_watts()
    except Unavailable:
        return None


def _node_watts() -> float:
    """A controller answers a few requests a second, so the ranks of a node share each reading."""
    if node_ranks() == 1:
        return _read_watts()
    return shared_reading("ipmi", _read_watts, SECOND_NS // 2)


def _read_watts() -> float:
    try:
        result = subprocess.run(
            _COMMAND,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            errors="replace",
            timeout=_TIMEOUT_SECONDS,
            start_new_session=True,  # Ctrl-C is for the program
        )
    except FileNotFoundError as error:
        raise Absent("ipmitool is not on PATH", "install it") from error
    except (OSError, subprocess.TimeoutExpired) as error:
        raise Broken(f"ipmitool failed ({error})", "check the BMC") from error
    if "Could not open device" in result.stderr:
        raise Denied("ipmitool cannot open /dev/ipmi0", USE_IPMI)
    watts, state = _WATTS.search(result.stdout), _STATE.search(result.stdout)
    # OpenBMC gives live watts with the state "deactivated". Stale ones show by standing still.
    if watts and int(watts[1]):
        return float(watts[1])
    if state and state[1] != "activated":
        raise Broken(f"IPMI's power reading is {state[1]}", "enable it in the BMC's settings")
    said = " ".join(result.stderr.split()) or "no watts"
    raise Broken(f"`{' '.join(_COMMAND)}` gave {said}", "it needs a BMC with DCMI power")
