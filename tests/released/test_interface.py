"""Every flag of a released PACE, and every signature of its Python API, still exists."""

import inspect
import json
import re
import sys
from pathlib import Path

import pytest

import pace.api
from pace.toolchain.options import separate
from tests import harness

RELEASED = json.loads(Path(__file__).with_name("28fb75c").joinpath("interface.json").read_text())


#: One process prints the help of all commands, since their imports take longer than anything else here.
PRINT_HELP = """
import contextlib, importlib, sys
from pace.launch import COMMANDS
for program, *words in map(str.split, sys.argv[1:]):
    with contextlib.suppress(SystemExit):
        importlib.import_module(COMMANDS[program]).main([*words, "--help"])
    print("\\f")
"""


def test_every_command_has_its_flags():
    *listings, _ = harness.execute([sys.executable, "-c", PRINT_HELP, *RELEASED["commands"]]).stdout.split("\f")
    for (command, flags), listing in zip(RELEASED["commands"].items(), listings, strict=True):
        assert set(flags) <= set(re.findall(r"(?m)(?:^  |, )(--?[\w-]+)", listing)), command


@pytest.mark.parametrize("flag", RELEASED["pace-cc"])
def test_pace_cc_takes_its_option(flag):
    options, rest = separate([flag], "")
    assert vars(options) and not rest


def test_the_api_has_its_names():
    assert set(RELEASED["pace.api"]) <= set(pace.api.__all__) & set(vars(pace.api))
    assert issubclass(pace.api.Error, Exception)


@pytest.mark.parametrize(("name", "signature"), RELEASED["pace.api.Source"].items(), ids=RELEASED["pace.api.Source"])
def test_a_method_has_its_signature(name, signature):
    member = getattr(pace.api.Source, name)
    assert ("property" if isinstance(member, property) else str(inspect.signature(member))) == signature
