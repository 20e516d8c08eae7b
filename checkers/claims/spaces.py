"""The two kinds of array that a case is made of: numbers in a range, and distributions.

An axis is "s" (states), "a" (actions), "e" (states and then the end) or a digit (that many entries).
`draw`, `nudge` and `holds` work on a batch; `rounded` and `simpler` on one array.
The chances in `nudge` make most moves small steps, and some a jump to a bound or a tie, where claims often fail.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import permutations
from typing import Any, TypeAlias

import numpy as np

from ...models.arithmetic import Array, Rational, Scalar, approximate, exact, simplest
from ...models.generators import normalised, random_numbers, random_weights

# Denominators to round to, from the plainest up: all the small ones, and then those of short decimals.
GRIDS = (1, 2, 3, 4, 5, 6, 8, 10, 12, 16, 20, 25, 32, 50, 100, 200, 500, 1_000, 10_000, 10**6, 10**9)
PLAINEST = tuple(map(Rational, ("0", "1", "-1", "1/2")))

Shape: TypeAlias = tuple[int, ...]
Conversion: TypeAlias = Callable[[Any], Array]  # `exact` or `approximate`.


def shape_of(axes: str, states: int, actions: int) -> Shape:
    sizes = {"s": states, "a": actions, "e": states + 1}
    return tuple(sizes[axis] if axis in sizes else int(axis) for axis in axes)


def _step_sizes(rng: np.random.Generator, count: int) -> Array:
    """From 1 down to 1/1000, mostly large."""
    return 10 ** (-3 * rng.random(count) ** 2)


def _each(condition: Array) -> Array:
    return np.asarray(condition.reshape(len(condition), -1).all(-1))


@dataclass(frozen=True)
class Box:
    axes: str
    low: Scalar
    high: Scalar
    integer: bool = False

    def draw(self, rng: np.random.Generator, shape: Shape) -> Array:
        low, high = float(self.low), float(self.high)
        if self.integer:
            return rng.integers(int(low), int(high) + 1, shape).astype(float)
        return random_numbers(rng, shape, low, high, rng.choice([0, 0, 2, 8]))

    def nudge(self, rng: np.random.Generator, x: Array) -> Array:
        """Move one entry of each case: by a step, to a bound or to 0, or onto another entry."""
        low, high = float(self.low), float(self.high)
        flat = x.reshape(len(x), -1)
        cases = np.arange(len(x))
        entry, other = rng.integers(flat.shape[1], size=(2, len(x)))
        step = (high - low) * rng.standard_normal(len(x)) / 2
        stepped = flat[cases, entry] + (np.rint(step) if self.integer else step * _step_sizes(rng, len(x)))
        special = np.array([low, high, 0])[rng.integers(3, size=len(x))]
        move = rng.random(len(x))
        moved = np.where(move < 0.7, stepped, np.where(move < 0.9, special, flat[cases, other]))
        flat[cases, entry] = np.minimum(np.maximum(moved, low), high)
        return x

    def from_logits(self, logits: Array) -> Array:
        """The sigmoid of a logit says how far each number is from `low` to `high`."""
        low, high = float(self.low), float(self.high)
        x = np.minimum(low + (high - low) / (1 + np.exp(-logits)), high)
        return np.rint(x) if self.integer else x

    def holds(self, x: Array) -> Array:
        inside = (x >= self.low) & (x <= self.high)
        return _each(inside & (x % 1 == 0) if self.integer else inside)

    def rounded(self, x: Array, grid: int, numbers: Conversion = exact) -> Array:
        steps = numbers(np.rint(approximate(x) * grid).astype(object))
        return np.asarray(np.clip(steps / grid, *numbers([self.low, self.high])), steps.dtype)

    def rationalised(self, x: Array) -> Array:
        return np.asarray(np.clip(simplest(x), self.low, self.high), object)

    def simpler(self, x: Array) -> Iterator[tuple[Shape, Any]]:
        """(index, value) pairs to try in place of x[index]."""
        if largest := abs(x).max() if x.ndim else 0:
            yield from (((), self.rounded(x / largest, grid)) for grid in GRIDS[: 1 if self.integer else 4])
        for index in np.ndindex(x.shape):
            value = x[index]
            near = [side(value * grid) / Rational(grid) for grid in GRIDS for side in (np.floor, np.ceil)]
            for option in dict.fromkeys([*PLAINEST, self.low, self.high, *near]):
                if self.low <= option <= self.high and not (self.integer and option.denominator > 1):
                    yield index, option
            if self.integer and value - 1 >= self.low:
                yield index, value - 1


@dataclass(frozen=True)
class Simplex:
    """Distributions over the last axis."""

    axes: str
    deterministic: bool = False
    positive: bool = False

    def _floored(self, rows: Array) -> Array:
        """Without a floor, a climb could take an entry that must be positive all the way to 0."""
        return normalised(np.maximum(rows, 1e-4) if self.positive else rows)

    def draw(self, rng: np.random.Generator, shape: Shape) -> Array:
        corners = (rng.integers(shape[-1], size=shape[:-1])[..., None] == np.arange(shape[-1])).astype(float)
        if self.deterministic:
            return corners
        spread = normalised(random_weights(rng, shape, coarse=rng.random() < 0.3))
        # Each case is spread out, nearly deterministic, or deterministic.
        share = rng.choice([1, 1, 1, 0.3, 0.03, 0.003, 0, 0], (shape[0],) + (1,) * (len(shape) - 1))
        return self._floored(share * spread + (1 - share) * corners)

    def nudge(self, rng: np.random.Generator, x: Array) -> Array:
        """Move one row of each case: towards or away from a corner, or onto another row."""
        rows = x.reshape(len(x), -1, x.shape[-1])
        cases = np.arange(len(x))
        row, other = rng.integers(rows.shape[1], size=(2, len(x)))
        corner = rng.integers(x.shape[-1], size=(len(x), 1)) == np.arange(x.shape[-1])
        move, step, old = rng.random((len(x), 1)), _step_sizes(rng, len(x))[:, None], rows[cases, row]
        towards = np.where((move < 0.15) | self.deterministic, 1, step)
        away = old * (1 - corner * np.where(move < 0.6, 1, step) * (old < 1))
        moved = np.where((move < 0.5) | self.deterministic, old + towards * (corner - old), away)
        moved = np.where((move < 0.92) & moved.any(-1, keepdims=True), moved, rows[cases, other])
        rows[cases, row] = self._floored(moved)
        return x

    def from_logits(self, logits: Array) -> Array:
        if self.deterministic:
            return (logits.argmax(-1)[..., None] == np.arange(logits.shape[-1])).astype(float)
        return normalised(np.exp(logits))

    def holds(self, x: Array) -> Array:
        return _each((x == 0) | (x == 1) if self.deterministic else x > 0 if self.positive else x >= 0)

    def rounded(self, x: Array, grid: int, numbers: Conversion = exact) -> Array:
        """Multiples of 1/grid, by rounding the running totals. Equal rows stay equal, and zeros stay 0."""
        counts = np.diff(np.rint(np.cumsum(approximate(x), -1) * grid), prepend=0).astype(np.int64)
        return normalised(numbers(np.maximum(counts, 1) if self.positive else counts))

    def rationalised(self, x: Array) -> Array:
        return normalised(simplest(x))

    def simpler(self, x: Array) -> Iterator[tuple[Shape, Any]]:
        size = x.shape[-1]
        for index in np.ndindex(x.shape[:-1]):
            row = x[index]
            yield from ((index, corner) for corner in exact(np.eye(size, dtype=int)))
            support = np.flatnonzero(row)
            if len(support) > 1:
                for source, target in permutations(support, 2):
                    merged = row.copy()
                    merged[source], merged[target] = Rational(0), row[source] + row[target]
                    yield index, merged
                finest = max(p.denominator for p in row)
                yield from ((index, self.rounded(row, grid)) for grid in GRIDS[1:] if grid < finest)


Space: TypeAlias = Box | Simplex
