"""This pass finds what the user's live-out variables hold after the nest."""

from collections.abc import Iterable

from pace.ir.expr import Assign, IfThen, Instruction, Var, walk
from pace.ir.nest import Assumption, ExitValue, NestLoop, Statement
from pace.ir.poly import TRUE, Atom, Cond, Poly, all_of, at_most, equal
from pace.ir.reasons import Why
from pace.ir.source import Declined
from pace.ir.types import Pointer, Symbol
from pace.scop.refine.webs import stored, uses
from pace.scop.symbolic import data
from pace.scop.symbolic.state import Address, NonAffine, State, Value
from pace.scop.tree import Node, Nodes, implies, inside, only_assignment
from pace.support.records import replace


def exit_values(state: State, live: Iterable[Symbol]) -> tuple[list[ExitValue], list[Symbol]]:
    """Returns the exit values that follow from the inputs, and the variables that have none."""
    found: list[ExitValue] = []
    rest: list[Symbol] = []
    for variable in live:
        if variable not in state.spellings:
            raise Declined(Why.SHADOWED(variable.name), state.location)
        known = state.env.get(variable)
        if known is None and isinstance(variable.type, Pointer):
            continue
        value = None
        if not isinstance(known, NonAffine | None) and state.ranges.is_invariant(known.poly):
            if isinstance(known, Value):
                value = data.as_index(state, replace(known, assumptions=()), variable.type)
            elif isinstance(known, Address) and not known.rows and known.base in state.inputs.sources:
                value = state.inputs.at(known.base, known.poly)
            state.commit(known.assumptions if value else ())
        if value:
            found.append(ExitValue(variable, value))
        elif isinstance(variable.type, Pointer):
            raise Declined(Why.LIVE_OUT_POINTER(variable.name), state.location)
        else:
            rest.append(variable)
    return found, rest


def copy_last(state: State, nodes: Nodes, variable: Symbol) -> tuple[Nodes, Symbol]:
    """Makes only the last iteration store a live-out variable, if each iteration gives it a new value.

    Returns the variable that then holds the result.
    """
    copy = Symbol(variable.name, variable.type)

    def within(body: Nodes, whole: Cond, counters: tuple[Symbol, ...], last: dict[Atom, Poly]) -> Nodes | None:
        places = [at for at, node in enumerate(body) if variable in stored((node,))]
        if not places:
            return None
        at, made = places[-1], list[Node]()
        if isinstance(loop := body[at], NestLoop) and implies(whole, loop.domain):
            spare = (loop.upper - loop.lower).substitute(last)
            further = last | {loop.counter: loop.upper.substitute(last)}
            if state.estimate(spare, 0) >= 0 and (
                inner := within(loop.body, inside(loop), (*counters, loop.counter), further)
            ):
                state.commit(() if state.ranges.proves(at_most(0, spare)) else (Assumption((), TRUE, spare),))
                made = [replace(loop, body=inner)]
        first = next(node for node in body if variable in uses(state, node))
        renews = isinstance(first, Statement) and implies(whole, first.domain) and _overwrites(first.body, variable)
        if not made and counters and renews and isinstance(first, Statement):
            domain = all_of(whole, *(equal(counter, state.ranges.bounds[counter][1]) for counter in counters))
            store = only_assignment(body[at])
            # Computing the value again leaves the variable free to be a local of the statements that read it.
            again = store is not None and implies(whole, body[at].domain)
            value = store.value if store and again else Var(variable)
            last_time = Statement("", counters, domain, (Assign(Var(copy), value),), first.location)
            made = [last_time, body[at]] if again else [body[at], last_time]
        return (*body[:at], *made, *body[at + 1 :]) if made else None

    changed = within(nodes, TRUE, (), {})
    return (changed, copy) if changed else (nodes, variable)


def _overwrites(instructions: tuple[Instruction, ...], variable: Symbol) -> bool:
    """Returns whether the instructions certainly assign the variable, and do not read it before."""
    for instruction in instructions:
        if Var(variable) in walk(instruction.condition if isinstance(instruction, IfThen) else instruction.value):
            return False
        if isinstance(instruction, IfThen):
            return _overwrites(instruction.then, variable) and _overwrites(instruction.otherwise, variable)
        if instruction.target == Var(variable):
            return True
    return False
