"""The nests that are extracted from a random program do what the source does, in an interpreter of both."""

from tests.scop.extracting import A, Trial
from tests.scop.programs import HELPERS, program

SEEDS = range(100)


def test_random_programs():
    modelled = 0
    for seed in SEEDS:
        trial = Trial(program(seed), HELPERS)
        runs = [trial.run(4, 3, 2), trial.run(2, 0, 1), trial.run(3, 3, 3, b=A + 8)]
        modelled += any(runs)
    assert modelled > len(SEEDS) / 4
