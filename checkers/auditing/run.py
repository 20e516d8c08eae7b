"""`audit` and `assert_unbiased`: check the options, then measure, diagnose and find a witness in each scenario."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from numbers import Real
from typing import Any

import numpy as np

from ...models import InputError
from ...models.agents import GRADIENT_AGENTS, Coach, GradientAgent
from ...models.agents.feedback import FEEDBACKS
from ...models.arithmetic import RATIONALS
from ...models.errors import unknown
from ...models.files import parse_number
from ...models.solvers.bellman import checked_horizon
from ...models.validation import discount
from ..files.user_modules import is_user_target, load_function
from .adapters import with_gradients
from .agents import AgentRule
from .diagnosis import Diagnosis, causes_of, diagnose, matters
from .faults import CAUSES, MissingDiscount, WrongDiscount
from .generators import ProbeGenerator
from .grading import Unclear
from .measuring import Measurements, Settings, measure
from .probes import Probe, build_probe, draw_specs, load_for_audit, users_probe
from .results import Audit, ProbeResult, ScenarioResult
from .rollouts import count_rollouts
from .rules import Rule, confirm, name_of, unless_refused
from .scenarios import SCENARIOS, Scenario
from .witnesses import probe_result, smallest_witness, worst_result
from .wording import failure_message

TOLERANCE = 1e-5

Job = Callable[[], ScenarioResult]  # The audit of one scenario, checked and ready to run.


@with_gradients()
def audit(
    rule: Rule | GradientAgent | str,
    scenario: str | Iterable[str] = "episode",
    *,
    allow: str | Iterable[str] = (),
    gamma: Any = None,
    horizon: int | None = None,
    tolerance: float = TOLERANCE,
    mdp: Any = None,
    policy: Any = None,
    feedback: str = "reward",
    lam: Any = None,
    seed: int = 0,
    progress: Callable[[int, int], None] | None = None,
) -> Audit:
    """Compare the rule's expected update with the policy gradient, over every rollout of each probe.

    rule       a function from a `Rollout` to an update, "FILE.py:NAME", or a built-in agent or its name
    scenario   "episode", "batch", "group", "time-limit", "cut", "all" of those, "time-limit-batch", or several
    allow      "missing-discount" also accepts a rule that leaves out γ^t
    gamma      the γ of every probe
    horizon    the most steps in an episode, the time limit, or the length of a cut
    tolerance  as a share of the gradient's length; the rule's own rounding is allowed for
    mdp        anything that `load` takes, in place of the generated probes
    policy     on `mdp`, probabilities [S, A] or a `Softmax`; by default the tabular softmax at θ = 0
    lam        COACH's λ

    >>> audit("coach")
    Audit(rule='coach', grade='downhill', causes=('missing-discount', 'wrong-discount'))
    """
    found, name = _rule(rule, lam)
    scenarios, allowed = _scenarios(scenario), _allowed(allow)
    if feedback not in FEEDBACKS:
        raise unknown("feedback", feedback, FEEDBACKS)
    if not isinstance(tolerance, Real) or not 0 < tolerance < 1:
        raise InputError(f"the tolerance must lie between 0 and 1; got {tolerance}")
    if policy is not None and mdp is None:
        raise InputError("a policy needs its MDP: give --mdp too")
    gamma = None if gamma is None else discount(parse_number(gamma, "gamma"), RATIONALS)
    horizon = None if horizon is None else checked_horizon(horizon)
    own = None if mdp is None else users_probe(load_for_audit(mdp, horizon, gamma=gamma), policy, horizon, feedback)
    settings = Settings(found, float(tolerance), MissingDiscount.cause in allowed)
    # Every probe is counted before the rule is first called.
    jobs = [
        _on_users_mdp(settings, each, seed, *own) if own else _on_probes(settings, each, seed, gamma, horizon, feedback)
        for each in scenarios
    ]
    findings: list[ScenarioResult] = []
    for job in jobs:
        if progress:
            progress(len(findings), len(jobs))
        findings.append(job())
    lam = found.agent.lam if isinstance(found, AgentRule) and isinstance(found.agent, Coach) else None
    return Audit(name, tuple(findings), tolerance, allowed, feedback, lam, generated=own is None)


def _on_probes(
    settings: Settings, scenario: Scenario, seed: int, gamma: Any, horizon: int | None, feedback: str
) -> Job:
    generator = ProbeGenerator(np.random.default_rng(seed), scenario.stops_early, gamma, horizon)
    specs = draw_specs(scenario, generator)
    probes = [build_probe(spec, scenario, feedback) for spec in specs]
    for probe in probes:
        count_rollouts(probe)

    def job() -> ScenarioResult:
        found = measure(settings, probes)
        diagnosis = diagnose(generator, found) if found.needs_diagnosis else None
        if diagnosis and MissingDiscount.cause not in diagnosis.causes and not found.discounted:
            found = replace(found, discounted=True)  # It keeps γ^t, though it need not.
        witness, found = smallest_witness(found, specs, generator)
        result = _result(found, diagnosis, causes_of(found, diagnosis), witness)
        confirm(found.rule, found.true_critic[0])
        return result

    return job


def _on_users_mdp(settings: Settings, scenario: Scenario, seed: int, probe: Probe, in_fractions: Probe | None) -> Job:
    """The MDP is its own witness. It is too little to tell faults apart, so generated probes do that."""
    if scenario.stops_early and probe.horizon is None:
        raise InputError(
            f"on your own MDP, scenario {scenario.name!r} needs --horizon, the number of steps before it stops"
        )
    generator = ProbeGenerator(
        np.random.default_rng(seed), scenario.stops_early, parse_number(probe.mdp.gamma, "gamma")
    )

    def in_scenario(probe: Probe) -> list[Probe]:
        return [replace(probe, scenario=scenario.name, episodes=n) for n in scenario.episodes]

    def by_enumeration(probes: list[Probe]) -> ScenarioResult:
        found, diagnosis = measure(settings, probes, exactly=True), None
        if found.needs_diagnosis:
            with unless_refused():
                generated = [build_probe(spec, scenario, probe.feedback) for spec in draw_specs(scenario, generator)]
                diagnosis = diagnose(generator, measure(settings, generated), found)
        causes = [cause for cause in causes_of(found, diagnosis) if matters(cause, diagnosis, found)]
        return _result(found, diagnosis, causes, worst_result(found))

    rule, probes = settings.rule, in_scenario(probe)
    agent = rule if isinstance(rule, AgentRule) and rule.has_closed_form(probes[0]) else None
    if agent and not agent.is_quick_in_fractions(probe):
        in_fractions = None
    for each in () if agent else probes:
        count_rollouts(each)

    def run(probes: list[Probe]) -> ScenarioResult:
        if agent is None:
            return by_enumeration(probes)
        return agent.by_closed_form(probes[0], settings.tolerance, settings.may_drop_discount, in_fractions is not None)

    def job() -> ScenarioResult:
        try:
            return run(probes)
        except Unclear:
            if in_fractions is None:
                raise
        return run(in_scenario(in_fractions))

    return job


def _result(
    found: Measurements, diagnosis: Diagnosis | None, causes: Sequence[str], witness: ProbeResult | None
) -> ScenarioResult:
    grade, needs_exact_critic = found.by_means, found.needs_exact_critic
    example = next(mean for k, mean in enumerate(found.means) if k not in grade.unclear)
    wrong = diagnosis.estimator.find(WrongDiscount) if diagnosis and WrongDiscount.cause in causes else None
    return ScenarioResult(
        scenario=found.probes[0].scenario,
        grade=found.grade,
        causes=tuple(causes),
        example=probe_result(found, example),
        witness=witness,
        error=grade.error,
        multiples=grade.multiples if found.grade == "rescaled" else {},
        discounted=found.discounted,
        probes=len(found.probes),
        rollouts=sum(len(updates.rollouts) for updates in found.true_critic),
        parallel=grade.parallel,
        return_discount=(wrong.factor, wrong.power) if wrong else None,
        needs_exact_critic=needs_exact_critic,
        gae_lambda=diagnosis.estimator.lam if diagnosis and diagnosis.any_critic and needs_exact_critic else None,
        reads_terminal_values=found.reads_terminal_values,
        leaks=found.leaky is not None,
        unclear=len(grade.unclear),
    )


def _rule(rule: Any, lam: Any) -> tuple[Rule, str]:
    target = rule if isinstance(rule, str) else None
    if target is not None:
        if not is_user_target(target) and target not in GRADIENT_AGENTS:
            raise InputError(f"{unknown('agent', target, GRADIENT_AGENTS)} Or give your own rule, as FILE.py:NAME.")
        rule = load_function(target) if is_user_target(target) else GRADIENT_AGENTS[target]()  # type: ignore[call-arg]
    if lam is not None and not isinstance(rule, GradientAgent):
        raise InputError("lambda is the decay of COACH's trace. Your own rule sets its own.")
    if isinstance(rule, Coach):
        rule = replace(rule, lam=parse_number(rule.lam if lam is None else lam, "lambda"))
    elif lam is not None:  # The other agents have no λ, but one command line should serve for all.
        discount(parse_number(lam, "lambda"), RATIONALS, "lambda")
    if isinstance(rule, GradientAgent):
        rule = AgentRule(rule)
    if not callable(rule):
        raise InputError(f"a rule is a function from a rollout to an update; got {type(rule).__name__}")
    return rule, target or name_of(rule)


def _words(words: str | Iterable[str]) -> list[str]:
    return [word.strip() for text in ([words] if isinstance(words, str) else words) for word in text.split(",")]


def _scenarios(scenario: str | Iterable[str]) -> list[Scenario]:
    names = _words(scenario)
    for name in names or [""]:
        if name not in (*SCENARIOS, "all"):
            raise unknown("scenario", name, [*SCENARIOS, "all"])
    return [each for name, each in SCENARIOS.items() if name in names or ("all" in names and each.is_in_all)]


def _allowed(allow: str | Iterable[str]) -> tuple[str, ...]:
    for name in (names := _words(allow)):
        if name not in CAUSES:
            raise unknown("fault to allow", name, [MissingDiscount.cause])
        if name != MissingDiscount.cause:
            raise InputError(f"{name} cannot be allowed, since it leaves no reference. Only missing-discount can.")
    return tuple(set(names))


def assert_unbiased(
    rule: Rule | GradientAgent | str, scenario: str | Iterable[str] = "episode", **options: Any
) -> Audit:
    """Raise AssertionError unless the grade is `exact` or `rescaled`. It takes the options of `audit`."""
    __tracebackhide__ = True
    result = audit(rule, scenario, **options)
    if not result.unbiased:
        failures = [failure_message(result, finding) for finding in result.findings if not finding.unbiased]
        raise AssertionError("\n\n".join(failures))
    return result
