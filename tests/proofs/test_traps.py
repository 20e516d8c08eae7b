"""Ways in which sympy or z3 would prove something false, and the guards of the language and its translation."""

import pytest
import sympy

from mdpcheck.proofs import IllFormed, Interpretation, NotProved
from mdpcheck.proofs.kernel import assume, instantiate, smt, unfold
from mdpcheck.proofs.notation import absolute, functions, indicator, integers, larger, over, power, reals
from mdpcheck.proofs.smt import encode, obligation
from mdpcheck.proofs.terms import (
    Abstraction,
    And,
    BigSum,
    ForAll,
    Iff,
    Implies,
    Indicator,
    Not,
    Power,
    eq,
    free,
    le,
    lt,
    sort_of,
    substitute,
)

i, j, k, n = integers("i j k n")
x, y = reals("x y")
f, g = functions("f g")
(whole,) = functions("whole", integer=True)
I, J = over(i, n), over(j, n)  # noqa: E741
A, B = le(0, x), le(0, y)


def test_division_and_symbolic_powers_are_outside_the_language():
    assert x * (y / x) == y  # sympy cancels before the kernel looks, so a theorem must never seem to divide.
    assert x**n * x**-n == 1
    for term in (y / x, x**n, x**-n, 2**n, sympy.sqrt(x), sympy.Pow(x, 0, evaluate=False)):
        with pytest.raises(IllFormed, match=r"divides|wrong number or sorts"):
            assume(eq(term, y))
    assert smt(eq(x * (y / x), y)).conclusion == eq(y, y)
    with pytest.raises(NotProved):
        smt(eq(power(x, n) * power(x, -n), 1), unfold(power(x, n)), unfold(power(x, -n)))


@pytest.mark.parametrize(
    ("term", "values", "expected"),
    [
        (I.sum(f(i, j)), {j: i}, over(k, n).sum(f(k, i))),
        (I.sum(f(i)), {i: j}, I.sum(f(i))),
        (I.sum(f(i)) + i, {i: j}, I.sum(f(i)) + j),
        (over(i, i).sum(f(i)), {i: j}, over(i, j).sum(f(i))),
        (I.sum(f(i)), {f: Abstraction((j,), g(j, i))}, over(k, n).sum(g(k, i))),
        (f(i), {f: Abstraction((j,), I.sum(g(i, j)))}, over(k, n).sum(g(k, i))),
        (I.sum(f(i, j, *integers("i′"))), {j: i}, over(k, n).sum(f(k, i, *integers("i′")))),
        (I.sum(f(i, j)), {j: i + integers("i′")[0]}, over(k, n).sum(f(k, i + integers("i′")[0]))),
        (f(f(x)), {f: Abstraction((x,), f(x) + 1)}, f(f(x) + 1) + 1),
    ],
)
def test_substitution_captures_no_index(term, values, expected):
    assert encode(instantiate(assume(eq(term, y)), values).conclusion) == encode(eq(expected, y))


def test_substitution_keeps_an_index_that_is_in_no_danger():
    assert substitute(I.sum(f(i)), {f: Abstraction((i,), g(i))}) == I.sum(g(i))


def test_free_symbols():
    assert free(over(i, n + j).sum(f(i, x) + J.max(g(j, k)))) == {n, j, f, x, g, k}
    assert free(over(i, i).sum(i)) == {i}


def test_a_reversed_range_is_empty_and_not_negative():
    assert sympy.Sum(i**2, (i, 5, 2)).doit() < 0
    with pytest.raises(IllFormed, match="not in the kernel's language"):
        assume(le(0, sympy.Sum(f(i) ** 2, (i, 5, 2))))
    backwards = over(i, -3).sum(f(i) ** 2)
    assert smt(eq(backwards, 0), unfold(backwards)).hypotheses == ()
    assert Interpretation({"f": abs}).value(backwards) == 0


@pytest.mark.parametrize(
    "term",
    [
        sympy.Symbol("N", integer=True, nonnegative=True),
        sympy.Symbol("N", positive=True),
        sympy.Symbol("N", rational=True),
        sympy.Symbol("N"),
        sympy.Function("h", positive=True)(x),
        sympy.Function("h")(x),
        sympy.Function("f", real=True, nargs=1)(x),  # To sympy it is not f, but to the solver it would be.
    ],
)
def test_symbols_carry_a_sort_and_no_sign(term):
    with pytest.raises(IllFormed, match="state its sign as a hypothesis"):
        sort_of(term)


@pytest.mark.parametrize(
    "term",
    [True, 1, 0.5, sympy.Eq(x, x), sympy.false, sympy.Float(1), 0.5 * x, sympy.oo, sympy.nan, sympy.pi, sympy.sin(x),
     sympy.Dummy("x", real=True), sympy.And(A, B), type("BigSum", (BigSum,), {})(i, x, n)],
)  # fmt: skip
def test_booleans_floats_and_other_strangers_are_refused(term):
    sort_of(sympy.S.One)  # An equal key in the cache must not let True or 1 through.
    with pytest.raises(IllFormed, match="not in the kernel's language"):
        sort_of(term)


def test_comparisons_do_not_fold():
    for relation in (eq, le, lt):
        assert substitute(relation(x, y), {x: y}).args == (y, y)
    assert substitute(absolute(x), {x: -y}).args == (-y,)


@pytest.mark.parametrize("name", ["#0", "a|b", "a b", "x:R", "f(", "f)", "", "x\n"])
def test_generated_names_are_reserved(name):
    for term in (sympy.Symbol(name, real=True), sympy.Function(name, real=True)(x)):
        with pytest.raises(IllFormed, match="reserved"):
            sort_of(term)


@pytest.mark.parametrize(
    "term",
    [f(), f(A), And(A), And(A, x), Implies(A), Iff(A, B, A), Not(x), Not(A, B), Indicator(x), Power(x, y), Power(A, n),
     BigSum(x, x, n), BigSum(i, x, y), BigSum(i, A, n), BigSum(i, x), ForAll(x, A, n), ForAll(i, x), ForAll(i, A, y),
     sympy.Basic.__new__(sympy.Eq, A, B), sympy.Basic.__new__(sympy.Abs, A)],
)  # fmt: skip
def test_arguments_have_their_sorts(term):
    with pytest.raises(IllFormed, match="wrong number or sorts"):
        sort_of(term)


def test_sorts():
    assert {sort_of(term) for term in (n, 2 * n + i**2, whole(x), sympy.S(-3))} == {"Int"}
    assert {sort_of(term) for term in (x, n / 2, n + x, x**2, f(n), I.sum(i), power(n, n))} == {"Real"}
    with pytest.raises(IllFormed, match="not a symbol"):
        sort_of(BigSum(i + 1, x, n))


@pytest.mark.parametrize(
    "formula",
    [
        Implies(eq(n, 1), eq(n / 2, 0)),  # z3's own division of integers truncates.
        Implies(And(lt(0, x), lt(x, 1)), lt(1, 0)),
        Implies(eq(2 * f(n), 1), lt(1, 0)),
        eq(sympy.Symbol("x", integer=True), x),
        eq(sympy.Function("f", integer=True)(n), f(n)),
        eq(f(i), g(i)),
        eq(f(i, j), f(j, i)),
        Implies(eq(i, j), eq(f(i, k), f(j, n))),
        eq(I.sum(f(i)), I.max(f(i))),
        eq(I.max(f(i)), I.min(f(i))),
        eq(I.sum(f(i)), I.sum(g(i))),
        eq(I.sum(f(i)), over(i, k).sum(f(i))),
        eq(I.sum(f(i)), J.sum(f(i))),
        eq(I.sum(f(i, j)), J.sum(f(j, j))),
        eq(I.sum(J.max(f(i, j))), I.sum(J.max(f(j, i)))),
        eq(I.sum(I.max(f(i))), I.sum(J.max(f(i)))),
        eq(I.sum(I.sum(f(i)) + J.sum(f(j))), I.sum(J.sum(f(j)))),
        Iff(ForAll(i, le(0, f(i))), ForAll(x, le(0, f(x)))),
        Iff(ForAll(i, le(0, f(i))), I.all(le(0, f(i)))),
        eq(power(x, n), functions("power")[0](x, n)),
        eq(x**2, x),
        eq(x**3, x**2),
        lt(x, x),
        Implies(le(x, y), lt(x, y)),
        Implies(x >= y, le(x, y)),
        Implies(x >= y, x > y),
        Implies(Implies(A, B), Iff(A, B)),
        Implies(Implies(A, B), Implies(B, A)),
    ],
    ids=str,
)
def test_the_translation_confuses_nothing(formula):
    with pytest.raises(NotProved, match="does not follow"):
        smt(formula)


@pytest.mark.parametrize(
    "formula",
    [
        Implies(eq(n, 1), eq(n / 2, sympy.Rational(1, 2))),
        Implies(eq(x, -sympy.Rational(2, 3)), eq(3 * x + 2, 0)),
        Implies(lt(0, n), le(1, n)),
        Implies(lt(0, whole(x)), le(1, whole(x))),
        Implies(eq(x, n), eq(x * n, n**2)),
        eq((x + y) ** 2, x**2 + 2 * x * y + y**2),
        Implies(And(eq(i, j), eq(x, y)), eq(f(i, g(x)), f(j, g(y)))),
        Implies(eq(k, n), eq(I.sum(x * (f(i) + 1)), over(j, k).sum(x * f(j) + x))),
        eq(I.sum(I.max(f(i))), I.sum(J.max(f(j)))),
        Implies(eq(x, -2), And(eq(absolute(x), 2), eq(absolute(x + 5), 3), eq(larger(x, 1), 1), eq(larger(x, -3), x))),
        Implies(eq(x, sympy.Rational(1, 2)), eq(absolute(x), x)),
        Implies(A, And(eq(indicator(A), 1), eq(indicator(Not(A)), 0))),
        And(Iff(x >= y, le(y, x)), Iff(x > y, lt(y, x)), Iff(sympy.Ne(x, y), Not(eq(x, y)))),
    ],
    ids=str,
)
def test_the_translation_keeps_what_is_true(formula):
    theorem = smt(formula)
    assert theorem.hypotheses == ()
    assert not any(word in theorem.obligations[0] for word in ("forall", "(div ", "(^ "))


def test_an_obligation_is_a_whole_script_with_integers_apart_from_reals():
    assert obligation([lt(i, 2 * n), le(n / 2, 1)], le(f(i) * n, f(n))).splitlines() == [
        "(set-logic QF_NIRA)",
        "(declare-const x0 Int) ; |i:I|",
        "(declare-const x1 Int) ; |n:I|",
        "(declare-const x2 Real) ; |f:IR| x0",
        "(declare-const x3 Real) ; |f:IR| x1",
        "(assert (< (+ x0 (* (- 2) x1)) 0))",
        "(assert (<= (+ (- 1.0) (* (/ 1.0 2.0) (to_real x1))) 0.0))",
        "(assert (not (<= (+ (* x2 (to_real x1)) (* (- 1.0) x3)) 0.0)))",
        "(assert (=> (= x0 x1) (= x2 x3)))",
        "(check-sat)",
    ]


def test_contradictory_quantified_hypotheses_escape_the_solver_but_not_a_model():
    positive, negative = I.all(lt(0, f(i))), I.all(lt(f(i), 0))
    with pytest.raises(NotProved):  # So no satisfiability check can show that a theorem is not vacuous.
        smt(lt(1, 0), *map(assume, (positive, negative, lt(0, n))))
    assert not Interpretation({"n": 1, "f": lambda i: 1}).value(And(positive, negative))
