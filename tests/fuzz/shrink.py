"""Makes a failing program smaller, step by step, while it still fails."""

from dataclasses import fields, is_dataclass, replace

from tests.fuzz.loops.program import LoopProgram
from tests.fuzz.tree import (
    Access,
    Call,
    Constant,
    Declare,
    Helper,
    If,
    Invoke,
    Loop,
    Operation,
    Pragma,
    Return,
    Skip,
    Stateful,
    Store,
    Use,
    arrays_of,
    find,
    helpers_of,
    named_of,
)

_PLAIN_LOOP = {
    "shape": "full",
    "step": 1,
    "type": "int",
    "form": "<",
    "outlives": False,
    "walks": False,
    "pragma": None,
}
_PLAIN_HELPER = {"linkage": "static", "late": False}
_PLAIN_CALL = {name: getattr(Call, name) for name in ("slack", "rows", "overlap", "data", "mode", "edge")}


def _spliced(items, at, middle):
    return (*items[:at], *middle, *items[at + 1 :])


def _plainer(node, plain):
    return (replace(node, **{name: value}) for name, value in plain.items() if getattr(node, name) != value)


def _expressions(expression):
    if isinstance(expression, Invoke) and isinstance(expression.helper, Stateful):
        yield Constant(1)
    elif isinstance(expression, Operation | Use | Invoke) and expression.operands:
        yield from expression.operands
        for at, operand in enumerate(expression.operands):
            for simpler in _expressions(operand):
                yield replace(expression, operands=_spliced(expression.operands, at, [simpler]))
    elif not isinstance(expression, Constant):
        yield Constant(1)
        yield from _accesses(expression)


def _accesses(access):
    if not isinstance(access, Access):
        return
    if access.spelling != "direct":
        yield replace(access, spelling="direct")
    for at, subscript in enumerate(access.subscripts):
        if subscript.offset:
            yield replace(
                access, subscripts=_spliced(access.subscripts, at, [replace(subscript, kind="offset", offset=0)])
            )


def _statements(statement):
    """Simpler forms of one statement."""
    if isinstance(statement, Loop | If):
        yield from (replace(statement, body=body) for body in _blocks(statement.body) if body)
    if isinstance(statement, If):
        yield from (replace(statement, otherwise=block) for block in _blocks(statement.otherwise))
    if isinstance(statement, If | Skip):
        yield from (replace(statement, condition=simpler) for simpler in _expressions(statement.condition))
    if isinstance(statement, Store | Declare | Return):
        yield from (replace(statement, value=simpler) for simpler in _expressions(statement.value))
    if isinstance(statement, Store):
        yield from (replace(statement, target=simpler) for simpler in _accesses(statement.target))
    if isinstance(statement, Loop):
        yield from _plainer(statement, _PLAIN_LOOP)
        if statement.pragma:
            yield from (replace(statement, pragma=plain) for plain in _plainer(statement.pragma, vars(Pragma())))


def _blocks(block):
    for at, statement in enumerate(block):
        yield _spliced(block, at, ())
        if isinstance(statement, If) or (isinstance(statement, Loop) and _can_unwrap(statement)):
            yield _spliced(block, at, statement.body)
    for at, statement in enumerate(block):
        yield from (_spliced(block, at, [simpler]) for simpler in _statements(statement))


def _can_unwrap(loop):
    """A cursor has room for one element in each iteration, so it has none if the loop was empty."""
    return not any(find(loop, Skip)) and all(array.style != "cursor" for array in arrays_of(loop))


def _substituted(node, old, new):
    if node == old:
        return new
    if isinstance(node, tuple):
        return tuple(_substituted(child, old, new) for child in node)
    if is_dataclass(node):
        return replace(node, **{f.name: _substituted(getattr(node, f.name), old, new) for f in fields(node)})
    return node


def _definitions(program):
    """Pairs of a helper or a `Named`, and a simpler one to take its place in all uses."""
    for helper in helpers_of(program.body):
        if isinstance(helper, Helper):
            bodies = (body for body in _blocks(helper.body) if body and isinstance(body[-1], Return))
            yield from ((helper, replace(helper, body=body)) for body in bodies)
        yield from ((helper, plain) for plain in _plainer(helper, _PLAIN_HELPER))
    for named in named_of(program):
        if place := {"late": "file", "statement": "function"}.get(named.place):
            yield named, replace(named, place=place)


def candidates(program):
    """Programs that are one step simpler, the greatest steps first."""
    calls, half = program.calls, len(program.calls) // 2
    if half:
        yield from (replace(program, calls=part) for part in (calls[:half], calls[half:]))
    yield from (replace(program, body=body) for body in _blocks(program.body) if body)
    for name in ("renames", "unused", "scalars", "sums"):
        items = getattr(program, name)
        yield from (replace(program, **{name: _spliced(items, at, ())}) for at in range(len(items)))
    yield from (_substituted(program, old, new) for old, new in _definitions(program))
    for array in arrays_of(program.body):
        if array.style not in ("flat", "cursor", "fields", "state"):
            yield replace(program, body=_substituted(program.body, array, replace(array, style="flat")))
    if (program.size_type, program.sizes_in) != ("int", "parameters"):
        yield replace(program, size_type="int", sizes_in="parameters")
    if not half:
        (call,) = calls
        for at, size in enumerate(call.sizes):
            if size > 1:
                yield replace(program, calls=(replace(call, sizes=_spliced(call.sizes, at, [size // 2])),))
        yield from (replace(program, calls=(plain,)) for plain in _plainer(call, _PLAIN_CALL))


def shrink(program, fails, attempts):
    """The simplest program for which `fails` holds that this many attempts can find."""
    position, progressed = 0, False
    while attempts > 0:
        # After a success, the search goes on from the same position: earlier steps have just been refused.
        options = list(program.simpler() if isinstance(program, LoopProgram) else candidates(program))
        if position >= len(options):
            if not progressed:
                break
            position, progressed = 0, False
            continue
        attempts -= 1
        if fails(options[position]):
            was_call = options[position].body == program.body and len(program.calls) > 1
            program, progressed = options[position], True
            position = 0 if was_call else position
        else:
            position += 1
    return program
