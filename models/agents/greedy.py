"""ε-greedy behaviour, with ties broken at random. A table of values holds −∞ for an action that is not available."""

from abc import abstractmethod
from dataclasses import dataclass

import numpy as np

from ..arithmetic import Array, Scalar, row_sums
from ..mdp import MDP
from ..policies import uniform
from .base import Agent, Memory, allocate, as_float, ranged

LOWEST = float(np.finfo(float).min)  # Every available action's value reaches this.


@dataclass(frozen=True, kw_only=True, eq=False)
class GreedyAgent(Agent):
    epsilon: Scalar = ranged(0.1, 0, 1)

    @abstractmethod
    def values(self, memory: Memory, exploring: bool) -> Array:
        """[runs, S, A]: what it is greedy for."""

    def policy(self, memory: Memory, mdp: MDP, exploring: bool) -> Array:
        values = self.values(memory, exploring)
        best = (values == values.max(-1, keepdims=True)).astype(float)
        epsilon = as_float(self.epsilon) * exploring
        return epsilon * uniform(mdp) + (1 - epsilon) * best / row_sums(best)[..., None]


def value_tables(mdp: MDP, runs: int, initial: Scalar = 0) -> Array:
    return allocate(runs, *mdp.rewards.shape) + np.where(mdp.available, as_float(initial), -np.inf)


def largest(values: Array) -> Scalar:
    top = values[0]
    for a in range(1, len(values)):
        top = max(top, values[a])
    return top


def epsilon_greedy(values: Array, epsilon: float, u: float) -> int:
    """One uniform number u decides whether to explore and then, stretched over [0, 1) again, which action to take."""
    if u < epsilon:
        return _one_from(values, LOWEST, u / epsilon)
    top, second = values[0], -np.inf
    for a in range(1, len(values)):
        top, second = max(top, values[a]), max(second, min(top, values[a]))
    if second < top:
        for a in range(len(values)):  # A search that branches lets the processor guess, and run ahead.
            if values[a] == top:
                return a
    return _one_from(values, top, (u - epsilon) / (1 - epsilon))


def _one_from(values: Array, bar: float, u: float) -> int:
    """One of the actions whose value reaches the bar, each as likely."""
    count = 0
    for a in range(len(values)):
        count += values[a] >= bar
    skip = min(int(u * count), count - 1)
    for a in range(len(values)):
        skip -= values[a] >= bar
        if skip < 0:
            return a
    return 0
