"""This fake runner's trials cost what a formula says, so that searches are quick and repeat exactly."""

from functools import cache
from math import log2

from pace.pao.search.tunables import tunables_of
from pace.plan.parse import parse_plan
from pace.plan.settings import settings_for
from pace.runtime.metadata import plan_digest
from pace.runtime.profile.probes import Probed, Row
from pace.runtime.tune.trial import WHOLE, Result
from tests.optimizing import PRODUCT, tree_of, unit_for

KEY = ("a file.c", "f.1234")
DEFAULT = "tile S1: k=16, j=64; unroll S1: i=4; vectorize S1: j; parallel S1: i"


@cache
def tunables(directives):
    return tunables_of(tree_of(PRODUCT, directives), unit_for())


def convex_cost(values, settings):
    """Returns a time that is least at tiles k=128, j=32, a register tile of 4 by 2, and a guided schedule."""
    best = {("tile", "k"): 128, ("tile", "j"): 32, ("unroll", "i"): 4, ("unroll", "j"): 2}
    return 1 + sum(0.1 * abs(log2(values[name] / best[name])) for name in best) + 0.1 * (settings.schedule != "guided")


class FakeRunner:
    """This runner builds nothing. `cost` returns a trial's seconds, or its fault."""

    cpu, project = "a fake CPU", "."

    def __init__(self, cost=convex_cost, machines=1):
        self.cost, self.count, self.plans = cost, machines, []

    def machines(self):
        return self.count

    def perform(self, batches):
        assert len(batches) <= self.count
        return [[self.result(request) for request in batch] for batch in batches]

    def result(self, request):
        self.plans.append(request.plan)
        settings = settings_for(parse_plan(request.plan, "trial"), KEY[0], "f", KEY[1])
        directives = "; ".join(map(str, settings.directives)) or DEFAULT
        seconds = self.cost({(tunable.kind, tunable.loop): tunable.value for tunable in tunables(directives)}, settings)
        if isinstance(seconds, str):
            return Result(seconds)
        facts = {
            **{
                "source": KEY[0],
                "name": KEY[1],
                "span": [0, 9],
                "parameters": ["n"],
                "plan": plan_digest(request.plan),
            },
            **{"status": "optimized", "directives": directives.split("; "), "knobs": tunables(directives), "gain": 5},
            **{"styles": ["untiled"], "isa": "avx2", "isas": [], "has_threads": True, "compiler": "gcc"},
            "machine": {"cores": 4, "registers": 16},
        }
        return Result("", "", {WHOLE: 0.001, KEY: seconds}, [Probed(facts, [Row(0, 1, seconds, [9], [9.0])])], 0, True)
