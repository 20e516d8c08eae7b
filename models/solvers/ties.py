"""Which actions tie in floats, and whether a gap too small to see could matter.

A policy that is within ε of greedy at every step loses at most ε times the number of steps, and at γ = 1 that number
has no bound. For example, waiting for a reward of 1 that comes with chance 1e-17 ties, in floats, with taking 1/2 now.
"""

import numpy as np

from ..arithmetic import Array
from ..errors import Undefined
from ..mdp import MDP
from . import rounding
from .bellman import backup
from .endless import end_component_actions
from .objectives import objective_of
from .policy_iteration import policy_iteration
from .rounding import mean_over_actions, tie_tolerance


def tied_actions(mdp: MDP, v: Array, q: Array, policy: Array, horizon: int | None) -> tuple[Array, Array]:
    """[..., S, A]: the actions within rounding of the best, and the sizes of q."""
    if horizon and rounding.can_cancel(mdp):
        sizes = np.broadcast_to(_sizes_over_horizon(mdp, horizon), q.shape)
    else:
        sizes = rounding.sizes_of(mdp, policy, q)
    near = v[..., None] - q <= tie_tolerance(mdp, horizon) * np.maximum(sizes, mean_over_actions(policy, sizes))
    return near | (policy > 0), sizes


def _sizes_over_horizon(mdp: MDP, horizon: int) -> Array:
    """The sizes of backward induction's last q. A maximum takes on the rounding of any action that comes near it."""
    v, of_v, error = np.zeros(mdp.start.shape), np.zeros(mdp.start.shape), rounding.relative_error(mdp, horizon)
    for _ in range(horizon):
        q = np.where(mdp.available, backup(mdp, v), -np.inf)
        of_q = mdp.storage.reward_sizes + mdp.gamma * mdp.matrix.expect(of_v)
        v = q.max(-1)
        of_v = (of_q - (v[..., None] - q) / error).max(-1)
    return of_q


def is_conclusive(mdp: MDP, v: Array, q: Array, policy: Array, ties: Array, sizes: Array, horizon: int | None) -> Array:
    """For each of B cases: whether v and q have nine digits, which no choice among the ties could change."""
    v, own = v[..., None], mean_over_actions(policy, sizes)
    q = np.where(mdp.available, q, 0)
    accurate = rounding.is_accurate(mdp, v, own, horizon) & rounding.is_accurate(mdp, q, sizes, horizon)
    # What one step with a tied action in place of the chosen one could gain or lose.
    stakes = np.where(ties & (policy == 0), v - q + rounding.gap_error(mdp) * (sizes + own), 0)
    share = np.where(stakes > 0, stakes / own, 0).max((1, 2), keepdims=True)
    steps, allowed = 1 if horizon else rounding.most_steps(mdp.gamma, None), rounding.allowed_error(mdp, v, own)
    harmless = ((share == 0) | (share * steps * own <= allowed)).all((1, 2))
    for b in np.flatnonzero(accurate & ~harmless & (horizon is None)).tolist():
        one, choice = rounding.select(mdp, (b,)), policy[b].argmax(-1)
        at_stake = np.where(_cannot_matter(one, v[b, :, 0], choice, ties[b], own[b, :, 0]), 0, stakes[b])
        harmless[b] = _adds_up_to_less(one, np.where(ties[b], at_stake, q[b] - v[b]), choice, allowed[b, :, 0])
    return accurate & harmless


def _cannot_matter(mdp: MDP, v: Array, choice: Array, ties: Array, sizes: Array) -> Array:
    """[S, A]: copies of the chosen action, and at γ = 1 free moves around a set of states that have one value."""
    state, action = np.nonzero(ties)
    rival, chosen = state * mdp.n_actions + action, state * mdp.n_actions + choice[state]
    same = abs(mdp.matrix.rows[rival] - mdp.matrix.rows[chosen]).sum(1) == 0
    for table in mdp.rewards, mdp.ends:
        same &= table.flat[rival] == table.flat[chosen]
    idle = np.zeros(ties.shape, bool)
    if mdp.gamma == 1:
        pair, successor, _ = mdp.storage.edges
        source = pair // mdp.n_actions
        level = ties & (mdp.rewards == 0)
        level.flat[pair[abs(v[successor] - v[source]) > tie_tolerance(mdp) * sizes[source]]] = False
        idle = end_component_actions(mdp, level)
    idle.flat[rival[same]] = True
    return idle


def _adds_up_to_less(mdp: MDP, gains: Array, choice: Array, allowed: Array) -> bool:
    """Whether no policy can collect more than `allowed` of these gains over the `choice`, from any state."""
    try:
        return bool((policy_iteration(objective_of(mdp.replace(rewards=gains), choice)).v[0] <= allowed).all())
    except Undefined:  # They can be collected for ever.
        return False
