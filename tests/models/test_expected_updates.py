"""The closed forms, the enumeration through the real rules, and the gradient, held to each other."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from mdpcheck.models import (
    MDP,
    InputError,
    Rational,
    Softmax,
    Undefined,
    approximate,
    exact,
    figure2,
    from_rows,
    policy_gradient,
    random_mdps,
    random_policies,
    short_corridor,
)
from mdpcheck.models.agents import (
    Coach,
    ECoach,
    Reinforce,
    enumerated_move,
    enumerated_update,
    episode_update,
    expected,
    expected_update,
    softmax_family,
    trace_update,
    weighted_update,
)
from mdpcheck.models.agents.coach import coach_rule
from mdpcheck.models.agents.feedback import FEEDBACKS, feedback_mdp, feedback_table

fractions = st.sampled_from(["0", "1/3", "1/2", "9/10"])
agents = st.sampled_from([ECoach(), Reinforce(), Coach(lam=0), Coach(lam="2/3"), Coach(lam=1)])
feedbacks = st.sampled_from(FEEDBACKS)


@st.composite
def cases(draw, families=("sparse", ("sparse", "mixed"), ("deterministic", "terminating"))):
    seed = draw(st.integers(0, 10**6))
    family = draw(st.sampled_from(families))
    mdp = random_mdps(
        None, draw(st.integers(1, 3)), 2, family=family, gamma=Rational(draw(fractions)), seed=seed, exact=True
    )
    shared = np.random.default_rng(seed).integers(-2, 3, (mdp.n_states, 2, 2))
    return mdp, Softmax.at(random_policies(mdp, seed), shared if draw(st.booleans()) else None)


@given(cases(), agents, feedbacks, st.integers(1, 3))
def test_closed_form_equals_enumeration_over_a_horizon(case, agent, feedback, horizon):
    assert (
        expected_update(agent, *case, feedback, horizon) == enumerated_update(agent, *case, feedback, horizon)
    ).all()


@given(cases([("acyclic", "terminating")]), agents, feedbacks)
def test_closed_form_equals_enumeration_of_whole_episodes(case, agent, feedback):
    assert (expected_update(agent, *case, feedback) == enumerated_update(agent, *case, feedback)).all()


@given(cases(), feedbacks, st.sampled_from([None, 1, 4]))
def test_ecoach_follows_the_gradient_of_its_feedback(case, feedback, horizon):
    mdp, softmax = case
    gradient = policy_gradient(feedback_mdp(mdp, feedback, softmax), softmax, horizon)
    assert (expected_update(ECoach(), mdp, softmax, feedback, horizon) == gradient).all()


@given(cases())
def test_advantage_feedback_gives_the_gradient_of_the_reward(case):
    assert (expected_update(ECoach(), *case, "advantage") == policy_gradient(*case)).all()


@given(cases([("sparse", "terminating")]), fractions, st.sampled_from([None, 3]))
def test_the_two_closed_forms_agree_on_coach(case, lam, horizon):
    table = case[0].rewards
    assert (trace_update(*case, table, 1, lam, horizon) == weighted_update(*case, table, 1, lam, horizon)).all()


@pytest.mark.parametrize("agent", [ECoach(), Coach(lam=0.7)])
@pytest.mark.parametrize("feedback", FEEDBACKS)
@pytest.mark.parametrize("horizon", [None, 3])
@pytest.mark.parametrize("features", [None, np.arange(12).reshape(3, 2, 2) % 5])
def test_a_batch_of_floats_matches_each_exact_case(agent, feedback, horizon, features):
    mdps = random_mdps(3, 3, 2, family="terminating", exact=True)
    policies = random_policies(mdps)
    batch = expected_update(agent, mdps.to_float(), Softmax.at(approximate(policies), features), feedback, horizon)
    for mdp, policy, update in zip(mdps, policies, batch):
        one = expected_update(agent, mdp, Softmax.at(policy, features), feedback, horizon)
        np.testing.assert_allclose(update, approximate(one), atol=1e-12)


@pytest.mark.parametrize("agent", [ECoach(), Coach()])
@pytest.mark.parametrize("feedback", FEEDBACKS)
def test_one_mdp_takes_a_batch_of_parameters(agent, feedback):
    mdp, thetas = short_corridor(0.9), np.random.default_rng(0).normal(size=(4, 3, 2))
    each = [expected_update(agent, mdp, Softmax(theta), feedback) for theta in thetas]
    np.testing.assert_allclose(expected_update(agent, mdp, Softmax(thetas), feedback), each, atol=1e-12)


@pytest.mark.parametrize("lam", ["0", "1/2", "4/5"])
def test_figure2_drifts(lam):
    mdp, softmax = figure2("1/4"), Softmax(np.zeros((3, 2)))
    assert enumerated_update(Coach(lam=lam), mdp, softmax)[0, 0] == (5 * Rational(lam) - 3) / 2
    assert enumerated_update(ECoach(), mdp, softmax)[0, 0] == (5 * mdp.gamma - 3) / 2


def test_a_broken_rule_leaves_the_closed_form():
    case = ECoach(rule=coach_rule), figure2("1/4"), Softmax(np.zeros((3, 2)))
    assert enumerated_update(*case)[0, 0] == 1
    assert expected_update(ECoach(), *case[1:])[0, 0] == Rational("-7/8")


def test_at_gamma_one_a_loop_that_pays_nothing_counts_as_an_end():
    mdp = from_rows([("s0", "a", "s1", 1, 1), ("s0", "b", "end", 1, 0), ("s1", "a", "s1", 1, 0)], 1)
    assert expected_update(ECoach(), mdp, Softmax(np.zeros((2, 2))))[0, 0] == Rational("1/4")


def test_coach_is_undefined_in_a_task_that_never_ends():
    with pytest.raises(Undefined, match=r"COACH has no expected update.*never ends from state 's0'. Give a horizon"):
        expected_update(Coach(), random_mdps(None, 2, 2), Softmax(np.zeros((2, 2))))


def half_plus_theta(theta):
    p = theta[0] + 0.5
    return [[p, 1 - p]], [[[1 / p], [-1 / (1 - p)]]]


def test_the_online_move_is_not_linear_in_alpha():
    mdp, alpha = from_rows([("s0", "a", "s0", 1, 1), ("s0", "b", "s0", 1, 0)], "1/2"), Rational("1/10")
    online, frozen = (
        enumerated_move(ECoach(alpha=alpha, frozen=frozen), mdp, half_plus_theta, [0], horizon=2)[0]
        for frozen in (False, True)
    )
    assert (online, frozen) == (3 * alpha / 2 + alpha**2, 3 * alpha / 2)


@pytest.mark.parametrize("kind", [ECoach, Coach, Reinforce])
@pytest.mark.parametrize("feedback", ["reward", "advantage"])
def test_online_and_frozen_differ_at_second_order(kind, feedback):
    mdp, softmax = random_mdps(None, 1, 2, seed=1), Softmax([[0.3, -0.4]])
    drift = expected_update(kind(), mdp, softmax, feedback, 3).ravel()
    family, theta = softmax_family(mdp, softmax), softmax.theta.ravel()
    coarse, fine = (
        np.linalg.norm(
            enumerated_move(kind(alpha=alpha, frozen=False), mdp, family, theta, feedback, 3) - alpha * drift
        )
        for alpha in (1e-2, 1e-3)
    )
    assert coarse > 95 * fine > 0  # O(α²): for REINFORCE under advantage feedback even that term vanishes.


def test_an_episode_keeps_its_number_type_and_its_input():
    feedback = np.array([1.0, 2.0])
    assert episode_update(Reinforce(), [[1.0], [1.0]], feedback, "1/2").tolist() == [3.0]
    assert feedback.tolist() == [1, 2]
    assert episode_update(Coach(lam=0.1), exact([[1], [1]]), feedback, 0.5)[0] == Rational("16/5")


def test_policy_feedback_follows_a_given_target():
    assert feedback_table(figure2(), "policy", target=[[1, 0]] * 3).tolist() == [[1, 0]] * 3


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: feedback_table(figure2(), "rewards"), "unknown feedback 'rewards'. Did you mean 'reward'"),
        (lambda: feedback_table(figure2(), "advantage"), "needs the learner's policy"),
        (lambda: feedback_table(short_corridor(), "policy", target=np.full((3, 2), 0.5)), "must be deterministic"),
        (lambda: Coach(lam=2), r"lambda must lie in \[0, 1\]; got 2"),
        (lambda: episode_update(ECoach(), [[1]], [1, 2], 0.5), r"got \(1, 1\) and \(2,\)"),
    ],
)
def test_bad_input(call, message):
    with pytest.raises(InputError, match=message):
        call()


def test_shared_features_and_a_prior_stay_exact_along_every_route():
    mdp, prior = figure2("1/3"), [["1/3", "2/3"], [1, 0], [1, 0]]
    softmax = Softmax.at(prior, exact([[["1/7"], [0]]] * 3))
    moved = enumerated_move(ECoach(alpha=1, frozen=True), mdp, softmax_family(mdp, softmax), [0])
    assert moved.tolist() == expected_update(ECoach(), mdp, softmax).tolist() == [Rational(-16, 189)]


def test_a_rule_of_your_own_is_not_given_the_published_closed_form():
    with pytest.raises(InputError, match="^coach_rule has no closed form here: use enumerated_update"):
        expected_update(ECoach(rule=Coach().rule), figure2(), Softmax(np.zeros((3, 2))))


@pytest.mark.parametrize("decay", [1, 0.5])
def test_random_directions_give_what_the_whole_trace_does(monkeypatch, decay):
    mdps, softmax = random_mdps(3, 5, 2, gamma=0.9), Softmax(np.random.default_rng(0).normal(size=(3, 5, 2)))
    whole = trace_update(mdps, softmax, mdps.rewards, 0.9, decay, 7)
    monkeypatch.setattr(expected, "WHOLE_TRACE_PRODUCTS", 0)
    monkeypatch.delattr(expected, "_follow_trace")
    np.testing.assert_allclose(trace_update(mdps, softmax, mdps.rewards, 0.9, decay, 7), whole, atol=1e-12)


def test_random_directions_catch_a_gradient_that_is_slightly_wrong_in_one_entry(monkeypatch):
    mdp, softmax = random_mdps(None, 5, 2, gamma=0.9), Softmax(np.zeros((5, 2)))
    right = policy_gradient(mdp, softmax, 7)
    wrong = right.copy()
    wrong[3, 1] += 1e-8 * abs(right).max()
    monkeypatch.setattr(expected, "WHOLE_TRACE_PRODUCTS", 0)
    monkeypatch.setattr(expected, "policy_gradient", lambda *_: wrong.copy())
    np.testing.assert_allclose(trace_update(mdp, softmax, mdp.rewards, 0.9, 1, 7), right, atol=1e-12 * abs(right).max())


@pytest.mark.parametrize("whole", [True, False])
@pytest.mark.parametrize("decay", [1, "1/2"])
@pytest.mark.parametrize("horizon", [None, 4])
def test_an_ordinary_mean_trace_needs_no_exact_arithmetic(horizon, decay, whole, monkeypatch):
    mdps = random_mdps(2, 3, 2, family="mixed", gamma="3/4", exact=True)
    policies, floats = random_policies(mdps), mdps.to_float()
    true = approximate(trace_update(mdps, Softmax.at(policies), mdps.rewards, "3/4", decay, horizon))
    monkeypatch.setattr(MDP, "to_exact", None)
    monkeypatch.setattr(expected, "WHOLE_TRACE_PRODUCTS", 3**3 * 2 * 4 - (not whole))
    monkeypatch.delattr(expected, "_trace_confirms" if whole or not horizon else "_follow_trace")
    update = trace_update(floats, Softmax.at(approximate(policies)), floats.rewards, 0.75, decay, horizon)
    np.testing.assert_allclose(update, true, atol=1e-13)


@pytest.mark.parametrize("decay", [1, "1/2"])
@pytest.mark.parametrize("horizon", [None, 3])
def test_a_mean_trace_that_cancels_is_finished_exactly(horizon, decay, monkeypatch):
    """The last reward is the same whatever is done, so it adds nothing to the mean update but rounding."""
    fork = np.array([np.eye(3)[1:], np.zeros((2, 3)), np.zeros((2, 3))])
    mdp, tables = MDP(fork, np.zeros((3, 2)), 1, ends=1 - fork.sum(-1)), np.array([[[1, 4], [0, 0], [0, 0]]] * 2, float)
    tables[1, 1:], softmax = 1e18 / 3, Softmax([[0.3, 0], [0, 0.7], [0, 0.1]])
    update = trace_update(mdp, softmax, tables, 1, decay, horizon)
    np.testing.assert_allclose(update[1], update[0], atol=1e-12)
    monkeypatch.setattr(expected, "MAX_TRACE_ENTRIES", {"exact": 17, "float": 18})
    with pytest.raises(InputError) as refusal:
        trace_update(mdp, softmax, tables, 1, decay, horizon)
    assert str(refusal.value).startswith(
        "case [1] of the batch: floats cannot give the mean update to nine digits, and the mean trace of 3 states and "
        "2 actions has 18 entries, and the limit is 17 in exact arithmetic."
    )


def test_online_advantage_feedback_is_that_of_the_policy_as_it_has_moved():
    """With π(a) = p the advantages are 1 − p and −p, so E[f·score] = 1 at each step, whatever p is.

    The first step's score adds nothing at the second, as long as the feedback there has mean 0 under the new policy.
    """
    mdp = from_rows([("s0", "a", "s0", 1, 1), ("s0", "b", "s0", 1, 0)], "1/2")
    (move,) = enumerated_move(ECoach(alpha="1/10"), mdp, half_plus_theta, ["-1/4"], "advantage", horizon=2)
    assert (move, type(move)) == (Rational(1, 10) * (1 + mdp.gamma), Rational)


def test_an_episode_is_exact_if_its_scores_or_its_feedback_are():
    for scores, feedback in ([[0.1], [0.2]], ["1/3", 1]), ([["1/10"], [0.2]], [Rational(1, 3), 1.0]):
        assert episode_update(ECoach(), scores, feedback, 0.5).tolist() == [Rational(1, 30) + Rational(3, 20)]
    for part, arrays in ("scores", ([["x"]], [1])), ("feedback", ([[1]], ["x"])):
        with pytest.raises(InputError, match=f"^{part} must be finite numbers"):
            episode_update(ECoach(), *arrays, 0.5)
