"""Whether a float result has nine digits.

The float solvers never subtract probabilities, so only rewards can cancel. A value's rounding error is therefore a
small multiple of its *size*: the value that it would have if every reward counted as positive. Each result is checked
in up to three stages, and most stop at the first:

1. against the largest size that any value could have, in one quick pass;
2. against its own size, which costs one more solve;
3. by `finishing` it in rationals, or refusing if that would take too long.
"""

import math
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import TypeAlias

import numpy as np

from ..arithmetic import Array, row_sums
from ..arithmetic.discounts import stopping_chance
from ..compiled import compiled, stacked
from ..errors import Undefined
from ..mdp import MDP
from .bellman import policy_values

Index: TypeAlias = tuple[int, ...]  # Of one case in a batch; () if there is no batch.

ULP = math.ulp(1)
TOLERANCE = 5e-10  # Nine digits, with half to spare.
TIE = 1e-12  # Float values this near, relative to their size, count as tied.
UNDERFLOW = 1e-300  # Floats keep no digits of anything smaller.
SMALL_MODEL = 2_000  # Transitions. In a larger model some value and some reward are both near 0 by mere chance.
SPARSE_TERMS = 2_000  # This allows 49 ulps. Sparse solves of lines, grids and random graphs of 200,000 states lose 40.

_rough = ContextVar("rough", default=False)


@contextmanager
def rough_floats() -> Iterator[None]:
    """Within this block a finite float result is taken as it is. It is for a search, whose findings rationals judge."""
    token = _rough.set(True)
    try:
        yield
    finally:
        _rough.reset(token)


def is_checked(mdp: MDP) -> bool:
    return mdp.arithmetic.rounds and not _rough.get()


def stands_unchecked(mdp: MDP, result: Array) -> bool:
    """Even in rough floats, a result that overflowed must be finished."""
    return not mdp.arithmetic.rounds or (_rough.get() and math.isfinite(result.sum()))


def relative_error(mdp: MDP, horizon: int | None = None) -> float:
    """A value's rounding error, as a share of its size. Independent errors add up as the root of their number."""
    return _error_of_sums(mdp.start.shape[-1], horizon)


def gap_error(mdp: MDP, horizon: int | None = None) -> float:
    """The same for the gap between two actions of one state. In a sparse MDP its sums have far fewer than S terms."""
    terms = mdp.start.shape[-1]
    if terms > SPARSE_TERMS and mdp.storage.is_sparse:
        terms = min(terms, max(SPARSE_TERMS, np.diff(mdp.outcomes.first).max()))
    return _error_of_sums(terms, horizon)


def _error_of_sums(terms: int, horizon: int | None) -> float:
    return ULP * (4 + math.sqrt(terms) + (math.sqrt(horizon) if horizon else 0))


def tie_tolerance(mdp: MDP, horizon: int | None = None) -> float:
    """As γ nears 1 a small loss at every step adds up, so the tolerance falls, as far as rounding allows."""
    narrowed = TIE if horizon else min(TIE, 100 * TIE * stopping_chance(mdp.gamma))
    return max(narrowed, 4 * gap_error(mdp, horizon))


def most_steps(gamma: float, horizon: int | None) -> float:
    """A bound on Σ γ^t."""
    endless = 1 / stopping if (stopping := stopping_chance(gamma)) else math.inf
    return min(endless, horizon) if horizon else endless


def can_cancel(mdp: MDP) -> bool:
    """If not, the size of a value is its absolute value."""
    sizes = mdp.storage.reward_sizes
    return not ((mdp.rewards == sizes).all() or (-mdp.rewards == sizes).all())


def sizes_of(mdp: MDP, policy: Array, q: Array, horizon: int | None = None) -> Array:
    """Of the policy's action values."""
    if can_cancel(mdp):
        return policy_values(mdp, policy, mdp.storage.reward_sizes, horizon)[1]
    return np.where(mdp.available, abs(q), 0)


def mean_over_actions(policy: Array, table: Array) -> Array:
    """[..., S, 1]"""
    return row_sums(policy * table)[..., None]


def select(mdp: MDP, cases: Array | Index) -> MDP:
    """The MDPs behind these cases of a result. One MDP may serve a whole batch of policies."""
    return mdp[cases] if mdp.batch_shape else mdp


def allowed_error(mdp: MDP, x: Array, sizes: Array) -> Array:
    """For x [..., S, K]: nine digits of x, or where its terms cancel to less than a reward, of that reward."""
    paid = np.sort(mdp.storage.reward_sizes.reshape(*mdp.batch_shape, 1, -1))
    count = np.count_nonzero(paid, axis=-1, keepdims=True)
    rank = count if mdp.storage.transition_count <= SMALL_MODEL else (count + 1) // 2  # The smallest, or the median.
    reward = np.take_along_axis(paid, -rank, -1)
    return TOLERANCE * np.maximum(abs(x), np.minimum(sizes, reward)) + UNDERFLOW


def is_accurate(mdp: MDP, x: Array, sizes: Array, horizon: int | None) -> Array:
    """For each case, whether all of x [..., S, K] is finite and has its nine digits."""
    within = relative_error(mdp, horizon) * sizes <= allowed_error(mdp, x, sizes)
    return np.asarray((within & np.isfinite(x)).all((-2, -1)))


def needs_a_closer_look(mdp: MDP, v: Array, q: Array, horizon: int | None, tie: float = 0) -> Array | None:
    """The first stage: the cases with a value near 0, or with a second action within `tie` times a size of v.

    It is None if there is no such case.
    """
    largest = mdp.storage.largest_reward * most_steps(mdp.gamma, horizon)
    if not largest < math.inf:
        return np.ones(v.shape[:-1], bool)
    least, near = largest * relative_error(mdp, horizon) / TOLERANCE, tie * largest if tie else -math.inf
    q = stacked(q, batch := v.shape[:-1], 2)
    if _mark_unclear.over_batch(q, stacked(v, batch, 1), unclear := np.empty(len(q), bool), least, near):
        return unclear.reshape(batch)
    return None


@compiled
def _mark_unclear(q: Array, v: Array, unclear: Array, least: float, near: float) -> bool:
    (cases, states, actions), marked = q.shape, False
    for b in range(cases):
        large = tied = 0
        for s in range(states):
            large += least <= abs(v[b, s]) < math.inf
            for a in range(actions):
                large += least <= abs(q[b, s, a])
                tied += v[b, s] - q[b, s, a] <= near
        unclear[b] = large < states * (actions + 1) or tied > states
        marked |= unclear[b]
    return marked


def relative_action_values(mdp: MDP, policy: Array, anchor: int) -> tuple[Array, Array]:
    """q − v(anchor) for one MDP and policy, with its sizes. They are NaN if its loops leave them undefined.

    Near γ = 1 the values share a large part, which advantages do not depend on. To take c = v(anchor) from every value
    is to take c from the reward with the chance of stopping. What is left is earned before the anchor is reached.
    """
    stops = (stopping_chance(mdp.gamma) + mdp.gamma * mdp.ends) * mdp.available
    until_anchor = policy * (np.arange(mdp.n_states) != anchor)[:, None]

    def shifted(rewards: Array, sign: int) -> Array:
        c = policy_values(mdp, policy, rewards, None)[0][anchor]
        return policy_values(mdp, until_anchor, rewards + sign * c * stops, None)[1]

    try:
        return shifted(mdp.rewards, -1), shifted(mdp.storage.reward_sizes, +1)
    except Undefined:
        return np.nan * policy, np.nan * policy


def each_case(cases: Array) -> list[Index]:
    return list(map(tuple, np.argwhere(cases).tolist()))
