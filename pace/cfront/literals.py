"""This module finds the values and types of numbers, characters and strings."""

import re

from pace.cfront.arithmetic import Arithmetic, complex_of, wrapped
from pace.cfront.parser import Unsupported
from pace.ir.expr import Const
from pace.ir.reasons import Construct
from pace.ir.types import DOUBLE, FLOAT, INT

_INTEGER = re.compile(r"(0x[0-9a-f]+|0b[01]+|0[0-7]*|[1-9]\d{0,24})(u?l{0,2}|l{1,2}u)")
_FLOATING = re.compile(r"(?:0x[0-9a-f.]+p[+-]?\d+|\d*\.\d*(?:e[+-]?\d+)?|\d+e[+-]?\d+)([ij]?[fl]?|[fl][ij])")
_CHARACTER = re.compile(r"\\x([0-9a-fA-F]+)|\\([0-7]{1,3})|\\(.)|(.)", re.DOTALL)
_ESCAPES = dict(zip("abefnrtv\\'\"?", b"\a\b\x1b\f\n\r\t\v\\'\"?", strict=True))


def literal(word: str, arithmetic: Arithmetic) -> Const:
    if word.endswith("'"):
        codes = characters(word)
        if len(codes) != 1:
            raise Unsupported(Construct.MULTI_CHARACTER())
        return Const(wrapped(codes[0], arithmetic.char).value, INT)
    word = word.replace("'", "")
    if match := _INTEGER.fullmatch(word.lower()):
        return _integer(match.group(1), match.group(2), arithmetic)
    if match := _FLOATING.fullmatch(word.lower()):
        suffix = match.group(1)
        real = FLOAT if "f" in suffix else arithmetic.long_double if "l" in suffix else DOUBLE
        return Const(word, complex_of(real) if suffix.strip("fl") else real)
    raise Unsupported(Construct.UNKNOWN_CONSTANT(word[:40]))


def _integer(digits: str, suffix: str, arithmetic: Arithmetic) -> Const:
    decimal = digits[0] != "0"
    value = int(digits, 0 if decimal or digits[1:2] in ("x", "b") else 8)
    for name in ("int", "long", "long long")[suffix.count("l") :]:
        unsigned_too = not decimal or (name == "long" and arithmetic.target.standard < 1999)
        for signed in (False,) if "u" in suffix else (True, False) if unsigned_too else (True,):
            kind = arithmetic.integer(name, signed)
            if value <= kind.highest:
                return Const(value, kind)
    raise Unsupported(Construct.HUGE_INTEGER())


def characters(word: str) -> list[int]:
    """Returns the bytes of a plain character constant or string, without the terminator."""
    if word[0] not in "'\"":
        raise Unsupported(Construct.WIDE_LITERAL())
    codes = []
    for hexadecimal, octal, escape, plain in _CHARACTER.findall(word[1:-1]):
        if escape and escape not in _ESCAPES:
            raise Unsupported(Construct.ESCAPE(escape))
        number = int(hexadecimal, 16) if hexadecimal else int(octal, 8) if octal else None
        codes.append(number if number is not None else _ESCAPES[escape] if escape else ord(plain))
    return codes
