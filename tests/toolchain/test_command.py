"""These tests classify the command lines of real builds, and parse PACE's own options."""

import pytest

from pace.support.errors import UsageError
from pace.toolchain.command import Command, refusal
from pace.toolchain.options import separate

DISTRIBUTIONS = [
    "-g -O2 -Werror=implicit-function-declaration -ffile-prefix-map=/a=. -fstack-protector-strong -Wformat "
    "-fstack-clash-protection -Werror=format-security -fcf-protection -Wdate-time -D_FORTIFY_SOURCE=2 -Wl,-z,relro",
    "-O2 -flto=auto -ffat-lto-objects -fexceptions -g -grecord-gcc-switches -pipe -Wp,-U_FORTIFY_SOURCE,-DX=3 "
    "-specs=hardened-cc1 -m64 -mtune=generic -fasynchronous-unwind-tables -mno-omit-leaf-frame-pointer "
    "-mtls-dialect=gnu2 -mbranch-protection=standard -fno-plt",
    "-O3 -funroll-loops -fno-unroll-loops -pthread --sysroot /x --sysroot=/x --target=aarch64-linux-gnu -target x "
    "-isystem /y -fdiagnostics-color=always -Winvalid-pch -MD -MQ a.o -MF a.d --param ssp-buffer-size=4 -mavx2 -mfma",
    # Fedora with clang, and its flags for linking and for other processors.
    "-O2 -flto=thin -Wp,-D_GLIBCXX_ASSERTIONS --config=/x/hardened-clang.cfg --config /x/hardened-clang.cfg "
    "-Wno-complain-wrong-lang -Wa,--generate-missing-build-notes=yes -fplugin=annobin -Wl,--build-id=sha1 "
    "-mcpu=power8 -mbackchain -march=x86-64-v2 -mfpmath=sse -mstackrealign -fno-omit-frame-pointer",
    # conda-forge.
    "-march=nocona -mtune=haswell -ftree-vectorize -fPIC -fstack-protector-strong -fno-plt -O2 -ffunction-sections "
    "-pipe -isystem /x -fdebug-prefix-map=/a=/b -fno-merge-constants -fvisibility-inlines-hidden -fmessage-length=0 "
    "-fvar-tracking-assignments -mpower8-fusion -mpower8-vector -Wl,--sort-common -Wl,-rpath-link,/x",
    # Python's sysconfig.
    "-pthread -B /x/compiler_compat -fno-strict-overflow -Wsign-compare -Wunreachable-code -DNDEBUG -g -fwrapv -O3 "
    "-fno-semantic-interposition -fuse-linker-plugin -flto-partition=none -fvisibility=hidden -shared "
    "-Wl,-Bsymbolic-functions -fdebug-default-version=4 -fno-reorder-blocks-and-partition",
    # CMake and Meson.
    "-O3 -fPIE -std=gnu11 -flto=auto -fno-fat-lto-objects -fcolor-diagnostics -Xclang -fcolor-diagnostics -rdynamic "
    "-Xclang -fno-pch-timestamp -D_FILE_OFFSET_BITS=64 -Xlinker --dependency-file=x.d -Xpreprocessor -DX "
    "-fpch-instantiate-templates -fpch-preprocess -fopenmp=libomp -flto-jobs=2 --gcc-toolchain=/x -fuse-ld=lld",
]


@pytest.fixture(autouse=True)
def _sources(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name in ("a.c", "b.c", "a.txt", "pre.h.gch"):
        (tmp_path / name).touch()


def parse(line):
    return Command(["cc"], line.split())


@pytest.mark.parametrize("flags", [*DISTRIBUTIONS, "-O0 -O2", "-Ofast", "-O4", "-O2 -o /dev/null"])
def test_flags_of_real_builds_are_understood(flags):
    assert refusal(parse(f"-c a.c {flags}")) == ""


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        ("-Os", "-Os"),
        ("-O", "this is -O"),
        ("-O1", "-O1"),
        ("-Og", "-Og"),
        ("-fsanitize=address", "sanitizer"),
        ("--coverage", "instruments"),
        ("-fprofile-generate=x", "instruments"),
        ("-fprofile-use", "profile"),
        ("-fshort-enums", "does not model"),
        ("-fpack-struct=2", "does not model"),
        ("-mlong-double-64", "does not model"),
        ("-fexec-charset=IBM1047", "does not model"),
        ("-ffreestanding", "libraries"),
        ("-include pre.h", "precompiled"),
        ("-fnew-idea", "-fnew-idea is not a flag"),
        ("-Xclang -c", "-Xclang -c"),
        ("-Xclang -include-pch -Xclang x.pch", "precompiled"),
        ("-Xclang -fshort-enums", "does not model"),
        ("-Xclang -load -Xclang x.so", "-Xclang -load"),
        ("-fplugin=other.so", "-fplugin"),
        ("-Wp,-P", "-Wp,-P"),
        ("-Wp,-MD,a.d,-DX", "-Wp"),
        ("@missing", "@missing"),
        ("-o -", "not a regular file"),
        ("-o", "-o"),
        ("b.cpp", "C++"),
        ("b.S", "assembly"),
        ("-x c++ b.c", "C++"),
        ("missing.c", "missing.c"),
    ],
)
def test_every_pass_through_names_its_cause(flags, cause):
    assert cause in refusal(parse(f"-O2 -c a.c {flags}"))


def test_a_flag_behind_xclang_outranks_the_drivers():
    assert parse("-Xclang -ffp-contract=off -ffp-contract=fast").switches()[-1] == "-ffp-contract=off"


def test_values_are_not_sources_and_x_lasts_until_none():
    command = parse("-o b.c -MT b.c -x c a.txt -xnone a.txt a.c x.o")
    assert [source.words[0] for source in command.sources] == ["a.txt", "a.c"]


@pytest.mark.parametrize(
    ("line", "output"), [("-c d/a.c", "a.o"), ("-S -c a.c", "a.s"), ("a.c", "a.out"), ("-ox -o y a.c", "y")]
)
def test_output(line, output):
    command = parse(line)
    assert command.output_of(command.sources[0]) == output


def test_the_command_line_overrides_pace_flags():
    options, rest = separate(["--pace-plan=b", "-o", "--pace-off"], "--pace-plan=a '--pace-emit=x y.c'")
    assert (options.plan, options.emit, options.off, rest) == ("b", "x y.c", False, ["-o", "--pace-off"])


@pytest.mark.parametrize(
    ("word", "setting", "message"),
    [
        ("--pace-fast", "", "unknown option '--pace-fast'"),
        ("--pace-effort=most", "", "must be --pace-effort=low, "),
        ("--pace-plan", "", "needs a file name"),
        ("--pace-report=", "", "needs a file name"),
        ("--pace-off=1", "", "takes no value"),
        ("-c", "--pace-fast", "in PACE_FLAGS"),
        ("-c", "-O3", "only --pace-"),
    ],
)
def test_bad_options(word, setting, message):
    with pytest.raises(UsageError, match=message):
        separate([word], setting)
