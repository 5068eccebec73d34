"""These tables give each flag of gcc and clang a role. A command with a flag that is not here passes through.

A flag may be listed as `PLAIN` only if it changes neither the layout of types nor the meaning of arithmetic, or if
`pace.toolchain.probe` records that change in the `Target`.
"""

#: Every step gets a plain flag.
PLAIN = "plain"
#: Such a flag steers the preprocessor, so it is hidden from the probe of predefined macros.
PREPROCESSOR = "preprocessor"
#: Such a flag concerns only messages, which come from the compile of the original.
DIAGNOSTIC = "diagnostic"
#: Such a flag concerns dependency files, which come from the compile of the original.
DEPENDENCY = "dependency"
LINKER = "linker"
#: Under such a flag, compiling writes further files that are named after the output.
SIDE_FILES = "side files"
OUTPUT = "output"
LANGUAGE = "language"
#: The stage flags are `-c` and `-S`.
STAGE = "stage"
#: The command generates no code.
NO_CODE = "no code"
INPUT = "input"

# The remaining roles keep the file as it is. `REFUSALS` completes the sentence "FLAG ...".
SANITIZER = "sanitizer"
INSTRUMENTS = "instruments"
PROFILE = "profile"
LAYOUT = "layout"
FREESTANDING = "freestanding"
PRECOMPILED = "precompiled"
UNKNOWN = "unknown"
REFUSALS = {
    SANITIZER: "asks for a sanitizer, which should check the code as it was written",
    INSTRUMENTS: "instruments the code as it was written",
    PROFILE: "applies a profile of the code as it was written",
    LAYOUT: "changes types or arithmetic in a way that PACE does not model",
    FREESTANDING: "leaves out the libraries that optimized code needs",
    PRECOMPILED: "uses a precompiled header",
    UNKNOWN: "is not a flag that PACE knows",
}
#: Whoever gives these wants the code as it was written, so `--pace-strict` does not warn of them.
DELIBERATE = (SANITIZER, INSTRUMENTS)


def _table(rows: dict[str, str]) -> dict[str, str]:
    return {name: role for role, names in rows.items() for name in names.split()}


#: The value of these flags may be the next word.
TAKES_VALUE = _table(
    {
        OUTPUT: "-o",
        LANGUAGE: "-x",
        PREPROCESSOR: """-D -U -I -include -imacros -isystem -iquote -idirafter -iprefix -iwithprefix
            -iwithprefixbefore -imultilib""",
        DEPENDENCY: "-MF -MT -MQ -MJ",
        DIAGNOSTIC: "--serialize-diagnostics",
        LINKER: "-l -L -T -u -z -e -Xlinker -rpath",
        PLAIN: "-B -isysroot --sysroot -target --param -Xassembler -specs --specs -resource-dir --config",
        PRECOMPILED: "-include-pch",
        UNKNOWN: "-Xclang -Xpreprocessor -mllvm -arch -aux-info -dumpbase -dumpbase-ext -dumpdir -wrapper",
    }
)

_WHOLE = _table(
    {
        STAGE: "-c -S",
        NO_CODE: "-E -M -MM -fsyntax-only -### --version --help --target-help --analyze",
        DEPENDENCY: "-MD -MMD -MP",
        DIAGNOSTIC: "-v -H -W -pedantic -pedantic-errors --pedantic --verbose -Q -fanalyzer -ftime-report",
        PREPROCESSOR: "-nostdinc -nostdlibinc",
        LINKER: """-shared -static -pie -no-pie -rdynamic -s -static-pie -static-libgcc -shared-libgcc
            -nostartfiles -static-openmp -static-libstdc++ -r -nopie -frtlib-add-rpath -fno-rtlib-add-rpath""",
        SIDE_FILES: "-gsplit-dwarf -save-temps --save-temps -fstack-usage -fsave-optimization-record",
        PLAIN: """-w -ansi -pipe -pthread -trigraphs -Qunused-arguments -Qn -no-canonical-prefixes -integrated-as
            -no-integrated-as -m32 -m64 -msse2avx -mfpmath=sse -mfpmath=387 -mabi=lp64 -mabi=sysv -mcmodel=small
            -mcmodel=medium -mcmodel=large -mlittle-endian -mgeneral-regs-only -finput-charset=UTF-8
            -finput-charset=utf-8 -fexec-charset=UTF-8 -fexec-charset=utf-8 -fno-short-enums -fno-short-wchar
            -fhosted -fno-sanitize=all -Wa,--noexecstack --no-default-config --start-no-unused-arguments
            --end-no-unused-arguments -fplugin=annobin -fplugin=gcc-annobin -mno-outline -mbackchain -mpower8-fusion
            -mpower8-vector -fexperimental-new-pass-manager -fno-experimental-new-pass-manager""",
        INSTRUMENTS: "-p -pg --coverage -coverage -ftest-coverage -fprofile-arcs -fcoverage-mapping",
        LAYOUT: """-fshort-enums -fshort-wchar -fsingle-precision-constant -funsigned-bitfields -fms-extensions
            -fplan9-extensions -fnon-call-exceptions -malign-double -mms-bitfields -msoft-float""",
        FREESTANDING: "-ffreestanding -nostdlib -nodefaultlibs -nolibc -mcmodel=kernel",
        UNKNOWN: "-undef -gtoggle -gembed-source -gmodules -gen-reproducer -I-",
    }
)

#: The first row that matches decides.
_PREFIXES = (
    (NO_CODE, "-print- --print- -dumpversion -dumpfullversion -dumpmachine -dumpspecs --help="),
    (SANITIZER, "-fsanitize="),
    (INSTRUMENTS, "-fprofile-generate -fprofile-instr-generate -fcs-profile -finstrument- -fsanitize-coverage -fxray"),
    (PROFILE, "-fprofile-use -fprofile-instr-use -fprofile-sample-use -fauto-profile -fbranch-probabilities"),
    (LAYOUT, "-fpack-struct -fsso-struct -mlong-double- -finput-charset= -fexec-charset= -fwide-exec-charset="),
    (DEPENDENCY, "-MF -MT -MQ -MJ"),
    (LINKER, "-Wl, -l -L -T -fuse-ld= --ld-path= -rtlib= --rtlib= -unwindlib= --unwindlib= -stdlib="),
    (SIDE_FILES, "-gsplit-dwarf= -save-temps= -ftime-trace -fcallgraph-info -fdump- -Wa,-a"),
    (PLAIN, "-Wno- -Wa,"),
    (UNKNOWN, "-Wp, -objc -object"),
    (DIAGNOSTIC, "-W -Rpass -fopt-info -fdiagnostics- -fno-diagnostics- -fmessage-length= -fmax-errors="),
    (DIAGNOSTIC, "-ferror-limit= -fmacro-backtrace-limit= -ftrack-macro-expansion -ftabstop="),
    (PREPROCESSOR, "-D -U -I -isystem -iquote -idirafter -imacros -include"),
    (OUTPUT, "-o"),
    (LANGUAGE, "-x"),
    (PLAIN, "-O -g -std= --std= -B -isysroot --sysroot= --target= --gcc-toolchain= --gcc-install-dir= --param="),
    (PLAIN, "-specs= --specs= -march= -mtune= -mcpu= -fno-sanitize -fsanitize-"),
    (PLAIN, "--config= --config-system-dir= --config-user-dir= --gcc-triple= -resource-dir= -fplugin-arg-annobin-"),
)

#: These are the switches of code generation, without `-f`, `no-` and `=VALUE`.
_CODE_SWITCHES = """
    PIC pic PIE pie plt common visibility semantic-interposition direct-access-external-data tls-model
    lto fat-lto-objects lto-partition lto-compression-level use-linker-plugin whole-program
    function-sections data-sections zero-initialized-in-bss merge-constants merge-all-constants addrsig ident
    exceptions unwind-tables asynchronous-unwind-tables omit-frame-pointer optimize-sibling-calls
    cf-protection hardened trivial-auto-var-init zero-call-used-regs strict-flex-arrays zero-init-padding-bits
    patchable-function-entry delete-null-pointer-checks trampolines jump-tables
    wrapv wrapv-pointer trapv strict-overflow strict-aliasing signed-char unsigned-char signed-bitfields
    fast-math unsafe-math-optimizations associative-math reciprocal-math finite-math-only signed-zeros math-errno
    trapping-math rounding-math signaling-nans fp-contract fp-model fp-exception-behavior excess-precision
    honor-nans honor-infinities approx-func cx-limited-range cx-fortran-rules fp-int-builtin-inexact
    openmp openmp-simd openmp-version builtin asm gnu89-inline permissive dollars-in-identifiers lax-vector-conversions
    file-prefix-map macro-prefix-map canon-prefix-map random-seed record-gcc-switches standalone-debug verbose-asm
    color-diagnostics caret-diagnostics show-column ansi-escape-codes integrated-as integrated-cc1 working-directory
    vectorize slp-vectorize vect-cost-model simd-cost-model peel-loops unswitch-loops split-loops split-paths
    prefetch-loop-arrays predictive-commoning move-loop-invariants ivopts web tracer rename-registers peephole peephole2
    expensive-optimizations strength-reduce caller-saves defer-pop crossjumping thread-jumps toplevel-reorder
    aggressive-loop-optimizations guess-branch-probability partial-inlining early-inlining finite-loops conserve-stack
    allow-store-data-races version-loops-for-strides variable-expansion-in-unroller if-conversion if-conversion2
    canonical-system-headers pch-deps dwarf2-cfi-asm unit-at-a-time shrink-wrap optimize-strlen code-hoisting
    visibility-inlines-hidden record-command-line file-compilation-dir coverage-compilation-dir coverage-prefix-map
    profile-prefix-map pch-timestamp pch-instantiate-templates lifetime-dse gnu-unique gnuc-version gnu-keywords
    strict-enums split-lto-unit unique-section-names limit-debug-info force-dwarf-frame
    use-init-array use-cxa-atexit delayed-branch strict-volatile-bitfields
    trigraphs crash-diagnostics spell-checking pch-preprocess lto-jobs
"""
_CODE_FAMILIES = """
    builtin- stack- align- tree- ipa- loop- graphite inline unroll- sched gcse reorder- debug- var-tracking
    eliminate-unused- keep- devirtualize isolate- modulo-sched ira- harden-
"""

#: These are the machine switches, without `-m`, `no-` and `=VALUE`.
_MACHINE_SWITCHES = """
    mmx ssse3 fma fma4 f16c bmi bmi2 popcnt lzcnt abm aes vaes pclmul vpclmulqdq sha gfni adx rdrnd rdseed movbe cx16
    crc32 sahf fxsr prfchw fsgsbase clflushopt clwb rtm xop shstk evex512 vzeroupper prefer-vector-width prefer-avx128
    omit-leaf-frame-pointer red-zone stackrealign tls-dialect branch-protection outline-atomics harden-sls retpoline
    indirect-branch indirect-branch-register function-return branches-within-32B-boundaries direct-extern-access
    accumulate-outgoing-args inline-all-stringops ieee-fp strict-align relax-relocations sign-return-address
"""
_MACHINE_FAMILIES = "sse avx xsave amx- fix-cortex-"


def role_of(flag: str) -> str:
    """Returns the role of a flag that is one word."""
    if flag in _WHOLE:
        return _WHOLE[flag]
    for role, prefixes in _PREFIXES:
        if flag.startswith(tuple(prefixes.split())):
            return role
    if flag.startswith("-f"):
        return _switch_role(flag, _CODE_SWITCHES, _CODE_FAMILIES)
    if flag.startswith("-m"):
        return _switch_role(flag, _MACHINE_SWITCHES, _MACHINE_FAMILIES)
    return UNKNOWN


def role_behind(carrier: str, flag: str) -> str:
    """Returns the role of `-Xclang FLAG` or `-Xpreprocessor FLAG`."""
    role = TAKES_VALUE.get(flag) or role_of(flag)
    if role == PRECOMPILED or (flag not in TAKES_VALUE and role in (DIAGNOSTIC, PREPROCESSOR, *REFUSALS)):
        return role
    return PLAIN if carrier == "-Xclang" and role == PLAIN and flag.startswith(("-f", "-m", "-W")) else UNKNOWN


def _switch_role(flag: str, names: str, families: str) -> str:
    name = flag[2:].removeprefix("no-").partition("=")[0]
    return PLAIN if name in names.split() or name.startswith(tuple(families.split())) else UNKNOWN
