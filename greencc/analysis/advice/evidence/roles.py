"""What a library function is for, by its name in glibc, musl, libstdc++ or libc++."""

import re
from enum import Enum
from functools import cache


class Role(Enum):
    ALLOCATES = "allocates"
    FREES = "frees"
    GROWS = "grows"
    COPIES = "copies"
    SCANS = "scans"
    SYSTEM_CALL = "system call"
    SPINS = "spins"
    READS_CLOCK = "reads clock"
    SLEEPS = "sleeps"
    LOCKS = "locks"
    UNLOCKS = "unlocks"


_C_NAMES = {
    Role.ALLOCATES: "malloc malloc2 calloc memalign aligned_alloc posix_memalign",
    Role.FREES: "free cfree free_chunk free_merge_chunk",
    Role.GROWS: "realloc reallocarray",
    Role.COPIES: "memcpy memmove mempcpy memset wmemcpy wmemmove",
    Role.SCANS: "strlen wcslen strcat strncat wcscat strrchr rawmemchr",
    Role.SYSTEM_CALL: "read write pread pwrite readv writev preadv pwritev recv recvfrom recvmsg "
    "send sendto sendmsg lseek llseek open openat close stat fstat lstat fstatat statx access "
    "fcntl ioctl getpid getppid gettid getuid geteuid getrusage getrandom times sigprocmask "
    "pthread_sigmask epoll_ctl setsockopt getsockopt",
    Role.SPINS: "sched_yield thrd_yield pthread_spin_lock pthread_spin_trylock "
    "pthread_mutex_trylock sem_trywait",
    Role.READS_CLOCK: "clock_gettime gettimeofday time clock timespec_get",
    Role.SLEEPS: "nanosleep clock_nanosleep usleep thrd_sleep poll ppoll select pselect epoll_wait "
    "epoll_pwait pthread_cond_wait pthread_cond_timedwait pthread_cond_clockwait sem_wait "
    "sem_timedwait sem_clockwait",
    Role.LOCKS: "pthread_mutex_lock pthread_rwlock_rdlock pthread_rwlock_wrlock mtx_lock "
    "lll_lock_wait",
    Role.UNLOCKS: "pthread_mutex_unlock pthread_rwlock_unlock mtx_unlock lll_lock_wake",
}
_ROLES = {name: role for role, names in _C_NAMES.items() for name in names.split()}
# glibc has private aliases, and a version of each string function for each kind of processor.
_DECORATED = re.compile(
    r"_*(?:GI_+)?(?:libc_|int_|new_)?(\w+?)(?:64)?"
    r"(?:_(?:nocancel|chk|avx|sse|ssse|evex|erms|generic|simd|asimd|sve|mops|zva|a64fx)\w*)?"
    r"(?:\.[\w.]+)?"
)
_GROWTH = re.compile(
    r"::(?:_M_realloc_(?:insert|append)|_M_mutate|_M_rehash|__grow_by|__(?:do_)?rehash"
    r"|__(?:push|emplace)_back_slow_path)|basic_stringbuf<.*>::overflow"
)
# What a program's own thin wrapper of such a function is likely to be called.
_WRAPPER_WORDS = {
    Role.ALLOCATES: ("alloc", "new", "dup"),
    Role.FREES: ("free", "delete", "alloc"),
    Role.GROWS: ("alloc",),
    Role.READS_CLOCK: ("now", "time", "clock", "second", "tick"),
    Role.SLEEPS: ("sleep", "wait", "delay"),
    Role.LOCKS: ("lock",),
    Role.UNLOCKS: ("lock",),
}


@cache
def role_of(name: str) -> Role | None:
    if name.startswith("operator new"):
        return Role.ALLOCATES
    if name.startswith("operator delete"):
        return Role.FREES
    if "std::" in name:
        if name.endswith("_clock::now()"):
            return Role.READS_CLOCK
        return Role.GROWS if _GROWTH.search(name) else None
    return Role.READS_CLOCK if name == "[vdso]" else _ROLES.get(plain_name(name))


def plain_name(name: str) -> str:
    """Return `memcpy` for `__memcpy_avx_unaligned_erms`."""
    found = _DECORATED.fullmatch(name)
    return found[1] if found else name


def may_wrap(name: str, role: Role) -> bool:
    own = name.partition("(")[0].rpartition("::")[2].lower()
    return any(word in own for word in _WRAPPER_WORDS.get(role, ()))
