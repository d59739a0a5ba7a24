"""Divides the samples that fell in the kernel among its functions."""

from greencc.attribute.code import RanFile
from greencc.attribute.shares import ENOUGH_SAMPLES, Tally, total
from greencc.base.errors import GreenccError
from greencc.base.notices import Notice
from greencc.record.recording import Recording
from greencc.tracers.tracer import MappedFile

KERNEL_FILE = MappedFile("kernel", 0)
# Of all samples. Reading the kernel's symbols takes as long as the rest of a small profile.
_WORTH_NAMES = 0.005
_WORTH_A_WORD = 0.1


def name_kernel(
    recording: Recording, by_address: dict[int, Tally], all_samples: int, warnings: list[Notice]
) -> tuple[RanFile, Tally]:
    """Return the kernel as a file of named functions, and the samples that are in none."""
    file, rest = RanFile(KERNEL_FILE, KERNEL_FILE.path), Tally()
    samples = total(tally for address, tally in by_address.items() if address).samples
    if recording.kernel_names and samples >= max(ENOUGH_SAMPLES, all_samples * _WORTH_NAMES):
        try:
            file.names = recording.kernel_names(by_address)
        except GreenccError as problem:
            if samples > all_samples * _WORTH_A_WORD:
                effect = "The kernel's functions have no names"
                warnings.append(Notice.because("kernel-not-named", effect, problem))
    for address, tally in by_address.items():
        name = file.names.get(address)
        (file.named.setdefault(name, Tally()) if name else rest).add(tally)
    return file, rest
