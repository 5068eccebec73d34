"""Inlining a function of another file, with a test at run time that it is the one that was linked.

The file that defines `f` gives it a second, hidden name, which holds a digest of what `f` computes. A nest that has
inlined `f` refers weakly to the name with the digest of *its* copy, and takes the fast path only if both names have
one address. So an edit that the build has missed, a mock, `--wrap` or an interposed library leave the original loops.
"""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import fields, is_dataclass, replace
from hashlib import blake2b
from typing import NamedTuple

from pace.aap.facts.errors import UnprovenFact
from pace.aap.facts.index import Index
from pace.ir.effects import declared, descend, nodes
from pace.ir.expr import AddressOf, Call, Var
from pace.ir.source import Block, Declined, Foreign, Function, If, Invoke, Location, Loop, Span, Statement
from pace.ir.types import Record, Symbol
from pace.toolchain.target import Target

MAX_STATEMENTS = 150
MAX_FUNCTIONS = 8


class Borrowed(NamedTuple):
    """A function and, after it, all that it calls."""

    functions: Mapping[str, Function]
    digest: str

    @property
    def library_calls(self) -> set[str]:
        return {node.name for one in self.functions.values() for node in nodes(one.body) if isinstance(node, Call)}


def meaning(target: Target) -> str:
    """The flags that give the same IR another meaning."""
    return repr(
        (target.wraps, target.contracts, target.reassociates, target.liberties, target.math_errno, target.refusal)
    )


def borrow(index: Index, name: str) -> Borrowed:
    """Raises `Declined` if the function cannot stand in another file."""
    if name not in index.functions or name in index.statics:
        raise UnprovenFact(f"the file does not define {name} for others")
    if "asm" in index.attributes(name):
        raise UnprovenFact(f"{name} has an assembler name")
    functions: dict[str, Function] = {}
    pending = [name]
    while pending:
        if (wanted := pending.pop()) in functions:
            continue
        try:
            function = index.unit.function(wanted)
        except Declined as declined:
            raise UnprovenFact(declined.reason) from None
        if function is None:
            raise UnprovenFact(f"{name} calls {wanted}, which that file does not define")
        if len(functions) == MAX_FUNCTIONS:
            raise UnprovenFact(f"{name} takes more than {MAX_FUNCTIONS} functions with it")
        _check(function)
        functions[wanted] = function
        pending += [statement.callee for statement in descend(function.body) if isinstance(statement, Invoke)]
    shape = [(one.name, one.parameters, one.result, one.body) for one in functions.values()]
    text = " ".join([meaning(index.target), *_words(tuple(shape), {})])
    return Borrowed(functions, blake2b(text.encode("ascii", "backslashreplace"), digest_size=12).hexdigest())


def _check(function: Function) -> None:
    inside, name = list(descend(function.body)), function.name
    if not function.final:
        raise UnprovenFact(f"another definition may replace {name}")
    if len(inside) > MAX_STATEMENTS:
        raise UnprovenFact(f"{name} has more than {MAX_STATEMENTS} statements")
    for statement in inside:
        if isinstance(statement, Foreign) or (isinstance(statement, Loop) and statement.openmp):
            raise UnprovenFact(f"{name} uses {statement.what if isinstance(statement, Foreign) else 'OpenMP'}")
    own = declared(function.body).union(function.parameters)
    for node in nodes(function.body):
        if isinstance(node, AddressOf | Var) and node.symbol not in own:
            raise UnprovenFact(f"{name} uses the variable {node.symbol.name} of its file")


def _words(value: object, numbers: dict[Symbol, int]) -> Iterator[str]:
    """All that the IR means, and nothing of where it stands or what its variables are called."""
    if isinstance(value, Symbol):
        is_new = value not in numbers
        yield f"v{numbers.setdefault(value, len(numbers))}"
        yield from _words(value.type, numbers) if is_new else ()
    elif isinstance(value, Record):
        yield f"struct{value.size}"
    elif isinstance(value, tuple) or (is_dataclass(value) and not isinstance(value, Location | Span)):
        parts = value if isinstance(value, tuple) else [getattr(value, one.name) for one in fields(value) if one.repr]
        yield f"{type(value).__name__}("
        for part in parts:
            yield from _words(part, numbers)
        yield ")"
    elif not isinstance(value, Location | Span):
        yield repr(value)


def as_guests(borrowed: Borrowed, file: str) -> dict[str, Function]:
    """The functions, with those that only they call under names that no function of the host can have."""

    def block(statements: Block) -> Block:
        return tuple(map(renamed, statements))

    def renamed(statement: Statement) -> Statement:
        match statement:
            case Invoke():
                others = frozenset(f"{callee} of {file}" for callee in statement.unsequenced.callees)
                unsequenced = replace(statement.unsequenced, callees=others)
                return replace(statement, callee=f"{statement.callee} of {file}", unsequenced=unsequenced)
            case If(_, then, otherwise):
                return replace(statement, then=block(then), otherwise=block(otherwise))
            case Loop(start, test, _, body, step):
                return replace(statement, start=block(start), test=block(test), body=block(body), step=block(step))
        return statement

    guests = [replace(one, name=f"{one.name} of {file}", body=block(one.body)) for one in borrowed.functions.values()]
    return {guest.name: guest for guest in guests} | {next(iter(borrowed.functions)): guests[0]}
