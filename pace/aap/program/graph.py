"""This module builds the application's call graph, which has an edge wherever a call is possible."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from functools import cached_property
from typing import NamedTuple

import networkx as nx

from pace.aap.program.summary import Effects, FileSummary, FunctionSummary


class Node(NamedTuple):
    """A node is a function, named together with the file that defines it."""

    file: str
    name: str


#: These pseudo-nodes stand for a call through a pointer, and for code that the database does not hold.
POINTER, OUTSIDE = Node("", "(a function pointer)"), Node("", "(other code)")


class CallGraph:
    """The call graph has two sets of edges: `direct` for calls by name, and `possible`, which adds the pseudo-nodes.

    A direct edge has a `weight`, which is the estimated number of calls for one call of the caller.
    """

    def __init__(self, files: Mapping[str, FileSummary], *, whole_program: bool, has_unseen_files: bool) -> None:
        self.files, self.whole_program = files, whole_program
        self.functions = {Node(file, one.name): one for file, summary in files.items() for one in summary.functions}
        self.named: dict[str, list[Node]] = {}
        self._exported: dict[str, list[Node]] = {}
        for node, function in self.functions.items():
            self.named.setdefault(node.name, []).append(node)
            if not function.is_static:
                self._exported.setdefault(node.name, []).append(node)
        self.mains = self._exported.get("main", [])
        self.address_taken = {
            node for file, one in files.items() for name in one.address_taken for node in self.resolve(file, name)
        }
        replaceable = any(function.is_replaceable for function in self.functions.values())
        #: This tells whether it looks like one program with all callers known. It guides choices and proves nothing.
        self.looks_closed = whole_program or (len(self.mains) == 1 and not has_unseen_files and not replaceable)
        self.direct: nx.DiGraph[Node] = nx.DiGraph()
        self.direct.add_nodes_from(self.functions)
        self.possible: nx.DiGraph[Node] = nx.DiGraph([(POINTER, OUTSIDE), (OUTSIDE, POINTER)])
        for node, function in self.functions.items():
            self._add_calls(node, function)
        self.possible.add_nodes_from(self.functions)
        self.possible.add_edges_from(self.direct.edges)

    def _add_calls(self, node: Node, function: FunctionSummary) -> None:
        for name, weight in function.calls:
            callees = self.resolve(node.file, name)
            self.direct.add_edges_from(((node, callee) for callee in callees), weight=weight)
            if not callees or any(self.functions[callee].is_replaceable for callee in callees):
                self.possible.add_edge(node, OUTSIDE)
        if function.calls_pointers:
            self.possible.add_edge(node, POINTER)
        if node in self.address_taken:
            self.possible.add_edge(POINTER, node)
        if self.is_externally_callable(node):
            self.possible.add_edge(OUTSIDE, node)

    def resolve(self, file: str, name: str) -> list[Node]:
        """Returns the definitions that a name in a file may mean."""
        own = self.functions.get(Node(file, name))
        if own and (own.is_static or not own.is_replaceable):
            return [Node(file, name)]
        return self._exported.get(name, [])

    def calls_from(self, callers: list[Node]) -> list[tuple[Node, Node, float]]:
        """Returns the direct edges that leave these functions, each with its weight."""
        return [(node, callee, edge["weight"]) for node in callers for callee, edge in self.direct[node].items()]

    def is_externally_callable(self, node: Node) -> bool:
        """Tells whether code outside the database may call the function by name."""
        function = self.functions[node]
        return function.is_entry or (not function.is_static and (node.name == "main" or not self.whole_program))

    def label(self, node: Node) -> str:
        """Returns the function's name, qualified by its file if other functions have that name too."""
        return node.name if len(self.named.get(node.name, ())) <= 1 else f"{node.file}:{node.name}"

    @cached_property
    def components(self) -> list[list[Node]]:
        """Returns the strongly connected components of the direct calls, with callers before callees."""
        condensed = nx.condensation(self.direct)
        return [sorted(condensed.nodes[number]["members"]) for number in nx.topological_sort(condensed)]

    def effects(self, node: Node) -> Effects:
        """Returns the side effects of the function and of all that it may call."""
        reached = [node, *sorted(nx.descendants(self.direct, node))]
        own = [self.functions[one].effects for one in reached]
        return Effects(
            tuple(sorted({name for effects in own for name in effects.reads})),
            tuple(sorted({name for effects in own for name in effects.writes})),
            any(effects.reads_through_pointers for effects in own),
            any(effects.writes_through_pointers for effects in own),
            next((reason for one in reached for reason in self._unknown_effects(one)), ""),
        )

    def _unknown_effects(self, node: Node) -> Iterator[str]:
        function = self.functions[node]
        if function.is_replaceable:
            yield f"another definition may replace {node.name}"
        if function.calls_pointers:
            yield f"{node.name} calls through a pointer"
        for name, _ in function.calls:
            if not self.resolve(node.file, name):
                yield f"{node.name} calls {name}, which is outside the database"
        if function.effects.unknown:
            yield function.effects.unknown
