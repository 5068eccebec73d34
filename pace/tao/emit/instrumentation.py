"""This module describes and prints what the runtime adds around a nest: its state, and its calls on entry and exit.

The runtime's headers spell their names with `pace_`. Names are given here without that, and get the file's prefix.
"""

from __future__ import annotations

from pace.ir.types import Symbol
from pace.support.records import Frozen
from pace.tao.emit.expressions import string_literal


class Name(Frozen, frozen=True):
    """This is an identifier that the runtime or the instrumentation declares."""

    text: str


class Object(Frozen, frozen=True):
    """This is a variable of one of the runtime's struct types. As a value, it stands for its own address."""

    tag: str
    name: str
    initializer: tuple[Value, ...] = ()
    #: Whether it is a constant array, with an initializer for each element.
    is_table: bool = False
    #: The IR of the guard and of the call site reaches it through this pointer.
    pointer: Symbol | None = None


class FastPathRan(Frozen, frozen=True):
    """This is the value 1 if the fast path has run, and 0 if the original nest has."""


#: A str is a string literal, and a tuple is a list in braces.
Value = int | str | Name | Object | FastPathRan | tuple["Value", ...]


class RuntimeCall(Frozen, frozen=True):
    """This calls a function of the runtime."""

    function: str
    arguments: tuple[Value, ...]


class Clear(Frozen, frozen=True):
    """This sets one member of an object to 0."""

    object: Object
    member: str


class Instrumentation(Frozen, frozen=True):
    """This is all that one part of the runtime adds around a nest."""

    #: The text of the runtime's headers, which a file needs once.
    headers: tuple[str, ...]
    #: The nest's state at file scope, and the state of one call, which the call site declares.
    statics: tuple[Object, ...]
    local: Object
    #: These run at the start of the call site, and after the original nest.
    on_entry: RuntimeCall | Clear
    on_exit: RuntimeCall
    #: A function of this name makes this call as the program starts.
    constructor: tuple[str, RuntimeCall] | None = None


class InstrumentationPrinter:
    """This prints an `Instrumentation` for a file with the given prefix."""

    def __init__(self, instrumentation: Instrumentation, prefix: str) -> None:
        self.added, self.prefix = instrumentation, prefix

    def headers(self) -> list[str]:
        return [text.replace("pace_", self.prefix) for text in self.added.headers]

    def spellings(self) -> dict[Symbol, str]:
        objects = (*self.added.statics, self.added.local)
        return {one.pointer: f"({self._value(one)})" for one in objects if one.pointer}

    def file_scope(self) -> list[str]:
        lines = []
        for one in self.added.statics:
            if one.is_table:
                rows = (f"    {self._value(row)}," for row in one.initializer)
                lines += [f"static const {self._declaration(one)}[] = {{", *rows, "};"]
            else:
                initializer = f" = {self._value(one.initializer)}" if one.initializer else ""
                lines.append(f"static {self._declaration(one)}{initializer};")
        if self.added.constructor:
            name, call = self.added.constructor
            head = f"__attribute__((__constructor__)) static void {self.prefix}{name}(void)"
            lines += [head, f"{{ {self._statement(call)} }}"]
        return lines

    def on_entry(self) -> list[str]:
        return [f"{self._declaration(self.added.local)};", self._statement(self.added.on_entry)]

    def on_exit(self, done: str) -> str:
        """`done` is the variable that tells whether the fast path has run."""
        return self._statement(self.added.on_exit, done)

    def _declaration(self, one: Object) -> str:
        return f"struct {self.prefix}{one.tag} {self.prefix}{one.name}"

    def _statement(self, statement: RuntimeCall | Clear, done: str = "") -> str:
        if isinstance(statement, Clear):
            return f"{self.prefix}{statement.object.name}.{statement.member} = 0;"
        arguments = (done if isinstance(one, FastPathRan) else self._value(one) for one in statement.arguments)
        return f"{self.prefix}{statement.function}({', '.join(arguments)});"

    def _value(self, value: Value) -> str:
        match value:
            case int():
                return str(int(value))
            case str():
                return string_literal(value)
            case Name(text):
                return self.prefix + text
            case Object():
                return "&" * (not value.is_table) + self.prefix + value.name
            case tuple():
                return f"{{{', '.join(map(self._value, value))}}}"
        raise AssertionError(f"cannot print {value}")
