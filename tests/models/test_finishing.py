"""Every kind of float result has its nine digits where plain floats have none, alone and within a batch."""

from fractions import Fraction as F
from operator import attrgetter

import numpy as np
import pytest

from mdpcheck.models import (
    MDP,
    InputError,
    Regulariser,
    Softmax,
    TimeVarying,
    Undefined,
    approximate,
    evaluate,
    evaluate_average,
    exact,
    from_rows,
    policy_gradient,
    random_mdps,
    solve,
    solve_average,
    worst,
)
from mdpcheck.models.solvers import average, finishing
from mdpcheck.models.solvers.rounding import rough_floats

LINE = np.eye(3, k=1, dtype=int)[:, None, :].repeat(2, 1)
PLAIN, CANCELLING = [[1, 2], [4, 3], [5, 7]], [[10**18, 10**18], [1, 2], [-(10**18), -(10**18)]]
POLICIES = exact([[["1/4", "3/4"], ["1/2", "1/2"], [1, 0]], [["1/8", "7/8"], ["3/4", "1/4"], ["1/2", "1/2"]]])


def line(rewards, gamma="1"):
    """Three steps and the end, whatever is done. In floats, CANCELLING's first and last rewards drown its second."""
    batch = np.shape(rewards)[:-2]
    return MDP(np.broadcast_to(LINE, batch + LINE.shape), rewards, gamma, ends=1 - LINE.sum(-1))


VALUES, STEPS = "v q advantage objective visitation", "by_step.v by_step.q by_step.visitation"
BEST, AVERAGE = "v q objective optimal", "gain bias q advantage stationary"
RESULTS = {
    "values": (evaluate, VALUES),
    "values of a softmax": (lambda mdp, policy: evaluate(mdp, Softmax.at(policy)), VALUES),
    "values over a horizon": (lambda mdp, policy: evaluate(mdp, policy, 3), f"{VALUES} {STEPS}"),
    "values by step": (lambda mdp, x: evaluate(mdp, TimeVarying([x, x[..., ::-1], x])), f"v q objective {STEPS}"),
    "best values": (lambda mdp, _: solve(mdp), BEST),
    "best values over a horizon": (lambda mdp, _: solve(mdp, 3), f"{BEST} by_step.v"),
    "worst values over a horizon": (lambda mdp, _: worst(mdp, 3), f"{BEST} by_step.v"),
    "gradient": (lambda mdp, policy: policy_gradient(mdp, Softmax.at(policy)), "real"),
    "gradient over a horizon": (lambda mdp, policy: policy_gradient(mdp, Softmax.at(policy), 3), "real"),
}


@pytest.mark.parametrize("name", RESULTS)
@pytest.mark.parametrize(
    ("rewards", "policy"),
    [
        (CANCELLING, POLICIES[1]),
        (CANCELLING, POLICIES),
        ([PLAIN, CANCELLING], POLICIES[1]),
        ([[CANCELLING, PLAIN], [PLAIN, CANCELLING]], np.array([POLICIES, POLICIES])),
    ],
    ids=["one", "policies", "mdps", "both"],
)
def test_floats_agree_with_rationals(name, rewards, policy):
    (compute, parts), mdp = RESULTS[name], line(rewards)
    floats, true = compute(mdp.to_float(), approximate(policy)), compute(mdp, policy)
    for part in map(attrgetter, parts.split()):
        assert approximate(part(floats)) == pytest.approx(approximate(part(true)), rel=1e-9, abs=1e-9), part


def test_the_rationals_are_right_themselves():
    values = evaluate(line(CANCELLING), POLICIES[1])
    assert (values.objective, solve(line(CANCELLING)).objective, worst(line(CANCELLING)).objective) == (F(5, 4), 2, 1)


def test_a_tie_in_floats_does_not_spoil_the_plan_for_later_steps():
    """After the first reward, "near" pays 1 and then loses it all. "far" pays nothing, but loses 3 less."""

    def task(stake):
        rows = [("a", "near", "b", 1, stake), ("b", "near", "c", 1, 1), ("b", "far", "d")]
        rows += [("c", "near", "e", 1, -stake), ("d", "near", "f", 1, -stake)]
        return from_rows([*rows, ("e", "near", "end", 1, -3), ("f", "near", "end")], 1, exact=False)

    easy, hard = task(1), task(1e18)
    mdps = MDP([easy.transitions] * 2, [easy.rewards, hard.rewards], 1, ends=easy.ends, available=easy.available)
    for mdp in hard, mdps:
        steps = solve(mdp, 4).by_step
        assert (steps.policy[..., 1, 1, :] == [0, 1]).all()
        assert (steps.v[..., 0, 0] == 0).all()


@pytest.mark.parametrize("gamma", ["1", "0.999999999999999999999"])
def test_rewards_that_cancel_around_a_loop_over_a_horizon(gamma):
    ring = np.roll(np.eye(3, dtype=int), 1, 1)[:, None, :].repeat(2, 1)
    mdp = MDP(ring, CANCELLING, gamma)
    for compute in solve, worst, lambda mdp, steps: evaluate(mdp, POLICIES[1], steps):
        assert compute(mdp.to_float(), 6).v == pytest.approx(approximate(compute(mdp, 6).v), rel=1e-9)


@pytest.mark.parametrize(
    ("compute", "small"),
    [
        (solve, 3),
        (worst, 1),
        (lambda mdp: solve(mdp, 1), 3),
        (lambda mdp: worst(mdp, 2), 1),
        (lambda mdp: evaluate(mdp, POLICIES[1], 1), 2),
        (lambda mdp: evaluate(mdp, TimeVarying(list(POLICIES[::-1]))), 2),
    ],
)
def test_values_that_cancel_over_the_start(compute, small):
    rewards = [np.ones((3, 2)), [[9e15, 9e15], [-1e15, -1e15], [1, 3]]]
    mdps = MDP(np.zeros((2, 3, 2, 3)), rewards, 0.5, [0.07, 0.63, 0.3], ends=np.ones((3, 2)))
    assert compute(mdps).objective == pytest.approx([1, 0.3 * small], rel=1e-9)


def test_a_best_gain_that_floats_do_not_settle_on_is_found_exactly(monkeypatch):
    mdps = random_mdps(12, 4, 2, family="deterministic", seed=1, exact=True)
    true = approximate(solve_average(mdps).bias)
    monkeypatch.setattr(average, "MAX_ROUNDS", 0)
    assert solve_average(mdps.to_float()).bias == pytest.approx(true, abs=1e-12)


def slow_exit(*others):
    """Waiting ends with chance 1e-9 and then pays 1, so a gap of one rounding at each step would add up."""
    rows = [("a", "wait", "a", 1 - 1e-9), ("a", "wait", "end", 1e-9, 1)]
    return from_rows([*rows, *others], 1, exact=False)


@pytest.mark.parametrize(
    "others",
    [
        [("a", "copy", "a", 1 - 1e-9), ("a", "copy", "end", 1e-9, 1)],
        [("a", "stroll", "b"), ("b", "stroll", "a")],
    ],
    ids=["a copy", "a free loop"],
)
@pytest.mark.parametrize("scale", [1e-6, 1e6])
def test_ties_that_cannot_matter_need_no_exact_arithmetic_however_long_the_episode(others, scale, monkeypatch):
    mdp = slow_exit(*others)
    monkeypatch.setattr(MDP, "to_exact", None)
    best = solve(mdp.replace(rewards=scale * mdp.rewards))
    assert (best.objective, len(best.optimal_actions["a"])) == (pytest.approx(scale, rel=1e-9), 2)


@pytest.mark.parametrize(
    ("others", "value"),
    [
        ([("a", "rival", "a", 1 - 1e-9), ("a", "rival", "end", 1e-9, 1.000001)], 1.000001),
        ([("a", "rival", "a", 1 - 1e-17), ("a", "rival", "b", 1e-17), ("b", "wait", "end", 1, 2)], 2),
    ],
    ids=["pays more", "leads elsewhere"],
)
def test_an_action_that_only_looks_like_a_tie_is_found_to_be_better(others, value):
    best = solve(slow_exit(*others))
    assert (best.objective, best.policy[0].tolist()) == (pytest.approx(value, rel=1e-9), [0, 1])


def test_a_search_takes_finite_floats_as_they_are_but_not_those_that_overflow(monkeypatch):
    overflowing = line([[1e308, 1e308], [1e308, 1e308], [-1e308, -1e308]], 1)
    with rough_floats():
        with pytest.raises(Undefined, match="too large for floats"):
            solve(line([[1e308, 1e308]] * 3, 1))
        assert evaluate(overflowing, POLICIES[0], 3).v.tolist() == [1e308, 0, -1e308]
        monkeypatch.setattr(MDP, "to_exact", None)
        mdp = line(CANCELLING).to_float()
        for horizon in None, 3:
            assert solve(mdp, horizon).objective == evaluate(mdp, POLICIES[1], horizon).objective == 0
            ties = solve(line([[1, 1], [0.1 + 0.2, 0.3], [0, 1]], 1), horizon).optimal
            assert ties.tolist() == [[True, True], [True, True], [False, True]]
    monkeypatch.undo()
    assert solve(mdp).objective == 2


def test_a_regularised_gradient_is_left_in_floats(monkeypatch):
    monkeypatch.setattr(MDP, "to_exact", None)
    mdps, soft = line([np.zeros((3, 2)), PLAIN], 1), Regulariser(entropy=1)
    gradient = policy_gradient(mdps, Softmax(np.zeros((3, 2))), regulariser=soft)
    assert gradient[..., 1] == pytest.approx(np.array([[0, 0, 0], [0.25, -0.25, 0.5]]), abs=1e-14)


def switching(chance):
    """Two states that pay 0 and 1, and are left with this chance or twice it. In the first, leaving costs a little."""
    rows = [[[1 - chance, chance], [1 - 2 * chance, 2 * chance]], [[chance, 1 - chance], [2 * chance, 1 - 2 * chance]]]
    return np.array(rows), [[0, F(-1, 8)], [1, 1]]


@pytest.mark.parametrize("chance", [F(1, 10**7), F(1, 10**20)])
def test_the_long_run_of_a_chain_that_seldom_moves(chance):
    mdps = MDP(*zip(switching(F(1, 4)), switching(chance)), "1")
    policies = POLICIES[:, :2]
    for compute in (lambda mdp: evaluate_average(mdp, policies)), solve_average:
        floats, true = compute(mdps.to_float()), compute(mdps)
        for part in map(attrgetter, [*AVERAGE.split(), "objective", "policy"]):
            assert part(floats) == pytest.approx(approximate(part(true)), rel=1e-9, abs=1e-9 / chance), part
    assert true.objective[1] == F(2, 3) - F(1, 24)


FAR_APART = MDP(np.zeros((3, 1, 3)), [[9e15], [-1e15], [1]], 0, [0.07, 0.63, 0.3], ends=[[1]] * 3)
SELDOM = MDP(*switching(F(1, 10**20)), "1").to_float()
FLOATS = line([PLAIN, CANCELLING]).to_float()
IN_BATCH = "case [1] of the batch: "


@pytest.mark.parametrize(
    ("place", "what", "call"),
    [
        ("", "objective", lambda: solve(FAR_APART).objective),
        ("", "gain and the bias", lambda: evaluate_average(SELDOM.replace(rewards=np.ones((2, 2))), POLICIES[0, :2])),
        ("", "best gain", lambda: solve_average(SELDOM)),
        ("", "advantages", lambda: evaluate(line([[1, 2], [0, 0], [1e18] * 2], 1), POLICIES[0]).advantage),
        (IN_BATCH, "best values", lambda: solve(FLOATS)),
        (IN_BATCH, "values", lambda: evaluate(FLOATS, POLICIES)),
        (IN_BATCH, "values", lambda: evaluate(FLOATS, TimeVarying([POLICIES] * 3))),
        (IN_BATCH, "gradient", lambda: policy_gradient(FLOATS, Softmax.at(POLICIES))),
    ],
)
def test_a_result_that_is_too_costly_to_finish_is_named(place, what, call, monkeypatch):
    monkeypatch.setattr(finishing, "MAX_EXACT_TRANSITIONS", -1)
    with pytest.raises(InputError) as refusal:
        call()
    assert str(refusal.value).startswith(f"{place}floats cannot give the {what} to nine digits, and its ")
    assert str(refusal.value).endswith(
        " transitions are too many to take exactly. The cause is rewards that nearly cancel, actions that nearly tie, "
        "or very long episodes. A smaller γ or a shorter horizon may help."
    )
