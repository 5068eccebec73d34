"""These tests check the entry point of `pace`."""

import subprocess
import sys


def test_importing_the_package_and_the_command_imports_no_library():
    code = "import sys, pace, pace.cli.main; print({'islpy', 'lark', 'numpy', 'pycparser'} & set(sys.modules))"
    assert subprocess.run([sys.executable, "-c", code], capture_output=True, text=True).stdout == "set()\n"
