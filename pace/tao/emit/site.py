"""This module prints the call site around the original nest, and gathers all of a nest's C for splicing."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from pace.ir.expr import Assign, Call, Const, Select, Var
from pace.ir.loops import Block, CallStatement, Code
from pace.ir.nest import Nest
from pace.ir.source import StaticObject
from pace.ir.types import BYTE, INT, VOID, Pointer, Symbol
from pace.support.records import Frozen
from pace.tao.emit.expressions import ExpressionPrinter
from pace.tao.emit.instrumentation import Instrumentation, InstrumentationPrinter
from pace.tao.emit.printer import StatementPrinter, indented
from pace.tao.isa import VectorUnit

#: A declaration that an accessor repeats is printed with this many tokens on a line.
_ROW_TOKENS = 24


class FastPath(Frozen, frozen=True):
    """This is a nest's C text. The original nest goes between `before` and `after`; the rest stands at file scope."""

    #: Declarations that other nests may have too, and that a file needs once.
    shared: tuple[str, ...]
    functions: str
    before: str
    after: str
    #: Further definitions at file scope, each with its offset in the text.
    accessors: tuple[tuple[int, str], ...]


class Scope(NamedTuple):
    """A scope says how a call site names the user's variables and objects. See `Nest` for its fields."""

    name: str
    function_start: int
    spellings: Mapping[Symbol, str]
    objects: Mapping[Symbol, StaticObject]


def stem_of(nest: Nest | Scope) -> str:
    """Returns what follows the file's prefix in the names of a nest's functions and objects."""
    return nest.name.replace(".", "_")


def trace(name: str, done: Symbol) -> CallStatement:
    """Returns the call that prints which path the nest takes."""
    fast, original = (Const(f'"pace: {name} {path}\\n"', Pointer(BYTE)) for path in ("fast", "original"))
    return CallStatement(Call(".trace", (Select(Var(done), fast, original, Pointer(BYTE)),), VOID))


def print_fast_path(
    nest: Nest,
    site: Code,
    done: Symbol,
    instrumentation: Sequence[Instrumentation],
    prefix: str,
    unit: VectorUnit,
    typedefs: Sequence[str] = (),
    functions: Sequence[str] = (),
) -> FastPath:
    """Prints `{ done = 0; site; if (!done) { original } }`, where the site sets `done` if the fast path has run."""
    added = [InstrumentationPrinter(one, prefix) for one in instrumentation]
    spellings, ahead, accessors = names_in(nest, prefix)
    spellings |= {symbol: text for one in added for symbol, text in one.spellings().items()}
    printer, start = ExpressionPrinter(prefix, prefix + "_", spellings), Block((Assign(Var(done), Const(0, INT)),))
    opening = [line for one in added for line in one.on_entry()]
    opening += StatementPrinter(printer, unit).block((start, *site), set(spellings))
    closing = ["}", *(one.on_exit(printer.name(done)) for one in reversed(added))]
    return FastPath(
        tuple(dict.fromkeys([*typedefs, *(text for one in added for text in one.headers())])),
        "\n".join([*(line for one in added for line in one.file_scope()), *functions, *ahead, ""]),
        "\n".join(["{", *indented([*opening, f"if (!{printer.name(done)}) {{"]), ""]),
        "\n".join([*indented(closing), "}", ""]),
        tuple(accessors),
    )


def names_in(scope: Nest | Scope, prefix: str) -> tuple[dict[Symbol, str], list[str], list[tuple[int, str]]]:
    """Returns the spellings, with the accessors that stand ahead of the function, and those that stand elsewhere."""
    spellings, ahead, accessors = dict(scope.spellings), list[str](), list[tuple[int, str]]()
    namer = ExpressionPrinter("", f"{prefix}{stem_of(scope)}_at_")
    for symbol, static in scope.objects.items():
        prototype, definition = _accessor(namer.name(symbol), symbol, static)
        spellings[symbol] = f"*(const char *){namer.name(symbol)}()"
        # A name at file scope keeps its meaning from its declaration on.
        if static.at <= scope.function_start and not static.declarations:
            ahead += definition
        else:
            ahead += [prototype, ""]
            accessors.append((static.at, "\n".join([*definition, ""])))
    return spellings, ahead, accessors


def _accessor(name: str, symbol: Symbol, static: StaticObject) -> tuple[str, list[str]]:
    """Returns the prototype and the definition of a function that returns the address of an object."""
    head, body = f"static __inline__ const void *{name}(void)", [f"return &{symbol.name};"]
    for number, tokens in enumerate(reversed(static.declarations)):
        rows = (" ".join((*tokens, ";")[at : at + _ROW_TOKENS]) for at in range(0, len(tokens) + 1, _ROW_TOKENS))
        body = [*rows, *(["{", *indented(body), "}"] if number else body)]
    return f"{head};", [head, "{", *indented(body), "}", ""]
