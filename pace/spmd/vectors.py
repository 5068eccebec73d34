"""This module writes the vector phase. A costly branch is skipped if no lane takes it."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Collection, Sequence
from itertools import takewhile

from pace.ir.expr import COMPARISONS, Expr, Unary, Var
from pace.ir.loops import Branch, Goto
from pace.ir.types import INT, Float, Int, Symbol
from pace.spmd.accesses import Accesses
from pace.spmd.arithmetic import Arithmetic
from pace.spmd.graph import CONDITION, Node, Variance, ancestors, is_within
from pace.spmd.instructions import Avx2, Instructions, bits_as, lanewise
from pace.spmd.prices import Prices
from pace.spmd.records import Record, is_uniform_branch, records
from pace.spmd.writer import cast, number, scalar_form, scalar_type, unsigned
from pace.tao.vectors import opaque


class VectorPhase:
    """`values` has each node that is computed so far: a scalar, or a vector or a mask if the node varies."""

    def __init__(
        self, isa: Instructions, values: dict[Node, Expr], iteration: Var, lanes: Expr, prices: Prices
    ) -> None:
        """The group starts at this `iteration`, and has this many `lanes`."""
        self.isa, self.writer, self.values, self.iteration, self.lanes = isa, isa.writer, values, iteration, lanes
        self.arithmetic, self.prices = Arithmetic(isa), prices
        self.accesses = Accesses(isa, values.__getitem__, self.vector, iteration)
        self._users: dict[Node, set[Node | None]] = defaultdict(set)
        self._records: dict[Node, Record] = {}
        #: Checks that differ only in their offsets are made as one.
        self._checks: dict[object, list[Node]] = defaultdict(list)
        #: These nodes have a variable before they are computed, because code outside their branch reads them.
        self._declared: dict[Node, Var] = {}

    def vector(self, node: Node) -> Expr:
        if node.variance is Variance.VARYING:
            return self.values[node]
        return (self.isa.uniform if node.type == CONDITION else self.isa.splat)(self.values[node])

    def write(self, nodes: Sequence[Node], root: Node, later: Collection[Node], *, may_move_loads: bool) -> None:
        """Writes the nodes, of which the `later` ones are read by other phases."""
        for node in nodes:
            for used in (*node.inputs, *([node.detail] if node.op == "capture" else ())):
                self._users[used].add(node)
        for node in later:
            self._users[node].add(None)
        movable = (n for n in nodes if n.op == "store" or (n.op == "load" and may_move_loads))
        self._records = records(movable, by_lanes=isinstance(self.isa, Avx2))
        for node in (one for one in nodes if one.op == "check"):
            self._checks[_kind_of_check(node)].append(node)
        ordered = dict.fromkeys(one for node in nodes for one in self._records.get(node, [node]))
        self._run(list(ordered), root)

    def _run(self, nodes: Sequence[Node], under: Node) -> None:
        at = 0
        while at < len(nodes):
            node = nodes[at]
            below = list(takewhile(lambda one: one is not under, ancestors(node.region)))
            branch = next((one for one in reversed(below) if one in self.values), None)
            if node.op == "loop" and not branch:
                inside = list(takewhile(lambda one: is_within(one.region, node), nodes[at + 1 :]))  # noqa: B023
                self._loop(node, inside)
                at += 1 + len(inside)
            elif branch:
                inside = list(takewhile(lambda one: is_within(one.region, branch), nodes[at:]))  # noqa: B023
                self._branch(branch, inside)
                at += len(inside)
            else:
                self._node(node)
                at += 1

    def _declare_escaping(self, nodes: Sequence[Node]) -> None:
        inside = set(nodes)
        for node in nodes:
            if node not in self._declared and not inside.issuperset(self._users[node]):
                self._declared[node] = self.writer.variable(self._zero(node))

    def _zero(self, node: Node) -> Expr:
        if node.variance is not Variance.VARYING:
            return cast(number(0, INT), scalar_type(node))
        return self.isa.uniform(number(0, INT)) if node.type == CONDITION else self.isa.constant(0, node.type)

    def _branch(self, predicate: Node, nodes: Sequence[Node]) -> None:
        if is_uniform_branch(predicate):
            # Inside a uniform branch, the lanes are those around it.
            outer, test, own = *predicate.operands, self.values[predicate]
            self._declare_escaping(nodes)
            self.values[predicate] = self.values[outer]
            with self.writer.branch(self.values[test]):
                self._run(nodes, predicate)
            self.values[predicate] = own
            return None
        if not self.prices.is_worth_skipping(nodes):
            return self._run(nodes, predicate)
        self._declare_escaping(nodes)
        with self.writer.branch(self.isa.bits(self.values[predicate])):
            return self._run(nodes, predicate)

    def _define(self, node: Node, value: Expr, *, is_reassigned: bool = False) -> None:
        if node in self._declared:
            self.writer.assign(self._declared[node], value)
            self.values[node] = self._declared[node]
        elif not is_reassigned and (
            self.isa.is_full(value) or (isinstance(value, Var) and value not in self._changing)
        ):
            self.values[node] = value
        else:
            self.values[node] = self.writer.variable(value, "mask" if node.type == CONDITION else "v")

    @property
    def _changing(self) -> list[Expr]:
        return [value for node, value in self.values.items() if node.op in ("phi", "loop", "result")]

    def _as(self, like: Node, node: Node) -> Expr:
        return self.vector(node) if like.variance is Variance.VARYING else self.values[node]

    def _loop(self, loop: Node, nodes: Sequence[Node]) -> None:
        writer, phis = self.writer, [node for node in nodes if node.op == "phi" and node.region is loop]
        self._declare_escaping([loop, *nodes])
        with writer.branch(self.isa.bits(self.vector(loop.operands[0]))):
            for node in (loop, *phis):
                self._define(
                    node, self._as(node, node.operands[0]), is_reassigned=node is not loop or loop.following is not loop
                )
            with writer.branch(number(1, INT), repeats=True):
                self._run([node for node in nodes if node not in phis], loop)
                moving = [(n, n.following) for n in (loop, *phis) if n.following and n.following is not n]
                nexts = [writer.variable(self._as(node, following), "next") for node, following in moving]
                for (node, _), value in zip(moving, nexts, strict=True):
                    self._assign(node, value)

    def _assign(self, node: Node, value: Expr) -> None:
        variable = self.values[node]
        assert isinstance(variable, Var)
        self.writer.assign(variable, value)

    def _node(self, node: Node) -> None:
        isa, writer = self.isa, self.writer
        if node in self.values:
            return
        mask = self.vector(node.mask) if node.mask else None
        match node.op:
            case "exit":
                writer.stop_if(isa.bits(self.vector(node.operands[0])))
            case "give_up":
                assert mask
                writer.stop_if(isa.bits(isa.logical("&", mask, self.vector(node.operands[0]))))
            case "while":
                (test,) = node.operands
                goes_on = isa.bits(self.values[test]) if test.variance is Variance.VARYING else self.values[test]
                writer.code.append(Branch(Unary("!", goes_on, INT), (Goto(None),)))
            case "result":
                self._define(node, self.vector(node.operands[0]), is_reassigned=True)
            case "capture":
                self._assign(node.detail, self._captured(node))
            case "check":
                assert mask
                if alike := [one.detail.access for one in self._checks[_kind_of_check(node)]]:
                    first = min(self._checks.pop(_kind_of_check(node)), key=lambda one: one.detail.access.offset)
                    size = max(one.offset + one.bytes for one in alike) - first.detail.access.offset
                    self.accesses.check(first, size, mask, self.lanes)
            case _ if node.variance is not Variance.VARYING:
                self._uniform(node, mask)
            case "load":
                assert mask
                record = self._records.get(node, [node])
                for member, value in zip(record, self.accesses.loaded(record, mask), strict=True):
                    self._define(member, value)
            case "store":
                assert mask
                self.accesses.store(record := self._records.get(node, [node]), mask)
                self.values.update(dict.fromkeys(record, Var(Symbol("stored"))))
            case _:
                self._define(node, self._varying(node, mask))

    def _captured(self, capture: Node) -> Expr:
        isa, (mask, then, otherwise) = self.isa, map(self.vector, (*capture.operands, capture.detail))
        if capture.type != CONDITION:
            return isa.blend(mask, then, otherwise)
        return isa.logical("|", isa.logical("&", mask, then), isa.logical("&", otherwise, isa.inverted(mask)))

    def _uniform(self, node: Node, mask: Expr | None) -> None:
        value = scalar_form(node, [self.values[one] for one in node.operands], self.iteration)
        if not mask:
            return self._define(node, value)
        self._define(node, self._zero(node), is_reassigned=True)
        with self.writer.branch(self.isa.bits(mask)):
            return self._assign(node, value)

    def _varying(self, node: Node, mask: Expr | None) -> Expr:
        isa = self.isa
        if node.op == "induction":
            assert isinstance(node.type, Int)
            scalars, modular = [self.values[one] for one in node.operands], unsigned(node.type)
            start, step = cast(scalar_form(node, scalars, self.iteration), modular), cast(scalars[1], modular)
            ahead = lanewise("*", isa.constants(range(isa.lanes), modular), isa.splat(step))
            return bits_as(lanewise("+", isa.splat(start), ahead), isa.vector(node.type))
        operands = list(map(self.vector, node.operands))
        if (jump := _jump_before(node)) and all(_jump_before(one) is not jump for one in node.operands):
            # Its mask does not keep the native compiler from moving it out of the branch, and no operand does.
            at = max(range(len(operands)), key=lambda at: node.operands[at].variance)
            operands[at] = self.writer.variable(opaque(operands[at], isa.unit, pinned=True))
        if node.op == "not":
            return isa.inverted(operands[0])
        if node.op not in ("when", "and", "either", "or"):
            return self.arithmetic.value(node, operands, mask)
        first, second = node.operands
        if node.op == "when" and second.op in COMPARISONS and second.mask is first:
            return operands[1]
        if second.op == "not" and second.variance is Variance.VARYING:
            operands[1] = isa.inverted(self.vector(second.operands[0]))
        return isa.logical("&" if node.op in ("when", "and") else "|", *operands)


def _jump_before(node: Node) -> Node | None:
    """Returns the innermost uniform branch or loop around a floating-point operation of the vector phase."""
    is_real = any(isinstance(one.type, Float) for one in (node, *node.operands)) and node.variance is Variance.VARYING
    jumps = (
        one for one in ancestors(node.mask) if is_uniform_branch(one) or (one.op == "loop" and one.following is one)
    )
    return next(jumps, None) if is_real else None


def _kind_of_check(check: Node) -> object:
    return check.operands, check.mask, check.detail.access.scale, check.detail[1:]
