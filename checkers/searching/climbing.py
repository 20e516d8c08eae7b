"""One round of a search: draw cases of one size, then keep changing those with the least slack.

A round depends only on its seed, so it gives the same result on any worker.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from ...models.arithmetic import Array, approximate
from ...models.compiled import compiling_after
from ..claims.claim import Claim
from ..claims.comparisons import SMALL, TOLERANCE, relative_excess
from ..claims.domain import FLOW, GAMMA, START, Case, join, take
from ..claims.spaces import Box, shape_of
from .confirming import Confirmation, Counterexample, confirm, confirm_slight
from .screening import Screened, screen

FAMILIES_A_ROUND = 4
CONFIRMATIONS = 4  # How many failures in floats a round will judge exactly.


class Round(NamedTuple):
    seed: tuple[int, ...]
    cases: int
    size: tuple[int, ...] | None = None  # States and actions; drawn if None.
    plain: bool = False  # Whether it starts from deterministic cases with the simplest numbers.
    depth: int = 1  # How many times longer than usual it climbs.


@dataclass(frozen=True, eq=False)
class Tally:
    cases: int = 0
    valid: int = 0  # Those that met the hypotheses and had defined sides.
    doubtful: int = 0  # Those that failed in floats, and then not when judged.
    tightness: float = -np.inf
    tightest: Case | None = None
    found: Counterexample | None = None
    undefined: int = 0  # Those that missed no hypothesis, but had a NaN side or nothing to compare.
    unsettled: str = ""  # Why a doubtful case could not be judged exactly, if one could not.

    def __add__(self, other: "Tally") -> "Tally":
        best = other if other.tightness > self.tightness else self
        counts = self.cases + other.cases, self.valid + other.valid, self.doubtful + other.doubtful
        found = max(filter(None, (self.found, other.found)), key=lambda each: each.is_exact, default=None)
        undefined, unsettled = self.undefined + other.undefined, self.unsettled or other.unsettled
        return Tally(*counts, best.tightness, best.tightest, found, undefined, unsettled)


def _worst(entries: Array, screened: Screened) -> Array:
    """The largest entry of each case, or −∞ where there is none."""
    worst = np.fmax.reduce(entries)
    return np.where((screened.shortfall == 0) & ~np.isnan(worst), worst, -np.inf)


def _fitness(screened: Screened, relative: bool, shuns_ties: bool) -> Array:
    """Higher is nearer to failing. Exact ties are mostly trivial, as 0 ≤ 0 is, and would hold the climb."""
    gap, size = screened.lhs - screened.rhs, abs(screened.lhs) + abs(screened.rhs)
    nearness = gap / (1 + abs(gap))
    if relative:
        nearness = gap / (size + 1e-300) + 1e-6 * nearness
    if shuns_ties:
        nearness[abs(gap) <= TOLERANCE * (size + SMALL)] = -2
    # A case with no defined entry ranks with those that are furthest from meeting the hypotheses.
    return np.maximum(_worst(nearness, screened), -3 - np.where(screened.shortfall, screened.shortfall, 1))


def _tightness(screened: Screened, pairs: int) -> Array:
    """Least slack among entries that hold and say more than 0 ≤ 0. Where a bound is attained, the smaller MDP wins."""
    over = relative_excess(screened.lhs, screened.rhs)
    dull = (over > TOLERANCE) | (abs(screened.lhs) + abs(screened.rhs) < SMALL)
    return _worst(np.minimum(over, -TOLERANCE * pairs) - 2 * dull, screened)


def _children(claim: Claim, rng: np.random.Generator, parents: Case, count: int) -> Case:
    """Copies of the parents, each with about two changes."""
    children = take(parents, rng.integers(len(parents[GAMMA]), size=count))
    movable = {
        name: space
        for name, space in claim.domain.spaces.items()
        if not (claim.batched and name == GAMMA) and not (isinstance(space, Box) and space.low == space.high)
    }
    weights = np.sqrt([children[name][0].size for name in movable])
    chosen = np.searchsorted(np.cumsum(weights) / weights.sum(), rng.random((count, 3)))
    chosen[rng.random((count, 3)) > (1, 0.6, 0.3)] = -1
    for k, (name, space) in enumerate(movable.items()):
        changed = np.flatnonzero((chosen[:, 0] == k) | (chosen[:, 1] == k) | (chosen[:, 2] == k))
        if len(changed):
            children[name][changed] = space.nudge(rng, children[name][changed])
    return children


def entries_per_case(claim: Claim) -> int:
    domain = claim.domain
    shapes = (shape_of(space.axes, domain.states[1], domain.actions[1]) for space in domain.spaces.values())
    return sum(int(np.prod(shape)) for shape in shapes)


@compiling_after(0)  # Interpreted code rounds differently, and every worker must round alike.
def run_round(claim: Claim, plan: Round) -> Tally:
    rng, domain = np.random.default_rng(plan.seed), claim.domain
    size = plan.size or tuple(int(rng.integers(low, high + 1)) for low, high in (domain.states, domain.actions))
    style = rng.random() < 0.7, rng.random() < 0.8
    # A batch is cheap beside the changes that make it, so it is drawn afresh more and climbs in fewer, larger steps.
    usual = plan.cases // plan.depth
    fresh = max(usual // (2 if claim.batched else 4), min(plan.cases, 8))
    brood = max(usual // (24 if claim.batched else 32), 8)
    shares = [len(part) for part in np.array_split(np.arange(fresh), FAMILIES_A_ROUND) if len(part)]
    cases = join(*(domain.draw(rng, share, *size) for share in shares))
    if plan.plain:
        grids = {name: 1 if name in (FLOW, START) else 2 for name in cases} | {GAMMA: int(rng.integers(2, 6))}
        cases = {name: approximate(space.rounded(cases[name], grids[name])) for name, space in domain.spaces.items()}
    if claim.batched:
        cases[GAMMA][:] = cases[GAMMA][0]

    tally, confirmations, slight_confirmations = Tally(), CONFIRMATIONS, 1
    parents, merit = take(cases, slice(0)), np.empty(0)
    while True:
        screened = screen(claim, cases)
        with np.errstate(all="ignore"):
            over = _worst(relative_excess(screened.lhs, screened.rhs), screened)
            fitness, tightness = _fitness(screened, *style), _tightness(screened, size[0] * size[1])
        (found, unsettled, is_over_budget), top = Confirmation(), int(over.argmax())
        if judged := bool(over[top] > TOLERANCE and confirmations):
            found, unsettled, is_over_budget = confirm(claim, take(cases, top))
            confirmations = 0 if is_over_budget else confirmations - 1
        elif 0 < over[top] <= TOLERANCE and slight_confirmations:
            slight_confirmations -= 1
            found = confirm_slight(claim, take(cases, top))
        tightest = int(tightness.argmax())
        defined = ~np.isnan(screened.lhs + screened.rhs).any(0)
        counts = len(over), int(np.count_nonzero(defined & (over > -np.inf))), int(judged and not found)
        undefined = int(np.count_nonzero(~defined & (screened.shortfall == 0)))
        tally += Tally(
            *counts, float(tightness[tightest]), take(take(cases, [tightest]), 0), found, undefined, unsettled
        )
        if (found and found.ends_the_search) or tally.cases >= plan.cases:
            return tally
        keep = max(brood // 8, 3)
        best = np.argpartition(-fitness, min(keep, len(fitness)) - 1)[:keep]
        pool, merits = join(take(cases, best), parents), np.concatenate([fitness[best], merit])
        order = np.argsort(-merits, kind="stable")[:keep]
        parents, merit = take(pool, order), merits[order]
        cases = _children(claim, rng, parents, min(brood, plan.cases - tally.cases))
