"""Whether a rule has an estimator's mean on every probe. A fault is named, or accepted, only on this evidence."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import islice
from typing import NamedTuple

import numpy as np

from ....models import Array
from ..measuring.rules import Updates
from ..probing.scenarios import Scenario
from ..vectors import norm
from .estimators import MOST_DOUBT, Estimator
from .faults.batches import EpisodeCentring, OwnSampleBaseline, WrongSign
from .screening import least_squares
from .timeline import Timeline

MAX_VERIFIED = 400  # It bounds the time spent on a rule that no estimator matches.

Group = Sequence[tuple[Updates, Timeline]]  # Probes of one `size`, which a rule scales alike.


class Diagnosis(NamedTuple):
    estimator: Estimator
    by_scale: tuple[str, ...] = ()  # The causes that show only in how the rule is scaled.
    any_critic: bool = True  # Whether it matches under a wrong critic too, so that its recursion and λ are the rule's.


@dataclass(frozen=True, eq=False)
class Matcher:
    """Sets estimators beside a rule's updates on some probes of one scenario."""

    measured: Sequence[Updates]
    scenario: Scenario
    threshold: float  # The widest gap, as a share of the mean length of an update.
    is_to_scale: bool  # Whether only a fault may make the rule a multiple of the estimator.

    @cached_property
    def _groups(self) -> dict[int, Group]:
        groups: dict[int, list[tuple[Updates, Timeline]]] = {}
        for updates in self.measured:
            groups.setdefault(updates.rollouts.probe.size, []).append((updates, Timeline(updates.rollouts)))
        return dict(sorted(groups.items()))

    def first_match(self, estimators: Iterable[Estimator]) -> Diagnosis | None:
        return next(filter(None, map(self.match, islice(estimators, MAX_VERIFIED))), None)

    def match(self, estimator: Estimator) -> Diagnosis | None:
        scales = {}
        for size, group in self._groups.items():
            if (scale := _scale(estimator, group, self.threshold)) is None:
                return None
            if self.is_to_scale and not estimator.feels_baselines and abs(scale - 1) > 10 * self.threshold + 1e-9:
                return None
            scales[size // self.scenario.prompts] = scale
        if min(scales.values()) < 0 < max(scales.values()):
            return None
        shrinks = not (self.scenario.has_fixed_length or estimator.find(EpisodeCentring)) and _is_own_sample(scales)
        by_scale = [OwnSampleBaseline.cause] * shrinks + [WrongSign.cause] * (max(scales.values()) < 0)
        return Diagnosis(estimator, tuple(by_scale))


def _equations(estimator: Estimator, updates: Updates, line: Timeline, threshold: float) -> Array:
    """The estimator's columns and then the rule's mean, in units in which the gap may be `threshold`."""
    columns, doubts = estimator.mean(line)
    chances = updates.rollouts.probabilities * (doubts <= MOST_DOUBT)
    unit = (updates.size or 1) + abs(chances * doubts) @ norm(updates.each) / threshold
    return np.vstack([columns, chances @ updates.each]) / unit


def _scale(estimator: Estimator, group: Group, threshold: float) -> float | None:
    """The one multiple of the estimator that the rule is on all these probes, up to baselines, if there is one."""
    equations: list[Array] = []
    for count in sorted({min(2, len(group)), min(5, len(group)), len(group)}):  # Most estimators fail on the first.
        equations += [_equations(estimator, *each, threshold) for each in group[len(equations) : count]]
        width = max(map(len, equations))  # Only a sampled probe is sure to have columns for the baselines.
        stacked = np.hstack([np.insert(each, [-1] * (width - len(each)), 0, 0) for each in equations])
        columns, target = stacked[:-1], stacked[-1]
        lengths = np.maximum(norm(columns), 1e-6 * norm(columns[0]) + 1e-300)
        coefficients, residual = least_squares(columns / lengths[:, None], target)
        if not abs(residual).max() <= threshold:
            return None
    return float(coefficients[0] / lengths[0]) if abs(coefficients[0]) > min(100 * threshold, 0.05) else None


def _is_own_sample(scales: dict[int, float]) -> bool:
    """A mean that includes its own sample is leave-one-out times (n − 1)/n, whether summed or averaged."""
    if scales.keys() != {2, 3}:
        return False
    return any(abs(scales[3] / scales[2] - ratio) < 1e-4 for ratio in ((2 / 3) / (1 / 2), (2 / 9) / (1 / 4)))
