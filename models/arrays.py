"""Arrays carry the number type: float64, or objects that are all `Rational`."""

from collections.abc import Callable
from decimal import Decimal
from fractions import Fraction
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from .errors import InputError
from .rational import Rational, wrap

Array: TypeAlias = NDArray[Any]
Number: TypeAlias = Any  # A float or a Rational; over a batch, an array of them.
Place: TypeAlias = Callable[[tuple[int, ...]], str]  # Names a position in an array, for an error.

ROW_TOLERANCE = 1e-5  # A row of probabilities this near to 1 is renormalised.

_rationals = np.frompyfunc(lambda x: x if type(x) is Rational else Rational(x), 1, 1)
_floats = np.frompyfunc(lambda x: float(x.q if type(x) is Rational else Fraction(x) if type(x) is str else x), 1, 1)
to_flint: Callable[[Any], Array] = np.frompyfunc(lambda x: x.q, 1, 1)
from_flint: Callable[[Any], Array] = np.frompyfunc(wrap, 1, 1)


def is_exact(x: Any) -> bool:
    if isinstance(x, list | tuple):
        x = np.asarray(x)
    if isinstance(x, np.ndarray):
        return x.dtype.kind in "OU"
    return isinstance(x, Rational | Fraction | Decimal | str)


def exact(x: Any) -> Array:
    """x as an array of rationals. A float is the decimal that it prints as."""
    array = np.asarray(x)
    if array.dtype.kind == "f" and array.itemsize < 8:
        array = array.astype(str)
    return np.asarray(_rationals(array), dtype=object)


def approximate(x: Any) -> Array:
    """x as an array of floats."""
    array = np.asarray(x)
    return np.asarray(_floats(array) if array.dtype.kind in "OU" else array, dtype=float)


def simplest(x: Any) -> Array:
    """Floats as the fractions that they round: 0.33333333333333337 is 1/3, and 0.1 is 1/10."""

    def fraction(value: float) -> Rational:
        near = Fraction(value).limit_denominator(10**6)
        return Rational(near if abs(near - value) <= 1e-15 * abs(value) else value)

    if is_exact(x):
        return exact(x)
    values, index = np.unique(approximate(x), return_inverse=True)
    fractions = np.array([fraction(value) for value in values.tolist()], dtype=object)
    return fractions[index.ravel()].reshape(np.shape(x))


def like(x: Any, model: Any) -> Array:
    """x in the number type of `model`."""
    return exact(x) if is_exact(model) else approximate(x)


def zeros(shape: int | tuple[int, ...], model: Array) -> Array:
    """Zeros in the number type of `model`."""
    return np.full(shape, Rational(0)) if model.dtype == object else np.zeros(shape)


def one_hot(index: Any, size: int, model: Array) -> Array:
    return like(np.asarray(index)[..., None] == np.arange(size), model)


def scatter_sum(index: Array, values: Array, size: int) -> Array:
    """out[i] = Σ values[index == i]."""
    out = zeros(size, values)
    np.add.at(out, index, values)
    return out


def frozen(array: Array) -> Array:
    array.flags.writeable = False
    return array


def numeric(x: Any, name: str, as_exact: bool) -> Array:
    """A user's array in the given number type, or an error that names it."""
    try:
        return exact(x) if as_exact else approximate(x)
    except (TypeError, ValueError, ZeroDivisionError, OverflowError) as error:
        raise InputError(f"{name} must be finite numbers in a rectangular array: {error}") from None


def refuse(bad: Any, place: Place, fault: str, values: Array | None = None) -> None:
    """Raise at the first position where `bad` holds. `fault` may show the value there as {}."""
    if np.any(bad):
        index = tuple(int(i) for i in np.argwhere(np.asarray(bad))[0])
        shown = None if values is None else f"{float(approximate(values[index])):.10g}"
        raise InputError(f"{place(index)}: {fault.format(shown)}")


def refuse_negative(probabilities: Array, place: Place) -> None:
    if probabilities.size and not probabilities.min() >= 0:
        refuse(~(probabilities >= 0), place, "{} is not a probability", probabilities)


def refuse_unnormalised(totals: Array, place: Place, hint: str = "") -> bool:
    """Check that each total is near 1, and say whether any needs renormalising."""
    gaps = np.asarray(abs(totals - 1))
    worst = gaps.max(initial=0)
    if not worst <= ROW_TOLERANCE:
        refuse(~(gaps <= ROW_TOLERANCE), place, "the probabilities sum to {}, not 1" + hint, totals)
    return bool(worst > (0 if totals.dtype == object else 1e-15))


def row_sums(x: Array) -> Array:
    """x.sum(-1), which NumPy does slowly when the rows are short."""
    return np.asarray(x.sum(-1) if x.dtype == object else np.einsum("...i->...", x))


def distributions(rows: Array, place: Place) -> Array:
    """`rows`, checked to be probabilities over the last axis, and renormalised."""
    refuse_negative(rows, lambda index: place(index[:-1]))
    totals = row_sums(rows)
    return rows / totals[..., None] if refuse_unnormalised(totals, place) else rows
