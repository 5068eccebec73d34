"""This module lowers pycparser's expressions. Side effects go to the current block, so the result has none.

An lvalue is a `Var` or a `Load`. Only here may a `Load` have an array or a struct as its type.
"""

from collections.abc import Callable, Mapping
from functools import partial

from pycparser import c_ast  # type: ignore[import-untyped, unused-ignore]

from pace.cfront.aggregates import copy, member
from pace.cfront.arithmetic import BOOL, common_type, constant, convert, promote, scalar, select, truth, unsupported
from pace.cfront.calls import NOTHING, call
from pace.cfront.context import Context
from pace.cfront.literals import characters, literal
from pace.cfront.parser import Node, Unsupported, construct_behind
from pace.cfront.scope import Callee, Enumerator, Unknown, Variable
from pace.cfront.sequencing import in_any_order
from pace.cfront.typer import FUNCTION, Typer, as_object
from pace.ir.expr import AddressOf, Binary, Call, Cast, Const, Expr, Load, Var, walk
from pace.ir.reasons import Construct, Why
from pace.ir.source import Declined, If, Statement, Store
from pace.ir.types import INT, ArrayOf, Float, Int, Pointer, Record, Symbol, Type, Void

#: An expression's tree may be this deep. Later stages recurse over it.
MAX_DEPTH = 200
FUNCTION_NAMES = ("__func__", "__FUNCTION__", "__PRETTY_FUNCTION__")


class Expressions:
    """This class lowers the expressions of one function or file-scope declaration."""

    def __init__(self, context: Context, braced: Mapping[str, Callable[[int], Expr]] | None = None) -> None:
        """`braced` lowers statement expressions and compound literals, given the index of their token."""
        self.context = context
        self.typer = Typer(context, self.value, self.type_of)
        self._braced = braced or {}
        self._arithmetic = context.environment.arithmetic
        self._layouts = context.environment.layouts
        self._depth = 0

    def parse(self, where: range) -> Node:
        return self.context.environment.parser.expression(self.context.tokens, where, self.context.scope.is_type)

    def value(self, node: Node) -> Expr:
        """Lowers an expression to its value, which is a scalar, a pointer or `NOTHING`."""
        if isinstance(node, c_ast.ID):
            entity = self.context.scope.lookup(node.name)
            if isinstance(entity, Variable) and entity.value is not None:
                return entity.value
        found = self.operand(node)
        if isinstance(found, Load) and isinstance(found.type, ArrayOf):
            return Cast(found.address, Pointer(found.type.element))
        return found if found is NOTHING else scalar(found)

    def effect(self, node: Node) -> None:
        """Evaluates an expression whose value is not wanted."""
        found = self.operand(node, wanted=False)
        if found is not NOTHING and not isinstance(found.type, ArrayOf | Record):
            scalar(found)
        if any(isinstance(part, Call) for part in walk(found)):
            self.context.hold(scalar(found))  # It may set errno.

    def type_of(self, node: Node) -> Type:
        with self.context.separate_block() as effects:
            kind = self.operand(node).type
        if effects and _extents(kind):
            raise Unsupported(Construct.EXTENT_WITH_EFFECTS())
        return kind

    def operand(self, node: Node, *, wanted: bool = True) -> Expr:
        """Lowers an expression without letting arrays decay. If it is not `wanted`, the result may be `NOTHING`."""
        self._depth += 1
        try:
            if self._depth > MAX_DEPTH:
                raise Declined(Why.DEEP_EXPRESSION(MAX_DEPTH), self.context.location)
            return self._operand(node, wanted)
        finally:
            self._depth -= 1

    def _operand(self, node: Node, wanted: bool) -> Expr:
        match node:
            case c_ast.ID():
                return self._name(node)
            case c_ast.Constant():
                return self._string(node) if node.type == "string" else literal(node.value, self._arithmetic)
            case c_ast.ArrayRef():
                return _target(self._arithmetic.binary("+", *self._both(node.name, node.subscript)))
            case c_ast.StructRef():
                whole = _target(self.value(node.name)) if node.type == "->" else self.operand(node.name)
                return member(self._layouts, whole, node.field.name)
            case c_ast.BinaryOp() if node.op in ("&&", "||"):
                return self._logical(node)
            case c_ast.BinaryOp():
                return self._arithmetic.binary(node.op, *self._both(node.left, node.right))
            case c_ast.UnaryOp():
                return self._unary(node, wanted)
            case c_ast.Assignment():
                return self._assignment(node, wanted)
            case c_ast.TernaryOp():
                return self._conditional(node, wanted)
            case c_ast.Cast():
                kind = self._type_name(node.to_type)
                if isinstance(kind, Void):
                    self.effect(node.expr)
                    return NOTHING
                return convert(self.value(node.expr), kind)
            case c_ast.ExprList():
                for item in node.exprs[:-1]:
                    self.effect(item)
                return self.value(node.exprs[-1]) if wanted else self.operand(node.exprs[-1], wanted=False)
            case c_ast.FuncCall():
                return call(self.context, node, self.value, self.operand, wanted)
        raise Unsupported(Construct.UNKNOWN_SYNTAX())

    def _both(self, left: Node, right: Node) -> tuple[Expr, Expr]:
        first, second = in_any_order(self.context, [partial(self.value, left), partial(self.value, right)])
        return first, second

    def _type_name(self, node: Node) -> Type:
        return self._layouts.complete(as_object(self.typer.declared(node)))

    def _name(self, node: Node) -> Expr:
        context, name = self.context, node.name
        if name in self._braced:
            return self._braced[name](node.coord.line)
        if name == "@__builtin_offsetof" and context.environment.details:
            return self._offset_of(node.coord.line + 1)
        match context.scope.lookup(name):
            case Variable(symbol, in_memory):
                context.spellings[symbol] = name
                return place(symbol) if in_memory else Var(symbol)
            case Enumerator(value):
                return Const(value, INT)
            case Unknown(cause):
                raise Unsupported(cause)
            case Callee() if context.environment.details:
                return place(Symbol(name, FUNCTION)).address
            case Callee():
                raise Unsupported(Construct.FUNCTION_POINTER())
        if name in FUNCTION_NAMES and context.function:
            exact = name != "__PRETTY_FUNCTION__" and context.function.isascii() and "\\" not in context.function
            return place(Symbol(name, ArrayOf(self._arithmetic.char, len(context.function) + 1 if exact else None)))
        if name in ("true", "false") and context.environment.target.standard >= 2023:
            return Const(int(name == "true"), BOOL)
        raise Unsupported(construct_behind(name) if name[0] == "@" else Construct.UNDECLARED_NAME(name))

    def _offset_of(self, parenthesis: int) -> Expr:
        """Lowers `offsetof` for a member, or a member of a member."""
        context, tokens = self.context, self.context.tokens
        kind, path = tokens.split(",", parenthesis + 1, tokens.after(parenthesis) - 1)
        name = context.environment.parser.type_name(tokens, range(parenthesis, kind.stop + 1), context.scope.is_type)
        whole, offset = self._type_name(name), 0
        for word in (tokens.words[at] for at in path if tokens.words[at] != "."):
            if not isinstance(whole, Record) or not (field := self._layouts.of(whole).fields.get(word)):
                raise Unsupported(Construct.UNKNOWN_MEMBER(word))
            whole, offset = self._layouts.complete(field.type), offset + field.offset
        return Const(offset, self._arithmetic.integer("long", False))

    def _string(self, node: Node) -> Expr:
        pieces = self.context.tokens.words[node.coord.line : node.coord.column]
        codes = [code for piece in pieces for code in characters(piece)]
        symbol = Symbol("string", ArrayOf(self._arithmetic.char, len(codes) + 1))
        if details := self.context.environment.details:
            details.strings[symbol] = bytes(code & 0xFF for code in codes)
        return place(symbol)

    def _unary(self, node: Node, wanted: bool) -> Expr:
        if node.op == "sizeof":
            named = isinstance(node.expr, c_ast.Typename)
            return self._size(self._type_name(node.expr) if named else self.type_of(node.expr))
        if node.op == "*":
            return _target(self.value(node.expr))
        if node.op == "&":
            found = self.operand(node.expr)
            if isinstance(found, AddressOf) and found.symbol.type is FUNCTION:
                return found
            if not isinstance(found, Load):
                raise Unsupported(Construct.ADDRESS_OF_VALUE())
            return found.address
        if node.op.endswith(("++", "--")):
            target = self._target_of(node.expr)
            before = self.context.hold(target) if wanted and node.op[0] == "p" else target
            after = self._arithmetic.binary(node.op[-1], before, Const(1, INT))
            stored = self.store(target, after, wanted and before is target)
            return stored if before is target else before
        return self._arithmetic.unary(node.op, self.value(node.expr))

    def _size(self, kind: Type) -> Expr:
        size = self._arithmetic.size
        if measures := self._layouts.measure(kind):
            return Const(measures[0], size)
        if isinstance(kind, ArrayOf) and kind.extent is not None:
            count = Const(kind.extent, size) if isinstance(kind.extent, int) else convert(Var(kind.extent), size)
            return self._arithmetic.binary("*", count, self._size(kind.element))
        raise Unsupported(Construct.UNKNOWN_SIZE())

    def _target_of(self, node: Node) -> Var | Load:
        found = self.operand(node)
        if not isinstance(found, Var | Load):
            raise Unsupported(Construct.COMPLEX_PART_ASSIGNED())
        if not isinstance(found.type, Record):
            scalar(found)
        return found

    def _assignment(self, node: Node, wanted: bool) -> Expr:
        target: Var | Load

        def address() -> Expr:
            nonlocal target
            target = self._target_of(node.lvalue)
            return target.address if isinstance(target, Load) else target

        def assigned() -> Expr:
            return (self.operand if isinstance(target.type, Record) and not wanted else self.value)(node.rvalue)

        _, value = in_any_order(self.context, [address, assigned])
        if isinstance(target.type, Record) and isinstance(target, Load) and not wanted:
            copy(self.context, target, value)
            return NOTHING
        if node.op != "=":
            value = self._arithmetic.binary(node.op[:-1], target, value)
        return self.store(target, value, wanted)

    def store(self, target: Var | Load, value: Expr, wanted: bool = False) -> Expr:
        """Emits an assignment, and returns its value if that is `wanted`."""
        value = convert(value, target.type)
        if wanted and isinstance(target, Load) and not isinstance(value, Const):
            value = self.context.hold(value)
        self.context.block.append(Store(target, value, self.context.location))
        return NOTHING if not wanted else target if isinstance(target, Var) else value

    def _logical(self, node: Node) -> Expr:
        context = self.context
        left = scalar(self.value(node.left))
        with context.separate_block() as effects:
            right = scalar(self.value(node.right))
        if (known := constant(left)) is not None:
            if bool(known) == (node.op == "||"):
                return truth(left)
            context.block += effects
            return truth(right)
        if not effects:
            return Binary(node.op, left, right, INT)
        result = context.temporary(INT)
        full = (*effects, Store(result, truth(right), context.location))
        short = (Store(result, Const(int(node.op == "||"), INT), context.location),)
        then, otherwise = (short, full) if node.op == "||" else (full, short)
        context.block.append(If(left, then, otherwise, context.location))
        return result

    def _conditional(self, node: Node, wanted: bool) -> Expr:
        context = self.context
        condition = scalar(self.value(node.cond))
        blocks: list[list[Statement]] = []
        values = []
        for branch in (node.iftrue, node.iffalse):
            with context.separate_block() as effects:
                if wanted:
                    values.append(self.value(branch))
                else:
                    self.effect(branch)
            blocks.append(effects)
        result: Expr = NOTHING
        if wanted and all(value is not NOTHING for value in values):
            kind = _merged(values[0], values[1])
            values = [convert(value, kind) for value in values]
            if not any(blocks):
                return select(condition, values[0], values[1])
            result = held = context.temporary(kind)
            for block, value in zip(blocks, values, strict=True):
                block.append(Store(held, value, context.location))
        elif any(value is not NOTHING for value in values):
            raise Unsupported(Construct.VOID_BRANCH())
        context.block.append(If(condition, tuple(blocks[0]), tuple(blocks[1]), context.location))
        return result


def place(symbol: Symbol) -> Load:
    """Returns the lvalue of an object in memory."""
    return Load(AddressOf(symbol, Pointer(symbol.type)), symbol.type)


def _target(pointer: Expr) -> Load:
    if not isinstance(pointer.type, Pointer):
        raise unsupported(pointer.type)
    return Load(pointer, pointer.type.target)


def _extents(kind: Type) -> bool:
    """Returns whether a type is variably modified."""
    if isinstance(kind, ArrayOf):
        return isinstance(kind.extent, Symbol) or _extents(kind.element)
    return isinstance(kind, Pointer) and _extents(kind.target)


def _merged(then: Expr, otherwise: Expr) -> Type:
    """Returns the type of a conditional expression."""
    if isinstance(then.type, Int | Float) and isinstance(otherwise.type, Int | Float):
        return common_type(promote(then).type, promote(otherwise).type)
    void = Pointer(Void())
    kinds = [
        side.type
        for side in (then, otherwise)
        if isinstance(side.type, Pointer)
        and not (side.type == void and isinstance(side, Cast) and constant(side.operand) == 0)
    ]
    if not kinds or void in kinds:
        return void
    if kinds[0] != kinds[-1] and not (_extents(kinds[0]) and _extents(kinds[-1]) and _alike(kinds[0], kinds[-1])):
        raise Unsupported(Construct.MIXED_POINTERS())
    return kinds[0]


def _alike(first: Type, second: Type) -> bool:
    """Returns whether two types differ only in their variable extents, which C requires to be equal."""
    if isinstance(first, Pointer) and isinstance(second, Pointer):
        return _alike(first.target, second.target)
    if isinstance(first, ArrayOf) and isinstance(second, ArrayOf):
        return _alike(first.element, second.element)
    return first == second
