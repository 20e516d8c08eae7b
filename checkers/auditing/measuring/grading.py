"""Comparing expected updates with their references.

A gap between two vectors is measured against their own length, since that is what a reader sees. It is a fault only
if it is beyond both the tolerance and rounding. A gap that is plain to see and yet may be rounding gives no grade.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from enum import Enum, IntEnum
from functools import cached_property

import numpy as np

from ....models import Array, InputError
from ..probing.probes import Probe
from ..vectors import direction, norm

GRADES = ("exact", "rescaled", "biased", "downhill")  # From best to worst.
PASSES = GRADES[:2]
BLUR = 1e-3  # The widest gap that passes as rounding: the vectors agree to three digits, or 0.06°.
FAINT = 1e-2  # A mean of 0 is a fault only if a right rule's mean would stand this far above the rounding.


class Unclear(InputError):
    """Rounding makes it impossible to tell whether the rule is right."""


class Match(Enum):
    AGREES = 0
    UNCLEAR = 1
    DIFFERS = 2


class Severity(IntEnum):
    """How badly a mean update misses its reference on one probe."""

    NONE = 0
    LENGTH = 1
    DIRECTION = 2
    DOWNHILL = 3


def _unrounded(length: float) -> bool:
    return length <= 0


@dataclass(frozen=True, eq=False)
class MeanUpdate:
    """A rule's mean update on a probe, beside the reference summed over episodes. Both are flat floats."""

    probe: Probe
    update: Array
    size: float  # The mean length of an update.
    reference: Array
    is_gradient: bool = True  # Whether the reference is the whole gradient, so that to oppose it is to go downhill.
    is_rounding: Callable[[float], bool] = _unrounded  # Whether an error that long in the update may be rounding.
    reference_error: float = 0  # The most that rounding may have moved the reference.
    terms: float = 0  # The mean size of the products of scores with rewards and values.
    interval: float = 0  # The most that sampling may have moved the update. `is_rounding` allows for it too.

    @cached_property
    def multiple(self) -> float:
        """The multiple of the reference that is nearest to the update."""
        return float(self.update @ direction(self.reference)) / (float(norm(self.reference)) or 1)

    @cached_property
    def vanishes(self) -> bool:
        """Whether the update is 0 but for rounding."""
        return self.is_rounding(norm(self.update))

    @cached_property
    def is_lost(self) -> bool:
        """Whether rounding hides the reference, or would hide a small multiple of it in this rule's updates."""
        length = float(norm(self.reference))
        if self.reference_error and length <= self.reference_error:
            return True
        if not (length and self.size and self.terms):
            return False
        return self.vanishes and self.is_rounding(FAINT * self.size * (length / self.terms))

    @property
    def length(self) -> float:
        """Of the update or, where that is 0, of the reference."""
        return float(norm(self.update) or norm(self.reference))

    def gap(self, multiple: float = 1) -> float:
        return float(norm(self.update - multiple * self.reference))

    def error(self, multiple: float = 1) -> float:
        """The gap, as a share of the longer vector."""
        if not self.reference.any() and self.vanishes:
            return 0.0
        return self.gap(multiple) / float(max(norm(self.update), abs(multiple) * norm(self.reference)) or 1)

    def match(self, multiple: float, tolerance: float) -> Match:
        if not self.reference.any() and self.reference_error:
            return Match.UNCLEAR
        if (error := self.error(multiple)) <= tolerance:
            return Match.AGREES
        if self.gap(multiple) * (1 - tolerance / error) <= self.interval:
            return Match.AGREES
        if self.is_rounding(self.gap(multiple) * (1 - tolerance / error) - multiple * self.reference_error):
            return Match.AGREES if error <= min(BLUR, 100 * tolerance) else Match.UNCLEAR
        return Match.UNCLEAR if self.is_lost else Match.DIFFERS

    def severity(self, tolerance: float) -> Severity:
        """What is beyond doubt."""
        if self.probe.goal.is_target:  # A target has no step size to absorb a multiple, and no hill to go down.
            return Severity.DIRECTION if self.match(1, tolerance) == Match.DIFFERS else Severity.NONE
        if any(self.match(multiple, tolerance) != Match.DIFFERS for multiple in (1, 1 / self.probe.episodes)):
            return Severity.NONE
        if self._opposes(self.reference, tolerance) and self._lowers_the_objective(tolerance):
            return Severity.DOWNHILL
        if self.vanishes or self.multiple <= 0:
            return Severity.DIRECTION
        severities = {Match.AGREES: Severity.LENGTH, Match.UNCLEAR: Severity.NONE, Match.DIFFERS: Severity.DIRECTION}
        return severities[self.match(self.multiple, tolerance)]

    def _opposes(self, vector: Array, tolerance: float) -> bool:
        slack = tolerance + self.reference_error / (norm(self.reference) or 1)
        return not self.is_rounding(-float(self.update @ direction(vector)) - slack * norm(self.update))

    def _lowers_the_objective(self, tolerance: float) -> bool:
        return self.is_gradient or self._opposes(self.probe.gradient, tolerance)


@dataclass(frozen=True)
class Grade:
    """What the mean updates on a scenario's probes show together."""

    name: str
    error: float
    averaged: bool  # Whether the rule seems to average over episodes, and not to sum.
    multiples: dict[int, float]  # Of the summed or averaged reference, by `Probe.size`.
    parallel: bool
    unclear: tuple[int, ...] = ()  # The probes that rounding keeps from bearing out a pass.

    def divisor(self, probe: Probe) -> int:
        """What the summed reference is divided by, to be set beside the rule."""
        return probe.episodes if self.averaged else 1


def grade_of(means: Sequence[MeanUpdate], tolerance: float) -> Grade:
    """The grade that these mean updates support. It is the best one that none of them contradicts."""
    first = means[0].probe
    as_sum = _fit(means, lambda _: 1, tolerance)
    if first.goal.is_target:
        return Grade("biased" if as_sum.contradicted else "exact", as_sum.error, False, {}, False, as_sum.unclear)
    sizes = sorted({mean.probe.size for mean in means})
    clearest = {n: max((m for m in means if m.probe.size == n), key=_clarity) for n in sizes}
    multiples = {n: mean.multiple for n, mean in clearest.items()}
    as_mean = _fit(means, lambda probe: 1 / probe.episodes, tolerance)
    best, averaged, grade = min(as_sum, as_mean), as_mean < as_sum, "exact"
    if best.contradicted:
        is_downhill = any(m.multiple < 0 and m.severity(tolerance) == Severity.DOWNHILL for m in means)
        grade = "downhill" if is_downhill else "biased"
        if all(m.multiple > 0 and not m.vanishes for m in clearest.values()):
            sampling = max(m.interval / float(norm(m.update)) for m in clearest.values())  # In the multiples.
            best = min(best, _fit(means, lambda probe: multiples[probe.size], tolerance + sampling))
        if not best.contradicted:  # Only a mean shrinks as the episodes grow in number.
            shrinks = multiples[sizes[-1]] < 0.95 * multiples[sizes[0]]
            grade, averaged = "rescaled", shrinks and not first.collector.has_fixed_length
    averaged = averaged and first.episodes > 1
    multiples = {n: multiple * (n if averaged else 1) for n, multiple in multiples.items()}
    parallel = all(m.severity(tolerance) <= Severity.LENGTH for m in sorted(means, key=lambda m: -m.error(m.multiple)))
    return Grade(grade, best.error, averaged, multiples, parallel, best.unclear)


@dataclass(frozen=True, order=True)
class _Fit:
    """How well given multiples of the references fit the updates. The lesser of two is the better."""

    contradicted: bool
    doubts: int
    error: float
    unclear: tuple[int, ...]


def _fit(means: Sequence[MeanUpdate], multiple: Callable[[Probe], float], tolerance: float) -> _Fit:
    """The widest gaps are judged first. One contradiction settles it, and a narrow gap costs calls of the rule."""
    errors = [mean.error(multiple(mean.probe)) for mean in means]
    widest, unclear = 0.0, []
    for k in sorted(range(len(means)), key=lambda k: -errors[k]):
        if (match := means[k].match(multiple(means[k].probe), tolerance)) == Match.UNCLEAR:
            unclear.append(k)
            continue
        widest = max(widest, errors[k])
        if match == Match.DIFFERS:
            return _Fit(True, 0, widest, ())
    return _Fit(False, len(unclear), widest, tuple(sorted(unclear)))


def _clarity(mean: MeanUpdate) -> float:
    """How far the mean stands above its noise: the sampling's, or else about a millionth of an update's length."""
    noise = mean.size + 1e6 * mean.interval
    return float(norm(mean.update) / noise) if mean.size and mean.reference.any() else 0.0


def refuse_empty_checks(means: Sequence[MeanUpdate]) -> None:
    if means[0].probe.goal.is_target and any(m.reference.any() for m in means):
        return
    if not all(m.size == 0 or (not m.reference.any() and m.is_rounding(m.size)) for m in means):
        return
    scenario, error = means[0].probe.scenario, InputError
    advice = " A rule that compares episodes needs --scenario group." if means[0].probe.episodes == 1 else ""
    if all(m.is_lost or (m.reference.any() and m.is_rounding(norm(m.reference))) for m in means):
        advice, error = " The gradient is so small that the rule's floats may have lost it.", Unclear
    elif not any(mean.reference.any() for mean in means):
        advice = " So is the gradient: no action is better than another within the horizon."
    raise error(f"the update is always zero in scenario {scenario!r}, so there is nothing to check.{advice}")


def refuse_unclear(means: Sequence[MeanUpdate], grade: Grade) -> None:
    """A pass must rest on most of the probes that have a gradient."""
    telling = [m for m in means if m.reference.any() or m.reference_error]
    if not grade.unclear or 2 * len(grade.unclear) < len(telling):
        return
    m = means[grade.unclear[0]]
    where = f"in scenario {m.probe.scenario!r}"
    if norm(m.reference) < np.finfo(float).tiny:
        raise Unclear(f"{where} the gradient is too small for floats, so nothing is checked. Scale the rewards up.")
    raise Unclear(
        f"{where} rounding hides the answer, so nothing is checked. The gradient has length {norm(m.reference):.2g} "
        f"and the mean update is {m.gap():.2g} away, but rounding in terms of size {max(m.size, m.terms):.2g} could "
        "cause that. Compute the rule in float64, or take any large constant out of the rewards and the baseline."
    )
