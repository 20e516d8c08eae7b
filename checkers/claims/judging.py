"""Whether one case breaks a claim. Floats may suspect; only rationals refute."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from traceback import extract_tb
from typing import Any

import numpy as np

from ...models import MDP, InputError, Undefined, UserCodeError, approximate, exact
from ...models.arrays import Array
from ...models.display import Displayed
from ...models.rational import strictly_exact
from .claim import Claim
from .comparisons import TOLERANCE, Comparison, Rejected, aligned, comparisons, excess, noting_hypotheses
from .domain import Case, take

CLEAR_MARGIN = 1e-6  # A claim that cannot run exactly must fail by this much, absolutely and relatively.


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


def call(claim: Claim, mdp: MDP, inputs: Mapping[str, Any]) -> list[Comparison]:
    """Run the claim's own code. A fault in it is reported with its traceback."""
    try:
        returned = claim.function(mdp, **inputs)
    except (Undefined, UserCodeError):
        raise
    except Exception as error:
        raise UserCodeError(f"the claim {claim.name} raised on {mdp}", error) from error
    try:
        return comparisons(returned)
    except InputError as error:
        raise InputError(f"the claim {claim.name}: {error}") from None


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


def _worst_entry(claim: Claim, mdp: MDP, inputs: Mapping[str, Any]) -> tuple[Comparison, tuple[int, ...], Any] | None:
    """That entry's comparison, index and excess. None if the case misses a hypothesis, or a side is undefined."""
    prepare = _batch_of_one if claim.batched else _own_copy
    try:
        with noting_hypotheses(1, claim.batched), np.errstate(all="ignore"):
            returned = call(claim, prepare(mdp), {name: prepare(value) for name, value in inputs.items()})
    except (Rejected, Undefined):
        return None
    entries = []
    for comparison in returned:
        lhs, rhs = aligned(comparison, claim.batched)
        working = comparison.working
        if claim.batched:
            lhs, rhs = np.asarray(_unbatched(lhs)), np.asarray(_unbatched(rhs))
            working = {name: _unbatched(value) for name, value in working.items()}
        usable = _is_finite(lhs) & _is_finite(rhs)
        lhs, rhs = (exact(side[usable]) if mdp.is_exact else approximate(side[usable]) for side in (lhs, rhs))
        if len(lhs):
            over = excess(comparison.relation, lhs, rhs)
            if comparison.relation != "<":
                over[(lhs == 0) & (rhs == 0)] = -2  # Any other entry says more.
            k = over.argmax()
            index = tuple(map(int, np.argwhere(usable)[k]))
            entries.append((Comparison(lhs[k], comparison.relation, rhs[k], working), index, over[k]))
    return max(entries, key=lambda entry: (entry[2], entry[0].relation == "<"), default=None)


def _is_finite(side: Array) -> Array:
    return np.asarray((side > -np.inf) & (side < np.inf))


def _witness(claim: Claim, mdp: MDP, inputs: Mapping[str, Any], entry: Any, breaks: Any, inexact: str = "") -> Witness:
    at, index, _ = entry
    return Witness(claim, mdp, inputs, at.lhs, at.relation, at.rhs, index, at.working, bool(breaks), inexact)


def judge_in_floats(claim: Claim, mdp: MDP, inputs: Mapping[str, Any]) -> Witness | None:
    """`breaks` says only that the case is worth judging exactly."""
    entry = _worst_entry(claim, mdp, inputs)
    if entry is None:
        return None
    return _witness(claim, mdp, inputs, entry, entry[2] > (-TOLERANCE if entry[0].relation == "<" else TOLERANCE))


def judge(claim: Claim, mdp: MDP, inputs: Mapping[str, Any]) -> Witness | None:
    """Judge an exact case. None if it misses a hypothesis, or a side is undefined."""
    try:
        with strictly_exact() as exactness:
            entry = _worst_entry(claim, mdp, inputs)
    except UserCodeError as error:
        if isinstance(error.__cause__, ZeroDivisionError):
            return None
        return _suspect(claim, mdp, inputs, error)
    if entry is None:
        return None
    if exactness.took_rounded_float:  # Such as √2: its last digit must not decide.
        return _witness(claim, mdp, inputs, entry, entry[2] > TOLERANCE)
    return _witness(claim, mdp, inputs, entry, entry[2] >= 0 if entry[0].relation == "<" else entry[2] > 0)


def _in_floats(value: Any) -> Any:
    return value.to_float() if isinstance(value, MDP) else value if _is_whole(value) else approximate(value)[()]


def _is_whole(value: Any) -> bool:
    return np.asarray(value).dtype.kind == "i"


def _suspect(claim: Claim, mdp: MDP, inputs: Mapping[str, Any], error: UserCodeError) -> Witness | None:
    """The judgement in floats. If the claim raises there too, the fault is not one of exactness, and it is raised."""
    entry = _worst_entry(claim, mdp.to_float(), {name: _in_floats(value) for name, value in inputs.items()})
    if entry is None:
        return None
    at, cause = entry[0], error.__cause__
    assert cause is not None
    frames = extract_tb(cause.__traceback__)
    own = [frame for frame in frames if frame.filename == claim.function.__code__.co_filename] or frames
    reason = f"{Path(own[-1].filename).name}, line {own[-1].lineno}: {cause}"
    return _witness(claim, mdp, inputs, entry, min(entry[2], abs(at.lhs - at.rhs)) > CLEAR_MARGIN, reason)


def arguments(claim: Claim, case: Case) -> tuple[MDP, dict[str, Any]]:
    """What the claim is called with for one case."""
    mdp, inputs = claim.domain.build(take(case, None))
    return mdp[0], {name: one(value, 0) for name, value in zip(claim.domain.inputs, inputs)}
