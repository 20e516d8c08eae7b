"""Faults in the discount, at the ends of episodes, and in the recursion."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from .....models import Array
from ...measuring.invariances import FillerSteps, LaterEpisodes, Padding, TerminalValues
from ...probing.probes import Goal
from ...probing.scenarios import Scenario
from ..timeline import Timeline, Transitions
from .registry import KnownFault


class WeightFault(KnownFault):
    slot, kinds, is_general = "weight", ("update",), True


class MissingDiscount(WeightFault):
    cause = "missing-discount"
    sentence = "the step at time t is not weighted by γ^t"
    is_often_chosen = True

    def weight(self, w: Array, line: Timeline, d: Array) -> Array:
        return np.ones_like(w)


class DoubleDiscount(WeightFault):
    cause = "double-discount"
    sentence = "the step at time t is weighted by γ^t twice, as when a return is discounted from the start"

    def weight(self, w: Array, line: Timeline, d: Array) -> Array:
        return w * w


class DiscountNotReset(WeightFault):
    cause, is_general = "discount-not-reset", False
    sentence = "γ^t counts from the start of the rollout, not of the episode"

    @classmethod
    def forms(cls, scenario: Scenario, goal: Goal) -> list[Self]:
        return [cls()] * scenario.spans_episodes

    def weight(self, w: Array, line: Timeline, d: Array) -> Array:
        return line.steps.gamma**line.rollouts.position


@dataclass(frozen=True)
class WrongDiscount(WeightFault):
    """d = factor · γ^power. The diagnosis fits both numbers, whatever the other faults are."""

    cause = "wrong-discount"
    sentence = "returns are discounted by something other than γ"
    factor: float = 1
    power: int = 1
    in_weight: bool = True  # Whether w_t is d^t too, so that there is only this one fault.

    def discount(self, d: float) -> float:
        return self.factor * d**self.power

    def weight(self, w: Array, line: Timeline, d: Array) -> Array:
        return d**line.steps.t if self.in_weight else w


class TimeLimitAsEnd(KnownFault):
    cause, slot = "time-limit-as-end", "time limit"
    sentence = "a time limit is taken as the end of the episode, with no bootstrap from next_values"

    @classmethod
    def forms(cls, scenario: Scenario, goal: Goal) -> list[Self]:
        return [cls()] * scenario.truncates

    def transitions(self, x: Transitions, line: Timeline) -> Transitions:
        return x._replace(next_values=x.next_values * ~line.steps.truncated)


class CutAsEnd(KnownFault):
    cause, slot = "cut-as-end", "cut"
    sentence = "the last step of the rollout is taken as the end of its episode, with no bootstrap from next_values"

    @classmethod
    def forms(cls, scenario: Scenario, goal: Goal) -> list[Self]:
        return [cls()] * scenario.has_fixed_length

    def transitions(self, x: Transitions, line: Timeline) -> Transitions:
        return x._replace(next_values=x.next_values * line.has_next)


@dataclass(frozen=True)
class ShortWindow(KnownFault):
    cause, is_general = "short-window", True
    sentence = "an n-step return bootstraps with γⁿ even where its window was cut short"
    n: int

    def returns(self, g: Array, line: Timeline, d: Array) -> Array:
        steps = line.windows(self.n)
        return g + (d**self.n - d**steps) * line.steps.next_values[np.arange(len(steps)) + steps - 1]


@dataclass(frozen=True)
class EpisodeLeak(KnownFault):
    cause, slot = LaterEpisodes.cause, "leak"
    sentence = "returns, values or traces leak across the end of an episode"
    trace: bool = False  # The next episode's TD errors are carried back.
    values: bool = False  # The last step bootstraps from the next episode's first value.
    totals: bool = False  # Later episodes' rewards are added, each discounted from the start of its own episode.
    at_time_limits: bool = False  # It is masked by `terminated` alone, so it leaks only after a truncated episode.

    @classmethod
    def forms(cls, scenario: Scenario, goal: Goal) -> list[Self]:
        masks = [True, False] if scenario.truncates else [False]
        parts = (True, True), (True, False), (False, True)
        leaks = [cls(trace, values, at_time_limits=each) for each in masks for trace, values in parts]
        return [*leaks, cls(totals=True)]

    def transitions(self, x: Transitions, line: Timeline) -> Transitions:
        leaks = line.has_next & ~(line.steps.terminated & self.at_time_limits)
        if self.values:
            x = x._replace(next_values=np.where(leaks, np.roll(line.steps.values, -1), x.next_values))
        return x._replace(continues=leaks) if self.trace else x

    def returns(self, g: Array, line: Timeline, d: Array) -> Array:
        if not self.totals:
            return g
        s, carried = line.steps, np.ones_like(d) * line.has_next
        paid = d**s.t * s.rewards
        return g + (line.to_go(paid, carried) - line.to_go(paid, carried * ~s.terminated)) / np.maximum(d**s.t, 1e-100)


class UnmaskedTerminal(KnownFault):
    cause = TerminalValues.cause
    sentence = "it bootstraps where an episode terminated, and a learned critic is not 0 there. Mask by terminated"


class UnmaskedPadding(KnownFault):
    cause = Padding.cause
    sentence = "what lies in the padding, or at masked tokens, reaches the result"


class FillerStep(KnownFault):
    cause = FillerSteps.cause
    sentence = "it trains on the filler step that follows an autoreset, whose action the environment ignored"


@dataclass(frozen=True)
class WrongDecay(KnownFault):
    """The trace decays by γ^of_gamma · λ^of_lambda."""

    cause, slot, is_general = "wrong-decay", "recursion", True
    sentence = "later TD errors are weighted by something other than the expected γλ"
    of_gamma: int = 0
    of_lambda: int = 1

    @classmethod
    def forms(cls, scenario: Scenario, goal: Goal) -> list[Self]:
        return [cls(0, 1), cls(1, -1), cls(2, 1)]

    def decay(self, decay: Array, d: Array, lam: Array) -> Array:
        return d**self.of_gamma * np.maximum(lam, 0.01) ** self.of_lambda


@dataclass(frozen=True)
class ForwardRecursion(KnownFault):
    cause, slot, is_general = "forward-recursion", "recursion", True
    sentence = "the loop runs forwards, and so sums earlier TD errors in place of later ones"
    own_mask: bool = True  # Whether the carry into a step is masked by that step's flags, as it would be backwards.

    @classmethod
    def forms(cls, scenario: Scenario, goal: Goal) -> list[Self]:
        return [cls(True), cls(False)]

    def carried(self, y: Array, errors: Array, decay: Array, line: Timeline) -> Array:
        s = line.steps
        own = decay.max(-1, keepdims=True) * ~(s.terminated | s.truncated)
        return line.so_far(errors, own if self.own_mask else np.roll(decay, 1, -1))


class MissingValues(KnownFault):
    cause, slot, kinds, is_general = "missing-values", "values", ("value",), True
    sentence = "the target is the advantage, without the values added back"

    def returns(self, g: Array, line: Timeline, d: Array) -> Array:
        return g - line.steps.values


class MissingBaseline(KnownFault):
    cause, slot, kinds, is_general = "missing-baseline", "values", ("advantage",), True
    sentence = "the advantage is the return, without the values taken away"

    def returns(self, g: Array, line: Timeline, d: Array) -> Array:
        return g + line.steps.values


class NoContraction(KnownFault):
    cause = "no-contraction"
    sentence = "the target does not shrink an error in the critic, so learning would not reach its fixed point"


class OtherEstimator(KnownFault):
    cause = "other-estimator"
    sentence = "its mean is not that of the expected estimator"
