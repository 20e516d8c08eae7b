"""The search for the largest ratio of a claim's two sides, at one γ and one number of states."""

from dataclasses import replace
from math import inf
from typing import NamedTuple

import numpy as np

from ...models import InputError, Rational, approximate
from ...models.arithmetic import Array, Scalar
from ...models.compiled import compiling_after
from ..claims import Case, Claim
from ..claims.domain import GAMMA, CaseArrays, take
from ..claims.judging import arguments, exact_entries
from .batching import Batching
from .climbing import Round, climb
from .confirming import CONFIRMING_GRIDS, on_grid
from .schedule import round_cases
from .screening import Sides

ROUNDS = {False: 2, True: 12}  # By whether the cases run in batches.
BATCHED_ROUND = 2_048  # Cases. Many short climbs find more than a few long ones.
DEPTH = 3
NOISE = 1e-7  # Added to the right side, so that a quotient of two rounding errors does not lead the climb.
WORTHWHILE = Rational(1_001, 1_000)  # The gain for which a case with longer fractions is preferred.


class Attained(NamedTuple):
    ratio: Scalar  # Exact. It is ∞ where lhs > 0 ≥ rhs, since no positive factor mends that.
    case: Case


@compiling_after(0)
def largest_ratio(claim: Claim, batching: Batching, gamma: Rational, states: int, seed: int) -> Attained | None:
    """None if no case with a positive right side could be judged exactly."""
    fixed = replace(claim, domain=replace(claim.domain, gamma=(gamma, gamma)))
    in_batches = claim.batched or bool(batching.graphs)
    plan = Round((), DEPTH * round_cases(claim, BATCHED_ROUND, in_batches), depth=DEPTH, batching=batching)
    best = None
    for number in range(ROUNDS[in_batches]):
        rng = np.random.default_rng((seed, states, number))
        size = states, claim.domain.draw_size(rng)[1]
        peaks = (_peak(cases, sides) for cases, sides in climb(fixed, plan, rng, size, _float_ratios))
        _, peak = max(peaks, key=lambda pair: pair[0])
        for grid in (*CONFIRMING_GRIDS, 10**6, None):
            found = _exactly(claim, on_grid(fixed, peak, grid) | {GAMMA: np.array(gamma, object)})
            if found and found.ratio == inf:
                return found
            if found and (best is None or found.ratio > max(best.ratio, best.ratio * WORTHWHILE)):
                best = found
    return best


def _float_ratios(sides: Sides) -> Array:
    """Each case's largest. One that misses a hypothesis ranks below any that does not, and by how far it misses."""
    ratios = np.fmax.reduce(sides.lhs / (np.maximum(sides.rhs, 0) + NOISE), initial=0)
    return np.where(sides.shortfall, -sides.shortfall, ratios)


def _peak(cases: CaseArrays, sides: Sides) -> tuple[float, CaseArrays]:
    ratios = _float_ratios(sides)
    return ratios.max(), take(cases, int(ratios.argmax()))


def _exactly(claim: Claim, arrays: CaseArrays) -> Attained | None:
    if not claim.domain.contains({name: approximate(x) for name, x in arrays.items()}):
        return None
    case = arguments(claim, arrays)
    ratios = []
    for comparison, entries in exact_entries(claim, case) or ():
        if comparison.is_truth_value or comparison.relation == "=":
            if not comparison.step:
                raise InputError(f"the claim {claim.name} has no factor to tighten: it must return an inequality")
        elif not comparison.step:
            ratios += [Rational(lhs) / rhs if rhs > 0 else inf for lhs, _, rhs in entries if rhs > 0 or lhs > 0]
    return Attained(max(ratios), case) if ratios else None
