"""These tests run `pace plan` as a user does."""

import pytest

from benchmarks.tools import pace_command

PACE = [pace_command("pace")]


def test_the_printed_plan_replays_to_the_same_object(project):
    flags = ["kernel.c", "-O2", "-I", "elsewhere", "--pace-strict"]
    printed = project.pace("plan", *flags, command=PACE)
    assert (printed.status, printed.stderr, printed.files) == (0, b"", {})
    assert b"sum_columns" in printed.stdout
    project.write("windows.plan", b"\xef\xbb\xbf" + printed.stdout.replace(b"\n", b"\r\n"))
    native, direct = project.native("-c", *flags[:-1]), project.pace("-c", *flags)
    project.remove(direct)
    assert project.pace("-c", *flags, "--pace-plan=windows.plan") == direct != native


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("plan", b"expected one C file"),
        ("plan no.c", b"cannot read no.c"),
        ("plan bad.c", b"bad.c:1:1: error"),
        ("plan kernel.c -O1", b"this is -O1"),
        ("plan kernel.c --pace-plan=bad.c", b"bad.c:1:1: error"),
        ("plot", b"invalid choice"),
    ],
)
def test_mistakes(project, line, message):
    project.write("bad.c", "}}}\n")
    result = project.pace(*line.split(), command=PACE)
    assert result.status and not result.stdout
    assert message in result.stderr and b"Traceback" not in result.stderr
