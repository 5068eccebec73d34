"""This module implements the file scope. A declaration is parsed only when one of its names is first looked up."""

import re
from collections.abc import Callable
from functools import cached_property
from typing import NamedTuple

from pycparser import c_ast  # type: ignore[import-untyped, unused-ignore]

from pace.cfront.arithmetic import Arithmetic
from pace.cfront.context import Context, Details, Environment
from pace.cfront.declarators import Declared, declared
from pace.cfront.expressions import Expressions
from pace.cfront.initializers import fixed_value, sized
from pace.cfront.layout import Layouts
from pace.cfront.lexicon import LETTER, NAME
from pace.cfront.limits import exceeded_limit
from pace.cfront.parser import Node, Parser, Unsupported
from pace.cfront.pragmas import Pragmas
from pace.cfront.scope import Callee, Entity, Scope, Signature, Typedef, Unknown, Variable
from pace.cfront.skim import Outline
from pace.cfront.tokens import Tokens
from pace.cfront.typer import attributes
from pace.ir.reasons import Construct
from pace.ir.source import Declined, Location
from pace.ir.types import ArrayOf, Float, Int, Opaque, Record, Symbol, Type
from pace.toolchain.target import Target

#: This matches a name where it could be being declared. A type that is only used is followed by a name or a star.
_CANDIDATE = re.compile(rf"(?<!{LETTER}){NAME}+(?=\s*(?:[(\[{{}}),;=:#<%/]|__attr|__asm|asm\b))", re.ASCII)
_ADDRESSED = re.compile(rf"&(?:[\s(]|#.*\n|__extension__|__real\w*|__imag\w*)*({NAME})", re.ASCII)
_QUOTED = re.compile(rf'"(?=({NAME})")', re.ASCII)
_BUILTIN_TYPE = re.compile(
    r"__builtin_\w*va_list|_Float\d+x?|_Decimal\d+|__u?int128_t|__float(80|128)|__ibm128|__fp16|__bf16"
    r"|__(Int|Uint|Float|Poly|Bfloat|SV)\w+_t"
)


class Declaration(NamedTuple):
    """This is a file-scope declaration, or the head of a definition."""

    start: int
    end: int
    tokens: Tokens
    declared: Declared


class FileScope(Scope):
    """The file scope is the outermost scope. It parses declarations on demand."""

    def __init__(
        self, text: str, outline: Outline, target: Target, locate: Callable[[int], Location], details: Details | None
    ) -> None:
        super().__init__(None)
        self._text = text
        self._outline = outline
        self._bodies = {function.body for function in outline.functions}
        self._read: dict[int, Declaration] = {}
        self._parsed: set[int] = set()
        self._declaring: dict[str, list[Declaration]] = {}
        #: Variables get their symbols when first looked up, by which time all their declarations have been merged.
        self._settled: dict[str, Entity] = {}
        self._depth = 0
        defined = frozenset(function.name for function in outline.functions)
        layouts = Layouts(target, self._define_tag)
        pragmas = Pragmas(outline, target)
        self.environment = Environment(target, Arithmetic(target), layouts, Parser(), pragmas, defined, locate, details)

    @cached_property
    def _candidates(self) -> dict[str, list[int]]:
        found: dict[str, list[int]] = {}
        for number, (start, end) in enumerate(self._outline.declarations):
            for name in set(_CANDIDATE.findall(self._text, start, end)):
                found.setdefault(name, []).append(number)
        return found

    def _mentioning(self, name: str) -> list[Declaration]:
        """Returns the declarations that declare the name, in either name space."""
        if name not in self._declaring:
            found = []
            for number in self._candidates.get(name, ()):
                if number not in self._read:
                    start, end = self._outline.declarations[number]
                    tokens = Tokens(self._text, start, end, self.environment.target)
                    if end in self._bodies and (names_only := tokens.identifier_list(tokens.count)):
                        tokens = Tokens(self._text, start, tokens.spans[names_only.stop][1], self.environment.target)
                    self._read[number] = Declaration(start, end, tokens, declared(tokens, 0, tokens.count))
                names = self._read[number].declared
                if name in names.names or name in names.enumerators or name in names.tags:
                    found.append(self._read[number])
            self._declaring[name] = found
        return self._declaring[name]

    def declarations(self, name: str) -> list[Declaration]:
        """Returns the declarations of an ordinary identifier, without parsing them."""
        return [one for one in self._mentioning(name) if name in one.declared.names or name in one.declared.enumerators]

    @cached_property
    def _addressed(self) -> set[str]:
        """Returns the names that follow a `&` or fill a string, as the target of an alias does."""
        return {*_ADDRESSED.findall(self._text), *_QUOTED.findall(self._text)}

    @cached_property
    def _has_selection(self) -> bool:
        """Returns whether the file has a generic selection, which may yield any variable as an lvalue."""
        return "_Generic" in self._text or "__builtin_choose_expr" in self._text

    def is_unaliased(self, symbol: Symbol) -> bool:
        """Returns whether this is a static number whose address the file never takes."""
        words = {word for declaration in self.declarations(symbol.name) for word in declaration.tokens.words}
        is_plain = isinstance(symbol.type, Int | Float) and "static" in words and "__attribute" not in words
        return is_plain and symbol.name not in self._addressed and not self._has_selection

    def is_type(self, name: str) -> bool:
        if found := self.declarations(name):
            return found[0].declared.typedef and name in found[0].declared.names
        return _BUILTIN_TYPE.fullmatch(name) is not None

    def lookup(self, name: str) -> Entity | None:
        if name in self._settled:
            return self._settled[name]
        for declaration in self.declarations(name):
            self._parse(declaration)
        entity = self.names.get(name)
        if entity is not None and not self._depth:
            if isinstance(entity, Variable):
                entity = Variable(
                    Symbol(name, self.environment.layouts.complete(entity.symbol.type)), True, entity.value
                )
            self._settled[name] = entity
        return entity

    def tag(self, keyword: str, name: str, offset: int) -> Type | None:
        if not any(name in one.declared.tags and one.start < offset for one in self._mentioning(name)):
            return None
        self._define_tag(name)
        return Record(name, None) if keyword == "struct" else self.tags.get(name)

    def _define_tag(self, name: str) -> None:
        for declaration in self._mentioning(name):
            if name in declaration.declared.tags:
                self._parse(declaration)

    def bind(self, name: str, entity: Entity) -> None:
        self.names[name] = _merged(self.names[name], entity) if name in self.names else entity

    def _parse(self, declaration: Declaration) -> None:
        if declaration.start in self._parsed:
            return
        self._parsed.add(declaration.start)
        tokens = declaration.tokens
        where = range(tokens.count - (tokens.words[tokens.count - 1] == ";"))
        understood = False
        self._depth += 1
        try:
            if not exceeded_limit(tokens, where):
                expressions = Expressions(Context(self.environment, tokens, self))
                for node in self.environment.parser.declaration(tokens, where, self.is_type):
                    self._declare(expressions, node)
                understood = True
        except (Unsupported, Declined):
            pass
        finally:
            self._depth -= 1
            if not understood:
                bind_unknown(self.bind, declaration.declared)

    def _declare(self, expressions: Expressions, node: Node) -> None:
        if not isinstance(node, c_ast.Decl | c_ast.Typedef):
            raise Unsupported(Construct.UNKNOWN_SYNTAX())
        kind = expressions.typer.declared(node)
        if not node.name:
            return
        if isinstance(node, c_ast.Typedef):
            self.bind(node.name, Typedef(known_extent(kind, node)))
        elif isinstance(kind, Signature):
            self.bind(node.name, Callee(kind, frozenset(attributes(node))))
        elif "_Thread_local" in node.storage or node.name in self.environment.pragmas.indirect:
            self.bind(node.name, Unknown(Construct.THREAD_LOCAL_OR_ALIAS(node.name)))
        else:
            kind = sized(kind, expressions.context.tokens, node)
            own = "static" in node.storage or not self.environment.target.interposes
            value = fixed_value(expressions, node, kind) if own else None
            self.bind(node.name, Variable(Symbol(node.name, kind), True, value))


def known_extent(kind: Type | Signature, node: Node) -> Type | Signature:
    """Makes a typedef opaque if its extent is unknown. It must not pass for `[]`, which an initializer completes."""
    if isinstance(kind, ArrayOf) and kind.extent is None and getattr(node.type, "dim", None) is not None:
        return Opaque(Construct.UNKNOWN_EXTENT())
    return kind


def bind_unknown(bind: Callable[[str, Entity], None], names: Declared) -> None:
    """Declares names of which nothing more is known, so that they hide what they should."""
    for name in names.names:
        cause = Construct.UNPARSED_DECLARATION(name)
        bind(name, Typedef(Opaque(cause)) if names.typedef else Unknown(cause))
    for name in names.enumerators:
        bind(name, Unknown(Construct.ENUMERATOR(name)))


def _merged(old: Entity, new: Entity) -> Entity:
    """Returns what two declarations of one name say together, in either order. What is unknown or opaque prevails."""
    match old, new:
        case Callee(), Callee():
            signature = new.signature if old.signature.parameters is None else old.signature
            return Callee(signature, old.attributes | new.attributes)
        case Variable(), Variable():
            for one in (old, new):
                if isinstance(one.symbol.type, Opaque):
                    return Variable(one.symbol, True)
            open_ended = isinstance(old.symbol.type, ArrayOf) and old.symbol.type.extent is None
            return Variable(new.symbol if open_ended else old.symbol, True, old.value or new.value)
        case Typedef(), Typedef():
            return new if isinstance(new.type, Opaque) else old
    return old if isinstance(old, Unknown) else new
