"""Arithmetic on truth values, as an exact run does it.

Comparing NumPy's floats gives an `np.bool_`, and comparing rationals gives Python's `bool`. The two differ:

                ~True     True + True     True * True
    np.bool_    False     True            True
    bool        −2        2               1
"""

from typing import Any

import numpy as np

from ....models.arithmetic.rational import noted
from .obstacles import Advice, FloatFound


def invert(x: Any) -> Any:
    return not x if type(x) is bool else ~x


def add(x: Any, y: Any, in_place: bool = False) -> Any:
    if type(x) is type(y) is bool:  # Either reading may be the one that floats gave.
        raise noted(FloatFound("True + True is 2 in Python, and True in NumPy", Advice.TRUTHS))
    if not in_place:
        return x + y
    x += y
    return x


def multiply(x: Any, y: Any, in_place: bool = False) -> Any:
    if type(x) is type(y) is bool:
        return x and y
    if not in_place:
        return x * y
    x *= y
    return x


def countable(x: Any) -> Any:
    """With Python's truth values for NumPy's. Among rationals they keep their type, and must add up as 1 and 0 do."""
    if type(x) in (list, tuple):
        return type(x)(map(countable, x))
    return bool(x) if type(x) is np.bool_ else x


class _Counting:
    def __init__(self, array: Any) -> None:
        self.array = array

    def __getitem__(self, key: Any) -> Any:
        return self.array[key]

    def __setitem__(self, key: Any, x: Any) -> None:
        self.array[key] = countable(x)


def target(x: Any) -> Any:
    """What to assign to in place of x. An array of rationals stands for one of floats, which stores True as 1."""
    return _Counting(x) if isinstance(x, np.ndarray) and x.dtype == object else x
