"""The training loop, and each agent on it."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from mdpcheck.models import (
    InputError,
    Rational,
    Softmax,
    Undefined,
    approximate,
    evaluate,
    exact,
    figure2,
    from_rows,
    random_mdps,
    solve,
)
from mdpcheck.models.agents import (
    Coach,
    Diverged,
    ECoach,
    FeatureTamer,
    QLearning,
    Reinforce,
    Tamer,
    TLearning,
    Training,
    enumerated_move,
    expected_update,
    grid,
    sampled_update,
    softmax_family,
    train,
)
from mdpcheck.models.agents.coach import coach_rule
from mdpcheck.models.agents.feature_tamer import feature_tamer_rule
from mdpcheck.models.agents.feedback import FEEDBACKS
from mdpcheck.models.agents.tabular import qlearning_rule, tamer_rule

EVERY_AGENT = [ECoach(), Coach(frozen=True), Reinforce(), Tamer(), FeatureTamer(), QLearning(), TLearning(bonus=1)]


def name(agent):
    return type(agent).__name__


@settings(max_examples=25)
@given(
    st.sampled_from([ECoach(), Coach(lam=0.6), Reinforce()]),
    st.sampled_from(FEEDBACKS),
    st.sampled_from([None, 3]),
    st.booleans(),
    st.integers(0, 10**6),
)
def test_monte_carlo_covers_the_closed_form(agent, feedback, horizon, shared, seed):
    rng = np.random.default_rng(seed)
    mdp = random_mdps(None, 3, 2, family=("dense", "terminating"), gamma=0.7, seed=seed)
    softmax = Softmax(rng.normal(size=2) / 2, rng.normal(size=(3, 2, 2))) if shared else Softmax(rng.random((3, 2)))
    estimate = sampled_update(agent, mdp, softmax, feedback, horizon, seed=seed)
    assert estimate.covers(expected_update(agent, mdp, softmax, feedback, horizon))


def test_monte_carlo_rejects_a_broken_rule():
    case = figure2("1/2"), Softmax(np.zeros((3, 2)))
    assert sampled_update(ECoach(), *case).covers(expected_update(ECoach(), *case))
    assert not sampled_update(ECoach(rule=coach_rule), *case).covers(expected_update(ECoach(), *case))


def test_monte_carlo_misses_about_as_often_as_it_says():
    case = ECoach(), random_mdps(None, 2, 2, gamma=0.5), Softmax([0.2], np.arange(4).reshape(2, 2, 1)), "reward", 3
    truth = expected_update(*case)
    misses = sum(not sampled_update(*case, episodes=300, error_rate=0.2, seed=s).covers(truth) for s in range(400))
    assert 48 <= misses <= 112  # Four standard deviations of Binomial(400, 0.2).


def test_monte_carlo_needs_a_horizon_where_coach_never_ends():
    with pytest.raises(Undefined, match="Give a horizon"):
        sampled_update(Coach(), random_mdps(None, 1, 2), Softmax(np.zeros((1, 2))))


@pytest.mark.parametrize("kind", [ECoach, Coach, Reinforce])
@pytest.mark.parametrize("feedback", ["reward", "advantage"])
def test_online_training_moves_as_the_online_enumeration_does(kind, feedback):
    mdp, softmax = (
        from_rows([("s0", "a", "s0", 1, 4), ("s0", "b", "s0", 1, -2)], 0.9, exact=False),
        Softmax(np.zeros((1, 2))),
    )
    moves = train(kind(alpha=1, frozen=False), mdp, feedback, episodes=1, steps=3, runs=50_000).memory.theta[:, 0]
    online, frozen = (
        enumerated_move(kind(alpha=1, frozen=frozen), mdp, softmax_family(mdp, softmax), [0, 0], feedback, 3)[0]
        for frozen in (False, True)
    )
    assert abs(moves.mean() - online) < 5 * moves.std() / len(moves) ** 0.5 < abs(moves.mean() - frozen)


@pytest.mark.parametrize("agent", EVERY_AGENT, ids=name)
@pytest.mark.parametrize("feedback", FEEDBACKS)
def test_every_agent_learns_a_plain_choice_under_every_feedback(agent, feedback):
    mdp = from_rows([("s0", "bad", "s1", 1, -1), ("s0", "good", "s2", 1, 1), ("s1", "bad", "end"), ("s2", "go", "won")],
                    0.5, terminal=["end", "won"])  # fmt: skip
    policy = train(agent, mdp, feedback, episodes=400, runs=5).policy
    assert (policy[:, 0, 1] > 0.8).all()
    assert not policy[:, ~mdp.available].any()


@pytest.mark.parametrize("agent", EVERY_AGENT, ids=name)
def test_a_run_depends_only_on_its_seed_and_number(agent):
    mdp = random_mdps(None, 3, 2, family="mixed", gamma=0.5)
    whole = train(agent, mdp, episodes=12, steps=9, runs=2, seed=4)
    in_parts = Training(agent, mdp, steps=9, runs=2500, seed=4).run(2).run(10)
    assert (in_parts.returns[:2] == whole.returns).all()
    assert (in_parts.behaviour[:2] == whole.behaviour).all()
    assert (train(agent, mdp, episodes=12, steps=9, runs=2, seed=5).returns != whole.returns).any()


@pytest.mark.parametrize("refresh", [1, 4, "episode"])
def test_sampled_returns_match_the_exact_value(refresh):
    mdp, softmax = random_mdps(None, 4, 3, family="mixed", seed=2), Softmax(np.arange(12).reshape(4, 3) % 5 / 2)
    after = train(ECoach(alpha=0, start=softmax), mdp, "advantage", episodes=4, steps=6, runs=5000, refresh=refresh)
    for seen, gamma in (after.returns, 0.9), (after.rewards, 1):
        assert (
            abs(seen.mean() - evaluate(mdp.replace(gamma=gamma), softmax, 6).objective) < 5 * seen.std() / 20_000**0.5
        )
    assert (after.lengths.min(), after.lengths.max()) == (1, 6)


@pytest.mark.parametrize("epsilon", [0, 0.3, 1])
@pytest.mark.parametrize("values", [[1, 0, 2, 0], [2, 0, 0, 2], [0, 0, 0, 0]])
def test_a_greedy_agent_acts_with_the_chances_that_it_reports(epsilon, values):
    mdp = from_rows([("s0", a, "end") for a in "acd"], 1, actions="abcd")
    training = Training(QLearning(alpha=0, epsilon=epsilon), mdp)
    training.memory.q[0] += values
    chances, shares = training.behaviour, training.run(40_000).memory.visits / 40_000
    assert (abs(shares - chances) <= 5 * np.sqrt(chances * (1 - chances) / 40_000)).all()


def test_annealed_qlearning_reaches_the_optimum_across_cut_offs():
    mdp = random_mdps(None, 3, 2, gamma=0.6, seed=3)
    q = train(QLearning(alpha=1, anneal=0.8, epsilon=0.5), mdp, episodes=100_000, steps=2, runs=2).memory.q
    assert abs(q - solve(mdp).q).max() < 0.02


def test_step_sizes_of_one_over_n_average_each_outcomes_own_reward():
    mdp = from_rows([("s0", "a", "end", "1/2", 1), ("s0", "a", "end", "1/2", 4)], "1/2")
    after = train(Tamer(alpha=1, anneal=1), mdp, episodes=25)
    assert set(after.rewards[0]) == {1, 4}
    assert after.memory.q[0, 0, 0] == pytest.approx(after.rewards.mean())


def test_tamer_is_myopic_where_qlearning_is_not():
    for agent, choice in (Tamer(), [0, 1]), (QLearning(), [1, 0]):
        assert train(agent, figure2("3/4"), episodes=5000).policy[0, 0].tolist() == choice


def test_feature_tamer_adds_up_predictions_along_a_path():
    mdp = from_rows([("s0", "target", "s1"), ("s0", "b", "end"), ("s1", "target", "end")], "1/2")
    after = train(FeatureTamer(alpha=0.5), mdp, "policy", episodes=5000, target=[[1, 0], [1, 0]])
    np.testing.assert_allclose(after.agent.values(after.memory, False)[0, 0], [1, 2])


def test_the_rules_run_on_rationals():
    third, q, w = Rational("1/3"), exact([[0, 0], [3, 0]]), exact([1, 0])
    q[1, 1] = -np.inf
    qlearning_rule(q, 0, 0, 1, 1, False, third, third)
    tamer_rule(q, 0, 1, 1, 1, False, third, third)
    feature_tamer_rule(w, exact([1, 0]), exact([0, 1]), 1, third)
    assert q[0].tolist() == w.tolist()[::-1] == [2 * third, third]


def forgetful_rule(q, s, a, f, successor, ends, gamma, alpha):
    qlearning_rule(q, s, a, f, successor, True, gamma, alpha)


def explosive_rule(q, s, a, f, successor, ends, gamma, alpha):
    q[s, a] = 10 * q[s, a] + 1 - 0 * q[s, a]


def test_a_users_own_rule_trains():
    assert train(QLearning(rule=forgetful_rule), figure2("3/4"), episodes=5000).policy[0, 0].tolist() == [0, 1]


def test_overflow_is_reported():
    with pytest.raises(Diverged, match="run 0 overflowed"):
        train(QLearning(rule=explosive_rule), figure2(), episodes=5000)


def test_the_grid():
    assert solve(grid()).objective == pytest.approx(0.99**17)
    assert solve(grid(terminal=False)).objective == pytest.approx(0.99**17 / 0.01)
    np.testing.assert_allclose(approximate(grid(2, slip=0.2).transitions[0, 0]), [0.1, 0.8, 0.1])


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: QLearning(alpha=2), r"alpha must lie in \[0, 1\]; got 2"),
        (lambda: Tamer(rule=print), "a rule must be a plain function"),
        (lambda: Tamer(epsilon=float("nan")), "epsilon must lie in"),
        (lambda: train(Tamer(), figure2(), episodes=0), "episodes must be a whole number from 1"),
        (lambda: Training(Tamer(), figure2(), refresh="step"), 'refresh, unless it is "episode", must be'),
        (lambda: Training(Tamer(), figure2(), seed=-1), "the seed must be a whole number"),
        (lambda: Training(Tamer(), random_mdps(2)), "one MDP, not a batch"),
        (lambda: Training(Reinforce(), figure2(), steps=10**9), "over the limit of 250,000,000 entries"),
        (lambda: Training(FeatureTamer(features=np.eye(3)), figure2()), r"features must be \[4, D\]"),
    ],
)
def test_bad_input(call, message):
    with pytest.raises(InputError, match=message):
        call()
