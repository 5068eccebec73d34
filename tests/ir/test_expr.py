"""These test what is known of a literal from its text."""

import pytest

from pace.ir.expr import Cast, Const, Unary, is_nonzero_literal
from pace.ir.types import DOUBLE, INT


@pytest.mark.parametrize("text", ["0.0", "0E5", "0e5f", "0x0p1", "00.0e12"])
def test_digits_in_the_exponent_do_not_make_a_zero_nonzero(text):
    assert not is_nonzero_literal(Const(text, DOUBLE))


@pytest.mark.parametrize("text", ["1.0", ".05", "0xap0", "0X0.8P0", "__builtin_inf()"])
def test_a_literal_is_nonzero_with_either_sign(text):
    assert is_nonzero_literal(Const(text, DOUBLE)) and is_nonzero_literal(Unary("-", Const(text, DOUBLE), DOUBLE))


def test_a_truncated_literal_may_be_zero():
    assert is_nonzero_literal(Cast(Const(2, INT), DOUBLE))
    assert not is_nonzero_literal(Cast(Cast(Const("0.5", DOUBLE), INT), DOUBLE))
