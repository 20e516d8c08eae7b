"""Policy iteration and backward induction (Puterman, 1994, §6.4 and §4.5), for a batch of MDPs at once.

An action is changed only for one that is better by more than rounding. That ends the iteration among ties, and at
γ = 1 it keeps the policy away from tied actions that loop for ever.
"""

from contextlib import suppress
from itertools import count
from typing import NamedTuple

import numpy as np

from . import rounding
from .arrays import Array, frozen, zeros
from .bellman import policy_values, stopped_where_settled
from .compiled import kernel
from .discounts import stopping_chance
from .errors import Undefined
from .mdp import MDP
from .primitives import backup, evaluate_into, expect, is_small
from .undiscounted import safe_actions

TIE = 1e-12  # Float values this near, relative to their size, count as tied.
PATIENCE = 10  # Rounds. After them, rounding may be what keeps changing the policy, so true sizes are computed.
MAX_ROUNDS = 10_000  # In floats. A case that is still changing then is left for exact arithmetic.


class Iterate(NamedTuple):
    """A deterministic policy for each of B MDPs, with its values. The steps change these arrays in place."""

    choice: Array  # [B, S]: the action taken, or −1 before there is one.
    policy: Array  # [B, S, A]: the same, as probabilities.
    v: Array
    q: Array
    active: Array  # [B]: the MDPs whose policy has just changed. The steps skip the others.


def policy_iteration(mdp: MDP, first_choice: Array | None = None) -> Iterate:
    """Evaluate the policy, improve it, and stop when it no longer changes."""
    current = _first_policy(mdp, first_choice)
    for rounds in count():
        _evaluate(mdp, current)
        sizes = _sizes(mdp, current) if rounds >= PATIENCE or mdp.gamma == 1 else None
        if not _improve(mdp, current, sizes):
            break
        if rounds == MAX_ROUNDS and not mdp.is_exact:
            current.v[current.active] = np.nan
            break
        _look_ahead(mdp, current, sizes)
    return current


def backward_induction(mdp: MDP, horizon: int) -> Iterate:
    """V_0 = 0 and V_{k+1} = max_a (r + γ P V_k). The policy is that of the first step."""
    current = _blank(mdp)
    for _ in range(horizon):
        _sweep(mdp, current, None)
    return current


def sizes_over_horizon(mdp: MDP, horizon: int) -> Array:
    """The sizes of backward induction's last q. A maximum takes on the rounding of any action that comes near it."""
    v, of_v, error = np.zeros(mdp.start.shape), np.zeros(mdp.start.shape), rounding.relative_error(mdp, horizon)
    for _ in range(horizon):
        q, of_q = np.where(mdp.available, backup(mdp, v), -np.inf), mdp.reward_sizes + mdp.gamma * expect(mdp, of_v)
        v = q.max(-1)
        of_v = (of_q - (v[..., None] - q) / error).max(-1)
    return of_q


def tie_tolerance(mdp: MDP, horizon: int | None = None) -> float:
    """As γ nears 1 a small loss at every step adds up, so the tolerance falls, as far as rounding allows."""
    narrowed = TIE if horizon else min(TIE, 100 * TIE * stopping_chance(mdp.gamma))
    return max(narrowed, 4 * rounding.relative_error(mdp, horizon))


def _blank(mdp: MDP) -> Iterate:
    shape = mdp.rewards.size // (mdp.n_states * mdp.n_actions), mdp.n_states, mdp.n_actions
    policy, v, q = zeros(shape, mdp.rewards), zeros(shape[:2], mdp.rewards), np.empty(shape, mdp.rewards.dtype)
    return Iterate(np.full(shape[:2], -1, np.int32), policy, v, q, np.ones(shape[0], bool))


def _first_policy(mdp: MDP, choice: Array | None) -> Iterate:
    """An exact MDP starts from the policy found in floats, so it usually needs just one exact evaluation."""
    current = _blank(mdp)
    if choice is None and mdp.gamma == 1:
        choice = safe_actions(mdp)
    elif choice is None and mdp.is_exact:
        with suppress(Undefined, OverflowError):  # Then go on without a guess.
            choice = policy_iteration(mdp.rounded).choice
    if choice is None:
        _improve(mdp, current._replace(q=mdp.rewards.reshape(current.q.shape)), None)
        _look_ahead(mdp, current, None)
    else:
        current.choice[:] = choice.reshape(current.v.shape)
        current.policy.reshape(choice.size, -1)[np.arange(choice.size), choice.ravel()] = current.policy.flat[0] + 1
    return current


def _evaluate(mdp: MDP, current: Iterate) -> None:
    policy = current.policy
    if mdp.gamma == 1:
        policy = stopped_where_settled(mdp, policy.reshape(mdp.rewards.shape), mdp.rewards).reshape(policy.shape)
    no_visits = np.empty((len(policy), 0), policy.dtype)
    evaluate_into(mdp, mdp.rewards, policy, current.active, current.v, current.q, no_visits)


def _sizes(mdp: MDP, current: Iterate) -> Array | None:
    """The sizes of q, or None if they are simply |q|."""
    if mdp.is_exact or not rounding.can_cancel(mdp):
        return None
    return policy_values(mdp, current.policy.reshape(mdp.rewards.shape), mdp.reward_sizes, None)[1]


def _improve(mdp: MDP, current: Iterate, sizes: Array | None) -> bool:
    """Set v = max q and move to the greedy policy. Returns whether any MDP's policy changed."""
    q = frozen(current.q.view())  # Read-only like the rewards, so that one compiled loop takes either.
    sizes = q if sizes is None else frozen(sizes.reshape(q.shape))
    arrays = mdp.available.reshape(q.shape), current.policy, current.choice, current.v, current.active
    _take_best_actions.over_batch(q, sizes, *arrays, 0 if mdp.is_exact else tie_tolerance(mdp))
    return bool(np.count_nonzero(current.active))


def _sweep(mdp: MDP, current: Iterate, sizes: Array | None) -> bool:
    """One step of value iteration."""
    current.q[:] = backup(mdp, current.v.reshape(mdp.start.shape)).reshape(current.q.shape)
    current.active[:] = True
    return _improve(mdp, current, sizes)


def _look_ahead(mdp: MDP, current: Iterate, sizes: Array | None) -> None:
    """In a large float MDP a sweep costs far less than an evaluation, so sweep while the policy keeps changing."""
    if not (is_small(mdp) or mdp.is_exact):
        for _ in range(mdp.n_states if mdp.is_sparse else mdp.n_states // 8):
            if not _sweep(mdp, current, sizes):
                break
        current.active[:] = True


@kernel
def _take_best_actions(
    q: Array, sizes: Array, available: Array, policy: Array, choice: Array, v: Array, active: Array, tolerance: float
) -> None:
    cases, states, actions = q.shape
    for b in range(cases):
        if not active[b]:
            continue
        active[b] = False
        for s in range(states):
            top = -np.inf
            for a in range(actions):
                if available[b, s, a]:
                    top = max(top, q[b, s, a])
            best, before = 0, True  # Counting, since a branch here could not be predicted.
            for a in range(actions - 1):
                before &= not (available[b, s, a] & (q[b, s, a] == top))
                best += before
            v[b, s], old = top, choice[b, s]
            if old >= 0:
                if old == best or not top > q[b, s, old]:
                    continue
                if tolerance:
                    size = max(abs(top), abs(sizes[b, s, best]), abs(sizes[b, s, old]))
                    if not top - q[b, s, old] > tolerance * size:
                        continue
                policy[b, s, old] -= 1
            policy[b, s, best] += 1
            choice[b, s], active[b] = best, True
