"""This module models the C library, as far as programs use it to get memory and to read their arguments.

Each model takes the rank and the arguments' values. Allocations succeed.
"""

from __future__ import annotations

import itertools
import math
import operator
import re
from collections.abc import Callable, Sequence
from functools import partial

from pace.aap.traffic import limits
from pace.aap.traffic.arithmetic import add, binary, converted, displaced, lifted, multiply, nearest
from pace.aap.traffic.memory import NOT_TAKEN, characters
from pace.aap.traffic.state import Rank
from pace.aap.traffic.values import Guess, Handle, Value, known, present
from pace.ir.types import DOUBLE, FLOAT, INDEX, INT, Float, Int, Type

Model = Callable[..., Value]
#: These change nothing that the program can read, and their results are unknown.
_HARMLESS = """printf fprintf vprintf vfprintf puts fputs putchar putc fputc perror fflush fclose fwrite write close
    free srand srandom srand48 getpid setbuf setvbuf feof ferror fseek ftell rewind strerror
    va_start va_end prefetch __printf_chk __fprintf_chk __errno_location __ctype_b_loc"""
_INTEGER = {10: rb"\s*[-+]?\d+", 0: rb"\s*[-+]?(0[xX][\da-fA-F]+|0(?!\d)|[1-9]\d*)"}
_REAL = rb"\s*[-+]?(?!0[xX])(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?"
_UNSIGNED = Int("unsigned long", 64, False)
_SCANNED: dict[bytes, Type] = {b"d": INT, b"u": INT, b"f": FLOAT}
_SCANNED |= dict.fromkeys((b"ld", b"lu", b"lld", b"llu", b"zu"), INDEX) | dict.fromkeys((b"lf", b"lg", b"le"), DOUBLE)


def is_harmless(name: str) -> bool:
    return name in _HARMLESS.split() or name.startswith("omp_")


def _charge(rank: Rank, size: Value, operations: float = limits.BYTE_OPERATIONS) -> None:
    if rank.memory.mode is not NOT_TAKEN:
        rank.work += (present(size) or 0) * operations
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


def _formatted(rank: Rank, pattern: Value, arguments: Sequence[Value]) -> bytes | None:
    """Returns what printf would print. It is unknown for the conversions that Python treats differently."""
    if (layout := rank.memory.text(pattern)) is None:
        return None
    text, *parts = re.split(rb"%(-?0?\d*(?:\.\d+)?)(z|l{0,2})(.)", layout, flags=re.DOTALL)
    rest = iter(arguments)
    for form, length, letter, literal in zip(*(parts[at::4] for at in range(4)), strict=True):
        value = b"%" if letter == b"%" else next(rest, None)
        if letter in b"dicux" and b"." not in form:
            value = converted(known(value), Int("", 64 if length else 32, letter in b"di"))
        elif letter != b"%":
            value = rank.memory.text(value) if letter == b"s" else known(value) if letter in b"feg" else None
        if (piece := lifted(operator.mod, b"%" + form + letter.replace(b"%", b"s"), value)) is None:
            return None
        text += piece + literal
    return text


def _snprintf(rank: Rank, target: Value, most: Value, pattern: Value, *arguments: Value) -> Value:
    text, room = _formatted(rank, pattern, arguments), known(most)
    if text is None or room is None:
        return _write_text(rank, None, target, None if room == math.inf else most)
    if room:
        kept = characters(text[: min(len(text), room - 1)])
        rank.memory.paste(target, len(kept), kept)
    return len(text)


def _search(find: Callable[[bytes, bytes], int], rank: Rank, start: Value, wanted: Value) -> Value:
    """Finds a character or a string in a string."""
    text = rank.memory.text(start)
    wanted = bytes([wanted & 0xFF]) if type(wanted := known(wanted)) is int else rank.memory.text(wanted)
    if text is None or wanted is None:
        return rank.memory.escape(start)
    return 0 if (at := find(text + b"\0", wanted)) < 0 else displaced(start, at)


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
    """Reads options. Anything unusual, such as an operand before an option, gives unknown results."""
    memory = rank.memory
    index, argument = (rank.variable(name) for name in ("optind", "optarg"))
    at, count, options = known(memory.load(index, 4)), known(count), memory.text(letters)
    if None not in (at, count) and options is not None and not memory.uncertain:
        words = [memory.load(displaced(vector, 8 * place), 8) for place in range(at, count)]
        texts = [text for text in map(memory.text, words) if text is not None]
        if len(texts) == len(words) and not any(text.startswith(b"-") for text in texts):
            return -1
        place = rank.library.pop("getopt", 1)
        is_long = long_options and len(texts) == len(words) and texts[0].startswith(b"--")
        if is_long and (result := _long_option(rank, words, texts[0], *long_options)) is not None:
            return result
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


def _long_option(rank: Rank, words: list[Value], text: bytes, table: Value, out: Value) -> Value:
    """Reads an option whose name is spelled in full. A `struct option` has its fields at 0, 8, 16 and 24."""
    memory, (name, equals, _) = rank.memory, text[2:].partition(b"=")
    for at in itertools.count():
        entry, *fields = (memory.load(displaced(table, 32 * at + 8 * k), 4 if k % 2 else 8) for k in range(4))
        if (found := memory.text(entry)) in (None, name):
            break
    takes, flag, value = map(known, fields)
    is_separate = takes == 1 and not equals
    if found is None or None in (takes, flag, value) or (equals and not takes) or len(words) <= is_separate:
        return None
    argument = words[1] if is_separate else displaced(words[0], len(name) + 3) if equals else 0
    memory.store(rank.variable("optarg"), argument, 8)
    memory.store(index := rank.variable("optind"), add(memory.load(index, 4), 1 + is_separate), 4)
    memory.store(out, at, 4)
    memory.store(flag, value, 4)
    return value if flag == 0 else 0


def _random(scale: float, rank: Rank) -> Value:
    """Returns a guess from an evenly spread sequence, so that sizes and choices that depend on it are typical."""
    rank.draws += 1
    fraction = (rank.draws * math.sqrt(5) / 2 + rank.number * math.sqrt(2)) % 1
    return Guess(int(fraction * scale) if scale > 1 else fraction)


def _sleep(unit: float, rank: Rank, count: Value) -> int:
    """Counts a sleep as work, since the other ranks wait for it just as long."""
    _charge(rank, count, unit * limits.OPERATIONS_PER_SECOND)
    return 0


def _nanosleep(rank: Rank, time: Value, _: Value) -> int:
    _sleep(1, rank, rank.memory.load(time, 8))
    return _sleep(1e-9, rank, rank.memory.load(displaced(time, 8), 8))


def _get_time(rank: Rank, out: Value, ticks: int) -> int:
    """Stores the seconds, and their fraction in so many ticks a second."""
    for at, part in enumerate(divmod(int(rank.read_clock().value * ticks), ticks)):
        rank.memory.store(displaced(out, 8 * at), Guess(part), 8)
    return 0


def _divide(size: int, rank: Rank, out: Value, *operands: Value) -> None:
    for at, op in enumerate("/%"):
        rank.memory.store(displaced(out, size * at), binary(op, INDEX)(*operands), size)


def _pure(function: Callable[..., Value]) -> Model:
    return lambda rank, *given: lifted(function, *given)


def _of_bits(bits: int, *suffixes: str) -> dict[str, Model]:
    functions: dict[str, Callable[[int], Value]] = {
        "popcount": int.bit_count,
        "clz": lambda value: bits - value.bit_length() if value else None,
        "ctz": lambda value: (value & -value).bit_length() - 1 if value else None,
        "ffs": lambda value: (value & -value).bit_length(),
    }
    return {name + suffix: _pure(function) for name, function in functions.items() for suffix in suffixes}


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
    "strncat": lambda rank, target, *_: _write_text(rank, target, target),
    "fgets": lambda rank, target, most, _: _write_text(rank, rank.memory.escape(target), target, most),
    "sprintf": lambda rank, target, *rest: _snprintf(rank, target, math.inf, *rest),
    "snprintf": _snprintf,
    **dict.fromkeys(("strcmp", "strncmp"), _of_texts(_order, 2)),
    "strcasecmp": _of_texts(lambda first, second: _order(first.lower(), second.lower()), 2),
    **dict.fromkeys(("strchr", "strstr"), partial(_search, bytes.find)),
    "strrchr": partial(_search, bytes.rfind),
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
    "sleep": partial(_sleep, 1),
    "usleep": partial(_sleep, 1e-6),
    "nanosleep": _nanosleep,
    "omp_get_wtime": Rank.read_clock,
    "clock": lambda rank: Guess(int(rank.read_clock().value * 1e6)),
    "clock_gettime": lambda rank, _, out: _get_time(rank, out, 10**9),
    "gettimeofday": lambda rank, out, _: _get_time(rank, out, 10**6),
    "div": partial(_divide, 4),
    **dict.fromkeys(("ldiv", "lldiv"), partial(_divide, 8)),
    **dict.fromkeys(("lround", "llround", "lroundf"), _pure(nearest)),
    **dict.fromkeys(("lrint", "llrint", "lrintf"), _pure(round)),
    **_of_bits(32, ""),
    **_of_bits(64, "l", "ll"),
    "drand48": partial(_random, 1),
}
