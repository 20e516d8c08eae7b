import math
import operator
import pickle
from decimal import Decimal
from fractions import Fraction
from itertools import product

import numpy as np
import pytest
import sympy
from hypothesis import given
from hypothesis import strategies as st

from mdpcheck.models import Inexact, Rational, Undefined, approximate, ball_arithmetic, exact, linear_solve
from mdpcheck.models.arithmetic import simplest
from mdpcheck.models.arithmetic.conversions import decimal
from mdpcheck.models.arithmetic.rational import OverBudget, exact_run

fractions = st.fractions(-9, 9, max_denominator=30)
OPERATORS = ["add", "sub", "mul", "truediv", "floordiv", "mod", "eq", "ne", "lt", "le", "gt", "ge"]


@pytest.mark.parametrize("name", OPERATORS)
@given(fractions, fractions.filter(bool))
def test_arithmetic_agrees_with_fraction(name, x, y):
    op = getattr(operator, name)
    for left, right in ((Rational(x), Rational(y)), (Rational(x), y), (x, Rational(y))):
        assert op(left, right) == op(x, y)
        assert type(op(left, right)) in (Rational, bool)


@given(fractions)
def test_unary_operations_agree_with_fraction(x):
    r = Rational(x)
    for op in (abs, operator.neg, operator.pos, bool, int, float, hash, str, math.floor, math.ceil, round):
        assert op(r) == op(x)
        assert isinstance(op(r), Rational if type(op(x)) is Fraction else type(op(x)))
    assert (r**3, round(r, 1), r.real, r.imag, r.conjugate()) == (x**3, round(x, 1), x, 0, x)
    assert pickle.loads(pickle.dumps(r)) == x


@pytest.mark.parametrize("tenth", [0.1, np.float64(0.1), np.float32(0.1), Decimal("0.1"), Fraction(1, 10)])
def test_a_float_is_the_decimal_that_it_prints_as(tenth):
    assert Rational(3) * tenth == Fraction(3, 10)
    assert exact(np.array([tenth]))[0] == Fraction(1, 10)


def test_any_kind_of_fraction_is_taken_exactly():
    assert Rational(sympy.Rational(-2, 3)) == Fraction(-2, 3) == Rational(1) * sympy.Rational(-4, 6)


def test_long_numbers_compare_as_short_ones_do():
    x, gap = Fraction(2**200 + 1, 3**130), Fraction(1, 10**99)
    for y, op in product((x - gap, x, x + gap, -x), (operator.lt, operator.le, operator.eq, operator.gt, operator.ge)):
        assert op(Rational(x), Rational(y)) == op(x, y)


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda: Rational(1) / 0, ZeroDivisionError, "a division by zero"),
        (lambda: 1 / Rational(0), ZeroDivisionError, "a division by zero"),
        (lambda: Rational(math.nan), Inexact, "nan is not a rational number"),
        (lambda: math.inf - Rational(1), Inexact, "inf is not a rational number"),
        (lambda: 2 ** Rational(1, 2), Inexact, "a fractional power is not rational"),
        (Rational(2).exp, Inexact, "exp needs floats or ball_arithmetic"),
        (Rational(2).log, Inexact, "log needs floats or ball_arithmetic"),
        (Rational(2).sqrt, Inexact, "sqrt needs floats or ball_arithmetic"),
    ],
)
def test_what_has_no_rational_value_is_refused(call, error, message):
    with pytest.raises(error, match=f"^{message}$"):
        call()


@pytest.mark.parametrize("op", [operator.add, operator.sub, operator.mul, operator.truediv])
def test_within_ball_arithmetic_an_infinity_acts_as_it_does_on_floats(op):
    with ball_arithmetic():
        assert [op(Rational(-2), math.inf), op(math.inf, Rational(-2))] == [op(-2, math.inf), op(math.inf, -2)]
        roots = [Rational(2) ** Rational(1, 2), 2 ** Rational(1, 2), Rational(2).sqrt(), (Rational(2).log() / 2).exp()]
        assert approximate([*roots, Rational(1).exp()]) == pytest.approx([math.sqrt(2)] * 4 + [math.e])


def test_numpy_scalars_and_arrays_stay_exact():
    third = Rational("1/3")
    for result in (np.float64(0.5) * third, np.int64(3) * third, (np.eye(2) - third)[0, 0], np.True_ * third):
        assert type(result) is Rational
    assert 2 ** Rational(3) == 8
    assert (f"{third:.2f}", f"{third:>5}") == ("0.33", "  1/3")


def test_infinity_compares_but_does_not_add():
    assert -np.inf < Rational(-(10**400)) < Rational(10**400) < np.inf
    with pytest.raises(Inexact, match="inf is not a rational"):
        Rational(1) + np.inf
    with pytest.raises(Inexact, match="fractional power"):
        Rational(2) ** 0.5
    with pytest.raises(TypeError, match="None is not a number"):
        Rational(None)


def test_strict_mode_refuses_rounding_and_guesses_no_fraction():
    with exact_run() as run:
        assert Rational(1) * 0.123456789012 == Fraction("0.123456789012")
        for constant in (math.sqrt(2), 1 / 3, 1 - 0.7, math.cos(1e-7)):
            with pytest.raises(Inexact, match=f"the float {constant} has been rounded"):
                Rational(constant)
        with pytest.raises(Inexact, match="turned into a float") as caught:
            math.log(Rational(2))
    assert run.fault is caught.value
    assert math.log(Rational(1)) == 0
    assert Rational(1 / 3) == Fraction("0.3333333333333333")


def test_a_run_counts_its_operations_and_the_length_of_its_numbers():
    def work(x):
        with exact_run() as run:
            _ = x + x + x
        return run.work

    assert work(Rational(1, 3)) == 2
    assert work(Rational(1, 3**10_000)) > 100
    with exact_run(budget=10), pytest.raises(OverBudget, match="budget of work"):
        sum([Rational(1)] * 11)
    with exact_run():
        assert Rational(1) ** 10**30 == 1
        with pytest.raises(OverBudget, match="more than 1,048,576 bits"):
            Rational(1, 2) ** 10**30


def test_simplest_undoes_rounding_only():
    assert simplest([0.33333333333333337, 1 / 3, 0.1, 0.333333, 1e-9]).tolist() == [
        Fraction(text) for text in ("1/3", "1/3", "1/10", "0.333333", "1e-9")
    ]
    assert approximate(["1/4", "2"]).tolist() == [0.25, 2]


@pytest.mark.parametrize("convert", [exact, approximate])
def test_linear_solve_takes_either_type_and_batches(convert):
    matrices = convert([[[2, 1], [0, 4]], [[1, 0], [1, 2]]])
    assert linear_solve(matrices, [[4, 2], [1, 0]]).tolist() == [[1.75, 0.5], [1, -0.5]]
    assert linear_solve(matrices[0], np.eye(2)).tolist() == [[0.5, -0.125], [0, 0.25]]
    assert linear_solve(matrices[0], [4, 2]).dtype == matrices.dtype
    with pytest.raises(Undefined, match="no single solution"):
        linear_solve(convert([[1, 2], [2, 4]]), [1, 1])


@pytest.mark.parametrize(
    ("x", "shown"),
    [(Fraction(-2, 3), "-0.667"), (-0.0, "0"), (Rational(0), "0"), (Rational(10**400, 3), "3.33e+399")],
)
def test_a_decimal_is_shown_at_any_size(x, shown):
    assert decimal(x, 3) == shown
    assert (decimal(Rational(-1, 10**400)), decimal(1 / 3)) == ("-1e-400", "0.3333333333")
