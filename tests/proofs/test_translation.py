"""The text that the solver is given. z3 mends a script with mixed sorts in silence, so its answers do not show them."""

import re

import pytest
import sympy

from mdpcheck.proofs import IllFormed, NotProved, kernel
from mdpcheck.proofs.notation import absolute, functions, indicator, integers, larger, over, power, reals
from mdpcheck.proofs.smt import encode, obligation
from mdpcheck.proofs.terms import And, ForAll, Iff, Not, eq, le, lt, sort_of

i, j, n = integers("i j n")
x, y = reals("x y")
(f,) = functions("f")
I, J = over(i, n), over(j, n)  # noqa: E741
P = le(0, f(i))

SCRIPT = """\
(set-logic QF_NIRA)
(declare-const x0 Int) ; |i:I|
(declare-const x1 Int) ; |n:I|
(declare-const x2 Real) ; |x:R|
(declare-const x3 Real) ; |y:R|
(declare-const x4 Real) ; |f:IRR| (+ 1 x1) x3
(declare-const x5 Real) ; |f:IRR| x0 x2
(declare-const x6 Real) ; |#power:RIR| x2 x1
(assert (<= (+ 3 (* (- 1) x0) (* 2 x1)) 0))
(assert (< (+ (* (- 1.0) (ite (< (to_real x1) 0.0) (- (to_real x1)) (to_real x1))) \
(* (/ 1.0 2.0) (to_real x1) x2)) 0.0))
(assert (= (+ (* (- 1.0) x4) x5) 0.0))
(assert (not (<= (+ (ite (< (to_real x1) x2) x2 (to_real x1)) (* (- 2.0) x6) (* (- 1.0) (to_real x0))) 0.0)))
(assert (=> (= (+ 1 x1) x0) (= x3 x2) (= x4 x5)))
(check-sat)
"""


def test_a_script_in_full():
    facts = [le(2 * n, i - 3), lt(x * n / 2, absolute(n)), eq(f(i, x), f(n + 1, y))]
    assert obligation(facts, le(larger(n, x), 2 * power(x, n) + i)) == SCRIPT


def test_a_sum_is_named_by_128_bits():
    assert re.fullmatch(r"\(= \(\|#BigSum\.[0-9a-f]{32}:IR\| \(\|n:I\|\)\) 0\.0\)", encode(eq(I.sum(i), 0)))


@pytest.mark.parametrize(
    "formula",
    [
        Iff(I.all(P), J.all(P)),
        Iff(I.all(And(P, Not(P))), J.all(And(P, Not(P)))),
        eq(I.sum(indicator(P)), J.sum(indicator(P))),
        eq(I.sum(absolute(f(i))), J.sum(absolute(f(i)))),
        Iff(ForAll(i, J.all(P)), ForAll(j, J.all(P))),
    ],
    ids=str,
)
def test_a_bound_index_is_not_the_free_one_inside_any_formula(formula):
    with pytest.raises(NotProved, match="^the goal does not follow from the facts given$"):
        kernel.smt(formula)


@pytest.mark.parametrize("factor", [2, 3, -1, sympy.Rational(1, 2)])
def test_no_coefficient_is_lost(factor):
    for symbol in x, n:
        with pytest.raises(NotProved, match="does not follow"):
            kernel.smt(eq(f(factor * symbol), f(symbol)))


def test_the_sorts_of_the_remaining_constructors():
    assert {sort_of(term) for term in (sympy.Rational(1, 2), absolute(n), indicator(P), larger(i, n))} == {"Real"}
    assert (sort_of(Not(P)), sort_of(sympy.Pow(n, 1, evaluate=False))) == ("Bool", "Int")


def test_sympy_takes_a_sum_for_an_unknown_real():
    total = I.sum(f(i))
    assert (sort_of(total), total.is_real, total.is_commutative, total.is_number) == ("Real", True, True, False)


def test_unfolding_a_maximum_leaves_its_last_term_whole():
    last = larger(f(n - 1), x)
    assert kernel.unfold(I.max(larger(f(i), x))).conclusion.has(larger(over(i, n - 1).max(larger(f(i), x)), last))


def test_no_rule_can_leave_a_number_among_the_hypotheses():
    with pytest.raises(IllFormed, match="formula is needed"):
        kernel._theorem([x], P)
