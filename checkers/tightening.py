"""The least c with lhs ≤ c·rhs, from both sides: a proof bounds it above, and exact cases bound it below."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from fractions import Fraction
from itertools import pairwise
from math import inf, log
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from ..models import Ball, InputError, Rational
from ..models.arithmetic import Scalar
from ..models.generators import SHAPES
from .claims import Case, Claim
from .claims.comparisons import ignoring_steps
from .searching.batching import Batching, batching_of
from .searching.ratios import Attained, RatioSearch, simplified

if TYPE_CHECKING:
    from ..proofs.automatic import Factor

GAMMAS = tuple(map(Rational, ("1/2", "9/10", "99/100")))
SIZES = 4  # The most numbers of states that are tried.
MEETS = Rational(99, 100)  # A ratio that is this share of the proved factor leaves nothing to gain.
ENOUGH = Rational(999, 1_000)  # At this share the search stops.
# A ratio seems to have no bound if it is above RUNAWAY, and ten times any with a right side of CLEAR_SIDE or more.
RUNAWAY, CLEAR_SIDE = 1_000, 0.01


class Ratio(NamedTuple):
    gamma: Rational
    states: int
    ratio: Scalar
    proved: Rational | None  # The proved factor at this case's γ and inputs.
    case: Case
    is_lower_bound: bool  # Whether a side is a ball, so that the true ratio may be larger in its last digits.


@dataclass(frozen=True, eq=False)
class Tightening:
    claim: Claim
    factor: "Factor | None"
    ratios: tuple[Ratio, ...]  # The largest that was found at each γ and number of states.
    example: Ratio  # A simple case within 1% of the largest at the smallest γ, or one that no factor mends.
    unproved: str = ""  # Why there is no factor.
    defaults: tuple[str, ...] = ()  # The default ranges that the factor's proof needs.
    # The rest are looked for only if no factor is proved.
    seems_unbounded: bool = False  # Whether the ratio keeps rising as the right side tends to 0.
    deterministic: tuple[Ratio, ...] = ()  # The same for deterministic MDPs, where a state more is a step deeper.

    @property
    def by_gamma(self) -> list[Ratio]:
        gammas = dict.fromkeys(each.gamma for each in self.ratios)
        return [_largest(each for each in self.ratios if each.gamma == gamma) for gamma in gammas]

    @property
    def meets(self) -> bool:
        """Whether at every γ some case comes within 1% of the proved factor."""
        return bool(self.factor) and all(x.proved is not None and x.ratio >= MEETS * x.proved for x in self.by_gamma)

    @property
    def grows_with_depth(self) -> bool:
        """Whether in deterministic MDPs, at the smallest γ, each larger size has a clearly larger ratio."""
        row = [each.ratio for each in self.deterministic if each.gamma == self.deterministic[0].gamma]
        return len(row) > 2 and all(smaller < MEETS * larger for smaller, larger in pairwise(row))

    @property
    def growth(self) -> float | None:
        """The k in ratio ∝ 1/(1 − γ)^k, between the two largest γ below 1."""
        last = [each for each in self.by_gamma if each.gamma < 1][-2:]
        if self.seems_unbounded or len(last) < 2 or not all(0 < each.ratio < inf for each in last):
            return None
        return log(last[1].ratio / last[0].ratio) / log((1 - last[0].gamma) / (1 - last[1].gamma))


def _largest(ratios: Iterable[Ratio]) -> Ratio:
    return max(ratios, key=lambda each: each.ratio)


def tightened(claim: Claim, seed: int) -> Tightening:
    from .tracing.proving import Unproved, defaults_needed, factor_of  # Only now, since it loads sympy and z3.

    if not claim.has_mdp:
        raise InputError(f"{claim.name} is not about an MDP, and tighten gives its ratios by γ and number of states")
    try:
        factor, unproved = factor_of(claim, seed), ""
    except Unproved as error:
        factor, unproved = None, str(error) if claim.is_users_function else "The prover takes only a claim in NumPy."
    with ignoring_steps():
        result = _attained(claim, factor, seed)
    return replace(result, unproved=unproved, defaults=defaults_needed(claim, factor.theorem) if factor else ())


def _attained(claim: Claim, factor: "Factor | None", seed: int) -> Tightening:
    factor_has_inputs = factor and {x.name for x in factor.formula.free_symbols} - {"gamma"}

    def is_enough(attained: Attained) -> bool:
        proved = _beside(factor, attained).proved
        return proved is not None and attained.ratio >= ENOUGH * proved > 0 and not factor_has_inputs

    low, high = claim.domain.gamma
    gammas = [gamma for gamma in GAMMAS if low <= gamma <= high]
    gammas = gammas if len(gammas) > 1 else sorted({(low + high) / 2, high})
    sizes = sorted(set(np.linspace(*claim.domain.states, SIZES).round().astype(int).tolist()))
    search = RatioSearch(claim, Batching() if claim.batched else batching_of(claim), sizes, seed, is_enough)
    if not (found := search.at(*gammas)):
        raise InputError(f"the claim {claim.name} has no ratio: no case with a positive side could be run exactly")
    shown = max(found, key=lambda each: (each.ratio == inf, -each.case.mdp.gamma, each.ratio))
    runs_away, deterministic = not factor and _seems_unbounded(search, shown), []
    if not factor and len(sizes) > 1 and not set(SHAPES).intersection(claim.domain.families):
        domain = replace(claim.domain, families=(*claim.domain.families, "deterministic"))
        deterministic = replace(search, claim=replace(claim, domain=domain)).at(*gammas)
    least = shown.ratio * MEETS if 0 < shown.ratio < inf else shown.ratio
    example, *ratios = (_beside(factor, each) for each in (simplified(claim, shown, least), *found))
    in_depth = tuple(_beside(None, each) for each in deterministic)
    return Tightening(claim, factor, tuple(ratios), example, seems_unbounded=runs_away, deterministic=in_depth)


def _seems_unbounded(search: RatioSearch, largest: Attained) -> bool:
    """Whether the ratio is large only because the right side is near 0."""
    if not RUNAWAY < largest.ratio < inf:
        return False
    clear = replace(search, floor=CLEAR_SIDE).at(largest.case.mdp.gamma)
    return all(largest.ratio > 10 * float(x.lhs) / max(float(x.rhs), CLEAR_SIDE) for x in clear)


def _beside(factor: "Factor | None", attained: Attained) -> Ratio:
    """The attained ratio, with the proved factor's value on the same case."""
    mdp, inputs = attained.case
    proved = None
    if factor:
        given = {"gamma": mdp.gamma, **inputs}
        value = factor.formula.subs({x: Fraction(given[x.name]) for x in factor.formula.free_symbols})
        proved = Rational(int(value.p), int(value.q)) if value.is_Rational else None
    is_lower_bound = any(type(side) is Ball and side.simplified() is side for side in (attained.lhs, attained.rhs))
    return Ratio(mdp.gamma, mdp.n_states, attained.ratio, proved, attained.case, is_lower_bound)
