"""The tunable parameters of a schedule are its tile sizes and unroll factors, each of which has bounds."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from itertools import chain, zip_longest
from math import lcm, prod
from typing import NamedTuple

from pace.pao.cost.estimate import lanes_of
from pace.pao.model.schedule import Leaf, Path, Tree, paths
from pace.pao.search import tiles
from pace.pao.transforms.marks import MAX_COPIES
from pace.pao.transforms.tile import MAX_TILE
from pace.plan.model import Amount, Directive, Subject
from pace.support.records import replace
from pace.tao.isa import VectorUnit

#: Statements with less than this share of the most frequent one's instances have no parameters of their own.
_MINOR_SHARE = 0.1
_MOST_COPIES, _MOST_VECTORS = 16, 8


class Tunable(NamedTuple):
    """A tunable is one number of a schedule, with its present value and its bounds. Profiles store its fields
    in order.
    """

    #: The kind is "unroll", "tile", or "register" for a tile that is as wide as an unrolled loop and must stay so.
    kind: str
    statement: str
    loop: str
    value: int
    least: int
    most: int
    #: A tile is a multiple of this. For "unroll", it is the number of iterations in each copy.
    step: int
    #: This is the loop's trip count at the estimated sizes.
    extent: int
    #: This is the index of the "unroll" parameter whose width a tile is a multiple of, or -1.
    follows: int = -1


def tunables_of(tree: Tree, unit: VectorUnit) -> list[Tunable]:
    """Returns the schedule's parameters. Loops of the same name and value share one, as a core and its
    boundaries must.
    """
    placed = sorted(paths(tree), key=lambda pair: -pair[0].weight)
    found: dict[tuple[bool, str, int], Tunable] = {}
    for leaf, path in (pair for pair in placed if pair[0].weight >= _MINOR_SHARE * placed[0][0].weight):
        for loop in (loop for loop in path if loop.is_in_register_tile):
            ends = (1, _MOST_VECTORS) if loop.vector else (2, _MOST_COPIES)
            lanes, extent = lanes_of(loop, unit), round(leaf.extent(loop.counter))
            tunable = Tunable("unroll", leaf.name, loop.name, loop.unroll, *ends, lanes, extent)
            found.setdefault((False, tunable.loop, tunable.value), tunable)
        for tunable in _tile_tunables(leaf, path, list(found.values()), unit):
            found.setdefault((True, tunable.loop, tunable.value), tunable)
    return list(found.values())


def _tile_tunables(leaf: Leaf, path: Path, known: list[Tunable], unit: VectorUnit) -> Iterator[Tunable]:
    """Finds tile loops by their names, since the bounds of one that is skewed into a wavefront no longer show it."""
    line, by_name = tiles.least_size(unit.machine, leaf), {loop.name: loop for loop in path}
    for point, _, digits in (name.rpartition("/") for name in by_name):
        if point not in by_name:
            continue
        loop, size = by_name[point], int(digits)
        wanted = ("unroll", loop.name, loop.unroll)
        follows = next(
            (n for n, k in enumerate(known) if loop.is_in_register_tile and (k.kind, k.loop, k.value) == wanted), -1
        )
        width = loop.unroll * lanes_of(loop, unit) if loop.is_in_register_tile else 1
        step = line if loop.vector or loop.is_innermost else 1
        # The longest side is that of a block one line wide, which still fits the second cache and the TLB.
        most = min(MAX_TILE, tiles.greatest_square(unit.machine, leaf) ** 2 // line)
        kind, least = "register" if size == width else "tile", max(2 * width, step)
        extent = round(prod(leaf.trips[o.counter] for o in path if f"{o.name}/".startswith(f"{point}/")))
        yield Tunable(kind, leaf.name, loop.name, size, min(least, size), max(most, size), step, extent, follows)


def size_multiple(tunable: Tunable, tunables: Sequence[Tunable], values: Sequence[int]) -> int:
    """Returns what a tile's size should be a multiple of, given the values of all parameters."""
    return (
        lcm(tunable.step, values[tunable.follows] * tunables[tunable.follows].step)
        if tunable.follows >= 0
        else tunable.step
    )


def fitted(tunables: Sequence[Tunable], values: Sequence[int]) -> tuple[int, ...]:
    """Returns the values within their bounds, and with whole register tiles in each tile.

    A value that has not changed stays as it is, unless its register tile has changed.
    """
    bounded = [min(max(value, tunable.least), tunable.most) for tunable, value in zip(tunables, values, strict=True)]

    def fit(tunable: Tunable, value: int) -> int:
        width = bounded[tunable.follows] * tunables[tunable.follows].step if tunable.follows >= 0 else 1
        if tunable.kind == "register":
            return width
        is_as_it_was = value == tunable.value and (
            tunable.follows < 0 or bounded[tunable.follows] == tunables[tunable.follows].value
        )
        if tunable.kind == "unroll" or is_as_it_was:
            return value
        step = size_multiple(tunable, tunables, bounded)
        return max(round(value / step), -(-2 * width // step)) * step

    return tuple(map(fit, tunables, bounded))


def scaled(tunables: Sequence[Tunable], factors: Mapping[int, float], registers: int) -> tuple[int, ...] | None:
    """Multiplies the parameters at some indices, and returns all values, or None if the register tile could not fit."""
    values = fitted(tunables, [_times(tunable, factors.get(number, 1)) for number, tunable in enumerate(tunables)])
    unrolled = [(tunable, value) for tunable, value in zip(tunables, values, strict=True) if tunable.kind == "unroll"]
    for statement in {tunable.statement for tunable, _ in unrolled}:
        pairs = [(tunable.value, value) for tunable, value in unrolled if tunable.statement == statement]
        before, after = map(prod, zip(*pairs, strict=True))
        if after > max(before, min(MAX_COPIES, registers - 2)):
            return None
    return values


def _times(tunable: Tunable, factor: float) -> int:
    """Scales one parameter. All tiles that span their loop, with some room for a skew, count as the same."""
    if tunable.kind == "tile" and factor != 1 and tunable.value >= tunable.extent:
        return tunable.value if factor > 1 and tunable.value > 1.2 * tunable.extent else round(factor * tunable.extent)
    return round(tunable.value * factor)


def resizings(tunables: Sequence[Tunable], registers: int) -> list[tuple[int, ...]]:
    """Returns values around the present ones for a learned model to choose from, the likeliest to matter first."""
    rows, vectors, tiles = (
        [
            n
            for n, tunable in enumerate(tunables)
            if tunable.kind == kind and (kind == "tile" or (tunable.least == 1) == is_vector)
        ]
        for kind, is_vector in (("unroll", False), ("unroll", True), ("tile", False))
    )
    factor_pairs = (
        (1, 2),
        (2, 1),
        (0.5, 2),
        (2, 0.5),
        (0.5, 1),
        (1, 0.5),
        (1, 4),
        (2, 2),
        (1.5, 1),
        (1, 3),
        (4, 1),
        (1, 8),
    )
    unrolled = [dict.fromkeys(rows, down) | dict.fromkeys(vectors, across) for down, across in factor_pairs]
    resized = [dict.fromkeys(tiles, 2.0), dict.fromkeys(tiles, 0.5)]
    resized += [{number: factor} for factor in (4, 0.25, 2, 0.5) for number in tiles[::-1]]
    present = tuple(tunable.value for tunable in tunables)
    series = (dict.fromkeys(scaled(tunables, factors, registers) for factors in some) for some in (unrolled, resized))
    alternating = chain.from_iterable(zip_longest(*([v for v in some if v and v != present] for some in series)))
    return list(dict.fromkeys(filter(None, alternating)))


def retuned(
    directives: Sequence[Directive], tunables: Sequence[Tunable], values: Sequence[int]
) -> tuple[Directive, ...]:
    """Returns the directives in which the parameters were found, with other values. The result may be illegal."""
    changed = [(tunable, value) for tunable, value in zip(tunables, values, strict=True) if value != tunable.value]
    numbers = {("unroll" if k.kind == "unroll" else "tile", k.loop, Amount(k.value)): Amount(v) for k, v in changed}
    names = {f"{k.loop}/{k.value}": f"{k.loop}/{value}" for k, value in changed if k.kind != "unroll"}

    def renamed(name: str) -> str:
        return next((new + name[len(old) :] for old, new in names.items() if f"{name}/".startswith(f"{old}/")), name)

    def amount(old: Amount) -> Amount:
        return Amount(old.constant, tuple((renamed(name), factor) for name, factor in old.terms))

    def change(old: Directive) -> Directive:
        groups = tuple(tuple(Subject(s.name, tuple(map(amount, s.place))) for s in group) for group in old.groups)
        loops = tuple((renamed(n), a and numbers.get((old.verb, n, a), amount(a))) for n, a in old.loops)
        return replace(old, groups=groups, loops=loops, inside=renamed(old.inside))

    # No directive names a factor of 1.
    added = (
        Directive("unroll", ((Subject(tunable.statement),),), ((renamed(tunable.loop), Amount(value)),))
        for tunable, value in changed
        if tunable.kind == "unroll" and tunable.value == 1
    )
    return (*map(change, directives), *added)
