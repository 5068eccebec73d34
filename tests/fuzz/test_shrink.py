"""Shrinking keeps programs valid, and strips all that a failure does not need."""

from contextlib import suppress
from dataclasses import replace
from itertools import count

import pytest

from tests import harness
from tests.fuzz.generate import generate
from tests.fuzz.printer import OutOfScope, print_programs
from tests.fuzz.shrink import candidates, shrink
from tests.fuzz.tree import Stateful, Use, find, helpers_of, named_of


def first_with(feature, wanted=bool):
    return next(p for seed in count() if feature in (p := generate(seed)).features and wanted(p))


def is_printable(program):
    with suppress(OutOfScope):
        return bool(print_programs([program]))
    return False


@pytest.mark.parametrize("feature", ["hiding", "tables", "state", "reduction"])
def test_every_step_gives_valid_c(feature, tmp_path):
    program = first_with(feature)
    program = replace(program, calls=program.calls[:1], renames=())
    steps = [replace(step, seed=at) for at, step in enumerate(filter(is_printable, candidates(program)))]
    (tmp_path / "steps.c").write_text(print_programs(steps))
    assert len(steps) > 10
    harness.execute([harness.compiler("gcc"), "-fopenmp", "-fsyntax-only", tmp_path / "steps.c"])


def test_all_but_the_cause_is_stripped():
    def fails(program):
        helpers = (helper for helper in helpers_of(program.body) if not isinstance(helper, Stateful))
        return is_printable(program) and any(any(find(helper.body, Use)) for helper in helpers)

    smallest = shrink(first_with("hiding", fails), fails, 500)
    assert (smallest.renames, smallest.unused, len(smallest.calls)) == ((), (), 1)
    assert len(named_of(smallest)) == 1
