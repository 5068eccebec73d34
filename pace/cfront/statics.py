"""This module finds how generated code at file scope can reach the static objects that a function names.

A file-scope object has its name there, and no block can hide it. Any other object is named only inside its block, so
its declaration is repeated, after the local declarations that it depends on. For an `extern` that gives the same
object. For a `static` it gives a copy, which serves only if nothing ever changes the original.
"""

from collections import Counter
from collections.abc import Iterator

from pycparser import c_ast  # type: ignore[import-untyped, unused-ignore]

from pace.cfront.context import Context
from pace.cfront.declarators import declared
from pace.cfront.expressions import FUNCTION_NAMES
from pace.cfront.initializers import initializer
from pace.cfront.parser import Node
from pace.cfront.scope import Scope, Variable
from pace.cfront.tokens import TAGS, is_name
from pace.ir.effects import descend, expressions
from pace.ir.expr import AddressOf, Cast, Expr, Load, Member, Offset, children
from pace.ir.source import Block, Foreign, StaticObject, Store
from pace.ir.types import Pointer, Symbol

#: These are declarations, as ranges of tokens in source order.
_Declarations = tuple[range, ...]


class Statics:
    """This class tracks the `static`, `extern` and `typedef` declarations in the blocks of one function."""

    def __init__(self, context: Context) -> None:
        self._context = context
        #: These declarations declare each local name or tag again. One that cannot be repeated has no entry.
        self._repeatable: dict[tuple[Scope, bool, str], _Declarations] = {}
        self._externs: dict[Symbol, _Declarations] = {}
        self._tables: dict[Symbol, _Declarations] = {}
        self._constant: set[Symbol] = set()
        #: Initializers of static storage mention these. They are never lowered, and may take addresses.
        self._in_initializers: set[Symbol] = set()
        self.local: set[Symbol] = set()

    def dependencies(self, where: range) -> _Declarations | None:
        """Returns a declaration and those on which it depends, or None if it cannot stand in another function.

        It must be called before the declaration's names are bound.
        """
        tokens = self._context.tokens
        words, own = tokens.words, declared(tokens, where.start, where.stop)
        found, mentions = {where}, Counter[str]()
        for at in where:
            word, is_tag = words[at], words[at - 1] in TAGS
            if word in FUNCTION_NAMES or word[0] == "#" or word == "&&":
                return None
            if not is_name(word) or words[at - 1] in (".", "->"):
                continue
            if not is_tag and word in own.names:
                mentions[word] += 1
            elif scope := self._declaring(word, is_tag):
                if (needed := self._repeatable.get((scope, is_tag, word))) is None:
                    return None
                found.update(needed)
        return None if max(mentions.values(), default=0) > 1 else tuple(sorted(found, key=lambda one: one.start))

    def _declaring(self, name: str, is_tag: bool) -> Scope | None:
        scope = self._context.scope
        while scope.parent and name not in (scope.tags if is_tag else scope.names):
            scope = scope.parent
        return scope if scope.parent else None

    def note(self, where: range, nodes: list[Node], needed: _Declarations | None) -> None:
        """Records a declaration without automatic variables, once its names are bound."""
        scope, tokens = self._context.scope, self._context.tokens
        names = declared(tokens, where.start, where.stop)
        repeatable = [(True, tag) for tag in names.tags] + [(False, name) for name in names.enumerators]
        for node in (node for node in nodes if node.name):
            entity = scope.names[node.name]
            if isinstance(node, c_ast.Decl) and (value := initializer(node)):
                self._in_initializers |= self._context.mentions(tokens.words[value.start : value.stop])
            if not isinstance(entity, Variable) or entity.value is not None or "extern" in node.storage:
                repeatable.append((False, node.name))
            if isinstance(entity, Variable) and "static" in node.storage:
                self.local.add(entity.symbol)
                self._constant.update([entity.symbol] if _is_constant(node.type) else [])
            if isinstance(entity, Variable) and needed:
                (self._tables if "static" in node.storage else self._externs)[entity.symbol] = needed
        if needed:
            self._repeatable.update(((scope, *key), needed) for key in repeatable)

    def objects(self, start: int) -> dict[Symbol, StaticObject]:
        """Returns the reachable objects that blocks declare, once the function at this offset is lowered."""
        changed = self._in_initializers.union(_exposed(tuple(self._context.block)) if self._tables else ())
        found = {symbol: StaticObject(start, self._texts(needed)) for symbol, needed in self._externs.items()}
        for symbol, needed in self._tables.items():
            if symbol in self._constant or symbol not in changed:
                found[symbol] = StaticObject(start, self._texts(needed), is_copy=True)
        return found

    def _texts(self, needed: _Declarations) -> tuple[tuple[str, ...], ...]:
        tokens = self._context.tokens
        return tuple(tuple(tokens.text[slice(*tokens.spans[at])] for at in where) for where in needed)


def _is_constant(declarator: Node) -> bool:
    while isinstance(declarator, c_ast.ArrayDecl):
        declarator = declarator.type
    return "const" in getattr(declarator, "quals", ())


def _exposed(block: Block) -> Iterator[Symbol]:
    """Yields the objects whose addresses serve for anything but loads."""
    for statement in descend(block):
        if isinstance(statement, Foreign):
            yield from statement.mentions
        elif isinstance(statement, Store) and isinstance(statement.target, Load):
            yield from _escaping(statement.target.address)
        for expr in expressions(statement):
            yield from _escaping(expr)


def _escaping(expr: Expr, *, is_loaded: bool = False) -> Iterator[Symbol]:
    if isinstance(expr, AddressOf) and not is_loaded:
        yield expr.symbol
    for child in children(expr):
        is_derived = isinstance(expr, Cast | Offset | Member) and isinstance(child.type, Pointer)
        yield from _escaping(child, is_loaded=isinstance(expr, Load) or (is_loaded and is_derived))
