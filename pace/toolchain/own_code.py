"""This module builds PACE's own libraries and programs on first use, and keeps them in the cache.

Every job of `pace run` waits for it, so what only a build needs is imported late.
"""

from __future__ import annotations

import os

from pace.support.cache import key
from pace.support.errors import UsageError
from pace.support.files import read_at_most, write_atomically
from pace.support.home import cache_dir
from pace.toolchain.native import compiler_identity

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Sequence

#: Sanitizers and hardening, from PACE_CC or the compiler's defaults, would need symbols that a program may lack.
LIBRARY_FLAGS = (
    *("-O2", "-std=gnu11", "-w", "-fPIC", "-shared", "-fvisibility=hidden", "-Wl,--eh-frame-hdr"),
    *("-fno-sanitize=all", "-fno-stack-protector", "-U_FORTIFY_SOURCE"),
)


def built(
    name: str, command: Sequence[str], sources: Sequence[str | os.PathLike[str]], libraries: Sequence[str] = ()
) -> str:
    """Returns the path of what the command makes of the sources. The headers among them only count for the cache.

    The file's name is `pace-` and `name`. A failure is a `UsageError`.
    """
    paths = [os.fspath(source) for source in sources]
    texts = (read_at_most(path).decode() for path in paths)
    digest = key(os.uname().machine, compiler_identity(command), *libraries, *texts)
    cached = os.path.join(cache_dir(), "built", digest[:16], f"pace-{name}")
    if os.access(cached, os.X_OK):
        return cached
    import atexit
    import shutil
    import subprocess
    import tempfile

    # The file stays there if the cache cannot take it.
    atexit.register(shutil.rmtree, folder := tempfile.mkdtemp(prefix="pace-build-"), ignore_errors=True)
    fresh = os.path.join(folder, f"pace-{name}")
    words = [*command, *(path for path in paths if not path.endswith(".h")), "-o", fresh, *libraries]
    done = subprocess.run(words, capture_output=True, check=False)
    if done.returncode:
        raise UsageError(f"{command[0]} cannot build PACE's {name}:\n{os.fsdecode(done.stderr).rstrip()}")
    try:
        write_atomically(cached, read_at_most(fresh))
        shutil.copymode(fresh, cached)
    except OSError:
        return fresh
    return cached if os.access(cached, os.X_OK) else fresh


def sanitizer_settings() -> dict[str, str]:
    """gcc's AddressSanitizer refuses to start behind a preloaded library, lest it replace malloc. Ours do not."""
    return {"ASAN_OPTIONS": ":".join(filter(None, [os.environ.get("ASAN_OPTIONS"), "verify_asan_link_order=0"]))}
