"""From a failure in floats to a small exact counterexample.

Smaller means, in this order: fewer states, fewer actions, less branching, no ending, then simpler numbers.
"""

from collections.abc import Iterator
from itertools import product
from typing import Any, NamedTuple

import numpy as np

from ...models import Rational, approximate
from ...models.arithmetic import Array
from ..claims.comparisons import HOLDS, SMALL, TOLERANCE, relative_excess
from ..claims.declaration import Claim
from ..claims.domain import AVAILABLE, FLOW, GAMMA, START, CaseArrays, Domain, size_of
from ..claims.judging import Witness, arguments, budget_for, fails_nearby, judge, judge_in_floats
from ..claims.spaces import GRIDS, Simplex

CONFIRMING_GRIDS = (2, 4, 12, 100, 10_000)
MAX_TRIES = 4_000
QUICK = 16  # A case is first judged on this fraction of its budget, since an endless loop would use all of it.


class Counterexample(NamedTuple):
    case: CaseArrays
    is_exact: bool
    work: int = 0  # That its exact run did.
    is_over_budget: bool = False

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
    rounded = {name: approximate(x) for name, x in case.items()}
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
    return Counterexample(case, not witness.inexact, witness.work, witness.is_over_budget)


def _rationalised(claim: Claim, case: CaseArrays) -> CaseArrays:
    return {name: space.rationalised(case[name]) for name, space in claim.domain.spaces.items()}


def confirm(claim: Claim, case: CaseArrays) -> Confirmation:
    """The coarsest rounding of a float case that breaks the claim: exactly if any does."""
    suspect, unsettled = None, ""
    for grid in (*CONFIRMING_GRIDS, None):
        spaces = claim.domain.spaces.items()
        near = {name: space.rounded(case[name], grid) for name, space in spaces} if grid else _rationalised(claim, case)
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
    near = _rationalised(claim, case)
    found = _found(near, _judged(claim, near))
    return found if found and found.is_exact else None


def tidied(claim: Claim, case: CaseArrays) -> Witness | None:
    """A float case that holds, on the coarsest grid that leaves it about as tight."""
    original = judge_in_floats(claim, *arguments(claim, case))
    for grid in GRIDS[1:-2] if original else ():
        near = {name: approximate(space.rounded(case[name], grid)) for name, space in claim.domain.spaces.items()}
        tidy = judge_in_floats(claim, *arguments(claim, near)) if claim.domain.contains(near) else None
        if original and tidy and not tidy.breaks and abs(tidy.lhs) + abs(tidy.rhs) > SMALL:
            before, after = (relative_excess(witness.lhs, witness.rhs) for witness in (original, tidy))
            if after >= 1.05 * before - TOLERANCE:
                return tidy
    return original


def _cost(x: Rational) -> int:
    return 4 * x.denominator + 2 * abs(x.numerator) + (x < 0)


def _number_cost(name: str, values: Any) -> int:
    if name == AVAILABLE:  # Each action that is offered is one more row to read.
        return 20 * int(np.count_nonzero(values))
    if name == GAMMA and values in (0, 1):  # These are degenerate, and convince less than 1/2 does.
        return 50
    return sum(map(_cost, np.ravel(values)))


def measure(found: Counterexample) -> tuple[int, ...]:
    case = found.case
    states, actions = size_of(case)
    branching = np.count_nonzero(case[FLOW]) + np.count_nonzero(case[START])
    ends = bool(np.count_nonzero(case[FLOW][..., states:]))
    numbers = sum(_number_cost(name, values[()]) for name, values in case.items())
    return not found.is_exact, states, actions, int(branching), ends, numbers


def _without(domain: Domain, case: CaseArrays, axis: str, index: int, heir: int) -> CaseArrays:
    """The case without one state or action. Its probability goes to `heir`, which for a state may be the end."""
    result = {}
    for name, space in domain.spaces.items():
        x = case[name].copy()
        along = [k for k, letter in enumerate(space.axes) if letter.replace("e", "s") == axis]
        if isinstance(space, Simplex) and x.ndim - 1 in along:
            x[..., heir if heir < x.shape[-1] else index - 1] += x[..., index]
        for k in along:
            x = np.delete(x, index, k)
        result[name] = x
    return result


def _swapped(domain: Domain, case: CaseArrays, state: int) -> CaseArrays:
    """The case with `state` renamed as the first."""
    result = {}
    for name, space in domain.spaces.items():
        x = case[name]
        for k in (k for k, letter in enumerate(space.axes) if letter in "se"):
            order = np.arange(x.shape[k])
            order[[0, state]] = state, 0
            x = np.take(x, order, k)
        result[name] = x
    return result


def _smaller_cases(domain: Domain, case: CaseArrays) -> Iterator[CaseArrays]:
    states, actions = size_of(case)
    for axis, count, least, heirs in (
        ("s", states, domain.states[0], states + domain.may_end),
        ("a", actions, domain.actions[0], actions),
    ):
        if count > least:
            for index, heir in product(reversed(range(count)), range(min(heirs, 6))):
                if (heirs - 1 - heir) != index:
                    yield _without(domain, case, axis, index, heirs - 1 - heir)
    for (name, space), grid in product(domain.spaces.items(), GRIDS[:8]):
        yield case | {name: space.rounded(case[name], grid)}


def _with(x: Array, index: tuple[int, ...], value: Any) -> Array:
    x = x.copy()
    x[index] = value
    return x


def shrink(claim: Claim, found: Counterexample) -> Iterator[Counterexample]:
    """Ever smaller counterexamples, until no single change gives one."""
    if not found.is_over_budget:
        yield from _shrunk(claim, found)
        return
    # The steps have quick runs, which cannot tell an endless loop from a long one. So the last is judged in full.
    *_, last = found, *_shrunk(claim, found)
    if last is not found and (judged := _found(last.case, _judged(claim, last.case, None))):
        yield judged


def _shrunk(claim: Claim, found: Counterexample) -> Iterator[Counterexample]:
    domain, tries, size = claim.domain, 0, measure(found)

    def attempt(case: CaseArrays) -> Counterexample | None:
        """A smaller case should not need much more work than the one at hand."""
        better = _found(case, _judged(claim, case, 0 if found.is_over_budget else 2 * found.work))
        is_no_worse = better and better.is_exact >= found.is_exact and better.is_over_budget <= found.is_over_budget
        return better if is_no_worse else None

    def accepts(case: CaseArrays) -> bool:
        nonlocal found, size, tries
        if tries >= MAX_TRIES or not (proposed := measure(Counterexample(case, found.is_exact))) < size:
            return False
        tries += 1
        if better := attempt(case):
            found, size = better, (not better.is_exact, *proposed[1:])
        return found is better

    while tries < MAX_TRIES:
        before = size
        while any(map(accepts, _smaller_cases(domain, found.case))):
            yield found
        for name, space in domain.spaces.items():
            for index, value in space.simpler(found.case[name]):
                if tries < MAX_TRIES and accepts(found.case | {name: _with(found.case[name], index, value)}):
                    yield found
        if size == before:
            break
    if (first := int(found.case[START].argmax())) and (renamed := attempt(_swapped(domain, found.case, first))):
        yield renamed
