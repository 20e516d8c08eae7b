"""Calling a user's rule, and making sure that it is a function of its rollout."""

import random
import sys
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from inspect import unwrap
from typing import Any

import numpy as np

from ...models import Array, InputError, UserCodeError
from .rollouts import Rollout, Rollouts
from .vectors import norm

Rule = Callable[[Rollout], Any]


class Unrepeatable(InputError):
    """The rule keeps state or draws random numbers, so listing rollouts does not give its mean."""


class RuleError(UserCodeError):
    """The rule raised, or returned something other than an update, on `rollout`."""

    def __init__(self, fault: str, rollout: Rollout, cause: BaseException | None = None) -> None:
        super().__init__(f"{fault}\n{_listing(rollout)}", cause)
        self.rollout = rollout


@contextmanager
def unless_refused() -> Iterator[None]:
    """For a probe that no grade rests on, which the rule may be unable to take. Being unrepeatable still counts."""
    try:
        with warnings.catch_warnings(action="ignore"):
            yield
    except Unrepeatable:
        raise
    except (RuleError, InputError):
        return


def _listing(rollout: Rollout) -> str:
    with np.printoptions(linewidth=120, threshold=200, precision=6, suppress=True):
        lines = [f"  {name:<12}" + str(value).replace("\n", "\n" + " " * 14) for name, value in vars(rollout).items()]
    return "\n".join(["The rollout:", *lines])


def name_of(rule: Any) -> str:
    return getattr(rule, "__name__", type(rule).__name__)


def _place(rule: Rule) -> str:
    code = getattr(unwrap(rule), "__code__", None)
    return name_of(rule) + (f" ({code.co_filename}, line {code.co_firstlineno})" if code else "")


def call(rule: Rule, rollouts: Rollouts, index: int) -> Array:
    """The rule's update for one rollout, as a checked copy in float64."""

    def fault(text: str, cause: BaseException | None = None) -> RuleError:
        return RuleError(f"the rule {_place(rule)} {text}", rollouts[index], cause)

    parameters = rollouts.steps.scores.shape[1]
    try:
        result = rule(rollouts[index])
    except (Exception, SystemExit) as error:
        raise fault(f"raised {type(error).__name__}.", error) from error
    try:  # `tolist` also reads a tensor that is on a GPU or that carries a gradient.
        foreign = hasattr(result, "tolist") and not (type(result) is np.ndarray and result.dtype.kind == "f")
        update = np.array(result.tolist() if foreign else result, float)
    except (TypeError, ValueError, RuntimeError, OverflowError):
        update = None
    if update is None or result is None:
        raise fault(f"returned {type(result).__name__}, not an array of {parameters} real numbers.")
    if update.shape != (parameters,) and (update.shape, parameters) != ((), 1):
        advice = " For a loss, use torch_loss or jax_loss." if update.ndim == 0 else ""
        raise fault(f"returned shape {update.shape}, but an update has shape ({parameters},).{advice}")
    if not np.isfinite(update).all():
        raise fault(f"returned NaN or infinity: {update}.")
    return update.reshape(parameters)


@dataclass(frozen=True, eq=False)
class Updates:
    """What a rule returned for every rollout of one probe."""

    rollouts: Rollouts
    each: Array  # [rollouts, parameters]

    @cached_property
    def mean(self) -> Array:
        return self.rollouts.probabilities @ self.each

    @cached_property
    def size(self) -> float:
        """The mean length of an update."""
        return float(self.rollouts.probabilities @ norm(self.each))

    @cached_property
    def weighted_terms(self) -> Array:
        """For each rollout, its probability times the size of the products of its scores with rewards and values."""
        rollouts, s = self.rollouts, self.rollouts.steps
        signals = np.add.reduceat(abs(s.rewards) + abs(s.values) + abs(s.next_values), rollouts.starts)
        return rollouts.probabilities * signals * np.add.reduceat(norm(s.scores)[rollouts.rows], rollouts.starts)

    @property
    def terms(self) -> float:
        return float(self.weighted_terms.sum())


def run_rule(rule: Rule, rollouts: Rollouts) -> Updates:
    return Updates(rollouts, np.array([call(rule, rollouts, i) for i in range(len(rollouts))]))


def confirm(rule: Rule, earlier: Updates) -> None:
    """Call the rule again on each rollout, in the opposite order. Only rounding may differ, as threads can cause."""
    rollouts, updates = earlier.rollouts, earlier.each
    again = np.array([call(rule, rollouts, i) for i in reversed(range(len(rollouts)))])[::-1]
    if np.array_equal(again, updates):
        return
    single = np.all(np.frexp(updates)[0] * 2**24 % 1 == 0) and np.all(np.frexp(again)[0] * 2**24 % 1 == 0)
    gaps = norm(again - updates) - (1e-6 if single else 1e-13) * (norm(updates) + earlier.size)
    if gaps[i := int(gaps.argmax())] > 0:
        raise Unrepeatable(
            f"the rule {_place(rule)} is not repeatable: it keeps state between calls or draws random numbers, "
            f"so it gets no grade. On the same rollout it returned {updates[i].tolist()} and then {again[i].tolist()}. "
            f"Freeze its running statistics and remove its noise for the audit.\n{_listing(rollouts[i])}"
        )


def refuse_random_draws(rule: Rule, rollouts: Rollouts) -> None:
    """A draw from a global generator may matter too rarely for `confirm` to see it."""

    def generators_after_a_call() -> dict[str, Any]:
        call(rule, rollouts, 0)
        _, words, *position = np.random.get_state()  # noqa: NPY002
        states = {"random": random.getstate(), "numpy.random": (np.asarray(words).tobytes(), position)}
        if torch := sys.modules.get("torch"):
            states["torch"] = torch.get_rng_state().tolist()
        return states

    first, second = generators_after_a_call(), generators_after_a_call()
    if drawn := [name for name in first if first[name] != second[name]]:
        raise Unrepeatable(
            f"the rule {_place(rule)} is not repeatable: it draws random numbers from {drawn[0]}, so it gets no grade. "
            "Remove the draw for the audit, or seed it within the rule if it only shuffles a sum."
        )
