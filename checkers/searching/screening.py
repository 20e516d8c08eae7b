"""Running a claim on many cases in floats. Every relation becomes pairs (lhs, rhs) that should have lhs ≤ rhs."""

from collections.abc import Callable, Mapping, Sequence
from itertools import chain
from typing import Any, NamedTuple

import numpy as np

from ...models import MDP, InputError, Undefined
from ...models.arithmetic import Array, Scalar
from ...models.solvers.rounding import rough_floats
from ...models.storage import Dense
from ..claims.comparisons import SMALL, TOLERANCE, Comparison, Notes, Rejected, aligned, listening
from ..claims.declaration import Claim
from ..claims.domain import GAMMA, CaseArrays, size_of, take
from ..claims.judging import call, input_at
from ..tracing import Graph
from ..tracing.batches import arrays_of, entries_in, run

GRAPH_FAULTS = InputError, IndexError  # What a graph raises where the claim's function would raise, or skip the case.
GRAPH_ENTRIES = 16_000_000  # Numbers held in one run of a graph: 128 MB of floats.
FEW_CASES = 16  # Running these one at a time costs about as much as running a graph once.


class Sides(NamedTuple):
    """What a claim compared, on each case of a batch."""

    lhs: Array  # [pairs, cases]. Finite, or NaN where a side is undefined.
    rhs: Array
    shortfall: Array  # [cases]: 0 where the hypotheses are met.


def screen(claim: Claim, cases: CaseArrays, graph: Graph | None = None, recover: bool = True) -> Sides:
    """With the claim's graph, that is run in place of its function. Unless told not to `recover`, it hands the cases
    on which it fails to the function, which skips them or reports the fault with its own traceback."""
    mdps, inputs = claim.domain.build(cases)
    inside = claim.domain.in_family(mdps)
    with np.errstate(all="ignore"), rough_floats():
        if graph:
            return _by_graph(claim, graph, cases, arrays_of(mdps, inputs, cases[GAMMA]), inside, recover)
        if claim.batched:
            sides = _together(claim, mdps, inputs)
            sides.shortfall[~inside] = 1
        else:
            sides = _one_by_one(claim, mdps, inputs, cases[GAMMA], inside)
    return _without_infinities(sides)


def _by_graph(
    claim: Claim, graph: Graph, cases: CaseArrays, arrays: Mapping[str, Array], inside: Array, recover: bool
) -> Sides:
    count = len(inside)
    if count == 1 or count * entries_in(graph, *size_of(cases)) <= GRAPH_ENTRIES:
        shortfall = np.where(inside, 0.0, 1.0)
        try:
            paths = [(some, _rows(claim, compared, len(some))) for some, compared in run(graph, arrays, shortfall)]
        except GRAPH_FAULTS:
            if not recover:
                raise
            if count <= FEW_CASES:
                return screen(claim, cases)
        else:
            return _without_infinities(Sides(*_merged(paths, count), shortfall))
    return _of_halves(count, lambda half: screen(claim, take(cases, half), graph, recover))


def _merged(parts: Sequence[tuple[Array | slice, tuple[Array, Array]]], count: int) -> tuple[Array, Array]:
    """Each part has the two sides of some of the cases. One with fewer pairs than another repeats them."""
    if len(parts) == 1 and parts[0][1][0].shape[1] == count:
        return parts[0][1]
    lhs, rhs = np.full((2, max((len(sides[0]) for _, sides in parts), default=1), count), np.nan)
    for some, sides in parts:
        lhs[:, some], rhs[:, some] = (np.resize(side, (len(lhs), side.shape[1])) for side in sides)
    return lhs, rhs


def _of_halves(count: int, screened: Callable[[slice], Sides]) -> Sides:
    halves = slice(count // 2), slice(count // 2, None)
    parts = list(map(screened, halves))
    sides = _merged([(half, (part.lhs, part.rhs)) for half, part in zip(halves, parts)], count)
    return Sides(*sides, np.concatenate([part.shortfall for part in parts]))


def _without_infinities(sides: Sides) -> Sides:
    """An infinite failure becomes a slight one, so that finite failures are judged first. An infinite slack is wide."""
    lhs, rhs, shortfall = sides
    infinite = np.isinf(lhs) | np.isinf(rhs)
    if not infinite.any():
        return sides
    stand_in = np.select([lhs > rhs, lhs <= rhs], [2 * TOLERANCE * SMALL, -1e9], np.nan)
    return Sides(np.where(infinite, stand_in, lhs), np.where(infinite, 0, rhs), shortfall)


def _pairs(relation: str, lhs: Scalar, rhs: Scalar) -> list[tuple[Scalar, Scalar]]:
    if relation == "<":  # Lifted, so that a tie looks like a failure and is judged exactly.
        lift = 2 * TOLERANCE * (abs(lhs) + abs(rhs) + SMALL)
        if np.isinf(lift).any():  # No lift moves an infinite side, so a tie there becomes ∞ ≤ 0.
            tied = np.isinf(lhs) & (lhs == rhs)
            return [(np.where(tied, np.inf, lhs + np.where(np.isinf(lift), 0, lift)), np.where(tied, 0, rhs))]
        return [(lhs + lift, rhs)]
    return [(lhs, rhs), (rhs, lhs)] if relation == "=" else [(lhs, rhs)]


def _in_floats(claim: Claim, comparison: Comparison, batched: bool) -> tuple[Array, Array]:
    try:
        lhs, rhs = aligned(comparison, batched)
        return np.asarray(lhs, float), np.asarray(rhs, float)
    except InputError as error:
        raise InputError(f"the claim {claim.name}: {error}") from None
    except (TypeError, ValueError) as error:
        raise InputError(f"the claim {claim.name} must compare numbers or arrays of one shape: {error}") from None


def _together(claim: Claim, mdps: MDP, inputs: Mapping[str, Any]) -> Sides:
    count = len(mdps)
    nothing = np.full((1, count), np.nan)
    with listening(Notes(np.zeros(count), batched=True)) as notes:
        try:
            returned = call(claim, mdps, inputs, notes)
        except Rejected:
            return Sides(nothing, nothing, notes.shortfall)
        except Undefined:  # At γ = 1 one MDP can spoil its batch, so halve the batch.
            if count == 1:
                return Sides(nothing, nothing, np.zeros(1))
            return _of_halves(count, lambda half: _together(claim, mdps[half], {k: x[half] for k, x in inputs.items()}))
    return Sides(*_rows(claim, returned, count), notes.shortfall)


def _rows(claim: Claim, returned: list[Comparison], count: int) -> tuple[Array, Array]:
    """The two sides of a batch, as [pairs, cases]."""
    rows, nothing = [], np.full((1, count), np.nan)
    for comparison in returned:
        lhs, rhs = _in_floats(claim, comparison, batched=True)
        if lhs.shape[:1] != (count,):
            raise InputError(
                f"the claim {claim.name} is batched, so what it compares needs the batch of {count} as its "
                f"first axis; got shape {lhs.shape}. Reduce over the other axes only, as in x.max(-1)."
            )
        if lhs.size:
            rows += _pairs(comparison.relation, lhs.reshape(count, -1).T, rhs.reshape(count, -1).T)
    lhs, rhs = map(np.concatenate, zip(*rows or [(nothing, nothing)]))
    return lhs, rhs


def _one_by_one(claim: Claim, mdps: MDP, inputs: Mapping[str, Any], gammas: Array, inside: Array) -> Sides:
    def of_case(value: Any, i: int) -> Any:
        """Unlike a batch, single cases each have their own γ. `value[i].replace(...)` would build each MDP twice."""
        if not isinstance(value, MDP):
            return input_at(value, i)
        storage = Dense(value.transitions[i], value.ends[i], value.rewards[i])
        return MDP.from_storage(storage, gammas[i], value.start[i], value.available[i], value.names)

    shortfall = np.where(inside, 0.0, 1.0)
    rows: list[list[tuple[float, float]]] = [[] for _ in gammas]
    with listening(Notes(np.zeros(1), batched=False)) as notes:
        for i in np.flatnonzero(inside).tolist():
            mdp, named = of_case(mdps, i), {name: of_case(value, i) for name, value in inputs.items()}
            try:
                returned = call(claim, mdp, named, notes)
            except (Rejected, Undefined):
                shortfall[i], notes.shortfall[0] = notes.shortfall[0], 0
                continue
            for comparison in returned:
                if isinstance(comparison.lhs, float | int) and isinstance(comparison.rhs, float | int):
                    rows[i] += _pairs(comparison.relation, comparison.lhs, comparison.rhs)
                else:
                    for lhs, rhs in _pairs(comparison.relation, *_in_floats(claim, comparison, batched=False)):
                        rows[i] += zip(lhs.ravel().tolist(), rhs.ravel().tolist())
    rows = [row or [(np.nan, np.nan)] for row in rows]  # A case that compares nothing is no evidence.
    width = max(map(len, rows))
    pairs = chain.from_iterable(row + [(-np.inf, 0)] * (width - len(row)) for row in rows)  # Filled with what holds.
    table = np.fromiter(chain.from_iterable(pairs), float).reshape(len(rows), width, 2)
    return Sides(table[..., 0].T, table[..., 1].T, shortfall)
