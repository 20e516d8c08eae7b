"""The audit of one scenario: survey the rule, name its faults, and find a witness."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from .calling import Rule, confirm, unless_refused
from .diagnosis import Diagnosis, Evidence, diagnose
from .drafts import Draft, Drafter
from .exhibits import exhibit, smallest_exhibit, worst_exhibit
from .interventions import influence
from .probes import Probe
from .recipes import Estimators
from .results import CAUSES, Exhibit, ScenarioResult
from .rounding import DOUBLE
from .survey import Survey, take_survey
from .vectors import norm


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
        diagnosis = self._diagnose(survey) if _needs_diagnosis(survey) else None
        if diagnosis and "missing-discount" not in diagnosis.causes and not survey.discounted:
            survey = replace(survey, discounted=True)  # It keeps γ^t, though it need not.
        witness, survey = smallest_exhibit(self.rule, survey, drafts, self.drafter, self.probe)
        result = self._result(survey, diagnosis, self._causes(survey, diagnosis), witness)
        confirm(self.rule, survey.true_critic[0])
        return result

    def on_given(self, probes: Sequence[Probe]) -> ScenarioResult:
        """A user's MDP is its own witness. It is too little to tell faults apart, so generated probes do that."""
        survey, diagnosis = self._survey(probes, exactly=True), None
        if _needs_diagnosis(survey):
            with unless_refused():
                diagnosis = self._diagnose(self._survey([*map(self.probe, self.drafter.drafts())]), survey)
        causes = [cause for cause in self._causes(survey, diagnosis) if _matters(cause, diagnosis, survey)]
        return self._result(survey, diagnosis, causes, worst_exhibit(self.rule, survey))

    def _survey(self, probes: Sequence[Probe], exactly: bool = False) -> Survey:
        return take_survey(self.rule, probes, self.tolerance, self.may_drop_discount, exactly)

    def _diagnose(self, survey: Survey, *others: Survey) -> Diagnosis | None:
        # A recipe must account for nearly all of a bias, however slight that is.
        bias = max(min(r.gap(), r.gap(1 / r.probe.episodes)) / r.size for r in survey.readings if r.size)
        is_biased = survey.comparison.grade in ("biased", "downhill")
        evidence = Evidence(
            [(probe.size, m) for each in (survey, *others) for probe, m in zip(each.probes, each.true_critic)],
            [(probe.size, m) for each in (survey, *others) for probe, m in zip(each.probes, each.wrong_critic)],
            leaks=survey.leaky is not None,
            threshold=min(bias / 100, self.tolerance) if is_biased else self.tolerance,
        )
        # Where a fault lies within each episode, the screen of one episode shows it in more detail.
        for scenario in (
            self.drafter.scenario,
            *["episode"] * (survey.probes[0].episodes > 1 and survey.grade != "exact"),
        ):
            screen = replace(self.drafter, scenario=scenario, rng=np.random.default_rng(0)).screen()
            probe = screen.probe(scenario, self.feedback)
            with unless_refused():
                if found := diagnose(self.rule, probe, evidence, faultless=survey.grade == "exact"):
                    return found
        return None

    def _causes(self, survey: Survey, diagnosis: Diagnosis | None) -> list[str]:
        if survey.grade == "exact":
            return []
        causes = set(diagnosis.causes if diagnosis else ())
        if survey.leaky is not None and not (diagnosis and diagnosis.any_critic):
            # A statistic of the whole batch carries influence both ways. Only a leak carries it one way.
            rollouts = survey.true_critic[survey.leaky].rollouts
            if not influence(self.rule, rollouts, self.tolerance, forwards=True):
                causes.add("episode-leak")
        return [cause for cause in CAUSES if cause in causes and (survey.discounted or cause != "missing-discount")]

    def _result(
        self, survey: Survey, diagnosis: Diagnosis | None, causes: Sequence[str], witness: Exhibit | None
    ) -> ScenarioResult:
        comparison, needs_exact_critic = survey.comparison, survey.needs_exact_critic
        example = next(r for k, r in enumerate(survey.readings) if k not in comparison.unclear)
        return ScenarioResult(
            scenario=self.drafter.scenario,
            grade=survey.grade,
            causes=tuple(causes),
            example=exhibit(survey, example),
            witness=witness,
            error=comparison.error,
            multiples=comparison.multiples if survey.grade == "rescaled" else {},
            discounted=survey.discounted,
            probes=len(survey.probes),
            rollouts=sum(len(measured.rollouts) for measured in survey.true_critic),
            parallel=comparison.parallel,
            return_discount=diagnosis.recipe.discount if diagnosis and "wrong-discount" in causes else None,
            needs_exact_critic=needs_exact_critic,
            gae_lambda=diagnosis.recipe.lam if diagnosis and diagnosis.any_critic and needs_exact_critic else None,
            reads_terminal_values=survey.reads_terminal_values,
            leaks=survey.leaky is not None,
            unclear=len(comparison.unclear),
        )


def _needs_diagnosis(survey: Survey) -> bool:
    return survey.grade != "exact" or survey.needs_exact_critic


def _matters(cause: str, diagnosis: Diagnosis | None, survey: Survey) -> bool:
    """Whether mending the fault would change the update on these probes."""
    if not diagnosis or not (mended := diagnosis.recipe.repairs(survey.probes[0].scenario).get(cause)):
        return True
    for measured in (*survey.true_critic, *survey.wrong_critic):
        estimators = Estimators(measured.rollouts)
        faulty, repaired = (estimators.of(recipe)[0] for recipe in (diagnosis.recipe, mended))
        rounding = 1e-9 * max(norm(faulty), norm(repaired)) + DOUBLE * measured.terms
        if norm(faulty - repaired) > rounding:
            return True
    return False
