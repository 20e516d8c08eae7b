"""γ in floats. Near 1, what matters is 1 − γ, and a float γ holds few of its digits.

0.999999999 as a float is 1 − 9.99999972e-10. So 1 − γ is always taken from the exact number that γ stands for.
"""

from fractions import Fraction
from functools import lru_cache
from typing import Any

import numpy as np

from .arrays import Number, approximate, simplest
from .rational import Rational

NEAR_ONE = 0.9  # Up to here, subtracting a float γ from 1 loses no more than one digit.


class _Rounded(np.float64):
    """A float γ that remembers the exact one, because its own digits would be read as another."""

    meant: Rational

    def __reduce__(self) -> tuple[Any, ...]:
        return float_discount, (self.meant,)


def exact_discount(gamma: Number) -> Rational:
    """The exact number that γ stands for."""
    if isinstance(gamma, _Rounded):
        return gamma.meant
    return _simplest_discount(float(gamma)) if isinstance(gamma, float) else Rational(gamma)


@lru_cache(maxsize=256)
def _simplest_discount(gamma: float) -> Rational:
    """The reading with the simplest 1 − γ: a decimal for 1 − 1e-12, and the float's own value for 1 − 2⁻⁴⁰."""
    readings = Rational(simplest(gamma)[()]), Rational(Fraction(repr(gamma))), Rational(Fraction(gamma))
    return min((x for x in readings if (x == 1) == (gamma == 1)), key=lambda x: (1 - x).numerator * (gamma > NEAR_ONE))


def float_discount(gamma: Rational) -> Number:
    """The nearest float, except that a γ below 1 stays below 1."""
    nearest = min(approximate(gamma)[()], np.float64(1) if gamma == 1 else np.nextafter(1, 0))
    if nearest <= NEAR_ONE or exact_discount(nearest) == gamma:
        return nearest
    rounded = _Rounded(nearest)
    rounded.meant = gamma
    return rounded


def stopping_chance(gamma: float) -> float:
    """1 − γ, to full precision. To discount by γ is to stop with this chance at each step."""
    return float(1 - gamma if gamma <= NEAR_ONE else approximate(1 - exact_discount(gamma)))
