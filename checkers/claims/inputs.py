"""What a claim's further parameters range over. One that `inputs=` does not mention is a `Policy()`."""

from dataclasses import dataclass
from fractions import Fraction
from typing import Any, TypeAlias

import numpy as np

from ...models import MDP, InputError, Rational, total_variation
from ...models.arithmetic import RATIONALS, Array, like, numeric, row_sums
from ...models.generators import normalised
from .spaces import Box, Simplex, Space

Bound: TypeAlias = float | str | Fraction  # Text is read exactly, as in "1/3".
Range: TypeAlias = Bound | tuple[Bound, Bound]

LARGEST_INTEGER = 2**53  # A search holds integers in floats, which skip some beyond this.


def bounds(name: str, given: Range) -> tuple[Rational, Rational]:
    """One number, or (low, high), as a closed range."""
    values = numeric(given, name, RATIONALS).ravel()
    if len(values) not in (1, 2) or values[0] > values[-1]:
        raise InputError(f"{name} must be one number or (low, high); got {given!r}")
    return values[0], values[-1]


class Input:
    """A way to draw a parameter: an array from `space`, which `build` fits to the MDP."""

    space: Space

    def build(self, x: Array, mdp: MDP) -> Any:
        return x.copy()

    def admits(self, value: Any, mdp: MDP) -> bool:
        """Whether the claim speaks of this exact value, on one MDP."""
        normal = isinstance(self.space, Box) or bool((row_sums(value) == 1).all())
        return normal and bool(self.space.holds(np.asarray(value)[None])[0])


class Policy(Input):
    """[S, A]. A `positive` one gives every available action a chance, as a softmax does."""

    def __init__(self, *, deterministic: bool = False, positive: bool = False) -> None:
        if deterministic and positive:
            raise InputError("a policy cannot be both deterministic and positive")
        self.space = Simplex("sa", deterministic, positive)

    def build(self, x: Array, mdp: MDP) -> Array:
        """A row with no weight on an available action takes the first that is."""
        if mdp.available.all():
            return x.copy()
        weights = x * mdp.available
        first = mdp.available & (mdp.available.cumsum(-1) == 1)
        return normalised(weights + (first & (row_sums(weights) == 0)[..., None]))

    def admits(self, value: Array, mdp: MDP) -> bool:
        return bool(self.space.holds(value[mdp.available][None])[0])


class Distribution(Input):
    """Probabilities over the last of `axes`: by default over the states, and with "sas" a transition model."""

    def __init__(self, axes: str = "s", *, positive: bool = False) -> None:
        if axes == "":
            raise InputError("a distribution needs an axis. For one probability, use Number(0, 1)")
        self.space = Simplex(_checked_axes(axes), positive=positive)


class Table(Input):
    """Numbers in a range. `axes` has "s" for states, "a" for actions and a digit for a fixed size, as in "sa2"."""

    def __init__(self, axes: str, low: Bound = -1, high: Bound = 1, *, integer: bool = False) -> None:
        least, most = bounds("the range of an input", (low, high))
        if integer and max(least.denominator, most.denominator) > 1:
            raise InputError(f"an integer input needs whole bounds; got {least} and {most}")
        if integer and max(-least, most) > LARGEST_INTEGER:
            raise InputError(f"an integer input must lie within ±{LARGEST_INTEGER:,}; got {least} and {most}")
        self.space = Box(_checked_axes(axes), least, most, integer)

    def build(self, x: Array, mdp: MDP) -> Array:
        return x.astype(int) if isinstance(self.space, Box) and self.space.integer else x.copy()


class Rewards(Table):
    """A second reward, [S, A]. `mdp.replace(rewards=...)` puts it to use."""

    def __init__(self, low: Bound = -1, high: Bound = 1) -> None:
        super().__init__("sa", low, high)


class Number(Table):
    def __init__(self, low: Bound = 0, high: Bound = 1) -> None:
        super().__init__("", low, high)


class Integer(Table):
    def __init__(self, low: int, high: int) -> None:
        super().__init__("", low, high, integer=True)


@dataclass
class Perturbed(Input):
    """The same MDP, with each row of transitions moved by at most `epsilon` in total variation."""

    epsilon: Any = 1

    def __post_init__(self) -> None:
        self.space, self.epsilon = Simplex("sas"), bounds("epsilon", self.epsilon)[1]
        if not 0 <= self.epsilon <= 1:
            raise InputError(f"epsilon must lie in [0, 1]; got {self.epsilon}")

    def build(self, x: Array, mdp: MDP) -> MDP:
        rows, share = mdp.transitions, like(self.epsilon, x)[()]
        return mdp.replace(transitions=rows + share * (x * row_sums(rows)[..., None] - rows))

    def admits(self, value: MDP, mdp: MDP) -> bool:
        same = all(np.array_equal(getattr(value, part), getattr(mdp, part)) for part in _UNPERTURBED)
        return same and total_variation(value.transitions, mdp.transitions).max() <= self.epsilon


_UNPERTURBED = ("gamma", "rewards", "ends", "start", "available")


def _checked_axes(axes: str) -> str:
    if not isinstance(axes, str) or set(axes) - set("sa123456789"):
        raise InputError(f"axes are spelt with s, a and the digits 1 to 9, as in 'sa2'; got {axes!r}")
    return axes
