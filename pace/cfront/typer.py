"""This module translates the types in pycparser's trees to those of the IR, and defines structs and enums."""

from collections.abc import Callable, Iterable

from pycparser import c_ast  # type: ignore[import-untyped, unused-ignore]

from pace.cfront.arithmetic import UNSIGNED, constant, convert
from pace.cfront.context import Context
from pace.cfront.parser import Node, Unsupported
from pace.cfront.scope import Enumerator, Signature, Typedef, Unknown
from pace.cfront.tokens import BASIC_TYPES
from pace.ir.expr import Expr
from pace.ir.reasons import Construct
from pace.ir.types import INDEX, INT, ArrayOf, Int, Opaque, Pointer, Record, Symbol, Type, Void

FUNCTION = Opaque(Construct.FUNCTION_POINTER())
#: These attributes say how a function is linked, and nothing about its type.
LINKAGE = frozenset({"weak", "asm", "gnu_inline"})
_QUALIFIERS = {
    "volatile": Construct.VOLATILE(),
    "_Atomic": Construct.ATOMIC(),
    "__seg_fs": Construct.ADDRESS_SPACE(),
    "__seg_gs": Construct.ADDRESS_SPACE(),
}


def attributes(node: Node) -> list[str]:
    """Returns the attributes of a declaration that are not known to be harmless."""
    return [word[1:] for word in node.quals if word[0] == "@"]


def opaque_for(name: str) -> Opaque:
    """Returns the opaque type that a declaration gets from an attribute that is not known to be harmless."""
    return Opaque(Construct.ASSEMBLER_NAME() if name == "asm" else Construct.ATTRIBUTE(name))


def specifier(node: Node) -> Node:
    """Returns the struct, enum, typedef name or list of keywords with which a declaration starts."""
    while isinstance(node, c_ast.Decl | c_ast.Typedef | c_ast.Typename | c_ast.TypeDecl) or _derives(node):
        node = node.type
    return node


def _derives(node: Node) -> bool:
    return isinstance(node, c_ast.PtrDecl | c_ast.ArrayDecl | c_ast.FuncDecl)


def _element_of(kind: Type) -> Type:
    return _element_of(kind.element) if isinstance(kind, ArrayOf) else kind


def as_object(kind: Type | Signature) -> Type:
    """Returns the type of an object, for which a function type is opaque."""
    return FUNCTION if isinstance(kind, Signature) else kind


class Typer:
    """This class translates the types of one function or file-scope declaration."""

    def __init__(self, context: Context, value: Callable[[Node], Expr], type_of: Callable[[Node], Type]) -> None:
        self._context = context
        self._layouts = context.environment.layouts
        self._value = value
        self._type_of = type_of
        #: The declarators of one declaration share a specifier, which must be worked out only once.
        self._specifiers: dict[Node, Type | Signature] = {}
        #: This says whether a variable extent is evaluated. In a prototype, in a struct and at file scope it is not.
        self._evaluates = bool(context.function)

    def declared(self, node: Node, *, member: bool = False) -> Type | Signature:
        """Returns the type of a declaration or type name. Stores of its variable extents go to the current block."""
        unknown_attributes = attributes(node)
        # Alignment changes the layout of a member, and of a type that the declaration names or defines.
        if isinstance(node, c_ast.Decl) and not member and getattr(specifier(node), "decls", None) is None:
            unknown_attributes = [name for name in unknown_attributes if name != "aligned"]
        if set(unknown_attributes) == {"packed"} and self._has_only_bytes(specifier(node)):
            unknown_attributes = []
        kind = self._derived(node.type, bool(unknown_attributes))
        if isinstance(kind, Signature) and isinstance(node, c_ast.Decl):
            unknown_attributes = [name for name in unknown_attributes if name not in LINKAGE]
            return Signature(opaque_for(unknown_attributes[0]), kind.parameters) if unknown_attributes else kind
        return opaque_for(unknown_attributes[0]) if unknown_attributes else kind

    def _qualified(self, kind: Type | Signature, qualifiers: Iterable[str]) -> Type | Signature:
        ignored = "volatile" if self._context.environment.details else None
        return next((Opaque(_QUALIFIERS[word]) for word in qualifiers if word in _QUALIFIERS and word != ignored), kind)

    def _has_only_bytes(self, node: Node) -> bool:
        """Returns whether this defines a struct whose members are plain bytes, or arrays of them."""
        members = (node.decls if isinstance(node, c_ast.Struct) else None) or [None]
        if not all(isinstance(specifier(member), c_ast.IdentifierType) for member in members):
            return False
        kinds = (_element_of(self._member(member)[1]) for member in members)
        return all(isinstance(kind, Int) and kind.bits == 8 for kind in kinds)

    def parameter(self, node: Node) -> Type:
        """Returns the type of a parameter, in which an array or a function has become a pointer."""
        if not hasattr(node, "quals"):
            raise Unsupported(Construct.OLD_STYLE_PARAMETERS())
        if isinstance(node.type, c_ast.ArrayDecl) and not attributes(node):
            if node.type.dim is not None and self._evaluates:
                self._value(node.type.dim)
            element = as_object(self._derived(node.type.type, False))
            return as_object(self._qualified(Pointer(element), node.type.dim_quals))
        kind = self.declared(node)
        if isinstance(kind, Signature):
            return Pointer(FUNCTION)
        return Pointer(kind.element) if isinstance(kind, ArrayOf) else kind

    def _derived(self, node: Node, has_attributes: bool) -> Type | Signature:
        if isinstance(node, c_ast.PtrDecl):
            target = self._derived(node.type, has_attributes)
            if isinstance(target, Signature) and (details := self._context.environment.details):
                details.signatures[repr(target)] = target
                target = Record(repr(target), None)
            return self._qualified(Pointer(as_object(target)), node.quals)
        if isinstance(node, c_ast.ArrayDecl):
            return ArrayOf(as_object(self._derived(node.type, has_attributes)), self._extent(node.dim))
        if isinstance(node, c_ast.FuncDecl):
            return Signature(as_object(self._derived(node.type, has_attributes)), self._prototype(node.args))
        if isinstance(node, c_ast.TypeDecl):
            return self._qualified(self._derived(node.type, has_attributes), node.quals or ())
        if node not in self._specifiers:
            self._specifiers[node] = self._specified(node, has_attributes)
        return self._specifiers[node]

    def _specified(self, node: Node, has_attributes: bool) -> Type | Signature:
        if isinstance(node, c_ast.IdentifierType):
            if BASIC_TYPES.issuperset(node.names):
                return self._context.environment.arithmetic.named(node.names)
            entity = self._context.scope.lookup(node.names[0]) if len(node.names) == 1 else None
            return entity.type if isinstance(entity, Typedef) else Opaque(Construct.UNKNOWN_TYPE(" ".join(node.names)))
        if isinstance(node, c_ast.Struct | c_ast.Union):
            return self._record(node, has_attributes)
        if isinstance(node, c_ast.Enum):
            return self._enum(node, has_attributes)
        if isinstance(node, c_ast.TypeOf):
            return self.declared(node.expr) if isinstance(node.expr, c_ast.Typename) else self._type_of(node.expr)
        return Opaque(
            Construct.BIT_INT() if isinstance(node, c_ast.BitIntType) else Construct.INFERRED_OR_ATOMIC_TYPE()
        )

    def _extent(self, node: Node) -> int | Symbol | None:
        if node is None:
            return None
        if not self._evaluates:
            return self._constant(node)
        value = self._value(node)
        if not isinstance(value.type, Int):
            raise Unsupported(Construct.NON_INTEGER_EXTENT())
        known = constant(value)
        return self._context.hold(convert(value, INDEX), "extent").symbol if known is None else known

    def _constant(self, node: Node) -> int | None:
        try:
            with self._context.separate_block() as effects:
                value = self._value(node)
        except Unsupported:
            return None
        return None if effects else constant(value)

    def _prototype(self, parameters: Node) -> tuple[Type, ...] | None:
        if parameters is None or any(isinstance(node, c_ast.ID) for node in parameters.params):
            return None
        kinds = []
        evaluates, self._evaluates = self._evaluates, False
        try:
            with self._context.nested():
                for node in parameters.params:
                    if not isinstance(node, c_ast.EllipsisParam):
                        kinds.append(self.parameter(node))
                        self._context.scope.bind(node.name or "", Unknown(Construct.PROTOTYPE_PARAMETER()))
        finally:
            self._evaluates = evaluates
        return tuple(kind for kind in kinds if not isinstance(kind, Void))

    def _offset(self, node: Node) -> int:
        index: int = node.coord.line
        return self._context.tokens.spans[index][0]

    def _record(self, node: Node, has_attributes: bool) -> Type:
        scope, in_function = self._context.scope, bool(self._context.function)
        kind: Type | None
        if isinstance(node, c_ast.Union):
            kind = Opaque(Construct.UNION())
        elif node.name and not in_function and (node.decls is None or scope.parent is None):
            kind = Record(node.name, None)
        elif node.name and node.decls is None:
            kind = scope.tag("struct", node.name, self._offset(node))
        else:
            kind = scope.tags.get(node.name)
        if kind is None:
            kind = self._layouts.fresh(node.name)
            if node.name:
                scope.tags[node.name] = kind
        if node.decls is not None:
            # Members are translated even if the layout is unknown, for the tags and enumerators that they define.
            members = [self._member(member) for member in node.decls if isinstance(member, c_ast.Decl)]
            tokens = self._context.tokens
            close = tokens.after(tokens.find(("{",), node.coord.line, tokens.count)) - 1
            if isinstance(kind, Record):
                packing = self._context.environment.pragmas.packing(self._offset(node), tokens.spans[close][0])
                # Packing is modelled as far as it changes nothing, as in a pixel of three bytes.
                measures = filter(None, (self._layouts.measure(_element_of(member)) for _, member in members))
                natural = not has_attributes and packing and all(alignment <= packing for _, alignment in measures)
                self._layouts.define(kind, members if natural else [(None, Opaque(Construct.PACKED_STRUCT()))])
        return kind

    def _member(self, node: Node) -> tuple[str | None, Type]:
        evaluates, self._evaluates = self._evaluates, False
        try:
            kind = as_object(self.declared(node, member=True))
        finally:
            self._evaluates = evaluates
        anonymous = isinstance(node.type, c_ast.Struct) and node.type.name is None and not node.quals
        unsized = isinstance(kind, ArrayOf) and kind.extent is None and getattr(node.type, "dim", True) is not None
        if node.bitsize is not None or unsized or not (node.name or anonymous):
            return node.name, Opaque(Construct.UNUSUAL_MEMBER())
        return node.name, kind

    def _enum(self, node: Node, has_attributes: bool) -> Type:
        context = self._context
        unusual = Opaque(Construct.UNUSUAL_ENUM())
        if node.values is None:
            return context.scope.tag("enum", node.name, self._offset(node)) or unusual
        values: list[int | None] = []
        for item in node.values.enumerators:
            previous = values[-1] if values else -1
            value = self._constant(item.value) if item.value else None if previous is None else previous + 1
            if value is not None and (node.underlying_type or not INT.lowest <= value <= INT.highest):
                value = None
            values.append(value)
            context.scope.bind(
                item.name, Unknown(Construct.ENUMERATOR(item.name)) if value is None else Enumerator(value)
            )
        known = [value for value in values if value is not None]
        if len(known) < len(values) and context.environment.target.standard >= 2023:
            # One wide enumerator gives all the others the enum's type.
            for item in node.values.enumerators:
                context.scope.bind(item.name, Unknown(Construct.ENUMERATOR(item.name)))
        kind = unusual if has_attributes or len(known) < len(values) else INT if min(known) < 0 else UNSIGNED
        if node.name:
            context.scope.tags[node.name] = kind
        return kind
