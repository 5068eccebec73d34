"""Live-variable analysis finds the variables that may still be read at each loop and branch of structured code."""

from typing import NamedTuple

from pace.ir.effects import descend, expressions, target, variables
from pace.ir.source import Block, Foreign, If, Jump, Loop, Statement
from pace.ir.types import Symbol
from pace.support.records import Mutable, field

Live = frozenset[Symbol]
_NONE: Live = frozenset()


class Liveness(Mutable):
    """These are the live sets. They are keyed by a statement's `id`, because equal statements may recur."""

    #: These variables are live where control may go anywhere.
    everything: Live
    before: dict[int, Live] = field(default_factory=dict)
    after: dict[int, Live] = field(default_factory=dict)
    #: `head` is live before a loop's test, and `body` after the test has succeeded.
    head: dict[int, Live] = field(default_factory=dict)
    body: dict[int, Live] = field(default_factory=dict)
    #: These are a loop's upward-exposed uses, which are live at its head even if nothing is live after it.
    exposed: dict[int, Live] = field(default_factory=dict)
    #: Each statement itself reads these variables.
    reads: dict[int, set[Symbol]] = field(default_factory=dict)


class _Exits(NamedTuple):
    """These variables are live at the targets of `break` and `continue`."""

    on_break: Live = _NONE
    on_continue: Live = _NONE


def analyse(block: Block, live_after: Live = _NONE) -> Liveness:
    """Computes the live sets of a block, given the variables that are live after it."""
    reads = {id(statement): _reads(statement) for statement in descend(block)}
    table = Liveness(live_after.union(*reads.values()), reads=reads)
    _block(table, block, live_after, _Exits(), True)
    return table


def _reads(statement: Statement) -> set[Symbol]:
    if isinstance(statement, Foreign):
        return set(statement.mentions)
    return variables(*expressions(statement)) | _clause_reads(statement)


def _clause_reads(statement: Statement) -> set[Symbol]:
    if not isinstance(statement, Loop) or not (directive := statement.openmp):
        return set()
    values = variables(*filter(None, (directive.threads, directive.condition)))
    return values.union(directive.firstprivate, directive.reductions)


def _block(table: Liveness, block: Block, live: Live, exits: _Exits, record: bool) -> Live:
    for statement in reversed(block):
        before = _statement(table, statement, live, exits, record)
        if record and isinstance(statement, Loop | If):
            key = id(statement)
            table.after[key] = table.after.get(key, _NONE) | live
            table.before[key] = table.before.get(key, _NONE) | before
        live = before
    return live


def _statement(table: Liveness, statement: Statement, live: Live, exits: _Exits, record: bool) -> Live:
    match statement:
        case If(_, then, otherwise):
            branches = (_block(table, branch, live, exits, record) for branch in (then, otherwise))
            return _NONE.union(table.reads[id(statement)], *branches)
        case Loop():
            return _loop(table, statement, live, exits, record)
        case Jump(keyword):
            at_target = {"break": exits.on_break, "continue": exits.on_continue}.get(keyword, _NONE)
            return at_target.union(table.reads[id(statement)])
        case Foreign():
            live = live | statement.mentions | (table.everything if statement.jumps else _NONE)
            live = live.union(*(_block(table, inner, _NONE, exits, False) for inner in statement.blocks))
            for inner in statement.blocks if record else ():
                _block(table, inner, live, exits, True)
            return live
    return (live - {target(statement)}).union(table.reads[id(statement)])


def _loop(table: Liveness, loop: Loop, live: Live, exits: _Exits, record: bool) -> Live:
    def iteration(head: Live, after: Live, recording: bool) -> tuple[Live, Live]:
        stepping = _block(
            table, loop.step, head, exits._replace(on_break=after) if loop.keyword == "do" else exits, recording
        )
        body = _block(table, loop.body, stepping, _Exits(after, stepping), recording)
        return _block(table, loop.test, body.union(after, variables(loop.condition)), exits, recording), body

    # The private copies that a directive makes end with the loop.
    key, outside, live = id(loop), live, live.difference(loop.openmp.private if loop.openmp else ())
    if key not in table.exposed:
        table.exposed[key] = iteration(_NONE, _NONE, False)[0]
    head = table.exposed[key] | _block(table, loop.test, live, exits, False)
    if record:
        table.body[key] = table.body.get(key, _NONE) | iteration(head, live, True)[1]
        table.head[key] = table.head.get(key, _NONE) | head
    before = _block(table, loop.start, head, exits, record)
    # A directive's clauses are evaluated before the loop starts, and its private copies leave the originals alone.
    return before.union(outside, _clause_reads(loop)) if loop.openmp else before
