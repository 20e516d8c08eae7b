"""The audit of one scenario: measure, diagnose, judge, and find what shows the result."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import cache, partial

from ...models import Array, InputError
from ...models.files import parse_number
from . import off_policy
from .closed_forms import by_closed_form
from .diagnosing.diagnosis import EstimatorSearch, as_micro_batches, matters
from .diagnosing.estimators import Estimator
from .diagnosing.faults import beyond_missing_discount
from .diagnosing.faults.batches import LengthNormalisation, StdNormalisation
from .diagnosing.faults.returns import MissingDiscount, WrongDiscount
from .diagnosing.matching import Diagnosis
from .diagnosing.recursions import GAE, QLearning, Retrace
from .judging import Judgement, judge
from .measuring.agents import AgentRule
from .measuring.grading import GRADES, Unclear
from .measuring.invariances import TERMINAL_VALUES
from .measuring.means import Instrument, Measurements, completed, measure_means
from .measuring.ratios import Treatment, treatment_of
from .measuring.references import Reference
from .measuring.rules import confirm, unless_refused
from .measuring.sizes import MANY, BiasAt, bias_by_size, fades, order_matters
from .options import Expectation
from .probing.generators import MIDDLE, ProbeGenerator, ProbeSpec
from .probing.probes import Critic, Goal, Probe, build_probe, draw_specs
from .probing.rollouts import count_rollouts, enumerate_rollouts
from .probing.sampling import ALWAYS_LISTED, evenly_spaced
from .probing.scenarios import Scenario
from .probing.users_mdp import UsersProbe
from .results import ProbeResult, ScenarioResult
from .variance import variances
from .witnesses import Witnesses, probe_result

SHORT = 7  # The depth of the probes that hold several episodes.
WEIGHED = 250  # The most rollouts of a probe in which each step's ratio is followed. No mean is taken of them.
Job = Callable[[], ScenarioResult]  # The audit of one scenario, checked and ready to run.


@dataclass(frozen=True, eq=False)
class Probes:
    """Those of one scenario. Generated ones keep their specs, from which a witness is shrunk."""

    probes: Sequence[Probe]
    generator: ProbeGenerator
    specs: Sequence[ProbeSpec] | None = None

    @property
    def is_users(self) -> bool:
        """Whether they are of the user's own MDP."""
        return self.specs is None


@dataclass(eq=False)
class Examiner:
    """It carries what one scenario showed to the next, which then needs less searching."""

    instrument: Instrument
    goal: Goal
    generator: ProbeGenerator  # Each scenario draws from a copy.
    seed: int
    uses: frozenset[str]
    allowed: frozenset[str]
    expected: Expectation
    own: UsersProbe | None  # In place of generated probes.
    is_default: bool  # Whether the audit chose the scenarios. It then spares the effort on a fault that recurs.
    _jobs: dict[str, Job] = field(default_factory=dict)
    _done: list[ScenarioResult] = field(default_factory=list)
    _matched: list[tuple[Estimator, Scenario]] = field(default_factory=list)
    _unmatched: int = 0  # The scenarios in which no estimator explained a fault.

    def job(self, scenario: Scenario) -> Job:
        """Every probe is counted here, before the rule is run on any."""
        if scenario.name not in self._jobs:
            make = self._on_users_mdp if self.own else lambda each: partial(self._examine, self._generated(each))
            self._jobs[scenario.name] = cache(make(scenario))
        return self._jobs[scenario.name]

    def _generator(self, scenario: Scenario) -> ProbeGenerator:
        draw = self.generator.restarted(scenario.stops_early, self.seed)
        if self.own:
            return replace(draw, gamma=parse_number(self.own.probe.mdp.gamma, "gamma"), horizon=None)
        if self.is_default and draw.horizon and scenario.spans_episodes and scenario.told_by is not None:
            return replace(draw, horizon=min(draw.horizon, SHORT))  # Their rollouts would be too many.
        return draw

    def _generated(self, scenario: Scenario) -> Probes:
        specs = draw_specs(scenario, generator := self._generator(scenario))
        if self.expected.window:
            specs.append(generator.bounded(scenario.longer_than(self.expected.window, generator)))
        probes = [build_probe(spec, scenario, self.goal) for spec in specs]
        for probe in probes:
            count_rollouts(probe)
        return Probes(probes, generator, specs)

    def _on_users_mdp(self, scenario: Scenario) -> Job:
        """The MDP is its own witness. It is too little to tell faults apart, so generated probes do that."""
        assert self.own is not None
        (probe, in_fractions), rule = self.own, self.instrument.subject.rule
        if scenario.stops_early and probe.horizon is None:
            raise InputError(
                f"on your own MDP, scenario {scenario.name!r} needs --horizon, the number of steps before it stops"
            )

        def in_scenario(probe: Probe) -> Probes:
            return Probes(probe.in_scenario(scenario), self._generator(scenario))

        given = in_scenario(probe)
        is_plain = self.expected == Expectation() and not beyond_missing_discount(self.allowed)
        agent = rule if isinstance(rule, AgentRule) and is_plain and rule.has_closed_form(given.probes[0]) else None
        if agent and not agent.is_quick_in_fractions(probe):
            in_fractions = None
        for each in () if agent else given.probes:
            count_rollouts(each)

        def run(given: Probes) -> ScenarioResult:
            if agent is None:
                return self._examine(given)
            references = self._with_discounts([Reference()])
            return by_closed_form(agent, self.instrument, given.probes[0], references, in_fractions is not None)

        def job() -> ScenarioResult:
            try:
                return run(given)
            except Unclear:
                if in_fractions is None:
                    raise
            return run(in_scenario(in_fractions))

        return job

    def _with_discounts(self, references: Sequence[Reference]) -> list[Reference]:
        """Each with its γ^t, and then without it if that is allowed."""
        may_drop = MissingDiscount.cause in self.allowed and self.goal.kind == "update"
        return [replace(each, discounted=x) for each in references for x in [True, False][: 1 + may_drop]]

    def _critics(self, scenario: Scenario) -> list[Critic]:
        """Whose values the true critic may hold. The rule is given the one that suits it."""
        recursion = self.expected.estimator and self.expected.estimator.recursion
        if self.goal.kind == "q" and not self.goal.is_regularised:
            if recursion == QLearning():
                return ["optimal"]
            return ["policy"] if recursion == Retrace() else ["policy", "optimal"]
        if scenario.is_off_policy and not self.goal.is_target:
            return ["behaviour", "policy"] if self.uses & {"values", "next_values", "q_values"} else ["behaviour"]
        return ["policy"]

    def _means(self, given: Probes, references: Sequence[Reference]) -> Measurements:
        """Under the first critic that gives right means. If none does, the first, or for a target the nearest."""
        first, instrument, tried = given.probes[0], self.instrument, []
        if first.collector.is_resized and first.episodes > ALWAYS_LISTED:
            ordered = any(order_matters(instrument.subject, p, instrument.tolerance) for p in given.probes[:3])
            instrument = replace(instrument, effort=instrument.effort._replace(order_matters=ordered))
        references = [Reference("values")] if self.goal.is_target else self._with_discounts(references)
        for critic in self._critics(first.collector):
            goal = replace(self.goal, critic=critic)
            probes = [probe if probe.goal == goal else replace(probe, goal=goal) for probe in given.probes]
            tried.append(found := measure_means(instrument, probes, references, given.is_users))
            if found.has_right_means:
                return found
        return min(tried, key=lambda each: sum(mean.error() for mean in each.means) * self.goal.is_target)

    def _examine(self, given: Probes) -> ScenarioResult:
        scenario = given.probes[0].collector
        if not scenario.is_off_policy:
            return self._result(given, self._means(given, [Reference()]))
        return off_policy.examine(
            self.job(scenario.on_policy())(),
            self._treatment(given),
            self.allowed,
            self.expected,
            partial(self._means, given),
            partial(self._result, given),
        )

    def _treatment(self, given: Probes) -> Treatment | None:
        """How the rule weighs a step by its ratio. A target, V-trace and Retrace are judged by their means alone."""
        if self.goal.is_target or self.expected.corrects_for_behaviour:
            return None
        scenario = given.probes[0].collector
        probes = (self._generated(scenario) if given.is_users else given).probes[: 3 if scenario.spans_episodes else 5]
        goal = replace(self.goal, critic="behaviour")
        rollouts = [enumerate_rollouts(replace(each, goal=goal), choices=_spread_evenly) for each in probes]
        return treatment_of(self.instrument.subject, rollouts, self.instrument.tolerance)

    def _expected(self, scenario: Scenario) -> Estimator | None:
        """Off-policy, an estimator with no ratios of its own is checked by the on-policy twin."""
        return self.expected.estimator if self.expected.corrects_for_behaviour or not scenario.is_off_policy else None

    def _diagnose(self, given: Probes, found: Measurements) -> Diagnosis | None:
        scenario = found.scenario
        expected = self._expected(scenario)
        if not (found.is_faulty or expected or found.needs_exact_critic):
            return None
        search = EstimatorSearch(found, given.generator, self.uses, self.allowed, expected, tuple(self._matched))
        diagnosis = None
        with unless_refused():
            if given.is_users:
                generated = completed(self._means(self._generated(scenario), [found.reference]))
                search = replace(search, found=generated, others=[found])
            diagnosis = search.diagnose(thorough=self._unmatched < 2 or not self.is_default)
        if diagnosis is None:
            self._unmatched += found.is_faulty
            return None
        self._matched += [(diagnosis.estimator, scenario)] * diagnosis.any_critic
        # The probes' batches may fit in one micro-batch. Only a large batch tells its mean from a mean over all steps.
        divisor = diagnosis.estimator.find(LengthNormalisation)
        if divisor and divisor.over != "episode" and scenario.has_several_units and not scenario.is_resized:
            with unless_refused():
                many = replace(search.found.probes[0], episodes=MANY)
                is_symmetric = all(fault.is_general or fault.feels_baselines for fault in diagnosis.estimator.faults)
                if is_symmetric and order_matters(found.subject, many, found.tolerance):
                    return as_micro_batches(diagnosis)
        return diagnosis

    def _result(self, given: Probes, found: Measurements) -> ScenarioResult:
        found = completed(found, repeats=not (self.is_default and self._done))
        expected = self._expected(found.scenario)
        diagnosis = self._diagnose(given, found)
        if diagnosis and not found.reference.discounted and not diagnosis.estimator.find(MissingDiscount):
            found = found.beside(replace(found.reference, discounted=True))  # It keeps γ^t unasked.
        verdict = judge(found, diagnosis, self.allowed, expected)
        if given.is_users:
            verdict = replace(verdict, causes=tuple(c for c in verdict.causes if matters(c, diagnosis, found)))
        witnesses = Witnesses(found, given.generator, given.specs if self._is_worth_shrinking(found, verdict) else None)
        witness, found = witnesses.of(verdict, expected)
        result = _scenario_result(found, diagnosis, verdict, witness)
        if not given.is_users:
            by_size = self._by_size(found, result)
            trend = fades(by_size)
            trend = None if trend and not self._can_fade(result) else trend
            result = replace(result, by_size=by_size, fades=trend, exhibits=witnesses.by_cause(verdict.causes))
        confirm(found.subject, found.true_critic[0])
        self._done.append(result)
        return result

    def _is_worth_shrinking(self, found: Measurements, verdict: Judgement) -> bool:
        """Not with large batches. A default audit also skips a batch that passes, and a fault that it has shown."""
        scenario, rank = found.scenario, GRADES.index(verdict.grade(found))
        if scenario.is_resized and found.probes[0].episodes > ALWAYS_LISTED:
            return False
        is_shown = any(set(verdict.causes) <= set(x.causes) and GRADES.index(x.grade) >= rank for x in self._done)
        return not (self.is_default and (is_shown or (verdict.passes and scenario.spans_episodes)))

    def _can_fade(self, result: ScenarioResult) -> bool:
        """A fault that no batch affects, such as a detached KL term, may hide behind a larger one that fades."""
        if result.estimator is None:
            return not beyond_missing_discount(self.allowed)
        return all(fault.feels_baselines or fault.cause in result.accepted for fault in result.estimator.faults)

    def _by_size(self, found: Measurements, result: ScenarioResult) -> tuple[BiasAt, ...]:
        """For a bias in the mean. Of the scenarios that the audit chose, only for those that may add something."""
        scenario = found.scenario
        if found.has_right_means or self.goal.is_target or scenario.is_off_policy or not scenario.has_several_units:
            return ()
        # A group's own spread weights one start against another, which only a probe with two starts can show.
        std = result.estimator.find(StdNormalisation) if result.estimator else None
        weighs_starts = std is not None and std.centring.over == "episode totals"
        shows_groups = weighs_starts and scenario.name == ("prompts" if "prompt" in self.uses else "group")
        if self.is_default and any(each.by_size for each in self._done) and not shows_groups:
            return ()
        # A second start would triple the cuts that an environment can run, and so the calls of the rule.
        has_one_start = scenario.has_fixed_length or (scenario.name == "group" and not weighs_starts)
        draw, starts = self._generator(scenario), 1 if has_one_start else 2
        spec = draw.bounded(draw.ladder(3, MIDDLE, steps=3 if scenario.has_fixed_length else 0, starts=starts))
        probe = build_probe(spec, scenario, found.goal)
        return bias_by_size(found.subject, probe, found.reference, found.tolerance)


def _spread_evenly(choices: Array) -> Array:
    return choices[evenly_spaced(len(choices), WEIGHED)]


def _scenario_result(
    found: Measurements, diagnosis: Diagnosis | None, verdict: Judgement, witness: ProbeResult | None
) -> ScenarioResult:
    grade, needs_exact_critic = found.grade, found.needs_exact_critic
    k, example = next((k, mean) for k, mean in enumerate(found.means) if k not in grade.unclear)
    estimator = diagnosis.estimator if diagnosis else None
    wrong = estimator.find(WrongDiscount) if estimator and WrongDiscount.cause in verdict.causes else None
    matches = estimator if diagnosis and diagnosis.any_critic and needs_exact_critic else None
    # A rule that is rescaled or normalised is set beside REINFORCE at its own scale.
    is_normalised = estimator is not None and estimator.feels_baselines
    is_scaled = (verdict.passes or is_normalised) and grade.name != "exact" and example.multiple > 0
    scale = example.multiple if is_scaled else 1 / grade.divisor(example.probe)
    spread = variances(found.true_critic[k], found.reference.discounted, scale)
    intervals = [mean.interval / max(mean.length, 1e-300) for mean in found.means]
    return ScenarioResult(
        scenario=found.probes[0].scenario,
        grade=verdict.grade(found),
        causes=verdict.causes,
        example=probe_result(found, example),
        witness=witness,
        error=grade.error,
        multiples=grade.multiples if grade.name == "rescaled" else {},
        discounted=found.reference.discounted,
        probes=len(found.true_critic),
        rollouts=sum(len(updates.rollouts) for updates in found.true_critic),
        parallel=grade.parallel,
        return_discount=(wrong.factor, wrong.power) if wrong else None,
        needs_exact_critic=needs_exact_critic,
        gae_lambda=matches.lam if matches and matches.recursion == GAE else None,
        reads_terminal_values=TERMINAL_VALUES in found.broken,
        leaks=found.leaks,
        unclear=len(grade.unclear),
        accepted=verdict.accepted,
        has_right_mean=found.has_right_means,
        reference=found.reference.name,
        clip=found.reference.clip,
        matches=matches.words if matches else None,
        estimator=estimator,
        contracts=verdict.contracts,
        sampled=sum(measured.rollouts.is_sampled for measured in found.true_critic),
        interval=max(intervals),
        variance=spread and spread[0],
        reinforce_variance=spread and spread[1],
        reinforce_scale=scale,
    )
