"""This module predicts what running a loop in vectors gains, with its data in the first cache.

How often a branch is taken is not known. So the gain is predicted for branches that are seldom, evenly and nearly
always taken. If one of these cases loses, the loop keeps a `Balance` as it runs, and stops once that is spent.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from math import ceil
from typing import NamedTuple

from pace.spmd.graph import CONDITION, Node, Variance, ancestors, inner_loops, needed_by
from pace.spmd.iteration import Iteration
from pace.spmd.overlap import Protection
from pace.spmd.phases import Phases
from pace.spmd.prices import Prices
from pace.spmd.records import is_uniform_branch
from pace.tao.isa import VectorUnit

_SELDOM, _EVENLY = 0.02, 0.5


class Balance(NamedTuple):
    """These are the cycles that a group saves. Each costly branch adds some for each lane, and takes some if any."""

    #: The loop may fall behind by this much, and by `leeway` more for every 16 of its iterations.
    start: int
    leeway: int
    #: The call and its tests take this long.
    setup: int
    by_group: int
    branches: dict[Node, tuple[int, int]]


class Gain(NamedTuple):
    """These are the predicted speed-ups where branches go either way, and where they suit vectors least and best."""

    usual: float
    least: float
    best: float
    #: A loop needs this many iterations to repay the call and its tests.
    least_count: int
    #: An iteration of the original takes this many cycles.
    cycles: float
    #: There is none if the loop gains on any data, or has no costly branch to watch.
    balance: Balance | None


def predict(iteration: Iteration, phases: Phases, protection: Protection, unit: VectorUnit) -> Gain:
    prices, costs = Prices(unit, phases), unit.machine.costs
    cases = [_Case(iteration, phases, prices, share) for share in (_EVENLY, _SELDOM, 1 - _SELDOM)]
    times = [(case.scalar(), case.vector()) for case in cases]
    gains = [scalar * prices.lanes / vector for scalar, vector in times]
    before = sum(node.variance is Variance.INVARIANT for node in needed_by([*protection.tests, *phases.nodes]))
    scalar, vector = times[0 if gains[0] >= costs.least_vector_gain else gains.index(max(gains))]
    saved = scalar - vector / prices.lanes
    # A short loop waits for the latency of its only group, and an exit repeats part of one.
    setup = costs.guard_call_cycles + before / costs.issues_per_cycle + costs.group_latency_cycles
    lost = setup + vector * (unit.name != "avx2") + scalar * prices.lanes * iteration.graph.has_exits / 2
    least_count, step = max(2, ceil(lost / saved)) if saved > 0 else 1 << 30, prices.lanes if unit.name == "avx2" else 1
    leeway = int(16 * costs.losing_share * min(cycles for cycles, _ in times))
    balance = cases[0].balance(round(setup), leeway) if min(gains) < costs.least_vector_gain_on_any_data else None
    return Gain(gains[0], min(gains), max(gains), ceil(least_count / step) * step, scalar, balance)


class _Case:
    """A case has each comparison hold in this share of the iterations."""

    def __init__(self, iteration: Iteration, phases: Phases, prices: Prices, share: float) -> None:
        self.iteration, self.phases, self.prices, self.share = iteration, phases, prices, share
        self.costs = prices.costs
        placed = set(phases.nodes)
        self.nodes = [node for node in iteration.graph.nodes if node in placed]
        self.leaving = {node.operands[0] for node in self.nodes if node.op == "exit"}
        self._odds: dict[Node, float] = {}
        self.in_vectors, inside = (*phases.vector, *phases.stores), defaultdict(list)
        for node in self.in_vectors:
            for region in ancestors(node.region):
                inside[region].append(node)
        #: These branches and inner loops are skipped if no lane enters them.
        self.skipped = {one for one, own in inside.items() if one.op != "lanes" and prices.is_worth_skipping(own)}

    def odds(self, node: Node | None) -> float:
        """Returns the probability that a condition holds. An inner loop's test nearly always does."""
        if node is None or node.op == "lanes":
            return 1
        if node not in self._odds:
            parts = [self.odds(one) for one in node.operands if one.type == CONDITION]
            match node.op:
                case "when" if node.region and node.region.op == "loop" and self._is_loop_test(node):
                    odds = parts[0]
                case "when" | "and":
                    odds = 0 if node in self.leaving else parts[0] * parts[1]
                case "either" | "or":
                    odds = min(1, sum(parts)) if node.op == "either" else sum(parts) - parts[0] * parts[1]
                case "not" | "loop":
                    odds = 1 - parts[0] if node.op == "not" else parts[0]
                case _:
                    odds = self.share if node.number is None else node.number
            self._odds[node] = odds
        return self._odds[node]

    def _is_loop_test(self, predicate: Node) -> bool:
        loop = predicate.region
        return bool(loop and predicate in ancestors(loop.following))

    def _chain(self, nodes: Sequence[Node], pairs: Iterable[tuple[Node, Node]]) -> float:
        """Returns the longest time from a variable to its next value."""
        longest = 0.0
        for start, end in pairs:
            ready = {start: 0.0}
            for node in nodes:
                # A branch is predicted, so its condition holds nothing up. A minimum is one instruction.
                data = node.operands[1:] if node.op == "select" else node.operands
                if times := [ready[one] for one in data if one in ready]:
                    is_choice = node.op == "select" and node.operands[0] not in ready
                    ready[node] = max(times) + (0 if is_choice else self.prices.latency(node) * self.odds(node.mask))
            longest = max(longest, ready.get(end, 0))
        return longest

    def _total(
        self, nodes: Sequence[Node], lanes: int, price: Callable[[Node], float], runs: Callable[[Node], float]
    ) -> float:
        """Returns the cycles of some nodes, each of which `runs` with some probability, and of their inner loops."""
        levels: dict[Node | None, list[Node]] = defaultdict(list)
        for node in nodes:
            levels[next(iter(inner_loops(node)), None)].append(node)

        def cycles(loop: Node | None) -> float:
            own = levels[loop]
            busy = max(sum(price(n) * runs(n) for n in own), sum(self.prices.divider(n, lanes) * runs(n) for n in own))
            busy += sum(cycles(inner) for inner in own if inner.op == "loop")
            if loop is None:
                return busy
            chain = self._chain(own, ((n, n.following) for n in own if n.op == "phi" and n.following))
            is_divergent = loop.following is not loop
            spread = self.costs.divergence_ratio if is_divergent and lanes > 1 else 1
            waiting = chain * (1 if is_divergent or lanes > 1 else self.costs.overlapped_chain_share) * runs(loop)
            ending = self.costs.misprediction_cycles * is_divergent * runs(loop) / 2
            return self.costs.inner_loop_iterations * spread * max(busy, waiting) + ending

        return cycles(None)

    def _mispredictions(self, nodes: Sequence[Node]) -> float:
        """Returns the cycles lost at the branches on data. Real data has runs, which a predictor learns in part."""
        branches = {node.mask for node in nodes if node.mask and node.mask.op == "when"}
        tests = {
            one.operands[1].operands[0] if one.operands[1].op == "not" else one.operands[1]: one for one in branches
        }
        total = 0.0
        for test, branch in tests.items():
            if any(one.op == "load" and one.variance is Variance.VARYING for one in needed_by([test])):
                total += (
                    self.odds(branch.region) * 2 * self.odds(test) * (1 - self.odds(test)) * (not inner_loops(branch))
                )
        return total * self.costs.misprediction_cycles * self.costs.mispredicted_share

    def scalar(self) -> float:
        busy = self._total(self.nodes, 1, self.prices.scalar, lambda node: self.odds(node.region))
        chain = self._chain(self.nodes, ((one.node, one.end) for one in self.iteration.carried))
        waiting = max(chain, self._exposed(self.nodes, busy, self.odds))
        return max(1, busy + 2 * self.costs.scalar_operation_cycles, waiting) + self._mispredictions(self.nodes)

    def _in_any_lane(self, predicate: Node) -> float:
        return 1 - (1 - self.odds(predicate)) ** (1 if is_uniform_branch(predicate) else self.prices.lanes)

    def _runs(self, node: Node) -> float:
        return next((self._in_any_lane(one) for one in ancestors(node.region) if one in self.skipped), 1)

    def _by_lanes(self, nodes: Iterable[Node]) -> float:
        """Returns the cycles for each iteration of the vector operations that go lane by lane."""
        repeats = self.costs.inner_loop_iterations
        return sum(self.prices.for_each_lane(n) * self.odds(n.mask) * repeats ** len(inner_loops(n)) for n in nodes)

    def vector(self) -> float:
        prices, phases, costs, nodes = self.prices, self.phases, self.costs, self.in_vectors
        # The scalar phases run while the divider works.
        divider = sum(prices.divider(node, prices.lanes) * self._runs(node) for node in nodes if not inner_loops(node))
        issued = sum(prices.vector(node) * self._runs(node) for node in nodes if not inner_loops(node))
        busy = self._total(nodes, prices.lanes, prices.vector, self._runs) - max(0, divider - issued)
        busy += costs.group_cycles + prices.lanes * self._by_lanes(nodes) + sum(map(prices.of_a_lane, phases.finals))
        doubts = (2 * self._in_any_lane(one) * (1 - self._in_any_lane(one)) for one in self.skipped if one.op != "loop")
        busy += costs.misprediction_cycles * costs.mispredicted_share * sum(doubts)
        chains = 0.0
        for part in filter(None, (phases.head, phases.tail)):
            count = prices.lanes * self.odds(part.mask) * (costs.filter_passing_share if part.filter else 1)
            busy += count * prices.of_a_lane(part)
            busy += costs.misprediction_cycles * min(count, 1) * 4 * self.odds(part.mask) * (1 - self.odds(part.mask))
            chain = self._chain(part.nodes, ((one.node, one.end) for one in part.carried))
            chains = max(chains, count * chain / max(self.odds(part.mask), _SELDOM) if not part.filter else 0)
        waiting = max(chains, divider, self._exposed(nodes, issued, lambda _: 1))
        return max(busy, waiting) + costs.latency_exposed_share * min(busy, waiting)

    def balance(self, setup: int, leeway: int) -> Balance | None:
        """Both versions mispredict where lanes differ, so that is left out."""
        prices, root = self.prices, self.iteration.graph.root
        watched = [
            one for one in self.phases.vector if one in self.skipped and one.op != "loop" and not inner_loops(one)
        ]

        def holder(region: Node | None) -> Node:
            return next((one for one in ancestors(region) if one in watched), root)

        def cycles(branch: Node) -> tuple[float, float]:
            own, vectors = ([n for n in nodes if holder(n.region) is branch] for nodes in (self.nodes, self.in_vectors))
            parts = [part for part in (self.phases.head, self.phases.tail) if part and holder(part.mask) is branch]
            scalar = self._total(own, 1, prices.scalar, lambda node: self.odds(node.region))
            scalar -= self._by_lanes(vectors) + sum(prices.of_a_lane(part) * self.odds(part.mask) for part in parts)
            return scalar / max(self.odds(branch), 1e-9), self._total(vectors, prices.lanes, prices.vector, lambda _: 1)

        each, once = cycles(root)
        by_group = round(
            (each + 2 * self.costs.scalar_operation_cycles) * prices.lanes - once - self.costs.group_cycles
        )
        branches = {branch: (ceil(each), round(once)) for branch in watched for each, once in [cycles(branch)]}
        worst = sum(once for _, once in branches.values()) + abs(by_group)
        return Balance(self.costs.losing_groups * worst, leeway, setup, by_group, branches) if branches else None

    def _exposed(self, nodes: Sequence[Node], issued: float, odds: Callable[[Node | None], float]) -> float:
        """Returns how much of their latency remains, if the core overlaps as many runs as its schedulers hold."""
        ready: dict[Node, float] = {}
        for node in (one for one in nodes if one.variance is Variance.VARYING and not inner_loops(one)):
            ready[node] = max((ready.get(one, 0) for one in node.inputs), default=0) + self.prices.latency(node) * odds(
                node.region
            )
        return max(ready.values(), default=0) * min(1, issued / self.costs.scheduled_cycles)
