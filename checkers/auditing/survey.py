"""Running a rule over a list of probes: under the true critic, under a wrong one, and with later episodes changed."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

from ...models import approximate
from .calling import Measurement, Rule, confirm, measure, norm, refuse_random_draws
from .grading import Comparison, Reading, compare, refuse_empty_checks
from .interventions import differ, influence, with_terminal_values, with_wrong_critic
from .probes import Probe
from .rollouts import enumerate_rollouts

CRITIC_PROBES, LEAK_PROBES = 5, 4  # The first few probes are tried again with a wrong critic, and for leaks.


@dataclass(frozen=True, eq=False)
class Survey:
    probes: Sequence[Probe]
    true_critic: Sequence[Measurement]
    wrong_critic: Sequence[Measurement]
    reads_terminal_values: bool
    leaky: int | None  # The first probe that leaks.
    tolerance: float
    discounted: bool = True  # Whether the reference has γ^t.

    @cached_property
    def readings(self) -> list[Reading]:
        return [read(probe, measured, self.discounted) for probe, measured in zip(self.probes, self.true_critic)]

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


def read(probe: Probe, measured: Measurement, discounted: bool) -> Reading:
    reference, steps = approximate(probe.reference(discounted)), measured.rollouts.steps
    # Where no action is better than another, a return less its baseline is pure rounding, and counts as 0.
    terms = abs(steps.values).max() * abs(steps.scores).max()
    if norm(reference) <= 1e-14 * terms and measured.size <= 1e-6 * terms:
        return Reading(probe, 0 * reference, 0.0, 0 * reference, discounted)
    return Reading(probe, measured.mean, measured.size, reference, discounted)


def take_survey(rule: Rule, probes: Sequence[Probe], tolerance: float, may_drop_discount: bool) -> Survey:
    rollouts = [enumerate_rollouts(probe) for probe in probes]
    refuse_random_draws(rule, rollouts[0])
    true_critic = [measure(rule, each) for each in rollouts]
    wrong_critic = [measure(rule, with_wrong_critic(each)) for each in rollouts[:CRITIC_PROBES]]
    unmasked = measure(rule, with_terminal_values(rollouts[0]))
    leaky = next((i for i, each in enumerate(rollouts[:LEAK_PROBES]) if influence(rule, each, tolerance)), None)
    for measured in reversed([*true_critic, *wrong_critic, unmasked]):
        confirm(rule, measured)

    survey = Survey(probes, true_critic, wrong_critic, differ(true_critic[0], unmasked, tolerance), leaky, tolerance)
    refuse_empty_checks(survey.readings, tolerance)
    if not may_drop_discount or survey.comparison.grade == "exact":
        return survey
    moved = replace(survey, discounted=False)
    return survey if survey.comparison.grade == "rescaled" and moved.comparison.grade != "exact" else moved
