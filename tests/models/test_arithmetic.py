"""The engine in kinds of number that it has never seen, which need nothing but the protocol."""

import pickle
from decimal import Decimal

import numpy as np
import pytest
import sympy
from flint import arb, arb_mat

from mdpcheck.models import Softmax, approximate, evaluate, figure2, policy_gradient, random_mdps, solve, uniform
from mdpcheck.models.arithmetic import RATIONALS, Arithmetic, exact


class Balls(Arithmetic):
    name, scalar = "balls", arb

    def array(self, x):
        return np.asarray(np.frompyfunc(lambda y: y if type(y) is arb else arb(exact(y)[()].q), 1, 1)(x), object)

    def linear_solve(self, a, b):
        return np.array(arb_mat(a.tolist()).solve(arb_mat(b.tolist())).tolist())


class Decimals(Arithmetic):
    name, scalar = "decimal", Decimal

    def array(self, x):
        def convert(y):
            return y if type(y) is Decimal else Decimal(exact(y)[()].numerator) / exact(y)[()].denominator

        return np.asarray(np.frompyfunc(convert, 1, 1)(x), object)

    def linear_solve(self, a, b):
        x = sympy.Matrix(a.astype(str)).LUsolve(sympy.Matrix(b.astype(str)))
        return np.vectorize(lambda y: Decimal(str(y.evalf(28))), otypes=[object])(np.array(x))


@pytest.fixture(autouse=True)
def own_registry(monkeypatch):
    monkeypatch.setattr(Arithmetic, "by_scalar", dict(Arithmetic.by_scalar))


@pytest.mark.parametrize("horizon", [None, 3])
def test_balls_enclose_the_exact_values(horizon):
    mdp = random_mdps(None, 3, 2, family="mixed", gamma="2/3", exact=True)
    balls = mdp.converted(Balls())
    true, enclosed = evaluate(mdp, uniform(mdp), horizon), evaluate(balls, uniform(balls), horizon)
    for name in ("v", "q", "visitation"):
        for x, ball in zip(getattr(true, name).flat, getattr(enclosed, name).flat, strict=True):
            assert ball.overlaps(arb(x.q))
            assert ball.rad() < 1e-13
    assert repr(balls).endswith("balls)")


def test_balls_give_a_gradient_where_rationals_cannot():
    softmax = Softmax([[1, 0], [0, 0], [0, 0]])
    enclosed = policy_gradient(figure2().converted(Balls()), softmax)
    p = 1 / (1 + arb(-1).exp())
    assert enclosed[0, 0].overlaps(-p * (1 - p))
    assert enclosed[0, 0].rad() < 1e-13


def test_policy_iteration_runs_in_decimals():
    mdp = random_mdps(None, 3, 2, gamma="9/10", exact=True)
    best = solve(mdp.converted(Decimals()))
    assert type(best.objective) is Decimal
    assert best.v.astype(float) == pytest.approx(approximate(solve(mdp).v), rel=1e-14)


def test_an_arithmetic_is_still_itself_on_a_worker():
    assert pickle.loads(pickle.dumps(RATIONALS)) is RATIONALS
