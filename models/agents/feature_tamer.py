"""TAMER with the model of E-COACH's Algorithms 3 to 5: the feedback for a move is predicted as w·(φ(s') − φ(s)).

Algorithm 5 looks one step ahead in a deterministic task. Here it takes the mean of φ(s'), which is the same there.
"""

from collections.abc import Callable
from copy import deepcopy
from dataclasses import dataclass
from functools import cache
from typing import NamedTuple

import numpy as np

from ..arithmetic import FLOATS, Array, Scalar, numeric, zeros
from ..errors import InputError
from ..mdp import MDP
from .base import Callbacks, Rule, Schedule, StepSized, Transition, allocate, as_float, step_size
from .feedback import ArrayInput
from .greedy import GreedyAgent, epsilon_greedy, value_tables


def predicted(w: Array, before: Array, after: Array) -> Scalar:
    total = 0 * w[0]
    for i in range(len(w)):
        total += w[i] * (after[i] - before[i])
    return total


def feature_tamer_rule(w: Array, before: Array, after: Array, f: Scalar, alpha: Scalar) -> None:
    """w ← w + α (f − w·Δφ) Δφ, with Δφ = after − before (Algorithm 4). Algorithm 3 calls it only where f ≠ 0."""
    if f != 0:
        error = f - predicted(w, before, after)
        for i in range(len(w)):
            w[i] += alpha * error * (after[i] - before[i])


def mean_next_features(mdp: MDP, features: Array) -> Array:
    """E[φ(s') | s, a] as [S, A, D], from the features [S + terminals, D]."""
    o = mdp.outcomes
    means = zeros((mdp.rewards.size, features.shape[1]), features)
    for pair, successor, probability in zip(o.pair, o.successor, o.probability):
        means[pair] += probability * features[successor]
    return means.reshape(*mdp.rewards.shape, -1)


class Weights(NamedTuple):
    w: Array  # [runs, D]
    updates: Array
    predictions: Array  # [runs, A], at the state in which it last acted.
    features: Array
    ahead: Array  # [S, A, D]: the mean features of the successor.
    barred: Array  # [S, A]: 0, or −∞ for an action that is not available.
    epsilon: float
    schedule: Schedule


@dataclass(frozen=True, kw_only=True, eq=False)
class FeatureTamer(StepSized, GreedyAgent):
    """`features` has a row for each state and then for each of `mdp.terminals`. It is one-hot by default.

    The listing never explores, which is `epsilon=0`. The step size anneals by the step.
    """

    rule: Rule = feature_tamer_rule
    features: ArrayInput | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        object.__setattr__(self, "features", deepcopy(self.features))

    def memory(self, mdp: MDP, runs: int, steps: int) -> Weights:
        places = mdp.n_states + len(mdp.terminals)
        if self.features is None:
            allocate(*mdp.rewards.shape, places)  # Refuses a look-ahead table that is too large.
        features = np.eye(places) if self.features is None else numeric(self.features, "features", FLOATS).copy()
        if features.ndim != 2 or len(features) != places or not features.size:
            raise InputError(f"features must be [{places}, D], for the states and terminals; got {features.shape}")
        return Weights(
            allocate(runs, features.shape[1]),
            np.zeros(runs, np.int64),
            np.zeros((runs, mdp.n_actions)),
            features,
            mean_next_features(mdp, features),
            value_tables(mdp, 1)[0],
            as_float(self.epsilon),
            self.schedule,
        )

    def callbacks(self) -> Callbacks:
        return Callbacks(_act, _learner(self.rule))

    def values(self, memory: Weights, exploring: bool) -> Array:
        """The predicted feedback, w·(E[φ(s') | s, a] − φ(s))."""
        moves = memory.ahead - memory.features[: len(memory.ahead), None]
        return np.einsum("kd,sad->ksa", memory.w, moves) + memory.barred


def _act(m: Weights, k: int, state: int, u: float) -> int:
    for a in range(m.predictions.shape[1]):
        m.predictions[k, a] = m.barred[state, a] + predicted(m.w[k], m.features[state], m.ahead[state, a])
    return epsilon_greedy(m.predictions[k], m.epsilon, u)


@cache
def _learner(rule: Rule) -> Callable[[Weights, int, Transition], None]:
    def learn(m: Weights, k: int, x: Transition) -> None:
        rule(m.w[k], m.features[x.state], m.features[x.successor], x.feedback, step_size(m.schedule, m.updates[k]))
        m.updates[k] += 1

    return learn
