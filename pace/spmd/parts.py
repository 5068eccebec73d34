"""This module writes the phases that run for one lane at a time."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from itertools import groupby

from pace.ir.expr import Call, Cast, Expr, Var
from pace.ir.loops import Branch
from pace.ir.types import INDEX, INT
from pace.spmd.graph import CONDITION, UNSIGNED, Node, Variance, ancestors, is_within
from pace.spmd.instructions import Instructions
from pace.spmd.iteration import Carried
from pace.spmd.phases import Part
from pace.spmd.writer import address_of, binary, cast, lane_of, number, place_of, scalar_form, scalar_type
from pace.tao.vectorize.exceptions import prevent_speculation


class ScalarPhases:
    """`values` has the nodes of the vector phase, and `variables` the carried variables."""

    def __init__(
        self, isa: Instructions, values: Mapping[Node, Expr], variables: Mapping[Carried, Var], iteration: Var
    ) -> None:
        self.isa, self.writer, self.values, self.variables, self.iteration = (
            isa,
            isa.writer,
            values,
            variables,
            iteration,
        )

    def head(self, part: Part) -> tuple[dict[Node, Expr], dict[Carried, Var]]:
        """Returns the vectors of what the variables hold in each lane, and what they will hold after the group."""
        writer = self.writer
        vectors = {one.node: writer.variable(self.isa.constant(0, one.node.type)) for one in part.carried}
        ahead = {one: writer.variable(self.variables[one], "ahead") for one in part.carried}
        with writer.for_each_lane(self.isa.bits(self.values[part.mask])) as lane:
            for one in part.carried:
                writer.assign(lane_of(vectors[one.node], lane), ahead[one])
            self._lane(part, lane, {}, ahead)
        return {node: writer.variable(vector) for node, vector in vectors.items()}, ahead

    def tail(self, part: Part) -> None:
        bits = self.writer.named(self.isa.bits(self.values[part.filter or part.mask]))
        with self._spilled(part, bits) as spilled:
            if part.filter:
                bits = binary(
                    "&",
                    self.isa.bits(self.values[part.mask]),
                    binary("|", bits, binary("-", number(0, UNSIGNED), bits)),
                )
            with self.writer.for_each_lane(bits) as lane:
                self._lane(part, lane, spilled, self.variables)

    def final(self, part: Part) -> None:
        bits = self.writer.named(self.isa.bits(self.values[part.mask]))
        with self._spilled(part, bits) as spilled:
            highest = Cast(binary("^", Call("clz", (bits,), INT), 31), INDEX)
            self._lane(part, self.writer.variable(highest, "lane"), spilled, self.variables)

    def _known(self, part: Part) -> dict[Node, Expr]:
        """Returns the conditions whose values follow from the part's mask."""
        known: dict[Node, Expr] = {}
        for predicate in ancestors(part.mask):
            for node in (predicate, *predicate.operands[1 : 2 * (predicate.op == "when")]):
                known[node] = number(1, INT)
                known.update({node.operands[0]: number(0, INT)} if node.op == "not" else {})
        return known

    @contextmanager
    def _spilled(self, part: Part, bits: Expr) -> Iterator[dict[Node, Var]]:
        """Opens the branch in which some lane runs, and copies the vectors that the part reads to memory."""
        known = self._known(part)
        read = sorted(
            (n for n in part.inputs - known.keys() if n.variance is Variance.VARYING), key=lambda n: n.symbol.serial
        )
        with self.writer.branch(bits):
            copies = (self.isa.bits(self.values[n]) if n.type == CONDITION else self.values[n] for n in read)
            yield {node: self.writer.variable(copy, "each") for node, copy in zip(read, copies, strict=True)}

    def _lane(self, part: Part, lane: Var, spilled: Mapping[Node, Var], variables: Mapping[Carried, Var]) -> None:
        writer, own = self.writer, self._known(part)
        own |= {one.node: variables[one] for one in part.carried}

        def value(node: Node) -> Expr:
            if node in own or node not in spilled:
                return own.get(node) or self.values[node]
            if node.type == CONDITION:
                return cast(binary("&", binary(">>", spilled[node], lane), 1), INT)
            return lane_of(spilled[node], lane)

        guard: Node | None = None

        def guard_of(node: Node) -> Node | None:
            """An operation without a mask joins the branch before it, if it belongs there."""
            nonlocal guard
            guard = node.mask or (guard if guard and is_within(node.region, guard) else None)
            return guard

        with writer.apart() as code:
            iteration = binary("+", self.iteration, lane)
            for mask, group in groupby([node for node in part.nodes if node not in own], guard_of):
                nodes, is_certain = list(group), mask is None or value(mask) == number(1, INT)
                for node in (one for one in nodes if one.op != "store" and not is_certain):
                    own[node] = writer.variable(cast(number(0, INT), scalar_type(node)))
                with writer.apart() as inside:
                    for node in nodes:
                        self._node(node, [value(one) for one in node.operands], iteration, own)
                writer.code += inside if is_certain or not mask else [Branch(value(mask), tuple(inside))]
            ends = [writer.variable(value(one.end), "next") for one in part.carried]
            for one, end in zip(part.carried, ends, strict=True):
                writer.assign(variables[one], end)
        writer.code += prevent_speculation(tuple(code), self.isa.unit)

    def _node(self, node: Node, operands: list[Expr], iteration: Expr, own: dict[Node, Expr]) -> None:
        if node.op == "store":
            address = address_of(node.detail, operands[0], operands[1], iteration)
            self.writer.assign(place_of(address, node.detail.type), cast(operands[2], node.detail.type))
        elif isinstance(variable := own.get(node), Var):
            self.writer.assign(variable, scalar_form(node, operands, iteration))
        else:
            own[node] = self.writer.variable(scalar_form(node, operands, iteration))
