"""Finds the statements and loops that a directive names, and builds directives from them."""

from __future__ import annotations

from collections.abc import Iterable, Mapping

from pace.ir.poly import Poly, poly
from pace.ir.types import Symbol
from pace.pao.model.schedule import Leaf, Loop, Path, Tree, paths
from pace.plan.model import Amount, Directive, Subject


class Inapplicable(Exception):
    """A directive does not fit the schedule that it meets."""


def find(tree: Tree, name: str) -> list[tuple[Leaf, Path]]:
    """The leaf of this name or, once a statement is split, its pieces."""
    found = [(leaf, path) for leaf, path in paths(tree) if f"{leaf.name}.".startswith(f"{name}.")]
    if not found:
        raise Inapplicable(
            f"there is no statement {name}; there are: {', '.join(leaf.name for leaf, _ in paths(tree))}"
        )
    return found


def chosen(tree: Tree, directive: Directive) -> list[Leaf]:
    return [leaf for name in directive.statements for leaf, _ in find(tree, name)]


def path_to(tree: Tree, directive: Directive, loop: str) -> Path:
    """The loops down to the named one, which must enclose all of the directive's statements."""
    found = []
    for name in directive.statements:
        for leaf, path in find(tree, name):
            depth = next((depth for depth, node in enumerate(path) if node.name == loop), None)
            if depth is None:
                around = ", ".join(node.name for node in path) or "none"
                raise Inapplicable(f"{leaf.name} is in no loop {loop}; its loops are: {around}")
            found.append(path[: depth + 1])
    if any(path[-1] is not found[0][-1] for path in found):
        raise Inapplicable(f"the statements are in different loops {loop}")
    return found[0]


def named_loops(tree: Tree, directive: Directive, *, amounts: bool) -> list[tuple[Path, Amount]]:
    names = [name for name, _ in directive.loops]
    if not names or len(set(names)) < len(names):
        raise Inapplicable("it must name one loop or more, each once")
    if any((amount is not None) != amounts for _, amount in directive.loops):
        raise Inapplicable("each loop needs a value, as in i=4" if amounts else "its loops take no values")
    return [(path_to(tree, directive, name), amount or Amount()) for name, amount in directive.loops]


def only_loop(tree: Tree, directive: Directive, *, amounts: bool) -> tuple[Path, Amount]:
    found = named_loops(tree, directive, amounts=amounts)
    if len(found) != 1:
        raise Inapplicable("it takes one loop")
    return found[0]


def perfect_stretch(found: Iterable[Path]) -> tuple[Path, Path]:
    """The path to the outermost of these loops, and the loops from there to the innermost."""
    by_depth = sorted(found, key=len)
    stretch = by_depth[-1][len(by_depth[0]) - 1 :]
    for loop in stretch[:-1]:
        if len(loop.body) > 1:
            raise Inapplicable(f"loop {loop.name} holds more than the next loop; distribute or fuse first")
    return by_depth[0], stretch


def number(amount: Amount, least: int, most: int) -> int:
    if amount.terms or not least <= amount.constant <= most:
        raise Inapplicable(f"{amount} is not a number from {least} to {most}")
    return amount.constant


def value_of(amount: Amount, visible: Iterable[Loop]) -> Poly:
    counters = {loop.name: loop.counter for loop in visible}
    total = poly(amount.constant)
    for name, factor in amount.terms:
        if name not in counters:
            raise Inapplicable(f"{name} is not among the loops that it may use: {', '.join(counters) or 'none'}")
        total += poly(counters[name]) * factor
    if any(abs(factor) > 1 << 16 for factor in total.terms.values()):
        raise Inapplicable(f"the numbers in {amount} must be at most {1 << 16}")
    return total


def amount_of(value: Poly | int) -> Amount:
    terms = [(monomial[0], factor) for monomial, factor in poly(value).ordered_terms() if monomial]
    return Amount(poly(value).constant, tuple((atom.name, f) for atom, f in terms if isinstance(atom, Symbol)))


def directive(
    verb: str,
    group: Iterable[Leaf],
    loops: Mapping[Symbol, Poly | int] | Iterable[Symbol],
    inside: str = "",
    note: str = "",
) -> Directive:
    values = loops if isinstance(loops, Mapping) else {}
    named = tuple((counter.name, amount_of(values[counter]) if values else None) for counter in loops)
    return Directive(verb, (tuple(Subject(leaf.name) for leaf in group),), named, inside, note=note)
