"""Running a rule over a scenario's probes: under the true critic, under a wrong one, and with later episodes changed.

The grade uses the true critic. But later TD errors then have mean zero, whatever is done with them, which hides faults.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from ...models import Array
from .agents import AgentRule, exact_mean
from .grading import Grade, MeanUpdate, grade_of, refuse_empty_checks, refuse_unclear
from .probes import Probe
from .results import Leak
from .rollouts import Rollouts, enumerate_rollouts
from .rounding import SMALLEST_DOUBLE, Rounding
from .rules import Rule, Updates, confirm, refuse_random_draws, run_rule
from .vectors import as_floats, norm

CRITIC_PROBES, LEAK_PROBES = 5, 4  # The first few probes are tried again with a wrong critic, and for leaks.
VALUE_ERROR = 1e-13  # Of the values of a float MDP, as a share of the rewards and values that they are made of.


def reward_unit(rollouts: Rollouts) -> float:
    """The power of two at or below the largest reward."""
    return float(2 ** np.floor(np.log2(abs(rollouts.steps.rewards).max() or 1)))


def with_wrong_critic(rollouts: Rollouts) -> Rollouts:
    """Each state's value is off by its own amount."""
    s, unit = rollouts.steps, reward_unit(rollouts)

    def error(states: Array) -> Array:
        return unit * ((7 * states + 3) % 11 - 4.5) / 4

    return rollouts.changed(
        values=s.values + error(s.states), next_values=s.next_values + ~s.terminated * error(s.next_states)
    )


def with_terminal_values(rollouts: Rollouts) -> Rollouts:
    """A learned critic says something at a terminal state too."""
    return rollouts.changed(next_values=rollouts.steps.next_values + rollouts.steps.terminated * reward_unit(rollouts))


def differ(one: Updates, other: Updates, tolerance: float, part: slice = slice(None)) -> bool:
    return bool(norm((one.mean - other.mean)[part]) > tolerance * max(one.size, other.size))


def influence(rule: Rule, rollouts: Rollouts, tolerance: float, forwards: bool = False) -> tuple[Leak, Array] | None:
    """Whether later episodes move the first one's update or, if `forwards`, the first moves theirs; and if so, to what.

    The later episodes get a copy of the parameters to themselves, so that the two parts can be read apart.
    """
    s, unit = rollouts.steps, reward_unit(rollouts)
    later, (rows, parameters) = s.episode > 0, s.scores.shape
    if not later.any():
        return None
    apart = rollouts.changed(rollouts.rows + rows * later, scores=np.kron(np.eye(2), s.scores))
    watched, added = (slice(parameters, None), unit * ~later) if forwards else (slice(parameters), unit * later)
    changes = {
        "rewards": apart.changed(rewards=s.rewards + added),
        "values": apart.changed(values=s.values + added, next_values=s.next_values + added * ~s.terminated),
    }
    before = run_rule(rule, apart)
    for name, changed in changes.items():
        if differ(before, after := run_rule(rule, changed), tolerance, watched):
            confirm(rule, before)
            confirm(rule, after)
            return Leak(name, unit, before.mean[watched]), after.mean[watched]
    return None


class Settings(NamedTuple):
    """What every scenario of one audit shares."""

    rule: Rule
    tolerance: float
    may_drop_discount: bool


@dataclass(frozen=True, eq=False)
class Measurements:
    """All that is measured of a rule in one scenario. The lists follow `probes`."""

    rule: Rule
    probes: Sequence[Probe]
    true_critic: Sequence[Updates]
    wrong_critic: Sequence[Updates]
    reads_terminal_values: bool
    leaky: int | None  # The first probe that leaks.
    tolerance: float
    exactly: bool  # Whether a built-in agent is read in fractions, which is slow.
    discounted: bool = True  # Whether the reference has γ^t.

    @cached_property
    def means(self) -> list[MeanUpdate]:
        return [self.mean_update(probe, measured) for probe, measured in zip(self.probes, self.true_critic)]

    def mean_update(self, probe: Probe, measured: Updates) -> MeanUpdate:
        if self.exactly and isinstance(self.rule, AgentRule) and probe.mdp.is_exact:
            mean = exact_mean(probe, self.rule.enumerated(probe), self.discounted)
            return replace(mean, size=mean.size or measured.size)  # Updates that cancel are not "always zero".
        unrounded = probe.reference(self.discounted).ravel()
        reference = as_floats(unrounded)
        gain = max(1.0, float(norm(measured.mean)) / (float(norm(reference)) or np.inf))
        rounding = Rounding(self.rule, measured, self.tolerance, gain)
        error = SMALLEST_DOUBLE * len(reference) * bool(unrounded.any()) + _value_error(probe, measured)
        return MeanUpdate(
            probe, measured.mean, measured.size, reference, self.discounted, rounding.explains, error, measured.terms
        )

    @cached_property
    def by_means(self) -> Grade:
        """The grade before leaks are counted."""
        return grade_of(self.means, self.tolerance)

    @property
    def only_leaks(self) -> bool:
        return self.leaky is not None and self.by_means.name in ("exact", "rescaled")

    @property
    def grade(self) -> str:
        return "biased" if self.only_leaks else self.by_means.name

    @property
    def needs_exact_critic(self) -> bool:
        return any(differ(true, wrong, self.tolerance) for true, wrong in zip(self.true_critic, self.wrong_critic))

    @property
    def needs_diagnosis(self) -> bool:
        """A right rule that depends on its critic has no fault to name, but may have a λ."""
        return self.grade != "exact" or self.needs_exact_critic


def _value_error(probe: Probe, measured: Updates) -> float:
    """How far the rounding of a float MDP, and of its values, may move the reference and the critic."""
    if probe.mdp.is_exact:
        return 0.0
    rollouts, s = measured.rollouts, measured.rollouts.steps
    local = rollouts.probabilities @ np.add.reduceat(abs(s.rewards) + abs(s.values), rollouts.starts)
    beyond = abs(probe.q).max() if probe.last_step is None else 0  # A value may rest on rewards beyond the rollout.
    # A score is a difference of features, so it carries their rounding, however much of them cancels.
    features = 0 if probe.features is None else abs(as_floats(probe.features)).max()
    return float(VALUE_ERROR * (local + beyond) * max(abs(s.scores).max(), features))


def measure(settings: Settings, probes: Sequence[Probe], exactly: bool = False) -> Measurements:
    rule, tolerance, may_drop_discount = settings
    rollouts = [enumerate_rollouts(probe) for probe in probes]
    refuse_random_draws(rule, rollouts[0])
    true_critic = [run_rule(rule, each) for each in rollouts]
    wrong_critic = [run_rule(rule, with_wrong_critic(each)) for each in rollouts[:CRITIC_PROBES]]
    unmasked = run_rule(rule, with_terminal_values(rollouts[0]))
    leaky = next((i for i, each in enumerate(rollouts[:LEAK_PROBES]) if influence(rule, each, tolerance)), None)
    for measured in reversed([*true_critic, *wrong_critic, unmasked]):
        confirm(rule, measured)

    reads_terminal_values = differ(true_critic[0], unmasked, tolerance)
    found = Measurements(rule, probes, true_critic, wrong_critic, reads_terminal_values, leaky, tolerance, exactly)
    refuse_empty_checks(found.means)
    if may_drop_discount and (found.by_means.name != "exact" or found.by_means.unclear):
        found = min(found, replace(found, discounted=False), key=_shortfall)
    refuse_unclear(found.means, found.by_means)
    return found


def _shortfall(found: Measurements) -> tuple[int, int, bool]:
    """Orders the two references by how well the rule fits. If it fits neither, it is taken to drop γ^t."""
    grade = found.by_means.name
    rank = {"exact": 0, "rescaled": 1}.get(grade, 2)
    return rank, len(found.by_means.unclear), found.discounted and rank == 2
