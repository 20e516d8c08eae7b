"""Between floats and rationals."""

from collections.abc import Callable
from decimal import Context, Decimal
from fractions import Fraction
from operator import attrgetter
from typing import Any

import numpy as np

from .ball import Ball
from .protocol import Array
from .rational import Rational, wrap

_rationals = np.frompyfunc(lambda x: x if type(x) is Rational else Rational(x), 1, 1)
to_flint: Callable[[Any], Array] = np.frompyfunc(attrgetter("q"), 1, 1)
from_flint: Callable[[Any], Array] = np.frompyfunc(wrap, 1, 1)


def _float(x: Any) -> float:
    if type(x) is Rational:
        return float(x.q)
    return x.nearest_float() if type(x) is Ball else float(Fraction(x) if type(x) is str else x)


_floats = np.frompyfunc(_float, 1, 1)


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


def simplest_fraction(value: float) -> Fraction:
    """The fraction that a float rounds: 0.33333333333333337 is 1/3. If there is no simple one, its decimal."""
    near = Fraction(value).limit_denominator(10**6)
    return near if abs(float(near) - value) <= 1e-15 * abs(value) else Fraction(repr(value))


def simplest(x: Any) -> Array:
    """Each float as its `simplest_fraction`."""
    if np.asarray(x).dtype.kind in "OU":
        return exact(x)
    values, index = np.unique(approximate(x), return_inverse=True)
    fractions = np.array([Rational(simplest_fraction(value)) for value in values.tolist()], dtype=object)
    return fractions[index.ravel()].reshape(np.shape(x))


def decimal(x: Any, digits: int = 10) -> str:
    """Any number as a float would print to that many significant digits, also a fraction too large or small for one."""
    if type(x) in (Rational, Fraction, int) and x and not 1e-300 < abs(x) < 1e300:
        rounding = Context(prec=digits)
        return f"{rounding.divide(Decimal(x.numerator), Decimal(x.denominator)).normalize(rounding):g}"
    return f"{float(x) + 0.0:.{digits}g}"
