"""This module says whether optimized code gives the native compiler's floating-point bits, for every command."""

from typing import NamedTuple

from pace.toolchain.target import Target

#: The cases run from the strictest to the loosest.
CASES = ("identical", "fused", "fast-math")

_NO_FAST_MATH = "-fno-fast-math"
_UNSAFE = {"-freciprocal-math", "-fno-signed-zeros", "-fapprox-func"}
_FINITE = {"-fno-honor-nans", "-fno-honor-infinities"}
#: Each key is a flag and its negation. The value holds the options that they switch and that can change a result.
_FAST_MATH_OPTIONS = {
    ("-ffast-math", _NO_FAST_MATH): _UNSAFE | _FINITE,
    ("-ffp-model=fast", "-ffp-model=precise"): _UNSAFE | _FINITE,
    ("-ffp-model=aggressive", "-ffp-model=strict"): _UNSAFE | _FINITE,
    ("-Ofast", _NO_FAST_MATH): _UNSAFE | _FINITE,
    ("-funsafe-math-optimizations", "-fno-unsafe-math-optimizations"): _UNSAFE,
    ("-ffinite-math-only", "-fno-finite-math-only"): _FINITE,
    ("-freciprocal-math", "-fno-reciprocal-math"): {"-freciprocal-math"},
    ("-fno-signed-zeros", "-fsigned-zeros"): {"-fno-signed-zeros"},
    ("-fapprox-func", "-fno-approx-func"): {"-fapprox-func"},
    ("-fno-honor-nans", "-fhonor-nans"): {"-fno-honor-nans"},
    ("-fno-honor-infinities", "-fhonor-infinities"): {"-fno-honor-infinities"},
}


class Bits(NamedTuple):
    """This is what PACE promises about floating-point results under some flags."""

    #: The case is one of `CASES`.
    case: str
    #: The statement is in whole sentences.
    statement: str
    #: These flags make the bits identical if they are added last, to the native build too.
    flags: tuple[str, ...] = ()

    @property
    def remedy(self) -> str:
        return f"add {' '.join(self.flags)} after your other flags" if self.flags else ""

    @property
    def text(self) -> str:
        return self.statement + f" For identical bits, {self.remedy}." * bool(self.flags)


UNTOUCHED = Bits("identical", "Results are bit-identical to the native compiler's, because PACE changes nothing.")


def bits_of(target: Target) -> Bits:
    if target.refusal:
        return UNTOUCHED
    fusing = "multiply-adds may be fused differently"
    if target.reassociates or _has_fast_math(target):
        effects = ["sums may be reordered"] * target.reassociates + [fusing] * target.contracts
        effects.append("fast math lets both take liberties with arithmetic")
        # Without fast math, both compilers may still fuse.
        bits = Bits(
            "fast-math", _differing(effects), (_NO_FAST_MATH, *["-ffp-contract=off"] * ("fma" in target.features))
        )
    elif target.contracts:
        bits = Bits("fused", _differing([fusing]), ("-ffp-contract=off",))
    else:
        bits = Bits("identical", "Under these flags, results are bit-identical to the native compiler's.")
    simd = " A sum in an OpenMP simd reduction may be reordered, as its pragma allows."
    return bits._replace(statement=bits.statement + simd * (target.openmp_simd and not target.reassociates))


def _differing(effects: list[str]) -> str:
    *others, last = effects
    listed = f"{', '.join(others)}, and {last}" if others else last
    return f"Under these flags, results may differ from the native compiler's: {listed}."


def _has_fast_math(target: Target) -> bool:
    """Returns whether a part of fast math that can change a result is on. The target itself records reassociation."""
    enabled: set[str] = set()
    for flag in target.liberties:
        for (on, off), options in _FAST_MATH_OPTIONS.items():
            enabled = enabled | options if flag == on else enabled - options if flag == off else enabled
    return bool(enabled)
