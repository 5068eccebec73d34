"""This module recognizes resource limits under which the native compiler may work and PACE may not.

A failure for lack of resources is not a bug in PACE, so `--pace-strict` does not make it an error.
"""

import errno
import os
import resource

#: With less than these, a step of PACE's may fail for that reason alone.
_SUFFICIENT = {
    resource.RLIMIT_FSIZE: ("file size", 64 << 20),
    resource.RLIMIT_AS: ("address space", 2 << 30),
    resource.RLIMIT_DATA: ("memory", 2 << 30),
    resource.RLIMIT_STACK: ("stack size", 4 << 20),
    resource.RLIMIT_CPU: ("CPU time", 30),
    resource.RLIMIT_NOFILE: ("open files", 32),
}
_SHORTAGES = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG, errno.ENOMEM, errno.EMFILE, errno.ENFILE, errno.EAGAIN)
#: This many processes allow for the native compiler with its wrapper, passes and linker, and for PACE's steps.
_PROCESSES = 10


def low_limits() -> list[str]:
    """Returns the names of the resources whose limits may be too low for PACE."""
    return [name for kind, (name, sufficient) in _SUFFICIENT.items() if 0 <= resource.getrlimit(kind)[0] < sufficient]


def shortage_reason(fault: str) -> str:
    """Returns the reason to report in place of a fault that a lack of resources explains, or "" if none does."""
    if low := low_limits():
        return f"the limit on {' and '.join(low)} is too low for PACE: {fault}"
    if any(os.strerror(number) in fault for number in _SHORTAGES):
        return f"PACE ran short of resources: {fault}"
    return ""


def has_room_for_processes() -> bool:
    """Returns whether PACE can run without taking a process that the native compiler needs."""
    limit = resource.getrlimit(resource.RLIMIT_NPROC)[0]
    if limit < 0 or limit >= _all_tasks() + _PROCESSES:
        return True
    # Only the kernel knows how many tasks count against this user. A child counts until it is waited for.
    children = []
    try:
        for _ in range(_PROCESSES):
            children.append(os.fork() or os._exit(0))
    except OSError:
        return False
    finally:
        for child in children:
            os.waitpid(child, 0)
    return True


def _all_tasks() -> int:
    try:
        with open("/proc/loadavg", "rb") as stream:
            return int(stream.read().split()[3].partition(b"/")[2])
    except (OSError, IndexError, ValueError):
        return 1 << 22
