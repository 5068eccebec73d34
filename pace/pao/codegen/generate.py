"""isl's AST generator turns a schedule into loops with explicit bounds, which scan each leaf's domain in order."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence

import islpy as isl

from pace.ir.expr import Assign, Index, Var, map_instructions, substitute
from pace.ir.loops import Block, Branch, Code, For, Node, join_blocks
from pace.ir.nest import Statement
from pace.ir.poly import (
    Atom,
    Cond,
    NonNegative,
    Poly,
    condition_symbols,
    conjuncts,
    floor,
    minimum,
    poly,
    substitute_condition,
)
from pace.ir.types import INDEX, Symbol
from pace.pao.cost.estimate import lanes_of, stable_at
from pace.pao.model.isl import IslBridge, Reader, arguments_of, formula, name, names
from pace.pao.model.schedule import Leaf, Loop, Path, Tree, counters, leaves, paths, wrap
from pace.pao.storage.layout import Layout
from pace.support.records import replace
from pace.tao.isa import VectorUnit


def generate(layout: Layout, bridge: IslBridge, unit: VectorUnit) -> Code:
    """Returns the loops of a schedule, marked for unrolling, vectors and threads as its nodes are."""

    def body(leaf: Leaf, values: dict[Atom, Poly]) -> Code:
        return (Block(map_instructions(leaf.body, lambda expr: substitute(expr, values))),)

    def marked(plain: For, loop: Loop, depth: int) -> For:
        omp_schedule = "" if not loop.parallel else "static" if _is_even(loop) else "dynamic"
        lanes, stable = lanes_of(loop, unit), stable_at(layout, depth)
        return replace(plain, unroll=loop.unroll, lanes=lanes, parallel=omp_schedule, stable=stable)

    return _Generator(layout.tree, bridge, body, marked).code()


def scan(bridge: IslBridge, indices: Sequence[Symbol], domain: Cond, body: Code, statement: Statement) -> Code:
    """Returns loops that run the body once for each value of the indices in the domain."""
    own = [Symbol(index.name) for index in indices]
    renamed = substitute_condition(domain, {index: poly(counter) for index, counter in zip(indices, own, strict=True)})
    leaf = Leaf("scan", statement, (), renamed, (), dict.fromkeys(own, 1.0))

    def visit(_: Leaf, values: dict[Atom, Poly]) -> Code:
        settings = (Assign(Var(index), Index(values[c], INDEX)) for index, c in zip(indices, own, strict=True))
        return (Block(tuple(settings)), *body)

    return _Generator(wrap([Loop(c, ()) for c in own], (leaf,)), bridge, visit, lambda plain, *_: plain).code()


class _Generator:
    """This writes a tree as an isl schedule, and reads the AST back. `body` and `marked` make leaves and loops."""

    def __init__(
        self,
        tree: Tree,
        bridge: IslBridge,
        body: Callable[[Leaf, dict[Atom, Poly]], Code],
        marked: Callable[[For, Loop, int], For],
    ) -> None:
        # isl rejects a guard in a schedule without parameters.
        self.bridge = bridge if bridge.parameters else IslBridge([Symbol("unused")])
        self.tree, self.body, self.marked = tree, body, marked
        self.placed = {f"L{number}": found for number, found in enumerate(paths(tree))}
        self.tuples = {leaf: f"{key}[{names(counters(path))}]" for key, (leaf, path) in self.placed.items()}

    def code(self) -> Code:
        domain = self.union({leaf: f" : {formula(leaf.domain)}" for leaf in self.tuples})
        schedule = isl.Schedule(f'{{ domain: "{domain}"{self.child(self.tree)} }}')
        root = isl.AstBuild.from_context(self.bridge.context).node_from_schedule(schedule)
        return self.convert(root, {name(parameter): parameter for parameter in self.bridge.parameters})

    def union(self, parts: dict[Leaf, str]) -> str:
        return f"{self.bridge.header}{{ {'; '.join(self.tuples[leaf] + text for leaf, text in parts.items())} }}"

    def child(self, tree: Tree) -> str:
        if len(tree) > 1:
            members = (self.union(dict.fromkeys(leaves([node]), "")) for node in tree)
            filters = (f'{{ filter: "{text}"{self.child((node,))} }}' for text, node in zip(members, tree, strict=True))
            return f", child: {{ sequence: [ {', '.join(filters)} ] }}"
        (loop,) = tree
        if isinstance(loop, Leaf):
            # Where statements alternate in a loop, isl would add a dimension to the schedule, and its iterators'
            # names would no longer tell their loops. It does not above a guard, even one that always holds.
            return f', child: {{ guard: "{self.bridge.header}{{ [{names(loop.trips)}] }}" }}'
        below = leaves(loop.body)
        row = "; ".join(f"{self.tuples[leaf]} -> [({name(loop.counter)})]" for leaf in below)
        # Separating statements by their bounds gains in innermost loops and register tiles. Elsewhere it adds code.
        options = ', options: "{ atomic[x] }"' * (
            len(below) > 1 and not loop.is_innermost and not loop.is_in_register_tile
        )
        return f', child: {{ schedule: "{self.bridge.header}[{{ {row} }}]"{options}{self.child(loop.body)} }}'

    def convert(self, node: isl.AstNode, scope: dict[str, Symbol]) -> Code:
        kind, reader = _kind(node), Reader(scope)
        if kind == "block":
            return join_blocks(part for child in _children(node) for part in self.convert(child, scope))
        if kind == "if_":
            then, *otherwise = (self.convert(child, scope) for child in _children(node))
            return (Branch(reader.condition(node.if_get_cond()), then, otherwise[0] if otherwise else ()),)
        if kind == "for_":
            return self.loop(node, scope)
        leaf, path = self.called(node)
        arguments = map(reader.value, arguments_of(node.user_get_expr())[1:])
        return self.body(leaf, dict(zip(counters(path), arguments, strict=True)))

    def called(self, node: isl.AstNode) -> tuple[Leaf, Path]:
        """Returns the first leaf that runs under a node."""
        while _kind(node) != "user":
            node = next(_children(node))
        return self.placed[node.user_get_expr().get_op_arg(0).get_id().get_name()]

    def loop(self, node: isl.AstNode, scope: dict[str, Symbol]) -> tuple[Node]:
        # isl names an iterator after its depth in the schedule: c0, c1, ...
        iterator = node.for_get_iterator().get_id().get_name()
        depth = int(iterator[1:])
        loop = self.called(node)[1][depth]
        reader = Reader(inside := {**scope, iterator: loop.counter})
        lower, step = reader.value(node.for_get_init()), reader.value(node.for_get_inc()).constant
        limits = []
        for part in conjuncts(reader.condition(node.for_get_cond())):
            assert isinstance(part, NonNegative)
            factor = -part.value.coefficient(loop.counter)
            assert factor > 0
            limits.append(floor(part.value + poly(loop.counter) * factor, factor))
        body = self.convert(node.for_get_body(), inside)
        return (self.marked(For(loop.counter, lower, minimum(*limits), body, step), loop, depth),)


def _is_even(loop: Loop) -> bool:
    """Tells whether the iterations are many and small, or all do the same work, so that a static schedule suits."""
    for leaf, below in paths(loop.body):
        mine = {loop.counter, leaf.tiles.get(loop.counter, (loop.counter,))[0]}
        others = {counter for counter in counters(below) if leaf.tiles.get(counter, (counter,))[0] not in mine}
        mentions = [condition_symbols(part) for part in conjuncts(leaf.domain)]
        if any(not mine.isdisjoint(mentioned) and not others.isdisjoint(mentioned) for mentioned in mentions):
            return False
    return loop.counter not in leaves(loop.body)[0].tiles


def _kind(node: isl.AstNode) -> str:
    return isl.ast_node_type(node.get_type()).name


def _children(node: isl.AstNode) -> Iterator[isl.AstNode]:
    kind = _kind(node)
    if kind == "block":
        members = node.block_get_children()
        yield from (members.get_at(number) for number in range(members.n_ast_node()))
    elif kind == "if_":
        yield node.if_get_then_node()
        yield from [node.if_get_else_node()] if node.if_has_else_node() else []
    else:
        yield node.for_get_body()
