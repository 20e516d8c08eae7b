"""Whether one case breaks a claim. Floats may suspect; only rationals, and balls that are apart, refute."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

import numpy as np

from ...models import MDP, Ball, InputError, Undecided, Undefined, UserCodeError, approximate, ball_arithmetic, exact
from ...models.arithmetic import Array, Scalar
from ...models.arithmetic.ball import is_nan
from ...models.arithmetic.rational import ExactRun, OverBudget, exact_run
from ...models.display import Displayed
from .comparisons import HOLDS, TOLERANCE, Comparison, Notes, Rejected, aligned, comparisons, excess, listening
from .declaration import Claim
from .domain import Case, CaseArrays, take
from .enclosures import PRECISIONS, ball_excess, digits_apart, simplified
from .exact.arithmetic import without_floats
from .exact.by_zero import ByZero
from .exact.copies import ExactCopies
from .exact.loops import limited
from .exact.obstacles import Advice, advice_on, with_line
from .exact.ties import forgiving
from .naming import Written
from .places import Place

CLEAR_MARGIN = 1e-6  # A claim that cannot run exactly must fail by this much, absolutely and relatively.
JITTERS = 100  # Nearby cases on which a failure must stay. Mere rounding would have to go one way in them all.
# The work that one exact run may do, in the units of `ExactRun`. An endless loop on a small MDP is stopped within a
# second, and a large MDP has enough for some hundreds of sweeps that multiply every transition probability.
BASE_WORK, WORK_AN_ENTRY = 500_000, 2_000


@dataclass(frozen=True, eq=False)
class Witness(Displayed):
    """One case of a claim, with the entry of its comparisons that is furthest from holding."""

    claim: Claim = field(repr=False)
    mdp: MDP
    inputs: Mapping[str, Any]
    lhs: Scalar
    relation: str
    rhs: Scalar
    index: tuple[int, ...]  # Of that entry, where arrays were compared.
    working: Mapping[str, Any]
    breaks: bool
    inexact: str = ""  # Why the case could not be judged exactly, if it could not.
    is_truth_value: bool = False  # Whether the claim returned True or False, and so has no sides to show.
    advice: Advice | None = None  # What to do about `inexact`.
    work: int = 0  # That the exact run did.
    step: Place | None = None  # Of the step that this entry belongs to. Then only that step `breaks`.
    written: Written = field(default_factory=Written)

    @property
    def is_over_budget(self) -> bool:
        return self.advice is Advice.BUDGET

    @property
    def is_enclosed(self) -> bool:
        """Whether a side is a `Ball`."""
        return Ball in (type(self.lhs), type(self.rhs))

    def decimals(self, least: int = 10) -> tuple[Any, Any]:
        """The sides, with a ball as text that has enough digits to tell them apart."""
        digits = digits_apart(self.lhs, self.rhs, least) if self.is_enclosed else least
        lhs, rhs = (x.decimal(digits) if type(x) is Ball else x for x in (self.lhs, self.rhs))
        return lhs, rhs

    @property
    def actual_relation(self) -> str:
        """The one that its sides are in: the claim's own, or its negation."""
        return {"≤": ">", "<": "≥", "=": "≠"}[self.relation] if self.breaks else self.relation

    def as_written(self, lhs: Any, relation: str, rhs: Any) -> tuple[Any, str, Any]:
        """In the claim's own order. `at_least` is held with its sides swapped."""
        mirrored = {"≤": "≥", ">": "<"}.get(relation, relation)
        return (rhs, mirrored, lhs) if self.written.is_reversed else (lhs, relation, rhs)


def call(
    claim: Claim, mdp: MDP, inputs: Mapping[str, Any], notes: Notes, run: ExactRun | None = None
) -> list[Comparison]:
    """The claim's steps and what it returns, while `notes` is listening. In an exact run its exact copy is called.

    A fault in it is reported with its traceback.
    """
    notes.steps = []
    try:
        function = ExactCopies(run).callee(claim.function) if run else limited(claim.function)
        returned = function(mdp, **inputs)
    except (Undefined, UserCodeError):
        raise
    except (Exception, SystemExit) as error:
        hint = ". To state what must hold, return a comparison" if isinstance(error, AssertionError) else ""
        raise UserCodeError(f"the claim {claim.name} raised on {mdp}{hint}{_arrays(mdp, inputs)}", error) from error
    try:
        return notes.steps + comparisons(returned)
    except InputError as error:
        raise InputError(f"the claim {claim.name}: {error}") from None


def _arrays(mdp: MDP, inputs: Mapping[str, Any]) -> str:
    """A small case in full, so that a fault can be reproduced."""
    if mdp.batch_shape or mdp.rewards.size > 12:
        return ""
    named = {name: getattr(mdp, name) for name in ("transitions", "rewards", "start")} | dict(inputs)
    return "".join(f"\n  {name} = {x.tolist() if isinstance(x, np.ndarray) else x}" for name, x in named.items())


def input_at(value: Any, index: int) -> Any:
    """One case's input, from that input over a batch."""
    part = value[index]
    return int(part) if isinstance(part, np.integer) else part


def _batch_of_one(value: Any) -> Any:
    return value.map_arrays(lambda x: x[None]) if isinstance(value, MDP) else np.asarray(value)[None].copy()


def _own_copy(value: Any) -> Any:
    return value.copy() if isinstance(value, np.ndarray) else value


def _unbatched(value: Any) -> Any:
    return value[0] if isinstance(value, np.ndarray) and value.shape[:1] == (1,) else value


class _Element(NamedTuple):
    """One entry of a comparison of arrays."""

    excess: Scalar
    at: Comparison  # With one number on each side.
    place: tuple[int, ...]
    is_decided: bool = True  # False if the sides are balls that overlap. Then `excess` is just below 0.


def _entries(comparison: Comparison, batched: bool, as_exact: bool) -> Iterator[_Element]:
    """Its worst finite entry, and one that fails by an infinite amount. NaN says nothing."""
    lhs, rhs = aligned(comparison, batched)
    if batched:
        lhs, rhs = np.asarray(_unbatched(lhs)), np.asarray(_unbatched(rhs))
        comparison = replace(comparison, working={name: _unbatched(x) for name, x in comparison.working.items()})
    if as_exact:
        lhs, rhs = simplified(exact_side(lhs)), simplified(exact_side(rhs))
        if Ball in map(type, (*lhs.flat, *rhs.flat)):
            lhs, rhs = lhs.astype(object), rhs.astype(object)  # Copies, for `_ball_entries` to write in.
            yield from _ball_entries(comparison, lhs, rhs)
    finite = _is_finite(lhs) & _is_finite(rhs)
    if finite.any():
        left, right = (exact(side[finite]) if as_exact else approximate(side[finite]) for side in (lhs, rhs))
        over = excess(comparison.relation, left, right)
        if comparison.relation != "<":
            over[(left == 0) & (right == 0)] = -2  # Any other entry says more.
        k = over.argmax()
        yield _Element(over[k], replace(comparison, lhs=left[k], rhs=right[k]), tuple(np.argwhere(finite)[k].tolist()))
    if not finite.all():
        defined = (lhs == lhs) & (rhs == rhs)
        fails = np.logical_not(HOLDS[comparison.relation](lhs, rhs))
        for place in np.argwhere(~finite & defined & fails)[:1].tolist():
            at = replace(comparison, lhs=lhs[tuple(place)], rhs=rhs[tuple(place)])
            yield _Element(2 * CLEAR_MARGIN, at, tuple(place))  # Ranked low, as a finite failure says more.


def _ball_entries(comparison: Comparison, lhs: Array, rhs: Array) -> Iterator[_Element]:
    """Each entry that has a ball. It is then made NaN in the arrays, which leaves the others."""
    for place in np.ndindex(lhs.shape):
        left, right = lhs.item(place), rhs.item(place)
        if Ball in (type(left), type(right)):
            lhs[place] = rhs[place] = np.nan
            if not (is_nan(left) or is_nan(right)):
                over, is_decided = ball_excess(comparison.relation, left, right)
                yield _Element(over, replace(comparison, lhs=left, rhs=right), place, is_decided)


def exact_side(side: Array) -> Array:
    """With NaN for 0/0. A side that is x/0, or a float, cannot be judged exactly."""
    if side.dtype == object and ByZero in map(type, side.flat):
        entries = [(np.nan if x.is_nan else x.fail()) if type(x) is ByZero else x for x in side.flat]
        side = np.array(entries, object).reshape(side.shape)
    return without_floats(side)


def compared_on(claim: Claim, mdp: MDP, inputs: Mapping[str, Any], run: ExactRun | None = None) -> list[Comparison]:
    """All that the claim compares on one case, which for a batched claim is a batch of one. It may raise `Rejected`."""
    with listening(Notes(np.zeros(1), claim.batched, names_sides=True)) as notes:
        return call(claim, *prepared(claim, mdp, inputs), notes, run)


def prepared(claim: Claim, mdp: MDP, inputs: Mapping[str, Any]) -> Case:
    prepare = _batch_of_one if claim.batched else _own_copy
    return Case(prepare(mdp), {name: prepare(value) for name, value in inputs.items()})


class ExactEntries(NamedTuple):
    comparison: Comparison
    entries: list[tuple[Scalar, str, Scalar]]  # Each as lhs, relation and rhs.


def exact_entries(claim: Claim, case: Case) -> list[ExactEntries] | None:
    """Every entry that the claim compares on one case, or none if it skips the case.

    None if the case is outside the claim, cannot be run exactly, or has an undefined side.
    """
    if claim.domain.objection(*case):
        return None
    found = []
    try:
        with exact_run(budget_for(case.mdp)) as run, np.errstate(all="ignore"):
            for comparison in compared_on(claim, *case, run):
                lhs, rhs = (exact_side(side).ravel().tolist() for side in aligned(comparison, claim.batched))
                found.append(ExactEntries(comparison, [(x, comparison.relation, y) for x, y in zip(lhs, rhs)]))
    except Rejected:
        found = []
    except (UserCodeError, InputError, TypeError, ZeroDivisionError, OverBudget):
        return None
    return None if run.fault or any(is_nan(x) for each in found for entry in each.entries for x in entry) else found


def _fails(entry: _Element, tolerance: float) -> bool:
    return bool(entry.excess >= -tolerance if entry.at.relation == "<" else entry.excess > tolerance)


def _worst_entry(claim: Claim, mdp: MDP, inputs: Mapping[str, Any], run: ExactRun | None = None) -> _Element | None:
    """None if the case misses a hypothesis, or has nothing to compare. A step is the worst only if it alone fails."""
    with np.errstate(all="ignore"):
        try:
            returned = compared_on(claim, mdp, inputs, run)
        except Rejected:
            return None
        except Undefined:
            if run:  # Floats may not notice, and then their failure must not be lost.
                raise
            return None
        if run:
            run.budget = np.inf  # It bounds the claim's own work.
        entries = [entry for comparison in returned for entry in _entries(comparison, claim.batched, bool(run))]
    if any(comparison.step for comparison in returned):
        own = [entry for entry in entries if not entry.at.step]
        tolerance = 0 if run else TOLERANCE
        if any(_fails(entry, tolerance) for entry in own) or not any(_fails(entry, 0) for entry in entries):
            entries = own
    return max(entries, key=_badness, default=None)


def _badness(entry: _Element) -> tuple[bool, bool, Scalar, bool]:
    return _fails(entry, 0), not entry.is_decided, entry.excess, entry.at.relation == "<"


def _is_finite(side: Array) -> Array:
    return np.asarray((side > -np.inf) & (side < np.inf))


def _witness(claim: Claim, mdp: MDP, inputs: Mapping[str, Any], entry: _Element, breaks: Any, **more: Any) -> Witness:
    at = entry.at
    sides = at.lhs, at.relation, at.rhs
    return Witness(
        claim,
        mdp,
        inputs,
        *sides,
        entry.place,
        at.working,
        bool(breaks),
        is_truth_value=at.is_truth_value,
        step=at.step,
        written=at.written,
        **more,
    )


def judge_in_floats(claim: Claim, mdp: MDP, inputs: Mapping[str, Any]) -> Witness | None:
    """`breaks` says only that the case is worth judging exactly."""
    if (entry := _worst_entry(claim, mdp, inputs)) is None:
        return None
    return _witness(claim, mdp, inputs, entry, _fails(entry, TOLERANCE))


def budget_for(mdp: MDP) -> int:
    return BASE_WORK + WORK_AN_ENTRY * mdp.n_states * mdp.rewards.size


def judge(claim: Claim, mdp: MDP, inputs: Mapping[str, Any], budget: int | None = None) -> Witness | None:
    """Judge an exact case. None if it misses a hypothesis, or a side is undefined.

    Where balls cannot decide, it is judged again with more bits. What the most cannot decide does not break the claim.
    """
    witness = None
    for bits in PRECISIONS:
        try:
            with exact_run(budget or budget_for(mdp)) as run, ball_arithmetic(bits):
                entry = _worst_entry(claim, mdp, inputs, run)
            if run.fault:  # The claim caught it, and so went another way than it does in floats.
                raise run.fault
        except (UserCodeError, TypeError, AttributeError, ZeroDivisionError, Undefined, OverBudget) as error:
            cause = run.fault or (error.__cause__ if isinstance(error, UserCodeError) else None) or error
            if isinstance(cause, OverBudget) and bits > PRECISIONS[0]:
                break
            witness = _suspect(claim, mdp, inputs, cause, run.work)
            if not isinstance(cause, Undecided):
                break
        else:
            if entry is None:
                return None
            witness = _witness(claim, mdp, inputs, entry, _fails(entry, 0), work=run.work)
            if entry.is_decided:
                break
            if entry.at.relation == "<":  # A tie would break it, and for the other relations only a tiny gap would.
                witness = replace(witness, inexact=f"its sides agree to {bits:,} bits", advice=Advice.TIE)
    return witness


def _in_floats(value: Any) -> Any:
    return value.to_float() if isinstance(value, MDP) else value if _is_whole(value) else approximate(value)[()]


def _is_whole(value: Any) -> bool:
    return np.asarray(value).dtype.kind == "i"


def _rounded(mdp: MDP, inputs: Mapping[str, Any]) -> Case:
    return Case(mdp.to_float(), {name: _in_floats(value) for name, value in inputs.items()})


def _is_clear(entry: _Element) -> bool:
    return bool(entry.excess > CLEAR_MARGIN and abs(entry.at.lhs - entry.at.rhs) > CLEAR_MARGIN)


def _suspect(claim: Claim, mdp: MDP, inputs: Mapping[str, Any], cause: BaseException, work: int) -> Witness | None:
    """The judgement in floats. If the claim raises there too, the fault is not one of exactness, and it is raised."""
    if (entry := _worst_entry(claim, *_rounded(mdp, inputs))) is None:
        return None
    with np.errstate(invalid="ignore"):
        clear = _is_clear(entry) and not isinstance(cause, Undecided)  # Floats know even less of a tie.
    if clear and entry.at.is_truth_value:
        clear = not _holds_if_ties_are_forgiven(claim, mdp, inputs)
    # A truth value has no margin, and where rationals divide by zero, floats may divide by a rounding error.
    if clear and (entry.at.is_truth_value or isinstance(cause, ZeroDivisionError)):
        clear = fails_nearby(claim, mdp, inputs)
    inexact = with_line(claim.place.file, cause)
    return _witness(claim, mdp, inputs, entry, clear, inexact=inexact, advice=advice_on(cause), work=work)


def _holds_if_ties_are_forgiven(claim: Claim, mdp: MDP, inputs: Mapping[str, Any]) -> bool:
    try:
        entry = _worst_entry(replace(claim, function=forgiving(claim.function)), *_rounded(mdp, inputs))
    except UserCodeError:  # The claim was not written for the branch that it took.
        return False
    return entry is not None and entry.excess <= 0


def fails_nearby(claim: Claim, mdp: MDP, inputs: Mapping[str, Any]) -> bool:
    """Whether a failure in floats stays when the last digits of the case move. One that is only rounding does not."""
    return not any(nearby and nearby.excess <= 0 for nearby in _jittered(claim, *_rounded(mdp, inputs)))


def _jittered(claim: Claim, mdp: MDP, inputs: Mapping[str, Any]) -> Iterator[_Element | None]:
    """The case with every number moved in its last digits."""
    rng = np.random.default_rng(0)

    def moved(x: Any) -> Any:
        return x if isinstance(x, MDP) or _is_whole(x) else x * (1 - 2.0**-50 * rng.integers(4, size=np.shape(x)))

    for _ in range(JITTERS):
        near = mdp.replace(gamma=moved(mdp.gamma), rewards=moved(mdp.rewards))
        yield _worst_entry(claim, near, {name: moved(value) for name, value in inputs.items()})


def arguments(claim: Claim, case: CaseArrays) -> Case:
    """What the claim is called with, from the arrays of one case."""
    mdps, inputs = claim.domain.build(take(case, None))
    return Case(mdps[0], {name: input_at(value, 0) for name, value in inputs.items()})
