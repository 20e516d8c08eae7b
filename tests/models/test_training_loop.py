"""The training loop on runs short enough to follow, and the agents' settings."""

import re
from inspect import Parameter, signature

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.stats import t as student

from mdpcheck.models import InputError, Softmax, figure2, from_rows, to_rows
from mdpcheck.models import agents as package
from mdpcheck.models.agents import (
    Coach,
    Diverged,
    ECoach,
    Estimate,
    FeatureTamer,
    QLearning,
    Reinforce,
    Tamer,
    TLearning,
    Training,
    episode_update,
    grid,
    loop,
    sampled,
    sampled_update,
    train,
)
from mdpcheck.models.agents import training as training_module
from mdpcheck.models.agents.base import Callbacks

LINE = from_rows([("s0", "a", "s1", 1, 1), ("s1", "a", "s2", 1, 2), ("s2", "a", "end", 1, 4)], 0.5)
BANDIT = from_rows([("s0", "a", "end", 1, 1), ("s0", "b", "end", 1, 3)], 0.5)
EVEN = Softmax(np.zeros((1, 2)))

pytestmark = pytest.mark.filterwarnings("ignore:overflow encountered")  # The generator wraps round, by design.


def test_the_generator_is_splitmix64():
    state, first = loop._uniform(np.uint64(0))
    _, second = loop._uniform(state)
    assert [first, second] == [(word >> 11) / 2**53 for word in (0xE220A8397B1DCDAF, 0x6E789E6AA1B965F4)]


def test_the_agent_is_told_each_step_in_full():
    told, code = [], Callbacks(lambda memory, k, state, u: 0, lambda memory, k, step: told.append((k, *step)))
    for cut_off in 3, 2:
        world, at, log = loop.simulator(LINE.rounded, cut_off), loop.beginning(1, 0), np.zeros((1, 2, 3))
        loop._loop(code)(0, 1, None, world, at, np.array([[[7], [8], [9]]]), np.array([2]), 4, log)
    assert told == [  # run, state, action, feedback, successor, ends, t, γ^t, episode, last
        (0, 0, 0, 7, 1, False, 0, 1, 0, False),
        (0, 1, 0, 8, 2, False, 1, 0.5, 0, False),
        (0, 2, 0, 9, 3, True, 2, 0.25, 0, True),
        (0, 0, 0, 7, 1, False, 0, 1, 1, False),
        (0, 0, 0, 7, 1, False, 0, 1, 0, False),
        (0, 1, 0, 8, 2, False, 1, 0.5, 0, True),
        (0, 0, 0, 7, 1, False, 0, 1, 1, False),
        (0, 1, 0, 8, 2, False, 1, 0.5, 1, True),
    ]


def test_starts_and_outcomes_come_with_their_chances():
    rows = [(s, "a", "end", p, r + 4 * i) for i, s in enumerate("wxyz") for r, p in enumerate([0.1, 0.2, 0.3, 0.4])]
    after = train(Tamer(), from_rows(rows, 1, [0.25, 0, 0.75, 0]), episodes=2000)
    chances = np.outer([0.25, 0, 0.75, 0], [0.1, 0.2, 0.3, 0.4]).ravel()
    shares = np.bincount(after.rewards[0].astype(int), minlength=16) / 2000
    assert (abs(shares - chances) <= 5 * np.sqrt(chances * (1 - chances) / 2000)).all()


@pytest.mark.parametrize("refresh", [1, 2, "episode"])
def test_the_log_has_a_row_for_each_episode_whatever_the_pauses(refresh):
    after = Training(Tamer(), LINE, "advantage", runs=2, refresh=refresh).run(1).run(2)
    assert [x.tolist() for x in (after.rewards, after.returns, after.lengths)] == [[[x] * 3] * 2 for x in (7, 3, 3)]
    assert after.lengths.dtype.kind == "i"


@pytest.mark.parametrize("feedback", ["reward", "advantage"])
def test_steps_run_on_across_episodes_and_a_new_reward(feedback):
    training = Training(Tamer(), LINE, feedback, runs=2, refresh=3)
    assert training.run_steps(7).tolist() == [15, 15]
    training.swap_rewards([[10], [20], [40]])
    assert training.run_steps(1).tolist() == [20, 20]
    assert training.rewards.shape == (2, 0)


@pytest.mark.parametrize(("judged", "baseline"), [("behaviour", 2.5), ("policy", 3)])
def test_the_advantage_is_that_of_the_policy_as_it_now_is(judged, baseline):
    training = Training(Tamer(alpha=1, epsilon=0.5), BANDIT, "advantage", judged=judged).run(60)
    assert training.memory.q[0, 0, 0] == pytest.approx(1 - baseline)


def test_the_trainers_target_and_tables_of_feedback_reach_each_run():
    agent = Tamer(alpha=1, epsilon=1)
    assert train(agent, BANDIT, "policy", episodes=30, target=[[1, 0]]).memory.q.tolist() == [[[1, 0]]]
    assert train(agent, BANDIT, tables := [[[5, 6]], [[7, 8]]], episodes=30, runs=2).memory.q.tolist() == tables


def test_a_planner_replans_as_soon_as_the_reward_changes():
    training = train(TLearning(epsilon=1), BANDIT, episodes=30, runs=2)
    training.swap_rewards([[5, 2]])
    assert_allclose(training.memory.q, [[[5, 2]]] * 2)


def test_a_planner_does_not_replan_at_a_pause():
    agent, loop = TLearning(sweeps=1, period=7, epsilon=1), from_rows([("s0", "a", "s0", 1, 1)], 0.5)
    whole, paused = Training(agent, loop), Training(agent, loop)
    whole.run_steps(10)
    for _ in range(10):
        paused.run_steps(1)
    assert whole.memory.q.tolist() == paused.memory.q.tolist() == [[[1.5]]]


def test_threads_share_the_runs_out_and_change_nothing(monkeypatch):
    alone = train(QLearning(), BANDIT, episodes=5, steps=1, runs=7)
    monkeypatch.setattr(training_module, "THREADED_STEPS", 1)
    monkeypatch.setattr(training_module, "cores", lambda: 3)
    assert (train(QLearning(), BANDIT, episodes=5, steps=1, runs=7).memory.q == alone.memory.q).all()


@pytest.mark.filterwarnings("ignore:invalid value")
@pytest.mark.parametrize("agent", [Tamer(), FeatureTamer(), ECoach()])
@pytest.mark.parametrize("use", [lambda x: x.run(1), lambda x: x.run_steps(1), lambda x: x.policy])
def test_the_run_that_overflowed_is_named(agent, use):
    training = Training(agent, BANDIT, runs=3).run(2)
    training.memory[0][1] = np.nan
    with pytest.raises(Diverged, match="^run 1 overflowed by episode [23]:"):
        use(training)


def test_an_action_that_is_not_available_stops_the_run():
    training = Training(Tamer(epsilon=0), from_rows([("s0", "b", "end")], 1, actions="ab"))
    training.memory.q[0, 0, 0] = 1
    with pytest.raises(Diverged, match="^run 0 overflowed by episode 0:"):
        training.run(1)


@pytest.mark.parametrize("block", [4_000_000, 28])
def test_a_monte_carlo_estimate_is_students_interval_of_its_episodes(block, monkeypatch):
    monkeypatch.setattr(sampled, "BLOCK_ENTRIES", block)
    estimate = sampled_update(ECoach(alpha=0.3, anneal=1), BANDIT, EVEN, episodes=30, error_rate=0.1)
    count = round(30 * (estimate.mean[0, 0] + 1.5) / 2)  # The first logit moves by 1/2 after a, and by −3/2 after b.
    moves = np.repeat([0.5, -1.5], [count, 30 - count])
    assert_allclose(estimate.mean, [[moves.mean(), -moves.mean()]])
    assert_allclose(estimate.margin, student.isf(0.1 / 4, 29) * moves.std(ddof=1) / np.sqrt(30))
    assert (0 < count < 30, estimate.error_rate, estimate.episodes) == (True, 0.1, 30)


@pytest.mark.parametrize("feedback", ["reward", "advantage", "policy"])
@pytest.mark.parametrize(("agent", "horizon"), [(Coach(lam=1), None), (Reinforce(), 1), (ECoach(), None)])
def test_a_short_monte_carlo_run_covers_the_closed_form(agent, horizon, feedback):
    case = agent, figure2(0.1), Softmax([[1, 0], [0, 0], [0, 0]]), feedback, horizon, [[1, 0]] * 3
    assert sampled_update(*case, episodes=500).covers(package.expected_update(*case))


def test_an_estimate_covers_only_what_is_within_its_margin_in_every_coordinate():
    estimate = Estimate(np.array([1.0, 100.0]), np.array([0.5, 0.0]), 0.1, 10)
    values = [1.5, 100], ["1/2", 100], [1, 100 + 1e-8], [1.51, 100], [1, 100.001]
    assert [estimate.covers(value) for value in values] == [True, True, True, False, False]


def test_the_grids_moves_walls_slips_and_goal():
    def outcomes(mdp, state, action):
        return {row[2]: row[3:5] for row in to_rows(mdp) if row[:2] == (state, action)}

    small, moves = grid(3, 0.5), {"up": "2,3", "down": "2,1", "left": "1,2", "right": "3,2"}
    assert (small.n_states, small.terminals, small.gamma, small.start[0], small.is_exact) == (
        8,
        ("3,3",),
        0.5,
        1,
        False,
    )
    assert all(outcomes(small, "2,2", action) == {cell: (1, 0)} for action, cell in moves.items())
    for cell, walls in ("1,3", ("up", "left")), ("3,1", ("down", "right")):
        assert all(outcomes(small, cell, action) == {cell: (1, 0)} for action in walls)
    slippery = grid(3, terminal=False, slip=0.5, goal=(2, 3))
    assert outcomes(slippery, "2,2", "up") == {"2,3": (1, 1)}
    assert outcomes(slippery, "2,2", "left") == {"1,2": (0.5, 0), "2,3": (0.25, 1), "2,1": (0.25, 0)}
    assert outcomes(slippery, "2,2", "down") == {"2,1": (0.5, 0), "1,2": (0.25, 0), "3,2": (0.25, 0)}
    assert outcomes(slippery, "1,3", "right") == {"2,3": (1, 1)}


@pytest.mark.parametrize(
    ("make", "name", "lowest", "highest"),
    [
        (lambda x: ECoach(alpha=x), "alpha", 0, 10**6),
        (lambda x: Tamer(alpha=x), "alpha", 0, 1),
        (lambda x: FeatureTamer(anneal=x), "anneal", 0, 2),
        (lambda x: QLearning(delay=x), "delay", 1, 10**12),
        (lambda x: Coach(lam=x), "lambda", 0, 1),
        (lambda x: TLearning(epsilon=x), "epsilon", 0, 1),
        (lambda x: TLearning(beta=x), "beta", 0, 1),
        (lambda x: TLearning(batch=x), "batch", 1, 10**9),
        (lambda x: TLearning(period=x), "period", 1, 10**9),
        (lambda x: TLearning(sweeps=x), "sweeps", 1, 10**6),
        (lambda x: Training(Tamer(), LINE, steps=x), "steps", 1, 10**15),
        (lambda x: Training(Tamer(), LINE, seed=(0, x)), "the seed", 0, 2**128),
        (lambda x: Training(Tamer(), LINE, refresh=x), 'refresh, unless it is "episode",', 1, 4_000_000),
        (lambda x: grid(2, slip=x), "slip", 0, 1),
    ],
)
def test_a_setting_may_reach_its_limits_and_no_further(make, name, lowest, highest):
    make(lowest), make(highest)
    for beyond in lowest - 1, highest + 1:
        with pytest.raises(InputError, match=f"^{name} must .*{lowest:,}.* {highest:,}]?; got {beyond}$"):
            make(beyond)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: Tamer(alpha=[0, 1]), "alpha must lie in [0, 1]; got [0, 1]"),
        (lambda: Tamer(initial=np.inf), "initial must lie in [-1e+100, 1e+100]"),
        (lambda: TLearning(bonus=-1), "bonus must lie in [0, 1e+100]"),
        (lambda: grid(1), "the size of the grid must be a whole number from 2 to 300;"),
        (lambda: Training(Tamer(), LINE, runs=1.5), "runs must be a whole number from 1 to 10,000,000;"),
        (lambda: Training(Tamer(), LINE, judged="both"), 'judged must be "behaviour" or "policy"'),
        (lambda: Training(Tamer(), LINE, np.ones((2, 3, 1))), "the feedback has shape (2, 3, 1), for 1 runs"),
        (
            lambda: Training(Tamer(), LINE).run_steps(0),
            f"the number of steps must be a whole number from 1 to {10**15:,};",
        ),
        (lambda: Training(Tamer(), LINE, "advantage", refresh="episode").run_steps(1), "to train by steps, give `ref"),
        (lambda: Training(ECoach(start=Softmax(np.zeros((2, 3, 1)))), LINE), "an agent starts from one softmax"),
        (lambda: Training(FeatureTamer(features=np.ones((4, 0))), LINE), "features must be [4, D]"),
        (lambda: Training(FeatureTamer(features=np.ones(4)), LINE), "features must be [4, D]"),
        (lambda: Training(FeatureTamer(features="four"), LINE), "features must be finite numbers"),
        (lambda: episode_update(ECoach(), [[1], [2]], [1], 1), "scores must be [steps, D] and feedback [steps]"),
        (lambda: episode_update(ECoach(), "x", [1], 1), "scores must be finite numbers"),
        (lambda: episode_update(ECoach(), [[1]], "x", 1), "feedback must be finite numbers"),
        (lambda: sampled_update(ECoach(), BANDIT, EVEN, episodes=1), "episodes must be a whole number from 2 "),
        (lambda: sampled_update(ECoach(), BANDIT, EVEN, error_rate=0), "the error rate must lie between 0 and 1"),
        (lambda: sampled_update(ECoach(), BANDIT, EVEN, error_rate=1), "the error rate must lie between 0 and 1"),
    ],
)
def test_bad_input(call, message):
    with pytest.raises(InputError, match="^" + re.escape(message)):
        call()


def test_the_agents_of_the_papers_by_name():
    assert {"e-coach": ECoach, "coach": Coach, "reinforce": Reinforce} == package.GRADIENT_AGENTS
    assert [kind().frozen for kind in (ECoach, Coach, Reinforce)] == [False, False, True]


@pytest.mark.parametrize("kind", [ECoach, Coach, Reinforce, QLearning, Tamer, FeatureTamer, TLearning])
def test_an_agent_is_immutable_compares_by_identity_and_takes_its_settings_by_name(kind):
    with pytest.raises(AttributeError, match="cannot assign"):
        kind().rule = None
    assert len({kind(), kind()}) == 2
    assert {each.kind for each in signature(kind).parameters.values()} == {Parameter.KEYWORD_ONLY}


@pytest.mark.parametrize("feedback", ["reward", "advantage"])
def test_a_monte_carlo_estimate_is_immutable_and_follows_its_seed(feedback, monkeypatch):
    monkeypatch.setattr(sampled, "BLOCK_ENTRIES", 40)
    case = ECoach(), from_rows([("s0", "a", "s0", 1, 1), ("s0", "b", "end", 1, 3)], 0.5), EVEN, feedback, 6
    default, same, other = (sampled_update(*case, episodes=20, **seed) for seed in ({}, {"seed": 0}, {"seed": 1}))
    assert default.mean.tolist() == same.mean.tolist() != other.mean.tolist()
    assert len({default, same}) == 2
    assert default.mean.tolist() != sampled_update(*case, episodes=10).mean.tolist()  # Its two blocks differ.
    with pytest.raises(AttributeError, match="cannot assign"):
        default.mean = None


def test_monte_carlo_freezes_theta_within_an_episode():
    case = ECoach(), from_rows([("s0", "a", "s0", 1, 4), ("s0", "b", "s0", 1, -2)], 0.9), EVEN, "reward", 3
    assert sampled_update(*case, episodes=1000).covers(package.expected_update(*case))
