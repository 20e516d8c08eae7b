"""The known faults, each as a change to the textbook estimator. A new one is one class here.

A fault's fields are the forms that it takes in real code. Causes are reported in the order of this file.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import product
from typing import ClassVar, Literal, Self

import numpy as np

from ...models import Array
from .estimators import Estimator, Fault, Segments, Terms, Timeline, Transitions
from .scenarios import Scenario

Over = Literal["episode", "rollout", "episode totals"]  # What a mean is taken over: steps, or one total an episode.
KNOWN: list[type["KnownFault"]] = []


class KnownFault(Fault):
    slot: ClassVar[str] = ""  # An estimator has at most one fault in each slot.
    is_common: ClassVar[bool] = False  # Then it is tried before the others in its slot.

    def __init_subclass__(cls) -> None:
        KNOWN.append(cls)

    @classmethod
    def forms(cls, scenario: Scenario) -> list[Self]:
        """Those that can show in this scenario."""
        return [cls()]


def _segments(line: Timeline, over: Over) -> Segments:
    return line.episode if over == "episode" else line.rollout


class MissingDiscount(KnownFault):
    cause, slot = "missing-discount", "weight"
    sentence = "the step at time t is not weighted by γ^t"

    def weight(self, w: Array, line: Timeline, d: Array) -> Array:
        return np.ones_like(w)


class DoubleDiscount(KnownFault):
    cause, slot = "double-discount", "weight"
    sentence = "the step at time t is weighted by γ^t twice, as when a return is discounted from the start"

    def weight(self, w: Array, line: Timeline, d: Array) -> Array:
        return w * w


class DiscountNotReset(KnownFault):
    cause, slot = "discount-not-reset", "weight"
    sentence = "γ^t counts from the start of the rollout, not of the episode"

    @classmethod
    def forms(cls, scenario: Scenario) -> list[Self]:
        return [cls()] * scenario.spans_episodes

    def weight(self, w: Array, line: Timeline, d: Array) -> Array:
        return line.steps.gamma**line.rollouts.position


@dataclass(frozen=True)
class WrongDiscount(KnownFault):
    """d = factor · γ^power. The diagnosis fits both numbers, whatever the other faults are."""

    cause, slot = "wrong-discount", "weight"
    sentence = "returns are discounted by something other than γ"
    factor: float = 1
    power: int = 1
    in_weight: bool = True  # Whether w_t is d^t too, so that there is only this one fault.

    def discount(self, d: float) -> float:
        return self.factor * d**self.power

    def weight(self, w: Array, line: Timeline, d: Array) -> Array:
        return d**line.steps.t if self.in_weight else w


class TimeLimitAsEnd(KnownFault):
    cause, slot = "time-limit-as-end", "bootstrap"
    sentence = "a time limit is taken as the end of the episode, with no bootstrap from next_values"

    @classmethod
    def forms(cls, scenario: Scenario) -> list[Self]:
        return [cls()] * scenario.truncates

    def transitions(self, x: Transitions, line: Timeline) -> Transitions:
        return x._replace(next_values=x.next_values * x.continues)


class CutAsEnd(TimeLimitAsEnd):
    cause = "cut-as-end"
    sentence = "the last step of the rollout is taken as the end of its episode, with no bootstrap from next_values"

    @classmethod
    def forms(cls, scenario: Scenario) -> list[Self]:
        return [cls()] * (scenario.stops_early and not scenario.truncates)


@dataclass(frozen=True)
class EpisodeLeak(KnownFault):
    cause, slot = "episode-leak", "leak"
    sentence = "returns, values or traces leak across the end of an episode"
    trace: bool = False  # The next episode's TD errors are carried back.
    values: bool = False  # The last step bootstraps from the next episode's first value.
    totals: bool = False  # Later episodes' rewards are added, each discounted from the start of its own episode.

    @classmethod
    def forms(cls, scenario: Scenario) -> list[Self]:
        return [cls(trace=True, values=True), cls(trace=True), cls(values=True), cls(totals=True)]

    def transitions(self, x: Transitions, line: Timeline) -> Transitions:
        if self.values:
            x = x._replace(next_values=np.where(line.has_next, np.roll(line.steps.values, -1), x.next_values))
        return x._replace(continues=line.has_next) if self.trace else x

    def returns(self, g: Array, line: Timeline, d: Array) -> Array:
        if not self.totals:
            return g
        s, carried = line.steps, np.ones_like(d) * line.has_next
        paid = d**s.t * s.rewards
        return g + (line.to_go(paid, carried) - line.to_go(paid, carried * ~s.terminated)) / np.maximum(d**s.t, 1e-100)


@dataclass(frozen=True)
class LengthNormalisation(KnownFault):
    cause, slot, feels_baselines = "length-normalisation", "divisor", True
    sentence = "the update is divided by a number of steps, which depends on the actions"
    over: Over = "episode"

    @classmethod
    def forms(cls, scenario: Scenario) -> list[Self]:
        return [cls("episode")] + [cls("rollout")] * (scenario.spans_episodes and not scenario.has_fixed_length)

    def coefficients(self, x: Array, line: Timeline) -> Array:
        return x / _segments(line, self.over).length


class RandomEpisodeCount(KnownFault):
    cause, slot, feels_baselines = "random-episode-count", "divisor", True
    sentence = "the update is divided by the number of episodes in a cut, which depends on the actions"

    @classmethod
    def forms(cls, scenario: Scenario) -> list[Self]:
        return [cls()] * scenario.has_fixed_length

    def coefficients(self, x: Array, line: Timeline) -> Array:
        return x / line.episode_count


@dataclass(frozen=True)
class EpisodeCentring(KnownFault):
    cause, slot, feels_baselines = "episode-centring", "centring", True
    sentence = "returns or rewards are centred on their own episode's mean"
    over: Over = "episode"
    weighted: bool = False  # Whether w is applied before centring.
    of_rewards: bool = False

    @classmethod
    def forms(cls, scenario: Scenario) -> list[Self]:
        return [cls(), cls(weighted=True), cls(of_rewards=True)]

    def transitions(self, x: Transitions, line: Timeline) -> Transitions:
        return x._replace(rewards=x.rewards - line.episode.mean(x.rewards)) if self.of_rewards else x

    def terms(self, terms: Terms, line: Timeline, totals: Array, weighted: bool) -> Terms:
        if self.of_rewards or weighted != self.weighted:
            return terms
        if self.over == "episode totals":
            return terms | {"return": terms["return"] - line.group_mean(totals)}
        return {name: x - _segments(line, self.over).mean(x) for name, x in terms.items()}


class OwnSampleBaseline(EpisodeCentring):
    """The same centring, over several episodes."""

    cause, is_common = "own-sample-baseline", True
    sentence = "the baseline is a mean that includes the sample itself"

    @classmethod
    def forms(cls, scenario: Scenario) -> list[Self]:
        usual = [
            cls("episode totals", weighted=True),
            cls("rollout"),
            cls("rollout", weighted=True),
            cls("episode totals"),
        ]
        return usual * scenario.spans_episodes


@dataclass(frozen=True)
class StdNormalisation(KnownFault):
    """It follows a centring. What it divides is known, so that becomes the only term."""

    cause, feels_baselines = "std-normalisation", True
    sentence = "advantages are divided by their own standard deviation"
    centring: EpisodeCentring
    of: Literal["returns", "advantages", "totals"]
    ddof: int = 0
    epsilon: float = 1e-8

    @classmethod
    def after(cls, centring: EpisodeCentring) -> list[Self]:
        if centring.over == "episode totals":  # There, ddof only rescales.
            return [cls(centring, "totals")] * centring.weighted
        totals = [cls(centring, "totals", ddof) for ddof in (0, 1) if centring.weighted and centring.over == "rollout"]
        others = [cls(centring, of, ddof) for of in ("advantages", "returns") for ddof in (0, 1)]
        return [] if centring.of_rewards else totals + others

    def terms(self, terms: Terms, line: Timeline, totals: Array, weighted: bool) -> Terms:
        if weighted != self.centring.weighted:
            return terms
        x = terms["return"] + {"returns": 0, "advantages": -terms["critic"], "totals": terms["past"]}[self.of]
        if self.centring.over == "episode totals":
            variance = line.group_mean((totals - line.group_mean(totals)) ** 2)
        else:
            run = _segments(line, self.centring.over)
            variance = run.total(x**2) / np.maximum(run.length - self.ddof, 1)
        deviation = np.sqrt(variance)
        return {"return": x * (deviation > 1e-9) / (deviation + self.epsilon)}


@dataclass(frozen=True)
class AveragedLogProbs(KnownFault):
    cause, slot, feels_baselines = "averaged-log-probs", "centring", True
    sentence = "log-probabilities are averaged or summed before each is weighted by its own return"
    summed: bool = False

    @classmethod
    def forms(cls, scenario: Scenario) -> list[Self]:
        return [cls(), cls(summed=True)]

    def coefficients(self, x: Array, line: Timeline) -> Array:
        return line.episode.total(x) if self.summed else line.episode.mean(x)


class WrongSign(KnownFault):
    """It needs no change: a rule is matched up to a multiple, and this fault is a negative one."""

    cause = "wrong-sign"
    sentence = "the sign is reversed, as in the gradient of a loss"


CAUSES = {kind.cause: kind.sentence for kind in KNOWN}


def choices(slot: str, scenario: Scenario) -> list[tuple[Fault, ...]]:
    """No fault, and then each one that can fill the slot."""
    kinds = sorted((kind for kind in KNOWN if kind.slot == slot), key=lambda kind: not kind.is_common)
    return [(), *((fault,) for kind in kinds for fault in kind.forms(scenario))]


def candidates(scenario: Scenario, leaks: bool, is_standardised: bool) -> Iterator[Estimator]:
    """Every estimator that could have these symptoms, apart from its weight, discount and λ, which are fitted."""
    slots = dict.fromkeys(kind.slot for kind in KNOWN if kind.slot not in ("", "weight", "leak"))
    for leak, *rest in product(choices("leak", scenario) if leaks else [()], *(choices(s, scenario) for s in slots)):
        estimator = Estimator((*sum(rest, ()), *leak))
        if not is_standardised:
            yield estimator
        elif centring := estimator.find(EpisodeCentring):
            yield from map(estimator.having, StdNormalisation.after(centring))
