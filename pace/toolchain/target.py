"""This module describes what C means to the native compiler under the user's flags. Nothing comes from the host."""

from typing import NamedTuple


class Target(NamedTuple):
    """A target holds the dialect, the layout of types and the rules of arithmetic of one compile.

    The defaults describe `gcc -O2` for x86-64 Linux.
    """

    #: The compiler is "gcc" or "clang".
    compiler: str = "gcc"
    compiler_major: int = 12
    #: The architecture is "x86_64", "i386", "aarch64" or "other".
    architecture: str = "x86_64"
    #: The flags switch on these of sse2, sse4.1, avx, avx2, avx512 (F, VL, BW and DQ), fma and neon.
    features: frozenset[str] = frozenset({"sse2"})
    #: Code for a wider instruction set may be added behind a CPU check (no `-mno-avx2` or the like).
    may_widen: bool = True
    #: The flags allow or prefer vectors up to this size (`-mno-avx512f`, `-mprefer-vector-width=`).
    vector_bytes: int = 64
    #: The native compiler vectorizes loops of unknown length at this optimization level.
    vectorizes: bool = False
    #: The C standard is that of 1989, 1999, 2011, 2017 or 2023.
    standard: int = 2017
    #: `asm` and `typeof` are keywords.
    gnu: bool = True
    char_signed: bool = True
    long_bits: int = 64
    pointer_bits: int = 64
    long_double_bits: int = 128
    #: `double` and `long long` have this alignment in a struct.
    wide_alignment: int = 8
    #: Signed arithmetic wraps around (`-fwrapv`, `-fno-strict-overflow`).
    wraps: bool = False
    #: The flags and the instruction set let the native compiler fuse a multiplication with an addition.
    contracts: bool = False
    #: If the instruction set let it, clang would contract like this: "off", "on" (within expressions, and it then folds
    #: constants as fused on any target) or "fast" (regardless of pragmas). For gcc it is "off".
    clang_contraction: str = "off"
    #: The flags allow sums to be reordered.
    reassociates: bool = False
    #: The flags switch on the whole of fast math.
    fast_math: bool = False
    #: The native compiler may call the vector variants of these functions of libm. This depends on the file's headers.
    vector_functions: tuple[str, ...] = ()
    #: These flags, in the order given, switch the other parts of fast math on or off.
    liberties: tuple[str, ...] = ()
    #: A program may test or trap floating-point exceptions (no `-fno-trapping-math`).
    traps: bool = True
    #: The sign of a zero matters (no `-fno-signed-zeros`).
    signed_zeros: bool = True
    math_errno: bool = True
    #: A call of `sqrt` means the library's (no `-fno-builtin`).
    builtins: bool = True
    #: A function that is not static may be replaced at load time (`-fPIC` with default visibility).
    interposes: bool = False
    openmp: bool = False
    #: `-fopenmp` or `-fopenmp-simd`.
    openmp_simd: bool = False
    #: This function of the C library returns the address of `errno`.
    errno_function: str = "__errno_location"
    #: This says why no nest may be changed (`-frounding-math`, `-ftrapv`, excess precision), or is "".
    refusal: str = ""
    #: An object is accessed only through its own type (no `-fno-strict-aliasing`).
    strict_aliasing: bool = True
