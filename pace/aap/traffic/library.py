"""This module models the C library, as far as programs use it to get memory and to read their arguments.

Each model takes the rank and the arguments' values. Allocations succeed.
"""

from __future__ import annotations

import math
import re
from collections.abc import Callable
from functools import partial

from pace.aap.traffic import limits
from pace.aap.traffic.arithmetic import converted, displaced, lifted, multiply
from pace.aap.traffic.memory import NOT_TAKEN, characters
from pace.aap.traffic.state import Rank
from pace.aap.traffic.values import Guess, Handle, Value, known, present
from pace.ir.types import DOUBLE, FLOAT, INDEX, INT, Float, Int, Type

Model = Callable[..., Value]
#: These change nothing that the program can read, and their results are unknown.
_HARMLESS = """printf fprintf vprintf vfprintf puts fputs putchar putc fputc perror fflush fclose fwrite write close
    free srand srandom srand48 clock getpid sleep usleep setbuf setvbuf feof ferror fseek ftell rewind strerror
    va_start va_end prefetch __printf_chk __fprintf_chk __errno_location __ctype_b_loc"""
_INTEGER = {10: rb"\s*[-+]?\d+", 0: rb"\s*[-+]?(0[xX][\da-fA-F]+|0(?!\d)|[1-9]\d*)"}
_REAL = rb"\s*[-+]?(?!0[xX])(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?"
_UNSIGNED = Int("unsigned long", 64, False)
_SCANNED: dict[bytes, Type] = {b"d": INT, b"u": INT, b"f": FLOAT}
_SCANNED |= dict.fromkeys((b"ld", b"lu", b"lld", b"llu", b"zu"), INDEX) | dict.fromkeys((b"lf", b"lg", b"le"), DOUBLE)


def is_harmless(name: str) -> bool:
    return name in _HARMLESS.split() or name.startswith("omp_")


def _charge(rank: Rank, size: Value) -> None:
    if rank.memory.mode is not NOT_TAKEN:
        rank.work += (present(size) or 0) * limits.BYTE_OPERATIONS
        rank.is_work_estimated |= known(size) is None


def _allocate(rank: Rank, size: Value) -> Value:
    return rank.memory.allocate(present(size))


def _allocate_through(rank: Rank, pointer: Value, size: Value) -> Value:
    rank.memory.store(pointer, _allocate(rank, size), 8)
    return 0


def _realloc(rank: Rank, old: Value, size: Value) -> Value:
    rank.memory.paste(new := _allocate(rank, size), 0, rank.memory.copy(old, size))
    return new


def _memcpy(rank: Rank, target: Value, source: Value, size: Value) -> Value:
    _charge(rank, size)
    rank.memory.move(target, source, size)
    return target


def _memset(rank: Rank, target: Value, byte: Value, size: Value) -> Value:
    _charge(rank, size)
    (rank.memory.clear if known(byte) == 0 else rank.memory.forget)(target, size)
    return target


def _strcpy(rank: Rank, target: Value, source: Value, most: Value = math.inf) -> Value:
    text, most = rank.memory.text(source), known(most)
    if text is None or most is None or len(text) >= most:
        return _write_text(rank, target, target, None if most == math.inf else most)
    rank.memory.paste(target, len(text) + 1 if most == math.inf else most, characters(text))
    return target


def _strcat(rank: Rank, target: Value, source: Value) -> Value:
    if (text := rank.memory.text(target)) is None:
        return _write_text(rank, target, target)
    _strcpy(rank, displaced(target, len(text)), source)
    return target


def _write_text(rank: Rank, result: Value, target: Value, most: Value = None) -> Value:
    rank.memory.forget_text(target, most)
    return result


def _of_texts(function: Callable[..., Value], count: int) -> Model:
    """Returns the model of a pure function whose first arguments are strings."""
    return lambda rank, *given: lifted(function, *map(rank.memory.text, given[:count]), *given[count:])


def _order(first: bytes, second: bytes, most: int | None = None) -> int:
    pairs = zip((first + b"\0")[:most], (second + b"\0")[:most], strict=False)
    return next((one - other for one, other in pairs if one != other), 0)


def _parse(text: bytes, kind: Type, base: Value = 10) -> tuple[Value, int | None]:
    """Returns the number at the start of a text, and its length."""
    if found := re.match(_INTEGER.get(base, b"(?!)") if isinstance(kind, Int) else _REAL, text):
        return converted(int(found[0], base) if isinstance(kind, Int) else float(found[0]), kind), found.end()
    return (0, 0) if isinstance(kind, Int) and base == 10 else (None, None)


def _to_number(kind: Type, rank: Rank, source: Value, end: Value = 0, base: Value = 10) -> Value:
    text = rank.memory.text(source)
    value, length = (None, None) if text is None else _parse(text, kind, known(base))
    rank.memory.store(end, displaced(source, length), 8)
    return value


def _sscanf(rank: Rank, source: Value, pattern: Value, *targets: Value) -> Value:
    text, layout = rank.memory.text(source), rank.memory.text(pattern)
    parts, done = re.findall(rb"([^%]*)%([lz]*.)", layout or b""), 0
    for (literal, conversion), target in zip(parts, targets, strict=False):
        kind = _SCANNED.get(conversion)
        if text is None or not isinstance(kind, Int | Float) or not text.startswith(literal := literal.strip()):
            break
        value, length = _parse(text := text[len(literal) :], kind)
        if not length:
            break
        rank.memory.store(target, value, kind.bits // 8, not isinstance(kind, Int))
        text, done = text[length:], done + 1
    return done if done == len(targets) else _scan(rank, *targets[done:])


def _scan(rank: Rank, *targets: Value) -> None:
    for target in targets:
        rank.memory.forget(target)


def _getopt(rank: Rank, count: Value, vector: Value, letters: Value, *long_options: Value) -> Value:
    """Reads short options. Anything unusual, such as an operand before an option, gives unknown results."""
    memory = rank.memory
    index, argument = (rank.variable(name) for name in ("optind", "optarg"))
    at, count, options = known(memory.load(index, 4)), known(count), memory.text(letters)
    if None not in (at, count) and options is not None and not memory.uncertain:
        words = [memory.load(displaced(vector, 8 * place), 8) for place in range(at, count)]
        texts = [text for text in map(memory.text, words) if text is not None]
        if len(texts) == len(words) and not any(text.startswith(b"-") for text in texts):
            return -1
        place = rank.library.pop("getopt", 1)
        if len(texts) == len(words) and texts[0].startswith(b"-") and (letter := texts[0][place : place + 1]).isalnum():
            takes, is_last = letter + b":" in options, place + 1 == len(texts[0])
            if letter in options and letter + b"::" not in options and len(words) > (takes and is_last):
                memory.store(argument, (words[1] if is_last else displaced(words[0], place + 1)) if takes else 0, 8)
                memory.store(index, at + takes + is_last, 4)
                rank.library |= {} if takes or is_last else {"getopt": place + 1}
                return letter[0]
    _scan(rank, index, argument, *long_options[1:])
    for table in long_options[:1]:
        memory.forget_reachable(table)
        memory.forget(None)
    return None


def _random(scale: float, rank: Rank) -> Value:
    """Returns a guess from an evenly spread sequence, so that sizes and choices that depend on it are typical."""
    rank.draws += 1
    fraction = (rank.draws * math.sqrt(5) / 2 + rank.number * math.sqrt(2)) % 1
    return Guess(int(fraction * scale) if scale > 1 else fraction)


LIBRARY: dict[str, Model] = {
    **dict.fromkeys(("malloc", "alloca", "valloc"), _allocate),
    **dict.fromkeys(("aligned_alloc", "memalign"), lambda rank, _, size: _allocate(rank, size)),
    "calloc": lambda rank, count, size: rank.memory.allocate(present(multiply(count, size)), is_zero=True),
    "posix_memalign": lambda rank, pointer, _, size: _allocate_through(rank, pointer, size),
    "MPI_Alloc_mem": lambda rank, size, _, pointer: _allocate_through(rank, pointer, size),
    "realloc": _realloc,
    **dict.fromkeys(("memcpy", "memmove"), _memcpy),
    "memset": _memset,
    **dict.fromkeys(("strcpy", "strncpy"), _strcpy),
    "strcat": _strcat,
    "strdup": lambda rank, text: _strcpy(rank, rank.memory.allocate(None), text),
    **dict.fromkeys(("sprintf", "strncat"), lambda rank, target, *_: _write_text(rank, None, target)),
    **dict.fromkeys(("snprintf", "fgets"), lambda rank, target, most, *_: _write_text(rank, None, target, most)),
    **dict.fromkeys(("strcmp", "strncmp"), _of_texts(_order, 2)),
    "strcasecmp": _of_texts(lambda first, second: _order(first.lower(), second.lower()), 2),
    **dict.fromkeys(("strchr", "strrchr", "strstr"), lambda rank, text, _: rank.memory.escape(text)),
    "strlen": _of_texts(len, 1),
    "atoi": partial(_to_number, INT),
    **dict.fromkeys(("atol", "atoll", "strtol", "strtoll"), partial(_to_number, INDEX)),
    **dict.fromkeys(("strtoul", "strtoull"), partial(_to_number, _UNSIGNED)),
    **dict.fromkeys(("atof", "strtod"), partial(_to_number, DOUBLE)),
    "strtof": partial(_to_number, FLOAT),
    "sscanf": _sscanf,
    "scanf": lambda rank, _, *targets: _scan(rank, *targets),
    "fscanf": lambda rank, stream, _, *targets: _scan(rank, *targets),
    "fread": lambda rank, target, size, count, _: rank.memory.forget(target, multiply(size, count)),
    "getenv": lambda rank, _: Guess(0),
    "fopen": lambda rank, *_: Guess(Handle("file")),
    **dict.fromkeys(("getopt", "getopt_long"), _getopt),
    **dict.fromkeys(("rand", "random", "lrand48"), partial(_random, 1 << 31)),
    "drand48": partial(_random, 1),
}
