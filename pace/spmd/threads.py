"""Under `--pace-parallel`, this module shares a loop whose iterations are independent among threads.

Each thread runs chunks of iterations. A chunk may stop early, as when a check finds that a gather reads what the loop
writes. Other chunks have then run out of their turn, so the loop's output is saved first, and put back in that case.
"""

from __future__ import annotations

from math import ceil
from typing import NamedTuple

from pace.ir.expr import AddressOf, Call, Cast, Expr, Load, Unary, Var
from pace.ir.loops import THREADS, Branch, CallStatement, Code, For, Goto, Return, nodes
from pace.ir.poly import poly
from pace.ir.types import INDEX, INT, VOID, Float, Int, Pointer, Symbol
from pace.spmd.forms import step_of
from pace.spmd.graph import WORD, Node
from pace.spmd.kernel import Kernel
from pace.spmd.legality import is_parallel
from pace.spmd.loop import VectorLoop
from pace.spmd.overlap import MOST_LANES
from pace.spmd.writer import address_of, binary, cast, number
from pace.tao.emit.printer import CFunction
from pace.tao.isa import VectorUnit, vector_unit

#: Each thread gets this many chunks in turn, so that iterations of unequal cost are spread.
_CHUNKS = 8
_ADDRESS = Pointer(VOID)


class Team(NamedTuple):
    """The threads run vector code for this unit or, if it is None, scalar code."""

    unit: VectorUnit | None
    least_count: int
    #: This is the plan's limit on the threads, or 0.
    most: int


def _outputs(loop: VectorLoop) -> list[Node] | None:
    """Returns the first store of each array, or None unless the loop stores every byte from there to its end."""
    streams: dict[object, list[Node]] = {}
    for store in loop.phases.stores:
        streams.setdefault(store.detail.address.varying, []).append(store)
    for stores in streams.values():
        stores.sort(key=lambda store: store.detail.offset)
        size = stores[-1].detail.offset + stores[-1].detail.bytes - stores[0].detail.offset
        is_dense = step_of(stores[0].detail.address) == poly(size) and size == sum(one.detail.bytes for one in stores)
        if not is_dense or any(store.mask is not loop.iteration.graph.root for store in stores):
            return None
    return [stores[0] for stores in streams.values()]


def _may_stop(node: Node) -> bool:
    is_truncation = node.op == "cast" and isinstance(node.type, Int) and isinstance(node.operands[0].type, Float)
    is_unsigned = is_truncation and isinstance(node.type, Int) and not node.type.signed
    is_call = node.op == "call" and not node.detail.startswith(("fabs", "copysign", "floor", "ceil", "trunc"))
    return node.op in ("check", "give_up") or is_unsigned or is_call or (node.op == "load" and bool(node.detail.scale))


def team_for(loop: VectorLoop, unit: VectorUnit, cycles: float, most: int, *, in_vectors: bool) -> Team | None:
    """Returns None if the loop cannot have threads. An iteration takes so many `cycles`; if 0, any length pays."""
    if not is_parallel(*loop) or (any(map(_may_stop, loop.phases.vector)) and _outputs(loop) is None):
        return None
    if not in_vectors and any(node.op == "call" and node.detail.startswith("fm") for node in loop.phases.vector):
        return None  # The native compiler might swap the operands of `fmin`.
    machine = unit.machine
    needed = machine.costs.parallel_work_ratio * (machine.fork_cycles + machine.barrier_cycles)
    return Team(unit if in_vectors else None, max(2 * MOST_LANES, ceil(needed / cycles) if cycles else 0), most)


def functions_of(name: str, loop: VectorLoop, team: Team, unit: VectorUnit) -> list[tuple[CFunction, VectorUnit]]:
    """Returns the function for one chunk, and that which a call site calls as it would the loop's kernel."""
    plain = vector_unit("generic", unit.target, unit.machine)
    chunk = Kernel(loop, unit, None).chunk(f"{name}_chunk", in_vectors=bool(team.unit))
    stops = any(isinstance(node, Goto) and node.label for node in nodes(chunk.body))
    outputs = _outputs(loop) if stops else []
    assert outputs is not None
    return [(chunk, team.unit or plain), (_Leader(loop, unit, None).shared(name, chunk, team, outputs), plain)]


class _Leader(Kernel):
    """The leader makes the loop's tests, and starts the threads."""

    def shared(self, name: str, chunk: CFunction, team: Team, outputs: list[Node]) -> CFunction:
        writer, inputs = self.writer, self.inputs()
        offered: Expr = Call(".offered_threads", (), INDEX)
        offered = Call(".min", (offered, number(team.most)), INDEX) if team.most else offered
        writer.assign(Var(THREADS), Call(".usable_threads", (offered,), INDEX))
        self._return_if(binary("<", Var(THREADS), 2))
        self.prelude()
        total = writer.variable(binary("&", self.count, -MOST_LANES), "total")
        chunks = writer.variable(binary("*", Var(THREADS), _CHUNKS), "chunks")
        length = writer.variable(binary("+", binary("|", binary("/", total, chunks), MOST_LANES - 1), 1), "length")
        block, copies = self._save(outputs, total)
        has_stopped = writer.variable(number(0, INT), "has_stopped")
        flag = Load(writer.variable(AddressOf(has_stopped.symbol, Pointer(INT)), "flag"), INT)
        with writer.apart() as body:
            counter = Var(Symbol("chunk"))
            first = writer.variable(Call(".min", (binary("*", counter, length), total), INDEX), "first")
            end = writer.variable(Call(".min", (binary("+", first, length), total), INDEX), "end")
            reached = Call(f".{chunk.name}", (first, end, self.count, *map(Var, inputs)), INDEX)
            with writer.branch(binary("!=", reached, end), unlikely=True):
                writer.assign(flag, number(1, INT))
        writer.code.append(For(counter.symbol, poly(0), poly(chunks.symbol) - 1, tuple(body), parallel="static, 1"))
        with writer.branch(flag, unlikely=True):
            writer.code += (_copy(place, copy, size) for place, copy, size in copies)
            writer.assign(total, number(0))
        writer.code += [CallStatement(Call(".release", (block,), VOID))] if block else []
        code: Code = (*writer.code, Return(total))
        return CFunction(name, INDEX, (self.count.symbol, *inputs), code, True, aliases=True)

    def _return_if(self, condition: Expr) -> None:
        self.writer.code.append(Branch(condition, (Return(number(0)),)))

    def _save(self, outputs: list[Node], total: Var) -> tuple[Var | None, list[tuple[Expr, Expr, Expr]]]:
        """Returns a block of memory, and each output's address, copy and size."""
        if not outputs:
            return None, []
        writer, strides = self.writer, [step_of(store.detail.address).constant for store in outputs]
        block = writer.variable(
            Call(".allocate", (binary("+", binary("*", total, sum(strides)), 64),), _ADDRESS), "block"
        )
        self._return_if(Unary("!", block, INT))
        start, copies = cast(Call(".align", (block,), _ADDRESS), WORD), []
        for at, (store, stride) in enumerate(zip(outputs, strides, strict=True)):
            place = address_of(store.detail, self.values[store.operands[0]], number(0, WORD), total)
            copy = binary("+", start, cast(binary("*", total, sum(strides[:at])), WORD))
            copies.append((place, copy, binary("*", total, stride)))
        writer.code += (_copy(copy, place, size) for place, copy, size in copies)
        return block, copies


def _copy(to: Expr, source: Expr, size: Expr) -> CallStatement:
    return CallStatement(Call("memcpy", (Cast(to, _ADDRESS), Cast(source, _ADDRESS), size), VOID))
