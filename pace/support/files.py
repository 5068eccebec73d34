"""These functions read a file within one size limit, and write one atomically.

Every compile imports this module, so it imports little.
"""

import errno
import io
import os

#: No file that PACE reads whole may be larger. Profiles of large programs are the ones that come nearest.
MAX_BYTES = 256 << 20
_BLOCK_BYTES = 64 << 10


def read_at_most(path: str, limit: int = MAX_BYTES) -> bytes:
    """Returns the whole file, which may be a pipe.

    A failure is an `OSError` with the cause in `strerror`. A regular file of more than `limit` bytes is refused
    without being read.
    """
    with open(path, "rb") as stream:
        if os.fstat(stream.fileno()).st_size > limit:
            raise _too_large(limit)
        return read_stream(stream, limit)


def read_stream(stream: io.BufferedIOBase, limit: int = MAX_BYTES) -> bytes:
    """Returns the rest of a stream, or raises an `OSError` as soon as that exceeds `limit` bytes."""
    # A single `read(limit)` would allocate `limit` bytes, however short the stream is.
    data = io.BytesIO()
    while block := stream.read(_BLOCK_BYTES):
        if data.tell() + len(block) > limit:
            raise _too_large(limit)
        data.write(block)
    return data.getvalue()


def _too_large(limit: int) -> OSError:
    size = f"{limit:,} bytes" if limit % (1 << 20) else f"{limit >> 20} MB"
    return OSError(errno.EFBIG, f"it is larger than {size}")


def write_atomically(path: str, data: bytes) -> None:
    """Writes a file so that readers see the old contents or the new, and never a part.

    It makes missing folders, and follows a symbolic link.
    """
    if os.path.exists(path) and not os.path.isfile(path):
        # Renaming would replace a device or a pipe, such as /dev/stdout.
        with open(path, "wb") as stream:
            stream.write(data)
        return
    path = os.path.realpath(path)
    folder = os.path.dirname(path)
    os.makedirs(folder, exist_ok=True)
    # Process ids repeat across hosts that share a home folder.
    temporary = os.path.join(folder, f".pace-{os.urandom(8).hex()}.tmp")
    try:
        with open(temporary, "xb") as stream:
            stream.write(data)
        os.replace(temporary, path)
    finally:
        if os.path.lexists(temporary):
            os.unlink(temporary)
