"""What a claim returns, and how it states a hypothesis.

Arrays are compared entry by entry. Keyword arguments are working: they are shown beside a counterexample.
"""

import operator
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from ...models.arithmetic import Array, Scalar, is_exact
from ...models.arithmetic.rational import current_run
from ...models.errors import InputError

HOLDS = {"≤": operator.le, "<": operator.lt, "=": operator.eq}
TOLERANCE = 1e-9  # In floats, sides this near, relative to their size, count as equal.
SMALL = 1e-3  # Added to that size, so that rounding near 0 counts as equal too.


@dataclass(frozen=True, eq=False)
class Comparison:
    lhs: Any
    relation: str  # "≤", "<" or "="
    rhs: Any
    working: Mapping[str, Any] = field(default_factory=dict)
    is_truth_value: bool = False  # Then lhs is 1 where it is false, which says nothing of a margin.

    def __bool__(self) -> bool:
        raise InputError("a comparison is neither true nor false yet: return it, or several in a list, or assume it")


def at_most(lhs: Any, rhs: Any, /, **working: Any) -> Comparison:
    return Comparison(lhs, "≤", rhs, working)


def at_least(lhs: Any, rhs: Any, /, **working: Any) -> Comparison:
    """`at_most` with the sides swapped."""
    return Comparison(rhs, "≤", lhs, working)


def less_than(lhs: Any, rhs: Any, /, **working: Any) -> Comparison:
    return Comparison(lhs, "<", rhs, working)


def equal(lhs: Any, rhs: Any, /, **working: Any) -> Comparison:
    return Comparison(lhs, "=", rhs, working)


def comparisons(returned: object) -> list[Comparison]:
    """What a claim returned, as a list. A truth value is the comparison [it is false] ≤ 0."""
    if type(returned) is Comparison:
        return [returned]
    if isinstance(returned, list | tuple) and returned:
        return [comparison for part in returned for comparison in comparisons(part)]
    if isinstance(returned, bool | np.bool_ | np.ndarray) and np.asarray(returned).dtype == bool:
        return [Comparison(np.logical_not(returned).astype(int), "≤", 0, is_truth_value=True)]
    raise InputError(
        f"it returned {returned!r:.60}; return at_most(lhs, rhs), equal(lhs, rhs), a list of them, or a truth value"
    )


def aligned(comparison: Comparison, batched: bool) -> tuple[Array, Array]:
    """The two sides as real arrays of one shape. Masked entries are left out, and complex ones are compared whole."""
    lhs, rhs = _broadcast(comparison.lhs, comparison.rhs, batched)
    if np.ma.isMaskedArray(comparison.lhs) or np.ma.isMaskedArray(comparison.rhs):
        masks = np.ma.getmaskarray(comparison.lhs), np.ma.getmaskarray(comparison.rhs)
        hidden = np.logical_or(*_broadcast(*masks, batched))
        # A batch must keep its shape, so a masked entry becomes one that holds, or NaN if its case has no other.
        is_blank = hidden.all(tuple(range(batched, hidden.ndim)), keepdims=True)
        lhs, rhs = np.where(hidden, 0, lhs), np.where(hidden, int(comparison.relation == "<"), rhs)
        if is_blank.any():
            lhs = np.where(is_blank, np.nan, lhs)
    if "c" not in (lhs.dtype.kind, rhs.dtype.kind):
        return lhs, rhs
    if comparison.relation == "=":
        return np.stack([lhs.real, lhs.imag], -1), np.stack([rhs.real, rhs.imag], -1)
    if lhs.imag.any() or rhs.imag.any():
        raise InputError(f"complex numbers have no order, so it cannot ask for {comparison.relation}: use abs or .real")
    return lhs.real, rhs.real


def _broadcast(left: Any, right: Any, batched: bool) -> tuple[Array, Array]:
    """In a batch, one number a case is compared with each entry of that case."""
    lhs, rhs = np.asarray(left), np.asarray(right)
    if lhs.shape == rhs.shape:
        return lhs, rhs
    if batched:
        axes = max(lhs.ndim, rhs.ndim)
        lhs, rhs = (side.reshape(side.shape + (1,) * (axes - side.ndim)) for side in (lhs, rhs))
    try:
        lhs, rhs = np.broadcast_arrays(lhs, rhs)
    except ValueError:
        raise InputError(f"it compares shapes {np.shape(left)} and {np.shape(right)}") from None
    return lhs, rhs


def relative_excess(lhs: Scalar, rhs: Scalar) -> Scalar:
    return (lhs - rhs) / (abs(lhs) + abs(rhs) + SMALL)


def excess(relation: str, lhs: Scalar, rhs: Scalar) -> Scalar:
    """How far the relation is from holding, as a share of the size of its sides."""
    return abs(relative_excess(lhs, rhs)) if relation == "=" else relative_excess(lhs, rhs)


class Rejected(BaseException):
    """No case at hand meets a hypothesis. It passes through a claim's own `except Exception`."""


@dataclass
class Hypotheses:
    """For each case at hand, how far it is from meeting the hypotheses so far: 0 if it does, and at most 1."""

    shortfall: Array
    batched: bool


_hypotheses: ContextVar[Hypotheses | None] = ContextVar("hypotheses", default=None)


@contextmanager
def noting_hypotheses(cases: int, batched: bool) -> Iterator[Hypotheses]:
    token = _hypotheses.set(noted := Hypotheses(np.zeros(cases), batched))
    try:
        yield noted
    finally:
        _hypotheses.reset(token)


def _shortfall(condition: Any, batched: bool) -> Array:
    if not isinstance(condition, Comparison):
        return np.asarray(np.logical_not(condition), float)
    lhs, rhs = aligned(condition, batched)
    holds = np.asarray(HOLDS[condition.relation](lhs, rhs), bool)
    if current_run() or is_exact(lhs) or is_exact(rhs):
        return np.asarray(~holds, float)
    with np.errstate(invalid="ignore"):
        over = np.asarray(excess(condition.relation, lhs.astype(float), rhs.astype(float)))
    met = over < -TOLERANCE if condition.relation == "<" else over <= TOLERANCE
    met |= holds & np.isnan(over)  # A side is infinite.
    return np.where(met, 0, np.fmin(np.maximum(over, TOLERANCE), 1))


def assume(condition: Any) -> None:
    """Skip the cases where a truth value, or any entry of an array, is false.

    Given a comparison, such as `assume(at_most(x, 0.01))`, the search can also climb towards meeting it.
    """
    noted = _hypotheses.get() or Hypotheses(np.zeros(1), False)
    shortfall = _shortfall(condition, noted.batched)
    rows = len(shortfall) if noted.batched and shortfall.ndim else 1
    if rows not in (1, len(noted.shortfall)):
        raise InputError(f"a batched hypothesis needs the batch as its first axis; got shape {shortfall.shape}")
    np.maximum(noted.shortfall, shortfall.reshape(rows, -1).max(-1, initial=0), out=noted.shortfall)
    if noted.shortfall.all():
        raise Rejected
