"""Values, optima and gradients, each against a closed form or a route that shares no code with it."""

from fractions import Fraction as F
from itertools import product

import numpy as np
import pytest
import sympy
from hypothesis import given

from mdpcheck.checkers import strategies
from mdpcheck.models import (
    MDP,
    Inexact,
    InputError,
    Rational,
    Softmax,
    Undefined,
    approximate,
    backup,
    evaluate,
    exact,
    figure2,
    from_rows,
    greedy,
    policy_gradient,
    random_mdps,
    random_policies,
    short_corridor,
    solve,
    to_rows,
    uniform,
    worst,
)

cases = strategies.mdps_with_policies(states=(1, 3), unavailable=True, exact=True)


def deterministic_policies(mdp):
    return [np.eye(mdp.n_actions, dtype=int)[list(c)] for c in product(*map(np.flatnonzero, mdp.available))]


def both_types(mdp):
    return mdp, mdp.to_float()


@given(cases)
def test_values_satisfy_their_defining_equations(case):
    mdp, policy = case
    values = evaluate(mdp, policy)
    chain = (policy[..., None] * mdp.transitions).sum(1)
    assert (values.q == mdp.rewards + mdp.gamma * mdp.transitions @ values.v).all()
    assert (values.v == (policy * values.q).sum(-1)).all()
    assert (values.visitation == mdp.start + mdp.gamma * values.visitation @ chain).all()
    assert values.objective == values.visitation @ (policy * mdp.rewards).sum(-1)
    assert ((values.advantage + values.v[:, None] == values.q) | ~mdp.available).all()
    assert {type(x) for x in (*values.v, *values.q.flat, *values.visitation, values.objective)} == {Rational}


@given(cases)
def test_the_optimum_is_the_best_deterministic_policy(case):
    mdp, _ = case
    values = np.array([evaluate(mdp, policy).v for policy in deterministic_policies(mdp)])
    for optimum, extreme in ((solve, values.max(0)), (worst, values.min(0))):
        solution, rounded = map(optimum, both_types(mdp))
        assert (solution.v == extreme).all()
        assert (evaluate(mdp, solution.policy).v == extreme).all()
        assert (solution.optimal == (solution.q == extreme[:, None])).all()
        assert (rounded.optimal == solution.optimal).all()
        assert rounded.v == pytest.approx(approximate(extreme))


@given(cases)
def test_a_horizon_sums_that_many_steps(case):
    mdp, policy = case
    chain = mdp.gamma * (policy[..., None] * mdp.transitions).sum(1)
    steps = np.eye(mdp.n_states, dtype=int) + chain + chain @ chain
    values = evaluate(mdp, policy, horizon=3)
    assert (values.v == steps @ (policy * mdp.rewards).sum(-1)).all()
    assert (values.visitation == mdp.start @ steps).all()
    plans = product(deterministic_policies(mdp), repeat=2)
    two_steps = [
        (a * (mdp.rewards + mdp.gamma * mdp.transitions @ (b * mdp.rewards).sum(-1))).sum(-1) for a, b in plans
    ]
    assert (solve(mdp, horizon=2).v == np.max(two_steps, 0)).all()


def complex_step(mdp, theta, features, horizon):
    def objective(theta):
        weights = np.exp(theta if features is None else features @ theta) * mdp.available
        policy = weights / weights.sum(-1, keepdims=True)
        chain, paid = mdp.gamma * np.einsum("sa,sat->st", policy, mdp.transitions), (policy * mdp.rewards).sum(-1)
        if horizon is None:
            return mdp.start @ np.linalg.solve(np.eye(mdp.n_states) - chain, paid)
        return sum(mdp.start @ np.linalg.matrix_power(chain, t) @ paid for t in range(horizon))

    nudges = np.eye(theta.size).reshape(-1, *theta.shape)
    return np.reshape([objective(theta + 1e-30j * nudge).imag * 1e30 for nudge in nudges], theta.shape)


@pytest.mark.parametrize("horizon", [None, 1, 4])
@pytest.mark.parametrize("shared", [False, True])
@given(strategies.mdps(unavailable=True))
def test_the_gradient_matches_complex_step_differentiation(shared, horizon, mdp):
    rng = np.random.default_rng(0)
    features = rng.normal(size=(*mdp.rewards.shape, 2)) if shared else None
    theta = rng.normal(size=2 if shared else mdp.rewards.shape)
    gradient = policy_gradient(mdp, Softmax(theta, features), horizon)
    assert gradient == pytest.approx(complex_step(mdp, theta, features, horizon), rel=1e-9, abs=1e-11)


@pytest.mark.parametrize("seed", range(3))
def test_the_exact_gradient_matches_symbolic_differentiation(seed):
    mdp = random_mdps(None, 2, 2, family="mixed", gamma="2/3", seed=seed, exact=True)
    prior, features, x = random_policies(mdp, seed), np.array([[[1], [0]], [[-1], [2]]]), sympy.Symbol("x")
    symbolic = np.vectorize(lambda r: sympy.Rational(r.numerator, r.denominator), otypes=[object])
    weights = symbolic(prior) * np.array([[x, 1], [1 / x, x**2]])  # x = exp θ, so d/dθ = d/dx at θ = 0.
    policy = weights / weights.sum(-1, keepdims=True)
    chain = sympy.Matrix((policy[..., None] * symbolic(mdp.gamma * mdp.transitions)).sum(1))
    v = (sympy.eye(2) - chain).LUsolve(sympy.Matrix((policy * symbolic(mdp.rewards)).sum(-1)))
    slope = v.dot(list(symbolic(mdp.start))).diff(x).subs(x, 1)
    softmax = Softmax.at(prior, features)
    assert policy_gradient(mdp, softmax).tolist() == [F(slope.p, slope.q)]
    assert policy_gradient(mdp.to_float(), softmax) == pytest.approx([float(slope)])
    assert not (prior[..., None] * softmax.scores(mdp)).sum(1).any()


@pytest.mark.parametrize("p", [F(1, 2), F(1, 5), F(9, 10)])
def test_the_short_corridor_has_its_closed_form(p):
    """Sutton and Barto, Example 13.1."""
    mdp, softmax = short_corridor(), Softmax.at([[1 - p, p]] * 3, [[[0], [1]]] * 3)
    assert evaluate(mdp, softmax).objective == -2 * (2 - p) / (p * (1 - p))
    assert policy_gradient(mdp, softmax).tolist() == [2 * (p * p - 4 * p + 2) / (p * (1 - p))]


def test_a_softmax_away_from_zero_is_computed_in_floats():
    softmax = Softmax([[np.log(3), 0], [0, 0], [0, 0]])
    assert evaluate(figure2(), softmax).objective == pytest.approx(9.25)
    assert policy_gradient(figure2(), softmax).dtype == float
    with pytest.raises(Inexact, match="Softmax.at"):
        softmax.probabilities(figure2())


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda m: evaluate(m, [[0.5, 0.4], [1, 0], [1, 0]]), "the policy at state 's0': the probabilities sum to 0.9"),
        (lambda m: evaluate(m, np.full((3, 2), 0.5)), "state 's1', action 'right': the policy takes it"),
        (lambda m: evaluate(m, [[1, 0]]), r"the policy has shape \(1, 2\), but this MDP needs \(3, 2\)"),
        (lambda m: evaluate(m, uniform(m), horizon=0), "horizon must be a whole number"),
        (lambda m: solve(m, horizon=10**9), "horizon must be a whole number"),
        (lambda m: policy_gradient(m, uniform(m)), "a gradient needs parameters"),
        (lambda m: policy_gradient(m, Softmax([[0, np.nan], [0, 0], [0, 0]])), "must be finite"),
        (lambda m: policy_gradient(m, Softmax([[np.nan, 0], [0, 0], [0, 0]])), "must be finite"),
        (lambda m: policy_gradient(m, Softmax([[np.inf, 0], [0, 0], [0, 0]])), "must be finite"),
        (lambda m: greedy(m, np.zeros(2)), r"q has shape \(2,\)"),
        (lambda m: greedy(m, np.full((3, 2), np.nan)), "state 's0', action 'left': q is nan"),
        (lambda m: backup(m, np.zeros(4)), r"v has shape \(4,\), but this MDP has 3 states"),
        (lambda m: solve("figure2"), "expected an MDP, got 'figure2'"),
        (lambda m: evaluate(None, uniform(m)), "expected an MDP, got None"),
        (lambda m: solve(random_mdps(2)).optimal_actions, "is for one MDP"),
        (lambda m: Softmax([0, 0], np.zeros((3, 2, 1))), "features must be"),
    ],
)
def test_bad_arguments_are_refused(call, message):
    with pytest.raises(InputError, match=message):
        call(figure2().to_float())


@pytest.mark.parametrize("horizon", [None, 3])
@pytest.mark.parametrize("as_exact", [False, True])
def test_batches_agree_with_one_at_a_time(as_exact, horizon):
    flat = random_mdps(6, 3, 2, family=("sparse", "mixed"), exact=as_exact)
    policies = random_policies(flat)

    def square(x):
        return x.reshape(2, 3, *x.shape[1:])

    mdps = MDP(square(flat.transitions), square(flat.rewards), flat.gamma, square(flat.start), ends=square(flat.ends))
    for result in (
        lambda m, p: solve(m, horizon).objective,
        lambda m, p: evaluate(m, p, horizon).objective,
        lambda m, p: evaluate(m, p, horizon).visitation,
        lambda m, p: policy_gradient(m, Softmax.at(p, np.arange(12).reshape(3, 2, 2) ** 2), horizon),
    ):
        singly = [result(m, p) for m, p in zip(flat, policies)]
        assert approximate(result(mdps, square(policies))) == pytest.approx(square(approximate(singly)))
    for m, p in ((flat[0], policies), (flat, policies[0])):  # One MDP with many policies, and the reverse.
        last = evaluate(m[-1] if m.batch_shape else m, p[-1] if p.ndim == 3 else p, horizon).q
        assert approximate(evaluate(m, p, horizon).q[-1]) == pytest.approx(approximate(last))


def test_a_batch_split_between_threads_gives_the_same_numbers():
    mdps = random_mdps(20_001, 4, 2)
    assert (solve(mdps).v[[0, 10_000, -1]] == solve(mdps[[0, 10_000, -1]]).v).all()


@pytest.mark.parametrize("family", ["dense", "sparse", "deterministic", "tied", "chain"])
@pytest.mark.parametrize("states", [3, 13])
def test_floats_are_accurate_at_gamma_near_one(states, family):
    mdps = random_mdps(8, states, 3, family=family, gamma="0.9999", exact=True)
    softmax = Softmax.at(random_policies(mdps))
    for result in (lambda m: solve(m).v, lambda m: evaluate(m, softmax).visitation):
        true, fast = map(result, both_types(mdps))
        assert fast == pytest.approx(approximate(true), rel=1e-10, abs=1e-10)
    true, fast = (policy_gradient(m, softmax) for m in both_types(mdps))
    assert fast == pytest.approx(approximate(true), abs=1e-10 * float(abs(true).max()) + 1e-8)


@pytest.mark.parametrize("power", [20, 200])
def test_floats_are_accurate_at_extreme_logits(power):
    mdp = random_mdps(None, 3, 2, exact=True)
    small = F(1, 10**power)
    true = policy_gradient(mdp, Softmax.at([[1 / (1 + small), small / (1 + small)]] * 3))
    fast = policy_gradient(mdp.to_float(), Softmax(np.array([[5000, 5000 - power * np.log(10)]] * 3)))
    assert fast == pytest.approx(approximate(true), rel=1e-9, abs=0)


@pytest.mark.parametrize("gamma", ["0.9", "0.9999"])
@pytest.mark.parametrize(("states", "family"), [(70, "sparse"), (160, "sparse"), (160, "chain"), (155, "dense")])
def test_large_models_agree_with_plain_linear_algebra(states, family, gamma):
    dense = random_mdps(None, states, 2, family=family, gamma=gamma, seed=states)
    policy = random_policies(dense)
    inverse = np.linalg.inv(np.eye(states) - dense.gamma * np.einsum("sa,sat->st", policy, dense.transitions))
    for mdp in (dense, from_rows(to_rows(dense), gamma, dense.start, exact=False)):
        values, best = evaluate(mdp, policy), solve(mdp)
        assert values.v == pytest.approx(inverse @ (policy * mdp.rewards).sum(-1), rel=1e-9)
        assert values.visitation == pytest.approx(mdp.start @ inverse, rel=1e-9)
        assert best.v == pytest.approx((mdp.rewards + mdp.gamma * dense.transitions @ best.v).max(-1), rel=1e-11)
        assert evaluate(mdp, policy, 2).visitation.sum() == pytest.approx(1 + mdp.gamma)


def test_a_large_exact_model_is_solved_block_by_block():
    mdp = random_mdps(None, 60, 2, family=("sparse", "mixed"), exact=True)
    best = solve(mdp)
    chain = (best.policy[..., None] * mdp.transitions).sum(1)
    d = evaluate(mdp, best.policy).visitation
    assert (best.v == (mdp.rewards + mdp.gamma * mdp.transitions @ best.v).max(-1)).all()
    assert (d == mdp.start + mdp.gamma * d @ chain).all()


@pytest.mark.parametrize("length", [60, 400])
def test_tiny_values_still_choose_the_right_action(length):
    rows = [(f"s{i}", "back", f"s{max(i - 1, 0)}") for i in range(length)]
    rows += [(f"s{i}", "on", f"s{i + 1}") for i in range(length - 1)] + [(f"s{length - 1}", "on", "end", 1, 1)]
    best = solve(from_rows(rows, 0.5, exact=False))
    assert set(best.optimal_actions.values()) == {("on",)}
    assert best.objective == pytest.approx(0.5 ** (length - 1), rel=1e-12, abs=0)


def test_rationals_see_what_floats_cannot():
    mdp = from_rows([("s", "less", "s", 1, 1), ("s", "more", "s", 1, 1 + F(1, 10**30))], "1/2")
    assert solve(mdp).optimal_actions == {"s": ("more",)}
    assert solve(mdp.to_float()).optimal_actions == {"s": ("less", "more")}
    assert solve(mdp.replace(gamma=1 - F(1, 10**30))).objective == 10**30 + 1
    assert solve(mdp.replace(rewards=[[10**400, 0]])).objective == 2 * 10**400


def test_states_that_name_their_own_actions():
    rows = [(f"s{i}", f"to{j}", f"s{j}", 1, j) for i in range(50) for j in (i, (i + 1) % 50)]
    for mdp in both_types(from_rows(rows, "1/2")):
        best = solve(mdp)
        assert approximate(best.v[[48, 49]]) == pytest.approx([98, 98])
        assert (best.optimal_actions["s3"], best.optimal_actions["s49"]) == (("to4",), ("to49",))
        assert (best.policy == greedy(mdp, best.q)).all()
        assert solve(mdp, horizon=1).v[3] == 4


class TestUndiscounted:
    @pytest.mark.parametrize("mdp", both_types(from_rows([("s", "wait", "s"), ("s", "go", "end", 1, 1)], 1)))
    def test_the_policy_avoids_a_tied_action_that_loops(self, mdp):
        assert solve(mdp).optimal_actions == {"s": ("wait", "go")}
        assert solve(mdp).policy.tolist() == [[0, 1]]
        assert (evaluate(mdp, [[1, 0]]).objective, worst(mdp).objective) == (0, 0)

    def test_waiting_for_ever_can_be_best(self):
        mdp = from_rows([("a", "go", "b", 1, 2), ("b", "go", "end", 1, -1), ("b", "wait", "b")], 1)
        assert solve(mdp).v.tolist() == [2, 0]
        assert evaluate(mdp, [[1, 0], [1, 0]]).visitation.tolist() == [1, 1]
        with pytest.raises(Undefined, match="visits are infinite: the episode never ends from state 'b'"):
            _ = evaluate(mdp, solve(mdp).policy).visitation
        with pytest.raises(Undefined, match="state 'b'"):
            solve(mdp.replace(rewards=exact([[0, 0], [0, 1]])))

    @pytest.mark.parametrize("reward", [1, -1])
    def test_a_loop_that_keeps_paying_is_named(self, reward):
        mdp = from_rows([("before", "go", "loop"), ("loop", "go", "loop", 1, reward)], 1)
        for compute in (solve, lambda m: evaluate(m, uniform(m))):
            with pytest.raises(Undefined, match="state 'loop' lies on a loop"):
                compute(mdp)
        assert solve(mdp, horizon=5).objective == 4 * reward

    @given(strategies.mdps(states=(1, 3), gamma=1, rewards=(-1, 0), unavailable=True, exact=True))
    def test_the_optimum_is_the_best_policy_whose_total_is_defined(self, mdp):
        defined = []
        for policy in deterministic_policies(mdp):
            try:
                defined.append(evaluate(mdp, policy).v)
            except Undefined:
                continue
        if not defined:
            with pytest.raises(Undefined, match="no policy leaves"):
                solve(mdp)
            return
        assert (evaluate(mdp, solve(mdp).policy).v == np.max(defined, 0)).all()
        assert solve(mdp.to_float()).v == pytest.approx(approximate(np.max(defined, 0)))


def test_values_beyond_floats_are_refused():
    with pytest.raises(Undefined, match="too large for floats"):
        solve(MDP([[[1]]], [[1e308]], 0.9))


def test_at_gamma_one_the_first_policy_is_safe_whatever_the_order_of_actions():
    rows = [
        ("idle", "pay", "idle", 1, -1),
        ("idle", "wait", "idle"),
        ("far", "pay", "far", 1, -1),
        ("far", "wait", "idle", 1, -2),
        ("last", "pay", "last", 1, -1),
        ("last", "wait", "end", 1, -3),
    ]
    for order in (rows, rows[::-1]):
        mdp = from_rows(order, 1)
        assert dict(zip(mdp.states, solve(mdp).v)) == {"idle": 0, "far": -2, "last": -3}


@pytest.mark.parametrize("mdp", both_types(figure2()))
def test_a_batch_of_priors_serves_one_mdp(mdp):
    priors = np.array([[[p, 1 - p], [1, 0], [1, 0]] for p in (0.25, 0.5)])
    assert approximate(Softmax(np.zeros((3, 2)), prior=priors).probabilities(mdp)) == pytest.approx(priors)
