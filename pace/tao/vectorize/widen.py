"""This pass turns a block of scalar instructions into vector ones that do the same operations in each lane."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from functools import lru_cache, reduce

from pace.ir import libm
from pace.ir.expr import (
    COMPARISONS,
    Assign,
    Binary,
    Call,
    Cast,
    Const,
    Element,
    Expr,
    IfThen,
    Index,
    Instruction,
    Primitive,
    Select,
    Slice,
    Unary,
    Var,
    assignments,
    evaluated,
    substitute,
    symbols,
    walk,
)
from pace.ir.loops import Block, Code, instructions, map_blocks
from pace.ir.poly import poly
from pace.ir.types import DOUBLE, FLOAT, INT, Float, Int, Symbol, Type, Vector
from pace.ir.updates import combined
from pace.tao.isa import VectorUnit
from pace.tao.memory import assigned, lane_place, loaded, steps_along, stored, surely_evaluated
from pace.tao.vectorize.exceptions import can_raise, is_finite_constant
from pace.tao.vectors import (
    SIGNED,
    Unvectorizable,
    blend,
    convert,
    is_test,
    lane,
    magnitude,
    mask_type,
    opaque,
    part,
    vector_type,
)


def vectorize(code: Code, unit: VectorUnit) -> Code:
    """Widens every block that has an `across`. The variables that such blocks assign become vectors.

    Where exceptions matter, floating-point operations get zeros as operands in the lanes that the source skips. Raises
    `Unvectorizable` if an operation has no vector form, or if it could fault in such a lane.
    """
    wide: dict[Symbol, Symbol] = {}

    def register(block: Block) -> Block:
        if block.across:
            for symbol in sorted(assigned(block.instructions) - wide.keys(), key=lambda symbol: symbol.serial):
                wide[symbol] = Symbol(symbol.name, _widened(symbol.type, block.across.lanes))
        return block

    map_blocks(code, register)
    body = instructions(code) if wide else []
    if any(not wide.keys().isdisjoint(symbols(element)) for element in loaded(body) + stored(body)):
        raise Unvectorizable("a subscript depends on data")
    return map_blocks(
        code, lambda block: _Widener(block, wide, unit).widened() if block.across else _folded(block, wide)
    )


def _folded(block: Block, wide: dict[Symbol, Symbol]) -> Block:
    """Expands each `fold` into operations that halve the vector again and again."""
    output: list[Instruction] = []
    for instruction in block.instructions:
        if (
            isinstance(instruction, Assign)
            and isinstance(instruction.value, Primitive)
            and "fold" in instruction.value.op
        ):
            op, (total, partial) = instruction.value.op.removeprefix("fold"), instruction.value.operands
            assert isinstance(partial, Var)
            vector = Var(wide[partial.symbol])
            while (half := vector_type(vector).lanes // 2) > 1:
                low, high = part(vector, 0, half), part(vector, half, half)
                test = Binary("<" if op == "min" else ">", low, high, mask_type(vector_type(low)))
                value = blend(test, low, high) if op in ("min", "max") else combined(op, low, high)
                output.append(Assign(vector := Var(Symbol(partial.symbol.name, low.type)), value))
            output.append(
                Assign(last := Var(Symbol("last", total.type)), combined(op, lane(vector, 0), lane(vector, 1)))
            )
            instruction = Assign(instruction.target, combined(op, total, last))
        output.append(instruction)
    return Block(tuple(output))


@lru_cache(maxsize=256)
def _widened(kind: Type, lanes: int) -> Vector:
    if kind in (FLOAT, DOUBLE) or (isinstance(kind, Int) and kind.name != "_Bool"):
        assert isinstance(kind, Int | Float)
        return Vector(kind, lanes)
    raise Unvectorizable(f"it computes with {getattr(kind, 'name', 'pointers')}")


class _Widener:
    """A widener rewrites one block, and tracks the masks of the branches that it is in."""

    def __init__(self, block: Block, wide: dict[Symbol, Symbol], unit: VectorUnit) -> None:
        assert block.across
        self.counter, self.lanes, self.count = block.across.counter, block.across.lanes, block.across.count
        self.source = block.instructions
        self.wide, self.unit = wide, unit
        #: These are the branches that every lane runs, and the masks of the lanes that run the current code.
        self.entered, self.masks = [self.source], list[Expr]()
        self._speculatable: dict[tuple[Instruction, ...], set[Expr]] = {}
        self.output: list[Instruction] = []
        #: These variables hold the masks of the active lanes for the current instruction.
        self._active: dict[Expr, Expr] = {}

    def is_safe(self, expr: Expr) -> bool:
        """Returns whether the expression may be evaluated in every lane, because the source does so too."""
        if not self.masks:
            return True
        for block in self.entered:
            if block not in self._speculatable:
                self._speculatable[block] = self.speculatable(block)
        return any(expr in self._speculatable[block] for block in self.entered)

    def speculatable(self, block: tuple[Instruction, ...]) -> set[Expr]:
        """Returns what a branch surely evaluates, except operations whose operands may differ elsewhere in
        the source.
        """
        targets = [assignment.target for assignment in assignments(self.source)]
        bases = {target.array.base for target in targets if isinstance(target, Element)}
        renewed = {target for target in targets if targets.count(target) > 1 or not self.is_temporary(target)}

        def changes(node: Expr) -> bool:
            return node.array.base in bases if isinstance(node, Element) else node in renewed

        sure = surely_evaluated(block)
        return {node for node in sure if isinstance(node, Element) or not any(map(changes, walk(node)))}

    def is_temporary(self, target: Expr) -> bool:
        """Returns whether the block assigns the target unconditionally before it reads it."""
        for instruction in self.source:
            if target in evaluated([instruction]):
                break
            if isinstance(instruction, Assign) and instruction.target == target:
                return True
        return False

    def widened(self) -> Block:
        return Block(self.block(self.source))

    def block(self, block: Iterable[Instruction]) -> tuple[Instruction, ...]:
        outer, self.output = self.output, []
        for instruction in block:
            self._active = {}
            self.output.extend(list(self.instruction(instruction)))
        inner, self.output = self.output, outer
        return tuple(inner)

    def instruction(self, instruction: Instruction) -> Iterator[Instruction]:
        if isinstance(instruction, IfThen):
            masks, entered, varies = self.masks, self.entered, self.needs_lanes(instruction.condition)
            condition = (
                self.named(self.mask(instruction.condition), "mask") if varies else self.uniform(instruction.condition)
            )
            branches = []
            for branch, taken in ((instruction.then, condition), (instruction.otherwise, _inverted(condition))):
                self.masks = [*masks, taken] if varies else masks
                self.entered = entered if self.masks else [*entered, branch]
                branches.append(self.block(branch))
            self.masks, self.entered = masks, entered
            yield IfThen(condition, *branches)
        elif isinstance(instruction.target, Var):
            yield Assign(Var(self.wide[instruction.target.symbol]), self.vector(instruction.value))
        else:
            assert isinstance(instruction.target, Element)
            yield from self.store(instruction.target, self.vector(instruction.value))

    def store(self, target: Element, value: Expr) -> Iterator[Instruction]:
        if not self.varies(target):
            raise Unvectorizable(f"all lanes would store to one element of {target.array.name}")
        if vector := self.slice(target):
            yield Assign(vector, value)
            return
        if self.masks:
            raise Unvectorizable(f"it stores to {target.array.name} under a condition and at uneven distances")
        value = self.named(value, target.array.name)
        for number, element in enumerate(self.each_lane(target)):
            assert isinstance(element, Element)
            yield Assign(element, lane(value, number))

    def named(self, value: Expr, name: str) -> Expr:
        if isinstance(value, Var):
            return value
        variable = Var(Symbol(name, value.type))
        self.output.append(Assign(variable, value))
        return variable

    def varies(self, expr: Expr) -> bool:
        mentioned = symbols(expr)
        return self.counter in mentioned or not self.wide.keys().isdisjoint(mentioned)

    def needs_lanes(self, expr: Expr) -> bool:
        """Returns whether the expression must be computed as a vector, rather than once and broadcast."""
        if self.varies(expr):
            return True
        return bool(self.masks) and any(self.may_be_undefined(node) or self.may_raise(node) for node in walk(expr))

    def may_raise(self, expr: Expr) -> bool:
        """Returns whether the operation could raise a floating-point exception in a lane that the source skips."""
        return self.unit.target.traps and bool(self.masks) and can_raise(expr) and not self.is_safe(expr)

    def operand(self, operation: Expr, expr: Expr) -> Expr:
        """Widens an operand, with zeros in the skipped lanes if the operation may raise an exception there.

        On zeros and finite constants, every operation that is masked is exact.
        """
        vector = self.vector(expr)
        if not self.may_raise(operation) or is_finite_constant(expr) or self.gives_zeros(expr):
            return vector
        kind = vector_type(vector)
        if (active := self.active(kind)) not in self._active:
            # clang would see that the zeros are never chosen, and compute with the operands as they were.
            hidden = opaque(active, self.unit) if self.unit.target.compiler == "clang" else active
            self._active[active] = self.named(hidden, "active")
        kept = Binary("&", Primitive("bits", (vector,), active.type), self._active[active], active.type)
        return Primitive("bits", (kept,), kind)

    def gives_zeros(self, expr: Expr) -> bool:
        """Returns whether the expression's vector is zero in the lanes that the source skips."""
        if isinstance(expr, Binary) and expr.op != "*" and any(map(is_finite_constant, (expr.left, expr.right))):
            return False
        return not is_test(expr) and self.may_raise(expr)

    def may_be_undefined(self, expr: Expr) -> bool:
        """Returns whether the operation could be undefined in a lane that the source skips.

        clang would let that spoil the blend, although no bit of it is chosen.
        """
        return bool(self.masks) and _is_partial(expr) and not self.is_safe(expr)

    def slice(self, element: Element) -> Slice | None:
        steps = steps_along(element, self.counter)
        return None if steps is None else Slice(element, _widened(element.type, self.lanes), steps, self.count)

    def each_lane(self, expr: Expr) -> list[Expr]:
        places = (poly(self.counter) + lane_place(number, self.count) for number in range(self.lanes))
        return [substitute(expr, {self.counter: place}) for place in places]

    def require_safe(self, expr: Expr) -> None:
        """Raises `Unvectorizable` if a lane that the source skips could fault, divide or set errno."""
        if not self.masks or not isinstance(expr, Element | Binary | Call) or self.is_safe(expr):
            return
        if isinstance(expr, Element) and not expr.array.owned:
            raise Unvectorizable(f"it reads {expr.array.name} only under a condition")
        if isinstance(expr, Binary) and expr.op in ("/", "%") and not _is_plain_divisor(expr.right):
            raise Unvectorizable("it divides under a condition")
        if isinstance(expr, Call) and libm.family(expr.name) != "fabs":
            raise Unvectorizable(f"it calls {expr.name} under a condition")

    def uniform(self, expr: Expr) -> Expr:
        for node in walk(expr) if self.masks else ():
            self.require_safe(node)
        return expr

    def speculated(self, where: Expr, expr: Expr, as_mask: bool = False) -> Expr:
        self.masks = [*self.masks, where]
        result = self.mask(expr) if as_mask else self.vector(expr)
        self.masks = self.masks[:-1]
        return result

    def active(self, like: Vector) -> Expr:
        """Returns the mask of the lanes that run the current code."""
        kind = mask_type(like)
        return reduce(lambda a, b: Binary("&", a, b, kind), (convert(mask, kind.element) for mask in self.masks))

    def masked_load(self, vector: Slice) -> Expr:
        return Primitive("masked", (self.active(vector.type), vector), vector.type)

    def unmasked(self, widen: Callable[[Expr], Expr], expr: Expr) -> Expr:
        """Widens without masks, since what the source evaluates in all lanes must see its real operands in
        all of them.
        """
        masks, self.masks = self.masks, []
        result = widen(expr)
        self.masks = masks
        return result

    def vector(self, expr: Expr) -> Expr:
        if self.masks and self.is_safe(expr):
            return self.unmasked(self.vector, expr)
        kind = _widened(expr.type, self.lanes)
        if not self.needs_lanes(expr):
            return Primitive("splat", (self.uniform(expr),), kind)
        if isinstance(expr, Element) and (vector := self.slice(expr)):
            return vector if expr.array.owned or self.is_safe(expr) else self.masked_load(vector)
        self.require_safe(expr)
        if is_test(expr):
            return Unary("-", convert(self.mask(expr), kind.element), kind)
        match expr:
            case Binary("<<" | ">>" as op, left, right) if self.may_be_undefined(expr):
                count = Binary("&", _as(right, left.type), Const(kind.element.bits - 1, left.type), left.type)
                return Binary(op, self.vector(left), self.vector(count), kind)
            case Binary(op, left, right):
                return Binary(op, self.operand(expr, left), self.operand(expr, _as(right, left.type)), kind)
            case Var(symbol):
                return Var(self.wide[symbol])
            case Index(value) if not value.symbols().isdisjoint(self.wide):
                raise Unvectorizable("an index depends on data")
            case Index(value) if (slope := value.slope(self.counter)) and not self.count and kind.element.bits >= 32:
                # Unsigned arithmetic gives the low bits of every lane, whether or not the steps fit the type.
                modular = Vector(
                    Int(f"unsigned {SIGNED[kind.element.bits].name}", kind.element.bits, False), kind.lanes
                )
                steps = tuple(Index(slope * number, modular.element) for number in range(self.lanes))
                first = Primitive("splat", (Index(value, modular.element),), modular)
                return convert(Binary("+", first, Primitive("lanes", steps, modular), modular), kind.element)
            case Element() | Index():
                return Primitive("lanes", tuple(self.each_lane(expr)), kind)
            case Cast(operand) if is_test(operand) and isinstance(kind.element, Int):
                return Unary("-", convert(self.mask(operand), kind.element), kind)
            case Cast(operand) if self.may_be_undefined(expr) and not self.may_raise(expr):
                real = self.vector(operand)
                zero = self.vector(Cast(Const(0, INT), operand.type))
                return convert(blend(self.active(vector_type(real)), real, zero), kind.element)
            case Cast(operand):
                return convert(self.operand(expr, operand), kind.element)
            case Unary("-" | "~" as op, operand):
                return Unary(op, self.vector(operand), kind)
            case Select(condition, then, otherwise):
                mask = self.mask(condition)
                return blend(mask, self.speculated(mask, then), self.speculated(_inverted(mask), otherwise))
            case Call(name, (argument,)) if libm.family(name) == "fabs":
                return magnitude(self.vector(argument))
            case Call(name, arguments):
                return Call(name, tuple(self.vector(argument) for argument in arguments), kind)
        raise Unvectorizable("it computes with complex numbers")

    def mask(self, test: Expr) -> Expr:
        if self.masks and self.is_safe(test):
            return self.unmasked(self.mask, test)
        if not self.needs_lanes(test):
            truth = Binary("!=", self.uniform(test), Const(0, INT), INT)
            return Primitive("splat", (Unary("-", truth, INT),), Vector(INT, self.lanes))
        match test:
            case Binary("&&" | "||" as op, left, right):
                first = self.mask(left)
                second = self.speculated(first if op == "&&" else _inverted(first), right, as_mask=True)
                return Binary(op[0], first, convert(second, vector_type(first).element), first.type)
            case Unary("!", operand):
                return _inverted(self.mask(operand))
            case Binary(op, left, right) if op in COMPARISONS:
                first = self.operand(test, left)
                return Binary(op, first, self.operand(test, right), mask_type(vector_type(first)))
        return self.mask(Binary("!=", test, Cast(Const(0, INT), test.type), INT))


def _inverted(mask: Expr) -> Expr:
    return Unary("~", mask, mask.type)


def _as(expr: Expr, kind: Type) -> Expr:
    """Casts an operand. The count of a scalar shift may have a type of its own, but that of a vector shift may not."""
    return expr if expr.type == kind else Cast(expr, kind)


def _is_partial(expr: Expr) -> bool:
    """Returns whether C leaves the operation undefined for some operands, though it cannot trap.

    Signed vectors wrap around in clang.
    """
    if not isinstance(expr.type, Int):
        return False
    if isinstance(expr, Cast):
        return isinstance(expr.operand.type, Float)
    if isinstance(expr, Binary) and expr.op in ("<<", ">>"):
        return not isinstance(expr.right, Const) or not 0 <= int(expr.right.value) < expr.type.bits
    return isinstance(expr, Binary | Unary) and expr.op in ("+", "-", "*") and expr.type.signed and expr.type.bits >= 32


def _is_plain_divisor(divisor: Expr) -> bool:
    """Recognizes a positive integer constant. A division by one is a multiplication, and cannot trap."""
    return isinstance(divisor, Const) and isinstance(divisor.type, Int) and int(divisor.value) > 0
