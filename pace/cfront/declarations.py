"""This module lowers a function's parameters and the declarations inside it."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

from pycparser import c_ast  # type: ignore[import-untyped, unused-ignore]

from pace.cfront.addresses import Addresses
from pace.cfront.aggregates import copy, is_moved_whole, scalars
from pace.cfront.context import Context
from pace.cfront.declarators import declared, tagged
from pace.cfront.expressions import Expressions, place
from pace.cfront.filescope import FileScope, bind_unknown
from pace.cfront.initializers import fixed_value, initialize, initializer, sized
from pace.cfront.literals import characters
from pace.cfront.openmp import privatized
from pace.cfront.parser import Node, Unsupported
from pace.cfront.scope import Callee, Entity, Signature, Typedef, Unknown, Variable
from pace.cfront.statics import Statics
from pace.cfront.typer import attributes, specifier
from pace.ir.expr import Load, Var
from pace.ir.reasons import Construct, Reason, Why
from pace.ir.source import Block, Declare, Declined, Foreign, Statement, StaticObject, Store
from pace.ir.types import ArrayOf, Opaque, Pointer, Record, Symbol, Type, Void

_JUMPS = frozenset({"goto", "return", "break", "continue", "case"})


def may_jump(words: list[str]) -> bool:
    """Returns whether the words could hold a jump or a label."""
    return not _JUMPS.isdisjoint(words) or ("{" in words and ":" in words)


def foreign(context: Context, cause: Reason, where: range, *also: Symbol) -> Foreign:
    """Returns the `Foreign` statement that stands for a range of tokens, and that mentions `also` as well."""
    words = context.tokens.words[where.start : where.stop]
    return Foreign(
        cause, context.mentions(words).union(also), context.location, (), may_jump(words), context.kept(words)
    )


@contextmanager
def or_foreign(context: Context, where: range, *also: Symbol) -> Iterator[None]:
    """If lowering meets something unsupported, one `Foreign` for these tokens replaces all that it had made."""
    block, length, location = context.block, len(context.block), context.location
    try:
        yield
    except Unsupported as error:
        context.location = location
        block[length:] = [foreign(context, error.cause, where, *also)]
        forget_tags(context, where)


def forget_tags(context: Context, where: range) -> None:
    """Binds the enumerators and tags that unparsed code defines, because they still hide those of outer scopes."""
    enumerators, tags = tagged(context.tokens, where.start, where.stop)
    for name in enumerators:
        context.scope.bind(name, Unknown(Construct.ENUMERATOR(name)))
    for name in tags:
        context.scope.tags[name] = Opaque(Construct.UNPARSED_TYPE(name))


def static_initializer(expressions: Expressions, node: Node, symbol: Symbol) -> Block:
    """Returns the stores that give an object of static storage the value in its declaration."""
    with expressions.context.separate_block() as block:
        if where := initializer(node):
            with or_foreign(expressions.context, where, symbol):
                initialize(expressions, place(symbol), where)
    return tuple(block)


class Declarations:
    """This class lowers the declarations of one function, and records how generated code can name each variable."""

    def __init__(self, expressions: Expressions, file: FileScope) -> None:
        self._expressions = expressions
        self._context = expressions.context
        self._file = file
        self._layouts = file.environment.layouts
        self._addresses = Addresses(self._context.tokens, file.is_type)
        self._automatic: set[Symbol] = set()
        self._statics = Statics(self._context)
        self._privatized = privatized(self._context.tokens.words, file.environment.target)
        #: See `Function.visible`.
        self.visible: dict[int, frozenset[Symbol]] = {}
        #: This gives each variable extent's C text, and the declaration that the text names.
        self._extents: dict[Symbol, tuple[str, Entity]] = {}

    def parameter(self, node: Node, head: range) -> list[Symbol]:
        """Binds a parameter, and returns the symbols in which it arrives. A struct arrives as its scalars."""
        context = self._context
        if isinstance(node, c_ast.EllipsisParam):
            return []
        kind: Type = Opaque(Construct.UNTYPED_PARAMETER())
        with context.separate_block() as made, or_foreign(context, head):
            kind = self._layouts.complete(self._expressions.typer.parameter(node))
        context.block += made
        if isinstance(kind, Void):
            return []
        symbol = Symbol(node.name or "unnamed", kind)
        if not node.name:
            return [symbol]
        if not isinstance(kind, Record) and not self._addresses.taken(node.name, 0, context.tokens.count):
            self._bind(Variable(symbol, False), made)
            return [symbol]
        local = Symbol(node.name, kind)
        self._bind(Variable(local, True), made)
        context.block.append(Declare(local, context.location))
        if is_moved_whole(context, kind):
            pointer = Symbol(node.name, Pointer(kind))
            copy(context, place(local), Load(Var(pointer), kind))
            return [pointer]
        try:
            slots = scalars(self._layouts, place(local))
        except Unsupported as error:
            context.block.append(Foreign(error.cause, frozenset({symbol, local}), context.location))
            return [symbol]
        arriving = [Symbol(node.name, slot.type) for slot in slots]
        context.block += [Store(slot, Var(one), context.location) for slot, one in zip(slots, arriving, strict=True)]
        return arriving

    def declaration(self, where: range, scope_end: int) -> None:
        """Lowers a declaration, without its semicolon, whose names live up to the token `scope_end`."""
        context = self._context
        tokens = context.tokens
        if tokens.words[where.start] == "struct" and len(where) == 2:
            name = tokens.words[where.start + 1]
            context.scope.tags.setdefault(name, self._layouts.fresh(name))
            return
        try:
            nodes = context.environment.parser.declaration(tokens, where, context.scope.is_type)
            if not all(isinstance(node, c_ast.Decl | c_ast.Typedef) for node in nodes):
                raise Unsupported(Construct.UNKNOWN_SYNTAX())
        except Unsupported as error:
            equals = tokens.find(("=",), where.start, where.stop)
            if tokens.words[where.stop + 1] == "{" or tokens.find(("{",), where.start, equals) < equals:
                raise Declined(Why.POSSIBLY_NESTED_FUNCTION(), context.location) from error
            context.block.append(foreign(context, error.cause, where))
            bind_unknown(context.scope.bind, declared(tokens, where.start, where.stop))
            forget_tags(context, where)
            return
        has_no_automatic = all(not node.name or {"typedef", "static", "extern"} & set(node.storage) for node in nodes)
        needed = self._statics.dependencies(where) if has_no_automatic else None
        for node in nodes:
            self._declarator(node, where, lambda name: self._addresses.taken(name, where.start, scope_end))
        if has_no_automatic:
            self._statics.note(where, nodes, needed)

    def _declarator(self, node: Node, where: range, taken: Callable[[str], bool]) -> None:
        context, name = self._context, node.name
        kind: Type | Signature = Opaque(Construct.UNTYPED_NAME(name))
        with context.separate_block() as made, or_foreign(context, where):
            kind = self._type(node)
        context.block += made
        if not name:
            return
        if isinstance(node, c_ast.Typedef):
            context.scope.bind(name, entity := Typedef(kind))
            if isinstance(kind, ArrayOf) and isinstance(kind.extent, Symbol):
                size, _ = self._layouts.measure(kind.element) or (0, 0)
                if size:
                    self._extents.setdefault(kind.extent, (f"(sizeof({name}) / {size})", entity))
        elif isinstance(kind, Signature):
            outer = self._file.lookup(name)
            known = outer if isinstance(outer, Callee) else Callee(kind)
            context.scope.bind(name, Callee(known.signature, known.attributes.union(attributes(node))))
        elif "_Thread_local" in node.storage or (node.storage and name in context.environment.pragmas.indirect):
            context.scope.bind(name, Unknown(Construct.THREAD_LOCAL(name)))
        elif "extern" in node.storage:
            if self._file.lookup(name) is None:
                self._file.bind(name, Variable(Symbol(name, kind), True))
            linked = None if isinstance(kind, Opaque) else self._file.lookup(name)
            context.scope.bind(
                name, linked if isinstance(linked, Variable) else Unknown(Construct.EXTERNAL_VARIABLE(name))
            )
        elif "static" in node.storage:
            value = fixed_value(self._expressions, node, kind)
            self._bind(Variable(symbol := Symbol(name, kind), True, value), made, automatic=False)
            if details := context.environment.details:
                details.initializers[symbol] = static_initializer(self._expressions, node, symbol)
        else:
            variable = Variable(Symbol(name, kind), isinstance(kind, ArrayOf | Record) or taken(name))
            self._bind(variable, made)
            self._local(node, variable)

    def _type(self, node: Node) -> Type | Signature:
        expressions, base = self._expressions, specifier(node)
        inferred = getattr(base, "names", None) == ["__auto_type"] or (
            isinstance(base, c_ast.InferredType) and self._file.environment.target.standard >= 2023
        )
        if inferred and {"const"}.issuperset(node.quals) and isinstance(node.type, c_ast.TypeDecl):
            with self._context.separate_block() as effects:
                found = expressions.value(expressions.parse(initializer(node) or range(0))).type
            if not (effects and isinstance(found, Pointer)):
                return found
        kind = expressions.typer.declared(node)
        if isinstance(kind, Signature) or isinstance(node, c_ast.Typedef):
            return kind
        words = [self._context.tokens.words[at] for at in initializer(node) or ()]
        is_text = self._context.environment.details and {word[0] for word in words} == {'"'}
        if is_text and isinstance(kind, ArrayOf) and kind.extent is None:
            return ArrayOf(kind.element, sum(len(characters(word)) for word in words) + 1)
        return self._layouts.complete(sized(kind, self._context.tokens, node))

    def _local(self, node: Node, variable: Variable) -> None:
        context, symbol = self._context, variable.symbol
        context.block.append(Declare(symbol, context.location))
        if where := initializer(node):
            with or_foreign(context, where, symbol):
                if isinstance(symbol.type, Opaque):
                    raise Unsupported(symbol.type.cause)
                initialize(self._expressions, place(symbol) if variable.in_memory else Var(symbol), where)
        elif isinstance(symbol.type, Opaque):
            context.block.append(Foreign(symbol.type.cause, frozenset({symbol}), context.location))

    def _bind(self, variable: Variable, made: list[Statement], *, automatic: bool = True) -> None:
        """Binds a variable and records its spellings. `made` holds the statements that evaluated its type."""
        symbol = variable.symbol
        self._context.scope.bind(symbol.name, variable)
        self._context.spellings[symbol] = symbol.name
        if automatic:
            self._automatic.add(symbol)
            self._context.local_addresses.add(place(symbol).address)
        # Past a second pointer, `sizeof` would load from memory.
        kind, text = symbol.type, symbol.name
        if isinstance(kind, Pointer):
            kind, text = kind.target, f"*{text}"
        while isinstance(kind, ArrayOf):
            if isinstance(kind.extent, Symbol):
                ratio = f"sizeof {text} / sizeof *{text}"
                size, _ = self._layouts.measure(kind.element) or (0, 0)
                spelling = f"({ratio})" if size else f"(sizeof *{text} ? {ratio} : 0)"
                # Only the declarator that made the extent is in scope wherever the extent is.
                if any(isinstance(one, Declare) and one.symbol is kind.extent for one in made):
                    self._extents[kind.extent] = (spelling, variable)
            kind, text = kind.element, f"*{text}"

    def note_scope(self, offset: int) -> None:
        """Records what the names mean at a loop that starts here."""
        scope = self._context.scope
        symbols = scope.local_symbols().values()
        found = self._automatic.intersection(symbols) | self._statics.local.intersection(symbols)
        found.update(one.symbol for one in map(scope.lookup, sorted(self._privatized)) if isinstance(one, Variable))
        in_scope = set(map(id, scope.locals().values())) if self._extents else set()
        found.update(extent for extent, (_, entity) in self._extents.items() if id(entity) in in_scope)
        self.visible[offset] = frozenset(found)

    def spellings(self) -> dict[Symbol, str]:
        """Returns the value of `Function.spellings`."""
        return self._context.spellings | {extent: text for extent, (text, _) in self._extents.items()}

    def privatized(self) -> frozenset[Symbol]:
        """Returns the value of `Function.privatized`."""
        return frozenset(symbol for symbol in self._context.spellings if symbol.name in self._privatized).union(
            entity.symbol for entity in map(self._file.lookup, sorted(self._privatized)) if isinstance(entity, Variable)
        )

    def objects(self, start: int) -> dict[Symbol, StaticObject]:
        """Returns the value of `Function.objects`, for a function that starts at this offset."""
        local = self._automatic | self._statics.local
        outer = (symbol for symbol in self._context.spellings if symbol not in local)
        earlier = [symbol for symbol in outer if any(one.start < start for one in self._file.declarations(symbol.name))]
        return self._statics.objects(start) | {
            symbol: StaticObject(start, is_unaliased=self._file.is_unaliased(symbol)) for symbol in earlier
        }
