"""This module has the vector operations whose form depends on the instruction set, which is AVX-512 or AVX2.

Floating-point operations under a mask are inline assembly, so that no compiler can move them out from under it.
"""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Sequence

from pace.ir.expr import Binary, Call, Cast, Const, Expr, Primitive, Unary, Var
from pace.ir.loops import CallStatement, Node
from pace.ir.types import INDEX, INT, VOID, Float, Int, Pointer, Scalar, Type, Vector
from pace.spmd.graph import UNSIGNED
from pace.spmd.writer import Writer, binary, cast, lane_of, number, place_of
from pace.tao.emit.x86 import instruction
from pace.tao.isa import VectorUnit
from pace.tao.vectorize.exceptions import is_finite_constant
from pace.tao.vectors import SIGNED, opaque, vector_type

#: These are the immediates of `vcmpps`. As in C, only the tests of equality are quiet.
_REAL_TESTS = {"==": 0, "<": 1, "<=": 2, "unordered": 3, "!=": 4, ">=": 13, ">": 14}
_QUIET = 16
_INTEGER_TESTS = {"==": 0, "<": 1, "<=": 2, "!=": 4, ">=": 5, ">": 6}
_LETTERS = {8: "b", 16: "w", 32: "d", 64: "q"}
_ADDRESS = Pointer(VOID)


def suffix(kind: Scalar) -> str:
    """Returns how the name of a conversion spells this type."""
    if isinstance(kind, Float):
        return "ps" if kind.bits == 32 else "pd"
    return "u" * (not kind.signed) + ("dq" if kind.bits == 32 else "qq")


def bits_as(value: Expr, kind: Vector) -> Expr:
    return value if value.type == kind else Primitive("bits", (value,), kind)


def lanewise(op: str, left: Expr, right: Expr) -> Expr:
    return Binary(op, left, right, left.type)


def shuffled(first: Expr, second: Expr, picks: Sequence[int]) -> Expr:
    return Primitive("shuffle", (first, second), Vector(vector_type(first).element, len(picks)), tuple(picks))


class Instructions(ABC):
    """A *mask* here is whatever the instruction set keeps a condition in. A mask of None stands for all lanes."""

    #: This is the constraint of `asm` for a vector register.
    registers: str

    def __init__(self, writer: Writer, unit: VectorUnit, lanes: int) -> None:
        self.writer, self.unit, self.lanes = writer, unit, lanes
        self.all_bits = number((1 << lanes) - 1, UNSIGNED)

    def is_full(self, mask: Expr) -> bool:
        """Returns whether all lanes are known to be on, and that makes for better code."""
        return False

    def vector(self, element: Scalar) -> Vector:
        return Vector(element, self.lanes)

    def splat(self, value: Expr) -> Expr:
        assert isinstance(value.type, Int | Float)
        return Primitive("splat", (value,), self.vector(value.type))

    def constant(self, value: float, element: Scalar) -> Expr:
        if isinstance(element, Int):
            return self.splat(number(int(value), element))
        return self.splat(Const(repr(float(value)) + "f" * (element.bits == 32), element))

    def constants(self, values: Sequence[int], element: Int) -> Expr:
        return Primitive("lanes", tuple(number(value, element) for value in values), self.vector(element))

    def as_integers(self, value: Expr) -> Expr:
        return bits_as(value, self.vector(SIGNED[vector_type(value).element.bits]))

    def plain(self, name: str, kind: Type, *operands: Expr, immediate: int | None = None) -> Expr:
        constraints = [self.registers] * (len(operands) + 1)
        return instruction(name, kind, operands, constraints, immediate=immediate)

    def resized(self, value: Expr, element: Int) -> Expr:
        """Converts a vector of integers to 32 or 64 bits."""
        source = vector_type(value).element
        assert isinstance(source, Int)
        if source.bits < element.bits:
            name = f"vpmov{'s' if source.signed else 'z'}x{_LETTERS[source.bits]}{_LETTERS[element.bits]}"
            return self.plain(name, self.vector(element), value)
        return self._narrowed(value, element) if source.bits > element.bits else bits_as(value, self.vector(element))

    @abstractmethod
    def _narrowed(self, value: Expr, element: Int) -> Expr: ...

    @abstractmethod
    def first_lanes(self, count: Expr) -> Expr: ...

    @abstractmethod
    def uniform(self, truth: Expr) -> Expr:
        """Returns the mask of all lanes if an `int` is 1, and of none if it is 0."""

    @abstractmethod
    def bits(self, mask: Expr) -> Expr:
        """Returns an `unsigned` with a bit for each lane. Those of a predicate end with the last lane."""

    @abstractmethod
    def logical(self, op: str, left: Expr, right: Expr) -> Expr: ...

    @abstractmethod
    def inverted(self, mask: Expr) -> Expr: ...

    @abstractmethod
    def spread(self, mask: Expr, picks: Sequence[int | None]) -> Expr:
        """Returns the mask whose lanes are these lanes of another, or off."""

    @abstractmethod
    def compared(self, op: str, left: Expr, right: Expr, mask: Expr | None = None, *, quiet: bool = False) -> Expr:
        """Compares two vectors. The result is off outside the mask."""

    @abstractmethod
    def blend(self, mask: Expr, then: Expr, otherwise: Expr) -> Expr: ...

    @abstractmethod
    def real(self, name: str, kind: Scalar, mask: Expr | None, *operands: Expr, immediate: int | None = None) -> Expr:
        """Returns a floating-point instruction that raises no exception outside the mask."""

    @abstractmethod
    def load(self, address: Expr, kind: Scalar, register: Scalar, mask: Expr) -> Expr:
        """Loads neighbouring elements, and widens them to the type of the register."""

    @abstractmethod
    def store(self, address: Expr, kind: Scalar, value: Expr, mask: Expr) -> None: ...

    @abstractmethod
    def gather(self, base: Expr, index: Expr, scale: int, kind: Scalar, mask: Expr) -> Expr: ...

    def scatter(self, base: Expr, offsets: Expr, kind: Scalar, value: Expr, mask: Expr) -> None:
        """Stores each lane at its own offset in bytes."""
        values, places = self.writer.variable(value), self.writer.variable(offsets)
        with self.writer.for_each_lane(self.bits(mask)) as lane:
            address = binary("+", base, cast(lane_of(places, lane), base.type))
            self.writer.assign(place_of(address, kind), cast(lane_of(values, lane), kind))

    def loaded_by_lanes(self, base: Expr, index: Expr, scale: int, kind: Scalar, register: Scalar, mask: Expr) -> Var:
        result, indices = self.writer.variable(self.constant(0, register)), self.writer.variable(index)
        with self.writer.for_each_lane(self.bits(mask)) as lane:
            address = binary("+", base, binary("*", cast(lane_of(indices, lane), base.type), scale))
            self.writer.assign(lane_of(result, lane), cast(place_of(address, kind), register))
        return result


class Avx512(Instructions):
    """Masks are bits in the mask registers, and every instruction can take one."""

    registers, _MASK = "v", Int("unsigned short", 16, False)

    def _masked(self, name: str, kind: Type, mask: Expr | None, *operands: Expr, immediate: int | None = None) -> Expr:
        constraints = ["v" if isinstance(kind, Vector) else "k", *"v" * len(operands)]
        return instruction(name, kind, operands, constraints, mask, immediate, zeroes=isinstance(kind, Vector))

    def _narrowed(self, value: Expr, element: Int) -> Expr:
        name = f"vpmov{_LETTERS[vector_type(value).element.bits]}{_LETTERS[element.bits]}"
        return self.plain(name, self._in_memory(element), value)

    def _in_memory(self, kind: Scalar) -> Vector:
        return Vector(kind, max(self.lanes, 128 // kind.bits))

    def first_lanes(self, count: Expr) -> Expr:
        return Cast(binary("-", binary("<<", number(1, UNSIGNED), count), 1), self._MASK)

    def uniform(self, truth: Expr) -> Expr:
        return Cast(Unary("-", truth, INT), self._MASK)

    def bits(self, mask: Expr) -> Expr:
        return Cast(mask, UNSIGNED)

    def logical(self, op: str, left: Expr, right: Expr) -> Expr:
        if op == "&" and isinstance(right, Cast) and isinstance(right.operand, Unary) and right.operand.op == "~":
            return instruction("kandnw", self._MASK, (right.operand.operand, left), "kkk")
        return instruction("kandw" if op == "&" else "korw", self._MASK, (left, right), "kkk")

    def inverted(self, mask: Expr) -> Expr:
        return Cast(Unary("~", mask, INT), self._MASK)

    def spread(self, mask: Expr, picks: Sequence[int | None]) -> Expr:
        whole = self.writer.variable(instruction("vpmovm2d", self.vector(INT), (mask,), "vk"))
        moved = shuffled(whole, whole, [pick or 0 for pick in picks])
        return self._masked("vptestmd", self._MASK, None, moved, self.constants([p is not None for p in picks], INT))

    def compared(self, op: str, left: Expr, right: Expr, mask: Expr | None = None, *, quiet: bool = False) -> Expr:
        kind = vector_type(left).element
        if isinstance(kind, Float):
            name, code = f"vcmp{suffix(kind)}", _REAL_TESTS[op] + _QUIET * quiet
        else:
            name, code = f"vpcmp{'u' * (not kind.signed)}{_LETTERS[kind.bits]}", _INTEGER_TESTS[op]
        return self._masked(name, self._MASK, mask, left, right, immediate=code)

    def blend(self, mask: Expr, then: Expr, otherwise: Expr) -> Expr:
        kind = vector_type(then).element
        name = f"vblendm{suffix(kind)}" if isinstance(kind, Float) else f"vpblendm{_LETTERS[kind.bits]}"
        return instruction(name, then.type, (otherwise, then), "vvv", mask)

    def real(self, name: str, kind: Scalar, mask: Expr | None, *operands: Expr, immediate: int | None = None) -> Expr:
        return self._masked(
            name.replace("vround", "vrndscale"), self.vector(kind), mask, *operands, immediate=immediate
        )

    def load(self, address: Expr, kind: Scalar, register: Scalar, mask: Expr) -> Expr:
        whole = self._in_memory(kind)
        zeros = Primitive("splat", (cast(number(0, INT), kind),), whole)
        loaded = Primitive("masked_load", (place_of(address, whole), zeros, self._unknown(mask)), whole)
        return self.resized(loaded, register) if isinstance(register, Int) else loaded

    def _unknown(self, mask: Expr) -> Expr:
        """Hides a mask from gcc before version 11, which may turn a load under a constant one into a plain load."""
        is_at_risk = self.unit.target.compiler == "gcc" and self.unit.target.compiler_major < 11
        return opaque(mask, self.unit) if is_at_risk else mask

    def store(self, address: Expr, kind: Scalar, value: Expr, mask: Expr) -> None:
        value = self._narrowed(value, kind) if isinstance(kind, Int) and kind.bits < 32 else value
        # gcc would fold the extraction of a half into the store, which then faults in lanes that are off.
        self.writer.assign(
            place_of(address, value.type), Primitive("where", (mask, opaque(value, self.unit)), value.type)
        )

    def gather(self, base: Expr, index: Expr, scale: int, kind: Scalar, mask: Expr) -> Expr:
        is_wide, integers = vector_type(index).element.bits == 64, self.vector(SIGNED[kind.bits])
        shape = "8di" if kind.bits == 64 else "16si" if is_wide or self.lanes == 16 else "8si"
        name = f"ia32_gather{'3' * (shape == '8si')}{'div' if is_wide else 'siv'}{shape}"
        operands = (self.constant(0, integers.element), Cast(base, _ADDRESS), self.as_integers(index), mask)
        return bits_as(Call(name, (*operands, number(scale, INT)), integers), self.vector(kind))

    def scatter(self, base: Expr, offsets: Expr, kind: Scalar, value: Expr, mask: Expr) -> None:
        if kind.bits < 32:
            return super().scatter(base, offsets, kind, value, mask)
        name = f"ia32_scattersiv{self.lanes}{'si' if kind.bits == 32 else 'di'}"
        operands = (Cast(base, _ADDRESS), mask, offsets, self.as_integers(value), number(1, INT))
        return self.writer.code.append(CallStatement(Call(name, operands, VOID)))


class Avx2(Instructions):
    """Masks are vectors. An operation under one gets zeros, or a divisor of one, in the lanes that are off."""

    registers = "x"

    def __init__(self, writer: Writer, unit: VectorUnit, lanes: int, mask_bits: int) -> None:
        super().__init__(writer, unit, lanes)
        self._element = SIGNED[mask_bits]
        self.full = self.constant(-1, self._element)
        #: Each of these values is zero outside its mask.
        self._zeroed: set[tuple[Expr, Expr]] = set()

    def is_full(self, mask: Expr) -> bool:
        return mask == self.full

    def if_full(self, mask: Expr, then: Sequence[Node], otherwise: Sequence[Node]) -> None:
        """Writes the first code for the groups in which all lanes are on, and the second for the others."""
        if self.is_full(mask):
            self.writer.code += then
        else:
            self.writer.either(binary("==", self.bits(mask), self.all_bits), tuple(then), tuple(otherwise))

    def _narrowed(self, value: Expr, element: Int) -> Expr:
        ratio = vector_type(value).element.bits // element.bits
        parts = self.writer.variable(bits_as(value, Vector(element, ratio * self.lanes)))
        return shuffled(parts, parts, range(0, ratio * self.lanes, ratio))

    def _fitted(self, mask: Expr, kind: Scalar) -> Expr:
        return self.constant(-1, SIGNED[kind.bits]) if self.is_full(mask) else self.resized(mask, SIGNED[kind.bits])

    def first_lanes(self, count: Expr) -> Expr:
        return lanewise("<", self.constants(range(self.lanes), self._element), self.splat(cast(count, self._element)))

    def uniform(self, truth: Expr) -> Expr:
        return self.splat(cast(Unary("-", truth, INT), self._element))

    def bits(self, mask: Expr) -> Expr:
        if self.is_full(mask):
            return self.all_bits
        return instruction(f"vmovmskp{'s' if self._element.bits == 32 else 'd'}", UNSIGNED, (mask,), "rx")

    def logical(self, op: str, left: Expr, right: Expr) -> Expr:
        if op == "&" and self.full in (left, right):
            return right if self.is_full(left) else left
        return lanewise(op, left, right)

    def inverted(self, mask: Expr) -> Expr:
        return Unary("~", mask, mask.type)

    def spread(self, mask: Expr, picks: Sequence[int | None]) -> Expr:
        kept = self.constants([-(pick is not None) for pick in picks], self._element)
        return lanewise("&", shuffled(mask, mask, [pick or 0 for pick in picks]), kept)

    def _zeros_outside(self, mask: Expr | None, value: Expr) -> Expr:
        if mask is None or self.is_full(mask) or (value, mask) in self._zeroed:
            return value
        kind = vector_type(value)
        return self.plain("vandps", kind, value, self._fitted(mask, kind.element))

    def _noted(self, value: Expr, mask: Expr | None) -> Expr:
        named = self.writer.variable(value)
        self._zeroed.update([(named, mask)] if mask else [])
        return named

    def compared(self, op: str, left: Expr, right: Expr, mask: Expr | None = None, *, quiet: bool = False) -> Expr:
        kind = vector_type(left).element
        result = self.vector(SIGNED[kind.bits])
        if isinstance(kind, Float):
            operands = (self._zeros_outside(mask, one) for one in (left, right))
            found = self.plain(f"vcmp{suffix(kind)}", result, *operands, immediate=_REAL_TESTS[op] + _QUIET * quiet)
        else:
            found = Binary(op, left, right, result)
        found = self.resized(found, self._element)
        return self.logical("&", found, mask) if mask else found

    def blend(self, mask: Expr, then: Expr, otherwise: Expr) -> Expr:
        kind = vector_type(then)
        if self.is_full(mask):
            return then
        return self.plain("vblendvps", kind, otherwise, then, self._fitted(mask, kind.element))

    def real(self, name: str, kind: Scalar, mask: Expr | None, *operands: Expr, immediate: int | None = None) -> Expr:
        # Zero times a finite constant is zero too.
        is_scaled = name.startswith("vmul") and not all(map(_is_finite_literal, operands))
        safe = [one if is_scaled and _is_finite_literal(one) else self._zeros_outside(mask, one) for one in operands]
        if mask and name.startswith("vdiv"):
            safe[1] = self.blend(mask, operands[1], self.constant(1, kind))
        return self._noted(self.plain(name, self.vector(kind), *safe, immediate=immediate), mask)

    def load(self, address: Expr, kind: Scalar, register: Scalar, mask: Expr) -> Expr:
        writer, place = self.writer, place_of(address, self.vector(kind))
        if kind.bits >= 32 and self.is_full(mask):
            return bits_as(place, self.vector(register))
        if kind.bits >= 32:
            loaded = Primitive("masked_load", (place, self.constant(0, kind), self._fitted(mask, kind)), place.type)
            return self._noted(bits_as(loaded, self.vector(register)), mask)
        assert isinstance(kind, Int) and isinstance(register, Int)
        result = writer.variable(self.constant(0, register))
        with writer.apart() as whole:
            name = f"vpmov{'s' if kind.signed else 'z'}x{_LETTERS[kind.bits]}d"
            writer.assign(result, instruction(name, result.type, (place,), "xm"))
        with writer.apart() as each:
            steps = self.constants(range(self.lanes), INT)
            writer.assign(result, self.loaded_by_lanes(address, steps, kind.bits // 8, kind, register, mask))
        self.if_full(mask, whole, each)
        return result

    def store(self, address: Expr, kind: Scalar, value: Expr, mask: Expr) -> None:
        writer, value = self.writer, self.writer.named(value)
        with writer.apart() as whole:
            stored = self._narrowed(value, kind) if isinstance(kind, Int) and kind.bits < 32 else value
            writer.assign(place_of(address, stored.type), stored)
        # A masked store takes many times as long on AMD's processors.
        with writer.apart() as some, writer.branch(self.bits(mask)):
            if kind.bits < 32:
                offsets = self.constants([lane * kind.bits // 8 for lane in range(self.lanes)], INT)
                self.scatter(address, offsets, kind, value, mask)
            else:
                masked = Primitive("where", (self._fitted(mask, kind), value), value.type)
                writer.assign(place_of(address, value.type), masked)
        self.if_full(mask, whole, some)

    def gather(self, base: Expr, index: Expr, scale: int, kind: Scalar, mask: Expr) -> Expr:
        index_bits, integers = vector_type(index).element.bits, self.vector(SIGNED[kind.bits])
        is_whole = self.lanes * max(index_bits, kind.bits) == 256
        if self.unit.target.compiler == "clang":
            name = f"{_LETTERS[index_bits]}_{_LETTERS[kind.bits]}{'256' * is_whole}"
        else:
            name = f"{'div' if index_bits == 64 else 'siv'}{self.lanes}{'di' if kind.bits == 64 else 'si'}"
            name += "256" * (index_bits > kind.bits)
        element = INDEX if kind.bits == 64 else INT
        operands = (self.constant(0, element), Cast(base, _ADDRESS), self.as_integers(index), self._fitted(mask, kind))
        loaded = Call(f"ia32_gather{name}", (*operands, number(scale, INT)), integers)
        return self._noted(bits_as(loaded, self.vector(kind)), mask)


def _is_finite_literal(value: Expr) -> bool:
    return isinstance(value, Primitive) and value.op == "splat" and is_finite_constant(value.operands[0])


def instructions_for(writer: Writer, unit: VectorUnit, lanes: int, widths: Sequence[int]) -> Instructions:
    """`widths` are the bits of the values that masks select or come from. AVX2's masks get the commoner width."""
    if unit.name == "avx512":
        return Avx512(writer, unit, lanes)
    return Avx2(writer, unit, lanes, 64 if lanes == 4 and 2 * widths.count(64) >= len(widths) else 32)
