"""Computing again, in rationals, the cases of a float result that `rounding` leaves in doubt."""

from collections.abc import Callable, Iterable
from typing import Any

import numpy as np
from flint import arb

from ..arithmetic import Array, Scalar, approximate, row_sums, simplest
from ..arithmetic.conversions import from_flint
from ..arithmetic.rational import OverBudget, exact_run
from ..errors import TooCostly, Undefined
from ..mdp import MDP
from ..policies import Softmax, uniform
from .endless import endless_states
from .rounding import TOLERANCE, Index, each_case, is_accurate, is_checked, relative_error, select

MAX_EXACT_TRANSITIONS, MAX_EXACT_WORK = 500_000, 30e6  # For finishing one MDP: about half a minute.
MAX_LOGIT_GAP = 10_000  # An exact weight of e^−10000 has 14,000 bits. A smaller one counts as 0.


def finish_exactly(
    mdp: MDP, doubtful: Array, what: str, compute: Callable[[MDP, Index], Iterable[Array]], *results: Array
) -> None:
    """Replace each doubtful case of the float `results` by what `compute` gives for its exact MDP and its index."""
    for index in each_case(doubtful) if np.count_nonzero(doubtful) else ():
        one, case = select(mdp, index), f"case {list(index)} of the batch: " * bool(index)
        try:
            if (count := one.storage.transition_count) > MAX_EXACT_TRANSITIONS:
                raise TooCostly(f"its {count:,.0f} transitions are too many to take exactly")
            exact = one.to_exact()
            with exact_run(MAX_EXACT_WORK, strict=False):
                answers = compute(exact, index)
            for result, answer in zip(results, answers, strict=True):
                result[index] = _in_floats(answer)
        except (TooCostly, OverBudget) as limit:
            raise TooCostly(
                f"{case}floats cannot give {what} to nine digits, and {limit}. The cause is rewards that nearly "
                "cancel, actions that nearly tie, or very long episodes. A smaller γ or a shorter horizon may help."
            ) from None
        except Undefined as error:
            raise Undefined(f"{case}{error}") from None


def mean_over_start(mdp: MDP, v: Array, exactly: Callable[[MDP, Index], Array]) -> Scalar:
    """Σ_s start(s) v(s). Values of both signs can cancel here too, and then `exactly` computes it."""

    def weighted(x: Array) -> Scalar:
        return mdp.start @ x if x.ndim == 1 else row_sums(mdp.start * x)

    mean = weighted(v)
    if not is_checked(mdp):
        return mean
    size = weighted(abs(v))
    if not np.count_nonzero(TOLERANCE * abs(mean) < relative_error(mdp) * size):
        return mean
    mean = np.array(mean)
    doubtful = ~is_accurate(mdp, mean[..., None, None], size[..., None, None], None)
    finish_exactly(mdp, doubtful, "the objective", lambda *case: [exactly(*case)], mean)
    return mean[()]


def _in_floats(x: Array) -> Array:
    try:
        return approximate(x)
    except OverflowError:
        raise Undefined("the result is too large for floats: compute it exactly, or scale the rewards down") from None


def exact_policy(mdp: MDP, policy: Any, index: Index = (), shape: tuple[int, ...] = ()) -> Array:
    """Case `index` of a policy whose batch has this `shape`, in rationals, for one exact MDP.

    A softmax gets 53 bits of each weight, also of those that are too small for floats.
    """

    def case(x: Array) -> Array:
        return np.broadcast_to(x, shape or x.shape)[index]

    if not isinstance(policy, Softmax):
        weights = simplest(case(np.asarray(policy)))
        return weights / row_sums(weights)[:, None]
    prior = uniform(mdp) if policy.prior is None else simplest(case(policy.prior))
    logits = np.where(prior > 0, case(approximate(policy.logits())), -np.inf)
    gaps = logits.max(-1, keepdims=True) - logits
    kept = gaps <= MAX_LOGIT_GAP
    if mdp.gamma == 1 and (endless_states(mdp, kept) != endless_states(mdp, gaps < np.inf)).any():
        raise TooCostly(f"episodes end only by actions whose logits are more than {MAX_LOGIT_GAP:,} below the best")
    weights = prior * kept * from_flint(_exp(-np.where(kept, gaps, 0)))
    return weights / row_sums(weights)[:, None]


_exp = np.frompyfunc(lambda x: arb(x).exp().mid().fmpq(), 1, 1)
