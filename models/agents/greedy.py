"""ε-greedy behaviour. A table of values holds −∞ for an action that is not available."""

from typing import NamedTuple

import numpy as np

from ..arrays import Array, Number, row_sums
from ..mdp import MDP
from ..policies import uniform
from .base import as_float, tables


class Exploration(NamedTuple):
    chances: Array  # [S, A]: ε, spread over the available actions.
    greed: float  # 1 − ε


def exploration(mdp: MDP, epsilon: Number) -> Exploration:
    return Exploration(as_float(epsilon) * uniform(mdp), 1 - as_float(epsilon))


def value_tables(mdp: MDP, runs: int, initial: Number = 0) -> Array:
    return tables(runs, *mdp.rewards.shape) + np.where(mdp.available, as_float(initial), -np.inf)


def largest(values: Array) -> Number:
    top = values[0]
    for a in range(1, len(values)):
        top = max(top, values[a])
    return top


def epsilon_greedy(values: Array, explore: Exploration, state: int, out: Array) -> None:
    """Tied actions share the greedy chance. `out` may be `values` itself."""
    top, ties = largest(values), 0
    for a in range(len(out)):
        ties += values[a] == top
    share = explore.greed if ties == 1 else explore.greed / ties
    for a in range(len(out)):
        out[a] = explore.chances[state, a] + (share if values[a] == top else 0.0)


def greedy_over_ties(values: Array) -> Array:
    best = (values == values.max(-1, keepdims=True)).astype(float)
    return best / row_sums(best)[..., None]
