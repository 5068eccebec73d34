"""This module generates random kernels of the kinds that numeric programs have. A seed always gives the same one."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from itertools import product
from random import Random

from pace.learn.corpus.kernel import Kernel, between, dominant
from pace.learn.corpus.writer import SHORT, STEPS, WINDOW, Writer, extents, loop, nest


def _declare(w: Writer, name: str, counters: Sequence[str], *, written: bool = False, of: str = "") -> str:
    w.array(name, *extents(counters), written=written, of=of)
    return w.at(name, *counters)


def _summed(w: Writer, free: Sequence[str], summed: Sequence[str], target: str, term: str, of: str = "") -> str:
    """Writes a reduction: in place and in any order of loops, or through a local that is processed afterwards."""
    w.work = extents([*free, *summed])
    if w.random.random() < 0.45:
        return f"{nest(w.shuffled([*free, *summed]))}{target} += {term};"
    result = w.random.choice(["sum", "sum", f"2 * sum + {target}", "sum > 9 ? sum : 0"])
    return f"{nest(free)}{{ {of or w.element} sum = 0; {nest(summed)}sum += {term}; {target} = {result}; }}"


def _products(w: Writer) -> str:
    shapes = ("ij ik kj", "ij ik kj", "hij hik hkj", "hij hik kj", "hij hjk ik", "ij ikl klj", "hij hk kij")
    c, a, b = map(list, w.random.choice(shapes).split())
    counters = list(dict.fromkeys(c + a + b))
    w.sides(extents(counters), max(map(len, (a, b, c))))
    if w.random.random() < 0.3:
        w.sizes[f"n{w.random.choice(counters)}"] = SHORT
    wide = "" if w.element in ("double", "float") else "int"
    left, right = (_declare(w, n, w.shuffled(s) if w.random.random() < 0.4 else s) for n, s in (("a", a), ("b", b)))
    scale = f" * {_declare(w, 'weight', 'k')}" if w.random.random() < 0.2 else ""
    summed = [counter for counter in counters if counter not in c]
    return _summed(w, c, summed, _declare(w, "c", c, written=True, of=wide), f"{left} * {right}{scale}", wide)


def _triangles(w: Writer) -> str:
    w.sides(["n", "p"], 2)
    w.work, form = ("n", "n", "p"), w.random.randrange(3)
    flipped = w.random.random() < 0.5
    if form:
        for name in "ab":
            w.array(name, *(("p", "n") if flipped else ("n", "p")))
        w.array("c", "n", "n", written=True)
        terms = [w.at(name, *(("k", c) if flipped else (c, "k"))) for name, c in zip("ab", "ij", strict=True)]
        inner = w.shuffled([w.random.choice([loop("j", "i + 1"), loop("j", "n", "i")]), loop("k", "p")])
        return f"{loop('i', 'n')}{''.join(inner)}{w.at('c', 'i', 'j')} += {' * '.join(terms)};"
    w.array("a", "n", "n")
    w.array("b", "n", "p")
    w.array("c", "n", "p", written=True)
    inner = w.shuffled([w.random.choice([loop("k", "i + 1"), loop("k", "n", "i")]), loop("j", "p")])
    term = f"{w.at('a', *('ki' if flipped else 'ik'))} * {w.at('b', 'k', 'j')}"
    return f"{loop('i', 'n')}{''.join(inner)}{w.at('c', 'i', 'j')} += {term};"


def _solves(w: Writer) -> str:
    form, flipped = w.random.randrange(3), w.random.random() < 0.5
    w.sides(["n", "p"] if form == 2 else ["n"], 2)
    w.array("a", "n", "n", fill=dominant, written=form == 1)
    factor, pivot = w.at("a", *("ki" if flipped else "ik")), w.at("a", "i", "i")
    if form == 0:
        w.work = ("n", "n")
        w.array("x", "n", written=True)
        return f"{loop('i', 'n')}{{ {loop('k', 'i')}x[i] -= {factor} * x[k]; x[i] /= {pivot}; }}"
    if form == 1:
        w.work, rest = ("n", "n", "n"), "".join(loop(c, "n", "k + 1") for c in w.shuffled("ij"))
        update = f"{w.at('a', 'i', 'j')} -= {w.at('a', 'i', 'k')} * {w.at('a', 'k', 'j')};"
        scale = f"{loop('j', 'n', 'k + 1')}{w.at('a', *('jk' if flipped else 'kj'))} /= {w.at('a', 'k', 'k')};"
        return f"{loop('k', 'n')}{{ {scale} {rest}{update} }}"
    w.work, step = ("n", "n", "p"), w.random.choice([1, -1])
    w.array("x", *("n", "p")[::step], written=True)
    own, known = (w.at("x", *(counter, "j")[::step]) for counter in "ik")
    outer = "".join(w.shuffled([loop("i", "n"), loop("j", "p")]))
    return f"{outer}{{ {loop('k', 'i')}{own} -= {factor} * {known}; {own} /= {pivot}; }}"


def _matrix_vector(w: Writer) -> str:
    w.sides(["ni", "nj"], 2)
    matrix, passes = _declare(w, "a", "ij"), []
    for number in range(w.random.randint(1, 3)):
        free, summed = w.shuffled("ij")
        operand = matrix if w.random.random() < 0.7 else _declare(w, f"b{number}", "ij")
        term = f"{operand} * {_declare(w, f'x{number}', summed)}"
        passes.append((free, summed, _declare(w, f"y{number}", free, written=True), term))
    if len(passes) > 1 and w.random.random() < 0.5:
        w.work = ("ni", "nj")
        return f"{nest('ij')}{{ {' '.join(f'{target} += {term};' for _, _, target, term in passes)} }}"
    return "\n".join(_summed(w, *one) for one in passes)


def _statistics(w: Writer) -> str:
    counters = w.random.choice(["ij", "ij", "hij"])
    w.sides(extents(counters), len(counters))
    w.work, summed = extents(counters), w.random.choice(counters)
    free, rewrites = [counter for counter in counters if counter != summed], w.random.random() < 0.5
    value, result = _declare(w, "a", counters, written=rewrites), _declare(w, "s", free, written=True)
    steps = (f"s1 += {value};", f"s1 += {value} * {value};", f"s1 = {value} > s1 ? {value} : s1;")
    body = f"{w.element} s1 = 1; {nest(summed)}{w.random.choice(steps)} "
    if w.random.random() < 0.5:
        body += f"{w.element} s2 = 1; {nest(summed)}s2 += ({value} - s1) * ({value} - s1); s1 = s2 / n{summed}; "
    body += f"{nest(summed)}{value} {w.random.choice('*/')}= s1; " * rewrites
    return f"{nest(free)}{{ {body}{result} = s1; }}"


def _neighbours(w: Writer, array: str, counters: str, radius: int, *, weighted: bool = False) -> str:
    """Writes a mean over a stencil, so that the values stay in range however often it is applied."""
    is_box = len(counters) == 2 and w.random.random() < 0.4
    points = [p for p in product(range(-radius, radius + 1), repeat=len(counters)) if is_box or sum(map(bool, p)) < 2]
    terms = [w.at(array, *(f"{c} + {by}" for c, by in zip(counters, point, strict=True))) for point in points]
    if weighted or w.random.random() < 0.4:
        return " + ".join(f"{w.number((0.9 + 0.2 * n / len(terms)) / len(terms))} * {t}" for n, t in enumerate(terms))
    return f"({' + '.join(terms)}) * {w.number(1 / len(terms))}"


def _grid(w: Writer, counters: str, written: str, read: str) -> tuple[int, str]:
    """Declares a stencil's arrays, and returns its radius and the loops over the inner points."""
    radius = w.random.choice([1, 1, 2] if len(counters) > 1 else [1, 2, 3])
    w.sides(extents(counters), len(counters))
    for name in written + read:
        w.array(name, *extents(counters, 2 * radius), written=name in written)
    return radius, "".join(loop(c, f"n{c} + {radius}", str(radius)) for c in counters)


def _stencils(w: Writer) -> str:
    counters, form = w.random.choice(["i", "ij", "ij", "ij", "hij"]), w.random.choice(["swap", "swap", "copy", "own"])
    w.sizes["nt"], w.work, forced = STEPS, extents("t" + counters), w.random.random() < 0.3
    radius, inner = _grid(w, counters, "a" if form == "own" else "ab", "f" * forced)

    def sweep(target: str, source: str) -> str:
        return f"{inner}{w.at(target, *counters)} = {_neighbours(w, source, counters, radius)}"

    first = sweep("a" if form == "own" else "b", "a") + (f" + {w.at('f', *counters)}" if forced else "")
    if form == "own":
        return f"{nest('t')}{first};"
    second = sweep("a", "b") if form == "swap" else f"{inner}{w.at('a', *counters)} = {w.at('b', *counters)}"
    return f"{nest('t')}{{ {first}; {second}; }}"


def _sweeps(w: Writer) -> str:
    counters, form = w.random.choice(["ij", "ij", "hij"]), w.random.randrange(4)
    radius, inner = _grid(w, counters, "bc"[: 1 + (form > 1)], "af"[: 1 + form % 2])
    w.work, mean = extents(counters), _neighbours(w, "a", counters, radius)
    if w.random.random() < 0.25:
        inner = "".join(loop(c, f"n{c} + {radius}", str(radius)) for c in counters[::-1])
    first = f"{w.at('b', *counters)} = ({mean})" + (f" * {w.at('f', *counters)};" if form % 2 else ";")
    if form < 2:
        return inner + first
    return f"{inner}{first}\n{inner}{w.at('c', *counters)} = {_neighbours(w, 'b', counters, radius, weighted=True)};"


def _filters(w: Writer) -> str:
    space = w.random.choice(["x", "yx", "yx", "yx"])
    taps, channels = "vu"[-len(space) :], w.random.choice(["", "", "c", "co"])
    w.sides(extents(space), len(space) + bool(channels))
    w.sizes |= dict.fromkeys(extents(channels), SHORT)
    side = w.random.choice(["k", "k", "3", "5"])
    if side == "k":
        w.sizes["k"] = WINDOW if len(space) > 1 else (3, 15, 41)
    wide, stride = "int" * (w.element not in ("double", "float")), 1 + (w.random.random() < 0.15)
    step = -1 if w.random.random() < 0.3 else 1

    def ordered(channel: Sequence[str], place: Sequence[str]) -> list[str]:
        return [part for parts in (channel, place)[::step] for part in parts]

    w.array("a", *ordered(extents(channels[:1]), [" + ".join([f"n{c}"] * stride + [side]) for c in space]))
    w.array("mask", *ordered(extents(channels[::-1]), [side] * len(taps)))
    pixel = w.at("a", *ordered(channels[:1], [f"{stride} * {c} + {tap}" for c, tap in zip(space, taps, strict=True)]))
    free = ordered(channels[-1:], space)
    target, summed = _declare(w, "b", free, written=True, of=wide), channels[:-1]
    w.work, window = [*extents([*free, *summed]), *[side] * len(taps)], "".join(loop(tap, side) for tap in taps)
    step_text = f"sum += {pixel} * {w.at('mask', *ordered(channels[::-1], taps))};"
    if len(channels) < 2 and w.random.random() < 0.2:
        step_text = f"sum = {pixel} > sum ? {pixel} : sum;"
    return f"{nest(free)}{{ {wide or w.element} sum = 0; {nest(summed)}{window}{step_text} {target} = sum; }}"


def _transposes(w: Writer) -> str:
    counters = w.random.choice(["ij", "ij", "hij"])
    w.sides(extents(counters), len(counters))
    permuted = w.random.choice([counters[::-1], counters[1:] + counters[0], counters[:-2] + "ji"])
    w.work, operands = extents(counters), [_declare(w, "a", permuted)]
    for name in "bc"[: w.random.randrange(3)]:
        operands.append(_declare(w, name, w.shuffled(counters)[: w.random.randint(1, len(counters))]))
    value, target = w.random.choice([" + ", " * "]).join(operands), _declare(w, "r", counters, written=True)
    return f"{nest(w.shuffled(counters))}{target} {w.random.choice(['=', '+='])} {value};"


def _distances(w: Writer) -> str:
    w.sides(["ni", "nj"], 2)
    form = w.random.randrange(4)
    if form == 0:
        w.sizes |= dict.fromkeys(w.sizes, (4, 300, 4000))
        w.work, axes = ("ni", "nj"), "xyz"[: w.random.randint(1, 3)]
        parts = ", ".join(f"d{a} = {_declare(w, a, 'i')} - {_declare(w, a + '2', 'j')}" for a in axes)
        square = " + ".join(f"d{axis} * d{axis}" for axis in axes)
        pull = w.random.choice([f"1 / ({square} + 1)", f"sqrt{'f' * (w.element == 'float')}({square})", square])
        inner = f"{nest('j')}{{ {w.element} {parts}; sum += {_declare(w, 'q', 'j')} * ({pull}); }}"
        return f"{nest('i')}{{ {w.element} sum = 0; {inner} {_declare(w, 'r', 'i', written=True)} = sum; }}"
    w.sizes["nk"], w.work = w.random.choice([SHORT, w.sizes["ni"]]), extents("ijk")
    left, right, target = (
        _declare(w, "a", "ik"),
        _declare(w, "b", w.shuffled("jk")),
        _declare(w, "c", "ij", written=True),
    )
    if form == 1:
        step = f"{w.element} d = {left} + {right}; {target} = d < {target} ? d : {target};"
        return f"{nest(w.shuffled('ijk'))}{{ {step} }}"
    gap = f"({left} - {right})"
    return _summed(w, "ij", "k", target, f"{gap} * {gap}" if form == 2 else f"({gap} < 0 ? -{gap} : {gap})")


def _recurrences(w: Writer) -> str:
    counters = w.random.choice(["ij", "ij", "hij"])
    w.sides(extents(counters), len(counters))
    w.work = extents(counters)
    w.array("a", *extents(counters, 1), written=True)
    w.array("b", *extents(counters, 1), fill=between(1, 9))
    along = w.shuffled(counters)[: w.random.choice([1, 1, 2])]
    earlier = [w.at("a", *(f"{c} - 1" if c == back else c for c in counters)) for back in along]
    own, fresh = w.at("a", *counters), w.at("b", *counters)
    if w.element == "int":
        one, other, *_ = *earlier, own
        value = f"{fresh} + ({one} < {other} ? {one} : {other})"
    else:
        value = w.random.choice([f"{fresh} + {w.number(0.4)} * (%s)", f"(%s + {own}) / (2 + {fresh})"])
        value %= " + ".join(earlier)
    return f"{nest(w.random.choice([counters, counters, w.shuffled(counters)]), '1')}{own} = {value};"


_FIRST_FRESH_SEED = 11_000_000
_REAL, _ANY = ("double", "double", "float"), ("double", "double", "float", "float", "int", "short")
_FAMILIES: tuple[tuple[str, Callable[[Writer], str], Sequence[str]], ...] = (
    ("stencils", _stencils, _REAL),
    ("products", _products, _ANY),
    ("filters", _filters, ("double", "float", "float", "float", "unsigned char")),
    ("matrix-vector", _matrix_vector, _REAL),
    ("sweeps", _sweeps, _REAL),
    ("statistics", _statistics, _REAL),
    ("distances", _distances, _REAL),
    ("transposes", _transposes, _ANY),
    ("triangles", _triangles, _REAL),
    ("recurrences", _recurrences, (*_REAL, "int")),
    ("solves", _solves, _REAL),
)


def fresh() -> list[Kernel]:
    """Returns three kernels of each family, from seeds that `pace learn` would take years to reach."""
    return [generated(seed) for seed in range(_FIRST_FRESH_SEED, _FIRST_FRESH_SEED + 3 * len(_FAMILIES))]


def generated(seed: int) -> Kernel:
    family, write, elements = _FAMILIES[seed % len(_FAMILIES)]
    writer = Writer(Random(seed), elements)
    return writer.kernel(f"{family}-{seed}", family, write(writer))
