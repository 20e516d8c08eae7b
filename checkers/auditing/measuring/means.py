"""Running a rule over a scenario's probes: with the true critic, a wrong one, and each invariance's change."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Self

import numpy as np

from ..probing.fields import CRITIC
from ..probing.probes import Goal, Probe
from ..probing.rollouts import enumerate_rollouts
from ..probing.sampling import ALWAYS_LISTED, USUAL_EFFORT, Effort
from ..probing.scenarios import Scenario
from ..vectors import as_floats, norm
from .agents import AgentRule, exact_mean
from .critics import with_wrong_critic
from .grading import PASSES, Grade, MeanUpdate, grade_of, refuse_empty_checks, refuse_unclear
from .invariances import FILLER_REWARDS, INVARIANCES, LATER_EPISODES, TERMINAL_VALUES, Invariance
from .references import Reference
from .rounding import SMALLEST_DOUBLE, Rounding
from .rules import Subject, Updates, confirm, differ, refuse_random_draws, run_rule, unless_refused

CRITIC_PROBES = 5  # The first few probes are tried again with a wrong critic.
VALUE_ERROR = 1e-13  # Of the values of a float MDP, as a share of the rewards and values that they are made of.


@dataclass(frozen=True)
class Instrument:
    """How one audit measures its rule."""

    subject: Subject
    tolerance: float
    effort: Effort = USUAL_EFFORT
    critic_probes: int | None = CRITIC_PROBES  # None for all.

    def run(self, probe: Probe) -> Updates:
        return run_rule(self.subject, enumerate_rollouts(probe, self.effort))


@dataclass(frozen=True, eq=False)
class Measurements:
    """All that is measured of a rule in one scenario."""

    instrument: Instrument
    true_critic: Sequence[Updates]  # For each probe.
    on_users_mdp: bool  # A built-in agent's mean is then taken in fractions, which is slow.
    reference: Reference = field(default_factory=Reference)
    means: Sequence[MeanUpdate] = ()  # Each of `true_critic` beside that reference. `beside` makes them.
    wrong_critic: Sequence[Updates] = ()  # For the first few probes.
    # Each invariance that the rule breaks, with the first probe that shows it.
    broken: Mapping[Invariance, Updates] = field(default_factory=dict)

    @property
    def subject(self) -> Subject:
        return self.instrument.subject

    @property
    def tolerance(self) -> float:
        return self.instrument.tolerance

    @property
    def probes(self) -> list[Probe]:
        return [measured.rollouts.probe for measured in self.true_critic]

    @property
    def scenario(self) -> Scenario:
        return self.probes[0].collector

    @property
    def goal(self) -> Goal:
        return self.probes[0].goal

    def beside(self, reference: Reference) -> Self:
        """The same updates, graded by this reference."""
        other = replace(self, reference=reference)
        return replace(other, means=[other.mean_update(measured) for measured in self.true_critic])

    def including(self, measured: Updates) -> Self:
        """With one more probe."""
        return replace(self, true_critic=[*self.true_critic, measured], means=[*self.means, self.mean_update(measured)])

    def mean_update(self, measured: Updates) -> MeanUpdate:
        probe, rule = measured.rollouts.probe, self.subject.rule
        in_fractions = self.on_users_mdp and probe.mdp.is_exact and probe.episodes <= ALWAYS_LISTED
        if in_fractions and isinstance(rule, AgentRule):
            mean = exact_mean(probe, rule.enumerated(probe), self.reference)
            return replace(mean, size=mean.size or measured.size)  # Updates that cancel are not "always zero".
        unrounded = self.reference.of(probe).ravel()
        reference = as_floats(unrounded)
        gain = max(1.0, float(norm(measured.mean)) / (float(norm(reference)) or np.inf))
        rounding = Rounding(self.subject, measured, self.tolerance, gain)
        return MeanUpdate(
            probe,
            measured.mean,
            measured.size,
            reference,
            self.reference.is_gradient(probe),
            lambda length: rounding.explains(length - measured.interval),
            SMALLEST_DOUBLE * len(reference) * bool(unrounded.any()) + _value_error(probe, measured),
            measured.terms,
            measured.interval,
        )

    @cached_property
    def grade(self) -> Grade:
        """By the means alone."""
        return grade_of(self.means, self.tolerance)

    @property
    def has_right_means(self) -> bool:
        return self.grade.name in PASSES

    @property
    def leaks(self) -> bool:
        return LATER_EPISODES in self.broken

    @property
    def is_faulty(self) -> bool:
        """Whether there is anything that a fault in the estimator would explain."""
        return self.grade.name != "exact" or self.leaks

    @cached_property
    def needs_exact_critic(self) -> bool:
        return any(differ(true, wrong, self.tolerance) for true, wrong in zip(self.true_critic, self.wrong_critic))

    @property
    def shortfall(self) -> tuple[int, int]:
        """Orders measurements by how well the rule fits its reference."""
        return {"exact": 0, "rescaled": 1}.get(self.grade.name, 2), len(self.grade.unclear)


def _value_error(probe: Probe, measured: Updates) -> float:
    """How far the rounding of a float MDP, and of its values, may move the reference and the critic."""
    if probe.mdp.is_exact and not probe.goal.is_regularised:
        return 0.0
    rollouts, s = measured.rollouts, measured.rollouts.steps
    local = abs(rollouts.probabilities) @ np.add.reduceat(abs(s.rewards) + abs(s.values), rollouts.starts)
    # A value may rest on rewards beyond the rollout.
    beyond = abs(as_floats(probe.critic[1])).max() if probe.last_step is None else 0
    # A score is a difference of features, so it carries their rounding, however much of them cancels.
    features = 0 if probe.features is None else abs(as_floats(probe.features)).max()
    return float(VALUE_ERROR * (local + beyond) * max(abs(s.scores).max(), features))


def measure_means(
    instrument: Instrument, probes: Sequence[Probe], references: Sequence[Reference], on_users_mdp: bool
) -> Measurements:
    """Under the true critic, beside the first of the references that fits best. If none fits, beside the last."""
    rollouts = [enumerate_rollouts(probe, instrument.effort) for probe in probes]
    refuse_random_draws(instrument.subject, rollouts[0])
    true_critic = [run_rule(instrument.subject, each) for each in rollouts]
    tried = []
    for reference in references:
        tried.append(found := Measurements(instrument, true_critic, on_users_mdp).beside(reference))
        if found.shortfall == (0, 0):
            break
    best = min(tried, key=lambda found: found.shortfall)
    return best if best.has_right_means else tried[-1]


def completed(found: Measurements, repeats: bool = True) -> Measurements:
    """With the wrong critic and the invariances too. It raises if the means cannot bear a grade.

    If it `repeats`, every graded rollout is run again, to find a rule that keeps state.
    """
    subject, true_critic = found.subject, found.true_critic
    wrong_critic = []
    for measured in true_critic[: found.instrument.critic_probes]:
        rollouts = with_wrong_critic(measured.rollouts)
        wrong_critic.append(run_rule(subject, rollouts) if subject.reads & CRITIC else Updates(rollouts, measured.each))
    broken: dict[Invariance, Updates] = {}
    for invariance in INVARIANCES:
        if invariance is FILLER_REWARDS and TERMINAL_VALUES not in broken:
            continue
        for measured in _trials(invariance, found):
            if invariance.moved(subject, measured, found.tolerance):
                broken[invariance] = measured
                break
    for measured in reversed([*true_critic, *wrong_critic[: bool(subject.reads & CRITIC)]]) if repeats else ():
        confirm(subject, measured)
    refuse_empty_checks(found.means)
    refuse_unclear(found.means, found.grade)
    return replace(found, wrong_critic=wrong_critic, broken=broken)


def _trials(invariance: Invariance, found: Measurements) -> Sequence[Updates]:
    """The updates, on a few probes, that the invariance is tried against."""
    first = found.true_critic[: invariance.probes]
    scenario = found.scenario
    if invariance is TERMINAL_VALUES and not found.subject.reads & CRITIC:
        return []
    if invariance is not LATER_EPISODES or found.probes[0].episodes <= ALWAYS_LISTED:
        return first
    with unless_refused():  # One episode's leak is faint among many, so a rule that can take a few is given those.
        sizes = (2, 2, 1, 1) if scenario.has_fixed_length else (2,) * len(first)
        return [found.instrument.run(replace(each.rollouts.probe, episodes=n)) for each, n in zip(first, sizes)]
    return first if found.instrument.effort.order_matters and scenario.spans_episodes else []
