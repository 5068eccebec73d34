"""These functions find the statements and loops that a directive names, and build directives from them.

Those that look something up raise `Inapplicable`, with a message for the plan's author, if it is not there.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Mapping

from pace.ir.effects import in_order
from pace.ir.expr import reads, symbols, writes
from pace.ir.poly import Poly, poly
from pace.ir.types import Symbol
from pace.pao.model.schedule import Leaf, Loop, Path, Tree, leaves, paths
from pace.plan.model import Amount, Directive, Subject


class Inapplicable(Exception):
    """This exception says that a directive does not fit the schedule to which it is applied."""


def find(tree: Tree, *names: str) -> list[tuple[Leaf, Path]]:
    """Returns the leaf of each name or, once its statement is split, its pieces, each with its path."""
    by_name: dict[str, list[tuple[Leaf, Path]]] = {}
    for leaf, path in paths(tree):
        name = leaf.name
        while name:
            by_name.setdefault(name, []).append((leaf, path))
            name = name.rpartition(".")[0]
    found = []
    for name in names:
        if name not in by_name:
            raise Inapplicable(
                f"there is no statement {name}; there are: {', '.join(one.name for one in leaves(tree))}"
            )
        found += by_name[name]
    return found


def chosen(tree: Tree, directive: Directive) -> list[Leaf]:
    """Returns the leaves that the directive names."""
    return [leaf for leaf, _ in find(tree, *directive.statements)]


def path_to(tree: Tree, directive: Directive, loop: str) -> Path:
    """Returns the path down to the named loop, which must enclose all of the directive's statements."""
    return _path_to(find(tree, *directive.statements), loop)


def _path_to(placed: Iterable[tuple[Leaf, Path]], loop: str) -> Path:
    found: dict[int, Path] = {}
    for leaf, path in placed:
        around = [node.counter.name for node in path]
        if loop not in around:
            raise Inapplicable(f"{leaf.name} is in no loop {loop}; its loops are: {', '.join(around) or 'none'}")
        depth = around.index(loop)
        found.setdefault(id(path[depth]), path[: depth + 1])
    first, *others = found.values()
    if others:
        raise Inapplicable(f"the statements are in different loops {loop}")
    return first


def named_loops(tree: Tree, directive: Directive, *, amounts: bool) -> list[tuple[Path, Amount]]:
    """Returns the path to each loop of the directive, with its value. `amounts` says whether values are required."""
    names = [name for name, _ in directive.loops]
    if not names or len(set(names)) < len(names):
        raise Inapplicable("it must name one loop or more, each once")
    if any((amount is not None) != amounts for _, amount in directive.loops):
        raise Inapplicable("each loop needs a value, as in i=4" if amounts else "its loops take no values")
    placed = find(tree, *directive.statements)
    return [(_path_to(placed, name), amount or Amount()) for name, amount in directive.loops]


def only_loop(tree: Tree, directive: Directive, *, amounts: bool) -> tuple[Path, Amount]:
    found = named_loops(tree, directive, amounts=amounts)
    if len(found) != 1:
        raise Inapplicable("it takes one loop")
    return found[0]


def perfect_band(found: Iterable[Path]) -> tuple[Path, Path]:
    """Returns the path to the outermost of these loops, and the perfect band from there to the innermost."""
    by_depth = sorted(found, key=len)
    band = by_depth[-1][len(by_depth[0]) - 1 :]
    for loop in band[:-1]:
        if len(loop.body) > 1:
            raise Inapplicable(f"loop {loop.name} holds more than the next loop; distribute or fuse first")
    return by_depth[0], band


def number(amount: Amount, least: int, most: int) -> int:
    if amount.terms or not least <= amount.constant <= most:
        raise Inapplicable(f"{amount} is not a number from {least} to {most}")
    return amount.constant


def value_of(amount: Amount, visible: Iterable[Loop], parameters: Iterable[Symbol] = ()) -> Poly:
    """Returns a plan's amount as an affine function of the counters of the `visible` loops, and of these parameters."""
    counters = {one.name: one for one in parameters} | {loop.name: loop.counter for loop in visible}
    total = poly(amount.constant)
    for name, factor in amount.terms:
        if name not in counters:
            raise Inapplicable(f"{name} is not among the loops that it may use: {', '.join(counters) or 'none'}")
        total += poly(counters[name]) * factor
    if any(abs(factor) > 1 << 16 for factor in total.terms.values()):
        raise Inapplicable(f"the numbers in {amount} must be at most {1 << 16}")
    return total


def parameters_of(leaf: Leaf) -> list[Symbol]:
    """Returns the parameters in the leaf's subscripts that a plan can tell by their names."""
    used = frozenset().union(*map(symbols, reads(leaf.body) + writes(leaf.body)))
    used -= {subscript.symbol for subscript in leaf.statement.data_subscripts}
    names = Counter(one.name for one in used | leaf.trips.keys())
    plain = (one for one in in_order(used - leaf.trips.keys()) if one.name.isascii() and one.name.isidentifier())
    return [one for one in plain if names[one.name] == 1]


def amount_of(value: Poly | int) -> Amount:
    """Returns an affine function of counters as a plan writes it."""
    terms = [(monomial[0], factor) for monomial, factor in poly(value).ordered_terms() if monomial]
    return Amount(poly(value).constant, tuple((atom.name, f) for atom, f in terms if isinstance(atom, Symbol)))


def directive(
    verb: str,
    group: Iterable[Leaf],
    loops: Mapping[Symbol, Poly | int] | Iterable[Symbol],
    inside: str = "",
    note: str = "",
) -> Directive:
    """Builds the directive that applies `verb` to these leaves and loops. A mapping gives each loop a value."""
    values = loops if isinstance(loops, Mapping) else {}
    named = tuple((counter.name, amount_of(values[counter]) if values else None) for counter in loops)
    return Directive(verb, (tuple(Subject(leaf.name) for leaf in group),), named, inside, note=note)
