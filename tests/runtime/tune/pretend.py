"""A runner whose trials cost what a formula says, so that searches are quick and repeat exactly."""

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
def knobs(directives):
    return tunables_of(tree_of(PRODUCT, directives), unit_for())


def bowl(values, orders):
    """Best at k/128, j/32 and a register tile of 4 by 2, with a guided schedule."""
    best = {("tile", "k"): 128, ("tile", "j"): 32, ("unroll", "i"): 4, ("unroll", "j"): 2}
    return 1 + sum(0.1 * abs(log2(values[name] / best[name])) for name in best) + 0.1 * (orders.schedule != "guided")


class Pretend:
    cpu, project = "a pretended CPU", "."

    def __init__(self, cost=bowl, machines=1):
        """`cost` gives seconds, or a fault."""
        self.cost, self.count, self.plans = cost, machines, []

    def machines(self):
        return self.count

    def perform(self, batches):
        assert len(batches) <= self.count
        return [[self.result(order) for order in orders] for orders in batches]

    def result(self, order):
        self.plans.append(order.plan)
        orders = settings_for(parse_plan(order.plan, "trial"), KEY[0], "f", KEY[1])
        directives = "; ".join(map(str, orders.directives)) or DEFAULT
        seconds = self.cost({(knob.kind, knob.loop): knob.value for knob in knobs(directives)}, orders)
        if isinstance(seconds, str):
            return Result(seconds)
        facts = {
            **{"source": KEY[0], "name": KEY[1], "span": [0, 9], "parameters": ["n"], "plan": plan_digest(order.plan)},
            **{"status": "optimized", "directives": directives.split("; "), "knobs": knobs(directives), "gain": 5},
            **{"styles": ["untiled"], "isa": "avx2", "isas": [], "has_threads": True, "compiler": "gcc"},
            "machine": {"cores": 4, "registers": 16},
        }
        return Result("", "", {WHOLE: 0.001, KEY: seconds}, [Probed(facts, [Row(0, 1, seconds, [9], [9.0])])], 0, True)
