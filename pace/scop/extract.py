"""Extraction turns one or more adjacent loops of a function into a `Nest`."""

from collections.abc import Iterator, Mapping, Sequence
from itertools import count

from pace.ir import libm, liveness
from pace.ir.effects import addressed, assigned, declared, in_order, subscript_variables
from pace.ir.expr import AddressOf, Array, Call, Element, Expr, IfThen, Load, Var, certain, children, reads, symbols
from pace.ir.nest import Assumption, DataSubscript, ExitValue, IndexRange, Input, Nest, Statement, Team, statements
from pace.ir.poly import FALSE, Poly, compared, condition_symbols
from pace.ir.reasons import Why
from pace.ir.source import Block, Declined, Loop, Span, StaticObject
from pace.ir.types import INT, Float, Int, Pointer, Symbol
from pace.scop.context import FunctionContext
from pace.scop.normalize import members
from pace.scop.normalize.statements import Normalizer, is_nest
from pace.scop.refine import (
    arrays,
    edges,
    extrema,
    folding,
    live_outs,
    objects,
    overwritten,
    signs,
    sizes,
    skips,
    temporaries,
    webs,
    zeros,
)
from pace.scop.symbolic.execute import Executor
from pace.scop.symbolic.induction import execute_loop
from pace.scop.symbolic.inputs import Inputs, Source
from pace.scop.symbolic.state import State
from pace.scop.symbolic.values import index
from pace.scop.tree import MAX_STATEMENTS, Nodes, depth, elements, loops, map_statements, mentioned, roots
from pace.support.records import replace

#: This limit applies before temporaries are merged into the statements that read them.
_MAX_ASSIGNMENTS = 200


def extract(name: str, source: Sequence[Loop], context: FunctionContext) -> Nest:
    """Normalizes the loops, executes them symbolically and refines the result into a nest.

    It raises `Declined` for what a nest cannot express.
    """
    first, function = source[0], context.function
    block, reachable = _normalized(source, context)
    live_after = (context.liveness.after[id(source[-1])] & set(assigned(block))) - declared(block)
    live = liveness.analyse(block, frozenset(live_after))
    executor = _execute(block, context, live, reachable, first)
    state = executor.state
    state.location = first.location

    nodes = objects.privatize(state, tuple(executor.nodes))
    exit_values, kept = live_outs.exit_values(state, in_order(live_after))
    live_out: dict[Symbol, Symbol] = {}
    for variable in kept:
        nodes, holder = live_outs.copy_last(state, nodes, variable)
        live_out[holder] = variable
    live_in = (one for one in in_order(live.before[id(block[0])] & state.changing) if isinstance(one.type, Int | Float))
    scalars = webs.split(state, nodes, live_in, live_out)
    _limit(scalars.nodes, _MAX_ASSIGNMENTS, first)

    nodes = arrays.hoist_invariants(state, scalars.nodes)
    kinds = sizes.classify(state, nodes)
    nodes = arrays.shape(state, nodes, sizes.provisional(kinds))
    nodes = temporaries.place_scalars(state, extrema.as_selects(nodes), scalars.private)
    _limit(nodes, MAX_STATEMENTS, first)

    tests, written = list[Expr](), folding.written_literals(block)
    if not context.target.reassociates:
        nodes = folding.hoist_calls(state, nodes, keeps_errno=len(_errors(state, nodes)) > 1)
        tests += folding.tests_against_folding(state, nodes, written)
    for_zeros = zeros.requirements(state, nodes, scalars.live_scalars, written)
    tests += for_zeros.tests
    nodes = signs.mark_roots(nodes, context.target)

    team = _team(state, executor.teams)
    assumptions = tuple(assumption for assumption in state.committed if isinstance(assumption, Assumption))
    estimates = sizes.choose(state, nodes, kinds, assumptions)
    nodes = _finished(state, map_statements(nodes, lambda statement: edges.split(state, statement, estimates)))
    nodes, removed_loops = overwritten.remove(state, nodes)
    if not depth(nodes):
        raise Declined(Why.NO_STATEMENTS(), first.location)
    nodes = skips.mark(nodes, context.target)
    used = {
        *_used((*nodes, *removed_loops), assumptions, exit_values),
        *(assumption for assumption in state.committed if isinstance(assumption, Symbol)),
    }
    used.update(*map(symbols, tests))
    inputs = state.inputs.listed(
        used.union(filter(None, (team.threads, team.condition) if team else ())), estimates, assumptions
    )
    if never := next((one for one in inputs if one.requires == FALSE), None):
        raise Declined(Why.UNSAFE_INPUT(never.symbol.name), first.location)
    index_ranges = tuple(_index_ranges(state, nodes, used))
    named = [state.inputs.sources[one.symbol].variable for one in inputs]
    named += [one.variable for one in scalars.live_scalars] + [one.variable for one in exit_values]
    statics = {one: state.objects[one] for one in named if one and one not in state.spellings}
    _check_copies(inputs, exit_values, statics, first)
    parameters = [one.symbol for one in inputs] + [end for one in index_ranges for end in (one.lowest, one.highest)]
    loaded = {load.array for statement in statements(nodes) for load in reads(statement.body)}
    return Nest(
        name,
        function.name,
        first.location,
        Span(first.span.start, source[-1].span.end),
        function.start,
        nodes,
        inputs,
        {variable: state.spellings[variable] for variable in named if variable and variable not in statics},
        {parameter: estimates[parameter] for parameter in parameters if parameter in estimates},
        assumptions,
        scalars.live_scalars,
        tuple(exit_values),
        index_ranges,
        team,
        statics,
        tuple(tests),
        tuple(array for array in for_zeros.arrays if array in loaded),
        removed_loops,
    )


def _normalized(source: Sequence[Loop], context: FunctionContext) -> tuple[Block, Mapping[Symbol, StaticObject]]:
    normalizer = Normalizer(context)
    try:
        block = normalizer.block(tuple(source), {})
        # A loop around `memcpy` alone is no nest, since the library's code is as fast as any.
        if is_nest(block) and (normalizer.callees.calls_loops or is_nest(tuple(source))):
            return members.as_variables(block), normalizer.callees.objects
    except Declined:
        if normalizer.callees.calls_loops or is_nest(tuple(source)):
            raise
    raise Declined(Why.SINGLE_LOOP(), source[0].location)


def _execute(
    block: Block,
    context: FunctionContext,
    live: liveness.Liveness,
    reachable: Mapping[Symbol, StaticObject],
    first: Loop,
) -> Executor:
    """Executes the block symbolically, until the set of loads that are taken for inputs is stable.

    Every load is first taken for an input. One that the nest stores to, or may not make, is data in the next round.
    """
    inputs, overwritten_loads, conditional_loads = Inputs(), set[Symbol](), set[Symbol]()
    changing, local_objects = set(assigned(block)), declared(block) & addressed(block)
    spellings, known, location = context.spellings_at(first), context.known_at(first), block[0].location
    while True:
        state = State(
            context,
            inputs,
            changing,
            local_objects,
            spellings,
            reachable,
            overwritten_loads,
            conditional_loads,
            location,
            known,
        )
        executor = Executor(state, live, subscript_variables(block), execute_loop)
        executor.block(block)
        stored_to = arrays.overwritten_inputs(state, tuple(executor.nodes))
        unsure = {one for one, source in inputs.sources.items() if source.sites == [] and one in state.committed}
        if stored_to <= overwritten_loads and unsure <= conditional_loads:
            return executor
        overwritten_loads |= stored_to
        conditional_loads |= unsure
        inputs.forget_sites()


def _check_copies(
    inputs: Sequence[Input], exit_values: Sequence[ExitValue], statics: Mapping[Symbol, StaticObject], loop: Loop
) -> None:
    """Declines a nest that uses the address of a copied table for more than loads: the copy lies elsewhere."""
    pointers = {symbol: symbol for symbol, static in statics.items() if static.is_copy}

    def table_of(expr: Expr) -> Symbol | None:
        if isinstance(expr, Var | AddressOf):
            return pointers.get(expr.symbol)
        return None if isinstance(expr, Load) else next(filter(None, map(table_of, children(expr))), None)

    for given in inputs:
        if isinstance(given.symbol.type, Pointer) and (table := table_of(given.value)):
            pointers[given.symbol] = table
    observed = [given.value for given in inputs if given.symbol not in pointers] + [
        exit_value.value for exit_value in exit_values
    ]
    if table := next(filter(None, map(table_of, observed)), None):
        raise Declined(Why.STATIC_ADDRESS(table.name), loop.location)


def _limit(nodes: Nodes, most: int, loop: Loop) -> None:
    size = sum(1 for _ in statements(nodes))
    if size > most:
        raise Declined(Why.TOO_MANY_STATEMENTS(MAX_STATEMENTS), loop.location)
    if not size:
        raise Declined(Why.NO_STATEMENTS(), loop.location)


def _team(state: State, teams: list[tuple[Poly | None, Poly | None, str]]) -> Team | None:
    if not teams:
        return None
    if len(set(teams)) > 1 or not all(state.ranges.is_invariant(part) for part in teams[0][:2] if part):
        raise Declined(Why.OPENMP_TEAMS_DIFFER(), state.location)

    def clause(name: str, value: Poly | None) -> Symbol | None:
        made = value and state.inputs.scalar(name, Source(index(state.inputs.affine(value), INT)))
        return made.symbol if isinstance(made, Var) else None

    return Team(clause("threads", teams[0][0]), clause("threaded", teams[0][1]), teams[0][2])


def _errors(state: State, nodes: Nodes) -> frozenset[str]:
    calls = (node for node in mentioned(nodes) if isinstance(node, Call) and state.context.target.math_errno)
    return frozenset[str]().union(*(libm.errors(call.name) for call in calls))


def _finished(state: State, nodes: Nodes) -> Nodes:
    numbers, errno_varies = count(1), len(_errors(state, nodes)) > 1

    def finish(statement: Statement) -> Iterator[Statement]:
        found = in_order(state.data_subscripts & set[Symbol]().union(*map(symbols, elements(statement))))
        data_subscripts = tuple(DataSubscript(one, *state.ranges.bounds[one]) for one in found)
        ordered = errno_varies and bool(_errors(state, (statement,)))
        yield replace(statement, name=f"S{next(numbers)}", data_subscripts=data_subscripts, ordered=ordered)

    return map_statements(nodes, finish)


def _used(nodes: Nodes, assumptions: Sequence[Assumption], exit_values: Sequence[ExitValue]) -> Iterator[Symbol]:
    values = [part for one in assumptions for part in (one.value, *compared(one.domain))]
    values += [part for loop in loops(nodes) for part in (loop.lower, loop.upper, *compared(loop.domain))]
    for statement in statements(nodes):
        yield from condition_symbols(statement.domain)
        yield from (symbol for root in roots(statement.body) for symbol in symbols(root))
        values += [end for one in statement.data_subscripts for end in (one.lowest, one.highest)]
        for element in elements(statement):
            yield from filter(None, (element.array.base,))
            values += filter(None, element.array.strides)
    yield from (symbol for value in values for symbol in value.symbols())
    yield from (symbol for exit_value in exit_values for symbol in symbols(exit_value.value))


def _index_ranges(state: State, nodes: Nodes, used: set[Symbol]) -> Iterator[IndexRange]:
    for (base, kind), (lowest, highest) in state.index_ranges.items():
        if lowest not in used and highest not in used:
            continue
        array = state.shaped.get(state.raw_array(base, 0, kind))
        if (
            array is None
            or len(array.strides) > 1
            or not all(_reads_plainly(state, s, array) for s in statements(nodes))
        ):
            raise Declined(Why.UNCHECKED_INDEX_ARRAY(base.name), state.location)
        yield IndexRange(array, lowest, highest)


def _reads_plainly(state: State, statement: Statement, array: Array) -> bool:
    own = (
        instruction.condition if isinstance(instruction, IfThen) else instruction.value
        for instruction in statement.body
    )
    sure = {node for expr in own for node in certain(expr) if isinstance(node, Element)}
    reads = (one for one in elements(statement) if one.array is array)
    return all(one in sure and state.data_subscripts.isdisjoint(symbols(one)) for one in reads)
