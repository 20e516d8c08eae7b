"""The value of a policy, for ever or over a horizon H.

q = r + γ P v        v = Σ_a π q        advantage = q − v
visitation d(s) = Σ_t γ^t Pr(s_t = s)   (unnormalised)
objective ρ = Σ_s start(s) v(s)
"""

from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property
from itertools import islice
from typing import Any

import numpy as np

from .arrays import Array, Number, like, row_sums, zeros
from .errors import InputError, Undefined
from .mdp import MDP, require_mdp
from .policies import Softmax, checked_policy
from .primitives import backup, evaluate_into, push
from .undiscounted import name_on_loop, settled_states

MAX_HORIZON = 100_000


def mean_over_start(mdp: MDP, v: Array) -> Number:
    return mdp.start @ v if v.ndim == 1 else row_sums(mdp.start * v)


@dataclass(frozen=True, eq=False)
class Values:
    """`q` and `advantage` are 0 for an action that is not available."""

    mdp: MDP = field(repr=False)
    policy: Array = field(repr=False)
    v: Array
    q: Array
    horizon: int | None = None

    @property
    def objective(self) -> Number:
        return mean_over_start(self.mdp, self.v)

    @property
    def advantage(self) -> Array:
        return (self.q - self.v[..., None]) * self.mdp.available

    @cached_property
    def visitation(self) -> Array:
        return visitation(self.mdp, self.policy, self.horizon)


def checked_horizon(horizon: Any) -> int:
    if not isinstance(horizon, int | np.integer) or not 1 <= horizon <= MAX_HORIZON:
        raise InputError(f"the horizon must be a whole number from 1 to {MAX_HORIZON:,}; got {horizon}")
    return int(horizon)


def in_common_type(mdp: MDP, policy: Any) -> MDP:
    """The MDP in floats, if the policy is a softmax that has no exact form."""
    irrational = require_mdp(mdp).is_exact and isinstance(policy, Softmax) and not policy.is_rational
    return mdp.to_float() if irrational else mdp


def evaluate(mdp: MDP, policy: Any, horizon: int | None = None) -> Values:
    """The values of a policy [..., S, A] or a `Softmax`; with a horizon, over that many steps.

    >>> from mdpcheck.models import figure2
    >>> evaluate(figure2("1/2"), [["1/2", "1/2"], [1, 0], [1, 0]]).objective
    19/2
    """
    mdp = in_common_type(mdp, policy)
    policy = checked_policy(mdp, policy)
    if horizon is None:
        v, q, _ = bellman_solution(mdp, policy, visits=False)
        return Values(mdp, policy, v, q)
    q = next(islice(truncated_action_values(mdp, policy), checked_horizon(horizon) - 1, None))
    return Values(mdp, policy, row_sums(policy * q), q, horizon)


def stopped_where_settled(mdp: MDP, policy: Array) -> Array:
    """At γ = 1, the policy with its rows cleared where it loops for ever at no pay. No value changes."""
    return policy if mdp.gamma < 1 else policy * ~settled_states(mdp, policy)[..., None]


def bellman_solution(mdp: MDP, policy: Array, visits: bool) -> tuple[Array, Array, Array]:
    """v, q and, if asked, d for a checked policy. Where the policy settles, d counts only the arrival."""
    if policy.ndim < mdp.rewards.ndim:
        policy = np.broadcast_to(policy, mdp.rewards.shape).copy()
    shape = policy.shape
    flat = stopped_where_settled(mdp, policy).reshape(-1, *shape[-2:])
    v, q = np.empty(flat.shape[:2], flat.dtype), np.empty(flat.shape, flat.dtype)
    d = np.empty((len(flat), shape[-2] * visits), flat.dtype)
    evaluate_into(mdp, flat, np.ones(len(flat), bool), v, q, d)
    return v.reshape(shape[:-1]), q.reshape(shape), d.reshape(shape[:-1]) if visits else d


def visitation(mdp: MDP, policy: Array, horizon: int | None = None) -> Array:
    """d for a checked policy. It does not depend on the rewards."""
    if horizon is not None:
        return np.asarray(sum(islice(discounted_occupancies(mdp, policy), checked_horizon(horizon))))
    if mdp.gamma < 1:
        return bellman_solution(mdp, policy, visits=True)[2]
    unpaid = mdp.replace(rewards=like(np.zeros(mdp.rewards.shape), mdp.rewards))
    d, endless = bellman_solution(unpaid, policy, visits=True)[2], settled_states(unpaid, policy)
    if (endless & (d > 0)).any():
        reached = endless & (endless & (d > 0)).any(-1, keepdims=True)
        raise Undefined(
            f"the undiscounted visits are infinite: the episode never ends from "
            f"{name_on_loop(mdp, policy > 0, reached)}. Give a horizon."
        )
    return d


def truncated_action_values(mdp: MDP, policy: Array) -> Iterator[Array]:
    """Q_1, Q_2, …: the mean discounted reward over the next 1, 2, … steps."""
    v = zeros(policy.shape[:-1], mdp.rewards)
    while True:
        yield (q := backup(mdp, v))
        v = row_sums(policy * q)


def discounted_occupancies(mdp: MDP, policy: Array) -> Iterator[Array]:
    """γ^t Pr(s_t = s) for t = 0, 1, …"""
    p_t = mdp.start + zeros(policy.shape[:-1], mdp.rewards)
    while True:
        yield p_t
        p_t = mdp.gamma * push(mdp, p_t[..., None] * policy)
