"""These helpers write small applications, with their compilation databases."""

import json

from benchmarks.tools import pace_command
from pace.aap.application import Application, Settings
from pace.machine.model import Machine
from tests.harness import compiler

PACE = pace_command("pace")


def columns(name="f", value="a[i * n + j]", linkage=""):
    loops = "for (int j = 0; j < n; j++) for (int i = 0; i < n; i++)"
    return f"{linkage} void {name}(int n, const double *a, double *s) {{ {loops} s[j] += {value}; }}\n"


def write_database(folder, files, flags="-O2", family="gcc"):
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)
    sources = [name for name in files if name.endswith(".c")]
    line = [compiler(family), *flags.split(), "-c"]
    entries = [{"directory": str(folder), "file": name, "arguments": [*line, name]} for name in sources]
    (folder / "db.json").write_text(json.dumps(entries))
    return str(folder / "db.json")


class _OnTheDefaultMachine(Application):
    def _load_machine(self, native):
        return Machine()


def analysed(folder, files, flags="-O2", family="gcc", **settings):
    return _OnTheDefaultMachine(write_database(folder, files, flags, family), str(folder), Settings(**settings))
