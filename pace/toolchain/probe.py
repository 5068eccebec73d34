"""This module derives the `Target` from the native compiler's predefined macros and the flags that no macro shows."""

from collections.abc import Mapping, Sequence

from pace.toolchain.target import Target

_ARCHITECTURES = {"__x86_64__": "x86_64", "__i386__": "i386", "__aarch64__": "aarch64"}
_FEATURES = {
    "sse2": ("__SSE2__",),
    "sse4.1": ("__SSE4_1__",),
    "avx": ("__AVX__",),
    "avx2": ("__AVX2__",),
    "avx512": ("__AVX512F__", "__AVX512VL__", "__AVX512BW__", "__AVX512DQ__"),
    "neon": ("__ARM_NEON",),
}
_FMA_MACROS = ("__FMA__", "__ARM_FEATURE_FMA", "__FP_FAST_FMA")
_STANDARDS = ((201710, 2023), (201112, 2017), (199901, 2011), (199409, 1999), (-1, 1989))
#: AVX2 builds on the first of these lists of extensions, and AVX-512 on both.
_FOR_AVX2 = ("sse", "sse2", "sse3", "ssse3", "sse4", "sse4.1", "sse4.2", "avx", "avx2", "xsave")
_FOR_AVX512 = ("avx512f", "avx512vl", "avx512bw", "avx512dq", "fma", "f16c")
_FAST_MATH = ("-ffast-math", "-funsafe-math-optimizations", "-ffp-model=fast")
_STRICT_MATH = ("-fno-fast-math", "-fno-unsafe-math-optimizations", "-ffp-model=precise", "-ffp-model=strict")
_NO_TRAPS = ("-fno-trapping-math", "-ffp-exception-behavior=ignore")
_TRAPS = ("-ftrapping-math", "-ffp-exception-behavior=maytrap")
_OLDEST = {"gcc": 9, "clang": 10}


_MATH_FLAG_PARTS = ("-math", "signed-zeros", "-fcx-", "complex-arith", "honor-", "approx-func", "denormal", "fp-model")


def parse_macros(listing: str) -> dict[str, str]:
    definitions = (line.removeprefix("#define ").partition(" ") for line in listing.splitlines())
    return {name: value for name, _, value in definitions}


def derive_target(macros: Mapping[str, str], switches: Sequence[str], level: str) -> Target:
    compiler = "clang" if "__clang__" in macros else "gcc"
    major = _number(macros, "__clang_major__" if compiler == "clang" else "__GNUC__")
    architecture = next((name for macro, name in _ARCHITECTURES.items() if macro in macros), "other")
    features = {name for name, needed in _FEATURES.items() if all(macro in macros for macro in needed)}
    if any(macro in macros for macro in _FMA_MACROS):
        features.add("fma")
    version = _number(macros, "__STDC_VERSION__")
    openmp = "_OPENMP" in macros
    return Target(
        compiler=compiler,
        compiler_major=major,
        architecture=architecture,
        features=frozenset(features),
        may_widen=not _forbids(switches, _FOR_AVX2) and "-mgeneral-regs-only" not in switches,
        vector_bytes=_vector_bytes(switches, features),
        vectorizes=_vectorizes(compiler, switches, level),
        standard=next(year for previous, year in _STANDARDS if version > previous),
        gnu="__STRICT_ANSI__" not in macros and not _is_on(switches, ["-fno-asm"], ["-fasm"]),
        char_signed="__CHAR_UNSIGNED__" not in macros,
        long_bits=8 * _number(macros, "__SIZEOF_LONG__"),
        pointer_bits=8 * _number(macros, "__SIZEOF_POINTER__"),
        long_double_bits=8 * _number(macros, "__SIZEOF_LONG_DOUBLE__"),
        wide_alignment=4 if architecture == "i386" else 8,
        wraps=_is_on(switches, ["-fwrapv"], ["-fno-wrapv"])
        or _is_on(switches, ["-fno-strict-overflow"], ["-fstrict-overflow"]),
        strict_aliasing=not _is_on(switches, ["-fno-strict-aliasing"], ["-fstrict-aliasing"]),
        contracts="fma" in features and _may_contract(compiler, major, macros, switches),
        clang_contraction=_clang_contraction(major, macros, switches) if compiler == "clang" else "off",
        reassociates=_reassociates(compiler, major, macros, switches, level),
        fast_math="__FAST_MATH__" in macros and "__NO_MATH_ERRNO__" in macros,
        liberties=(
            *["-Ofast"] * level.endswith("fast"),
            *(s for s in switches if any(w in s for w in _MATH_FLAG_PARTS)),
        ),
        traps=not _is_relaxed(switches, level, _NO_TRAPS, _TRAPS),
        signed_zeros=not _is_relaxed(switches, level, ("-fno-signed-zeros",), ("-fsigned-zeros",)),
        math_errno="__NO_MATH_ERRNO__" not in macros,
        builtins=not any(flag.startswith("-fno-builtin") for flag in switches),
        interposes=_interposes(macros, switches),
        openmp=openmp,
        openmp_simd=openmp or _is_on(switches, ["-fopenmp-simd"], ["-fno-openmp-simd"]),
        errno_function="__errno" if "__ANDROID__" in macros else "__errno_location",
        refusal=_platform_refusal(compiler, major, architecture, macros) or _arithmetic_refusal(switches),
    )


def _number(macros: Mapping[str, str], name: str) -> int:
    digits = macros.get(name, "").rstrip("L")
    return int(digits) if digits.isdecimal() else 0


def _is_on(switches: Sequence[str], on: Sequence[str], off: Sequence[str], default: bool = False) -> bool:
    """Returns whether the last flag that is in either list is in `on`."""
    return next((flag in on for flag in reversed(switches) if flag in on or flag in off), default)


def _value(switches: Sequence[str], prefix: str) -> str:
    return next((flag.removeprefix(prefix) for flag in reversed(switches) if flag.startswith(prefix)), "")


def _forbids(switches: Sequence[str], extensions: Sequence[str]) -> bool:
    return any(_is_on(switches, [f"-mno-{name}"], [f"-m{name}"]) for name in extensions)


def _vector_bytes(switches: Sequence[str], features: set[str]) -> int:
    spelled = [flag.replace("-mprefer-avx128", "-mprefer-vector-width=128") for flag in switches]
    preferred = {"128": 16, "256": 32}.get(_value(spelled, "-mprefer-vector-width="), 64)
    forbidden = _forbids(switches, ["evex512"]) or ("avx512" not in features and _forbids(switches, _FOR_AVX512))
    return min(preferred, 32) if forbidden else preferred


def _is_relaxed(switches: Sequence[str], level: str, on: Sequence[str], off: Sequence[str]) -> bool:
    """Returns whether an option that fast math implies is on, whether by its own flag or by fast math."""
    return _is_on(switches, [*on, *_FAST_MATH], [*off, *_STRICT_MATH], default=level == "-Ofast")


def _vectorizes(compiler: str, switches: Sequence[str], level: str) -> bool:
    on = ["-ftree-vectorize", "-ftree-loop-vectorize", "-fvectorize"]
    off = ["-fno-" + flag[2:] for flag in on]
    return _is_on(switches, on, off, default=compiler == "clang" or level != "-O2")


def _may_contract(compiler: str, major: int, macros: Mapping[str, str], switches: Sequence[str]) -> bool:
    setting = _value(switches, "-ffp-contract=")
    if setting:
        return setting.startswith("fast") or (setting == "on" and (compiler == "clang" or major >= 14))
    if "__FAST_MATH__" in macros:
        return True
    return major >= 14 if compiler == "clang" else "__STRICT_ANSI__" not in macros


def _clang_contraction(major: int, macros: Mapping[str, str], switches: Sequence[str]) -> str:
    if not _may_contract("clang", major, macros, switches):
        return "off"
    setting = _value(switches, "-ffp-contract=") or ("fast" if "__FAST_MATH__" in macros else "on")
    return "fast" if setting == "fast" else "on"


def _reassociates(compiler: str, major: int, macros: Mapping[str, str], switches: Sequence[str], level: str) -> bool:
    if compiler == "gcc" and major >= 12:
        return "__ASSOCIATIVE_MATH__" in macros
    # Both compilers reorder sums only if the sign of a zero does not matter.
    return all(
        _is_relaxed(switches, level, [on], [off])
        for on, off in (("-fassociative-math", "-fno-associative-math"), ("-fno-signed-zeros", "-fsigned-zeros"))
    )


def _interposes(macros: Mapping[str, str], switches: Sequence[str]) -> bool:
    return (
        "__PIC__" in macros
        and "__PIE__" not in macros
        and _value(switches, "-fvisibility=") in ("", "default")
        and _is_on(switches, ["-fsemantic-interposition"], ["-fno-semantic-interposition"], default=True)
    )


def _platform_refusal(compiler: str, major: int, architecture: str, macros: Mapping[str, str]) -> str:
    imitates = any(name in macros for name in ("__INTEL_COMPILER", "__INTEL_LLVM_COMPILER", "__NVCOMPILER"))
    if imitates or major < _OLDEST[compiler]:
        return f"the native compiler is neither gcc {_OLDEST['gcc']} or later nor clang {_OLDEST['clang']} or later"
    if "__linux__" not in macros:
        return "the target is not Linux"
    sizes = [_number(macros, f"__SIZEOF_{name}__") for name in ("INT", "DOUBLE", "POINTER")]
    if sizes[:2] != [4, 8] or (architecture == "other" and sizes[2] != 8):
        return "PACE does not know how the target lays out types"
    uses_x87 = architecture in ("x86_64", "i386") and "__SSE2_MATH__" not in macros
    if uses_x87 or macros.get("__FLT_EVAL_METHOD__", "0") not in ("0", "16"):
        return "floating-point arithmetic has excess precision (on x86, -msse2 -mfpmath=sse removes it)"
    if architecture == "aarch64" and "__ARM_FP" not in macros:
        return "the flags forbid floating-point registers"
    return ""


def _arithmetic_refusal(switches: Sequence[str]) -> str:
    for name, effect in (
        ("rounding-math", "lets the rounding mode change"),
        ("signaling-nans", "makes floating-point exceptions visible"),
        ("trapv", "makes signed overflow trap"),
    ):
        if _is_on(switches, [f"-f{name}"], [f"-fno-{name}"]):
            return f"-f{name} {effect}"
    for prefix in ("-ffp-model=", "-ffp-exception-behavior="):
        if _value(switches, prefix) == "strict":
            return f"{prefix}strict makes floating-point exceptions visible"
    return ""
