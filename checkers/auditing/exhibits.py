"""Putting both vectors on show, on a given probe or on the smallest one that has the fault."""

from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np

from ...models import Array
from .agents import AgentRule
from .calling import Rule, confirm, measure, unless_refused
from .drafts import Draft, Drafter
from .grading import Fault, Reading
from .interventions import influence
from .probes import STOPPED_EARLY, Probe
from .results import Exhibit, Leak
from .rollouts import enumerate_rollouts
from .survey import Survey, read
from .witnesses import shrink, tiny_drafts


def _gradient(probe: Probe, discounted: bool, divisor: int) -> Array:
    return (probe.reference(discounted) / divisor).reshape(probe.softmax.theta.shape)


def exhibit(rule: Rule, reading: Reading, averaged: bool) -> Exhibit:
    probe = reading.probe
    if isinstance(rule, AgentRule):
        return rule.exhibit(probe, rule.enumerated(probe), reading.discounted)
    update = np.where(abs(reading.update) > 1e-14 * reading.size, reading.update, 0.0)  # The rest is rounding.
    gradient = _gradient(probe, reading.discounted, probe.episodes if averaged else 1)
    return Exhibit(probe, update.reshape(gradient.shape), gradient, averaged)


def leak_exhibit(rule: Rule, probe: Probe, survey: Survey) -> Exhibit | None:
    if not (found := influence(rule, enumerate_rollouts(probe), survey.tolerance)):
        return None
    first = replace(probe, scenario="time-limit" if probe.scenario in STOPPED_EARLY else "episode", episodes=1)
    averaged = survey.comparison.averaged
    gradient = _gradient(first, survey.discounted, probe.episodes if averaged else 1)
    leak = Leak(found.changed, found.amount, found.before.reshape(gradient.shape))
    return Exhibit(probe, found.after.reshape(gradient.shape), gradient, averaged, leak=leak)


def worst_exhibit(rule: Rule, survey: Survey) -> Exhibit | None:
    """The probe of the survey that shows its grade best."""
    if survey.only_leaks and survey.leaky is not None:
        return leak_exhibit(rule, survey.probes[survey.leaky], survey)
    worst = max(survey.readings, key=lambda reading: reading.fault(survey.tolerance))
    if not worst.fault(survey.tolerance):  # It may still sum on some probes and average on others.
        worst = max(survey.readings, key=Reading.error)
    return None if survey.grade == "exact" else exhibit(rule, worst, survey.comparison.averaged)


def smallest_exhibit(
    rule: Rule, survey: Survey, drafts: Sequence[Draft], drafter: Drafter, build: Callable[[Draft], Probe]
) -> tuple[Exhibit | None, bool]:
    """A witness, and whether the rule goes downhill on it. `drafts` are those of the survey's probes."""

    def leak(draft: Draft) -> Exhibit | None:
        with unless_refused():
            return leak_exhibit(rule, build(draft), survey)
        return None

    def fault(draft: Draft) -> Fault:
        with unless_refused():
            probe = build(draft)
            return read(probe, measure(rule, enumerate_rollouts(probe)), survey.discounted).fault(survey.tolerance)
        return Fault.NONE

    if survey.only_leaks and survey.leaky is not None:
        return leak(shrink(drafts[survey.leaky], lambda draft: leak(draft) is not None, drafter)), False
    faults = [reading.fault(survey.tolerance) for reading in survey.readings]
    if not any(faults):
        return worst_exhibit(rule, survey), False

    level = Fault.LENGTH if survey.grade == "rescaled" else max(faults)
    showing = (k for k, found in enumerate(faults) if found >= level)
    start = drafts[min(showing, key=lambda k: len(survey.true_critic[k].rollouts.rows))]
    downhill = (draft for draft in tiny_drafts(drafter) if fault(draft) == Fault.DOWNHILL)
    if level > Fault.LENGTH and (tiny := next(downhill, None)):
        start, level = tiny, Fault.DOWNHILL
    probe = build(shrink(start, lambda draft: fault(draft) >= level, drafter))
    confirm(rule, measured := measure(rule, enumerate_rollouts(probe)))
    reading = read(probe, measured, survey.discounted)
    return exhibit(rule, reading, survey.comparison.averaged), reading.fault(survey.tolerance) == Fault.DOWNHILL
