"""The float solvers: that each is right, and that the quick one is taken where it should be."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.sparse import csr_array

from mdpcheck.models import (
    InputError,
    Rational,
    approximate,
    evaluate,
    exact,
    from_rows,
    linear_solve,
    random_mdps,
    uniform,
)
from mdpcheck.models.arithmetic import FLOATS, exact_chains, float_chains, lu
from mdpcheck.models.arithmetic.rational import OverBudget, exact_run

SIZE = 200


def mixing(leak=0.0):
    rng = np.random.default_rng(0)
    chain = rng.random((SIZE, SIZE)) * (rng.random((SIZE, SIZE)) < 0.1)
    return chain / chain.sum(1, keepdims=True) * (1 - leak * rng.random((SIZE, 1)))


@pytest.mark.parametrize("size", [1, 3, 4, 9])
def test_lu_factors_solve_a_system_and_its_transpose(size):
    rng = np.random.default_rng(size)
    chain, b = rng.random((size, size)) / size, rng.random(size)
    matrix, factors, x, y = np.eye(size) - chain, -np.vstack([chain, 1 - chain.sum(1)]), b.copy(), b.copy()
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
    eliminate, calls = float_chains._eliminate, []
    monkeypatch.setattr(float_chains, "_eliminate", lambda *system: calls.append(system) or eliminate(*system))
    solve = float_chains.float_chain_solver(stored(chain), gamma, lambda: np.maximum(1 - chain.sum(1), 0))
    b = 1 + np.sin(np.arange(SIZE))
    x, y = solve(b, False), solve(b, True)
    assert_allclose([b + gamma * chain @ x, b + gamma * y @ chain], [x, y], rtol=1e-14)
    assert len(calls) == eliminates


def test_exact_arithmetic_is_limited_by_the_largest_set_of_states_that_reach_each_other(monkeypatch):
    def loop(length):
        return from_rows([(f"s{i}", "a", f"s{(i + 1) % 50 or 50 - length}", 1, 1) for i in range(50)], "1/2")

    monkeypatch.setattr(exact_chains, "MAX_EXACT_UNKNOWNS", 7)
    assert set(evaluate(loop(7), uniform(loop(7))).v) == {2}
    with pytest.raises(InputError, match="^8 states can all reach each other, and exact arithmetic is limited to 7 "):
        evaluate(loop(8), uniform(loop(8)))


@pytest.mark.parametrize("states", [30, 60])
def test_an_exact_solve_is_paid_for_before_it_is_begun(states, monkeypatch):
    mdp = random_mdps(None, states, 1, gamma=1 - Rational(1, 3**9_000), exact=True)
    matrix = np.eye(states, dtype=int) - mdp.gamma * mdp.transitions[:, 0]
    monkeypatch.setattr(exact_chains, "flint_column", None)
    for call in lambda: evaluate(mdp, uniform(mdp)), lambda: linear_solve(matrix, mdp.start):
        with exact_run(budget=50_000), pytest.raises(OverBudget):
            call()


@pytest.mark.parametrize("stored", [np.asarray, csr_array])
@pytest.mark.parametrize("leak", [1e-3, 1e-10, 1e-14, 1e-20, 1e-250])
@pytest.mark.parametrize("by_discount", [False, True])
def test_a_chain_that_seldom_stops_keeps_its_digits(by_discount, leak, stored):
    """It stops in one state only, or by discounting in all."""
    weights = np.random.default_rng(1).integers(0, 4, (6, 6)) + np.roll(np.eye(6, dtype=int), 1, 1)
    ending, gamma = exact(leak * (np.arange(6) == 2) * (not by_discount)), 1 - Rational(leak * by_discount)
    chain, b = exact(weights) / weights.sum(1)[:, None] * (1 - ending[:, None]), np.arange(6.0)
    solve = float_chains.float_chain_solver(
        stored(approximate(chain)), FLOATS.discount(gamma), lambda: approximate(ending)
    )
    matrix = np.eye(6, dtype=int) - gamma * chain
    assert_allclose(solve(b, False), approximate(linear_solve(matrix, b)), rtol=1e-13)
    assert_allclose(solve(b, True), approximate(linear_solve(matrix.T, b)), rtol=1e-13)


@pytest.mark.parametrize(
    ("matrices", "rhs"), [((2,), (1, 2)), ((2,), (2,)), ((), (3, 2, 1)), ((1,), (3, 2, 4)), ((3, 1), (1, 2, 2, 1))]
)
def test_exact_solves_broadcast_as_float_ones_do(matrices, rhs):
    rng = np.random.default_rng(0)
    a, b = rng.integers(-3, 3, (*matrices, 2, 2)) + 9 * np.eye(2), rng.integers(-9, 9, rhs)
    assert_allclose(linear_solve(exact(a), b).astype(float), linear_solve(a, b), strict=True, atol=1e-15)


@pytest.mark.parametrize("convert", [exact, np.asarray])
@pytest.mark.parametrize(("matrix", "rhs"), [((2, 3), (2,)), ((2, 2), (3,)), ((2, 2, 2), (3, 2)), ((2,), (2,))])
def test_shapes_that_do_not_fit_are_named(convert, matrix, rhs):
    with pytest.raises(InputError, match=r"linear_solve needs \[..., N, N\]"):
        linear_solve(convert(np.ones(matrix)), np.ones(rhs))
