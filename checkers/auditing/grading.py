"""Comparing expected updates with their references."""

from collections.abc import Sequence
from dataclasses import dataclass
from enum import IntEnum

import numpy as np

from ...models import Array, InputError, approximate
from .calling import norm
from .probes import STOPPED_EARLY, Probe


class Fault(IntEnum):
    """What one probe shows."""

    NONE = 0
    LENGTH = 1
    DIRECTION = 2
    DOWNHILL = 3


@dataclass(frozen=True, eq=False)
class Reading:
    """A rule's mean update on a probe, beside the reference summed over episodes. `size` is the scale of rounding."""

    probe: Probe
    update: Array
    size: float
    reference: Array
    discounted: bool = True

    @property
    def multiple(self) -> float:
        """The multiple of the reference that is nearest to the update."""
        length = norm(self.reference)
        return float(self.update @ (self.reference / length) / length) if length else 0.0

    def error(self, multiple: float = 1) -> float:
        wanted = multiple * self.reference
        return float(norm(self.update - wanted) / (max(self.size, norm(wanted)) or 1))

    def fault(self, tolerance: float) -> Fault:
        if min(self.error(), self.error(1 / self.probe.episodes)) <= tolerance:
            return Fault.NONE
        if self._opposes(self.reference, tolerance) and self._lowers_the_objective(tolerance):
            return Fault.DOWNHILL
        along = self.multiple * norm(self.reference) > tolerance * self.size
        return Fault.LENGTH if along and self.error(self.multiple) <= tolerance else Fault.DIRECTION

    def _opposes(self, direction: Array, tolerance: float) -> bool:
        return bool(direction.any() and self.update @ (direction / norm(direction)) < -tolerance * self.size)

    def _lowers_the_objective(self, tolerance: float) -> bool:
        is_gradient = self.discounted and self.probe.scenario not in STOPPED_EARLY
        return is_gradient or self._opposes(approximate(self.probe.gradient), tolerance)


@dataclass(frozen=True)
class Comparison:
    grade: str
    error: float
    averaged: bool  # Whether the rule seems to average over episodes, and not to sum.
    multiples: dict[int, float]  # Of the summed or averaged reference, by `Probe.size`.
    parallel: bool


def compare(readings: Sequence[Reading], tolerance: float) -> Comparison:
    """The grade that these readings support."""
    sizes = sorted({reading.probe.size for reading in readings})
    clearest = {n: max((r for r in readings if r.probe.size == n), key=_clarity) for n in sizes}
    multiples = {n: reading.multiple for n, reading in clearest.items()}
    summed = max(reading.error() for reading in readings)
    mean = max(reading.error(1 / reading.probe.episodes) for reading in readings)
    faults = [reading.fault(tolerance) for reading in readings]
    error, averaged, grade = min(summed, mean), mean < summed, "exact"
    if error > tolerance:
        grade = "downhill" if Fault.DOWNHILL in faults else "biased"
        if all(r.multiple > 0 and _clarity(r) > tolerance for r in clearest.values()):
            error = min(error, max(reading.error(multiples[reading.probe.size]) for reading in readings))
        if error <= tolerance:  # Only a mean shrinks as the episodes grow in number.
            grade, averaged = "rescaled", multiples[sizes[-1]] < 0.95 * multiples[sizes[0]]
    averaged = averaged and readings[0].probe.episodes > 1
    multiples = {n: multiple * (n if averaged else 1) for n, multiple in multiples.items()}
    return Comparison(grade, error, averaged, multiples, max(faults) <= Fault.LENGTH)


def _clarity(reading: Reading) -> float:
    return float(norm(reading.update) / reading.size) if reading.size else 0.0


def refuse_empty_checks(readings: Sequence[Reading], tolerance: float) -> None:
    scenario = readings[0].probe.scenario
    if not any(reading.size for reading in readings):
        advice = " A rule that compares episodes needs --scenario group." if readings[0].probe.episodes == 1 else ""
        if not any(reading.reference.any() for reading in readings):
            advice = " So is the gradient: no action is better than another within the horizon."
        raise InputError(f"the update is always zero in scenario {scenario!r}, so there is nothing to check.{advice}")
    lengths = np.array([[norm(r.reference), norm(r.update), tolerance * r.size] for r in readings])
    if lengths[:, 0].any() and (lengths[:, :2] <= lengths[:, 2:]).all():
        raise InputError(
            f"in scenario {scenario!r} the updates are so large beside their mean and the gradient that a mean of zero "
            f"would pass at a tolerance of {tolerance:g}, so nothing is checked. Lower the tolerance."
        )
