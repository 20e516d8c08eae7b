"""The average reward, against the limit of discounted values, enumeration, and a linear programme."""

from itertools import product

import numpy as np
import pytest
from scipy.optimize import linprog

from mdpcheck.checkers import claim
from mdpcheck.models import (
    MDP,
    InputError,
    Rational,
    Softmax,
    approximate,
    evaluate,
    evaluate_average,
    exact,
    from_rows,
    markov_chain,
    random_mdps,
    random_policies,
    solve,
    solve_average,
    to_rows,
)
from mdpcheck.models.solvers import rounding

FAMILIES = ["dense", "sparse", "deterministic", "chain", "tied", ("sparse", "mixed"), "acyclic", ("sparse", "ergodic")]
DRAINING = (-1, 0.9), (1, 0.1)
EPSILON = Rational(1, 10**30)


def assert_near(x, y, tolerance=1e-20):
    assert abs(x - y).max() < tolerance


def deterministic_policies(mdp):
    return exact(np.eye(mdp.n_actions, dtype=int)[list(product(range(mdp.n_actions), repeat=mdp.n_states))])


@pytest.mark.parametrize("family", FAMILIES, ids=str)
def test_gain_bias_and_visits_are_the_limits_of_discounted_ones(family):
    """v_γ = g/(1 − γ) + h + O(1 − γ)"""
    for seed, mdp in enumerate(random_mdps(6, 4, 2, family=family, gamma=1 - EPSILON, exact=True)):
        policy = random_policies(mdp, seed) if seed % 2 else deterministic_policies(mdp)[seed]
        long_run, discounted = evaluate_average(mdp, policy), evaluate(mdp, policy)
        assert_near(discounted.v, long_run.gain / EPSILON + long_run.bias)
        assert_near(EPSILON * discounted.visitation, long_run.stationary)
        assert long_run.objective == long_run.stationary @ (policy * mdp.rewards).sum(-1)
        assert not (policy * long_run.advantage).sum(-1).any()


@pytest.mark.parametrize("family", FAMILIES, ids=str)
def test_the_optimum_has_the_best_gain_and_then_the_best_bias(family):
    for mdp in random_mdps(12, 4, 2, family=family, gamma=1 - EPSILON, seed=1, exact=True):
        best = solve_average(mdp)
        assert_near(solve(mdp).v, best.gain / EPSILON + best.bias)
        assert (best.q.max(-1) == best.bias).all()
        assert (evaluate_average(mdp, exact(best.optimal * 1) / best.optimal.sum(-1)[:, None]).gain == best.gain).all()


def test_no_deterministic_policy_has_more_gain():
    for mdp in random_mdps(10, 3, 3, family="deterministic", seed=2, exact=True):
        assert (evaluate_average(mdp, deterministic_policies(mdp)).gain.max(0) == solve_average(mdp).gain).all()


@pytest.mark.parametrize("family", FAMILIES, ids=str)
def test_a_batch_in_floats_agrees_with_each_exact_case(family):
    mdps = random_mdps(25, 5, 3, family=family, seed=3, exact=True)
    policies = random_policies(mdps)
    best, values = solve_average(mdps.to_float()), evaluate_average(mdps.to_float(), approximate(policies))
    for k, mdp in enumerate(mdps):
        true = solve_average(mdp)
        assert (best.optimal[k] == true.optimal).all()
        for ours, theirs in (best, true), (values, evaluate_average(mdp, policies[k])):
            for name in "gain", "bias", "q":
                assert getattr(ours, name)[k] == pytest.approx(approximate(getattr(theirs, name)), abs=1e-10)


@pytest.mark.parametrize(("states", "family"), [(80, "sparse"), (200, "deterministic"), (170, "dense")])
def test_large_models_agree_with_the_linear_programme(states, family):
    """Puterman (1994), §9.3: the gain is the least g with g ≥ P g and g + h ≥ r + P h."""
    mdp = random_mdps(None, states, 2, family=family, seed=4)
    own, rows = np.repeat(np.eye(states), 2, 0), mdp.transitions.reshape(-1, states)
    constraints = np.block([[rows - own, 0 * own], [-own, rows - own]])
    limits = np.concatenate([np.zeros(2 * states), -mdp.rewards.ravel()])
    gain = linprog(np.repeat([1, 0], states), constraints, limits, bounds=(None, None)).x[:states]
    for model in mdp, from_rows(to_rows(mdp), 0.9, exact=False):
        order = [mdp.states.index(name) for name in model.states]
        assert solve_average(model).gain == pytest.approx(gain[order], abs=1e-7)


def test_a_queue_whose_far_end_is_rarer_than_floats_can_say():
    """It grows with chance 1/10 and shrinks with chance 9/10, so its length is geometric, with mean 1/8."""
    size = 600
    every, transitions = np.arange(size), np.zeros((size, 1, size))
    transitions[every, 0, np.maximum(every - 1, 0)] += 0.1
    transitions[every, 0, np.minimum(every + 1, size - 1)] += 0.9
    mdp = MDP(transitions, np.arange(size)[::-1, None], 1)
    assert solve_average(mdp).objective == pytest.approx(1 / 8, rel=1e-12)


@pytest.mark.parametrize("chance", [1e-9, 1e-17, 1e-30])
@pytest.mark.parametrize("prize", [1, -1])
def test_a_rare_way_to_another_class_counts_in_full(chance, prize):
    """State 0 can rest for 0, or try for ever to reach state 1, which pays the prize. Trying pays the opposite."""
    mdp = MDP([[[1, 0], [1 - chance, chance]], [[0, 1], [0, 1]]], [[0, -prize], [prize, prize]], 1)
    best = solve_average(mdp)
    assert best.gain.tolist() == pytest.approx([max(prize, 0), prize])
    assert best.optimal_actions["s0"] == (("a1",) if prize > 0 else ("a0",))


def test_a_softmax_that_underflows_still_leaves_its_state():
    mdp = MDP([[[1, 0], [0, 1]], [[0, 1], [0, 1]]], [[0, 0], [0, 1e-200]], 0.5)
    assert evaluate_average(mdp, Softmax([[800, 0], [0, 0]])).stationary.tolist() == [0, 1]


def test_an_action_that_is_not_offered_is_never_taken():
    mdp = MDP([[[0, 1], [0, 0]], [[1, 0], [0, 1]]], [[-3, 0], [-1, -4]], "1", available=[[1, 0], [1, 1]])
    best = solve_average(mdp)
    assert (best.objective, best.q[0, 1], best.optimal_actions) == (-2, -np.inf, {"s0": ("a0",), "s1": ("a0",)})


@pytest.mark.parametrize("gamma", [1, "1"], ids=["floats", "rationals"])
def test_an_action_that_is_not_offered_or_gives_up_gain_has_an_advantage_of_minus_infinity(gamma):
    rows = [("a", "work", "a", 1, 2), ("a", "rest", "a", 1, 1), ("a", "quit", "b", 1, 9), ("b", "rest", "b")]
    best = solve_average(from_rows(rows, gamma, exact=gamma == "1"))
    assert best.advantage.tolist() == [[0, -1, -np.inf], [-np.inf, 0, -np.inf]]
    # A cycle with a gain of 2 and a bias of ±1/2, so that q and the advantage differ.
    rows = [("a", "go", "b", 1, 3), ("a", "rest", "a", 1, 1), ("b", "go", "a", 1, 1)]
    assert solve_average(from_rows(rows, gamma, exact=gamma == "1")).advantage.tolist() == [[0, -1], [0, -np.inf]]


@pytest.mark.parametrize("scale", [1e-12, 1, 1e12])
@pytest.mark.parametrize("family", ["tied", "deterministic", ("tied", "mixed"), "chain"], ids=str)
def test_ties_do_not_depend_on_the_scale_of_the_rewards_and_need_no_exact_arithmetic(family, scale, monkeypatch):
    mdps = random_mdps(8, 4, 3, family=family, seed=5, exact=True)
    true, floats = solve_average(mdps), mdps.to_float()
    monkeypatch.setattr(MDP, "to_exact", None)
    best = solve_average(floats.replace(rewards=scale * floats.rewards))
    assert (best.optimal == true.optimal).all()
    assert best.bias / scale == pytest.approx(approximate(true.bias), abs=1e-10)


@pytest.mark.parametrize("size", [30, 400])
def test_a_chain_whose_most_entered_state_is_seldom_visited_needs_no_exact_arithmetic(size, monkeypatch):
    """A queue that drains. Its far end is also entered from three states that nothing leads to."""
    rows = [(f"q{i}", "go", f"q{min(max(i + step, 0), size)}", p, i) for i in range(size + 1) for step, p in DRAINING]
    mdp = from_rows(rows + [(name, "go", f"q{size}") for name in "xyz"], 1, exact=False)
    monkeypatch.setattr(MDP, "to_exact", None)
    best = solve_average(mdp)
    assert best.gain == pytest.approx(1 / 8, rel=1e-12)
    assert best.stationary[:3] == pytest.approx([8 / 9, 8 / 81, 8 / 729], rel=1e-12)


def test_a_large_model_that_can_end_at_once_needs_no_exact_arithmetic(monkeypatch):
    """Lingering pays most at first, but ends so seldom that its bias would overflow. Only "a" can end."""
    rows = [("a", "linger", "a", 1 - 1e-200, -1e-9), ("a", "linger", "end", 1e-200), ("a", "leave", "end", 1, -1)]
    rows += [("b", "linger", "b", 1, -1), ("b", "leave", "b", 1, 2)]
    mdp = from_rows(rows, 1, exact=False)
    monkeypatch.setattr(MDP, "to_exact", None)
    monkeypatch.setattr(rounding, "SMALL_MODEL", 0)
    best = solve_average(mdp)
    assert (best.gain.tolist(), best.bias.tolist()) == ([0, 2], [-1, 0])


def in_family(mdps):
    return claim(lambda mdp: True, families="ergodic").domain.in_family(mdps)


@pytest.mark.parametrize("shape", ["dense", "sparse", "chain", "tied"])
@pytest.mark.parametrize("states", [1, 2, 7])
def test_drawn_ergodic_mdps_are_ergodic(shape, states):
    assert in_family(random_mdps(50, states, 2, family=(shape, "ergodic"))).all()


def test_under_every_policy_a_member_of_the_family_mixes():
    mdps = random_mdps(400, 3, 2, family="sparse")
    policies = approximate(deterministic_policies(mdps))
    mixes = np.all([(np.linalg.matrix_power(markov_chain(mdps, x), 5) > 0).all((1, 2)) for x in policies], 0)
    member = in_family(mdps)
    assert 0 < member.sum() <= mixes.sum() < 400
    assert mixes[member].all()
    assert not in_family(MDP([[[0, 1]], [[1, 0]]], [[0], [0]], 0.5))
    with pytest.raises(InputError, match="ergodic MDP cannot be terminating"):
        random_mdps(family=("ergodic", "terminating"))


def test_a_gain_that_floats_lose_still_decides_the_bias():
    """Staying pays 0 for ever. Leaving pays 1, but with chance 1e-20 then costs 1 at every step."""
    rows = [[[1, 0, 0], [0, 1, 1e-20]], [[0, 1, 0]] * 2, [[0, 0, 1]] * 2]
    best = solve_average(MDP(rows, [[0, 1], [0, 0], [-1, -1]], 1))
    assert (best.bias[0], best.optimal_actions["s0"]) == (0, ("a0",))
