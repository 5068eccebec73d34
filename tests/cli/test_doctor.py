"""These tests run `pace doctor` on working and broken set-ups."""

import pytest

from benchmarks.tools import pace_command

DOCTOR = [pace_command("pace"), "doctor"]


def test_a_working_set_up_with_a_foreign_python_and_a_home_that_cannot_be_written(project):
    result = project.pace(command=DOCTOR, PACE_HOME=str(project.folder / "kernel.c"), PYTHONHOME="/nowhere")
    assert (result.status, result.stderr, result.files) == (0, b"", {}), result.stdout
    for text in (b"has the same bits", b"set PACE_HOME", b"run pace-characterize", b"PACE_DIR"):
        assert text in result.stdout


@pytest.mark.parametrize(
    ("environment", "text"),
    [
        ({"PACE_CC": "no-such-cc"}, b"install gcc or clang"),
        ({"PACE_CC": "false"}, b"install gcc or clang"),
        ({"PACE_FLAGS": "--pace-quick"}, b"correct or unset PACE_FLAGS"),
        ({"PACE_FLAGS": "--pace-plan=no.plan"}, b"no.plan, which is not a file"),
    ],
)
def test_a_broken_set_up(project, environment, text):
    result = project.pace(command=DOCTOR, **environment)
    assert (result.status, result.stderr) == (1, b"") and text in result.stdout and b"Valgrind" in result.stdout


@pytest.mark.parametrize(
    ("flags", "causes"),
    [
        (["-O2", "-Xclang", "-load", "-fshort-enums"], ["-Xclang -load is not a flag", "-fshort-enums changes"]),
        (["-g -O2 -ftrapv"], ["-ftrapv makes"]),
        (["-Os"], ["this is -Os"]),
        (["-O2", "-march=none"], ["rejects the flags"]),
        (["-O2", "-specs=added.specs"], ["-fsanitize=address, which the native compiler adds"]),
    ],
)
def test_flags_that_switch_pace_off_are_named(project, flags, causes):
    project.write("added.specs", "*cc1_options:\n+ -fsanitize=address\n\n")
    result = project.pace("--", *flags, command=DOCTOR)
    assert (result.status, result.stderr) == (1, b"")
    assert all(cause.encode() in result.stdout for cause in causes), result.stdout
