"""What every agent is: settings, a step rule, a memory of what it has learnt, and callbacks for the training loop.

A rule is a plain function that changes its arrays in place. It is compiled for training, and runs as it is on
rationals. To train a variant, pass another function as `rule`.
"""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field, fields
from types import FunctionType
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from ..arithmetic import Array, Scalar, like, numeric
from ..errors import InputError
from ..mdp import MDP

Rule: TypeAlias = Callable[..., Any]  # Each kind of agent gives its rule other arguments.
Memory: TypeAlias = Any  # A named tuple of each agent's own, since that is what numba takes in place of an object.

MAX_ENTRIES = 250_000_000  # Of one table, over all runs: 2 GB.


class Transition(NamedTuple):
    """What an agent learns from."""

    state: int
    action: int
    feedback: float
    successor: int  # A state, or S + k for `mdp.terminals[k]`.
    ends: bool
    t: int  # Steps before this one in its episode.
    discount: float  # γ^t
    episode: int
    last: bool  # Whether the episode ends here, or is cut off.


def _nothing(memory: Memory, k: int) -> None:
    pass


class Callbacks(NamedTuple):
    """Functions in numba's subset of Python. The arrays of `memory` hold every run, and k picks one."""

    act: Callable[[Memory, int, int, float], int]  # (memory, k, state, a uniform random number) ↦ the action
    learn: Callable[[Memory, int, Transition], None]  # (memory, k, step)
    resume: Callable[[Memory, int], None] = _nothing  # (memory, k): catches up with what it was told during a pause.


def check_range(name: str, value: object, low: float, high: float) -> None:
    with suppress(ValueError):
        if (x := numeric(value, name)).ndim == 0 and low <= x[()] <= high:
            return
    raise InputError(f"{name} must lie in [{low:,.15g}, {high:,.15g}]; got {value}")


def check_count(name: str, value: object, low: int = 1, high: int = 10**9) -> None:
    if not isinstance(value, int | np.integer) or not low <= value <= high:
        raise InputError(f"{name} must be a whole number from {low:,} to {high:,}; got {value}")


def ranged(default: float | None, low: float, high: float) -> Any:
    """A field of a dataclass, for `check_settings`. It may be None only if its default is."""
    return field(default=default, metadata={"range": (low, high)})


def label(name: str) -> str:
    """A setting's name, as messages and the command line spell it."""
    return "lambda" if name == "lam" else name.replace("_", "-")


def check_settings(settings: Any) -> None:
    """Hold each `ranged` field to its range, and to whole numbers if it is annotated int."""
    for each in fields(settings):
        value, check = getattr(settings, each.name), check_count if each.type in (int, int | None) else check_range
        if "range" in each.metadata and not (value is None and each.default is None):
            check(label(each.name), value, *each.metadata["range"])


def allocate(*shape: int, dtype: type = float) -> Array:
    """Zeros, unless they would exhaust the memory."""
    if math.prod(shape) > MAX_ENTRIES:
        raise InputError(f"training needs a table of shape {shape}, over the limit of {MAX_ENTRIES:,} entries")
    return np.zeros(shape, dtype)


def setting(value: Scalar, model: Array | Scalar) -> Scalar:
    """A number, or a string such as "1/3", in the arithmetic of `model`."""
    return like(numeric(value, "a setting"), model)[()]


def as_float(value: Scalar) -> float:
    return float(setting(value, 0.0))


@dataclass(frozen=True, kw_only=True, eq=False)
class Agent(ABC):
    rule: Rule

    def __post_init__(self) -> None:
        if not isinstance(self.rule, FunctionType):
            raise InputError(f"a rule must be a plain function; got {self.rule!r}")
        check_settings(self)

    @abstractmethod
    def memory(self, mdp: MDP, runs: int, steps: int) -> Memory:
        """A named tuple of settings and fresh tables, for that many runs with episodes of at most `steps`.

        Its first field is the table that the agent acts on, with a row for each run. Rows for terminal states may
        follow those of the states.
        """

    @abstractmethod
    def callbacks(self) -> Callbacks: ...

    @property
    def rules(self) -> tuple[Rule, ...]:
        return (self.rule,)

    @abstractmethod
    def policy(self, memory: Memory, mdp: MDP, exploring: bool) -> Array:
        """[runs, S, A]: the chances with which it acts or, if not `exploring`, what it has learnt to do."""

    def told(self, memory: Memory, feedback: Array) -> bool:
        """The table of feedback is now this, [runs, S, A]. Returns whether the agent plans with it."""
        return False


class Schedule(NamedTuple):
    alpha: float
    anneal: float
    delay: float


def step_size(schedule: Schedule, n: int) -> float:
    return schedule.alpha * (1 + n / schedule.delay) ** -schedule.anneal if schedule.anneal else schedule.alpha


@dataclass(frozen=True, kw_only=True, eq=False)
class StepSized(Agent):
    """Step number n has the size alpha / (1 + n/delay)^anneal. An `anneal` in (1/2, 1] meets Robbins–Monro."""

    alpha: Scalar = ranged(0.1, 0, 1e6)
    anneal: Scalar = ranged(0, 0, 2)
    delay: Scalar = ranged(1, 1, 1e12)

    @property
    def schedule(self) -> Schedule:
        return Schedule(as_float(self.alpha), as_float(self.anneal), as_float(self.delay))
