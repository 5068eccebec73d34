"""This module finds where the time goes, by a profile or by estimate, and which nests get the compile budget."""

from __future__ import annotations

from collections import Counter
from typing import NamedTuple

import networkx as nx

from pace.aap.program.graph import CallGraph, Node
from pace.aap.program.summary import NestSummary
from pace.runtime.profile.feedback import PROFILE, observations
from pace.support import codec
from pace.support.errors import UsageError

#: Below these shares of the time, or of the hottest nest, code is cold. An estimate can be far out.
_COLD_MEASURED, _COLD_ESTIMATED = 0.005, 0.00001
#: Recursion is taken to repeat a function this often, and an estimate gives none more than so many calls.
_RECURSION, _MOST_CALLS = 10, 1e9


class Profile(NamedTuple):
    """A profile gives each function's share of the time by name, both exclusive (`own`) and inclusive (`total`)."""

    own: dict[str, float]
    total: dict[str, float]
    #: The shares of nests are found by function and line.
    nests: dict[tuple[str, int], float]
    #: These functions had debug information, which shows what was inlined into them.
    detailed: set[str]


def read_profile(path: str) -> Profile:
    """Reads the output of `pace profile --json`, or raises `UsageError`."""

    def convert(data: codec.Document) -> Profile:
        observations(data)  # A profile that a compile would reject is rejected here too.
        seconds, own, total = float(data["sampled_seconds"]), Counter[str](), Counter[str]()
        if not seconds > 0:
            raise UsageError(f"the profile {path} has no samples; profile a longer run")
        for function in data["functions"]:
            # The compiler names its copies of a function `f.part.0` or `f.constprop.0`.
            name = function["name"].partition(".")[0]
            own[name] += function["seconds"] / seconds
            total[name] += function["total_seconds"] / seconds
        nests = {(str(nest["function"]), int(nest["line"])): float(nest["share"]) for nest in data["nests"]}
        return Profile(dict(own), dict(total), nests, {line["function"] for line in data["lines"]})

    return codec.read(PROFILE, path, convert)


class RankedNest(NamedTuple):
    """A ranked nest is a nest with its share of the program's time."""

    node: Node
    nest: NestSummary
    share: float
    #: This says why the nest is cold, or is "" if it is hot.
    cold: str


class Hotness:
    """Hotness gives each function and nest its share of the time.

    Without a profile, call frequencies are propagated from the roots: calls(g) is the sum of calls(f) * weight(f, g)
    over the callers f, and a function's own time is calls(g) * cost(g).
    """

    def __init__(self, graph: CallGraph, profile: Profile | None, budget: int) -> None:
        self.graph, self.profile = graph, profile
        self._calls = self._frequencies()
        #: These functions run only as often as `main` makes them. Of the others, an estimate says too little.
        self._comparable = self._reached_only_from_main()
        #: These are each function's shares of the time: alone, and with its callees.
        self.own, self.total = self._measured(profile) if profile else self._estimated()
        self._budget = budget
        #: Estimates run away in recursive code such as a parser, so a nest is only compared with other nests.
        self._hottest_share = max(
            (self.own[node] for node, one in graph.functions.items() if one.is_promising), default=0
        )

    def _roots(self) -> list[Node]:
        graph = self.graph
        uncalled = (
            node for node in graph.functions if graph.is_externally_callable(node) and not graph.direct.in_degree(node)
        )
        entered = (node for node, function in graph.functions.items() if function.is_entry or function.is_replaceable)
        return list(dict.fromkeys([*graph.mains, *sorted(graph.address_taken), *uncalled, *entered]))

    def _frequencies(self) -> dict[Node, float]:
        graph = self.graph
        calls = dict.fromkeys(graph.functions, 0.0) | dict.fromkeys(self._roots(), 1.0)
        for component in graph.components:
            entering = sum(calls[node] for node in component) or float(
                any(map(graph.is_externally_callable, component))
            )
            recurs = len(component) > 1 or graph.direct.has_edge(component[0], component[0])
            calls.update(dict.fromkeys(component, min(entering * (_RECURSION if recurs else 1), _MOST_CALLS)))
            inside = set(component)
            for node in component:
                for callee, edge in graph.direct[node].items():
                    if callee not in inside:
                        calls[callee] = min(calls[callee] + calls[node] * edge["weight"], _MOST_CALLS)
        return calls

    def _reached_only_from_main(self) -> set[Node]:
        graph = self.graph
        others = [node for node in self._roots() if node not in graph.mains]
        reached = {node for layer in nx.bfs_layers(graph.direct, others) for node in layer} if others else set()
        return graph.functions.keys() - reached if graph.looks_closed and len(graph.mains) == 1 else set()

    def _estimated(self) -> tuple[dict[Node, float], dict[Node, float]]:
        graph = self.graph
        work = {node: self._calls[node] * function.cost for node, function in graph.functions.items()}
        whole = sum(work.values()) or 1
        own = {node: amount / whole for node, amount in work.items()}
        total: dict[Node, float] = {}
        for component in reversed(graph.components):
            inside = set(component)
            edges = [edge for edge in graph.calls_from(component) if edge[1] not in inside]
            below = sum(
                total[callee] * self._fraction_of_calls(caller, callee, weight) for caller, callee, weight in edges
            )
            total.update(dict.fromkeys(component, min(sum(own[node] for node in component) + below, 1)))
        return own, total

    def _fraction_of_calls(self, caller: Node, callee: Node, weight: float) -> float:
        """Returns the fraction of the callee's calls that come along this edge."""
        return min(self._calls[caller] * weight / (self._calls[callee] or 1), 1)

    def _measured(self, profile: Profile) -> tuple[dict[Node, float], dict[Node, float]]:
        graph = self.graph
        own = {node: profile.own.get(node.name, 0.0) for node in graph.functions}
        total = {node: min(profile.total.get(node.name, 0.0), 1) for node in graph.functions}
        # Without debug information, a function's time is charged to the one that it was inlined into.
        hidden = {node: own[node] * (node.name not in profile.detailed) for node in graph.functions}
        for node in (node for component in graph.components for node in component if not own[node]):
            callers = (caller for caller in graph.direct.predecessors(node) if caller.file == node.file)
            hidden[node] = max((hidden[caller] for caller in callers), default=0)
            total[node] = max(total[node], hidden[node])
        return own, total

    def cold(self, node: Node) -> str:
        """Returns why a function is cold, or "" if it is not."""
        return self._cold_reason(node, self.total[node])

    def _cold_reason(self, node: Node, share: float) -> str:
        if self.profile:
            return f"it took under {_COLD_MEASURED:.1%} of the time" * (share < _COLD_MEASURED)
        if self.graph.functions[node].is_marked_cold:
            return "it has the attribute cold"
        if not self._calls[node]:
            return "nothing calls it"
        is_slight = node in self._comparable and share < _COLD_ESTIMATED * self._hottest_share
        return f"it is estimated at under {_COLD_ESTIMATED:.3%} of the hottest nest" * is_slight

    def _share(self, node: Node, nest: NestSummary) -> float:
        graph = self.graph
        if self.profile:
            # A profile gives neighbouring nests that ran as one to the first, and inner nests their own rows.
            known = self.profile.nests.get((node.name, nest.line))
            return self.total[node] if known is None or nest.calls else known
        callees = ((callee, weight) for name, weight in nest.calls for callee in graph.resolve(node.file, name))
        below = sum(self.total[callee] * self._fraction_of_calls(node, callee, weight) for callee, weight in callees)
        return min(self.own[node] * nest.cost / graph.functions[node].cost + below, self.total[node])

    def ranked(self, candidates: list[tuple[Node, NestSummary]], spent: int = 0) -> list[RankedNest]:
        """Returns the nests with their shares, the hottest first. Others have `spent` this much of the budget."""
        shares = sorted(
            ((self._share(*one), *one) for one in candidates), key=lambda one: (-one[0], one[1], one[2].line)
        )
        return [
            RankedNest(node, nest, share, self._cold_reason(node, share) or self._over_budget(rank))
            for rank, (share, node, nest) in enumerate(shares, spent)
        ]

    def _over_budget(self, rank: int) -> str:
        return f"it is not among the {self._budget} hottest nests" * (rank >= self._budget)
