"""The engine in a kind of number that it has never seen, which needs nothing but the protocol."""

import pickle
from decimal import Decimal

import numpy as np
import pytest
import sympy

from mdpcheck.models import Softmax, approximate, policy_gradient, random_mdps, solve
from mdpcheck.models.arithmetic import RATIONALS, Arithmetic, exact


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


def test_policy_iteration_runs_in_decimals():
    mdp = random_mdps(None, 3, 2, gamma="9/10", exact=True)
    best = solve(mdp.converted(Decimals()))
    assert (type(best.objective), best.mdp.arithmetic.name) == (Decimal, "decimal")
    assert best.v.astype(float) == pytest.approx(approximate(solve(mdp).v), rel=1e-14)


def test_a_softmax_runs_in_decimals():
    mdp, theta = random_mdps(None, 3, 2, gamma="9/10", exact=True), np.array([[0, 1], [900, 902], [-3, 0]])
    decimals = mdp.converted(Decimals())
    gradient = policy_gradient(decimals, Softmax(theta, prior=[[0.25, 0.75]] * 3))
    assert type(gradient[0, 0]) is Decimal
    assert gradient.astype(float) == pytest.approx(policy_gradient(mdp, Softmax(theta, prior=[[0.25, 0.75]] * 3)))


def test_an_arithmetic_is_still_itself_on_a_worker():
    assert pickle.loads(pickle.dumps(RATIONALS)) is RATIONALS
