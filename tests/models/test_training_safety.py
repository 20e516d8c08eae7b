"""A user's rule stays within its tables, and training shares no array with its caller."""

import sys

import numpy as np
import pytest

from mdpcheck.models import MDP, InputError, Softmax, figure2, from_rows
from mdpcheck.models.agents import (
    ECoach,
    FeatureTamer,
    QLearning,
    Tamer,
    TLearning,
    Training,
    expected_update,
    sampled_update,
    tabular,
    train,
)

BANDIT = from_rows([("s0", "a", "end", 1, 1), ("s0", "b", "end", 1, 3)], 0.5)
BONUS = np.zeros(1)


def always_looks_ahead(q, s, a, f, successor, ends, gamma, alpha):
    q[s, a] = f + BONUS[0] + gamma * q[successor].max()
    if ends:
        q[successor, 0] = 7  # The next ending must not see this.


def test_a_terminal_row_reads_as_zeros():
    agent = QLearning(rule=always_looks_ahead, initial=100, epsilon=1)
    q = train(agent, figure2("1/2"), episodes=50, runs=3).memory.q
    assert q.shape == (3, 3, 2)
    assert q[:, 0].tolist() == [[9, 10]] * 3
    ends_in_a_state = MDP([[[1]]], [[1]], 0.5, ends=[[[1]]])
    assert train(agent, ends_in_a_state, episodes=3).memory.q.tolist() == [[[1]]]
    two_terminals = from_rows([("s0", "a", "won", 1, 1), ("s0", "b", "lost", 1, -1)], 0.5, terminal=["won", "lost"])
    assert train(agent, two_terminals, episodes=50, runs=2).memory.q.tolist() == [[[1, -1]]] * 2


def test_a_rule_reads_its_constants_as_they_are_when_training_is_set_up(monkeypatch):
    agent = QLearning(rule=always_looks_ahead, epsilon=1)
    assert train(agent, BANDIT, episodes=50).memory.q.tolist() == [[[1, 3]]]
    monkeypatch.setattr(sys.modules[__name__], "BONUS", np.ones(1))
    training = Training(agent, BANDIT)
    BONUS[0] = 5
    assert training.run(50).memory.q.tolist() == [[[2, 4]]]


def entry(row, i):
    return row[i]


def strays(q, s, a, f, successor, ends, gamma, alpha):
    """The feedback picks the way."""
    if f == 1:
        q[s, a + 2] = 1
    elif f == 2:
        q[s, a] = q[s - 3, a]
    elif f == 3:
        q[s, a] = entry(q[s], 2)
    elif f == 4:
        tabular.qlearning_rule(q, s, a, f, successor + 1, False, gamma, alpha)
    elif f == 5:
        q[s, a] = q[np.array([0, 2])].max()
    elif f == 6:
        q[s][np.array([2])] = 1


@pytest.mark.parametrize("way", range(1, 7))
def test_an_index_out_of_range_is_an_error(way):
    training = Training(QLearning(rule=strays), BANDIT, [[way, way]], runs=2)
    with pytest.raises(InputError, match=r"the rule strays \(.*safety.py, line \d+\) used an index that is out of"):
        training.run(1)
    assert not training.memory.padded.any()


def one_too_far(row, frequencies, beta):
    row[len(row)] = 1


def test_the_rules_of_other_agents_are_checked_too():
    with pytest.raises(InputError, match=r"^the rule one_too_far \([^)]*\) used an index"):
        train(TLearning(rule=one_too_far), BANDIT, episodes=1)


def outcome(make, given, edit):
    training = make(given := np.array(given, float))
    if edit:
        given[...] = given[..., ::-1] * edit
    training.run(10).swap_rewards([[2, 5]])
    return training.run(10).memory[0].tolist(), training.policy.tolist()


@pytest.mark.parametrize(
    ("make", "given"),
    [
        (lambda x: Training(Tamer(epsilon=1), BANDIT, x), [[1, 2]]),
        (lambda x: Training(Tamer(epsilon=1), BANDIT, "policy", target=x), [[1, 0]]),
        (lambda x: Training(FeatureTamer(features=x), BANDIT), [[1, 0], [0, 3]]),
        (lambda x: Training(ECoach(start=Softmax(np.ones(2), x)), BANDIT), [[[1, 0], [0, 3]]]),
        (lambda x: Training(ECoach(start=Softmax.at(x)), BANDIT), [[0.25, 0.75]]),
    ],
)
def test_a_later_edit_of_an_array_changes_nothing(make, given):
    assert outcome(make, given, edit=1) == outcome(make, given, edit=0)


def test_an_agent_keeps_the_features_that_it_was_given():
    agent = FeatureTamer(features=(features := np.eye(2)))
    features *= 2
    assert Training(agent, BANDIT).memory.features.tolist() == [[1, 0], [0, 1]]


def test_what_training_hands_back_is_its_own():
    training, twin = (train(QLearning(epsilon=1), BANDIT, episodes=5) for _ in range(2))
    for name in ("policy", "behaviour", "rewards", "returns", "lengths"):
        getattr(training, name)[...] = 9
    assert training.run(5).memory.q.tolist() == twin.run(5).memory.q.tolist()
    assert training.returns.tolist() == twin.returns.tolist()


@pytest.mark.parametrize("scale", [1e-300, 1e-20, 1e300])
def test_a_monte_carlo_estimate_tells_right_from_wrong_at_any_scale(scale):
    case = ECoach(), BANDIT.to_float().replace(rewards=[[scale, 3 * scale]]), Softmax([[1.0, 0.5]])
    estimate, right = sampled_update(*case, episodes=2000), expected_update(*case)
    assert (estimate.covers(right), estimate.covers(-right), estimate.covers(0 * right)) == (True, False, False)
