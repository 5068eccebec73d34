"""These tests read and write response files."""

import shutil

import pytest

from pace.toolchain import response


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("-a\r\n-b\t-c\n", ["-a", "-b", "-c"]),
        ("""-D'A B' "x y".c a\\ b""", ["-DA B", "x y.c", "a b"]),
        (r"""'it\'s' "-DS=\"s\"" ''""", ["it's", '-DS="s"', ""]),
        ("a\u00a0b", ["a\u00a0b"]),
    ],
)
def test_split(text, words):
    assert response.split(text) == words


def test_nested_and_quoted_files(each_project):
    each_project.write("my kernel.c", (each_project.folder / "kernel.c").read_text() + "char *s = TEXT;\n")
    each_project.write("outer", "-O2\r\n@'in ner'\r\n")
    each_project.write("in ner", r"""-c "my kernel.c" '-DTEXT="a b"' -o k\ 1.o""")
    each_project.same_optimized_build("@outer")
    each_project.assert_links_and_runs_fast("k 1.o")


@pytest.mark.parametrize("text", [b"@flags", b"\xef\xbb\xbf-O2", "-O2".encode("utf-16")])
def test_odd_files_are_the_native_compilers_business(each_project, text):
    each_project.write("flags", text)
    # gcc's complaint about a response file quotes the whole path that it was run by.
    each_project.cc = shutil.which(each_project.cc)
    assert not each_project.same_build("@flags", "-c", "kernel.c").optimized


def test_pace_options_in_a_file_too_long_for_a_command_line(each_project):
    padding = "".join(f"-Wl,--defsym=unused{index}=0 " for index in range(5000))
    each_project.write("flags", f"-O2 kernel.c main.c -o program --pace-report {padding}")
    assert b"optimized" in each_project.traced("@flags").stderr
    each_project.assert_runs_fast("program")
