"""Each agent's own `act` and `learn`, step by step, against its listing written out in NumPy."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

from mdpcheck.models import Softmax, from_rows
from mdpcheck.models.agents import Coach, ECoach, FeatureTamer, QLearning, Reinforce, Tamer, TLearning
from mdpcheck.models.agents.base import Transition

GAMMA, RUN = 0.8, 1  # Of two runs, only the second learns.
ROWS = [
    ("s0", "a", "s0", "1/4"), ("s0", "a", "s1", "3/4"), ("s0", "b", "s1"), ("s0", "c", "end"),
    ("s1", "a", "s0"), ("s1", "c", "s1", "1/2"), ("s1", "c", "end", "1/2"),
]  # fmt: skip
MDP = from_rows(ROWS, GAMMA, exact=False)
EPISODES = [  # (state, action, feedback, successor). The second is cut off, and the others end.
    [(0, 0, 2.0, 1), (1, 0, -1.0, 0), (0, 1, 0.0, 1), (1, 2, 3.0, 2)],
    [(0, 0, 1.0, 0), (0, 0, 4.0, 1), (1, 2, 0.5, 1)],
    [(0, 0, -2.0, 1), (1, 0, 1.0, 0), (0, 2, 5.0, 2)],
]
STEPS = [
    Transition(*move, move[3] == 2, t, GAMMA**t, number, t == len(episode) - 1)
    for number, episode in enumerate(EPISODES)
    for t, move in enumerate(episode)
]
SCHEDULE = {"alpha": 0.5, "anneal": 0.75, "delay": 2}


def alpha(n):
    return 0.5 / (1 + n / 2) ** 0.75


def after_the_steps(agent, table=None):
    memory, (act, learn, resume) = agent.memory(MDP, 2, 4), agent.callbacks()
    if table is not None:
        agent.told(memory, np.stack([table, table]))
        resume(memory, RUN)
    untouched = memory[0][0].copy()
    for step in STEPS:
        act(memory, RUN, step.state, 0.5)
        learn(memory, RUN, step)
    assert (memory[0][0] == untouched).all()
    return memory


def assert_acts_as_it_reports(agent, memory):
    act, draws = agent.callbacks().act, (np.arange(120) + 0.5) / 120
    for state, chances in enumerate(agent.policy(memory, MDP, True)[RUN]):
        shares = np.bincount([act(memory, RUN, state, u) for u in draws], minlength=3) / len(draws)
        assert_allclose(shares, chances, atol=0.015)
        assert chances[act(memory, RUN, state, 0.0)] > 0


@pytest.mark.parametrize("frozen", [False, True])
@pytest.mark.parametrize("shared", [False, True])
@pytest.mark.parametrize("kind", [ECoach, Coach, Reinforce])
def test_the_gradient_agents(kind, shared, frozen):
    features = np.sin(np.arange(12)).reshape(2, 3, 2) if shared else np.eye(6).reshape(2, 3, 6)
    prior, theta = np.array([[0.2, 0.3, 0.5], [0.6, 0, 0.4]]), np.cos(np.arange(features.shape[-1]))
    start = Softmax(theta, features, prior) if shared else Softmax(theta.reshape(2, 3), None, prior)
    agent = kind(start=start, frozen=frozen, lam=0.6, **SCHEDULE)
    for number, episode in enumerate(EPISODES):
        trace, first = 0, theta
        for t, (s, a, f, _) in enumerate(episode):
            weights = prior[s] * np.exp(features[s] @ (first if frozen else theta))
            score = features[s, a] - weights @ features[s] / weights.sum()
            trace = (0.6 if kind is Coach else 1) * trace + score
            to_come = sum(GAMMA**k * later[2] for k, later in enumerate(episode[t:]))
            move = {ECoach: GAMMA**t * f * trace, Coach: f * trace, Reinforce: GAMMA**t * to_come * score}[kind]
            theta = theta + alpha(number) * move
    memory = after_the_steps(agent)
    assert_allclose(memory.theta[RUN], theta)
    assert_acts_as_it_reports(agent, memory)


def test_a_softmax_agent_acts_at_logits_whose_exponential_overflows():
    agent = ECoach(start=Softmax(np.array([[1000, 1001, 999], [-1000, 0, -1001]])))
    assert_acts_as_it_reports(agent, agent.memory(MDP, 2, 4))


@pytest.mark.parametrize("kind", [QLearning, Tamer])
def test_the_table_agents(kind):
    agent, visits = kind(initial=0.25, epsilon=0.3, **SCHEDULE), np.zeros((2, 3))
    q = np.where(MDP.available, 0.25, -np.inf)
    for s, a, f, successor, ends, *_ in STEPS:
        target = f + GAMMA * q[successor].max() if kind is QLearning and not ends else f
        if kind is QLearning or f:
            q[s, a] = (1 - alpha(visits[s, a])) * q[s, a] + alpha(visits[s, a]) * target
        visits[s, a] += 1
    memory = after_the_steps(agent)
    assert_allclose(memory.q[RUN], q)
    assert (agent.policy(memory, MDP, False)[RUN] == np.eye(3)[q.argmax(1)]).all()
    assert_acts_as_it_reports(agent, memory)


@pytest.mark.parametrize("values", [[0, 0, 0], [1, 0, 1], [0, 2, 2], [3, 1, 1], [-1, -3, -2], [0, 0, 5]])
@pytest.mark.parametrize("epsilon", [0, 0.4, 1])
def test_greedy_agents_split_ties(values, epsilon):
    agent = Tamer(epsilon=epsilon)
    memory = agent.memory(MDP, 2, 4)
    memory.q[RUN] += values
    assert_acts_as_it_reports(agent, memory)


@pytest.mark.parametrize("given", [None, [[1, 0.5], [-1, 2], [0, 3]]])
def test_tamer_with_features(given):
    agent, features = FeatureTamer(features=given, **SCHEDULE), np.eye(3) if given is None else np.array(given)
    w = np.zeros(features.shape[1])
    for n, (s, _, f, successor, *_) in enumerate(STEPS):
        change = features[successor] - features[s]
        w = w + (f != 0) * alpha(n) * (f - w @ change) * change
    memory = after_the_steps(agent)
    ahead = MDP.transitions @ features[:2] + MDP.ends[..., None] * features[2]
    assert_allclose(memory.w[RUN], w)
    predicted = np.where(MDP.available, (ahead - features[:2, None]) @ w, -np.inf)
    assert_allclose(agent.values(memory, False)[RUN], predicted)
    assert_acts_as_it_reports(agent, memory)


def swept(q, model, rewards, near, sweeps):
    for _ in range(sweeps):
        backed_up = model[..., 2] * rewards + (model[..., :2] * near * (rewards[..., None] + GAMMA * q.max(1))).sum(-1)
        q = np.where(MDP.available, backed_up, -np.inf)
    return q


@pytest.mark.parametrize(
    "options",
    [
        {"sweeps": None},
        {"sweeps": 2, "period": 3, "beta": 0.25},
        {"sweeps": 1, "beta": 0, "locality": lambda s: [1] if s else [1, 0, 1]},
        {"sweeps": 1, "batch": 2, "learns_reward": True},
        {"sweeps": 3, "learns_reward": True, "beta": 0.5},
        {"sweeps": 1, "bonus": 6, "epsilon": 0},
    ],
)
def test_t_learning(options):
    agent, table = TLearning(**options), np.array([[1, -1, 0.5], [2, 0, -3]])
    sweeps, near = agent.sweeps or 120, np.array([[[1, 1]], [[agent.locality is None, 1]]])
    model, errors, seen = np.eye(2, 3)[:, None] * MDP.available[..., None], {}, {}
    rewards, visits = table * (not agent.learns_reward), np.zeros((2, 3))
    q = curious = np.where(MDP.available, 0, -np.inf)
    for n, step in enumerate([None, *STEPS]):
        if step:
            pair = step.state, step.action
            visits[pair] += 1
            seen.setdefault(pair, []).append([*np.eye(3)[step.successor], step.feedback])
            if len(seen[pair]) == agent.batch:
                *row, paid = np.mean(seen.pop(pair), 0)
                beta = 1 - agent.batch / visits[pair] if agent.beta is None else agent.beta
                errors[pair] = abs(model[pair] - row).sum() / 2
                model[pair] += (1 - beta) * (row - model[pair])
                rewards[pair] += agent.learns_reward * (1 - beta) * (paid - rewards[pair])
        if n % agent.period == 0:
            q = swept(q, model, rewards, near, sweeps)
            curious = swept(curious, model, rewards + agent.bonus * np.sqrt(np.log(2 + n) / (1 + visits)), near, sweeps)
    memory = after_the_steps(agent, table)
    truth = np.dstack([MDP.transitions, MDP.ends])
    assert_allclose(memory.model[RUN], model, atol=1e-15)
    assert_allclose(agent.values(memory, False)[RUN], q, atol=1e-8)
    assert_allclose(agent.values(memory, True)[RUN], curious, atol=1e-8)
    assert_allclose(agent.tracked_error(memory), [0, np.mean(list(errors.values()))])
    assert agent.true_error(memory, MDP)[RUN] == pytest.approx(abs(model - truth).sum(-1).max() / 2)
    assert_acts_as_it_reports(agent, memory)
