from fractions import Fraction

import pytest
import sympy

from mdpcheck.models import Rational
from mdpcheck.proofs import (
    And,
    Iff,
    IllFormed,
    Implies,
    Interpretation,
    Not,
    absolute,
    eq,
    for_any,
    functions,
    indicator,
    integers,
    larger,
    le,
    lt,
    over,
    power,
    reals,
)

i, j, n = integers("i j n")
x, y = reals("x y")
(f,) = functions("f")
TERMS = over(i, n)


@pytest.mark.parametrize("number", [Fraction, float, Rational])
def test_any_number_type_stays_itself(number):
    model = Interpretation({"n": 3, "x": number(Fraction(1, 2)), "f": lambda i, j: number(i - j)})
    value = model.value(TERMS.sum(power(x, i) * over(j, i + 1).sum(f(i, j))) / 4)
    assert (type(value), value) == (number, 5 / 16)


@pytest.mark.parametrize(
    ("term", "value"),
    [
        (TERMS.max(f(i)), 1),
        (TERMS.min(f(i)), -1),
        (over(i, -2).max(f(i)), -1),
        (over(i, 0).min(f(i)), -1),
        (over(i, 0).all(lt(1, 0)), True),
        (over(n, n).sum(n) + n, 6),
        (power(x, -1) + power(x, 3) + x**2, -3),
        (absolute(x) + larger(x, -1) + indicator(lt(x, 0)) + indicator(x > 0), 2),
        (And(x <= -2, x >= -2, sympy.Ne(x, 0), Not(lt(x, -2)), Iff(eq(x, 0), eq(n, 0))), True),
        (Implies(lt(0, x), lt(1, 0)), True),
        (Implies(lt(x, 0), lt(1, 0)), False),
    ],
)
def test_values(term, value):
    assert Interpretation({"n": 3, "x": -2, "f": lambda i: i - 1}).value(term) == value


def test_tolerance_makes_near_numbers_equal():
    near = {"x": 0.1 + 0.2, "y": 0.3}
    formulas = eq(x, y), le(x, y), lt(y, x)
    assert list(map(Interpretation(near).value, formulas)) == [False, False, True]
    assert list(map(Interpretation(near, tolerance=1e-9).value, formulas)) == [True, True, False]


def test_relations_are_what_a_formula_asserts():
    formula = And(TERMS.all(Implies(lt(0, i), le(f(i), 1))), Iff(lt(0, n), lt(n, 0)))
    found = [relation[1:] for relation in Interpretation({"n": 3, "f": lambda i: i}).relations(formula)]
    assert found == [({"i": 1}, 1, "≤", 1, True), ({"i": 2}, 2, "≤", 1, False), ({}, 0, "=", 1, False)]


def test_an_unlimited_quantifier_is_tried_at_its_samples():
    formula = for_any([x], le(0, x))
    assert [Interpretation({}, samples={"x": tried}).value(formula) for tried in ([1, 2], [1, -2])] == [True, False]
    with pytest.raises(IllFormed, match="no samples of x"):
        Interpretation({}).value(formula)


def test_missing_and_ambiguous_symbols_are_errors():
    with pytest.raises(IllFormed, match=r"no value to f\(\), y"):
        Interpretation({"x": 1, "f": 2}).value(f(x) + y)
    with pytest.raises(IllFormed, match="share a name"):
        Interpretation({"n": 1, "i": 1}).value(TERMS.sum(reals("i")[0]))
