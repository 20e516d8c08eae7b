"""`audit` and `assert_unbiased`."""

from collections.abc import Callable, Iterable
from dataclasses import replace
from functools import partial
from numbers import Real
from textwrap import indent
from typing import Any

import numpy as np

from ...models import Array, InputError, to_rows
from ...models.agents import GRADIENT_AGENTS, Coach, GradientAgent
from ...models.agents.feedback import FEEDBACKS
from ...models.arithmetic import RATIONALS
from ...models.errors import unknown
from ...models.files import parse_number
from ...models.solvers.bellman import checked_horizon
from ...models.validation import discount
from ..files.user_modules import is_user_target, load_function
from .agents import AgentRule
from .calling import Rule, name_of
from .drafts import Drafter
from .examination import Examiner
from .given import Given, given_case
from .given import load_for_audit as load_for_audit
from .grading import Unclear
from .losses import with_gradients
from .probes import ON_REQUEST, SCENARIOS, STOPPED_EARLY, Probe
from .results import CAUSES, Audit, ScenarioResult
from .rollouts import count_rollouts
from .vectors import decimal, disagreement

TOLERANCE = 1e-5
SHOWN = 24  # The most entries of a vector in the message of a failed assertion.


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
    given = None if mdp is None else given_case(mdp, policy, gamma, horizon, feedback)

    jobs = []  # Every probe is counted before the rule is first called.
    for each in scenarios:
        settings = (parse_number(given.probe.mdp.gamma, "gamma"), None) if given else (gamma, horizon)
        drafter = Drafter(each, np.random.default_rng(seed), *settings)
        jobs.append(_job(Examiner(found, drafter, feedback, float(tolerance), "missing-discount" in allowed), given))
    findings: list[ScenarioResult] = []
    for job in jobs:
        if progress:
            progress(len(findings), len(jobs))
        findings.append(job())
    lam = found.agent.lam if isinstance(found, AgentRule) and isinstance(found.agent, Coach) else None
    return Audit(name, tuple(findings), tolerance, allowed, feedback, lam, generated=given is None)


def _job(examiner: Examiner, given: Given | None) -> Callable[[], ScenarioResult]:
    """The audit of one scenario, ready to run, or the reason why it cannot be."""
    scenario, rule = examiner.drafter.scenario, examiner.rule
    if given is None:
        drafts = list(examiner.drafter.drafts())
        probes = [examiner.probe(draft) for draft in drafts]
        for probe in probes:
            count_rollouts(probe)
        return partial(examiner.on_generated, drafts, probes)
    if scenario in STOPPED_EARLY and given.probe.horizon is None:
        raise InputError(f"on your own MDP, scenario {scenario!r} needs --horizon, the number of steps before it stops")
    agent = rule if isinstance(rule, AgentRule) and rule.has_closed_form(scenario) else None
    can_redo = given.suits_fractions(follows_traces=agent is not None and not isinstance(agent.agent, Coach))

    def in_scenario(probe: Probe) -> list[Probe]:
        return [replace(probe, scenario=scenario, episodes=n) for n in SCENARIOS[scenario]]

    def run(probe: Probe) -> ScenarioResult:
        if agent is None:
            return examiner.on_given(in_scenario(probe))
        return agent.by_closed_form(in_scenario(probe)[0], examiner.tolerance, examiner.may_drop_discount, can_redo)

    def job() -> ScenarioResult:
        try:
            return run(given.probe)
        except Unclear:
            if not can_redo:
                raise
        return run(given.in_fractions)

    for probe in () if agent else in_scenario(given.probe):
        count_rollouts(probe)
    return job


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


def _scenarios(scenario: str | Iterable[str]) -> list[str]:
    names = _words(scenario)
    for name in names or [""]:
        if name not in (*SCENARIOS, "all"):
            raise unknown("scenario", name, [*SCENARIOS, "all"])
    return [name for name in SCENARIOS if name in names or ("all" in names and name not in ON_REQUEST)]


def _allowed(allow: str | Iterable[str]) -> tuple[str, ...]:
    for name in (names := _words(allow)):
        if name not in CAUSES:
            raise unknown("fault to allow", name, ["missing-discount"])
        if name != "missing-discount":
            raise InputError(f"{name} cannot be allowed, since it leaves no reference. Only missing-discount can.")
    return tuple(set(names))


def assert_unbiased(
    rule: Rule | GradientAgent | str, scenario: str | Iterable[str] = "episode", **options: Any
) -> Audit:
    """Raise AssertionError unless the grade is `exact` or `rescaled`. It takes the options of `audit`."""
    __tracebackhide__ = True
    result = audit(rule, scenario, **options)
    if not result.unbiased:
        failures = [_failure(result, finding) for finding in result.findings if not finding.unbiased]
        raise AssertionError("\n\n".join(failures))
    return result


def _failure(result: Audit, finding: ScenarioResult) -> str:
    w, probe = finding.exhibit, finding.exhibit.probe
    shown = np.sort(np.argsort(-disagreement(*w.compared), kind="stable")[:SHOWN])

    def vector(x: Array) -> str:
        return f"[{', '.join(decimal(entry, w.digits) for entry in x.ravel()[shown])}]"

    lines = [f"cause {cause}: {CAUSES[cause]}" for cause in finding.causes] or ["No known fault matches it."]
    if finding.error > result.tolerance:
        lines.append(f"largest relative error: {finding.error:.3g} (tolerance {result.tolerance:g})")
    if result.generated:
        steps = f", horizon {probe.horizon}" if probe.horizon else ""
        starts = {state: chance for state, chance in zip(w.mdp.states, w.mdp.start) if chance}
        lines.append(f"smallest MDP found: γ = {w.mdp.gamma}, start {starts}, {probe.episodes} episode(s){steps}")
        for row in to_rows(w.mdp):
            pair = w.mdp.states.index(row.state), w.mdp.actions.index(row.action)
            lines.append(
                f"  {row.state} -{row.action}-> {row.successor}: probability {row.probability}, reward {row.reward}, "
                f"π = {w.policy[pair]}, features {np.asarray(w.features)[pair].tolist()}"
            )
    if len(shown) < w.gradient.size:
        lines.append(f"The entries of the flattened θ where they differ most: {shown.tolist()}")
    if w.leak:
        lines.append(f"The first episode's steps have expected update {vector(w.leak.before)}.")
        lines.append(f"With {w.leak.amount:g} added to the later episodes' {w.leak.changed} it moves:")
    lines += [f"expected update: {vector(w.expected_update)}", f"should be:       {vector(w.gradient)}"]
    if "missing-discount" in finding.causes:
        lines.append("If γ^t is left out on purpose, pass allow='missing-discount' to check everything else.")
    if finding.return_discount and finding.return_discount[0] and finding.return_discount[1] == 0:
        lines.append(f"If the rule is meant only for γ = {finding.return_discount[0]:.6g}, pass that as gamma.")
    return f"{result.rule} is {finding.grade} in scenario {finding.scenario!r}\n" + indent("\n".join(lines), "  ")
