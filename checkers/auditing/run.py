"""`audit` and `assert_unbiased`: check the options, then measure, diagnose and find a witness in each scenario."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from numbers import Real
from typing import Any

import numpy as np

from ...models import InputError
from ...models.agents import Coach, GradientAgent
from ...models.agents.base import check_count
from ...models.arithmetic import RATIONALS
from ...models.files import parse_number
from ...models.solvers.bellman import checked_horizon
from ...models.validation import discount
from . import options
from .coverage import cover
from .diagnosing.faults import in_order
from .diagnosing.faults.batches import EpisodeCentring, OwnSampleBaseline, RandomEpisodeCount
from .examining import Examiner
from .measuring.adapters import with_gradients
from .measuring.agents import AgentRule
from .measuring.means import CRITIC_PROBES, Instrument
from .measuring.rules import Subject
from .options import Words
from .probing.generators import ProbeGenerator
from .probing.layouts import Rule
from .probing.scenarios import Cut
from .probing.users_mdp import load_for_audit, users_probe
from .results import Audit, ScenarioResult
from .wording import failure_message

TOLERANCE = 1e-5


@with_gradients()
def audit(
    rule: Rule | GradientAgent | str,
    scenario: Words | None = None,
    *,
    kind: str = "update",
    expect: Words = (),
    allow: Words = (),
    kl: Any = 0,
    entropy: Any = 0,
    episodes: int | None = None,
    gamma: Any = None,
    horizon: int | None = None,
    max_reward: float | None = None,
    tolerance: float = TOLERANCE,
    mdp: Any = None,
    policy: Any = None,
    behaviour: Any = None,
    reference: Any = None,
    feedback: str = "reward",
    lam: Any = None,
    seed: int = 0,
    progress: Callable[[int, int], None] | None = None,
) -> Audit:
    """Compare the rule's expected update with the policy gradient, over every rollout of each probe.

    rule        a function of a `Rollout`, "FILE.py:NAME", or a built-in agent or its name
    scenario    one or several, or "all"; by default, every one that the rule could tell apart
    kind        what the rule returns: an "update", or for each step an "advantage", a "value" target or a "q" target
    expect      what it must be, such as "gae=0.95" or "clipped=0.2"
    allow       the causes to accept, such as "missing-discount"; any other fault still fails
    kl          β, and `entropy` τ: the objective's reward is r − β·log(π/π_ref) − τ·log π
    episodes    the size of every batch or group
    gamma       the γ of every probe
    horizon     the most steps in an episode, the time limit, or the length of a cut
    max_reward  a bound on the size of the probes' rewards
    tolerance   as a share of the gradient's length; the rule's own rounding is allowed for
    mdp         anything that `load` takes, in place of the generated probes
    policy      on `mdp`, probabilities [S, A] or a `Softmax`; by default the tabular softmax at θ = 0
    behaviour   μ on `mdp`, and `reference` π_ref
    lam         COACH's λ

    >>> audit("coach")
    Audit(rule='coach', grade='downhill', causes=('missing-discount', 'wrong-discount'))
    """
    goal = options.checked_goal(kind, feedback, kl, entropy)
    function, name = options.checked_rule(rule, lam, goal)
    names, allowed = options.checked_scenarios(scenario), options.checked_allowances(allow)
    if not isinstance(tolerance, Real) or not 0 < tolerance < 1:
        raise InputError(f"the tolerance must lie between 0 and 1; got {tolerance}")
    check_count("the seed", seed, 0, 2**128)
    if mdp is None and not (policy is None and behaviour is None and reference is None):
        raise InputError("a policy needs its MDP: give --mdp too")
    gamma = None if gamma is None else discount(parse_number(gamma, "gamma"), RATIONALS)
    horizon = None if horizon is None else checked_horizon(horizon)
    expected, episodes = options.checked_expectation(expect, goal), options.checked_episodes(episodes)
    own = None
    if mdp is not None:
        own = users_probe(load_for_audit(mdp, horizon, gamma=gamma), policy, horizon, goal, behaviour, reference)

    subject = Subject(function)
    generator = ProbeGenerator(np.random.default_rng(seed), False, gamma, horizon, options.checked_bound(max_reward))
    coverage = cover(subject, names, episodes, expected, goal, generator, own and own.probe)
    instrument = Instrument(subject, float(tolerance), critic_probes=None if expected.estimator else CRITIC_PROBES)
    examiner = Examiner(instrument, goal, generator, seed, coverage.uses, frozenset(allowed), expected, own, not names)
    jobs = [examiner.job(each) for each in coverage.scenarios]
    findings: list[ScenarioResult] = []
    for job in jobs:
        if progress:
            progress(len(findings), len(jobs))
        findings.append(job())

    # A rule that divides by its number of episodes is meant for whole ones, unless the user says otherwise.
    may_leave_out = not names and len(findings) > 1
    unfit = [f for f in findings if may_leave_out and (f.scenario, f.causes) == (Cut.name, (RandomEpisodeCount.cause,))]
    is_coach = isinstance(function, AgentRule) and isinstance(function.agent, Coach)
    return Audit(
        name,
        _reconciled([each for each in findings if each not in unfit], is_default=not names),
        tolerance,
        allowed,
        goal,
        lam=function.agent.lam if is_coach else None,
        generated=own is None,
        not_covered=(*coverage.not_covered, *(each.scenario for each in unfit)),
        expected=expected.words,
        uses=coverage.uses,
        gamma=gamma,
    )


def _reconciled(findings: Sequence[ScenarioResult], is_default: bool) -> tuple[ScenarioResult, ...]:
    """Each scenario, corrected by what batches showed: which mean is subtracted, and whether a bias fades."""
    of_batches = {c for f in findings if f.example.probe.collector.spans_episodes for c in (*f.causes, *f.accepted)}
    trends = [each for each in findings if each.by_size][-1 if is_default else 0 :]  # The last is the most telling.
    fading = {c for each in trends for c in each.causes} if trends and all(each.fades for each in trends) else set()

    def renamed(causes: tuple[str, ...]) -> tuple[str, ...]:
        """With one episode, the batch's mean is that episode's."""
        if OwnSampleBaseline.cause not in of_batches or EpisodeCentring.cause in of_batches:
            return causes
        return in_order(OwnSampleBaseline.cause if c == EpisodeCentring.cause else c for c in causes)

    def reconciled(finding: ScenarioResult) -> ScenarioResult:
        finding = finding if finding in trends else replace(finding, by_size=(), fades=None)
        finding = replace(finding, causes=renamed(finding.causes), accepted=renamed(finding.accepted))
        # It goes downhill only in a batch smaller than any that is used.
        is_slight = finding.grade == "downhill" and finding.causes and set(finding.causes) <= fading
        return replace(finding, grade="biased") if is_slight else finding

    return tuple(map(reconciled, findings))


def assert_unbiased(rule: Rule | GradientAgent | str, scenario: Words | None = None, **options: Any) -> Audit:
    """Raise AssertionError unless the grade is `exact` or `rescaled`. It takes the options of `audit`."""
    __tracebackhide__ = True
    result = audit(rule, scenario, **options)
    if not result.unbiased:
        raise AssertionError(failure_message(result))
    return result
