"""Which units make up each rollout, and with what weight, so that a weighted sum over rollouts gives a rule's mean.

A small batch is listed in every order. A larger one is listed once for each multiset of units, which is still exact
for a rule that ignores their order. Any other is sampled. The sample's weights are then calibrated (Deville and
Särndal, 1992) so that each unit's mean count is exact, which removes all the noise of a plain sum over episodes.
"""

from collections.abc import Sequence
from itertools import combinations_with_replacement, product
from math import ceil, comb, lgamma
from typing import NamedTuple

import numpy as np

from ....models import Array, InputError
from ....models.arithmetic import Scalar
from ..vectors import norm

ALWAYS_LISTED = 3  # Batches of up to this many units are listed in every order, or refused.
RAREST = 20  # A sample holds each unit about this often at least, or else its interval could not be trusted.
MAX_SAMPLES = 5000
MANY_UNITS = 20_000  # In all of a sample. A larger batch varies less, so it needs fewer samples.
NEGLIGIBLE = 1e-20  # Multisets this unlikely add less to a mean than its rounding, and are most of a large batch's.
STANDARD_ERRORS = 4  # The radius of an interval. A right rule falls outside it less than once in 10,000 probes.


class Start(NamedTuple):
    """A prompt's possible start, with the units that can follow it."""

    chance: Scalar
    units: Array  # Their numbers.
    chances: Array  # Given the start.


class Design(NamedTuple):
    choices: Array  # [rollouts, units in each]
    weights: Array
    basis: Array | None = None  # If sampled: orthonormal columns that span the counts of the units.

    def interval(self, each: Array) -> float:
        """How far `weights @ each` may lie from the true mean."""
        if self.basis is None:
            return 0.0
        samples, rank = self.basis.shape
        residuals = each - self.basis @ (self.basis.T @ each)
        return float(STANDARD_ERRORS * norm(residuals.ravel()) / np.sqrt(samples * (samples - rank)))


class Effort(NamedTuple):
    """What a large batch may cost, in calls of the rule."""

    listed: int = 400
    samples: int = 200
    order_matters: bool = True  # Whether the rule may depend on the order of its episodes.


USUAL_EFFORT = Effort()


def evenly_spaced(length: int, most: int) -> Array:
    """At most that many indices into a list, from its first entry to its last."""
    return np.unique(np.linspace(0, length - 1, most).astype(int))


def count_orders(counts: Sequence[int], size: int, prompts: int) -> int:
    """`counts` has the number of units that can follow each start."""
    return sum(count**size for count in counts) ** prompts


def design(starts: Sequence[Start], size: int, prompts: int, effort: Effort) -> Design:
    """For rollouts of `size` units for each prompt."""
    counts = [len(start.units) for start in starts]
    if size * prompts <= ALWAYS_LISTED or count_orders(counts, size, prompts) <= effort.listed:
        return _of_prompts([_in_every_order(start, size) for start in starts], prompts)
    if not effort.order_matters and sum(comb(size + n - 1, size) for n in counts) ** prompts <= effort.listed:
        return _of_prompts([_as_multisets(start, size) for start in starts], prompts)
    return _sampled(starts, size, prompts, min(effort.samples, max(50, MANY_UNITS // (size * prompts))))


def _in_every_order(start: Start, size: int) -> Design:
    picks = np.array([*product(range(len(start.units)), repeat=size)])
    return Design(start.units[picks], start.chance * start.chances[picks].prod(-1))


def _as_multisets(start: Start, size: int) -> Design:
    picks = np.array([*combinations_with_replacement(range(len(start.units)), size)])
    orders = [lgamma(size + 1) - sum(lgamma(n + 1) for n in np.bincount(row)) for row in picks]
    weights = np.exp(np.array(orders) + np.log(start.chances.astype(float))[picks].sum(-1))
    kept = weights > NEGLIGIBLE
    return Design(start.units[picks[kept]], float(start.chance) * weights[kept] / weights.sum())


def _of_prompts(groups: Sequence[Design], prompts: int) -> Design:
    choices, weights = (np.concatenate([group[k] for group in groups]) for k in (0, 1))
    picks = np.array([*product(range(len(weights)), repeat=prompts)])
    return Design(choices[picks].reshape(len(picks), -1), weights[picks].prod(-1))


def _sampled(starts: Sequence[Start], size: int, prompts: int, least: int) -> Design:
    of_starts = np.array([float(start.chance) for start in starts])
    mean_counts = size * prompts * np.concatenate([c * s.chances.astype(float) for c, s in zip(of_starts, starts)])
    needed = max(least, 4 * len(mean_counts), RAREST / max(min(mean_counts.min(), of_starts.min()), 1e-300))
    if needed > MAX_SAMPLES:
        raise InputError(
            f"batches of {size * prompts} episodes are too many to list, and this MDP has paths that are too many or "
            "too rare to sample. Give fewer episodes, a shorter horizon or a smaller MDP."
        )
    rng, samples = np.random.default_rng(0), ceil(needed)
    drawn = [starts[k] for k in rng.choice(len(starts), samples * prompts, p=of_starts)]
    choices = np.array([rng.choice(s.units, size, p=s.chances.astype(float)) for s in drawn]).reshape(samples, -1)
    counts = np.array([np.bincount(row, minlength=len(mean_counts)) for row in choices], float)
    weights = 1 / samples + np.linalg.lstsq(counts.T, mean_counts - counts.mean(0))[0]
    return Design(choices, weights, np.linalg.qr(counts)[0])
