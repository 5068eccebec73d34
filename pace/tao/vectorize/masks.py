"""This pass if-converts branches on masks, and puts each vector operation in a form that compiles well.

if (m) x = a; else y[i] = b      =>      x = blend(m, a, x); y[i] = where(~m, b)
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable

from pace.ir import libm
from pace.ir.expr import (
    Assign,
    Binary,
    Call,
    Const,
    Expr,
    IfThen,
    Instruction,
    Primitive,
    Slice,
    Unary,
    Var,
    assignments,
    is_literal,
    map_children,
)
from pace.ir.loops import Block, Code, instructions, map_blocks
from pace.ir.types import DOUBLE, INT, Float, Int, Symbol, Vector
from pace.support.memo import remembered
from pace.tao.emit.printer import outliving
from pace.tao.isa import VectorUnit
from pace.tao.vectorize.fast_math import FastCalls
from pace.tao.vectors import SIGNED, blend, convert, is_magnitude, lane, mask_type, part, vector_type


def if_convert(code: Code, unit: VectorUnit) -> Code:
    assigned_once = _AssignedOnce(code)
    return map_blocks(code, lambda block: Block(_IfConverter(unit, assigned_once).block(block.instructions, None)))


class _AssignedOnce:
    """These are the variables with a single assignment. Under a mask they have no old value to keep."""

    def __init__(self, code: Code) -> None:
        self.code = code

    @remembered
    def variables(self) -> set[Expr]:
        counts = Counter[Expr](assignment.target for assignment in assignments(instructions(self.code)))
        # A value that outlives its branch must stay in the lanes that a later pass skips.
        return {target for target, count in counts.items() if count == 1} - set(map(Var, outliving(self.code)))


class _IfConverter:
    """A converter flattens the branches of one block, under the conjunction of the masks that lead to them."""

    def __init__(self, unit: VectorUnit, once: _AssignedOnce) -> None:
        self.unit, self.once = unit, once
        self.output: list[Instruction] = []
        self.fast_calls = FastCalls(unit, lambda value: self.named(self.legalize(value)))

    def block(self, block: Iterable[Instruction], mask: Expr | None) -> tuple[Instruction, ...]:
        outer, self.output = self.output, []
        self.extend(block, mask)
        inner, self.output = self.output, outer
        return tuple(inner)

    def extend(self, block: Iterable[Instruction], mask: Expr | None) -> None:
        for instruction in block:
            if isinstance(instruction, IfThen):
                self.branch(instruction, mask)
            elif mask is None or (isinstance(instruction.target, Var) and instruction.target in self.once.variables):
                self.output.append(Assign(instruction.target, self.legalize(instruction.value)))
            elif isinstance(instruction.target, Slice) and not instruction.target.first.array.owned:
                kind = instruction.target.type
                where = self.named(self.legalize(convert(mask, mask_type(kind).element)))
                self.output.append(
                    Assign(instruction.target, Primitive("where", (where, self.legalize(instruction.value)), kind))
                )
            elif isinstance(instruction.target, Slice | Var):
                self.output.append(
                    Assign(instruction.target, self.legalize(blend(mask, instruction.value, instruction.target)))
                )
            else:
                raise AssertionError(instruction)

    def branch(self, branch: IfThen, mask: Expr | None) -> None:
        if not isinstance(branch.condition.type, Vector):
            self.output.append(
                IfThen(branch.condition, self.block(branch.then, mask), self.block(branch.otherwise, mask))
            )
            return
        test = self.named(self.legalize(branch.condition))
        then, otherwise = branch.then, branch.otherwise
        last: Assign | None = None
        if then and otherwise and isinstance(a := then[-1], Assign) and isinstance(b := otherwise[-1], Assign):  # noqa: SIM102
            if a.target == b.target and isinstance(a.target, Slice):
                # Both branches end by storing to one place, so one plain store will do.
                values = [Var(Symbol("value", a.value.type)) for _ in range(2)]
                self.once.variables.update(values)
                then, otherwise = (
                    (*then[:-1], Assign(values[0], a.value)),
                    (*otherwise[:-1], Assign(values[1], b.value)),
                )
                last = Assign(a.target, blend(test, *values))
        for side, condition in ((then, test), (otherwise, Unary("~", test, test.type))):
            if side:
                both = condition if mask is None else self.conjoin(mask, condition)
                self.extend(side, self.named(both))
        self.extend([last] if last else [], mask)

    def conjoin(self, outer: Expr, inner: Expr) -> Expr:
        return self.legalize(Binary("&", convert(outer, vector_type(inner).element), inner, inner.type))

    def named(self, value: Expr) -> Expr:
        if isinstance(value, Var | Const):
            return value
        variable = Var(Symbol("v", value.type))
        self.output.append(Assign(variable, value))
        return variable

    def legalize(self, expr: Expr) -> Expr:
        if type(expr) is Var or type(expr) is Slice:
            return expr
        if not isinstance(expr.type, Vector) and not (isinstance(expr, Primitive) and expr.op == "lane"):
            return expr
        if fast := self.fast_calls.rewritten(expr):
            return fast
        if type(expr := map_children(expr, self.legalize)) is Binary:
            return expr
        match expr:
            case Primitive("blend", (mask, then, otherwise), Vector(Float()) as kind) if (
                self.unit.target.compiler == "gcc"
            ):
                return self.blend_for_gcc(mask, then, otherwise, kind)
            case Primitive("blend", (mask, then, otherwise), Vector() as kind):
                # C has no `?:` on vectors, but compilers make a blend, a minimum or a maximum of this.
                bits = mask_type(kind)
                others = _bits(self.named(otherwise), bits)
                changes = Binary("&", Binary("^", _bits(then, bits), others, bits), mask, bits)
                return _bits(Binary("^", others, changes, bits), kind)
            case Primitive("convert", (operand,), Vector() as kind) if self.unit.target.compiler == "gcc":
                return self.convert_for_gcc(operand, kind)
            case Call("sqrt" | "sqrtf" as name, (argument,), Vector() as kind) if is_magnitude(argument):
                return self.call(name, [self.named(argument)], kind, is_positive=True)
            case Call(name, arguments, Vector() as kind) if libm.family(name) in libm.REAL_FUNCTIONS:
                return self.call(name, [one if _is_literal(one) else self.named(one) for one in arguments], kind)
        return expr

    def blend_for_gcc(self, mask: Expr, then: Expr, otherwise: Expr, kind: Vector) -> Expr:
        """Lowers a blend of floating vectors for gcc, which finds no minimum or maximum in one by itself."""
        if isinstance(mask, Binary) and mask.op in ("<", ">") and self.unit.masks(kind.element.bits, kind.lanes):
            for (first, second), op in (((mask.left, mask.right), "<"), ((mask.right, mask.left), ">")):
                if (first, second) == (then, otherwise):
                    operands = (self.named(then), self.named(otherwise))
                    return Primitive("min" if mask.op == op else "max", operands, kind)
        mask, bits = self.named(mask), mask_type(kind)
        kept = Binary("&", _bits(then, bits), mask, bits)
        return _bits(Binary("|", kept, Binary("&", _bits(otherwise, bits), Unary("~", mask, bits), bits), bits), kind)

    def convert_for_gcc(self, operand: Expr, kind: Vector) -> Expr:
        """Lowers a conversion in steps.

        gcc converts lane by lane unless the width changes by one step, or it sees a whole vector being widened.
        """
        source = vector_type(operand).element
        if isinstance(source, Int) and source.bits < 32 and not isinstance(kind.element, Int):
            return self.convert_for_gcc(self.convert_for_gcc(operand, Vector(INT, kind.lanes)), kind)
        if kind.element.bits > source.bits:
            return Primitive("widen", (self.named(operand),), kind)
        if isinstance(kind.element, Int) and kind.element.bits < 32 and not isinstance(source, Int):
            return self.convert_for_gcc(convert(operand, INT), kind)
        if source.bits > 2 * kind.element.bits:
            return self.convert_for_gcc(convert(operand, SIGNED[source.bits // 2]), kind)
        return convert(operand, kind.element)

    def call(self, name: str, arguments: list[Expr], kind: Vector, *, is_positive: bool = False) -> Expr:
        """Calls a function on each lane, except that a square root uses the vector instruction where there is one."""

        def scalar(vector: Expr, number: int) -> Expr:
            value = lane(vector, number)
            return Call(name.replace("sqrt", "fabs"), (value,), value.type) if is_positive else value

        each = (Call(name, tuple(scalar(vector, n) for vector in arguments), kind.element) for n in range(kind.lanes))
        by_lanes = Primitive("lanes", tuple(each), kind)
        lanes = 256 // kind.element.bits
        if libm.family(name) != "sqrt" or self.unit.name not in ("avx2", "avx512") or kind.lanes % lanes:
            return by_lanes
        # The instruction gives the library's results. Only a negative argument needs the library, for errno.
        half = Vector(kind.element, lanes)
        suffix = "pd256" if kind.element == DOUBLE else "ps256"
        parts = [self.named(part(arguments[0], first, lanes)) for first in range(0, kind.lanes, lanes)]
        roots: list[Expr] = [Call(f"ia32_sqrt{suffix}", (piece,), half) for piece in parts]
        result = Var(Symbol("root", kind))
        joined = roots[0] if len(roots) == 1 else Primitive("shuffle", tuple(roots), kind, tuple(range(kind.lanes)))
        self.output.append(Assign(result, joined))
        if self.unit.target.math_errno and not is_positive:
            signs: Expr = Call(f"ia32_movmsk{suffix}", (parts[0],), INT)
            for piece in parts[1:]:
                signs = Binary("|", signs, Call(f"ia32_movmsk{suffix}", (piece,), INT), INT)
            self.output.append(IfThen(signs, (Assign(result, by_lanes),)))
        return result


def _is_literal(vector: Expr) -> bool:
    """Recognizes a constant argument, which must stay visible as in the source: it decides what `fmin` returns."""
    return isinstance(vector, Primitive) and vector.op == "splat" and is_literal(vector.operands[0])


def _bits(value: Expr, kind: Vector) -> Expr:
    return value if value.type == kind else Primitive("bits", (value,), kind)
