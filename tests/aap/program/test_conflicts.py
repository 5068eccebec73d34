"""These tests check the amount of padding for a given cache."""

import pytest

from pace.aap.facts.layouts import Member
from pace.aap.program.conflicts import padding_for
from pace.machine.model import Machine


@pytest.mark.parametrize(
    ("rows", "extents", "ways", "amounts"),
    [
        (512, (512,), 8, (8,)),
        (512, (500,), 8, (0,)),
        (8, (4096,), 8, (0,)),
        (8, (4096,), 4, (8,)),
        (128, (128, 128), 8, (1, 8)),
    ],
)
def test_padding_follows_the_associativity(rows, extents, ways, amounts):
    array = Member("a", -1, True, True, "double", 8, rows, extents)
    assert padding_for(array, Machine(l1_ways=ways)) == amounts
