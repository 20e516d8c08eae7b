"""Whether a float result has nine digits, and finishing it exactly if it may not.

The float solvers never subtract probabilities, so only rewards can cancel. A value's rounding error is therefore a
small multiple of its *size*: the value that it would have if every reward counted as positive. Each result is checked
in up to three stages, and most stop at the first:

1. against the largest size that any value could have, in one quick pass;
2. against its own size, which costs one more solve;
3. by computing it again in rationals, or refusing if that would take too long.
"""

import math
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import TypeAlias, TypeVar

import numpy as np

from .arrays import Array, Number, approximate, row_sums
from .bellman import policy_values
from .compiled import kernel
from .discounts import stopping_chance
from .errors import TooCostly, Undefined
from .mdp import MDP
from .rational import OverBudget, exact_run

Index: TypeAlias = tuple[int, ...]  # Of one case in a batch; () if there is no batch.
Result = TypeVar("Result")

TOLERANCE = 5e-10  # Nine digits, with half to spare.
UNDERFLOW = 1e-300  # Floats keep no digits of anything smaller.
SMALL_MODEL = 500  # States. In a larger model some value is bound to be near 0, and some reward too.
MAX_EXACT_OUTCOMES, MAX_EXACT_WORK = 500_000, 30e6  # For finishing one MDP: about half a minute.

_rough = ContextVar("rough", default=False)


@contextmanager
def rough_floats() -> Iterator[None]:
    """Within this block a finite float result is taken as it is. It is for a search, whose findings rationals judge."""
    token = _rough.set(True)
    try:
        yield
    finally:
        _rough.reset(token)


def is_rough() -> bool:
    return _rough.get()


def relative_error(mdp: MDP, horizon: int | None = None) -> float:
    """A value's rounding error, as a share of its size. Independent errors add up as the root of their number."""
    return math.ulp(1) * (4 + math.sqrt(mdp.n_states) + math.sqrt(horizon or 0))


def most_steps(gamma: float, horizon: int | None) -> float:
    """A bound on Σ γ^t."""
    return min(1 / stopping_chance(gamma) if gamma < 1 else math.inf, horizon or math.inf)


def can_cancel(mdp: MDP) -> bool:
    """If not, the size of a value is its absolute value."""
    return not ((mdp.rewards == mdp.reward_sizes).all() or (-mdp.rewards == mdp.reward_sizes).all())


def select(mdp: MDP, cases: Array | Index) -> MDP:
    """The MDPs behind these cases of a result. One MDP may serve a whole batch of policies."""
    return mdp[cases] if mdp.batch_shape else mdp


def allowed_error(mdp: MDP, x: Array, sizes: Array) -> Array:
    """For x [..., S, K]: nine digits of x, or where its terms cancel to less than a reward, of that reward."""
    paid = np.where(mdp.reward_sizes > 0, mdp.reward_sizes, np.inf)
    if mdp.n_states <= SMALL_MODEL:
        reward = paid.min((-2, -1), keepdims=True)
    else:
        reward = np.median(paid[paid < np.inf]) if mdp.largest_reward else 0
    return TOLERANCE * np.maximum(abs(x), np.minimum(sizes, reward)) + UNDERFLOW


def is_accurate(mdp: MDP, x: Array, sizes: Array, horizon: int | None) -> Array:
    """For each case, whether all of x [..., S, K] is finite and has its nine digits."""
    within = relative_error(mdp, horizon) * sizes <= allowed_error(mdp, x, sizes)
    return np.asarray((within & np.isfinite(x)).all((-2, -1)))


def needs_a_closer_look(mdp: MDP, v: Array, q: Array, horizon: int | None, tie: float = 0) -> Array:
    """The first stage: the cases with a value near 0, or with a second action within `tie` times a size of v."""
    largest = mdp.largest_reward * most_steps(mdp.gamma, horizon)
    unclear = np.ones(v.shape[:-1], bool)
    if largest < math.inf:
        least = largest * relative_error(mdp, horizon) / TOLERANCE
        flat = q.reshape(-1, *q.shape[-2:]), v.reshape(-1, v.shape[-1]), unclear.reshape(-1)
        _mark_unclear.over_batch(*flat, least, tie * largest if tie else -math.inf)
    return unclear


@kernel
def _mark_unclear(q: Array, v: Array, unclear: Array, least: float, near: float) -> None:
    cases, states, actions = q.shape
    for b in range(cases):
        large = tied = 0
        for s in range(states):
            large += least <= abs(v[b, s]) < math.inf
            for a in range(actions):
                large += least <= abs(q[b, s, a])
                tied += v[b, s] - q[b, s, a] <= near
        unclear[b] = large < states * (actions + 1) or tied > states


def relative_action_values(mdp: MDP, policy: Array, anchor: int) -> tuple[Array, Array]:
    """q − v(anchor) for one MDP and policy, with its sizes.

    Near γ = 1 the values share a large part, which advantages do not depend on. To take c = v(anchor) from every value
    is to take c from the reward with the chance of stopping. What is left is earned before the anchor is reached.
    """
    c, size = (policy_values(mdp, policy, rewards, None)[0][anchor] for rewards in (mdp.rewards, mdp.reward_sizes))
    stops = (stopping_chance(mdp.gamma) + mdp.gamma * mdp.ends) * mdp.available
    until_anchor = policy * (np.arange(mdp.n_states) != anchor)[:, None]
    q = policy_values(mdp, until_anchor, mdp.rewards - c * stops, None)[1]
    sizes = policy_values(mdp, until_anchor, mdp.reward_sizes + size * stops, None)[1]
    return q, sizes


def exact_results(
    mdp: MDP, doubtful: Array, compute: Callable[[MDP, Index], Result], what: str
) -> Iterator[tuple[Index, Result]]:
    """Each doubtful case's index, with `compute` of its exact MDP and that index."""
    for index in map(tuple, np.argwhere(doubtful).tolist()):
        one, case = select(mdp, index), f"case {list(index)} of the batch: " * bool(index)
        try:
            count = len(one.outcomes.pair) if one.is_sparse else np.count_nonzero(one.transitions)
            if count > MAX_EXACT_OUTCOMES:
                raise TooCostly(f"its {count:,} transitions are too many to take exactly")
            exact = one.to_exact()
            with exact_run(MAX_EXACT_WORK, strict=False):
                result = compute(exact, index)
        except (TooCostly, OverBudget) as limit:
            raise TooCostly(
                f"{case}floats cannot give {what} to nine digits, and {limit}. The cause is rewards that nearly "
                "cancel, actions that nearly tie, or very long episodes. A smaller γ or a shorter horizon may help."
            ) from None
        except Undefined as error:
            raise Undefined(f"{case}{error}") from None
        yield index, result


def finish_exactly(mdp: MDP, doubtful: Array, compute: Callable[[MDP, Index], Array], result: Array, what: str) -> None:
    """Replace the doubtful cases of a float `result` by their `exact_results`."""
    if doubtful.any():
        for index, exact in exact_results(mdp, doubtful, compute, what):
            result[index] = to_floats(exact)


def mean_over_start(mdp: MDP, v: Array, exactly: Callable[[MDP, Index], Array]) -> Number:
    """Σ_s start(s) v(s). Values of both signs can cancel here too, and then `exactly` computes it."""
    mean = mdp.start @ v if v.ndim == 1 else row_sums(mdp.start * v)
    if mdp.is_exact or is_rough():
        return mean
    size = row_sums(mdp.start * abs(v))
    if not (TOLERANCE * abs(mean) < relative_error(mdp) * size).any():
        return mean
    mean = np.array(mean)
    doubtful = ~is_accurate(mdp, mean[..., None, None], size[..., None, None], None)
    finish_exactly(mdp, doubtful, exactly, mean, "the objective")
    return mean[()]


def to_floats(x: Array) -> Array:
    try:
        return approximate(x)
    except OverflowError:
        raise Undefined("the result is too large for floats: compute it exactly, or scale the rewards down") from None
