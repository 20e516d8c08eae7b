"""Floats against rationals, on models where plain floating point fails."""

import math
import pickle
from fractions import Fraction as F

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from mdpcheck.models import (
    MDP,
    InputError,
    Softmax,
    Undefined,
    approximate,
    evaluate,
    exact,
    from_rows,
    policy_gradient,
    random_mdps,
    random_policies,
    solve,
    uniform,
    worst,
)
from mdpcheck.models.agents import Coach, ECoach, expected_update
from mdpcheck.models.compiled import compiling_after
from mdpcheck.models.solvers import finishing


def walk(n, moves, reward):
    """States in a line, with a wall on the left and the end on the right. `moves` gives each action's chance of →."""
    rows = []
    for i in range(n):
        for action, p in moves.items():
            ahead = f"s{i + 1}" if i + 1 < n else "end"
            rows.append((f"s{i}", action, f"s{max(i - 1, 0)}", 1 - p, reward(False)))
            rows.append((f"s{i}", action, ahead, p, reward(ahead == "end")))
    return rows


def corridor(n, p=F(9, 10)):
    return walk(n, {"left": 1 - p, "right": p}, lambda ends: -1)


def drift(n, p=F(7, 10)):
    """Both actions go against the drift, and only the end pays."""
    return walk(n, {"slow": (1 - p) / 2, "go": 1 - p}, int)


def lock(n, p=F(9, 10)):
    """A wrong action, or bad luck, ends it. Only the last step pays."""
    rows = [(f"s{i}", "wrong", "end") for i in range(n)] + [(f"s{i}", "right", "end", p) for i in range(n)]
    return rows + [(f"s{i}", "right", f"s{i + 1}" if i + 1 < n else "end", 1 - p, int(i + 1 == n)) for i in range(n)]


def fair_loop(n, p=F(7, 10)):
    """A ring whose rewards cancel, within a step and around the ring. A rare way out pays 1."""
    rows, rare = [], (1 - p) ** 30
    for i in range(n):
        here, ahead, toll = f"s{i}", f"s{(i + 1) % n}", F(1, 10) * (1 - n * (i == 0))
        rows += [(here, "bet", here, 1 - p, 10 * p), (here, "bet", ahead, p, 10 * (p - 1))]
        rows += [(here, "walk", ahead, 1 - rare, toll), (here, "walk", "end", rare, 1)]
    return rows


def densely(mdp):
    return MDP(mdp.transitions, mdp.rewards, mdp.gamma, mdp.start, ends=mdp.ends, available=mdp.available)


def assert_nine_digits(floats, true, floor=0):
    true = approximate(true)
    assert (abs(floats - true) <= 1e-9 * np.maximum(abs(true), floor) + 1e-300).all(), (floats, true)


def assert_floats_agree(rational, floats, policy, horizon=None):
    """Values must have nine digits of their own, unless rewards of both signs can cancel. A gradient is a vector."""
    paid = approximate(rational.outcomes.reward)
    floor = abs(paid[paid != 0]).min() if paid.min() < 0 < paid.max() else 0
    best, true_best = solve(floats, horizon), solve(rational, horizon)
    assert_nine_digits(best.v, true_best.v, floor)
    assert (best.optimal >= true_best.optimal).all()
    if horizon is None:
        assert_nine_digits(approximate(evaluate(rational, best.policy).v), true_best.v, floor)
    values, true = evaluate(floats, approximate(policy), horizon), evaluate(rational, policy, horizon)
    for name in ("v", "q", "objective"):
        assert_nine_digits(getattr(values, name), getattr(true, name), floor)
    assert_nine_digits(values.visitation, true.visitation)
    assert_nine_digits(values.advantage, true.advantage, max(abs(paid[paid != 0]).min(), abs(true.advantage).max()))
    gradient = approximate(policy_gradient(rational, Softmax.at(policy), horizon))
    assert_nine_digits(policy_gradient(floats, Softmax.at(policy), horizon), gradient, abs(gradient).max())


FAMILIES = [corridor, drift, lock, fair_loop]
GAMMAS = [1, 1 - F(1, 10**15), 1 - F(1, 3 * 10**9), 1 - F(1, 2**40), F(999_999, 10**6), F(99, 100), F(1, 2)]


@pytest.mark.parametrize("family", FAMILIES)
@settings(max_examples=20)
@given(
    n=st.integers(2, 40),
    p=st.sampled_from([F(1, 2), F(51, 100), F(2, 3), F(7, 10), F(9, 10)]),
    gamma=st.sampled_from(GAMMAS),
    store=st.sampled_from([lambda mdp: mdp, densely]),
    horizon=st.sampled_from([None, None, None, 50]),
    seed=st.integers(0, 99),
)
def test_floats_agree_with_rationals(family, n, p, gamma, store, horizon, seed):
    rational = from_rows(family(n, p), gamma)
    floats = store(from_rows(family(n, p), gamma, exact=False))
    assert_floats_agree(rational, floats, random_policies(rational, seed), horizon)


@pytest.mark.parametrize("family", FAMILIES)
@pytest.mark.parametrize(("n", "gamma"), [(70, 1 - F(1, 10**9)), (160, F(999_999, 10**6)), (300, 1)])
def test_floats_agree_with_rationals_on_large_models(family, n, gamma):
    p = F(1, 2) if family is fair_loop else F(7, 10)
    rational, floats = (from_rows(family(n, p), gamma, exact=as_exact) for as_exact in (True, False))
    assert_floats_agree(rational, densely(floats) if n == 160 else floats, uniform(rational))


@pytest.fixture
def floats_only(monkeypatch):
    monkeypatch.setattr(MDP, "to_exact", None)


@pytest.fixture(params=[0, math.inf], ids=["compiled", "interpreted"])
def either_way(request):
    with compiling_after(request.param):
        yield


@pytest.mark.usefixtures("floats_only", "either_way")
def test_known_answers():
    best = solve(from_rows(corridor(18), 1, exact=False))
    assert (best.objective, set(best.optimal_actions.values())) == (pytest.approx(-22.34375), {("right",)})
    for n in 2, 45, 100, 300:
        rare = from_rows(walk(n, {"go": F(3, 10)}, int), 1, exact=False)
        assert_nine_digits(solve(rare).v, np.ones(n))


@pytest.mark.usefixtures("floats_only")
@pytest.mark.parametrize("store", [lambda mdp: mdp, densely])
@pytest.mark.parametrize("chance", [1e-6, 1e-10, 1e-17, 1e-200])
def test_a_long_cycle_with_a_rare_exit(store, chance):
    rows = [(f"s{i}", "go", f"s{(i + 1) % 300}", 1 - chance * (i == 0), 1) for i in range(300)]
    mdp = store(from_rows([*rows, ("s0", "go", "end", chance, 1)], 1, exact=False))
    values = evaluate(mdp, uniform(mdp))
    assert_nine_digits(solve(mdp).objective, 300 / chance - 299)
    assert_nine_digits(values.visitation[:2], [1 / chance, 1 / chance - 1])


@pytest.mark.parametrize("logit", [20, 36, 40, 700, 740, 800, 5_000])
def test_a_softmax_that_almost_never_ends(logit):
    mdp, softmax = MDP([[[1], [0]]], [[0, 1]], 1, ends=[[0, 1]]), Softmax([[logit, 0]])
    assert evaluate(mdp, softmax).objective == pytest.approx(1, rel=1e-9)
    assert policy_gradient(mdp, softmax).tolist() == [[0, 0]]
    assert expected_update(ECoach(), mdp, softmax).tolist() == [[0, 0]]


def test_two_exits_that_both_underflow_keep_their_odds():
    mdp, softmax = MDP([[[1], [0], [0]]], [[0, 1, 0]], 1, ends=[[0, 1, 1]]), Softmax([[0, -900, -901]])
    p = 1 / (1 + math.exp(-1))
    assert evaluate(mdp, softmax).objective == pytest.approx(p, rel=1e-9)
    assert policy_gradient(mdp, softmax)[0] == pytest.approx([0, p * (1 - p), -p * (1 - p)], rel=1e-9)
    with pytest.raises(Undefined, match="too large for floats"):
        _ = evaluate(mdp, softmax).visitation
    with pytest.raises(InputError, match="logits are more than 10,000 below the best"):
        evaluate(mdp, Softmax([[0, -1e9, -1e9]]))
    assert evaluate(mdp, Softmax([[-1e9, 0, -1e9]])).objective == 1
    assert evaluate(mdp, Softmax([[0, -np.inf, -np.inf]])).objective == 0


def test_a_fair_bet_pays_nothing():
    rows = [("table", "bet", "table", 0.3, 7), ("table", "bet", "table", 0.7, -3), ("table", "leave", "end", 1, -1)]
    dense = MDP([[[0.3, 0.7]]] * 2, [[[7, -3]]] * 2, 1)
    assert solve(from_rows(rows, 1, exact=False)).optimal_actions == {"table": ("bet",)}
    assert solve(dense).v.tolist() == worst(dense).v.tolist() == [0, 0]


@pytest.mark.parametrize("horizon", [None, 5])
@pytest.mark.parametrize(
    "others",
    [
        [],
        [("s", "fall", "end", 1, -1e9)],
        [("s", "toss", "end", 0.5, 1e9), ("s", "toss", "end", 0.5, -1e9)],
        [("s", "toss", "up", 0.1), ("s", "toss", "down", 0.9), ("up", "win", "end", 1, 9e15)],
    ],
)
def test_far_off_rewards_do_not_blur_small_ones(others, horizon):
    rows = [("s", "stay", "s"), ("s", "work", "s", 1, 5e-4), ("x", "win", "end", 1, 1e9), ("x", "lose", "end", 1, -1e9)]
    rows += [*others, ("down", "lose", "end", 1, -1e15)]
    rational, floats = (from_rows(rows, 0.999, exact=as_exact) for as_exact in (True, False))
    assert solve(floats, horizon).optimal_actions["s"] == ("work",)
    assert_floats_agree(rational, floats, uniform(rational), horizon)


@pytest.mark.parametrize("gamma", [1, 1 - F(1, 10**30)])
def test_a_gain_too_small_for_one_step_to_show(gamma):
    rows = [("a", "take", "end", 1, 0.5), ("a", "wait", "b"), ("b", "wait", "b")]
    rows += [("b", "try", "a", 1 - F(1, 10**18)), ("b", "try", "end", F(1, 10**18), 1)]
    assert solve(from_rows(rows, gamma, exact=False)).v == pytest.approx([1, 1], rel=1e-9)


@pytest.mark.parametrize("gamma", ["0.999999999", "0.99999999999999999999", 1 - F(1, 7 * 10**10), 1 - F(1, 2**45)])
def test_gamma_near_one_keeps_its_distance_from_one(gamma):
    true = float(1 / (1 - F(gamma)))
    mdp = MDP([[[1]]], [[1]], 0.5).replace(gamma=gamma)
    for same in mdp, pickle.loads(pickle.dumps(mdp)), mdp.replace(gamma=mdp.gamma), mdp.to_exact().to_float():
        assert solve(same).objective == pytest.approx(true, rel=1e-9)


@pytest.mark.parametrize(("gamma", "steps"), [(0.999999999, 1e9), (1 - 1e-15, 1e15), (1 - 2**-45, 2**45)])
def test_a_float_gamma_is_its_simplest_reading(gamma, steps):
    assert solve(MDP([[[1]]], [[1]], gamma)).objective == pytest.approx(steps, rel=1e-9)


def test_a_small_chance_of_ending_is_not_taken_for_a_slip():
    mdp = MDP([[[1], [1 - 4e-6]]], [[1, 1]], 1, ends=[[4e-6, 4e-6]])
    assert evaluate(mdp, [[[1, 0]], [[0, 1]]]).objective == pytest.approx([250_000] * 2, rel=1e-9)


def test_only_the_doubtful_cases_of_a_batch_are_finished(monkeypatch):
    pays = np.array([[[1], [1]], [[9], [-1]], [[1], [2]]] * 2).reshape(2, 3, 2, 1)
    mdps = MDP(np.broadcast_to([0.1, 0.9], (2, 3, 2, 1, 2)), pays, 1 - 1e-12)
    true, finished, to_exact = solve(mdps.to_exact()).v, set(), MDP.to_exact
    monkeypatch.setattr(MDP, "to_exact", lambda mdp: finished.add(mdp.rewards[0, 0]) or to_exact(mdp))
    assert_nine_digits(evaluate(mdps, uniform(mdps)).v, true)
    assert_nine_digits(solve(mdps).v, true)
    assert finished == {9}


@pytest.mark.parametrize("agent", [Coach(), ECoach()])
@pytest.mark.parametrize(("rows", "gamma"), [(corridor(40), "0.5"), (lock(40), "0.5"), (drift(30), 1)])
def test_mean_updates_agree_with_rationals(agent, rows, gamma):
    rational, floats = (from_rows(rows, gamma, exact=as_exact) for as_exact in (True, False))
    softmax = Softmax(np.zeros(floats.rewards.shape))
    true = approximate(expected_update(agent, rational, softmax))
    assert_nine_digits(expected_update(agent, floats, softmax), true, abs(true).max())


def maze(side, step, goal):
    """A grid with many equally short routes to the far corner, and walls to bump into."""

    def name(x, y):
        x, y = np.clip([x, y], 0, side - 1)
        return "end" if x == y == side - 1 else f"{x},{y}"

    moves = {"n": (0, 1), "e": (1, 0), "s": (0, -1), "w": (-1, 0)}
    places = [(x, y) for x in range(side) for y in range(side)][:-1]
    rows = [(name(x, y), a, name(x + dx, y + dy)) for x, y in places for a, (dx, dy) in moves.items()]
    return [(*row, 1, goal if row[2] == "end" else step) for row in rows]


@pytest.mark.usefixtures("floats_only")
@pytest.mark.parametrize(("step", "goal", "value"), [(-1, 10, -27), (0, 1, 1), (-0.1, 3.7, 0)])
def test_ordinary_ties_need_no_exact_arithmetic(step, goal, value):
    best = solve(from_rows(maze(20, step, goal), 1, exact=False))
    assert best.objective == pytest.approx(value, abs=1e-12)
    assert best.optimal_actions["0,0"] == (("n", "e") if step else ("n", "e", "s", "w"))


@pytest.mark.usefixtures("floats_only")
@pytest.mark.parametrize("gamma", [0.9, 0.9999])
@pytest.mark.parametrize("family", ["dense", "sparse", "tied"])
def test_ordinary_models_need_no_exact_arithmetic(family, gamma):
    for mdp in (
        random_mdps(20, 30, 3, family=family, gamma=gamma),
        random_mdps(None, 200, 3, family=family, gamma=gamma),
    ):
        best, values = solve(mdp), evaluate(mdp, policy := random_policies(mdp))
        assert (values.v <= best.v).all()
        assert policy_gradient(mdp, Softmax.at(policy)).any()


@pytest.mark.usefixtures("floats_only")
@pytest.mark.parametrize("gamma", [0.99, 0.999, 0.9999999])
def test_values_that_are_near_zero_by_chance_need_no_exact_arithmetic(gamma):
    for mdp in random_mdps(8, 400, 4, gamma=gamma):
        assert abs(evaluate(mdp, uniform(mdp)).advantage.sum(-1)).max() < 1e-9
        assert abs(evaluate(mdp, solve(mdp).policy).advantage.max(-1)).max() < 1e-9


@pytest.mark.parametrize(("states", "family"), [(5, "dense"), (40, "sparse"), (160, "sparse")])
@pytest.mark.parametrize("gamma", ["0.9999999", "0.99999999999999"])
def test_the_gradient_of_an_endless_task_needs_no_exact_arithmetic_near_one(states, family, gamma, request):
    rational = random_mdps(None, states, 3, family=family, gamma=gamma, exact=True)
    softmax = Softmax.at(random_policies(rational))
    true = approximate(policy_gradient(rational, softmax))
    request.getfixturevalue("floats_only")
    assert_nine_digits(policy_gradient(rational.to_float(), softmax), true, abs(true).max())


@pytest.mark.parametrize(
    ("limit", "cause"), [("MAX_EXACT_WORK", "used up its budget"), ("MAX_EXACT_TRANSITIONS", "160 transitions are too")]
)
def test_what_exact_arithmetic_cannot_afford_is_refused(limit, cause, monkeypatch):
    monkeypatch.setattr(finishing, limit, 100)
    mdp = from_rows(corridor(40), 0.5, exact=False)
    with pytest.raises(InputError, match=f"^floats cannot give the gradient to nine digits, and .*{cause}"):
        policy_gradient(mdp, Softmax(np.zeros((40, 2))))


@pytest.mark.parametrize("given", [np.array, exact])
def test_editing_an_array_afterwards_changes_no_result(given):
    mdp = random_mdps(None, 3, 2)
    policy, theta, features = given(np.full((3, 2), 0.5)), given(np.ones(2)), given(np.arange(12.0).reshape(3, 2, 2))
    values, softmaxes = evaluate(mdp, policy), [Softmax(theta, features), Softmax(policy), Softmax.at(policy)]
    gradients = [policy_gradient(mdp, softmax) for softmax in softmaxes]
    policy[:], theta[0], features[0] = (1, 0), 5, 0
    assert values.visitation == pytest.approx(evaluate(mdp, uniform(mdp)).visitation)
    assert all((policy_gradient(mdp, softmax) == before).all() for softmax, before in zip(softmaxes, gradients))
