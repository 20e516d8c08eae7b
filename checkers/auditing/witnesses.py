"""Choosing the probe that shows a result, and shrinking it to a witness."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from .closed_forms import agent_result
from .diagnosing.estimators import Estimator
from .diagnosing.faults import beyond_missing_discount
from .diagnosing.faults.returns import MissingDiscount
from .diagnosing.timeline import Timeline
from .judging import Judgement
from .measuring.agents import AgentRule
from .measuring.critics import fixed_point
from .measuring.grading import Match, MeanUpdate, Severity
from .measuring.invariances import Invariance, is_side_by_side
from .measuring.means import Measurements
from .measuring.rounding import DOUBLE
from .measuring.rules import Updates, confirm, unless_refused
from .probing.generators import ProbeGenerator, ProbeSpec
from .probing.probes import Probe, build_probe
from .probing.sampling import ALWAYS_LISTED
from .probing.scenarios import EPISODE, TIME_LIMIT
from .probing.shrinking import shrunk, tiny_specs
from .results import ProbeResult
from .vectors import as_floats, norm


def probe_result(found: Measurements, mean: MeanUpdate) -> ProbeResult:
    rule, probe, averaged = found.subject.rule, mean.probe, found.grade.averaged
    divisor = found.grade.divisor(probe)
    differs = mean.match(1 / divisor, found.tolerance) == Match.DIFFERS
    if isinstance(rule, AgentRule) and probe.episodes <= ALWAYS_LISTED:
        return agent_result(rule, probe, rule.enumerated(probe), found.reference, differs)
    # Rounding is shown as 0: in single entries that are too small to matter, or in an update that is nothing else.
    slight = min(DOUBLE * mean.size, found.tolerance / 1e4 * norm(mean.update))
    update = np.where(abs(mean.update) > slight, mean.update, 0.0)
    if (differs or not mean.reference.any()) and mean.vanishes:
        update = np.zeros_like(update)
    gradient = found.reference.of(probe) / divisor
    gradient = as_floats(gradient) if probe.goal.is_regularised else gradient  # Its logarithms were rounded.
    return ProbeResult(probe, update.reshape(gradient.shape), gradient, differs, averaged)


def _first_part(probe: Probe) -> Probe:
    """The probe of just those steps whose update a leak is read in."""
    scenario = probe.collector
    if probe.goal.is_target:
        return probe
    if is_side_by_side(probe):
        return replace(probe, episodes=1)
    alone = (TIME_LIMIT if scenario.stops_early else EPISODE).varied(is_off_policy=scenario.is_off_policy)
    return replace(probe, collector=alone, episodes=1, horizon=scenario.time_limit(probe.horizon) or probe.horizon)


@dataclass(frozen=True, eq=False)
class Witnesses:
    """For one scenario's measurements. Without the probes' `specs`, a witness is one of the probes as it stands."""

    found: Measurements
    generator: ProbeGenerator
    specs: Sequence[ProbeSpec] | None

    def of(self, verdict: Judgement, expected: Estimator | None) -> tuple[ProbeResult | None, Measurements]:
        """A witness, and the measurements, which take it in if it shows a worse fault."""
        if not verdict.has_sound_means or (verdict.passes and self.found.grade.name == "rescaled"):
            witness, found = self._of_means()
            return self._with_fixed_point(witness), found
        if verdict.broken:
            return self._of_invariance(verdict.broken[0]), self.found
        is_plain = not beyond_missing_discount(verdict.accepted)
        return self._beside(expected) if expected and is_plain and not verdict.is_as_expected else None, self.found

    def _run(self, spec: ProbeSpec) -> Updates:
        return self.found.instrument.run(build_probe(spec, self.found.scenario, self.found.goal))

    def _smallest(self, start: ProbeSpec, shows: Callable[[Updates], object]) -> Updates:
        def still_shows(spec: ProbeSpec) -> bool:
            with unless_refused():
                return bool(shows(self._run(spec)))
            return False

        confirm(self.found.subject, measured := self._run(shrunk(start, still_shows, self.generator)))
        return measured

    def _severity(self, spec: ProbeSpec) -> Severity:
        with unless_refused():
            return self.found.mean_update(self._run(spec)).severity(self.found.tolerance)
        return Severity.NONE

    def _of_means(self) -> tuple[ProbeResult, Measurements]:
        found, tolerance = self.found, self.found.tolerance
        grade, order = found.grade, list(range(len(found.means)))
        level = Severity.DOWNHILL if grade.name == "downhill" else Severity.DIRECTION
        level = Severity.LENGTH if grade.parallel or grade.name == "rescaled" else level
        if self.specs is not None:
            order.sort(key=lambda k: len(found.true_critic[k].rollouts.rows))
        k = next((k for k in order if found.means[k].severity(tolerance) >= level), None)
        if k is None:  # A rule that sums on some probes and averages on others has no fault on any one of them.
            results = [probe_result(found, mean) for mean in found.means]
            return max(results, key=lambda result: result.differs), found
        if self.specs is None:
            return probe_result(found, found.means[k]), found

        start = self.specs[k]
        worst = Severity.DIRECTION if found.goal.is_target else Severity.DOWNHILL
        tiny = (spec for spec in tiny_specs(found.scenario, self.generator) if self._severity(spec) == worst)
        if level > Severity.LENGTH and (spec := next(tiny, None)):
            start, level = spec, worst
        measured = self._smallest(start, lambda each: found.mean_update(each).severity(tolerance) >= level)
        wider = found.including(measured)
        if (wider.grade.name, wider.grade.parallel) != (found.grade.name, found.grade.parallel):
            found = wider
        return probe_result(found, wider.means[-1]), found

    def _with_fixed_point(self, shown: ProbeResult) -> ProbeResult:
        if shown.probe.goal.is_target:
            with unless_refused():
                rollouts, truth = self.found.instrument.run(shown.probe).rollouts, as_floats(shown.gradient)
                return replace(
                    shown, fixed_point=fixed_point(self.found.subject, rollouts, truth, self.found.tolerance)
                )
        return shown

    def _of_invariance(self, invariance: Invariance) -> ProbeResult | None:
        found, measured = self.found, self.found.broken[invariance]
        if self.specs is not None and measured in found.true_critic:
            start = self.specs[found.true_critic.index(measured)]
            measured = self._smallest(start, lambda each: invariance.moved(found.subject, each, found.tolerance))
        if not (moved := invariance.moved(found.subject, measured, found.tolerance)):
            return None
        (leak, after), probe, averaged = moved, measured.rollouts.probe, found.grade.averaged
        gradient = found.reference.of(_first_part(probe) if leak.is_between_episodes else probe)
        gradient = gradient / found.grade.divisor(probe)
        leak = replace(leak, before=leak.before.reshape(gradient.shape))
        return ProbeResult(probe, after.reshape(gradient.shape), gradient, True, averaged, leak=leak)

    def _beside(self, expected: Estimator) -> ProbeResult | None:
        """The smallest probe on which the rule and the expected estimator part under the wrong critic."""
        found = self.found
        estimator = expected if found.reference.discounted else expected.having(MissingDiscount())
        for k in sorted(range(len(found.wrong_critic)), key=lambda k: found.probes[k].mdp.n_states):
            true, wrong, probe = found.true_critic[k], found.wrong_critic[k], found.probes[k]
            scale = found.means[k].multiple if found.grade.name == "rescaled" else 1 / found.grade.divisor(probe)
            should = scale * estimator.mean(Timeline(wrong.rollouts)).columns[0]
            if not probe.last_step and norm(wrong.mean - should) > 10 * found.tolerance * wrong.size + true.interval:
                s, critic = wrong.rollouts.steps, np.zeros(probe.mdp.n_states)
                critic[s.next_states[~s.terminated]], critic[s.states] = s.next_values[~s.terminated], s.values
                shape = found.reference.of(probe).shape
                return ProbeResult(probe, wrong.mean.reshape(shape), should.reshape(shape), True, critic=critic)
        return None

    def by_cause(self, causes: Sequence[str]) -> dict[str, ProbeResult]:
        """For COACH, a tiny MDP on which each cause acts alone. It is one that sends it downhill, if there is one."""
        found, alone = self.found, dict[str, ProbeResult]()
        rule, first = found.subject.rule, found.probes[0]
        if self.specs is None or not isinstance(rule, AgentRule) or first.episodes > 1 or not causes:
            return alone
        for spec in tiny_specs(first.collector, self.generator):
            probe = build_probe(spec, first.collector, first.goal)
            shown = agent_result(rule, probe, rule.enumerated(probe), found.reference, differs=True)
            if shown.split is None or all(cause in alone and (alone[cause].angle or 0) > 90 for cause in causes):
                break
            acting = [cause for cause, part in shown.split.by_cause.items() if part.any()]
            if len(acting) == 1 and (acting[0] not in alone or (shown.angle or 0) > (alone[acting[0]].angle or 0)):
                alone[acting[0]] = shown
        return {cause: alone[cause] for cause in causes if cause in alone}
