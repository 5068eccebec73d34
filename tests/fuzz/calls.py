"""Chooses the sizes that a program is called with, and lays out its arrays in memory."""

import math
import random

from tests.fuzz.tree import (
    DATA,
    EDGES,
    ELEMENTS,
    MODES,
    REALS,
    Call,
    If,
    Loop,
    Store,
    arrays_of,
    extent,
    find,
    value_of,
)

#: The most stores that one call executes. The printer relies on it to rule out overflow in sums.
MAX_WORK = 400_000
MAX_ELEMENTS = 100_000
#: The length of `pick` in harness.c.
MAX_SIZE = 600
#: Arrays of these styles are plain runs of elements, which C allows to overlap at any offset.
_UNSHAPED = ("flat", "strided", "global", "struct", "rows", "cursor")
_APART = ("static", "state")


def _work(statements, call):
    total = 0
    for statement in statements:
        if isinstance(statement, Loop):
            total += value_of(statement.size, call) * _work(statement.body, call)
        elif isinstance(statement, If):
            total += _work(statement.body + statement.otherwise, call)
        else:
            total += 1
    return total


def choose_calls(body, sums, choice):
    arrays, loops = arrays_of(body), list(find(body, Loop))
    # A variable-length array may not be empty, and a counter of one byte must be able to pass its bound.
    least = int(any(array.style == "vla" for array in arrays))
    most = 240 if any(loop.type == "unsigned char" for loop in loops) else MAX_SIZE
    # An OpenMP directive promises that iterations do not touch each other's data.
    may_overlap = not any(loop.pragma for loop in loops)
    # With more threads, the order in which they add their partial sums would show.
    teams = (1, 2, 2) if any(each.type in REALS for each in sums) else (2, 3, 3)

    def call(sizes, hostile=False, **setting):
        sizes = [min(max(size, least), most) for size in sizes]
        steps = choice.choice((1, 2, 3, 4, 7, 12)) if min(sizes) else choice.randrange(3)
        hostile = hostile and may_overlap
        slack = choice.choice((-1, -2, -MAX_SIZE, 0) if hostile else (0, 0, 1, 3))
        rest = (choice.randrange(2), slack, choice.randrange(3 if hostile else 2), hostile * choice.randint(1, 9999))
        while True:
            result = Call((*sizes, steps), *rest, threads=choice.choice(teams), **setting)
            elements = max((math.prod(extent(d, result) for d in array.dimensions) for array in arrays), default=0)
            if _work(body, result) <= MAX_WORK and elements <= MAX_ELEMENTS:
                return result
            at = choice.choice([at for at, size in enumerate(sizes) if size > 1])
            sizes[at] = sizes[at] * 3 // 4

    def between(low, high):
        return [choice.randint(low, high) for _ in range(3)]

    def one_of(special, others):
        others[choice.randrange(3)] = special
        return others

    def partial(low, high):
        """Sizes that leave a part of a vector of any width."""
        return [size + (size % 4 == 0) for size in between(low, high)]

    calls = [
        call(one_of(0, between(0, 9))),
        call(one_of(1, between(1, 5))),
        call([size | 1 for size in between(5, 45)]),
        call([choice.choice((8, 16, 24, 32, 48, 64)) for _ in range(3)]),
        call(between(60, 280)),
        call(one_of(choice.randint(257, MAX_SIZE), between(9, 40))),
        *(call(between(low, high), hostile=True) for low, high in ((2, 12), (9, 40), (9, 40), (30, 90))),
        *(call(partial(low, high), edge=edge) for edge in EDGES[1:] for low, high in ((2, 15), (17, 39), (41, 79))),
    ]
    if any(array.element in REALS for array in arrays):
        # The threads of a directive do not take the caller's modes.
        if may_overlap:
            calls.append(call(partial(9, 40), data="tiny", mode="flush to zero"))
            calls.append(call(partial(9, 40), mode="toward zero"))
        # The fewer the operations, the likelier that none of them raises what a skipped one would.
        calls += [call(partial(low, high), data=data) for data in DATA[1:] for low, high in ((3, 9), (9, 35))]
    return tuple(calls)


def extents(array, call, program):
    """Arrays of a fixed size are as large as any call needs."""
    if array.style not in ("fixed", "static"):
        return [extent(dimension, call) for dimension in array.dimensions]
    return [max(1, *(extent(dimension, each) for each in program.calls)) for dimension in array.dimensions]


def stride(array, call):
    """The run-time stride of a strided array: between its rows, or between its elements if it has one dimension."""
    return max(0, (extent(array.dimensions[-1], call) if len(array.dimensions) > 1 else 1) + call.slack)


def _length(array, call, program):
    *outer, last = shape = extents(array, call, program)
    if array.style != "strided" or 0 in shape:
        return math.prod(shape)
    return (math.prod(outer) - 1) * stride(array, call) + last if outer else (last - 1) * stride(array, call) + 1


def _can_overlap(first, second):
    if first.element != second.element or first.constant or second.constant:
        return False
    if first.style in _UNSHAPED and second.style in _UNSHAPED:
        return True
    return (first.style, first.dimensions) == (second.style, second.dimensions) and first.style not in _APART


def encode(call, program):
    """The numbers that `run_call` of harness.c reads: the scalars, the blocks of memory, and each array's place."""
    arrays = arrays_of(program.body)
    lengths = [_length(array, call, program) for array in arrays]
    places = [(-1 if array.style == "optional" and not call.flag else at, 0) for at, array in enumerate(arrays)]
    written = arrays_of(tuple(store.target for store in find(program.body, Store)))
    pairs = [(arrays.index(a), arrays.index(b)) for a in written for b in arrays if a != b and _can_overlap(a, b)]
    if call.overlap and pairs:
        choice = random.Random(call.overlap)
        host, guest = choice.sample(choice.choice(pairs), 2)
        end = lengths[host]
        offsets = (0, 1, 2, 5, max(0, end - 1), end, choice.randint(0, end))
        offset = choice.choice(offsets) if arrays[host].style in _UNSHAPED else 0
        places[guest] = (host, offset)
        lengths[host], lengths[guest] = max(end, offset + lengths[guest]), 0
    numbers = [*call.sizes, call.flag, call.rows, call.threads]
    numbers += [DATA.index(call.data), MODES.index(call.mode), EDGES.index(call.edge), len(arrays)]
    for array, length in zip(arrays, lengths, strict=True):
        numbers += [ELEMENTS.index(array.element), length]
    for array, place in zip(arrays, places, strict=True):
        numbers += [*place, stride(array, call)]
    return numbers
