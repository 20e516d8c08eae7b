"""Whether one case breaks a claim. Floats may suspect; only rationals refute."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from traceback import extract_tb
from typing import Any, NamedTuple

import numpy as np

from ...models import MDP, Inexact, InputError, Undefined, UserCodeError, approximate, exact
from ...models.arrays import Array
from ...models.display import Displayed
from ...models.rational import Infinite, strictly_exact
from .claim import Claim
from .comparisons import TOLERANCE, Comparison, Rejected, aligned, comparisons, excess, noting_hypotheses
from .domain import Case, take

CLEAR_MARGIN = 1e-6  # A claim that cannot run exactly must fail by this much, absolutely and relatively.
JITTERS = 100


@dataclass(frozen=True, eq=False)
class Witness(Displayed):
    """One case of a claim, with the entry of its comparisons that is furthest from holding."""

    claim: Claim = field(repr=False)
    mdp: MDP
    inputs: Mapping[str, Any]
    lhs: Any
    relation: str
    rhs: Any
    index: tuple[int, ...]  # Of that entry, where arrays were compared.
    working: Mapping[str, Any]
    breaks: bool
    inexact: str = ""  # Why the sides are floats, if the claim cannot run exactly.
    is_truth_value: bool = False  # Whether the claim returned True or False, and so has no sides to show.


def call(claim: Claim, mdp: MDP, inputs: Mapping[str, Any]) -> list[Comparison]:
    """Run the claim's own code. A fault in it is reported with its traceback."""
    try:
        returned = claim.function(mdp, **inputs)
    except (Undefined, UserCodeError):
        raise
    except (Exception, SystemExit) as error:
        hint = ". To state what must hold, return a comparison" if isinstance(error, AssertionError) else ""
        raise UserCodeError(f"the claim {claim.name} raised on {mdp}{hint}{_arrays(mdp, inputs)}", error) from error
    try:
        return comparisons(returned)
    except InputError as error:
        raise InputError(f"the claim {claim.name}: {error}") from None


def _arrays(mdp: MDP, inputs: Mapping[str, Any]) -> str:
    """A small case in full, so that a fault can be reproduced."""
    if mdp.batch_shape or mdp.rewards.size > 12:
        return ""
    named = {name: getattr(mdp, name) for name in ("transitions", "rewards", "start")} | dict(inputs)
    return "".join(f"\n  {name} = {x.tolist() if isinstance(x, np.ndarray) else x}" for name, x in named.items())


def one(value: Any, index: int) -> Any:
    """One case's input, from that input over a batch."""
    part = value[index]
    return int(part) if isinstance(part, np.integer) else part


def _batch_of_one(value: Any) -> Any:
    if not isinstance(value, MDP):
        return np.asarray(value)[None].copy()
    parts = {name: getattr(value, name)[None] for name in ("transitions", "ends", "rewards", "start", "available")}
    return MDP.unchecked(**parts, gamma=value.gamma, states=value.states, actions=value.actions)


def _own_copy(value: Any) -> Any:
    return value.copy() if isinstance(value, np.ndarray) else value


def _unbatched(value: Any) -> Any:
    return value[0] if isinstance(value, np.ndarray) and value.shape[:1] == (1,) else value


class _Entry(NamedTuple):
    excess: Any
    at: Comparison  # With one number on each side.
    place: tuple[int, ...]


def _entries(comparison: Comparison, batched: bool, as_exact: bool) -> Iterator[_Entry]:
    """Its worst finite entry, and one that fails by an infinite amount. NaN says nothing."""
    lhs, rhs = aligned(comparison, batched)
    if batched:
        lhs, rhs = np.asarray(_unbatched(lhs)), np.asarray(_unbatched(rhs))
        comparison = replace(comparison, working={name: _unbatched(x) for name, x in comparison.working.items()})
    finite = _is_finite(lhs) & _is_finite(rhs)
    if finite.any():
        left, right = (exact(side[finite]) if as_exact else approximate(side[finite]) for side in (lhs, rhs))
        over = excess(comparison.relation, left, right)
        if comparison.relation != "<":
            over[(left == 0) & (right == 0)] = -2  # Any other entry says more.
        k = over.argmax()
        yield _Entry(over[k], replace(comparison, lhs=left[k], rhs=right[k]), tuple(np.argwhere(finite)[k].tolist()))
    if not finite.all():
        for place in np.argwhere(~finite & ((lhs > rhs) | (lhs < rhs) & (comparison.relation == "=")))[:1].tolist():
            at = replace(comparison, lhs=lhs[tuple(place)], rhs=rhs[tuple(place)])
            yield _Entry(2 * CLEAR_MARGIN, at, tuple(place))  # Ranked low, as a finite failure says more.


def _worst_entry(claim: Claim, mdp: MDP, inputs: Mapping[str, Any]) -> _Entry | None:
    """None if the case misses a hypothesis, or has nothing to compare."""
    prepare = _batch_of_one if claim.batched else _own_copy
    with np.errstate(all="ignore"):
        try:
            with noting_hypotheses(1, claim.batched):
                returned = call(claim, prepare(mdp), {name: prepare(value) for name, value in inputs.items()})
        except (Rejected, Undefined):
            return None
        entries = [entry for comparison in returned for entry in _entries(comparison, claim.batched, mdp.is_exact)]
    return max(entries, key=lambda entry: (entry.excess, entry.at.relation == "<"), default=None)


def _is_finite(side: Array) -> Array:
    return np.asarray((side > -np.inf) & (side < np.inf))


def _witness(claim: Claim, mdp: MDP, inputs: Mapping[str, Any], entry: _Entry, breaks: Any, why: str = "") -> Witness:
    at = entry.at
    sides = at.lhs, at.relation, at.rhs
    return Witness(claim, mdp, inputs, *sides, entry.place, at.working, bool(breaks), why, at.is_truth_value)


def judge_in_floats(claim: Claim, mdp: MDP, inputs: Mapping[str, Any]) -> Witness | None:
    """`breaks` says only that the case is worth judging exactly."""
    if (entry := _worst_entry(claim, mdp, inputs)) is None:
        return None
    return _witness(claim, mdp, inputs, entry, entry.excess > (-TOLERANCE if entry.at.relation == "<" else TOLERANCE))


def judge(claim: Claim, mdp: MDP, inputs: Mapping[str, Any]) -> Witness | None:
    """Judge an exact case. None if it misses a hypothesis, or a side is undefined."""
    try:
        with strictly_exact():
            entry = _worst_entry(claim, mdp, inputs)
    except (UserCodeError, Inexact) as error:
        cause = error.__cause__ or error
        if isinstance(cause, ZeroDivisionError) and not isinstance(cause, Infinite):
            return None
        return _suspect(claim, mdp, inputs, cause)
    if entry is None:
        return None
    return _witness(claim, mdp, inputs, entry, entry.excess >= 0 if entry.at.relation == "<" else entry.excess > 0)


def _in_floats(value: Any) -> Any:
    return value.to_float() if isinstance(value, MDP) else value if _is_whole(value) else approximate(value)[()]


def _is_whole(value: Any) -> bool:
    return np.asarray(value).dtype.kind == "i"


def _suspect(claim: Claim, mdp: MDP, inputs: Mapping[str, Any], cause: BaseException) -> Witness | None:
    """The judgement in floats. If the claim raises there too, the fault is not one of exactness, and it is raised."""
    rounded = mdp.to_float(), {name: _in_floats(value) for name, value in inputs.items()}
    if (entry := _worst_entry(claim, *rounded)) is None:
        return None
    clear = min(entry.excess, abs(entry.at.lhs - entry.at.rhs)) > CLEAR_MARGIN
    if clear and entry.at.is_truth_value:
        clear = not any(nearby and nearby.excess <= 0 for nearby in _jittered(claim, *rounded))
    own = [frame for frame in extract_tb(cause.__traceback__) if frame.filename == claim.function.__code__.co_filename]
    place = f"{Path(own[-1].filename).name}, line {own[-1].lineno}: " if own else ""
    return _witness(claim, mdp, inputs, entry, clear, f"{place}{cause}")


def _jittered(claim: Claim, mdp: MDP, inputs: Mapping[str, Any]) -> Iterator[_Entry | None]:
    """The case with every number moved in its last digits. A truth value that turns on rounding flips on some."""
    rng = np.random.default_rng(0)

    def moved(x: Any) -> Any:
        return x if isinstance(x, MDP) or _is_whole(x) else x * (1 - 2.0**-50 * rng.integers(4, size=np.shape(x)))

    for _ in range(JITTERS):
        near = mdp.replace(gamma=moved(mdp.gamma), rewards=moved(mdp.rewards))
        yield _worst_entry(claim, near, {name: moved(value) for name, value in inputs.items()})


def arguments(claim: Claim, case: Case) -> tuple[MDP, dict[str, Any]]:
    """What the claim is called with for one case."""
    mdp, inputs = claim.domain.build(take(case, None))
    return mdp[0], {name: one(value, 0) for name, value in zip(claim.domain.inputs, inputs)}
