"""What perf's process does to itself before exec. None of it reaches greencc or the program."""

import ctypes
import errno
import resource
import signal
import struct

from greencc.tracers.pt.caps import DecodingCaps

_MOST_DECODER_FILE_BYTES = 1 << 20
_PR_SET_SECCOMP, _PR_SET_NO_NEW_PRIVS, _SECCOMP_MODE_FILTER = 22, 38, 2
_LOAD, _JUMP_IF_EQUAL, _RETURN = 0x20, 0x15, 0x06
_REFUSE, _ALLOW = 0x50000, 0x7FFF0000
_CALL_AT, _SECOND_ARGUMENT_AT = 0, 24  # in struct seccomp_data
_PERF_EVENT_OPEN, _ANY_PROCESS = 298, 0xFFFFFFFF  # on x86-64, as Intel PT is
# Each row is an operation, the rows to skip if it is true and if it is false, and its operand.
_NO_WHOLE_CPUS = [
    (_LOAD, 0, 0, _CALL_AT),
    (_JUMP_IF_EQUAL, 0, 3, _PERF_EVENT_OPEN),
    (_LOAD, 0, 0, _SECOND_ARGUMENT_AT),
    (_JUMP_IF_EQUAL, 0, 1, _ANY_PROCESS),
    (_RETURN, 0, 0, _REFUSE | errno.EACCES),
    (_RETURN, 0, 0, _ALLOW),
]
_PRCTL = ctypes.CDLL(None).prctl
_PRCTL.argtypes = [ctypes.c_int, *[ctypes.c_ulong] * 4]


def confine_recorder(cap_bytes: int) -> None:
    _limit_files(cap_bytes)
    _, most = resource.getrlimit(resource.RLIMIT_MEMLOCK)
    resource.setrlimit(resource.RLIMIT_MEMLOCK, (most, most))
    _refuse_whole_cpus()


def confine_decoder(caps: DecodingCaps) -> None:
    """Limit the decoder's memory and files. It writes only its stderr and a copy of the vDSO."""
    _limit_files(_MOST_DECODER_FILE_BYTES)
    _lower_limit(resource.RLIMIT_DATA, caps.memory_bytes)


def _limit_files(most_bytes: int) -> None:
    """A write past the limit fails, and a crash leaves no core in the user's folder."""
    signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
    _lower_limit(resource.RLIMIT_FSIZE, most_bytes)
    _lower_limit(resource.RLIMIT_CORE, 0)


def _lower_limit(kind: int, most: int) -> None:
    soft, _ = resource.getrlimit(kind)
    most = most if soft < 0 else min(soft, most)
    resource.setrlimit(kind, (most, most))


def _refuse_whole_cpus() -> None:
    """Answer perf as the kernel answers an ordinary user who asks to watch a whole CPU.

    perf records the task switches of the whole machine if it may, and no option stops that: see
    `perf_can_record_cpu_wide`. Where seccomp is refused, the cap on its file still holds.
    """
    rows = ctypes.create_string_buffer(b"".join(struct.pack("HBBI", *r) for r in _NO_WHOLE_CPUS))
    program = (ctypes.c_ulong * 2)(len(_NO_WHOLE_CPUS), ctypes.addressof(rows))
    _PRCTL(_PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0)
    _PRCTL(_PR_SET_SECCOMP, _SECCOMP_MODE_FILTER, ctypes.addressof(program), 0, 0)
