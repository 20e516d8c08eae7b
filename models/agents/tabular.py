"""Agents that keep one number for each state and action, and act ε-greedily on it (E-COACH §7).

Q-learning   Q(s, a) ← (1 − α) Q(s, a) + α (f + γ max Q(s', ·))
TAMER        H(s, a) ← (1 − α) H(s, a) + α f,   where f ≠ 0: Algorithm 3 takes 0 for silence
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from typing import NamedTuple

import numpy as np

from ..arithmetic import Array, Scalar
from ..compiled import is_own
from ..mdp import MDP
from .base import Callbacks, Rule, Schedule, StepSized, Transition, allocate, as_float, ranged, step_size
from .greedy import GreedyAgent, epsilon_greedy, largest, value_tables


def qlearning_rule(
    q: Array, s: int, a: int, f: Scalar, successor: int, ends: bool, gamma: Scalar, alpha: Scalar
) -> None:
    target = f if ends else f + gamma * largest(q[successor])
    q[s, a] += alpha * (target - q[s, a])


def tamer_rule(h: Array, s: int, a: int, f: Scalar, successor: int, ends: bool, gamma: Scalar, alpha: Scalar) -> None:
    if f != 0:
        h[s, a] += alpha * (f - h[s, a])


class QTable(NamedTuple):
    padded: Array  # [runs, S + terminals, A]: q, and then a row of zeros for each terminal state.
    visits: Array  # [runs, S, A]
    epsilon: float
    schedule: Schedule
    gamma: float

    @property
    def q(self) -> Array:
        """[runs, S, A]"""
        return self.padded[:, : self.visits.shape[1]]


@dataclass(frozen=True, kw_only=True, eq=False)
class TableAgent(StepSized, GreedyAgent):
    """The step size of each pair anneals by that pair's own visits."""

    alpha: Scalar = ranged(0.1, 0, 1)
    initial: Scalar = ranged(0, -1e100, 1e100)

    def memory(self, mdp: MDP, runs: int, steps: int) -> QTable:
        q = value_tables(mdp, runs, self.initial)
        padded = np.concatenate([q, allocate(runs, len(mdp.terminals), mdp.n_actions)], 1)
        return QTable(padded, np.zeros(q.shape, np.int64), as_float(self.epsilon), self.schedule, float(mdp.gamma))

    def callbacks(self) -> Callbacks:
        return Callbacks(_act, _learner(self.rule))

    def values(self, memory: QTable, exploring: bool) -> Array:
        return memory.q


@dataclass(frozen=True, kw_only=True, eq=False)
class QLearning(TableAgent):
    rule: Rule = qlearning_rule


@dataclass(frozen=True, kw_only=True, eq=False)
class Tamer(TableAgent):
    rule: Rule = tamer_rule


def _act(m: QTable, k: int, state: int, u: float) -> int:
    return epsilon_greedy(m.padded[k, state], m.epsilon, u)


@cache
def _learner(rule: Rule) -> Callable[[QTable, int, Transition], None]:
    may_look_past_endings = not is_own(rule)

    def learn(m: QTable, k: int, x: Transition) -> None:
        alpha = step_size(m.schedule, m.visits[k, x.state, x.action])
        m.visits[k, x.state, x.action] += 1
        successor = x.successor
        # Nothing follows an ending, even one that names a state or whose row the rule has written to.
        if may_look_past_endings and x.ends:
            successor = max(successor, m.visits.shape[1])
            for a in range(m.padded.shape[2]):
                m.padded[k, successor, a] = 0.0
        rule(m.padded[k], x.state, x.action, x.feedback, successor, x.ends, m.gamma, alpha)

    return learn
