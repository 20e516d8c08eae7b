import pickle
import re
from fractions import Fraction as F

import numpy as np
import pytest

from mdpcheck.models import (
    MDP,
    InputError,
    Rational,
    Row,
    approximate,
    ball_arithmetic,
    evaluate,
    exact,
    from_rows,
    random_mdps,
    solve,
    to_rows,
)
from mdpcheck.models.generators import family_kinds

P = [[[0.5, 0.5], [1, 0]], [[0, 1], [0.25, 0.75]]]
R = [[1, 0], [0, -1]]


def with_row(row):
    rows = np.array(P)
    rows[1, 0] = row
    return rows


@pytest.mark.parametrize("gamma", [0.5, F(1, 2)])
@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"transitions": with_row([0.4, 0.5])}, "state 's1', action 'a0': the probabilities sum to 0.9, not 1 (term"),
        ({"transitions": with_row([1, 1])}, "state 's1', action 'a0': the probabilities sum to 2,"),
        ({"transitions": with_row([0.5, 0.50002])}, "sum to 1.00002,"),
        ({"transitions": with_row([-0.5, 1.5])}, "state 's1', action 'a0': -0.5 is not a probability"),
        ({"transitions": np.ones((2, 2, 3)) / 3}, "[..., states, actions, states]; got (2, 2, 3)"),
        ({"transitions": np.eye(2)}, "got (2, 2)"),
        ({"transitions": [[[1, 0], [1]]]}, "transitions must be finite numbers in a rectangular array"),
        ({"rewards": [1, 2]}, "rewards has shape (2,), but this MDP needs (2, 2)"),
        ({"start": [0.5, 0.4]}, "start: the probabilities sum to 0.9"),
        ({"start": 2}, "the start is state 2, but there are 2 states"),
        ({"start": -1}, "the start is state -1"),
        ({"start": "s7"}, "unknown start state 's7'"),
        ({"ends": [[0, 0], [2, 0]]}, "state 's1', action 'a0': ends is 2, outside [0, 1]"),
        ({"transitions": with_row([0.4, 0.4]), "ends": [[0, 0], [0.1, 0]]}, "the probabilities sum to 0.9"),
        ({"available": [[1, 1], [0, 0]]}, "state 's1': it offers no action"),
        ({"states": ["x", "x"]}, "two states are named 'x'"),
        ({"actions": ["x"]}, "1 names were given for 2 actions"),
        ({"transitions": with_row([0, 0]), "ends": [[0, 0], [1, 0]], "rewards": np.ones((2, 2, 2))}, "each successor"),
        ({"gamma": 1.5}, "gamma must lie in [0, 1]; got 1.5"),
        ({"gamma": -0.1}, "gamma must lie in [0, 1]"),
        ({"gamma": [0.5, 0.6]}, "gamma must be one number"),
    ],
)
def test_a_bad_model_is_refused_by_name(gamma, change, message):
    with pytest.raises(InputError, match=re.escape(message)):
        MDP(**{"transitions": P, "rewards": R, "gamma": gamma} | change)


def test_nan_and_infinity_are_refused_with_their_place_in_the_batch():
    with pytest.raises(InputError, match=r"MDP \[1\] of the batch, state 's1', action 'a0': nan is not a prob"):
        MDP([P, with_row([np.nan, 1])], R, 0.5)
    with pytest.raises(InputError, match="state 's0', action 'a1': the reward is -inf"):
        MDP(P, [[0, -np.inf], [0, 0]], 0.5)


def test_a_row_near_one_is_renormalised():
    assert MDP(np.full((3, 1, 3), 0.333333), np.zeros((3, 1)), "1/2").transitions[0, 0].tolist() == [F(1, 3)] * 3
    assert from_rows([("s", "a", "s", 0.499999), ("s", "a", "end", 0.499999)], 1).ends.tolist() == [[F(1, 2)]]


@pytest.mark.parametrize(
    ("row", "ends"),
    [
        ([0, 0.75], [[0, 0], [0.25, 0]]),
        ([0, 1], [[0, 0], [0.25, 0]]),
        ([0.25, 0.75], np.arange(8).reshape(2, 2, 2) == 4),
    ],
)
def test_three_ways_to_say_that_a_transition_ends(row, ends):
    mdp = MDP(with_row(row), R, 0.5, ends=ends)
    assert mdp.transitions.tolist() == with_row([0, 0.75]).tolist()
    assert mdp.ends.tolist() == [[0, 0], [0.25, 0]]
    assert mdp.to_exact().transitions.tolist() == mdp.transitions.tolist()


def test_short_and_whole_rows_may_stand_together():
    mdp = MDP(with_row([0, 0.75]), R, 0.5, ends=[[0.5, 0], [0.25, 0]])
    assert mdp.transitions[:, 0].tolist() == [[0.25, 0.25], [0, 0.75]]
    assert mdp.ends[:, 0].tolist() == [0.5, 0.25]


def test_each_outcome_keeps_its_own_reward():
    mdp = MDP([[[0.25, 0.75]], [[0, 1]]], [[[8, -4]], [[0, 0]]], 0.5, ends=[[[1, 0]], [[0, 0]]])
    rows = [Row("s0", "a0", "s1", 0.75, -4), Row("s0", "a0", "s0", 0.25, 8, True), Row("s1", "a0", "s1", 1, 0)]
    assert mdp.rewards.tolist() == [[-1], [0]]
    for same in (mdp, mdp.to_exact(), mdp.to_exact().to_float(), pickle.loads(pickle.dumps(mdp)), from_rows(rows, 0.5)):
        assert list(to_rows(same)) == rows
        with pytest.raises(InputError, match="new transitions need new rewards"):
            same.replace(transitions=same.transitions)
        assert [row.reward for row in to_rows(same.replace(rewards=[[3], [5]]))] == [3, 3, 5]


def test_an_unavailable_action_is_not_a_free_one():
    mdp = MDP([[[1], [np.nan]]], [[-1, np.nan]], 0.9, available=[[True, False]])
    assert solve(mdp).v == pytest.approx([-10])
    assert solve(mdp).q[0, 1] == -np.inf
    assert evaluate(mdp, [[1, 0]]).advantage == pytest.approx(np.zeros((1, 2)))


def test_an_mdp_cannot_be_changed_from_outside():
    rows = np.array(P)
    mdp = MDP(rows, R, 0.5)
    rows[:] = 0
    assert mdp.transitions.tolist() == P
    with pytest.raises(ValueError, match="read-only"):
        mdp.rewards[0, 0] = 5
    with pytest.raises(AttributeError, match=r"use mdp.replace\(gamma"):
        mdp.gamma = 0.1


def test_replace_changes_one_part():
    mdp = from_rows([("x", "a", "y", "1/2"), ("x", "a", "end", "1/2"), ("y", "a", "y", 1, 1)], "1/2")
    assert solve(mdp).objective == F(1, 2)
    assert solve(mdp.replace(gamma="3/4")).objective == F(3, 2)
    assert solve(mdp.replace(start={"x": "1/2", "y": "1/2"})).objective == F(5, 4)
    assert solve(mdp.replace(transitions=[[["1/2", 0]], [[1, 0]]])).v.tolist() == [0, 1]
    assert repr(mdp) == "MDP(states=2, actions=1, gamma=1/2, exact)"


def test_tables_refuse_typos():
    with pytest.raises(InputError, match="state 'home', action 'go': unknown successor 'hom'. Did you mean 'home'"):
        from_rows([("home", "go", "hom")], 0.5)
    with pytest.raises(InputError, match="the start state 'end' is terminal"):
        from_rows([("home", "go", "end")], 0.5, "end")
    with pytest.raises(InputError, match="state 'b', action 'y': the probabilities sum to 0.5"):
        from_rows([("a", "x", "b"), ("b", "y", "a", 0.5)], 0.5)
    with pytest.raises(InputError, match="no transitions"):
        from_rows([], 0.5)


def test_a_batch_indexes_and_one_mdp_does_not():
    mdps = MDP([P, with_row([1, 0])], R, 0.5)
    assert [mdp.transitions[1, 0].tolist() for mdp in mdps] == [[0, 1], [1, 0]]
    assert (len(mdps), mdps[:1].batch_shape, mdps[0].batch_shape) == (2, (1,), ())
    with pytest.raises(TypeError, match="cannot be indexed"):
        mdps[0][0]
    with pytest.raises(InputError, match="needs one MDP"):
        list(to_rows(mdps))


@pytest.mark.parametrize("family", family_kinds(()), ids="-".join)
def test_generators_are_seeded_and_give_their_family(family):
    mdps = random_mdps(50, 3, 2, family=family, gamma="2/3", rewards=(2, 3), seed=5, exact=True)
    again, other = (random_mdps(50, 3, 2, family=family, seed=seed, exact=True) for seed in (5, 6))
    assert (mdps.transitions == again.transitions).all()
    assert (mdps.start != other.start).any()
    assert (mdps.transitions.sum(-1) + mdps.ends == 1).all()
    assert (mdps.gamma, mdps.rewards.min(), mdps.rewards.max()) == (F(2, 3), 2, 3)
    assert mdps.ends.any() == (family[1] != "continuing")
    successors = (mdps.transitions > 0).sum(-1)
    assert family[0] != "dense" or successors.min() == 3
    assert family[0] != "deterministic" or (successors + (mdps.ends > 0) == 1).all()
    if family[1] == "terminating" or family[0] == "acyclic":  # A loop that never ended would pay for ever.
        assert solve(mdps.replace(gamma=1)).v.min() >= 2


def test_generators_refuse_nonsense():
    with pytest.raises(InputError, match="Did you mean 'sparse'"):
        random_mdps(family="sparce")
    with pytest.raises(InputError, match="cannot be continuing"):
        random_mdps(family=("acyclic", "continuing"))
    with pytest.raises(InputError, match="positive whole numbers"):
        random_mdps(states=0)


def test_outcomes_are_indexed_by_their_pair():
    assert MDP(P, R, 0.5).outcomes.first.tolist() == [0, 2, 3, 4, 6]


NAMED = {"states": ["home", "away"], "actions": ["rest", "go"], "available": [[1, 1], [0, 1]]}


@pytest.mark.parametrize("as_table", [False, True])
@pytest.mark.parametrize(
    "copy",
    [
        lambda mdp: mdp.to_exact(),
        lambda mdp: mdp.to_exact().to_float(),
        lambda mdp: mdp.negated().negated(),
        lambda mdp: mdp.repeated((2,))[1],
        lambda mdp: mdp.replace(rewards=R),
        lambda mdp: mdp.replace(transitions=P),
        lambda mdp: mdp.to_exact().replace(gamma="1/2", start="away", transitions=P, rewards=R),
        lambda mdp: pickle.loads(pickle.dumps(mdp)),
    ],
)
def test_a_copy_keeps_its_names_its_start_and_the_actions_on_offer(copy, as_table):
    mdp = MDP(P, R, 0.5, "away", **NAMED)
    mdp = from_rows(to_rows(mdp), 0.5, "away", exact=False) if as_table else mdp
    same = copy(mdp)
    assert (list(to_rows(same)), same.gamma) == (list(to_rows(mdp)), 0.5)
    assert (same.start.tolist(), same.available.tolist()) == ([0, 1], NAMED["available"])
    assert {x.dtype for x in (same.transitions, same.rewards, same.ends, same.start)} == {same.rewards.dtype}


@pytest.mark.parametrize("ends", [[[0.1, 0], [0, 0]], np.eye(1, 8).reshape(2, 2, 2) / 5])
def test_an_exact_mdp_takes_its_float_parts_exactly(ends):
    mdp = MDP(P, R, "1/2", ends=ends)
    assert {type(x) for part in (mdp.transitions, mdp.ends, mdp.rewards, mdp.start) for x in part.flat} == {Rational}
    assert mdp.ends[0, 0] == F(1, 10)


def test_only_floats_are_left_with_a_sum_that_is_off_by_rounding():
    row = [0.1, 0.2, 0.7 - 1e-16]
    assert MDP([[row]] * 3, [[0]] * 3, 0.5).transitions[0, 0].tolist() == row
    assert MDP([[row]] * 3, [[0]] * 3, "1/2").transitions[0, 0].sum() == 1
    assert MDP([[[0.5, 0.5 - 1e-12]]] * 2, [[0]] * 2, 0.5).transitions[0, 0].sum() == pytest.approx(1, abs=1e-15)


@pytest.mark.parametrize("part", ["gamma", "rewards", "start", "transitions"])
def test_one_irrational_part_turns_an_exact_mdp_to_balls(part):
    new = {"gamma": "1/4", "rewards": np.eye(2), "start": ["1/4", "3/4"], "transitions": np.full((2, 2, 2), 0.5)}
    mdp = MDP(P, R, "1/2")
    with ball_arithmetic():
        irrational = new | {part: exact(new[part]) * (1 + Rational(2).sqrt() / 10**30)}
        for balls in mdp.replace(**irrational), MDP(**irrational):
            assert balls.arithmetic.encloses
            assert all((approximate(getattr(balls, name)) == approximate(new[name])).all() for name in new)
