"""Putting both vectors on show, on a given probe or on the smallest one that has the fault."""

from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np

from ...models import Array
from .agents import AgentRule
from .calling import Rule, confirm, measure, unless_refused
from .drafts import Draft, Drafter
from .grading import Fault, Match, Reading
from .interventions import influence
from .probes import STOPPED_EARLY, Probe
from .results import Exhibit, Leak
from .rollouts import enumerate_rollouts
from .rounding import DOUBLE
from .survey import Survey
from .vectors import norm
from .witnesses import shrink, tiny_drafts


def _gradient(probe: Probe, discounted: bool, divisor: int) -> Array:
    return (probe.reference(discounted) / divisor).reshape(probe.softmax.theta.shape)


def exhibit(survey: Survey, reading: Reading) -> Exhibit:
    rule, probe, averaged = survey.rule, reading.probe, survey.comparison.averaged
    divisor = probe.episodes if averaged else 1
    match = reading.match(1 / divisor, survey.tolerance)
    if isinstance(rule, AgentRule):
        return rule.exhibit(probe, rule.enumerated(probe), reading.discounted, match == Match.DIFFERS)
    # Rounding is shown as 0: in single entries that are too small to matter, or in an update that is nothing else.
    slight = min(DOUBLE * reading.size, survey.tolerance / 1e4 * norm(reading.update))
    update = np.where(abs(reading.update) > slight, reading.update, 0.0)
    if (match == Match.DIFFERS or not reading.reference.any()) and reading.vanishes:
        update = np.zeros_like(update)
    gradient = _gradient(probe, reading.discounted, divisor)
    return Exhibit(probe, update.reshape(gradient.shape), gradient, match == Match.DIFFERS, averaged)


def leak_exhibit(rule: Rule, probe: Probe, survey: Survey) -> Exhibit | None:
    if not (found := influence(rule, enumerate_rollouts(probe), survey.tolerance)):
        return None
    first = replace(probe, scenario="time-limit" if probe.scenario in STOPPED_EARLY else "episode", episodes=1)
    averaged = survey.comparison.averaged
    gradient = _gradient(first, survey.discounted, probe.episodes if averaged else 1)
    leak = Leak(found.changed, found.amount, found.before.reshape(gradient.shape))
    return Exhibit(probe, found.after.reshape(gradient.shape), gradient, True, averaged, leak=leak)


def worst_exhibit(rule: Rule, survey: Survey) -> Exhibit | None:
    """The probe of the survey that shows its grade best."""
    if survey.only_leaks and survey.leaky is not None:
        return leak_exhibit(rule, survey.probes[survey.leaky], survey)
    if survey.grade == "exact":
        return None

    def badness(reading: Reading) -> tuple[Fault, bool]:
        """A rule that sums on some probes and averages on others has no fault on any one of them."""
        multiple = 1 / reading.probe.episodes if survey.comparison.averaged else 1
        return reading.fault(survey.tolerance), reading.match(multiple, survey.tolerance) == Match.DIFFERS

    return exhibit(survey, max(survey.readings, key=badness))


def smallest_exhibit(
    rule: Rule, survey: Survey, drafts: Sequence[Draft], drafter: Drafter, build: Callable[[Draft], Probe]
) -> tuple[Exhibit | None, Survey]:
    """A witness, and the survey, which takes it in if it shows a worse fault. `drafts` are its probes'."""

    def leak(draft: Draft) -> Exhibit | None:
        with unless_refused():
            return leak_exhibit(rule, build(draft), survey)
        return None

    def fault(draft: Draft) -> Fault:
        with unless_refused():
            probe = build(draft)
            return survey.read(probe, measure(rule, enumerate_rollouts(probe))).fault(survey.tolerance)
        return Fault.NONE

    if survey.only_leaks and survey.leaky is not None:
        return leak(shrink(drafts[survey.leaky], lambda draft: leak(draft) is not None, drafter)), survey
    faults = [reading.fault(survey.tolerance) for reading in survey.readings]
    if not any(faults):
        return worst_exhibit(rule, survey), survey

    level = Fault.LENGTH if survey.grade == "rescaled" else max(faults)
    showing = (k for k, found in enumerate(faults) if found >= level)
    start = drafts[min(showing, key=lambda k: len(survey.true_critic[k].rollouts.rows))]
    downhill = (draft for draft in tiny_drafts(drafter) if fault(draft) == Fault.DOWNHILL)
    if level > Fault.LENGTH and (tiny := next(downhill, None)):
        start, level = tiny, Fault.DOWNHILL
    probe = build(shrink(start, lambda draft: fault(draft) >= level, drafter))
    confirm(rule, measured := measure(rule, enumerate_rollouts(probe)))
    wider = replace(survey, probes=[*survey.probes, probe], true_critic=[*survey.true_critic, measured])
    if (wider.grade, wider.comparison.parallel) != (survey.grade, survey.comparison.parallel):
        survey = wider
    return exhibit(survey, wider.readings[-1]), survey
