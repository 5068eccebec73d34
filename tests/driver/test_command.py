import pytest

from pace.driver.command import Command, refusal
from pace.driver.options import UsageError, separate

DISTRIBUTIONS = [
    "-g -O2 -Werror=implicit-function-declaration -ffile-prefix-map=/a=. -fstack-protector-strong -Wformat "
    "-fstack-clash-protection -Werror=format-security -fcf-protection -Wdate-time -D_FORTIFY_SOURCE=2 -Wl,-z,relro",
    "-O2 -flto=auto -ffat-lto-objects -fexceptions -g -grecord-gcc-switches -pipe -Wp,-U_FORTIFY_SOURCE,-DX=3 "
    "-specs=hardened-cc1 -m64 -mtune=generic -fasynchronous-unwind-tables -mno-omit-leaf-frame-pointer "
    "-mtls-dialect=gnu2 -mbranch-protection=standard -fno-plt",
    "-O3 -funroll-loops -fno-unroll-loops -pthread --sysroot /x --sysroot=/x --target=aarch64-linux-gnu -target x "
    "-isystem /y -fdiagnostics-color=always -Winvalid-pch -MD -MQ a.o -MF a.d --param ssp-buffer-size=4 -mavx2 -mfma",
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
