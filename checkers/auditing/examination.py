"""The audit of one scenario: measure, grade, intervene, diagnose, and find a witness."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace

import numpy as np

from ...models import Array, InputError, approximate
from ...models.agents.base import as_float
from .agents import AgentRule, closed_reading
from .calling import Measurement, Rule, RuleError, confirm, measure, norm, refuse_random_draws
from .diagnosis import Diagnosis, Evidence, diagnose
from .drafts import Draft, Drafter
from .grading import Comparison, Fault, Reading, compare, refuse_empty_checks
from .interventions import differ, influence, reward_unit, with_terminal_values, with_wrong_critic
from .probes import STOPPED_EARLY, Probe
from .recipes import Estimators
from .results import CAUSES, Exhibit, Leak, ScenarioResult
from .rollouts import enumerate_rollouts
from .witnesses import shrink, tiny_drafts

CRITIC_PROBES, LEAK_PROBES = 5, 3  # The first few probes are tried again with a wrong critic, and for leaks.


@dataclass(frozen=True)
class Survey:
    """All that is learnt of a rule from a list of probes."""

    readings: list[Reading]
    measured: list[Measurement]
    comparison: Comparison
    miscriticised: list[Measurement]
    needs_exact_critic: bool
    reads_terminal_values: bool
    leaky: int | None  # The first probe that leaks.

    @property
    def grade(self) -> str:
        passes = self.comparison.grade in ("exact", "rescaled")
        return "biased" if passes and self.leaky is not None else self.comparison.grade


@dataclass(frozen=True)
class Examiner:
    rule: Rule
    drafter: Drafter
    feedback: str
    tolerance: float
    may_drop_discount: bool

    def probe(self, draft: Draft) -> Probe:
        return draft.probe(self.drafter.scenario, self.feedback)

    def on_generated(self, drafts: Sequence[Draft], probes: Sequence[Probe]) -> ScenarioResult:
        survey = self._survey(probes)
        diagnosis = self._diagnose(survey)
        if diagnosis and "missing-discount" not in diagnosis.causes and not survey.readings[0].discounted:
            readings = _readings(probes, survey.measured, discounted=True)  # It keeps γ^t, though it need not.
            survey = replace(survey, readings=readings, comparison=compare(readings, self.tolerance))
        witness, fault = self._witness(drafts, survey)
        finding = self._finding(survey, diagnosis, self._causes(survey, diagnosis), witness)
        confirm(self.rule, survey.measured[0])
        return replace(finding, grade="downhill") if fault == Fault.DOWNHILL else finding

    def on_given(self, probes: Sequence[Probe]) -> ScenarioResult:
        """A user's MDP is its own witness."""
        if isinstance(self.rule, AgentRule) and self.rule.has_closed_form(self.drafter.scenario):
            return self._by_closed_form(self.rule, probes[0])
        survey = self._survey(probes)
        witness = diagnosis = None
        if survey.grade != "exact" or survey.needs_exact_critic:
            with suppress(RuleError, InputError):  # The rule may be written for this MDP alone.
                diagnosis = self._diagnose(self._survey([*map(self.probe, self.drafter.drafts())]), also=survey)
        faults = [reading.fault(self.tolerance) for reading in survey.readings]
        if any(faults):
            witness = self._exhibit(survey.readings[faults.index(max(faults))], survey.comparison.averaged)
        elif survey.leaky is not None:
            witness = self._leak(probes[survey.leaky], survey)
        causes = [cause for cause in self._causes(survey, diagnosis) if _matters(cause, diagnosis, survey)]
        return self._finding(survey, diagnosis, causes, witness)

    def _by_closed_form(self, rule: AgentRule, probe: Probe) -> ScenarioResult:
        if not probe.task.rewards.any():
            raise InputError("the feedback is 0 for every state and action, so there is nothing to check")
        update = rule.closed_form(probe)
        reading = closed_reading(probe, update, discounted=True)
        if self.may_drop_discount and reading.fault(self.tolerance):
            reading = closed_reading(probe, update, discounted=False)
        comparison = compare([reading], self.tolerance)
        exhibit = self._exhibit(reading, False, update)
        survey = Survey([reading], [], comparison, [], False, False, None)
        parts = vars(exhibit.split) if exhibit.split and survey.grade != "exact" else {}
        causes = [
            name.replace("_", "-") for name, x in parts.items() if norm(approximate(x).ravel()) > 1e-9 * reading.size
        ]
        finding = self._finding(survey, None, causes, None if survey.grade == "exact" else exhibit, exhibit)
        return replace(finding, return_discount=(as_float(rule.agent.lam), 0) if "wrong-discount" in causes else None)

    def _survey(self, probes: Sequence[Probe]) -> Survey:
        rule, tolerance = self.rule, self.tolerance
        rollouts = [enumerate_rollouts(probe) for probe in probes]
        refuse_random_draws(rule, rollouts[0])
        measured = [measure(rule, each) for each in rollouts]
        miscriticised = [measure(rule, with_wrong_critic(each)) for each in rollouts[:CRITIC_PROBES]]
        unmasked = measure(rule, with_terminal_values(rollouts[0]))
        leaky = next((i for i, each in enumerate(rollouts[:LEAK_PROBES]) if influence(rule, each, tolerance)), None)
        for measurement in reversed([*measured, *miscriticised, unmasked]):
            confirm(rule, measurement)

        readings = _readings(probes, measured, discounted=True)
        refuse_empty_checks(readings, tolerance)
        comparison = compare(readings, tolerance)
        if self.may_drop_discount and comparison.grade != "exact":
            moved = _readings(probes, measured, discounted=False)
            if (other := compare(moved, tolerance)).grade == "exact" or comparison.grade != "rescaled":
                readings, comparison = moved, other
        needs_critic = any(differ(true, wrong, tolerance) for true, wrong in zip(measured, miscriticised))
        reads_terminal = differ(measured[0], unmasked, tolerance)
        return Survey(readings, measured, comparison, miscriticised, needs_critic, reads_terminal, leaky)

    def _diagnose(self, survey: Survey, also: Survey | None = None) -> Diagnosis | None:
        if survey.grade == "exact" and not survey.needs_exact_critic:
            return None
        true_critic, wrong_critic = (
            [(r.probe.size, m) for s in (survey, also) if s for r, m in zip(s.readings, getattr(s, name))]
            for name in ("measured", "miscriticised")
        )
        # A recipe must account for nearly all of a bias, however slight that is.
        slight = survey.comparison.grade in ("biased", "downhill") and survey.comparison.error < 100 * self.tolerance
        threshold = survey.comparison.error / 100 if slight else self.tolerance
        evidence = Evidence(true_critic, wrong_critic, survey.leaky is not None, threshold)
        screen = self.probe(replace(self.drafter, rng=np.random.default_rng(0)).screen())
        return diagnose(self.rule, screen, evidence, faultless=survey.grade == "exact")

    def _causes(self, survey: Survey, diagnosis: Diagnosis | None) -> list[str]:
        if survey.grade == "exact":
            return []
        causes = set(diagnosis.causes if diagnosis else ())
        if survey.leaky is not None and not (diagnosis and diagnosis.any_critic):
            # A statistic of the whole batch carries influence both ways. Only a leak carries it one way.
            rollouts = survey.measured[survey.leaky].rollouts
            if not influence(self.rule, rollouts, self.tolerance, forwards=True):
                causes.add("episode-leak")
        if not survey.readings[0].discounted:
            causes.discard("missing-discount")
        return [cause for cause in CAUSES if cause in causes]

    def _witness(self, drafts: Sequence[Draft], survey: Survey) -> tuple[Exhibit | None, Fault]:
        discounted = survey.readings[0].discounted
        if survey.grade != survey.comparison.grade:
            assert survey.leaky is not None
            leaky = shrink(drafts[survey.leaky], lambda d: self._try_leak(d, survey), self.drafter)
            return self._leak(self.probe(leaky), survey), Fault.DIRECTION
        if survey.grade == "exact":
            return None, Fault.NONE

        def fault(draft: Draft) -> Fault:
            with suppress(RuleError, InputError):  # A smaller probe may be one that the rule cannot take.
                probe = self.probe(draft)
                return _readings([probe], [measure(self.rule, enumerate_rollouts(probe))], discounted)[0].fault(
                    self.tolerance
                )
            return Fault.NONE

        faults = [reading.fault(self.tolerance) for reading in survey.readings]
        level = Fault.LENGTH if survey.grade == "rescaled" else max(faults)
        if not level:  # It sums on some probes and averages on others.
            return self._exhibit(max(survey.readings, key=Reading.error), False), Fault.LENGTH
        showing = [k for k, found in enumerate(faults) if found >= level]
        start = drafts[min(showing, key=lambda k: len(survey.measured[k].rollouts.rows))]
        downhill = (draft for draft in tiny_drafts(self.drafter) if fault(draft) == Fault.DOWNHILL)
        if level > Fault.LENGTH and (tiny := next(downhill, None)):
            start, level = tiny, Fault.DOWNHILL
        probe = self.probe(shrink(start, lambda draft: fault(draft) >= level, self.drafter))
        confirm(self.rule, measurement := measure(self.rule, enumerate_rollouts(probe)))
        (reading,) = _readings([probe], [measurement], discounted)
        return self._exhibit(reading, survey.comparison.averaged), reading.fault(self.tolerance)

    def _try_leak(self, draft: Draft, survey: Survey) -> bool:
        with suppress(RuleError, InputError):
            return self._leak(self.probe(draft), survey) is not None
        return False

    def _leak(self, probe: Probe, survey: Survey) -> Exhibit | None:
        if not (found := influence(self.rule, enumerate_rollouts(probe), self.tolerance)):
            return None
        first = replace(probe, scenario="time-limit" if probe.scenario in STOPPED_EARLY else "episode", episodes=1)
        gradient = first.reference(survey.readings[0].discounted) / (
            probe.episodes if survey.comparison.averaged else 1
        )
        before, after, gradient = (x.reshape(probe.softmax.theta.shape) for x in (found.before, found.after, gradient))
        return Exhibit(
            probe, after, gradient, survey.comparison.averaged, leak=Leak(found.changed, found.amount, before)
        )

    def _exhibit(self, reading: Reading, averaged: bool, update: Array | None = None) -> Exhibit:
        probe, split = reading.probe, None
        if isinstance(self.rule, AgentRule):
            update = self.rule.enumerated(probe) if update is None else update
            averaged, split = False, self.rule.split(probe, reading.discounted)
        else:  # What is below float64's rounding is shown as the 0 that it is.
            update = np.where(abs(reading.update) > 1e-14 * reading.size, reading.update, 0.0)
        gradient, shape = (
            probe.reference(reading.discounted) / (probe.episodes if averaged else 1),
            probe.softmax.theta.shape,
        )
        return Exhibit(probe, update.reshape(shape), gradient.reshape(shape), averaged, split)

    def _finding(
        self,
        survey: Survey,
        diagnosis: Diagnosis | None,
        causes: Sequence[str],
        witness: Exhibit | None,
        example: Exhibit | None = None,
    ) -> ScenarioResult:
        comparison, grade = survey.comparison, survey.grade
        matches_gae = diagnosis and diagnosis.any_critic and survey.needs_exact_critic
        return ScenarioResult(
            scenario=self.drafter.scenario,
            grade=grade,
            causes=tuple(causes),
            example=example or self._exhibit(survey.readings[0], comparison.averaged),
            witness=witness,
            error=comparison.error,
            multiples=comparison.multiples if grade == "rescaled" else {},
            discounted=survey.readings[0].discounted,
            probes=len(survey.readings),
            rollouts=sum(len(measurement.rollouts) for measurement in survey.measured),
            parallel=comparison.parallel,
            return_discount=diagnosis.recipe.discount if diagnosis and "wrong-discount" in causes else None,
            needs_exact_critic=survey.needs_exact_critic,
            gae_lambda=diagnosis.recipe.lam if diagnosis and matches_gae else None,
            reads_terminal_values=survey.reads_terminal_values,
            leaks=survey.leaky is not None,
        )


def _readings(probes: Sequence[Probe], measured: Sequence[Measurement], discounted: bool) -> list[Reading]:
    return [
        Reading(p, m.mean, m.size, approximate(p.reference(discounted)), discounted) for p, m in zip(probes, measured)
    ]


def _matters(cause: str, diagnosis: Diagnosis | None, survey: Survey) -> bool:
    """Whether mending the fault would change the update on these probes."""
    if not diagnosis or not (mended := diagnosis.recipe.repairs(survey.readings[0].probe.scenario).get(cause)):
        return True
    for measurement in (*survey.measured, *survey.miscriticised):
        estimators = Estimators(measurement.rollouts)
        if norm(estimators.of(diagnosis.recipe)[0] - estimators.of(mended)[0]) > 1e-9 * reward_unit(
            measurement.rollouts
        ):
            return True
    return False
