"""This module lists the library functions that a nest may call, and what each can leave in `errno`."""

from pace.ir.types import Vector

_DOMAIN = frozenset({"EDOM"})
_RANGE = frozenset({"ERANGE"})
_NONE: frozenset[str] = frozenset()

#: This maps a double-precision name to its arity and its possible errors. The float version adds an `f`.
REAL_FUNCTIONS: dict[str, tuple[int, frozenset[str]]] = {
    **dict.fromkeys(("fabs", "floor", "ceil", "trunc", "round", "rint", "nearbyint", "cbrt"), (1, _NONE)),
    **dict.fromkeys(("tanh", "atan", "asinh", "erf"), (1, _NONE)),
    **dict.fromkeys(("fmin", "fmax", "copysign"), (2, _NONE)),
    **dict.fromkeys(("sqrt", "sin", "cos", "tan", "asin", "acos", "acosh"), (1, _DOMAIN)),
    **dict.fromkeys(("exp", "exp2", "expm1", "sinh", "cosh", "erfc"), (1, _RANGE)),
    **dict.fromkeys(("log", "log2", "log10", "log1p", "atanh"), (1, _DOMAIN | _RANGE)),
    **dict.fromkeys(("hypot", "atan2"), (2, _RANGE)),
    "fmod": (2, _DOMAIN),
    "pow": (2, _DOMAIN | _RANGE),
    "fma": (3, _NONE),
}

#: IEEE 754 defines the results of these to the last bit. Any other is as the library, or the compiler, rounds it.
EXACT = frozenset(
    {"fabs", "floor", "ceil", "trunc", "round", "rint", "nearbyint", "fmin", "fmax", "copysign", "sqrt", "fmod", "fma"}
)


def family(name: str) -> str:
    """Returns the double-precision name of a function, such as `sqrt` for `sqrtf`."""
    return name if name in REAL_FUNCTIONS else name.removesuffix("f")


def variant_name(name: str, register: Vector) -> str:
    """Returns the name of a function's unmasked variant in x86-64's vector function ABI, without its underscore."""
    isa = {128: "b", 256: "d", 512: "e"}[register.lanes * register.element.bits]
    return f"ZGV{isa}N{register.lanes}{'v' * REAL_FUNCTIONS[family(name)][0]}_{name}"


def errors(name: str) -> frozenset[str]:
    """Returns the names of the values that the function can store in `errno`."""
    return REAL_FUNCTIONS[family(name)][1]
