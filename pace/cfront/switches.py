"""This module turns a `switch` with a few plain cases into a chain of branches."""

from collections.abc import Sequence
from functools import reduce
from typing import NamedTuple

from pace.cfront.arithmetic import constant, convert, promote, scalar
from pace.cfront.expressions import Expressions
from pace.cfront.parser import Unsupported
from pace.ir.effects import descend, has_loop
from pace.ir.expr import Binary, Expr, Var
from pace.ir.reasons import Construct
from pace.ir.source import Block, Foreign, If, Jump, Location, Statement, Store
from pace.ir.types import INT, Int
from pace.support.records import replace

_MOST_LABELS = 16


class Section(NamedTuple):
    """A section runs from some labels to the next. A label is the tokens of its value, and `default` has none."""

    labels: list[range]
    body: list[Statement]


def _is_break(statement: Statement) -> bool:
    return isinstance(statement, Foreign) and statement.cause.kind is Construct.OTHER_JUMP


def without_break(section: Section) -> Block:
    return tuple(section.body[: -1 if section.body and _is_break(section.body[-1]) else None])


def as_branches(expressions: Expressions, subject: Expr, sections: Sequence[Section], location: Location) -> Block:
    """Returns the branches, or nothing if a jump hides in a section, or a loop would have to be repeated."""
    context, arithmetic = expressions.context, expressions.context.environment.arithmetic
    inside = descend(tuple(one for section in sections for one in without_break(section)))
    if not isinstance(subject.type, Int) or any(
        _is_break(one) or (isinstance(one, Foreign) and one.jumps) for one in inside
    ):
        return ()
    if not sections[0].labels or sum(len(section.labels) for section in sections) > _MOST_LABELS:
        return ()
    blocks: list[Block] = []
    for section in reversed(sections):
        ends = section.body and (_is_break(section.body[-1]) or isinstance(section.body[-1], Jump))
        rest = blocks[0] if blocks and not ends else ()
        if has_loop(rest):
            return ()
        blocks.insert(0, without_break(section) + rest)
    cases = [(section, block) for section, block in zip(sections, blocks, strict=True) if all(section.labels)]
    values = {label: _value_of(expressions, label) for section, _ in cases for label in section.labels}
    if not all(values.values()):
        return ()
    held: Var = context.temporary(promote(subject).type, "subject")
    chain = next((block for section, block in zip(sections, blocks, strict=True) if not all(section.labels)), ())
    for section, block in reversed(cases):
        own = filter(None, map(values.get, section.labels))
        tests = (arithmetic.binary("==", held, convert(value, held.type)) for value in own)
        chain = (If(reduce(lambda one, other: Binary("||", one, other, INT), tests), block, chain, location),)
    return (Store(held, promote(subject), location), *chain)


def as_gotos(expressions: Expressions, subject: Expr, sections: Sequence[Section], location: Location) -> bool:
    """Emits a goto for each case, and then the sections with labels. Returns whether all cases were understood."""
    context = expressions.context
    values = {label: _value_of(expressions, label) for section in sections for label in section.labels if label}
    if not all(values.values()):
        return False
    held = context.hold(promote(subject), "subject")

    def goto(section: int) -> Foreign:
        return Foreign(Construct.GOTO(), frozenset(), location, (), True, ("goto", f"{held.symbol.serial}.{section}"))

    def resolved(one: Statement) -> Statement:
        if isinstance(one, If):
            return replace(one, then=tuple(map(resolved, one.then)), otherwise=tuple(map(resolved, one.otherwise)))
        if isinstance(one, Foreign) and _is_break(one):
            return goto(len(sections))
        return one

    for at, section in enumerate(sections):
        for value in filter(None, map(values.get, section.labels)):
            test = context.environment.arithmetic.binary("==", held, convert(value, held.type))
            context.block.append(If(test, (goto(at),), (), location))
    context.block.append(goto(next((at for at, one in enumerate(sections) if not all(one.labels)), len(sections))))
    for at, body in enumerate([*(section.body for section in sections), []]):
        context.block += replace(goto(at), cause=Construct.LABEL(), words=goto(at).words[1:]), *map(resolved, body)
    return True


def _value_of(expressions: Expressions, label: range) -> Expr | None:
    try:
        with expressions.context.separate_block() as effects:
            value = scalar(expressions.value(expressions.parse(label)))
    except Unsupported:
        return None
    return None if effects or constant(value) is None else value
