"""This module resolves code addresses to functions and source lines, with the system's addr2line and nm."""

from __future__ import annotations

import os
import re
import shutil
import struct
import subprocess
import tempfile
from bisect import bisect_right
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from pace.runtime.profile.log import CodeAddress

OPENMP = "[OpenMP runtime]"
#: These are the modules of the libraries that `pace profile` preloads.
SAMPLER, WRAPPERS = "pace-sampler.so", "pace-mpi.so"
_OPENMP_LIBRARY = re.compile(r"lib(gomp|omp|iomp5)[-.]")
_GENERATED = re.compile(
    r"pace\d*_(\w+)_([0-9a-f]{4,}(?:_\d+)?)_(?:kernel[\d_]*|guard|vectors(?:_avx2)?|threads(?:_chunk)?)$"
)
_ADDRESS = re.compile(r"^0x[0-9a-f]+\n", re.MULTILINE)
_LINE = re.compile(r"(.+):(\d+)(?: \(discriminator \d+\))?$")


class Frame(NamedTuple):
    """A frame is one function of a call stack, with its source line if that is known."""

    function: str
    #: This is the file name of the program or library.
    module: str = ""
    file: str = ""
    line: int = 0
    #: If this is generated code, it was generated for this nest.
    nest: str = ""


def resolve(places: Iterable[CodeAddress]) -> dict[CodeAddress, list[Frame]]:
    """Returns the frames of each address, innermost first. There are several where calls were inlined."""
    by_module: dict[str, list[int]] = {}
    for path, offset in sorted(set(places)):
        by_module.setdefault(path, []).append(offset)
    return {
        (path, offset): frames
        for path, offsets in by_module.items()
        for offset, frames in zip(offsets, _in_module(path, offsets), strict=True)
    }


def _in_module(path: str, offsets: Sequence[int]) -> list[list[Frame]]:
    module = os.path.basename(path).strip("[]") or "unknown"
    if _OPENMP_LIBRARY.match(module):
        return [[Frame(OPENMP, module)]] * len(offsets)
    segments = segments_of(path)
    addresses = [next((o - first + at for first, size, at in segments if 0 <= o - first < size), 0) for o in offsets]
    listing = _output("addr2line", ["-a", "-f", "-i", "-C", "-e", path], "".join(f"{a:#x}\n" for a in addresses))
    answers = _ADDRESS.split(listing)[1:] if segments else []
    symbols = _symbols(path) if segments else []
    found = []
    for number, address in enumerate(addresses):
        lines = answers[number].split("\n") if len(answers) == len(addresses) else []
        pairs = [(name, _LINE.match(place)) for name, place in zip(lines[::2], lines[1::2], strict=False)]
        frames = [_frame(name, module, at[1], int(at[2])) for name, at in pairs if at and at[1] != "??" != name]
        # The helpers that are inlined into generated code are no functions of the user's.
        frames = frames[next((depth for depth, frame in enumerate(frames) if frame.nest), 0) :]
        # Without debug information addr2line names the nearest symbol, even one that ends before the address.
        first, size, name = symbols[bisect_right(symbols, (address + 1,)) - 1] if symbols else (0, 0, "")
        found.append(frames or [_frame(name, module) if 0 <= address - first < size else Frame(f"[{module}]", module)])
    return found


def _frame(symbol: str, module: str, file: str = "", line: int = 0) -> Frame:
    """Returns the frame of a symbol. Compilers name their copies and outlined parts of a function like `f.part.0`."""
    name = symbol if "(" in symbol else re.split(r"[.@]", symbol)[0] or symbol
    if generated := _GENERATED.match(name):
        return Frame(generated[1], module, file, line, f"{generated[1]}.{generated[2]}")
    return Frame(name, module, file, line)


def segments_of(path: str) -> list[tuple[int, int, int]]:
    """Returns the offset, size and address of each loaded segment. A file that is gone or is not ELF has none."""
    try:
        with open(path, "rb") as stream:
            head = stream.read(64)
            order, is_wide = "<" if head[5:6] == b"\1" else ">", head[4:5] == b"\2"
            table, size, count = struct.unpack_from(order + ("32xQ14xHH" if is_wide else "28xI10xHH"), head)
            if head[:4] != b"\x7fELF":
                return []
            stream.seek(table)
            entries = [
                struct.unpack_from(order + ("I4xQQ8xQ" if is_wide else "III4xI"), stream.read(size))
                for _ in range(count)
            ]
    except (OSError, struct.error):
        return []
    return [(offset, length, address) for kind, offset, address, length in entries if kind == 1]


def _symbols(path: str) -> list[tuple[int, int, str]]:
    options = ["-S", "-C", "--defined-only", path]
    listing = _output("nm", options) or _output("nm", ["-D", *options])
    found = re.findall(r"^([0-9a-f]+) ([0-9a-f]+) [tTwWi] (.+)$", listing, re.MULTILINE)
    return sorted((int(address, 16), int(size, 16), name) for address, size, name in found)


def _output(tool: str, arguments: list[str], given: str = "") -> str:
    if not (program := shutil.which(tool) or shutil.which(f"llvm-{tool}")):
        return ""
    # Debuggers' libraries would otherwise ask a server for what is missing.
    settings = os.environ | {"DEBUGINFOD_URLS": "", "LC_ALL": "C"}
    # Not through a pipe: a tool that cannot read the module ends at once, and SIGPIPE would end us too.
    with tempfile.TemporaryFile() as file:
        file.write(given.encode())
        file.seek(0)
        done = subprocess.run([program, *arguments], stdin=file, capture_output=True, env=settings, check=False)
    return os.fsdecode(done.stdout)
