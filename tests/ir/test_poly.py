"""Polynomials and conditions mean what Python's integers do, however they are folded."""

import random

import pytest

from pace.ir import poly as p
from pace.ir.types import Symbol
from pace.pao.model.isl import IslBridge

SYMBOLS = X, Y, Z = Symbol("x"), Symbol("y"), Symbol("z")


def random_value(draw, depth, affine=False):
    """Returns a polynomial, and a plain function of the symbols' values that it must equal."""
    if not depth or draw.random() < 0.15:
        leaf = draw.choice([*SYMBOLS, draw.randint(-6, 6)])
        return p.poly(leaf), lambda at: at.get(leaf, leaf)
    (a, f), (b, g), k = random_value(draw, depth - 1, affine), random_value(draw, depth - 1, affine), draw.randint(1, 5)
    match draw.randrange(7 if affine else 8):
        case 0:
            return a + b, lambda at: f(at) + g(at)
        case 1:
            return a - b - k, lambda at: f(at) - g(at) - k
        case 2:
            return -a * k + k, lambda at: -f(at) * k + k
        case 3:
            return p.floor(a, k), lambda at: f(at) // k
        case 4:
            return p.maximum(a, b, k), lambda at: max(f(at), g(at), k)
        case 5:
            return p.minimum(a, b), lambda at: min(f(at), g(at))
        case 6:
            condition, h = random_condition(draw, depth - 1, affine)
            return p.pick(condition, a, b), lambda at: f(at) if h(at) else g(at)
    return a * b, lambda at: f(at) * g(at)


def random_condition(draw, depth, affine=False):
    if not depth or draw.random() < 0.5:
        (a, f), (b, g) = random_value(draw, depth, affine), random_value(draw, depth, affine)
        if draw.random() < 0.3:
            return p.equal(a, b), lambda at: f(at) == g(at)
        return p.at_most(a, b), lambda at: f(at) <= g(at)
    (a, f), (b, g) = random_condition(draw, depth - 1, affine), random_condition(draw, depth - 1, affine)
    return draw.choice(
        [
            (p.all_of(a, b), lambda at: f(at) and g(at)),
            (p.any_of(a, b), lambda at: f(at) or g(at)),
            (p.negate(a), lambda at: not f(at)),
        ]
    )


def points(draw, count=8):
    return [{symbol: draw.randint(-7, 7) for symbol in SYMBOLS} for _ in range(count)]


@pytest.fixture
def draw():
    return random.Random(2)


def test_values(draw):
    for value, meaning in (random_value(draw, 3) for _ in range(400)):
        for at in points(draw):
            assert value.evaluate({symbol: at[symbol] for symbol in value.symbols()}) == meaning(at), (value, at)


def test_conditions_and_their_negations(draw):
    for condition, meaning in (random_condition(draw, 2) for _ in range(400)):
        opposite = p.negate(condition)
        for at in points(draw):
            assert p.holds(condition, at) == meaning(at) != p.holds(opposite, at), (condition, at)


def test_substitution_replaces_all_symbols_at_once(draw):
    for _ in range(200):
        (value, meaning), (condition, truth) = random_value(draw, 3), random_condition(draw, 2)
        (for_x, f), (for_y, g) = random_value(draw, 1), random_value(draw, 1)
        values = {X: for_x, Y: for_y}
        new_value, new_condition = value.substitute(values), p.substitute_condition(condition, values)
        for at in points(draw, 4):
            moved = {X: f(at), Y: g(at), Z: at[Z]}
            assert (new_value.evaluate(at), p.holds(new_condition, at)) == (meaning(moved), truth(moved))


def test_equal_polynomials_are_one_key_and_one_text(draw):
    for _ in range(150):
        a, b, c = (random_value(draw, 2)[0] for _ in range(3))
        for left, right in ((a * (b + c), c * a + b * a), (a + b - a, b), ((a + 3).varying, a.varying)):
            assert (left, hash(left), str(left), left.symbols()) == (right, hash(right), str(right), right.symbols())


def test_a_slope_is_the_change_for_one_step(draw):
    values = [random_value(draw, 2)[0] for _ in range(300)]
    sloped = [(value, slope) for value in values if (slope := value.slope(X)) is not None]
    assert 50 < len(sloped) < len(values)
    for value, slope in sloped:
        for at in points(draw, 3):
            assert value.evaluate({**at, X: at[X] + 1}) - value.evaluate(at) == slope.evaluate(at)


def test_isl_reads_the_text_of_a_condition_as_it_is_meant(draw):
    solver = IslBridge(())
    for condition, meaning in (random_condition(draw, 2, affine=True) for _ in range(80)):
        for at in points(draw, 2):
            there = (p.equal(symbol, value) for symbol, value in at.items())
            assert solver.is_empty(p.all_of(condition, *there)) != meaning(at), (condition, at)


def test_what_is_constant_is_folded():
    x = p.poly(X)
    assert p.floor(x * 4 + 9, 4) == x + 2
    assert p.maximum(x, x + 2, p.maximum(x + 1, 0)) == p.maximum(x + 2, 0)
    assert (p.at_most(x, x + 1), p.equal(x, x + 1)) == (p.TRUE, p.FALSE)
    assert p.at_most(3, x * 2) == p.at_most(2, x)


def test_kinds():
    x, y = p.poly(X), p.poly(Y)
    kinds = [(value.is_linear, value.is_affine) for value in (x * 2 - y, p.floor(x, 2), x * y, p.floor(x * y, 2))]
    assert kinds == [(True, True), (False, True), (False, False), (False, False)]
