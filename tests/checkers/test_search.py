import math
import sys
import tracemalloc
from fractions import Fraction as F
from functools import partial
from itertools import count

import numpy as np
import pytest

from mdpcheck.checkers import (
    Distribution,
    Integer,
    Number,
    Perturbed,
    Policy,
    Rewards,
    Table,
    assume,
    at_least,
    at_most,
    claim,
    equal,
    less_than,
    replay,
    save_witness,
    search,
)
from mdpcheck.checkers.searching.schedule import ROUND_CASES
from mdpcheck.models import InputError, Softmax, UserCodeError, evaluate, greedy, linear_solve, solve

either_way = pytest.mark.parametrize("batched", [False, True])


def one_greedy_step_is_optimal(mdp, policy):
    return equal(evaluate(mdp, greedy(mdp, evaluate(mdp, policy).q)).v, solve(mdp).v)


def nothing_beats_the_optimum(mdp, policy):
    return at_most(evaluate(mdp, policy).objective, solve(mdp).objective)


@either_way
@pytest.mark.parametrize("seed", range(3))
def test_the_witness_is_as_small_as_can_be(seed, batched):
    witness = search(claim(one_greedy_step_is_optimal, families="continuing", batched=batched), seed=seed).witness
    mdp, policy = witness.mdp, witness.inputs["policy"]
    assert (mdp.n_states, mdp.n_actions, mdp.gamma, mdp.start.tolist()) == (2, 2, F(1, 2), [1, 0])
    assert {*mdp.transitions.flat, *policy.flat, *mdp.rewards.flat} <= {-1, 0, 1}
    assert witness.rhs == solve(mdp).v[witness.index] != witness.lhs


@either_way
def test_a_true_bound_that_is_attained_raises_no_alarm(batched):
    result = search(claim(nothing_beats_the_optimum, gamma=(0.99, 0.999999), batched=batched), cases=3000)
    assert (result.verdict, result.cases, result.valid, result.found) == ("tested", 3000, 3000, False)
    assert result.tightest.lhs == pytest.approx(result.tightest.rhs)


def test_rounding_alone_refutes_nothing():
    @claim
    def cancels(mdp):
        return equal((mdp.rewards[0, 0] + 1e14) - 1e14, mdp.rewards[0, 0])

    @claim(rewards=(0, 1))
    def roots(mdp):
        return equal(np.sqrt(2) * (np.sqrt(2) * mdp.rewards), 2 * mdp.rewards)

    assert [search(true, cases=500).verdict for true in (cancels, roots)] == ["tested", "tested"]


def zero_mean_advantage(mdp):
    thirds = np.ones(mdp.rewards.shape) / mdp.n_actions
    values = evaluate(mdp, thirds)
    return equal(values.visitation @ ((thirds * values.q).sum(1) - values.v), 0)


def a_mixture_is_no_better(mdp, p, q):
    return 0.7 * evaluate(mdp, p).objective + (1 - 0.7) * evaluate(mdp, q).objective <= solve(mdp).objective


def a_softmax_is_no_better(mdp, theta):
    return evaluate(mdp, Softmax(theta + [0, 1, 2][: mdp.n_actions])).objective <= solve(mdp).objective


@pytest.mark.parametrize("true", [zero_mean_advantage, a_mixture_is_no_better, a_softmax_is_no_better])
def test_computed_constants_and_truth_values_raise_no_false_alarm(true):
    result = search(claim(true, rewards=(-100, 100)), cases=5000)
    assert (result.verdict, result.doubtful > 0) == ("tested", True)


def test_a_false_truth_value_in_floats_is_suspected():
    assert search(claim(lambda mdp: np.allclose(np.exp(mdp.rewards), 1 + mdp.rewards))).verdict == "suspected"


@either_way
def test_an_infinite_failure_counts_and_a_finite_one_is_preferred(batched):
    infinite = search(claim(lambda mdp, p: at_most(-np.log(p), 1000), batched=batched))
    assert (infinite.verdict, infinite.witness.lhs) == ("refuted", np.inf)
    assert search(claim(lambda mdp, p: at_most(1 / p[..., 0, 0], 5), batched=batched)).verdict == "refuted"
    half_nan = claim(lambda mdp: [at_most(mdp.rewards, 1), at_most(mdp.rewards * np.nan, 0)], batched=batched)
    assert search(half_nan, cases=100).verdict == "undecided"


def test_leaving_the_interpreter_is_a_fault_and_not_a_pass():
    with pytest.raises(UserCodeError, match="rewards = "):
        search(claim(lambda mdp: sys.exit(0), states=1))


def test_a_tie_refutes_a_strict_inequality():
    witness = search(claim(lambda mdp, policy: less_than(evaluate(mdp, policy).v, solve(mdp).v))).witness
    assert (witness.lhs, witness.relation) == (witness.rhs, "<")


@either_way
def test_it_climbs_to_a_failure_that_sampling_would_miss(batched):
    @claim(states=2, actions=2, batched=batched)
    def far_from_one_point(mdp):
        return at_least(abs(mdp.rewards - np.array([[0.31, -0.57], [0.83, 0.13]])).max((-2, -1)), 0.005)

    assert search(far_from_one_point).verdict == "refuted"  # By chance, 6 cases in 10^10 would fail.


def test_it_climbs_towards_a_rare_hypothesis():
    @claim(states=3, actions=1)
    def guarded(mdp):
        assume(at_most(abs(mdp.rewards[:, 0] - [0.3, -0.6, 0.1]).max(), 0.01))
        return False

    assert abs(search(guarded).witness.mdp.rewards[:, 0] - [0.3, -0.6, 0.1]).max() <= 0.01


def test_floats_and_numpy_constants_in_a_claim_stay_exact():
    @claim(families="continuing")
    def half_the_value(mdp, policy):
        chain = np.einsum("sa,sat->st", policy, mdp.transitions)
        v = linear_solve(np.eye(mdp.n_states) - mdp.gamma * chain, (policy * mdp.rewards).sum(1))
        return at_most(0.1 * v, 0.15, largest=v.max())

    witness = search(half_the_value).witness
    assert (witness.lhs, witness.rhs, witness.working, witness.inexact) == (F(1, 5), F(3, 20), {"largest": 2}, "")


@pytest.mark.parametrize("log", [lambda x: math.erf(x - 1) / 2, lambda x: math.asinh(x - 1)])
def test_a_claim_that_cannot_run_exactly_is_only_suspected(log):
    false = search(claim(lambda mdp: at_most(log(1 + mdp.gamma), mdp.gamma / 3)))
    assert false.verdict == "suspected"
    assert "test_search.py, line" in false.witness.inexact
    assert search(claim(lambda mdp: at_most(log(1 + mdp.gamma), mdp.gamma)), cases=1000).verdict == "tested"


@either_way
def test_hypotheses_skip_cases_and_meeting_none_is_undecided(batched):
    def positive(mdp, threshold=0):
        assume(mdp.rewards >= threshold)
        return at_least(solve(mdp).v, 0)

    result = search(claim(positive, batched=batched), cases=2000)
    assert result.verdict == "tested"
    assert 0 < result.valid < result.cases
    assert search(claim(lambda mdp: positive(mdp, 2), batched=batched), cases=200).verdict == "undecided"
    assert (
        search(claim(lambda mdp: at_most(mdp.rewards * np.nan, 0), batched=batched), cases=200).verdict == "undecided"
    )


@either_way
def test_undefined_totals_are_skipped(batched):
    result = search(claim(nothing_beats_the_optimum, gamma=1, batched=batched), cases=300)
    assert result.verdict == "tested"
    assert 0 < result.valid < result.cases


INPUTS = {
    "target": Policy(deterministic=True),
    "soft": Policy(positive=True),
    "other": Rewards(2, 3),
    "model": Perturbed(0.1),
    "mu": Distribution(),
    "phi": Table("sa2"),
    "c": Number(5, 6),
    "n": Integer(2, 4),
}


def test_every_case_lies_in_the_declared_domain():
    @claim(inputs=INPUTS, families=("deterministic", "continuing"), start="full", gamma=(0.3, 0.4), rewards=(1, 2))
    def inside(mdp, target, soft, other, model, mu, phi, c, n):
        return [
            equal(mdp.transitions.max(-1), 1),
            at_most(abs(mdp.gamma - 0.35), 0.05),
            at_most(abs(mdp.rewards - 1.5), 0.5),
            bool((mdp.start > 0).all() and (soft > 0).all() and mdp.available.all() and model.gamma == mdp.gamma),
            equal(target.max(-1), 1),
            at_most(abs(other - 2.5), 0.5),
            at_most(abs(model.transitions - mdp.transitions).sum(-1), 0.2),
            equal(mu.sum(), 1),
            phi.shape == (*mdp.rewards.shape, 2) and 5 <= c <= 6 and n in (2, 3, 4) and type(n) is int,
        ]

    result = search(inside, cases=2000)
    assert (result.verdict, result.valid) == ("tested", 2000)


@pytest.mark.parametrize(
    ("families", "holds"),
    [
        ("continuing", lambda mdp: not mdp.ends.any()),
        ("dense", lambda mdp: (mdp.transitions > 0).all()),
        ("acyclic", lambda mdp: not np.linalg.matrix_power(mdp.transitions.sum(1), mdp.n_states).any()),
        ("terminating", lambda mdp: solve(mdp.replace(rewards=1 * (mdp.ends * 0 == 0), gamma=1)).objective >= 1),
    ],
)
def test_a_family_is_a_hypothesis(families, holds):
    def member(mdp):
        try:
            return bool(holds(mdp))
        except InputError:
            return False

    assert search(claim(member, families=families), cases=1500).verdict == "tested"
    assert search(claim(member), cases=1500).verdict == "refuted"


def test_unavailable_actions_appear_only_on_request():
    def offers_all(mdp, policy):
        return bool(mdp.available.all())

    assert not search(claim(offers_all), cases=500).found
    witness = search(claim(offers_all, unavailable=True)).witness
    assert (witness.inputs["policy"] == witness.mdp.available).all()


@either_way
def test_a_witness_with_every_kind_of_input_replays(tmp_path, batched):
    @claim(inputs=INPUTS, states=(2, 3), unavailable=True, batched=batched)
    def false(mdp, **given):
        return at_most(abs(solve(given["model"]).objective - solve(mdp).objective), 0 * given["n"])

    witness = search(false).witness
    save_witness(witness, tmp_path / "w.json")
    again = replay(tmp_path / "w.json", false)
    assert (again.breaks, again.lhs, again.inputs["n"], again.inputs["c"]) == (True, witness.lhs, 2, 5)


def test_the_result_depends_on_the_seed_and_not_on_the_workers():
    def outcome(**options):
        result = search(claim(lambda mdp: at_most(solve(mdp).objective, 998.5), states=(3, 4)), **options)
        return result.cases, result.witness.mdp.rewards.tolist(), result.witness.lhs

    assert outcome(seed=1) == outcome(seed=1, jobs=2) != outcome(seed=2)


def test_memory_does_not_grow_with_the_cases(monkeypatch):
    monkeypatch.setitem(ROUND_CASES, True, 1024)

    def peak(cases):
        tracemalloc.start()
        search(claim(lambda mdp: at_most(mdp.rewards, 1), states=2, actions=2, batched=True), cases=cases)
        _, most = tracemalloc.get_traced_memory()
        tracemalloc.stop()
        return most

    peak(20_000)  # What is loaded on first use is no growth.
    assert peak(200_000) < 8 * 200_000 / 2  # Keeping even one float for each case would take twice this.


@pytest.mark.parametrize(("bound", "found"), [(2, False), (0.5, True)])
def test_an_interrupt_keeps_what_was_covered(bound, found):
    calls, confirmed = count(), []

    @claim
    def interrupted(mdp):
        if next(calls) == 1500 or len(confirmed) == 1:
            confirmed.extend([True, True])
            raise KeyboardInterrupt
        if mdp.is_exact:
            confirmed.append(True)
        return at_most(mdp.rewards.max(), bound)

    result = search(interrupted)
    assert (result.interrupted, result.found) == (True, found)
    assert 0 < result.cases <= 1500


def test_a_failure_that_does_not_repeat_is_an_error():
    calls = count(2)
    with pytest.raises(InputError, match="gives another answer"):
        search(claim(lambda mdp: at_most(next(calls), 1)))


def test_a_fault_in_the_claim_carries_its_own_traceback():
    with pytest.raises(UserCodeError, match="the claim <lambda> raised on MDP") as caught:
        search(claim(lambda mdp: mdp.reward))
    assert "mdp.reward" in caught.value.trace
    assert "judging.py" not in caught.value.trace


@pytest.mark.parametrize(
    ("function", "options", "message"),
    [
        (lambda mdp: None, {}, "it returned None"),
        (lambda mdp: [], {}, r"it returned \[\]"),
        (lambda mdp: mdp.gamma, {}, "return at_most"),
        (lambda mdp: at_most("a", 1), {}, "must compare numbers"),
        (lambda mdp: at_most(np.zeros(2), np.zeros(3)), {}, "compares shapes"),
        (lambda mdp: at_most(mdp.rewards.max(), 1), {"batched": True}, "batch of .* as its first axis"),
        (lambda: True, {}, "needs a first parameter"),
        (partial(len), {"name": "c"}, "takes a function that is written in Python; got <built-in function len>"),
        ("a name", {}, "takes a function.*; got 'a name'"),
        (lambda mdp, other: True, {"inputs": [Rewards()]}, "inputs must be a dict"),
        (lambda mdp: True, {"state": 3}, "Did you mean 'states'"),
        (lambda mdp: True, {"states": (3, 2)}, r"one number or \(low, high\)"),
        (lambda mdp: True, {"states": 10**6}, "from 1 to 200"),
        (lambda mdp: True, {"gamma": (0, 2)}, r"gamma must lie in \[0, 1\]"),
        (lambda mdp: True, {"families": "dens"}, "Did you mean 'dense'"),
        (lambda mdp: True, {"start": "ful"}, "Did you mean 'full'"),
        (lambda mdp, other: True, {"inputs": {"othr": Rewards()}}, "Did you mean 'other'"),
        (lambda mdp, other: True, {"inputs": {"other": 3}}, "must be a kind such as"),
    ],
)
def test_a_malformed_claim_is_refused(function, options, message):
    with pytest.raises(InputError, match=message):
        search(claim(function, **options), cases=100)


@pytest.mark.parametrize(
    ("kind", "given", "message"),
    [
        (Distribution, [""], "needs an axis"),
        (Integer, [0, 10**20], "must lie within"),
        (Integer, [-(10**20), 0], "within"),
    ],
)
def test_an_input_that_cannot_be_drawn_is_refused(kind, given, message):
    with pytest.raises(InputError, match=message):
        kind(*given)


def test_comparisons_cannot_be_joined_by_and():
    with pytest.raises(UserCodeError) as caught:
        search(claim(lambda mdp: at_most(1, 0) and at_most(0, 1)))
    assert "neither true nor false" in caught.value.trace
