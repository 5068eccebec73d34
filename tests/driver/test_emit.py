"""These tests check the file that `--pace-emit` writes."""

import re

import pytest

from tests.driver.support import KERNEL, MAIN
from tests.harness import compiler, run, run_sanitized

PRELUDE = """\
#define _GNU_SOURCE
#define PRIVATE_TO_THIS_FILE 1
#include <stdio.h>
#include "wrapper.h"
#include <stddef.h>
#include <signal.h>
#undef EOF
int EOF = PRIVATE_TO_THIS_FILE;
ptrdiff_t find(const char *s, struct sigaction *action)
{
    action->sa_handler = SIG_IGN;
    assert(s != NULL);
    fputs(s, stderr); return strchrnul(s, 'x') - s + isnan(1.0);
}
"""


def test_headers_fold_and_both_compilers_accept_the_result(each_project):
    each_project.write("wrapper.h", "#include <assert.h>\n#include <math.h>\n#include <string.h>\n")
    each_project.write("all.c", PRELUDE + KERNEL + MAIN)
    result = each_project.traced("-O2", "-D_FILE_OFFSET_BITS=64", "all.c", "--pace-emit=out/all.c")
    assert result.optimized, result
    text = result.files["out/all.c"].decode()
    names = ["stdio", "assert", "math", "string", "stddef", "signal"]
    assert re.findall(r"#include <(\w+)\.h>", text) == names
    assert text.index("#define _GNU_SOURCE") < text.index("#include") > text.index("#define _FILE_OFFSET_BITS 64")
    assert not re.search(r"^# \d|_IO_FILE|PRIVATE", text, re.MULTILINE)
    assert "fputs(s, stderr); return" in text
    for family in ("gcc", "clang"):
        each_project.output(compiler(family), "-Werror=implicit-function-declaration", "-fsyntax-only", "out/all.c")
    checked = run_sanitized(each_project.folder / "out/all.c", compiler("gcc"))
    assert checked.fast and checked.output == run(each_project.folder / "a.out").output


@pytest.mark.parametrize("level", ["-O0", "-O2"])
def test_the_file_is_written_when_nothing_is_optimized(project, level):
    project.write("plain.c", '#include <stdio.h>\nint main(void) { return puts("hello") < 0; }\n')
    project.pace(level, "-c", "plain.c", "--pace-emit=out.c", "--pace-strict")
    project.output(project.cc, "out.c")
    assert project.output("./a.out") == "hello\n"


def test_one_file_cannot_hold_two_sources(project):
    result = project.pace("-O2", "kernel.c", "main.c", "--pace-emit=out.c")
    assert (result.status, result.files) == (1, {}) and b"one source at a time" in result.stderr
