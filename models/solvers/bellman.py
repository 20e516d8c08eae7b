"""The Bellman equations of a policy, for ever or over a horizon, solved in the MDP's own arithmetic.

    q = r + γ P v        v = Σ_a π q        d = μ + γ P_πᵀ d,   so that   d(s) = Σ_t γ^t Pr(s_t = s)

Policies here are already checked. `rewards` stands in for the MDP's own, so that `rounding` can put their sizes.
"""

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from ..arithmetic import Array, Scalar, row_sums
from ..arithmetic.arrays import filled
from ..arithmetic.protocol import Evaluation
from ..errors import InputError, Undefined
from ..mdp import MDP
from ..stand_ins import accepts_stand_ins
from ..storage import frozen
from .endless import name_on_loop, settled_states

MAX_HORIZON = 100_000


def checked_horizon(horizon: Any) -> int:
    if not isinstance(horizon, int | np.integer) or not 1 <= horizon <= MAX_HORIZON:
        raise InputError(f"the horizon must be a whole number from 1 to {MAX_HORIZON:,}; got {horizon}")
    return int(horizon)


@accepts_stand_ins
def backup(mdp: MDP, v: Array) -> Array:
    """q = r + γ P v"""
    if (v := np.asarray(v)).shape[-1:] != (mdp.n_states,):
        raise InputError(f"v has shape {v.shape}, but this MDP has {mdp.n_states} states")
    mdp = mdp.holding(v)
    return mdp.matrix.backup(mdp.gamma, mdp.rewards, v if mdp.arithmetic.rounds else mdp.arithmetic.array(v))


class Recursion:
    """x ↦ constant + γ M x, for step after step of a horizon. `affine` computes it from γ, the constant and x.

    Exact numbers lengthen at each step, and to add two long fractions takes far longer than to add whole numbers. So
    the results are kept multiplied by a common `scale`, which leaves their denominators short.
    """

    def __init__(self, mdp: MDP, constant: Array, affine: Callable[[Scalar, Array, Array], Array]) -> None:
        self.mdp, self.constant, self.affine = mdp, constant, affine
        self.scale: Scalar = 1

    def step(self, x: Array) -> Array:
        """x has the scale of the last result."""
        if factor := self.mdp.arithmetic.long_denominator(x):
            x, self.constant, self.scale = factor * x, factor * self.constant, factor * self.scale
        return self.affine(self.mdp.gamma, self.constant, x)

    def unscaled(self, x: Array) -> Array:
        return x if self.scale == 1 else x / self.scale


def stopped_where_settled(mdp: MDP, policy: Array, rewards: Array) -> Array:
    """At γ = 1, the policy with its rows cleared where it loops for ever at no pay. No value changes."""
    return policy if mdp.gamma < 1 else policy * ~settled_states(mdp, policy, rewards)[..., None]


def bellman_solution(mdp: MDP, policy: Array, rewards: Array, visits: bool) -> tuple[Array, Array, Array]:
    """v, q and, if asked, d. Where the policy settles, d counts only the arrival."""
    if policy.ndim < rewards.ndim:
        policy = np.broadcast_to(policy, rewards.shape).copy()
    return solved(mdp, mdp.gamma, stopped_where_settled(mdp, policy, rewards), rewards, mdp.start, visits)


def solved(
    mdp: MDP, gamma: Scalar, policy: Array, rewards: Array, start: Array, visits: bool
) -> tuple[Array, Array, Array]:
    """v, q and d on the MDP's transitions. A row of zeros in the policy stops there, and each path must stop or end."""
    shape = policy.shape
    # As policy iteration passes them. Each other mix of read-only and writable arrays would be compiled anew.
    flat = (policy if policy.flags.writeable else policy.copy()).reshape(-1, *shape[-2:])
    rewards, start = _read_only(rewards), _read_only(start)
    v, q = np.empty(flat.shape[:2], flat.dtype), np.empty(flat.shape, flat.dtype)
    d = np.empty((len(flat), shape[-2] * visits), flat.dtype)
    mdp.matrix.evaluate(gamma, rewards, start, flat, Evaluation(v, q, d, filled(len(flat), True, bool)))
    return v.reshape(shape[:-1]), q.reshape(shape), d.reshape(shape[:-1]) if visits else d


def _read_only(x: Array) -> Array:
    return frozen(x.view()) if x.flags.writeable else x


def policy_values(mdp: MDP, policy: Array, rewards: Array, horizon: int | None) -> tuple[Array, Array]:
    """v and q."""
    if horizon is None:
        return bellman_solution(mdp, policy, rewards, visits=False)[:2]
    backups, v = Recursion(mdp, rewards, mdp.matrix.backup), mdp.arithmetic.zeros(policy.shape[:-1])
    for _ in range(checked_horizon(horizon)):
        v = row_sums(policy * (q := backups.step(v)))
    return backups.unscaled(v), backups.unscaled(q)


def visitation(mdp: MDP, policy: Array, horizon: int | None = None) -> Array:
    """d, which does not depend on the rewards."""
    if horizon is not None:
        visits = Recursion(
            mdp, mdp.start, lambda gamma, start, d: start + gamma * mdp.matrix.push(d[..., None] * policy)
        )
        d = mdp.start + mdp.arithmetic.zeros(policy.shape[:-1])
        for _ in range(checked_horizon(horizon) - 1):
            d = visits.step(d)
        return visits.unscaled(d)
    unpaid = mdp.arithmetic.zeros(mdp.rewards.shape)
    d = bellman_solution(mdp, policy, unpaid, visits=True)[2]
    if mdp.gamma == 1 and (reached := (endless := settled_states(mdp, policy, unpaid)) & (d > 0)).any():
        loop = name_on_loop(mdp, policy > 0, endless & reached.any(-1, keepdims=True))
        raise Undefined(f"the undiscounted visits are infinite: the episode never ends from {loop}. Give a horizon.")
    return d


def truncated_action_values(mdp: MDP, policy: Array, rewards: Array) -> Iterator[Array]:
    """Q_1, Q_2, …: the mean discounted reward over the next 1, 2, … steps."""
    v = mdp.arithmetic.zeros(policy.shape[:-1])
    while True:
        yield (q := mdp.matrix.backup(mdp.gamma, rewards, v))
        v = row_sums(policy * q)


def discounted_occupancies(mdp: MDP, policy: Array) -> Iterator[Array]:
    """γ^t Pr(s_t = s) for t = 0, 1, …"""
    p_t = mdp.start + mdp.arithmetic.zeros(policy.shape[:-1])
    while True:
        yield p_t
        p_t = mdp.gamma * mdp.matrix.push(p_t[..., None] * policy)
