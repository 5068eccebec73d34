"""This module imports a function from another file, so that a nest can inline it.

An imported function has a digest of what it computes. The nest takes its fast path only if the function that was linked
has the same digest; `pace.tao.emit.linkage` writes that test. So an edit that the build has missed, a mock, `--wrap` or
an interposed library all leave the original loops to run.
"""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from hashlib import blake2b
from typing import NamedTuple

from pace.aap.facts.errors import UnprovenFact
from pace.aap.facts.index import Index
from pace.ir.effects import declared, descend, nodes
from pace.ir.expr import AddressOf, Call, Var
from pace.ir.source import Block, Declined, Foreign, Function, If, Invoke, Location, Loop, Span, Statement
from pace.ir.types import Record, Symbol
from pace.support.records import Frozen, replace
from pace.toolchain.target import Target

MAX_STATEMENTS = 150
MAX_FUNCTIONS = 8
#: These fields only tell how the source was spelled. Objects hold digests, so what goes into one must never change.
_UNDIGESTED = frozenset({(Invoke, "unsequenced"), (Loop, "keyword"), (Loop, "head")})


class ImportedFunction(NamedTuple):
    """An imported function comes with all that it calls. It is the first of `functions`."""

    functions: Mapping[str, Function]
    digest: str

    @property
    def library_calls(self) -> set[str]:
        return {node.name for one in self.functions.values() for node in nodes(one.body) if isinstance(node, Call)}


def semantics(target: Target) -> str:
    """Returns, as text, the target's flags that give the same IR another meaning."""
    return repr(
        (target.wraps, target.contracts, target.reassociates, target.liberties, target.math_errno, target.refusal)
    )


def import_function(index: Index, name: str) -> ImportedFunction:
    """Returns the function with its callees, or raises `UnprovenFact` if it cannot be copied to another file."""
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
            raise UnprovenFact(str(declined)) from None
        if function is None:
            raise UnprovenFact(f"{name} calls {wanted}, which that file does not define")
        if len(functions) == MAX_FUNCTIONS:
            raise UnprovenFact(f"{name} takes more than {MAX_FUNCTIONS} functions with it")
        _check(function)
        functions[wanted] = function
        pending += [statement.callee for statement in descend(function.body) if isinstance(statement, Invoke)]
    contents = [(one.name, one.parameters, one.result, one.body) for one in functions.values()]
    text = " ".join([semantics(index.target), *_canonical_tokens(tuple(contents), {})])
    return ImportedFunction(functions, blake2b(text.encode("ascii", "backslashreplace"), digest_size=12).hexdigest())


def _check(function: Function) -> None:
    inside, name = list(descend(function.body)), function.name
    if not function.final:
        raise UnprovenFact(f"another definition may replace {name}")
    if len(inside) > MAX_STATEMENTS:
        raise UnprovenFact(f"{name} has more than {MAX_STATEMENTS} statements")
    for statement in inside:
        if isinstance(statement, Foreign) or (isinstance(statement, Loop) and statement.openmp):
            raise UnprovenFact(f"{name} uses {statement.cause if isinstance(statement, Foreign) else 'OpenMP'}")
    own = declared(function.body).union(function.parameters)
    for node in nodes(function.body):
        if isinstance(node, AddressOf | Var) and node.symbol not in own:
            raise UnprovenFact(f"{name} uses the variable {node.symbol.name} of its file")


def _canonical_tokens(value: object, numbers: dict[Symbol, int]) -> Iterator[str]:
    """Serializes all that the IR means, and nothing of where it stands or what its variables are called."""
    if isinstance(value, Symbol):
        is_new = value not in numbers
        yield f"v{numbers.setdefault(value, len(numbers))}"
        yield from _canonical_tokens(value.type, numbers) if is_new else ()
    elif isinstance(value, Record):
        yield f"struct{value.size}"
    elif isinstance(value, tuple | Frozen) and not isinstance(value, Location | Span):
        names = (name for name in getattr(value, "__struct_fields__", ()) if (type(value), name) not in _UNDIGESTED)
        parts = value if isinstance(value, tuple) else [getattr(value, name) for name in names]
        yield f"{type(value).__name__}("
        for part in parts:
            yield from _canonical_tokens(part, numbers)
        yield ")"
    elif not isinstance(value, Location | Span):
        yield repr(value)


def with_unique_names(root: ImportedFunction, file: str) -> dict[str, Function]:
    """Renames the functions so that no name of the importing file can clash. The first also keeps its own name."""

    def block(statements: Block) -> Block:
        return tuple(map(renamed, statements))

    def renamed(statement: Statement) -> Statement:
        match statement:
            case Invoke():
                callees = frozenset(f"{callee} of {file}" for callee in statement.unsequenced.callees)
                unsequenced = replace(statement.unsequenced, callees=callees)
                return replace(statement, callee=f"{statement.callee} of {file}", unsequenced=unsequenced)
            case If(_, then, otherwise):
                return replace(statement, then=block(then), otherwise=block(otherwise))
            case Loop(start, test, _, body, step):
                return replace(statement, start=block(start), test=block(test), body=block(body), step=block(step))
        return statement

    imported = [replace(one, name=f"{one.name} of {file}", body=block(one.body)) for one in root.functions.values()]
    return {function.name: function for function in imported} | {next(iter(root.functions)): imported[0]}
