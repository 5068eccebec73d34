"""This module writes one iteration as scalar code, for a loop that gains from threads but not from vectors."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import groupby, takewhile

from pace.ir.expr import Expr, Unary, Var
from pace.ir.loops import Branch, Goto
from pace.ir.types import INDEX, INT
from pace.spmd.graph import Node, is_within
from pace.spmd.writer import Writer, address_of, binary, cast, number, place_of, scalar_form, scalar_type


class ScalarIteration:
    """A predicate is an `int`. A value that its branch has not computed is stale, and no live code depends on it."""

    def __init__(self, writer: Writer, values: dict[Node, Expr], iteration: Var) -> None:
        self.writer, self.values, self.iteration = writer, values, iteration

    def write(self, nodes: Sequence[Node]) -> None:
        at = 0
        while at < len(nodes):
            if (first := nodes[at]).op == "loop":
                own = [first, *takewhile(lambda one: is_within(one.region, first), nodes[at + 1 :])]
                self._loop(own)
            else:
                own = list(takewhile(lambda one: one.op != "loop", nodes[at:]))
                self._straight(own)
            at += len(own)

    def _straight(self, nodes: Sequence[Node]) -> None:
        for mask, group in groupby(nodes, lambda node: node.mask):
            with self.writer.apart() as code:
                for node in group:
                    self._node(node)
            self.writer.code += [Branch(self.values[mask], tuple(code))] if mask and mask.op != "lanes" else code

    def _assign(self, node: Node, value: Expr) -> None:
        variable = self.values[node]
        assert isinstance(variable, Var)
        self.writer.assign(variable, value)

    def _loop(self, nodes: Sequence[Node]) -> None:
        writer, (loop, *inside) = self.writer, nodes
        moving = [loop, *(node for node in inside if node.op == "phi" and node.region is loop)]
        self.values |= {node: writer.variable(self.values[node.operands[0]]) for node in moving}
        with writer.branch(self.values[loop], repeats=True):
            self.write([node for node in inside if node not in moving])
            nexts = [writer.variable(self.values[node.following or node], "next") for node in moving]
            for node, value in zip(moving, nexts, strict=True):
                self._assign(node, value)

    def _node(self, node: Node) -> None:
        writer, operands = self.writer, [self.values[one] for one in node.operands]
        match node.op:
            case "while":
                writer.code.append(Branch(Unary("!", operands[0], INT), (Goto(None),)))
            case "capture":
                with writer.branch(operands[0]):
                    self._assign(node.detail, operands[1])
            case "result":
                self.values[node] = writer.variable(cast(operands[0], scalar_type(node)))
            case "store":
                address = address_of(node.detail, operands[0], operands[1], self.iteration)
                writer.assign(place_of(address, node.detail.type), cast(operands[2], node.detail.type))
            case "check":
                self._check(node, operands)
            case "give_up":
                writer.stop_if(operands[0])
            case _:
                self.values[node] = writer.variable(scalar_form(node, operands, self.iteration))

    def _check(self, node: Node, operands: Sequence[Expr]) -> None:
        access, is_window, *_ = node.detail
        at = self.writer.variable(cast(address_of(access, operands[0], operands[1], self.iteration), INDEX), "at")
        for low, high in zip(operands[2::2], operands[3::2], strict=True):
            outside = binary("||", binary("<", at, low), binary(">", at, binary("-", high, access.bytes)))
            meets = binary("&&", binary(">", at, binary("-", low, number(access.bytes))), binary("<", at, high))
            self.writer.stop_if(outside if is_window else meets)
