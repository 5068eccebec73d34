"""This pass splits each scalar variable into def-use webs, and removes dead stores.

The nest is put into single-assignment form. A web is a set of live versions that merges connect. It is private to
every loop that holds all of it and at whose head it is not merged.
"""

from collections.abc import Collection, Iterable, Iterator, Mapping

from pace.ir import libm
from pace.ir.effects import in_order
from pace.ir.expr import Array, Assign, Call, Element, Expr, IfThen, Instruction, Var, assignments, symbols, walk
from pace.ir.nest import LiveScalar, NestLoop, Statement, statements
from pace.ir.poly import TRUE, Cond
from pace.ir.reasons import Why
from pace.ir.source import Declined
from pace.ir.types import Float, Int, Symbol
from pace.scop.symbolic import data
from pace.scop.symbolic.inputs import BYTES
from pace.scop.symbolic.state import State
from pace.scop.tree import Kill, Node, Nodes, implies, inside, map_leaves, map_statements, mentioned, rewrite
from pace.support.records import Frozen, Mutable, field, replace

#: This gives each variable's current version. A variable without a value has none.
Versions = dict[Symbol, Symbol]


class Webs(Frozen, frozen=True):
    """This is the nest with one variable for each web, and the scalars that are live-in or live-out."""

    nodes: Nodes
    #: These are the remaining variables, each with the counters of the loops to whose iterations it is private.
    private: dict[Symbol, tuple[Symbol, ...]]
    live_scalars: tuple[LiveScalar, ...]


class _Version(Mutable):
    """A version is one definition of a variable in SSA form, with the versions on which it depends."""

    variable: Symbol
    #: The kind is "entry", "store", "merge" (a phi node) or "undefined".
    kind: str
    operands: list[Symbol] = field(default_factory=list)
    #: This is the counter of the loop at whose head a merge stands.
    loop: Symbol | None = None


def stored(nodes: Iterable[Node]) -> list[Symbol]:
    """Returns the variables that the nodes assign."""
    targets = (instruction.target for statement in statements(nodes) for instruction in assignments(statement.body))
    return list(dict.fromkeys(target.symbol for target in targets if isinstance(target, Var)))


def sets_errno(state: State, expr: Expr) -> bool:
    return state.context.target.math_errno and any(isinstance(n, Call) and libm.errors(n.name) for n in walk(expr))


class _Numbering:
    """This class puts a nest into SSA form. Its `roots` are the versions on which stores to arrays depend."""

    def __init__(self, state: State) -> None:
        self.state = state
        self.versions: dict[Symbol, _Version] = {}
        self.roots: list[Symbol] = []

    def fresh(self, variable: Symbol, kind: str, operands: Iterable[Symbol] = ()) -> Symbol:
        symbol = Symbol(variable.name, variable.type)
        self.versions[symbol] = _Version(variable, kind, list(operands))
        return symbol

    def nodes(self, nodes: Nodes, now: Versions, whole: Cond) -> Nodes:
        made: list[Node] = []
        for node in nodes:
            if isinstance(node, Kill):
                for symbol in node.symbols:
                    now.pop(symbol, None)
            elif isinstance(node, Statement):
                before = None if implies(whole, node.domain) else dict(now)
                made.append(replace(node, body=self._instructions(node.body, now, [])))
                if before is not None:
                    self._merge(now, before)
            else:
                made.append(self._loop(node, now))
        return tuple(made)

    def _loop(self, loop: NestLoop, now: Versions) -> NestLoop:
        heads = {one: self.fresh(one, "merge", [now[one]] if one in now else []) for one in stored(loop.body)}
        within = now | heads
        body = self.nodes(loop.body, within, inside(loop))
        for variable, head in heads.items():
            self.versions[head].loop = loop.counter
            self.versions[head].operands += [within[variable]] if variable in within else []
        now.update(heads)
        return replace(loop, body=body)

    def _merge(self, now: Versions, other: Versions) -> None:
        for variable, version in other.items():
            if now.setdefault(variable, version) is not version:
                now[variable] = self.fresh(variable, "merge", (now[variable], version))

    def _instructions(
        self, instructions: tuple[Instruction, ...], now: Versions, control: list[Symbol]
    ) -> tuple[Instruction, ...]:
        made: list[Instruction] = []
        for instruction in instructions:
            operands = list(control)
            if isinstance(instruction, IfThen):
                condition, other = self._read(instruction.condition, now, operands), dict(now)
                made.append(
                    IfThen(
                        condition,
                        self._instructions(instruction.then, now, operands),
                        self._instructions(instruction.otherwise, other, operands),
                    )
                )
                self._merge(now, other)
                continue
            value, target = self._read(instruction.value, now, operands), instruction.target
            if isinstance(target, Var):
                now[target.symbol] = self.fresh(target.symbol, "store", operands)
                target = Var(now[target.symbol])
            else:
                self._read(target, now, operands)
                self.roots += operands
            made.append(Assign(target, value))
        return tuple(made)

    def _read(self, expr: Expr, now: Versions, operands: list[Symbol]) -> Expr:
        def version(variable: Symbol) -> Symbol:
            operands.append(now.get(variable) or self.fresh(variable, "undefined"))
            return operands[-1]

        def change(node: Expr) -> Expr:
            if isinstance(node, Var):
                return node if node.symbol in self.state.inputs.sources else Var(version(node.symbol))
            assert isinstance(node, Element)
            for subscript in in_order(symbols(node) & self.state.data_subscripts):
                version(subscript)
            return node

        return map_leaves(expr, change)


def split(state: State, nodes: Nodes, live_in: Iterable[Symbol], live_out: Mapping[Symbol, Symbol]) -> Webs:
    """Renames the webs. `live_out` maps each variable whose last value is wanted to the user's that receives it."""
    numbering = _Numbering(state)
    now = {variable: numbering.fresh(variable, "entry") for variable in live_in}
    nodes = numbering.nodes(nodes, now, TRUE)
    exits = {now[variable]: user for variable, user in live_out.items() if variable in now}
    versions, live = numbering.versions, set[Symbol]()
    pending = [*numbering.roots, *exits]
    while pending:
        if (version := pending.pop()) not in live:
            live.add(version)
            pending += versions[version].operands
    nodes = map_statements(nodes, lambda statement: _without_dead(state, statement, live))

    replacement: dict[Symbol, Expr] = {}
    live_scalars: dict[Symbol, LiveScalar] = {}
    carried: dict[Symbol, set[Symbol | None]] = {}
    for web in _connected(versions, live):
        variable, kinds = versions[web[0]].variable, {versions[one].kind for one in web}
        user = next((exits[one] for one in web if one in exits), None)
        storage: Expr
        if "store" not in kinds:
            if "entry" not in kinds and user is None:
                raise Declined(Why.UNINITIALIZED(variable.name), state.location)
            storage = data.on_entry(state, Var(variable)) if "entry" in kinds else Var(variable)
        elif user or "entry" in kinds:
            storage = _cell(state, live_scalars, user or variable, "entry" in kinds, user is not None)
        else:
            storage = Var(variable if variable in state.data_subscripts else Symbol(variable.name, variable.type))
            carried.setdefault(storage.symbol, set()).update(versions[one].loop for one in web)
        replacement.update(dict.fromkeys(web, storage))
    nodes = rewrite(nodes, lambda node: replacement.get(node.symbol, node) if isinstance(node, Var) else node)
    return Webs(nodes, _lifetimes(state, nodes, carried), tuple(live_scalars.values()))


def _without_dead(state: State, statement: Statement, live: Collection[Symbol]) -> Iterator[Statement]:
    def dropped(expr: Expr) -> None:
        if sets_errno(state, expr):
            raise Declined(Why.UNUSED_CALL(), statement.location)

    def kept(instructions: tuple[Instruction, ...]) -> Iterator[Instruction]:
        for instruction in instructions:
            if isinstance(instruction, IfThen):
                then, otherwise = tuple(kept(instruction.then)), tuple(kept(instruction.otherwise))
                if then or otherwise:
                    yield IfThen(instruction.condition, then, otherwise)
                else:
                    dropped(instruction.condition)
            elif isinstance(instruction.target, Var) and instruction.target.symbol not in live:
                dropped(instruction.value)
            else:
                yield instruction

    if body := tuple(kept(statement.body)):
        yield replace(statement, body=body)


def _connected(versions: Mapping[Symbol, _Version], live: Collection[Symbol]) -> Iterator[list[Symbol]]:
    neighbours: dict[Symbol, list[Symbol]] = {one: [] for one in versions if one in live}
    for one in neighbours:
        for other in versions[one].operands if versions[one].kind == "merge" else ():
            neighbours[one].append(other)
            neighbours[other].append(one)
    seen: set[Symbol] = set()
    for first in neighbours:
        if first not in seen:
            seen.add(first)
            web = [first]
            for one in web:
                fresh = [other for other in dict.fromkeys(neighbours[one]) if other not in seen]
                seen.update(fresh)
                web += fresh
            yield web


def _cell(
    state: State, live_scalars: dict[Symbol, LiveScalar], variable: Symbol, copy_in: bool, copy_out: bool
) -> Element:
    if variable not in state.spellings:
        raise Declined(Why.SHADOWED(variable.name), state.location)
    assert isinstance(variable.type, Int | Float)
    if variable not in live_scalars:
        cell = Array(state.array_name(variable.name), variable.type, Symbol(variable.name, BYTES), owned=True)
        live_scalars[variable] = LiveScalar(variable, cell, False, False)
    old = live_scalars[variable]
    live_scalars[variable] = replace(old, copy_in=old.copy_in or copy_in, copy_out=old.copy_out or copy_out)
    return Element(old.cell, ())


def uses(state: State, node: Node) -> Iterator[Symbol]:
    """Yields the variables that the node reads or writes, once for each occurrence."""
    for leaf in mentioned((node,)):
        if isinstance(leaf, Var):
            yield leaf.symbol
        elif isinstance(leaf, Element) and state.data_subscripts:
            yield from (one for part in leaf.subscripts for one in in_order(part.symbols() & state.data_subscripts))


def _lifetimes(
    state: State, nodes: Nodes, carried: Mapping[Symbol, Collection[Symbol | None]]
) -> dict[Symbol, tuple[Symbol, ...]]:
    private: dict[Symbol, tuple[Symbol, ...]] = {}
    for statement in statements(nodes):
        for symbol in uses(state, statement):
            if symbol in carried:
                shared = [one for one in private.get(symbol, statement.counters) if one in statement.counters]
                end = next((at for at, one in enumerate(shared) if one in carried[symbol]), len(shared))
                private[symbol] = tuple(shared[:end])
    return private
