"""From a failure in floats to an exact counterexample: round the case to fractions, and judge it again."""

from typing import NamedTuple

from ...models import approximate
from ..claims.comparisons import HOLDS, SMALL, TOLERANCE, relative_excess
from ..claims.declaration import Claim
from ..claims.domain import CaseArrays, approximated
from ..claims.judging import Witness, arguments, budget_for, fails_nearby, judge, judge_in_floats
from ..claims.spaces import GRIDS

CONFIRMING_GRIDS = (2, 4, 12, 100, 10_000)
QUICK = 16  # A case is first judged on this fraction of its budget, since an endless loop would use all of it.


class Counterexample(NamedTuple):
    case: CaseArrays
    is_exact: bool
    work: int = 0  # That its exact run did.
    is_over_budget: bool = False
    is_of_a_step: bool = False  # Whether it breaks only a step, which says less than one that breaks the claim.

    @property
    def ends_the_search(self) -> bool:
        """After another failure in floats, an exact one is still worth a look, unless each try costs a whole budget."""
        return self.is_exact or self.is_over_budget


class Confirmation(NamedTuple):
    found: Counterexample | None = None
    unsettled: str = ""  # Why a failure that is too slight to count could not be judged exactly.
    is_over_budget: bool = False  # Then more exact runs would probably be wasted too.


def _judged(claim: Claim, case: CaseArrays, work: int | None = 0) -> Witness | None:
    """Judge an exact case, unless floats show at less cost that it holds.

    It gets a quick run's budget or `work`, whichever is more; and the whole budget if that is None.
    """
    rounded = approximated(case)
    guess = judge_in_floats(claim, *arguments(claim, rounded)) if claim.domain.contains(rounded) else None
    if guess is None or (not guess.breaks and HOLDS[guess.relation](guess.lhs, guess.rhs)):
        return None
    mdp, inputs = arguments(claim, case)
    if claim.domain.objection(mdp, inputs):
        return None
    whole = budget_for(mdp)
    return judge(claim, mdp, inputs, whole if work is None else min(max(whole // QUICK, work), whole))


def _found(case: CaseArrays, witness: Witness | None) -> Counterexample | None:
    if not (witness and witness.breaks):
        return None
    return Counterexample(case, not witness.inexact, witness.work, witness.is_over_budget, bool(witness.step))


def as_counterexample(claim: Claim, case: CaseArrays, work: int | None = 0) -> Counterexample | None:
    """The exact case, if it breaks the claim. `work` is as for `_judged`."""
    return _found(case, _judged(claim, case, work))


def on_grid(claim: Claim, case: CaseArrays, grid: int | None) -> CaseArrays:
    """A float case in multiples of 1/grid, or with no grid in fractions that keep its smallest numbers."""
    if grid:
        return claim.domain.rounded(case, grid)
    return {name: space.rationalised(case[name]) for name, space in claim.domain.spaces.items()}


def confirm(claim: Claim, case: CaseArrays) -> Confirmation:
    """The coarsest rounding of a float case that breaks the claim: exactly if any does."""
    suspect, unsettled = None, ""
    for grid in (*CONFIRMING_GRIDS, None):
        near = on_grid(claim, case, grid)
        witness = _judged(claim, near)
        if witness and witness.is_over_budget and witness.breaks:
            witness = _judged(claim, near, None)
        if witness is None:
            continue
        found = _found(near, witness)
        if found and found.is_exact:
            return Confirmation(found)
        # Rounding to a grid shakes off a failure that is only noise. Off the grids, moving the last digits does.
        if found and not suspect and (grid or fails_nearby(claim, witness.mdp, witness.inputs)):
            suspect = found
        unsettled = unsettled or witness.inexact
        if witness.is_over_budget:
            return Confirmation(suspect, unsettled, is_over_budget=True)
    return Confirmation(suspect, unsettled)


def confirm_slight(claim: Claim, case: CaseArrays) -> Counterexample | None:
    """For a failure that is within the tolerance of floats. Most are rounding, and only an exact run can tell."""
    found = as_counterexample(claim, on_grid(claim, case, None))
    return found if found and found.is_exact else None


def tidied(claim: Claim, case: CaseArrays) -> Witness | None:
    """A float case that holds, on the coarsest grid that leaves it about as tight."""
    if not (original := judge_in_floats(claim, *arguments(claim, case))):
        return None
    for grid in GRIDS[1:-2]:
        near = claim.domain.rounded(case, grid, approximate)
        tidy = judge_in_floats(claim, *arguments(claim, near)) if claim.domain.contains(near) else None
        if not tidy or tidy.breaks:
            continue
        is_trivial = abs(tidy.lhs) + abs(tidy.rhs) <= SMALL or tidy.mdp.gamma < original.mdp.gamma / 2
        before, after = (relative_excess(witness.lhs, witness.rhs) for witness in (original, tidy))
        if not is_trivial and after >= 1.05 * before - TOLERANCE:  # Its slack has grown by 5% at most.
            return tidy
    return original
