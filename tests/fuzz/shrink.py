"""Makes a failing program smaller, step by step, while it still fails."""

from dataclasses import fields, replace

from tests.fuzz.tree import Access, Constant, Declare, If, Loop, Operation, Skip, Store, Swap, arrays_of, find

_PLAIN_LOOP = {"shape": "full", "step": 1, "type": "int", "form": "<", "outlives": False, "walks": False, "pragma": ""}


def _spliced(items, at, middle):
    return (*items[:at], *middle, *items[at + 1 :])


def _expressions(expression):
    if isinstance(expression, Operation):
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
    if isinstance(statement, Store | Declare):
        yield from (replace(statement, value=simpler) for simpler in _expressions(statement.value))
    if isinstance(statement, Store):
        yield from (replace(statement, target=simpler) for simpler in _accesses(statement.target))
    if isinstance(statement, Loop):
        yield from (replace(statement, **{k: v}) for k, v in _PLAIN_LOOP.items() if getattr(statement, k) != v)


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
    if isinstance(node, Access | Operation | Store | Declare | If | Skip | Swap | Loop):
        return replace(node, **{f.name: _substituted(getattr(node, f.name), old, new) for f in fields(node)})
    return node


def candidates(program):
    """Programs that are one step simpler, the greatest steps first."""
    calls, half = program.calls, len(program.calls) // 2
    if half:
        yield from (replace(program, calls=part) for part in (calls[:half], calls[half:]))
    yield from (replace(program, body=body) for body in _blocks(program.body) if body)
    yield from (replace(program, scalars=_spliced(program.scalars, at, ())) for at in range(len(program.scalars)))
    for array in arrays_of(program.body):
        if array.style not in ("flat", "cursor", "fields"):
            yield replace(program, body=_substituted(program.body, array, replace(array, style="flat")))
    if (program.size_type, program.sizes_in) != ("int", "parameters"):
        yield replace(program, size_type="int", sizes_in="parameters")
    if not half:
        (call,) = calls
        for at, size in enumerate(call.sizes):
            if size > 1:
                yield replace(program, calls=(replace(call, sizes=_spliced(call.sizes, at, [size // 2])),))
        for name in ("slack", "rows", "overlap"):
            if getattr(call, name):
                yield replace(program, calls=(replace(call, **{name: 0}),))


def shrink(program, fails, attempts):
    """The simplest program for which `fails` holds that this many attempts can find."""
    position, progressed = 0, False
    while attempts > 0:
        # After a success, the search goes on from the same position: earlier steps have just been refused.
        options = list(candidates(program))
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
