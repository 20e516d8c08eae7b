"""A policy over two actions with one parameter for all states: p is the chance of the first action."""

import numpy as np

from ...models import MDP, Array, Softmax
from ...models.arithmetic import Scalar, like


def coin(mdp: MDP, p: Scalar) -> Array:
    """A state that offers one action takes it."""
    p = like(p, mdp.rewards)[()]
    return like(np.where(mdp.available.all(-1, keepdims=True), np.array([p, 1 - p]), mdp.available), mdp.rewards)


def logistic(mdp: MDP, p: Scalar = "1/2") -> Softmax:
    """p = 1/(1 + e^−θ), at that p."""
    return Softmax.at(coin(mdp, p), np.tile([[1], [0]], (mdp.n_states, 1, 1)))
