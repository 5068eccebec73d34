"""This module finds the functions of libm whose vector variants the native compiler may call.

Under fast math, glibc's `math.h` marks those that its libmvec has, and `-lm` links that library too.
"""

import re

from pace.toolchain.target import Target

#: The mark is an attribute, or a pragma under `-fopenmp`. Line markers may come between it and the declaration.
_DECLARATION = re.compile(
    r'(?:__attribute__ \(\(__simd__ \("notinbranch"\)\)\)|#pragma omp declare simd notinbranch\n)'
    r"(?:\s|# \d.*\n)*extern (?:double|float) (\w+) ?\("
)


def vector_functions(text: str, target: Target) -> tuple[str, ...]:
    """Returns the names that a preprocessed text marks. clang ignores the marks."""
    is_possible = target.compiler == "gcc" and target.architecture == "x86_64" and target.fast_math and target.builtins
    return tuple(sorted(set(_DECLARATION.findall(text)))) if is_possible else ()
