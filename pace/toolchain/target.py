"""What the native compiler, under the user's flags, makes of C. Nothing here comes from the host."""

from typing import NamedTuple


class Target(NamedTuple):
    """The defaults describe `gcc -O2` for x86-64 Linux."""

    #: "gcc" or "clang".
    compiler: str = "gcc"
    compiler_major: int = 12
    #: "x86_64", "i386", "aarch64" or "other".
    architecture: str = "x86_64"
    #: Those of sse2, sse4.1, avx, avx2, avx512 (F, VL, BW and DQ), fma and neon that the flags switch on.
    features: frozenset[str] = frozenset({"sse2"})
    #: Whether code for a wider instruction set may be added behind a CPU check (no `-mno-avx2` or the like).
    may_widen: bool = True
    #: The widest vectors that the flags allow or prefer (`-mno-avx512f`, `-mprefer-vector-width=`).
    vector_bytes: int = 64
    #: Whether the native compiler vectorizes loops of unknown length at this optimization level.
    vectorizes: bool = False
    #: The year of the C standard: 1989, 1999, 2011, 2017 or 2023.
    standard: int = 2017
    #: Whether `asm` and `typeof` are keywords.
    gnu: bool = True
    char_signed: bool = True
    long_bits: int = 64
    pointer_bits: int = 64
    long_double_bits: int = 128
    #: The alignment, in a struct, of `double` and `long long`.
    wide_alignment: int = 8
    #: Signed arithmetic wraps around (`-fwrapv`, `-fno-strict-overflow`).
    wraps: bool = False
    #: The flags and the instruction set let the native compiler fuse a multiplication with an addition.
    contracts: bool = False
    #: How clang would contract if the instruction set let it: "off", "on" (within expressions, and then it works out
    #: constants fused on any target) or "fast" (heedless of pragmas). For gcc it is "off".
    clang_contraction: str = "off"
    #: The flags allow sums to be reordered.
    reassociates: bool = False
    #: The flags that let the native compiler take other liberties with arithmetic, or take them back, as given.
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
    #: The C library's function that returns the address of `errno`.
    errno_function: str = "__errno_location"
    #: Why no nest may be touched (`-frounding-math`, `-ftrapv`, excess precision), or "".
    refusal: str = ""
