"""Lengths, angles and digits of vectors, which may be fractions far beyond the range of floats."""

from contextlib import suppress
from typing import Any

import numpy as np

from ...models import Array, InputError, approximate
from ...models.arithmetic import Scalar

LARGEST = 1e305  # Of any number that a rule is given, which leaves room to add them up.


def as_floats(x: Any) -> Array:
    with suppress(OverflowError):
        if (abs(floats := approximate(x)) <= LARGEST).all():
            return floats
    raise InputError(f"this audit works in floats, but the MDP has a reward, value or gradient beyond {LARGEST:g}")


def norm(x: Array) -> Any:
    """Of floats, along the last axis, without overflow or underflow."""
    largest = abs(x).max(-1, initial=0, keepdims=True)
    scaled = x / (largest + (largest == 0))
    return largest[..., 0] * np.sqrt((scaled * scaled).sum(-1))


def largest_entry(*vectors: Array) -> Scalar:
    return max(abs(x).max() for x in vectors)


def in_units(x: Array, unit: Scalar) -> Array:
    """x / unit as flat floats, divided before it is rounded. A unit of 0 counts as 1."""
    return approximate(x / (unit or 1)).ravel()


def direction(x: Array) -> Array:
    """The flat unit vector along x, or zeros."""
    scaled = in_units(x, largest_entry(x))
    return scaled / (norm(scaled) or 1)


def angle(x: Array, y: Array) -> float | None:
    """In degrees, or None if either vector is 0. Unlike an arc cosine, this form is accurate near 0° and 180°."""
    u, v = direction(x), direction(y)
    return float(np.degrees(2 * np.arctan2(norm(u - v), norm(u + v)))) if u.any() and v.any() else None


def disagreement(x: Array, y: Array) -> Array:
    """How much each entry adds to the difference of two vectors, in length or in direction. It is flat."""
    unit = largest_entry(x, y)
    return abs(in_units(x, unit) - in_units(y, unit)) + abs(direction(x) - direction(y))
