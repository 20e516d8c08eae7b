"""Conversions, batches and tolerances at their edges, and that each refusal names the argument at fault."""

import pickle
import re
from fractions import Fraction as F

import numpy as np
import pytest

from mdpcheck.models import (
    MDP,
    InputError,
    Rational,
    Regulariser,
    Softmax,
    TimeVarying,
    Undefined,
    backup,
    evaluate,
    figure2,
    from_rows,
    greedy,
    linear_solve,
    policy_gradient,
    random_mdps,
    random_policies,
    solve,
    span,
    to_rows,
    uniform,
    worst,
)
from mdpcheck.models.arithmetic import is_exact, simplest
from mdpcheck.models.solvers import policy_iteration
from mdpcheck.models.solvers.bellman import checked_horizon, visitation

P, R = np.full((2, 3, 2), 0.5), np.zeros((2, 3))
FLOATS = MDP(P, R, 0.5)


@pytest.mark.parametrize(
    ("part", "give"),
    [
        ("transitions", lambda x: FLOATS.replace(transitions=x)),
        *[(part, lambda x, part=part: MDP(P, **{"rewards": R, "gamma": 1, part: x}))
          for part in ("rewards", "gamma", "start", "ends", "available")],
        ("the policy", lambda x: evaluate(FLOATS, x)),
        ("theta", Softmax),
        ("the policy", lambda x: evaluate(FLOATS, x, 2)),
        ("a step's policy", lambda x: TimeVarying([x])),
        ("the reference", lambda x: Regulariser(kl=1, reference=x)),
        ("the weight kl=", lambda x: Regulariser(kl=x)),
        ("an argument of span", span),
        ("probabilities", lambda x: from_rows([("s", "a", "s", x)], 1)),
        ("rewards", lambda x: from_rows([("s", "a", "s", 1, x)], 1)),
    ],
)  # fmt: skip
def test_what_is_not_a_number_is_named(part, give):
    with pytest.raises(InputError, match=f"^{part} must be finite numbers"):
        give(["one"])


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: MDP(P, R, 1, ends=np.zeros((2, 2))), "ends has shape (2, 2), but this MDP needs (2, 3)"),
        (lambda: MDP(P, R, 1, ends=np.zeros((1, 3, 2))), "ends has shape (1, 3, 2), but this MDP needs (2, 3, 2)"),
        (lambda: MDP(P, np.zeros((1, 3, 2)), 1), "rewards has shape (1, 3, 2), but this MDP needs (2, 3, 2)"),
        (lambda: MDP(P, R, 1, available=np.ones((1, 3))), "available has shape (1, 3)"),
        (lambda: MDP(P, R, 1, [1]), "start has shape (1,)"),
        (lambda: MDP([P, P], R, 1, [[1, 0], [1, 1]]), "start [1]: the probabilities sum to 2"),
        (lambda: MDP(P, R, 1, ends=R - 0.5), "state 's0', action 'a0': ends is -0.5, outside [0, 1]"),
        (lambda: MDP(P[:, :0], R, 1), "transitions must have shape"),
        (lambda: FLOATS.replace(transitions=P[:, :1]), "transitions has shape (2, 1, 2)"),
        (lambda: FLOATS.replace(rewards=np.zeros((2, 3, 2))), "rewards has shape (2, 3, 2)"),
        (lambda: evaluate(FLOATS, Softmax(np.zeros((2, 2)))), "theta has shape (2, 2)"),
        (lambda: evaluate(FLOATS, Softmax([0], np.zeros((2, 2, 1)))), "the features' table has shape (2, 2)"),
        (lambda: evaluate(MDP([P, P], R, 0.5), [uniform(FLOATS)] * 3), "the policy has shape (3, 2, 3)"),
        (lambda: random_mdps(family="round"), "unknown family 'round'"),
        (lambda: from_rows([(str(i), str(i), "end") for i in range(4473)], 1), "4,473 states times 4,473 action names"),
        (lambda: linear_solve(np.zeros((1, 1)), [1]), "the linear system has no single solution"),
    ],
)
def test_a_refusal_begins_with_what_is_wrong(call, message):
    with pytest.raises(InputError, match="^" + re.escape(message)):
        call()


def test_one_mdp_is_true_and_has_no_length():
    assert FLOATS
    with pytest.raises(TypeError, match="^one MDP has no length"):
        len(FLOATS)


def test_a_fraction_anywhere_makes_an_mdp_exact_but_a_states_name_does_not():
    assert [is_exact(x) for x in ([1, F(1, 2)], ("1/2",), [1, 0.5], 1)] == [True, True, False, False]
    starts = {"s0": F(1, 2), "s1": 0.5}, {"s0": 1}, "s1", ["1/2", "1/2"]
    assert [MDP(P, R, 1, start).is_exact for start in starts] == [True, False, False, True]
    assert MDP(P, R.astype(str), 1).is_exact
    assert MDP([[[0.5, F(1, 2)]], [[1, 0]]], [[1], [2]], 0.5).is_exact


def test_fractions_are_recovered_up_to_a_denominator_of_a_million():
    assert simplest([1 / 999_983, -5 / 7]).tolist() == [F(1, 999_983), F(-5, 7)]
    assert simplest(1 / 1_000_003) == F(str(1 / 1_000_003))


@pytest.mark.parametrize("paid", [[[[1 / 3, 2]], [[0, 5]]], [[1 / 3], [5]]])
@pytest.mark.parametrize("ends", [None, [[[1, 0]], [[0, 0.5]]]])
def test_outcomes_survive_conversion_and_batching_in_the_right_number_type(paid, ends):
    def rows(mdp):
        return [str(row) for row in to_rows(mdp)]

    parts = np.array([[[1 / 3, 2 / 3]], [[0, 1]]]), paid, ends
    floats = MDP(parts[0], paid, 0.5, ends=ends)
    fractions = MDP(simplest(parts[0]), simplest(paid), 0.5, ends=ends)
    batch = MDP([parts[0]] * 3, [paid] * 3, 0.5, ends=ends and [ends] * 3)
    assert rows(floats.to_exact()) == rows(fractions) == rows(batch.to_exact()[2])
    assert rows(fractions.to_float()) == rows(floats) == rows(pickle.loads(pickle.dumps(batch))[1])
    assert {row.successor for row in to_rows(floats)} == {"s0", "s1"}


def test_the_end_gets_a_name_that_no_state_has():
    assert MDP(P, R, 1, states=["end", "end_"]).terminals == ("end__",)


def test_a_drawn_mdp_has_the_default_names():
    assert random_mdps(None, 2, 3).names == FLOATS.names == (("s0", "s1"), ("a0", "a1", "a2"), ())


@pytest.mark.parametrize(
    ("rewards", "tied"),
    [([1, 1 - 1e-13], 2), ([1, 1 - 1e-11], 1), ([1e-30, 0], 1), ([-1e-30, -2e-30], 1), ([1e-13, 0, -1, 1e-13], 1)],
)
def test_floats_tie_relative_to_the_values(rewards, tied):
    best = solve(MDP(np.ones((1, len(rewards), 1)), [rewards], 0))
    assert best.optimal[0, :2].sum() == tied


def test_only_rewards_that_cancel_on_the_way_widen_a_tie():
    rows = [("near", "a", "end"), ("near", "b", "up", 0.5), ("near", "b", "down", 0.5)]
    rows += [("up", "a", "end", 1, 1 + 1e-13), ("down", "a", "end", 1, -1)]
    best = solve(from_rows([*rows, ("far", "a", "end"), ("far", "b", "end", 1, 0.01)], 0.5, exact=False))
    assert (best.optimal_actions["near"], best.optimal_actions["far"]) == (("a", "b"), ("b",))


@pytest.mark.parametrize("as_exact", [False, True])
def test_policy_iteration_may_take_a_round_for_each_state(as_exact, monkeypatch):
    rows = [(f"s{i}", "stop", "end") for i in range(14)] + [(f"s{i}", "on", f"s{i + 1}") for i in range(13)]
    line = from_rows([*rows, ("s13", "on", "end", 1, 1)], 1, exact=as_exact)
    assert solve(line).v.tolist() == [1] * 14
    monkeypatch.setattr(policy_iteration, "MAX_ROUNDS", 5)  # Floats then give up, and it is finished exactly.
    assert solve(line).v.tolist() == [1] * 14


def test_states_that_name_their_own_actions_get_whole_exact_tables():
    best = solve(from_rows([(f"s{i}", f"a{i}", "end", 1, F(1, 3)) for i in range(40)], "1/2"))
    assert (best.q == np.where(np.eye(40), Rational(1, 3), -np.inf)).all()
    assert (best.policy == np.eye(40)).all()
    assert (best.optimal == np.eye(40)).all()
    assert best.objective == F(1, 3)


def test_a_table_in_floats_becomes_exact_with_its_start():
    rows = [("s", "a", "t", 1 / 3, 1), ("s", "a", "end", 2 / 3), ("t", "b", "end", 1, 0.1)]
    mdp = from_rows(rows, 0.5, [1 / 3, 2 / 3], exact=False).to_exact()
    assert solve(mdp).objective == F(1, 3) * (F(1, 3) + F(1, 60)) + F(2, 3) * F(1, 10)
    assert (random_policies(mdp) == np.eye(2)).all()


def test_a_softmax_keeps_exact_parts_and_takes_a_batch_of_features():
    thirds = [["1/3", "1/3", "1/3"]] * 2
    assert Softmax.at(thirds).scores(FLOATS.to_exact())[1, 0].tolist() == [0, 0, 0, F(2, 3), F(-1, 3), F(-1, 3)]
    assert Softmax.at(thirds).prior[0, 0] == F(1, 3)
    mdps, features = random_mdps(2, 2, 3), np.sin(np.arange(12)).reshape(2, 2, 3, 1)
    singly = [policy_gradient(mdp, Softmax([1], own)) for mdp, own in zip(mdps, features)]
    assert policy_gradient(mdps, Softmax([[1], [1]], features)) == pytest.approx(np.array(singly))


def test_a_negative_chance_is_placed():
    with pytest.raises(InputError, match="^the policy at state 's1': -1 is not a probability"):
        evaluate(FLOATS, [[1, 0, 0], [2, -1, 0]])


def test_infinite_visits_are_blamed_on_the_case_that_reaches_its_loop():
    mdps = MDP([[[[1, 0]], [[0, 0]]]] * 2, [[0], [0]], 1, [[0, 1], [1, 0]], ends=[[0], [1]])
    with pytest.raises(Undefined, match=r"never ends from MDP \[1\] of the batch, state 's0'"):
        _ = evaluate(mdps, uniform(mdps)).visitation


def test_a_rational_counts_as_one_and_takes_numpy_truth_values():
    assert (F(Rational(1, 3)), Rational(np.True_)) == (F(1, 3), 1)


def test_a_regulariser_keeps_its_own_copy_of_the_reference():
    soft = Regulariser(kl=1, reference=(reference := uniform(FLOATS)))
    reference[:] = 1, 0, 0
    assert solve(FLOATS, regulariser=soft).policy == pytest.approx(uniform(FLOATS))


def test_the_worst_values_take_a_horizon_up_to_the_limit():
    assert (worst(figure2("3/4"), 1).objective, worst(figure2("3/4")).objective) == (4, 10)
    assert checked_horizon(100_000) == 100_000


def test_greedy_policies_scores_and_backups_take_batches():
    mdps = random_mdps(3, 2, 3, family="terminating")
    softmax, v = Softmax(mdps.rewards), mdps.rewards[..., 0]
    assert (greedy(mdps, mdps.rewards) == np.eye(3)[mdps.rewards.argmax(-1)]).all()
    assert softmax.scores(mdps)[2] == pytest.approx(Softmax(mdps.rewards[2]).scores(mdps[2]))
    assert backup(mdps, v[:1])[2] == pytest.approx(backup(mdps[2], v[0]))


def test_visits_do_not_depend_on_the_rewards():
    mdp = from_rows([("a", "go", "end"), ("loop", "go", "loop", 1, 1)], 1)
    assert visitation(mdp, uniform(mdp)).tolist() == [1, 0]


def test_a_short_row_with_no_chance_of_ending_is_refused_as_it_stands():
    with pytest.raises(InputError, match=r"sum to 0.5, not 1$"):
        MDP([[[0.5], [1]]], [[0, 0]], 1, ends=[[0, 0.5]])
    with pytest.raises(InputError, match=r"sum to 0.5, not 1$"):
        from_rows([("s", "a", "s", 0.5)], 1)


def test_a_table_keeps_long_whole_rewards_beside_floats():
    assert from_rows([("s", "a", "s", 1, 2**60 + 1), ("s", "b", "s", 1, 0.5)], 0).rewards[0, 0] == 2**60 + 1
