"""The float solvers: that each is right, and that the quick one is taken where it should be."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.sparse import csr_array

from mdpcheck.models import InputError, evaluate, from_rows, linear, lu, uniform

SIZE = 200


def mixing(leak=0.0):
    rng = np.random.default_rng(0)
    chain = rng.random((SIZE, SIZE)) * (rng.random((SIZE, SIZE)) < 0.1)
    return chain / chain.sum(1, keepdims=True) * (1 - leak * rng.random((SIZE, 1)))


@pytest.mark.parametrize("size", [1, 3, 4, 9])
def test_lu_factors_solve_a_system_and_its_transpose(size):
    rng = np.random.default_rng(size)
    matrix, b = np.eye(size) - rng.random((size, size)) / size, rng.random(size)
    factors, x, y = matrix.copy(), b.copy(), b.copy()
    lu.factor(factors), lu.substitute(factors, x), lu.substitute_transposed(factors, y)
    assert_allclose([matrix @ x, y @ matrix], [b, b], rtol=1e-12)


@pytest.mark.parametrize("stored", [np.asarray, csr_array])
@pytest.mark.parametrize(
    ("chain", "gamma", "eliminates"),
    [
        (mixing(), 0.99, False),
        (mixing(0.1), 1, False),
        (np.eye(SIZE, k=1), 0.99, True),
        (np.zeros((SIZE,) * 2), 1, True),
    ],
)
def test_only_a_chain_that_mixes_slowly_is_eliminated(chain, gamma, eliminates, stored, monkeypatch):
    eliminate, calls = linear._eliminate, []
    monkeypatch.setattr(linear, "_eliminate", lambda *system: calls.append(system) or eliminate(*system))
    solve, b = linear.float_chain_solver(stored(chain), gamma), 1 + np.sin(np.arange(SIZE))
    x, y = solve(b, False), solve(b, True)
    assert_allclose([b + gamma * chain @ x, b + gamma * y @ chain], [x, y], rtol=1e-14)
    assert len(calls) == 2 * eliminates


def test_exact_arithmetic_is_limited_by_the_largest_set_of_states_that_reach_each_other(monkeypatch):
    def loop(length):
        return from_rows([(f"s{i}", "a", f"s{(i + 1) % 50 or 50 - length}", 1, 1) for i in range(50)], "1/2")

    monkeypatch.setattr(linear, "MAX_EXACT_UNKNOWNS", 7)
    assert set(evaluate(loop(7), uniform(loop(7))).v) == {2}
    with pytest.raises(InputError, match="^8 states can all reach each other, and exact arithmetic is limited to 7 "):
        evaluate(loop(8), uniform(loop(8)))
