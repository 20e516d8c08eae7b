"""Corridors and long horizons, where the solvers take shortcuts that small MDPs never need."""

from fractions import Fraction as F
from itertools import product

import numpy as np
import pytest
from numpy.testing import assert_allclose

from mdpcheck.models import (
    Softmax,
    evaluate,
    from_rows,
    policy_gradient,
    random_mdps,
    solve,
    solve_average,
    to_rows,
    uniform,
)
from mdpcheck.models.agents import expected, trace_update
from mdpcheck.models.compiled import compiling_after
from mdpcheck.models.solvers import endless
from mdpcheck.models.solvers.objectives import DiscountedReturn


def corridor(n, gamma, slip=0, step=0, goal=1, at_wall=0):
    """The states are listed in a random order, so that no sweep gains by their numbering."""
    rows = [
        (f"s{s}", action, f"s{max(t, 0)}" if t < n else "end", p, step + goal * (t == n) + at_wall * (t < 0))
        for s in np.random.default_rng(n).permutation(n).tolist()
        for action, move in (("left", -1), ("right", 1))
        for t, p in ((s + move, 1 - slip), (s - move, slip))
    ]
    mdp = from_rows(rows, gamma, "s0", exact=False)
    return mdp, np.array([int(name[1:]) for name in mdp.states])


@pytest.fixture
def sweeps(monkeypatch):
    done, sweep = [], DiscountedReturn.sweep
    monkeypatch.setattr(DiscountedReturn, "sweep", lambda *given: done.append(1) or sweep(*given))
    return done


@pytest.mark.parametrize(("gamma", "step", "goal"), [(0.99, 0, 1), (0.9999, -1, 0), (1, 0, 1), (1, -1, 0)])
def test_a_corridor_is_solved_in_far_fewer_sweeps_than_it_has_states(sweeps, gamma, step, goal):
    mdp, place = corridor(3_000, gamma, step=step, goal=goal)
    discounts = float(gamma) ** np.arange(3_000)
    assert_allclose(solve(mdp).v, (step * discounts.cumsum() + goal * discounts)[::-1][place], rtol=1e-9)
    assert len(sweeps) < 300


def test_the_far_prize_does_not_draw_states_that_do_better_at_the_near_one(sweeps):
    mdp, place = corridor(3_000, 0.999, goal=10, at_wall=0.003)
    assert_allclose(solve(mdp).v, np.maximum(10 * 0.999 ** (2_999 - place), 3 * 0.999**place), rtol=1e-9)
    assert len(sweeps) < 600


def test_a_long_corridor_whose_far_end_ties_is_solved_in_floats_with_few_evaluations(monkeypatch):
    done, evaluate_policy = [], DiscountedReturn.evaluate
    monkeypatch.setattr(DiscountedReturn, "evaluate", lambda *given: done.append(1) or evaluate_policy(*given))
    mdp, place = corridor(30_000, 0.9999, slip=0.45, step=-1, goal=0)
    # Going right, E[γ^T] for the time T to move on by one state is the smaller root of x = γ(0.55 + 0.45x²).
    x = (1 - (1 - 4 * 0.55 * 0.45 * 0.9999**2) ** 0.5) / (2 * 0.45 * 0.9999)
    assert_allclose(solve(mdp).v, -10_000 * (1 - x ** (30_000 - place)), rtol=1e-9)
    assert len(done) < 20


def test_a_slippery_corridor_has_its_closed_form_as_total_and_as_bias():
    mdp, place = corridor(2_500, 1, slip=0.1, step=-1, goal=0)
    to_next = (1 - (1 / 9) ** np.arange(1, 2_501)) / 0.8  # The mean steps from s to s + 1.
    total, average = -to_next[::-1].cumsum()[::-1][place], solve_average(mdp)
    assert_allclose([solve(mdp).v, average.bias], [total, total], rtol=1e-9)
    assert not average.gain.any()


def test_the_actions_of_end_components_are_those_that_some_policy_takes_for_ever():
    policies = np.eye(2)[list(product(range(2), repeat=4))]
    allowed = np.random.default_rng(0).random((12, 4, 2)) < 0.7
    for mdp, own in zip(random_mdps(12, 4, 2, family=("deterministic", "mixed")), allowed):
        # An action that is not allowed ends the path. A state recurs if four steps or fewer surely lead back to it.
        chains = np.einsum("psa,sat->pst", policies * own, mdp.transitions)
        recurs = sum(np.linalg.matrix_power(chains, k).diagonal(0, 1, 2) for k in range(1, 5)) > 0
        assert (endless.end_component_actions(mdp, own) == (policies * recurs[..., None]).any(0)).all()


@pytest.mark.parametrize("seed", range(5))
def test_the_search_back_finds_what_repeated_products_do(seed):
    mdps, rng = random_mdps(20, 9, 2, family="sparse", seed=seed), np.random.default_rng(seed)
    taken, goal = rng.random((20, 9, 2)) < 0.6, rng.random((20, 9)) < 0.1
    for mdp in mdps, mdps[0], from_rows(to_rows(mdps[0]), 0.9, exact=False):
        reached, lasting = goal, taken
        for _ in range(9):
            reached = reached | (taken & (mdp.matrix.expect(1.0 * reached) > 0)).any(-1)
            lasting = lasting & (mdp.matrix.expect(1.0 * ~lasting.any(-1)) == 0)
        assert (endless._reaching(mdp, taken, goal) == reached).all()
        assert (endless._lasting(mdp, taken) == lasting).all()


def test_a_long_exact_horizon_matches_plain_fractions():
    mdp = random_mdps(None, 3, 2, gamma="99/100", seed=1, exact=True)
    p, r, d = (np.vectorize(lambda x: F(str(x)), "O")(x) for x in (mdp.transitions, mdp.rewards, mdp.start))
    best, mean, visits = np.zeros((3, 3), object)
    for _ in range(80):
        best_q, mean_q = r + F(99, 100) * p @ best, r + F(99, 100) * p @ mean
        best, mean, visits, d = best_q.max(1), mean_q.sum(1) / 2, visits + d, F(99, 200) * d @ p.sum(1)
    found, values = solve(mdp, 80), evaluate(mdp, uniform(mdp), 80)
    pairs = (found.v, best), (found.q, best_q), (values.v, mean), (values.q, mean_q), (values.visitation, visits)
    assert all((ours == theirs).all() for ours, theirs in pairs)
    assert (found.by_step.v[0] == best).all()


@pytest.mark.parametrize("decay", [1, 0.5])
def test_random_directions_give_what_the_whole_trace_does(monkeypatch, decay):
    mdps, softmax = random_mdps(3, 5, 2, gamma=0.9), Softmax(np.random.default_rng(0).normal(size=(3, 5, 2)))
    whole = trace_update(mdps, softmax, mdps.rewards, 0.9, decay, 7)
    monkeypatch.setattr(expected, "WHOLE_TRACE_PRODUCTS", 0)
    monkeypatch.delattr(expected, "_follow_trace")
    assert_allclose(trace_update(mdps, softmax, mdps.rewards, 0.9, decay, 7), whole, atol=1e-12)


def test_random_directions_catch_a_gradient_that_is_slightly_wrong_in_one_entry(monkeypatch):
    mdp, softmax = random_mdps(None, 5, 2, gamma=0.9), Softmax(np.zeros((5, 2)))
    right = policy_gradient(mdp, softmax, 7)
    wrong = right.copy()
    wrong[3, 1] += 1e-8 * abs(right).max()
    monkeypatch.setattr(expected, "WHOLE_TRACE_PRODUCTS", 0)
    monkeypatch.setattr(expected, "policy_gradient", lambda *_: wrong.copy())
    assert_allclose(trace_update(mdp, softmax, mdp.rewards, 0.9, 1, 7), right, atol=1e-12 * abs(right).max())


@pytest.mark.parametrize(("states", "family"), [(100, "dense"), (200, "dense"), (400, "sparse")])
def test_compiled_loops_and_libraries_agree_on_large_mdps(states, family):
    mdp = random_mdps(None, states, 2, family=family, gamma=0.9999, rewards=(0, 1))
    mdp = from_rows(to_rows(mdp), mdp.gamma, exact=False) if family == "sparse" else mdp
    chain, paid = mdp.transitions.mean(1), mdp.rewards.mean(1)
    with compiling_after(1e12):
        patient = evaluate(mdp, uniform(mdp)).v
    assert_allclose(evaluate(mdp, uniform(mdp)).v, patient, rtol=1e-13)
    assert_allclose(patient, np.linalg.solve(np.eye(states) - 0.9999 * chain, paid), rtol=1e-10)
