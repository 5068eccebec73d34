"""Scalar replacement: array elements live in variables across a loop, and within a run.

for k: c[i] += a[k]     =>     sum = c[i]; for k: sum += a[k]; c[i] = sum

No load or store is added that the source might not make: a loop is entered only if it runs, and an element that
is stored under a condition is written back only where its bits changed.
"""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from dataclasses import replace

from pace.ir.expr import (
    Action,
    Array,
    Assign,
    Binary,
    Const,
    Expr,
    Primitive,
    Var,
    When,
    assignments,
    certain,
    map_actions,
    map_children,
    symbols,
)
from pace.ir.loops import Branch, Code, For, Node, Run, actions, join_runs, map_blocks, map_runs, nodes
from pace.ir.poly import Cond, all_of, at_most, condition_symbols
from pace.ir.types import INT, Float, Int, Symbol, Type, Vector
from pace.tao.memory import Reference, assigned, element_of, loaded, may_overlap, stored, surely_evaluated
from pace.tao.vectors import SIGNED, mask_type


def changing(loop: For) -> frozenset[Symbol]:
    """The counters and variables that change while the loop runs."""
    counters = {node.counter for node in nodes([loop]) if isinstance(node, For)}
    return frozenset(counters | assigned(actions(loop.body)))


def runs_at_all(loop: For) -> Cond:
    return at_most(loop.counter if loop.resumes else loop.lower, loop.upper)


def replaced(expr: Expr, values: Mapping[Expr, Expr]) -> Expr:
    if isinstance(expr, Reference):
        return values.get(expr, expr)
    return map_children(expr, lambda child: replaced(child, values))


def promote(code: Code) -> Code:
    """Keeps in variables the elements that a loop uses in every iteration, outermost loops first."""
    result: list[Node] = []
    for node in code:
        if isinstance(node, For) and not node.parallel:
            result += _promote(node)
        else:
            result.append(map_blocks(node, promote))
    return join_runs(result)


def _core(loop: For, varying: frozenset[Symbol]) -> tuple[Cond, list[Action]]:
    """A condition without which the loop does nothing, and actions that run at least once with it."""
    conditions, body = [runs_at_all(loop)], loop.body
    while len(body) == 1 and isinstance(inner := body[0], For):
        if not varying.isdisjoint(condition_symbols(runs_at_all(inner))):
            break
        conditions.append(runs_at_all(inner))
        body = inner.body
    return all_of(*conditions), [action for node in body if isinstance(node, Run) for action in node.actions]


def _promote(loop: For) -> Code:
    varying = changing(loop)
    entered, core = _core(loop, varying)
    everything = actions(loop.body)
    stores, loads = stored(everything), loaded(everything)
    sure = dict.fromkeys(node for node in surely_evaluated(core) if isinstance(node, Reference))
    sure.update(dict.fromkeys(store for store in stores if element_of(store).array.owned and _is_cell(store)))
    surely_stored = {action.target for action in core if isinstance(action, Assign)}
    innermost = not any(isinstance(node, For) for node in nodes(loop.body))

    def is_alone(mine: Reference) -> bool:
        if any(other != mine and may_overlap(mine, other, loop.stable, varying) for other in stores):
            return False
        if mine not in stores:
            return innermost
        if mine not in surely_stored and isinstance(mine.type, Float) and mine.type.bits > 64:
            return False
        return not any(other != mine and may_overlap(other, mine, loop.stable, varying) for other in loads)

    chosen = [reference for reference in sure if varying.isdisjoint(symbols(reference)) and is_alone(reference)]
    if not chosen:
        return (replace(loop, body=promote(loop.body)),)
    homes: dict[Expr, Var] = {ref: Var(Symbol(element_of(ref).array.name, ref.type)) for ref in chosen}
    body = map_runs(loop.body, lambda run: Run(map_actions(run.actions, lambda expr: replaced(expr, homes))))
    before = tuple(Assign(homes[reference], reference) for reference in chosen)
    after = tuple(
        Assign(ref, homes[ref])
        if ref in surely_stored or element_of(ref).array.owned
        else When(_differ(homes[ref], ref), (Assign(ref, homes[ref]),))
        for ref in chosen
        if ref in stores
    )
    return (Branch(entered, join_runs([Run(before), replace(loop, body=promote(body)), Run(after)])),)


def _is_cell(reference: Reference) -> bool:
    return not element_of(reference).subscripts


def _differ(one: Expr, other: Expr) -> Expr:
    kind = one.type
    assert isinstance(kind, Int | Float | Vector)
    bits: Type = mask_type(kind) if isinstance(kind, Vector) else SIGNED[kind.bits]
    left, right = (Primitive("bits", (value,), bits) for value in (one, other))
    return Binary("!=", left, right, bits if isinstance(kind, Vector) else INT)


def forward(code: Code, stable: frozenset[Array] = frozenset()) -> Code:
    """Within each run, loads every element once, reuses what was just stored, and drops overwritten stores."""
    result: list[Node] = []
    for node in code:
        if isinstance(node, Run):
            result.append(Run(_drop_dead_stores(_forward(node.actions, {}, stable), stable)))
        elif isinstance(node, For):
            result.append(replace(node, body=forward(node.body, node.stable)))
        else:
            result.append(map_blocks(node, lambda block: forward(block, stable)))
    return tuple(result)


def _forward(block: Iterable[Action], known: dict[Expr, Expr], stable: frozenset[Array]) -> tuple[Action, ...]:
    """`known` maps elements to variables, assigned once, that hold them."""
    output: list[Action] = []

    def hold(reference: Reference, value: Expr) -> Var:
        home = Var(Symbol(element_of(reference).array.name, reference.type))
        output.append(Assign(home, value))
        return home

    def fetch(expr: Expr) -> Expr:
        for node in certain(expr):
            if isinstance(node, Reference) and node not in known:
                known[node] = hold(node, node)
        return replaced(expr, known)

    def forget(target: Expr) -> None:
        if isinstance(target, Var) and not isinstance(target.type, Int):
            return
        for reference in list(known):
            assert isinstance(reference, Reference)
            if isinstance(target, Reference):
                if may_overlap(reference, target, stable, frozenset()):
                    del known[reference]
            elif isinstance(target, Var) and target.symbol in symbols(reference):
                del known[reference]

    block = tuple(block)
    reloaded = set(loaded(block))
    for action in block:
        if isinstance(action, When):
            condition = fetch(action.condition)
            then, otherwise = (_forward(branch, dict(known), stable) for branch in (action.then, action.otherwise))
            output.append(When(condition, then, otherwise))
            for inner in assignments([action]):
                forget(inner.target)
            continue
        target, value = action.target, fetch(action.value)
        forget(target)
        if isinstance(target, Reference) and target in reloaded:
            known[target] = value = value if isinstance(value, Const) else hold(target, value)
        output.append(Assign(target, value))
    return tuple(output)


def _drop_dead_stores(block: tuple[Action, ...], stable: frozenset[Array]) -> tuple[Action, ...]:
    if len(stored(block)) == sum(isinstance(a.target, Reference) for a in assignments(block)):
        return block
    variables = assigned(block)
    overwritten: set[Reference] = set()
    kept: list[Action] = []
    for action in reversed(block):
        if isinstance(action, Assign) and isinstance(action.target, Reference):
            if action.target in overwritten:
                continue
            if variables.isdisjoint(symbols(action.target)):
                overwritten.add(action.target)
        for read in loaded([action]):
            overwritten = {store for store in overwritten if not may_overlap(read, store, stable, frozenset())}
        kept.append(action)
    return tuple(reversed(kept))
