"""Running a rule over a list of probes: under the true critic, under a wrong one, and with later episodes changed."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from .agents import AgentRule, exact_reading
from .calling import Measurement, Rule, confirm, measure, refuse_random_draws
from .grading import Comparison, Reading, compare, refuse_empty_checks, refuse_unclear
from .interventions import differ, influence, with_terminal_values, with_wrong_critic
from .probes import Probe
from .rollouts import as_floats, enumerate_rollouts
from .rounding import SMALLEST_DOUBLE, Rounding
from .vectors import norm

CRITIC_PROBES, LEAK_PROBES = 5, 4  # The first few probes are tried again with a wrong critic, and for leaks.
VALUE_ERROR = 1e-13  # Of the values of a float MDP, as a share of the rewards and values that they are made of.


@dataclass(frozen=True, eq=False)
class Survey:
    rule: Rule
    probes: Sequence[Probe]
    true_critic: Sequence[Measurement]
    wrong_critic: Sequence[Measurement]
    reads_terminal_values: bool
    leaky: int | None  # The first probe that leaks.
    tolerance: float
    exactly: bool  # Whether a built-in agent is read in fractions, which is slow.
    discounted: bool = True  # Whether the reference has γ^t.

    @cached_property
    def readings(self) -> list[Reading]:
        return [self.read(probe, measured) for probe, measured in zip(self.probes, self.true_critic)]

    def read(self, probe: Probe, measured: Measurement) -> Reading:
        if self.exactly and isinstance(self.rule, AgentRule) and probe.mdp.is_exact:
            reading = exact_reading(probe, self.rule.enumerated(probe), self.discounted)
            return replace(reading, size=reading.size or measured.size)  # Updates that cancel are not "always zero".
        unrounded = probe.reference(self.discounted)
        reference = as_floats(unrounded)
        gain = max(1.0, float(norm(measured.mean)) / (float(norm(reference)) or np.inf))
        rounding = Rounding(self.rule, measured, self.tolerance, gain)
        error = SMALLEST_DOUBLE * len(reference) * bool(unrounded.any()) + _value_error(probe, measured)
        return Reading(
            probe, measured.mean, measured.size, reference, self.discounted, rounding.explains, error, measured.terms
        )

    @cached_property
    def comparison(self) -> Comparison:
        return compare(self.readings, self.tolerance)

    @property
    def only_leaks(self) -> bool:
        return self.leaky is not None and self.comparison.grade in ("exact", "rescaled")

    @property
    def grade(self) -> str:
        return "biased" if self.only_leaks else self.comparison.grade

    @property
    def needs_exact_critic(self) -> bool:
        return any(differ(true, wrong, self.tolerance) for true, wrong in zip(self.true_critic, self.wrong_critic))


def _value_error(probe: Probe, measured: Measurement) -> float:
    """How far the rounding of a float MDP, and of its values, may move the reference and the critic."""
    if probe.mdp.is_exact:
        return 0.0
    rollouts, s = measured.rollouts, measured.rollouts.steps
    local = rollouts.probabilities @ np.add.reduceat(abs(s.rewards) + abs(s.values), rollouts.starts)
    solved = abs(probe.q).max() if probe.last_step is None else 0  # A linear solve spreads errors over all states.
    return float(VALUE_ERROR * (local + solved) * abs(s.scores).max())


def take_survey(
    rule: Rule, probes: Sequence[Probe], tolerance: float, may_drop_discount: bool, exactly: bool = False
) -> Survey:
    rollouts = [enumerate_rollouts(probe) for probe in probes]
    refuse_random_draws(rule, rollouts[0])
    true_critic = [measure(rule, each) for each in rollouts]
    wrong_critic = [measure(rule, with_wrong_critic(each)) for each in rollouts[:CRITIC_PROBES]]
    unmasked = measure(rule, with_terminal_values(rollouts[0]))
    leaky = next((i for i, each in enumerate(rollouts[:LEAK_PROBES]) if influence(rule, each, tolerance)), None)
    for measured in reversed([*true_critic, *wrong_critic, unmasked]):
        confirm(rule, measured)

    reads_terminal_values = differ(true_critic[0], unmasked, tolerance)
    survey = Survey(rule, probes, true_critic, wrong_critic, reads_terminal_values, leaky, tolerance, exactly)
    refuse_empty_checks(survey.readings)
    if may_drop_discount and (survey.comparison.grade != "exact" or survey.comparison.unclear):
        survey = min(survey, replace(survey, discounted=False), key=_shortfall)
    refuse_unclear(survey.readings, survey.comparison)
    return survey


def _shortfall(survey: Survey) -> tuple[int, int, bool]:
    """Orders the two references by how well the rule fits. If it fits neither, it is taken to drop γ^t."""
    grade = survey.comparison.grade
    rank = {"exact": 0, "rescaled": 1}.get(grade, 2)
    return rank, len(survey.comparison.unclear), survey.discounted and rank == 2
