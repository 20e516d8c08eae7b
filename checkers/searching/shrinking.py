"""From a failure in floats to a small exact counterexample.

Smaller means, in this order: fewer states, fewer actions, less branching, no ending, then simpler numbers.
"""

from collections.abc import Iterator
from itertools import product
from typing import Any, NamedTuple

import numpy as np

from ...models import Rational, approximate
from ...models.arrays import Array
from ..claims.claim import Claim
from ..claims.comparisons import SMALL, TOLERANCE, relative_excess
from ..claims.domain import AVAILABLE, FLOW, GAMMA, START, Case, Domain, size_of
from ..claims.judging import Witness, arguments, judge, judge_in_floats
from ..claims.spaces import GRIDS, Simplex

FINEST_SUSPECT = 10_000  # A failure in floats alone must survive rounding to this grid, which noise does not.
MAX_TRIES = 4_000


class Counterexample(NamedTuple):
    case: Case
    is_exact: bool


def _try(claim: Claim, case: Case) -> Counterexample | None:
    """Judge an exact case, unless floats show at less cost that it holds."""
    rounded = {name: approximate(x) for name, x in case.items()}
    guess = judge_in_floats(claim, *arguments(claim, rounded)) if claim.domain.contains(rounded) else None
    if guess is None or not guess.breaks:
        return None
    mdp, inputs = arguments(claim, case)
    witness = None if claim.domain.objection(mdp, inputs) else judge(claim, mdp, inputs)
    return Counterexample(case, not witness.inexact) if witness and witness.breaks else None


def confirm(claim: Claim, case: Case) -> Counterexample | None:
    """The coarsest rounding of a float case that breaks the claim: exactly if any does."""
    spaces, suspect = claim.domain.spaces.items(), None
    for grid in (2, 4, 12, 100, FINEST_SUSPECT):
        found = _try(claim, {name: space.rounded(case[name], grid) for name, space in spaces})
        if found and found.is_exact:
            return found
        suspect = suspect or found
    found = _try(claim, {name: space.rationalised(case[name]) for name, space in spaces})
    return found if found and found.is_exact else suspect


def tidied(claim: Claim, case: Case) -> Witness | None:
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


def _without(domain: Domain, case: Case, axis: str, index: int, heir: int) -> Case:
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


def _swapped(domain: Domain, case: Case, state: int) -> Case:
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


def _smaller_cases(domain: Domain, case: Case) -> Iterator[Case]:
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
    domain, tries, size = claim.domain, 0, measure(found)

    def accepts(case: Case) -> bool:
        nonlocal found, size, tries
        if tries >= MAX_TRIES or not (proposed := measure(Counterexample(case, found.is_exact))) < size:
            return False
        tries += 1
        if (better := _try(claim, case)) and better.is_exact >= found.is_exact:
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
    if (first := int(found.case[START].argmax())) and (renamed := _try(claim, _swapped(domain, found.case, first))):
        yield renamed
