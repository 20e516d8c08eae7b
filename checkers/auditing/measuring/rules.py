"""Calling a user's rule, and making sure that it is a function of its rollout."""

import random
import sys
import warnings
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import cached_property, partial
from inspect import unwrap
from typing import Any

import numpy as np

from ....models import Array, InputError, UserCodeError
from ..probing.fields import Rollout
from ..probing.layouts import Grid, Layout, Rule, layout_of
from ..probing.rollouts import Rollouts
from ..probing.scenarios import GROUPS
from ..vectors import norm

LARGEST_HALF = 65504  # The largest number in float16.
_LISTED = ("states", "actions", "rewards", "next_states", "terminated", "truncated", "episode", "t", "log_probs")


@dataclass(frozen=True, eq=False)
class Subject:
    """The rule under audit."""

    rule: Rule
    reads: set[str] = field(default_factory=set)  # The fields that it has read so far.

    @cached_property
    def layout(self) -> Layout:
        return layout_of(self.rule)


class Unrepeatable(InputError):
    """The rule keeps state or draws random numbers, so listing rollouts does not give its mean."""


class RuleError(UserCodeError):
    """The rule raised, or returned something other than an update, on `rollout`."""

    def __init__(self, fault: str, rollout: Rollout, cause: BaseException | None = None, listing: str = "") -> None:
        super().__init__(f"{fault}\n{listing}", cause)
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


def _listing(subject: Subject, rollouts: Rollouts, index: int) -> str:
    """The usual fields of a rollout, and any other that the rule reads."""
    rollout = subject.layout.arranged(rollouts, index, set())[0]
    names = dict.fromkeys(["gamma", *_LISTED, "values", "next_values", *sorted(subject.reads)])
    width = 1 + max(map(len, names))
    with np.printoptions(linewidth=120, threshold=200, precision=6, suppress=True):
        shown = {name: str(getattr(rollout, name)).replace("\n", "\n  " + " " * width) for name in names}
    lines = [f"  {name:<{width}}{text}" for name, text in shown.items()]
    return "\n".join([f"The rollout, from scenario {rollouts.probe.scenario!r}:", *lines])


def name_of(rule: Any) -> str:
    return name_of(rule.func) if isinstance(rule, partial) else getattr(rule, "__name__", type(rule).__name__)


def _place(subject: Subject) -> str:
    code = getattr(unwrap(subject.rule), "__code__", None)
    return name_of(subject.rule) + (f" ({code.co_filename}, line {code.co_firstlineno})" if code else "")


def _advice(subject: Subject, rollouts: Rollouts, index: int, raised: bool) -> str:
    """For a rule that fails on a rollout which it may never have been meant for."""
    probe, steps = rollouts.probe, rollouts.steps_of(index)
    if not raised and rollouts.reward_unit > LARGEST_HALF**0.5:
        return " If large rewards overflow it, as in half precision, bound them with --max-reward."
    if subject.reads & GROUPS and not rollouts.steps.episode[steps].any():
        return " A rule that compares episodes needs --scenario group and --scenario prompts."
    if not raised and probe.episodes > 1:
        needs_prompts = "prompt" in subject.reads and probe.collector.prompts == 1
        hint = " If it needs several prompts, give --scenario prompts."
        return " If it divides by a spread that may be 0, add an ε to that." + hint * needs_prompts
    if raised and probe.episodes > 1 and not probe.collector.is_resized:
        return f" If it needs a certain number of {probe.collector.unit_words}, give --episodes."
    return ""


def _as_update(numbers: Array, subject: Subject, rollouts: Rollouts, grid: Grid) -> Array:
    """An advantage is judged by the update Σ γ^t · advantage · score, and a target by its mean in each cell."""
    layout = subject.layout
    weights = layout.trained(numbers, rollouts, grid)
    if rollouts.probe.goal.kind == "advantage":
        weights = weights * rollouts.gamma ** layout.field("t", rollouts, grid)
    scores = layout.field("scores", rollouts, grid).reshape(weights.size, -1)
    return weights.ravel() @ scores if np.isfinite(weights).all() else weights


def call(subject: Subject, rollouts: Rollouts, index: int) -> Array:
    """The rule's update for one rollout, as a checked copy in float64."""

    def fault(text: str, cause: BaseException | None = None) -> RuleError:
        fresh, listing = subject.layout.arranged(rollouts, index, set())[0], _listing(subject, rollouts, index)
        return RuleError(f"the rule {_place(subject)} {text}", fresh, cause, listing)

    rollout, grid = subject.layout.arranged(rollouts, index, subject.reads)
    kind = rollouts.probe.goal.kind
    shape = rollouts.steps.scores.shape[1:] if kind == "update" else grid.steps.shape
    try:
        result = subject.rule(rollout)
    except (Exception, SystemExit) as error:
        is_misspelt = isinstance(error, AttributeError | NameError | ImportError)  # No other rollout would help.
        advice = "" if is_misspelt else _advice(subject, rollouts, index, True)
        raise fault(f"raised {type(error).__name__}.{advice}", error) from error
    try:  # `tolist` also reads a tensor that is on a GPU or that carries a gradient.
        foreign = hasattr(result, "tolist") and not (type(result) is np.ndarray and result.dtype.kind == "f")
        numbers = np.array(result.tolist() if foreign else result, float)
    except (TypeError, ValueError, RuntimeError, OverflowError):
        numbers = None
    if numbers is None or result is None:
        raise fault(f"returned {type(result).__name__}, not an array of {np.prod(shape)} real numbers.")
    if numbers.shape != shape and (numbers.shape, shape) != ((), (1,)):
        if kind != "update":
            raise fault(f"returned shape {numbers.shape}, but --kind {kind} takes a number for each step, {shape}.")
        advice = " For a number at each step, give --kind." if numbers.shape == grid.steps.shape else ""
        advice = " For a loss, use torch_loss or jax_loss." if numbers.ndim == 0 else advice
        raise fault(f"returned shape {numbers.shape}, but an update has shape {shape}.{advice}")
    update = numbers.reshape(shape) if kind == "update" else _as_update(numbers.reshape(shape), subject, rollouts, grid)
    if not np.isfinite(update).all():
        raise fault(f"returned NaN or infinity: {numbers}.{_advice(subject, rollouts, index, False)}")
    return update


def call_each(subject: Subject, rollouts: Rollouts, indices: Iterable[int]) -> Array:
    """The updates for these rollouts, in this order, as [rollouts, parameters]."""
    return np.array([call(subject, rollouts, i) for i in indices])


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
        return float(abs(self.rollouts.probabilities) @ norm(self.each))

    @cached_property
    def interval(self) -> float:
        """How far sampling may have moved the mean. It is 0 where every rollout was listed."""
        return self.rollouts.design.interval(self.each)

    @cached_property
    def weighted_terms(self) -> Array:
        """For each rollout, its probability times the size of the products of its scores with rewards and values."""
        rollouts, s = self.rollouts, self.rollouts.steps
        signals = np.add.reduceat(abs(s.rewards) + abs(s.values) + abs(s.next_values), rollouts.starts)
        scores = np.add.reduceat(norm(s.scores)[rollouts.rows], rollouts.starts)
        return abs(rollouts.probabilities) * signals * scores

    @property
    def terms(self) -> float:
        return float(self.weighted_terms.sum())


def run_rule(subject: Subject, rollouts: Rollouts) -> Updates:
    return Updates(rollouts, call_each(subject, rollouts, range(len(rollouts))))


def differ(one: Updates, other: Updates, tolerance: float, part: slice = slice(None)) -> bool:
    """Whether two means over the same rollouts are further apart than rounding and sampling explain."""
    sampling = one.rollouts.design.interval((one.each - other.each)[:, part])
    return bool(norm((one.mean - other.mean)[part]) > tolerance * max(one.size, other.size) + sampling)


def confirm(subject: Subject, earlier: Updates) -> None:
    """Call the rule again on each rollout, in the opposite order. Only rounding may differ, as threads can cause."""
    rollouts, updates = earlier.rollouts, earlier.each
    again = call_each(subject, rollouts, reversed(range(len(rollouts))))[::-1]
    if np.array_equal(again, updates):
        return
    is_float32 = np.all(np.frexp([updates, again])[0] * 2**24 % 1 == 0)  # Every entry has at most 24 significant bits.
    gaps = norm(again - updates) - (1e-6 if is_float32 else 1e-13) * (norm(updates) + earlier.size)
    if gaps[i := int(gaps.argmax())] > 0:
        raise Unrepeatable(
            f"the rule {_place(subject)} is not repeatable: it keeps state between calls or draws random numbers, "
            f"so it gets no grade. On the same rollout it returned {updates[i].tolist()} and then {again[i].tolist()}. "
            f"Freeze its running statistics and remove its noise for the audit.\n{_listing(subject, rollouts, i)}"
        )


def refuse_random_draws(subject: Subject, rollouts: Rollouts) -> None:
    """A draw from a global generator may matter too rarely for `confirm` to see it."""

    def generators_after_a_call() -> dict[str, Any]:
        call(subject, rollouts, 0)
        _, words, *position = np.random.get_state()  # noqa: NPY002
        states = {"random": random.getstate(), "numpy.random": (np.asarray(words).tobytes(), position)}
        if torch := sys.modules.get("torch"):
            states["torch"] = torch.get_rng_state().tolist()
        return states

    first, second = generators_after_a_call(), generators_after_a_call()
    if drawn := [name for name in first if first[name] != second[name]]:
        raise Unrepeatable(
            f"the rule {_place(subject)} is not repeatable: it draws random numbers from {drawn[0]}, "
            "so it gets no grade. Remove the draw for the audit, or seed it in the rule if it only shuffles a sum."
        )
