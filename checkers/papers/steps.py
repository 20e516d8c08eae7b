"""Driving a table agent's own rule through a deterministic MDP, in the MDP's number type."""

from collections.abc import Iterator

import numpy as np

from ...models import MDP, Array
from ...models.agents.base import Rule


def deterministic_steps(mdp: MDP) -> Iterator[tuple[int, int, int, bool]]:
    """State, action, successor and whether it ends, for each available pair."""
    o = mdp.outcomes
    for pair, successor, ends in zip(o.pair.tolist(), o.successor.tolist(), o.ends.tolist()):
        yield *divmod(pair, mdp.n_actions), successor, ends


def swept(rule: Rule, mdp: MDP, table: Array, feedback: Array) -> Array:
    """The table after one step at α = 1 from every pair at once."""
    result = table.copy()
    for s, a, successor, ends in deterministic_steps(mdp):
        own = np.where(mdp.available, table, -np.inf)
        rule(own, s, a, feedback[s, a], successor, ends, mdp.gamma, 1)
        result[s, a] = own[s, a]
    return result
