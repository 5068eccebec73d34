"""These functions run `pace` as a user does."""

import os
import subprocess
from pathlib import Path

from benchmarks.tools import pace_command


def pace(*words, stdin=b"", stdout=subprocess.PIPE, cwd=None, **environment):
    environment = os.environ | {"COLUMNS": "120", "TERM": "xterm", "NO_COLOR": ""} | environment
    command = [pace_command("pace"), *words]
    return subprocess.run(command, input=stdin, stdout=stdout, stderr=subprocess.PIPE, cwd=cwd, env=environment)


def assert_rejected(folder, words, message):
    """Asserts that the command fails with this message, and leaves a.c as it was."""
    Path(folder, "a.c").write_text("int x;")
    done = pace(*words, cwd=folder)
    assert (done.returncode, done.stdout) == (1, b"") and message in done.stderr and b"Traceback" not in done.stderr
    assert Path(folder, "a.c").read_text() == "int x;"
