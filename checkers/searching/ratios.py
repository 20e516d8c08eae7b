"""The search for the largest ratio of a claim's two sides, at one γ and at each of some numbers of states."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from math import inf
from typing import NamedTuple

import numpy as np

from ...models import InputError, Rational, ball_arithmetic
from ...models.arithmetic import Array, Scalar
from ...models.compiled import compiling_after
from ..claims import Case, Claim
from ..claims.domain import FLOW, REWARDS, START, CaseArrays, Domain, approximated, size_of, take
from ..claims.enclosures import least_ratio
from ..claims.judging import arguments, exact_entries
from ..claims.spaces import Simplex
from .batching import Batching
from .climbing import Round, climb
from .confirming import CONFIRMING_GRIDS, Counterexample, on_grid
from .evolution import LARGEST_LOGIT, POPULATION_CASES
from .schedule import round_cases
from .screening import Sides
from .shrinking import shrunk_while

CLIMBS = 10  # If the cases run in batches. Otherwise there is time for only one.
BATCHED_ROUND = 2_048  # Cases. Many short climbs find more than a few long ones.
DEPTH = 3
POPULATIONS = 4  # Of the one evolution that follows them, in batches.
NOISE = 1e-7  # Added to the right side, so that a quotient of two rounding errors does not lead the climb.
WORTHWHILE = Rational(1_001, 1_000)  # The gain for which a case with longer fractions is preferred.


class Attained(NamedTuple):
    ratio: Scalar  # Exact, or a lower bound if a side is a ball. It is ∞ where lhs > 0 ≥ rhs, which no factor mends.
    case: Case
    arrays: CaseArrays
    lhs: Scalar
    rhs: Scalar


@dataclass(frozen=True)
class RatioSearch:
    claim: Claim
    batching: Batching
    sizes: Sequence[int]  # Numbers of states.
    seed: int
    is_enough: Callable[[Attained], bool]  # Whether a case leaves nothing to gain.
    floor: float = NOISE  # The climb shuns a right side that is smaller.

    def at(self, *gammas: Rational) -> list[Attained]:
        """The best for each γ and size at which a case could be judged exactly. Each size starts from the last."""
        found: list[Attained] = []
        for gamma in gammas:
            fixed, best = _at_one_gamma(self.claim, gamma), None
            for states in self.sizes:
                best = self._best(fixed, states, list(_grown(fixed.domain, best.arrays, states)) if best else [])
                found += [best] if best else []
        return found

    @compiling_after(0)
    def _best(self, claim: Claim, states: int, starts: list[CaseArrays]) -> Attained | None:
        in_batches, fitness = claim.batched or bool(self.batching.graphs), partial(_float_ratios, floor=self.floor)
        short = Round((), DEPTH * round_cases(claim, BATCHED_ROUND, in_batches), depth=DEPTH, batching=self.batching)
        long = Round((), POPULATIONS * POPULATION_CASES, batching=self.batching, evolves=True)
        best, plans = None, [short] * CLIMBS + [long] if in_batches else [short]
        for number, plan in enumerate(plans):
            rng, own = np.random.default_rng((self.seed, states, number)), [] if number else starts
            size = size_of(own[0]) if own else (states, claim.domain.draw_size(rng)[1])
            batches = climb(claim, plan, rng, size, fitness, *own)
            _, peak = max((_peak(cases, fitness(sides)) for cases, sides in batches), key=lambda pair: pair[0])
            for grid in (*CONFIRMING_GRIDS, 10**6, None):
                found = _exactly(claim, on_grid(claim, peak, grid)) if grid or best is None else None
                if found and (found.ratio == inf or self.is_enough(found)):
                    return found
                if found and (best is None or found.ratio > max(best.ratio, best.ratio * WORTHWHILE)):
                    best = found
        return best


def simplified(claim: Claim, attained: Attained, least: Scalar) -> Attained:
    """The smallest case that shrinking finds whose ratio is at least `least`, at the same γ."""
    fixed = _at_one_gamma(claim, attained.case.mdp.gamma)

    def is_as_good(candidate: Counterexample) -> Counterexample | None:
        found = _exactly(fixed, candidate.case)
        return candidate if found and found.ratio >= least else None

    first = Counterexample(attained.arrays, True)
    *_, last = first, *shrunk_while(fixed.domain, first, is_as_good)
    return _exactly(fixed, last.case) or attained


def _at_one_gamma(claim: Claim, gamma: Rational) -> Claim:
    return replace(claim, domain=replace(claim.domain, gamma=(gamma, gamma)))


def _grown(domain: Domain, case: CaseArrays, states: int) -> Iterator[CaseArrays]:
    """The case with more states: some that cannot be reached, or a corridor that leads to the old start."""
    for delays in (False, True):
        larger = approximated(case)
        for new in range(size_of(case)[0], states):
            larger = {
                name: _with_state(larger[name], space.axes, isinstance(space, Simplex), new)
                for name, space in domain.spaces.items()
            }
            if delays:
                for name, space in domain.spaces.items():  # In the corridor, every policy takes the first action.
                    if isinstance(space, Simplex) and space.axes == "sa":
                        larger[name][new] = space.from_logits(-LARGEST_LOGIT * np.arange(size_of(case)[1]).clip(0, 1))
                larger[FLOW][new] = 0
                larger[FLOW][new, :, : new + 1], larger[START] = larger[START], np.eye(new + 1)[new]
                larger[REWARDS][new] = min(max(0, float(domain.rewards[0])), float(domain.rewards[1]))
        if domain.contains(larger):
            yield larger


def _with_state(x: Array, axes: str, is_distribution: bool, new: int) -> Array:
    """A copy of the first state, to which no distribution gives a chance."""
    for k in (k for k, letter in enumerate(axes) if letter in "se"):
        x = np.insert(x, new, 0 if is_distribution and k == x.ndim - 1 else x.take(0, k), k)
    return x


def _float_ratios(sides: Sides, floor: float) -> Array:
    """Each case's largest. One that misses a hypothesis ranks below any that does not, and by how far it misses."""
    ratios = np.fmax.reduce(sides.lhs / (np.maximum(sides.rhs, 0) + floor), initial=0)
    return np.where(sides.shortfall, -sides.shortfall, ratios)


def _peak(cases: CaseArrays, ratios: Array) -> tuple[float, CaseArrays]:
    return ratios.max(), take(cases, int(ratios.argmax()))


@ball_arithmetic()
def _exactly(claim: Claim, arrays: CaseArrays) -> Attained | None:
    if not claim.domain.contains(approximated(arrays)):
        return None
    case = arguments(claim, arrays)
    attained = []
    for comparison, entries in exact_entries(claim, case) or ():
        if comparison.is_truth_value or comparison.relation == "=":
            raise InputError(f"the claim {claim.name} has no factor to tighten: it must return an inequality")
        ratios = ((least_ratio(lhs, rhs), lhs, rhs) for lhs, _, rhs in entries)
        attained += [Attained(ratio, case, arrays, lhs, rhs) for ratio, lhs, rhs in ratios if ratio is not None]
    return max(attained, key=lambda each: each.ratio, default=None)
