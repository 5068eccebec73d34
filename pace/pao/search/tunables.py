"""The numbers in a schedule that a tuner may change: tile sizes and register tiles, each within its bounds."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import chain, zip_longest
from math import lcm, prod
from typing import NamedTuple

from pace.pao.cost.estimate import lanes_of
from pace.pao.model.schedule import Leaf, Path, Tree, paths
from pace.pao.search import tiles
from pace.pao.transforms.marks import MAX_COPIES
from pace.pao.transforms.tile import MAX_TILE
from pace.plan.model import Amount, Directive, Subject
from pace.tao.isa import VectorUnit

#: Statements with less than this share of the heaviest one's instances have no knobs of their own.
_LIGHT = 0.1
_MOST_COPIES, _MOST_VECTORS = 16, 8


class Tunable(NamedTuple):
    #: "unroll", "tile", or "register" for a tile that is just as wide as an unrolled loop, and must stay so.
    kind: str
    statement: str
    loop: str
    value: int
    least: int
    most: int
    #: A tile is a multiple of this. For "unroll", the iterations in each copy.
    step: int
    #: The loop's trips at the sample sizes.
    extent: int
    #: The place among the knobs of the "unroll" whose width a tile is a multiple of, or -1.
    follows: int = -1


def tunables_of(tree: Tree, unit: VectorUnit) -> list[Tunable]:
    """Loops of the same name and number change together, as a core and its edges must."""
    placed = sorted(paths(tree), key=lambda pair: -pair[0].weight)
    found: dict[tuple[bool, str, int], Tunable] = {}
    for leaf, path in (pair for pair in placed if pair[0].weight >= _LIGHT * placed[0][0].weight):
        for loop in (loop for loop in path if loop.has_lanes):
            ends = (1, _MOST_VECTORS) if loop.vector else (2, _MOST_COPIES)
            lanes, extent = lanes_of(loop, unit), round(leaf.extent(loop.counter))
            knob = Tunable("unroll", leaf.name, loop.name, loop.unroll, *ends, lanes, extent)
            found.setdefault((False, knob.loop, knob.value), knob)
        for knob in _tile_knobs(leaf, path, list(found.values()), unit):
            found.setdefault((True, knob.loop, knob.value), knob)
    return list(found.values())


def _tile_knobs(leaf: Leaf, path: Path, known: list[Tunable], unit: VectorUnit) -> Iterator[Tunable]:
    """Tile loops are known by their names: once one is skewed into a wavefront, its bounds no longer tell."""
    line, by_name = tiles.least_size(unit.machine, leaf), {loop.name: loop for loop in path}
    for point, _, digits in (name.rpartition("/") for name in by_name):
        if point not in by_name:
            continue
        loop, size = by_name[point], int(digits)
        wanted = ("unroll", loop.name, loop.unroll)
        follows = next((n for n, k in enumerate(known) if loop.has_lanes and (k.kind, k.loop, k.value) == wanted), -1)
        width = loop.unroll * lanes_of(loop, unit) if loop.has_lanes else 1
        step = line if loop.vector or loop.is_innermost else 1
        # The longest side is that of a block one line wide, which still fits the second cache and the TLB.
        most = min(MAX_TILE, tiles.greatest_square(unit.machine, leaf) ** 2 // line)
        kind, least = "register" if size == width else "tile", max(2 * width, step)
        extent = round(prod(leaf.trips[o.counter] for o in path if f"{o.name}/".startswith(f"{point}/")))
        yield Tunable(kind, leaf.name, loop.name, size, min(least, size), max(most, size), step, extent, follows)


def grain(knob: Tunable, knobs: Sequence[Tunable], values: Sequence[int]) -> int:
    """What a tile's size should be a multiple of."""
    return lcm(knob.step, values[knob.follows] * knobs[knob.follows].step) if knob.follows >= 0 else knob.step


def fitted(knobs: Sequence[Tunable], values: Sequence[int]) -> tuple[int, ...]:
    """Within the bounds, and with whole register tiles in each tile. What is as it was stays so."""
    bounded = [min(max(value, knob.least), knob.most) for knob, value in zip(knobs, values, strict=True)]

    def fit(knob: Tunable, value: int) -> int:
        width = bounded[knob.follows] * knobs[knob.follows].step if knob.follows >= 0 else 1
        if knob.kind == "register":
            return width
        is_as_it_was = value == knob.value and (knob.follows < 0 or bounded[knob.follows] == knobs[knob.follows].value)
        if knob.kind == "unroll" or is_as_it_was:
            return value
        step = grain(knob, knobs, bounded)
        return max(round(value / step), -(-2 * width // step)) * step

    return tuple(map(fit, knobs, bounded))


def scaled(knobs: Sequence[Tunable], factors: Mapping[int, float], registers: int) -> tuple[int, ...] | None:
    """The values after those at some places are multiplied. None if the register tile could not fit."""
    values = fitted(knobs, [_times(knob, factors.get(number, 1)) for number, knob in enumerate(knobs)])
    unrolled = [(knob, value) for knob, value in zip(knobs, values, strict=True) if knob.kind == "unroll"]
    for statement in {knob.statement for knob, _ in unrolled}:
        pairs = [(knob.value, value) for knob, value in unrolled if knob.statement == statement]
        before, after = map(prod, zip(*pairs, strict=True))
        if after > max(before, min(MAX_COPIES, registers - 2)):
            return None
    return values


def _times(knob: Tunable, factor: float) -> int:
    """All tiles that span their loop, with some room for a skew, do the same."""
    if knob.kind == "tile" and factor != 1 and knob.value >= knob.extent:
        return knob.value if factor > 1 and knob.value > 1.2 * knob.extent else round(factor * knob.extent)
    return round(knob.value * factor)


def resizings(knobs: Sequence[Tunable], registers: int) -> list[tuple[int, ...]]:
    """Values around the present ones for a learned model to choose from, the likeliest to matter first."""
    rows, vectors, tiles = (
        [n for n, knob in enumerate(knobs) if knob.kind == kind and (kind == "tile" or (knob.least == 1) == is_vector)]
        for kind, is_vector in (("unroll", False), ("unroll", True), ("tile", False))
    )
    shapes = ((1, 2), (2, 1), (0.5, 2), (2, 0.5), (0.5, 1), (1, 0.5), (1, 4), (2, 2), (1.5, 1), (1, 3), (4, 1), (1, 8))
    reshaped = [dict.fromkeys(rows, down) | dict.fromkeys(vectors, across) for down, across in shapes]
    resized = [dict.fromkeys(tiles, 2.0), dict.fromkeys(tiles, 0.5)]
    resized += [{number: factor} for factor in (4, 0.25, 2, 0.5) for number in tiles[::-1]]
    present = tuple(knob.value for knob in knobs)
    series = (dict.fromkeys(scaled(knobs, factors, registers) for factors in some) for some in (reshaped, resized))
    in_turns = chain.from_iterable(zip_longest(*([v for v in some if v and v != present] for some in series)))
    return list(dict.fromkeys(filter(None, in_turns)))


def retuned(directives: Sequence[Directive], knobs: Sequence[Tunable], values: Sequence[int]) -> tuple[Directive, ...]:
    """The directives that the knobs were found in, with other values. They may not be legal."""
    changed = [(knob, value) for knob, value in zip(knobs, values, strict=True) if value != knob.value]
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
        Directive("unroll", ((Subject(knob.statement),),), ((renamed(knob.loop), Amount(value)),))
        for knob, value in changed
        if knob.kind == "unroll" and knob.value == 1
    )
    return (*map(change, directives), *added)
