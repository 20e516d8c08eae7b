"""γ in floats. Near 1, what matters is 1 − γ, and a float γ holds few of its digits.

0.999999999 as a float is 1 − 9.99999972e-10. So 1 − γ is always taken from the exact number that γ stands for.
"""

from fractions import Fraction
from functools import lru_cache
from typing import Any

import numpy as np

from .conversions import approximate, simplest_fraction
from .protocol import Scalar
from .rational import Rational

NEAR_ONE = 0.9  # Up to here, subtracting a float γ from 1 loses no more than one digit.


class _Rounded(np.float64):
    """A float γ that remembers the exact one, because its own digits would be read as another."""

    meant: Rational

    def __reduce__(self) -> tuple[Any, ...]:
        return float_discount, (self.meant,)


def exact_discount(gamma: Scalar) -> Rational:
    """The exact number that γ stands for."""
    if isinstance(gamma, _Rounded):
        return gamma.meant
    return Rational(_simplest_discount(float(gamma)) if isinstance(gamma, float) else gamma)


def _simplest_discount(gamma: float) -> Fraction:
    """The reading with the simplest 1 − γ: a decimal for 1 − 1e-12, and the float's own value for 1 − 2⁻⁴⁰."""
    near = simplest_fraction(gamma)
    if gamma <= NEAR_ONE:
        return near
    readings = Fraction(repr(gamma)) if near == 1 else near, Fraction(gamma)
    return min(readings, key=lambda x: x.denominator - x.numerator)


def float_discount(gamma: Scalar) -> Scalar:
    """The nearest float, except that a γ below 1 stays below 1."""
    if isinstance(gamma, np.float64):
        return gamma
    nearest = min(approximate(gamma)[()], np.float64(1) if gamma == 1 else np.nextafter(1, 0))
    if nearest <= NEAR_ONE or exact_discount(nearest) == gamma:
        return nearest
    rounded = _Rounded(nearest)
    rounded.meant = gamma
    return rounded


@lru_cache(maxsize=256)
def _complement(gamma: float) -> float:
    return float(1 - _simplest_discount(gamma))


def stopping_chance(gamma: float) -> float:
    """1 − γ, to full precision. To discount by γ is to stop with this chance at each step."""
    if isinstance(gamma, _Rounded):
        return float((1 - gamma.meant).q)
    return 1 - float(gamma) if gamma <= NEAR_ONE else _complement(float(gamma))
