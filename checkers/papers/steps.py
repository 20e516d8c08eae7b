"""Driving an agent's own rule through every pair of an MDP, in the MDP's number type."""

from collections.abc import Iterator

import numpy as np

from ...models import MDP, Array
from ...models.agents import TLearning
from ...models.agents.base import Rule
from ...models.agents.tlearning import localities, true_model
from ...models.arithmetic import zeros


def deterministic_steps(mdp: MDP) -> Iterator[tuple[int, int, int, bool]]:
    """State, action, successor and whether it ends, for each available pair."""
    o = mdp.outcomes
    for pair, successor, ends in zip(o.pair.tolist(), o.successor.tolist(), o.ends.tolist()):
        yield *divmod(pair, mdp.n_actions), successor, ends


def swept(rule: Rule, mdp: MDP, table: Array, feedback: Array) -> Array:
    """The table after one step at α = 1 from every pair at once, in a deterministic MDP."""
    result = table.copy()
    for s, a, successor, ends in deterministic_steps(mdp):
        own = np.where(mdp.available, table, -np.inf)
        rule(own, s, a, feedback[s, a], successor, ends, mdp.gamma, 1)
        result[s, a] = own[s, a]
    return result


def backed_up(mdp: MDP, q: Array, rewards: Array, near: Array | None = None) -> Array:
    """One sweep of T-Learning's own backup, with the MDP as its model."""
    q, near = q.copy(), localities(mdp.n_states) if near is None else near
    TLearning().backup(q, zeros(mdp.n_states, mdp.rewards), true_model(mdp), rewards, near, mdp.gamma)
    return q
