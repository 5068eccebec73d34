"""These tests run `pace explain --profile` on a build of two files, with a profile that is written for them."""

import json

import pytest

from tests.cli.support import assert_rejected, pace

FILES = {
    "a <b>.c": """double sqrt(double); double weigh(double);
void step(int n, int steps, double *a, double *b) {
    for (int t = 0; t < steps; t++) {
        for (int i = 0; i < n; i++)
            b[i] = a[i] > LIMIT ? sqrt(a[i]) / 3 : 0;
        for (int i = 0; i < n; i++)
            a[i] = weigh(b[i]);
    }
}
""",
    "lib/walk.c": "int walk(int *next, int at) {\n    do at = next[at];\n    while (at > 0);\n    return at;\n}\n",
}


@pytest.fixture
def folder(tmp_path):
    def spent(name, line, function, seconds):
        return {"file": str(tmp_path / name), "line": line, "function": function, "seconds": seconds}

    (tmp_path / "lib").mkdir()
    for name, text in FILES.items():
        (tmp_path / name).write_text(text)
    lines = [spent("a <b>.c", 4, "step", 1), spent("a <b>.c", 7, "step", 2), spent("lib/walk.c", 3, "walk", 3)]
    nests = [spent("a <b>.c", 3, "step", 6), spent("lib/walk.c", 2, "walk", 3), spent("gone.c", 9, "lost", 0.5)]
    profile = {"pace-profile": 1, "sampled_seconds": 10, "lines": lines, "nests": nests}
    (tmp_path / "p.json").write_text(json.dumps(profile))
    flags = ["cc", "-O2", "-mavx2", "-DLIMIT=1", "-c"]
    commands = [{"directory": str(tmp_path), "file": name, "arguments": [*flags, name]} for name in FILES]
    (tmp_path / "compile_commands.json").write_text(json.dumps(commands))
    return tmp_path


@pytest.mark.parametrize("words", [[], ["compile_commands.json"], ["-mavx2", "-DLIMIT=1"]])
def test_the_loops_of_all_files_are_ranked_by_their_time(folder, words):
    done = pace("explain", "--profile", "p.json", *words, cwd=folder)
    assert (done.returncode, done.stderr) == (0, b"")
    text = done.stdout.decode()
    assert [" ".join(line.split()) for line in text.splitlines() if "%  " in line] == [
        "50.0% a <b>.c:6 step kept",
        "30.0% lib/walk.c:2 walk kept",
        "10.0% a <b>.c:4 step optimized",
        "5.0% gone.c:9 lost",
    ]
    assert text.startswith("10% of the time is in loops that PACE optimizes") and "Kept because it calls weigh" in text


def test_a_file_that_does_not_compile_costs_only_its_own_verdicts(folder):
    done = pace("explain", "--profile", "p.json", "-O2", "--html", "p.html", cwd=folder)
    assert done.returncode == 0 and b"a <b>.c is left out" in done.stderr
    page = (folder / "p.html").read_text()
    assert "a &lt;b&gt;.c:3" in page and "number of iterations is not known" in page


@pytest.mark.parametrize(("name", "message"), [("a.c", b"not JSON"), ("none.json", b"cannot read")])
def test_a_file_that_is_no_profile_is_refused(tmp_path, name, message):
    assert_rejected(tmp_path, ["explain", "--profile", name], message)
