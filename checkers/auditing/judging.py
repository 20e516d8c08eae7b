"""From measurements and a diagnosis to causes, and to whether the rule passes with what is allowed and expected."""

from dataclasses import dataclass

from .diagnosing.estimators import Estimator
from .diagnosing.faults import in_order
from .diagnosing.faults.batches import MicroBatchMean, ShiftedAdvantages, WrongGroup, WrongSign
from .diagnosing.faults.ratios import TruncatedRatio
from .diagnosing.faults.regularisers import LeftOutOfTheReward
from .diagnosing.faults.returns import EpisodeLeak, MissingDiscount, NoContraction, OtherEstimator, WrongDecay
from .diagnosing.matching import Diagnosis
from .diagnosing.recursions import VTrace
from .measuring.critics import contracts
from .measuring.invariances import (
    FILLER_REWARDS,
    LATER_EPISODES,
    TERMINAL_VALUES,
    Invariance,
    credits_another_episode,
    mixes_groups,
)
from .measuring.means import Measurements
from .measuring.rules import unless_refused

CONTRACTED = 4  # The first probes, which include one with a loop, are tried for contraction if they are small.
FEW_ROLLOUTS = 40  # Of a probe that counts as small.


@dataclass(frozen=True)
class Judgement:
    causes: tuple[str, ...]  # Those that are not allowed. A rescaled rule may have one, and still pass.
    accepted: tuple[str, ...]
    has_sound_means: bool  # Whether they are right, or else wrong only by what is allowed.
    broken: tuple[Invariance, ...]  # Those that are neither allowed nor due to a fault that is.
    is_as_expected: bool
    passes: bool
    contracts: bool | None

    def grade(self, found: Measurements) -> str:
        """The grade of the means, raised if all their bias is allowed, and lowered if something else fails the rule."""
        if self.passes:
            return found.grade.name if found.has_right_means else "exact"
        return "biased" if self.has_sound_means or found.has_right_means else found.grade.name


def _diagnosed(
    found: Measurements, diagnosis: Diagnosis, allowed: frozenset[str], expected: Estimator | None
) -> dict[str, bool]:
    """Each cause that the diagnosis names, and whether it is allowed."""
    scenario, estimator = found.scenario, diagnosis.estimator
    named = {fault.cause: bool(fault.names(scenario) & allowed) for fault in estimator.faults}
    named |= {cause: cause in allowed for cause in diagnosis.by_scale}
    if scenario.is_off_policy and not found.has_right_means and (cause := estimator.recursion.off_policy_bias):
        is_chosen = cause == TruncatedRatio.cause and expected is not None and isinstance(expected.recursion, VTrace)
        named[cause] = is_chosen or cause in allowed
    return named


def _unexpected(diagnosis: Diagnosis | None, expected: Estimator) -> str | None:
    if not (diagnosis and diagnosis.any_critic and diagnosis.estimator.recursion == expected.recursion):
        return OtherEstimator.cause
    return WrongDecay.cause if diagnosis.estimator.lam != expected.lam else None


def _is_rescaled_by_chance(found: Measurements, diagnosis: Diagnosis | None) -> bool:
    """On a user's MDP with one free parameter, even a wrong KL or entropy term only changes the update's length."""
    if not (found.on_users_mdp and found.grade.name == "rescaled" and found.goal.is_regularised):
        return False
    return diagnosis is None or diagnosis.estimator.find(LeftOutOfTheReward) is not None


def _contracts(found: Measurements) -> bool:
    every = [measured.rollouts for measured in found.true_critic[:CONTRACTED]]
    return all(contracts(found.subject, r) for r in every[:1] + [r for r in every[1:] if len(r) <= FEW_ROLLOUTS])


def _misplaced(found: Measurements) -> set[str]:
    """The causes that show in whose weight an episode's reward moves."""
    subject, tolerance, scenario = found.subject, found.tolerance, found.scenario
    every = [measured.rollouts for measured in found.true_critic]
    if scenario.has_fixed_length or found.goal.is_target:
        return set()
    with unless_refused():
        if scenario.prompts > 1 and any(mixes_groups(subject, r, tolerance) for r in (every[0], every[-1])):
            return {WrongGroup.cause}
        triples = [r for r in every if r.probe.episodes > 2 and not found.has_right_means]
        if triples and credits_another_episode(subject, triples[0], tolerance):
            return {ShiftedAdvantages.cause}
    return set()


def _invariances(
    found: Measurements, diagnosis: Diagnosis | None, allowed: frozenset[str], is_diagnosis_allowed: bool
) -> tuple[set[str], list[Invariance]]:
    """The causes that the broken invariances show, and those invariances that nothing excuses."""
    moving = [each for each in found.broken if each is not LATER_EPISODES]
    if FILLER_REWARDS in moving and FILLER_REWARDS.cause not in allowed:
        moving.remove(TERMINAL_VALUES)  # They reach the result through the filler step.
    causes, broken = {each.cause for each in moving}, [each for each in moving if each.cause not in allowed]
    if not found.leaks:
        return causes, broken
    estimator = diagnosis.estimator if diagnosis and diagnosis.any_critic else Estimator()
    if estimator.feels_baselines or estimator.find(EpisodeLeak):
        is_excused = is_diagnosis_allowed
    elif LATER_EPISODES.moved(found.subject, found.broken[LATER_EPISODES], found.tolerance, forwards=True):
        is_excused = False  # A statistic of the whole batch carries influence both ways. A leak carries it one way.
    else:
        causes.add(EpisodeLeak.cause)
        is_excused = EpisodeLeak.cause in allowed
    return causes, broken if is_excused else [LATER_EPISODES, *broken]


def judge(
    found: Measurements, diagnosis: Diagnosis | None, allowed: frozenset[str], expected: Estimator | None
) -> Judgement:
    named = _diagnosed(found, diagnosis, allowed, expected) if diagnosis and (found.is_faulty or expected) else {}
    is_right = found.has_right_means and not _is_rescaled_by_chance(found, diagnosis)
    has_sound_means = is_right or (bool(named) and all(named.values()))

    # The causes that are seen directly, and not through an estimator. Any that is not allowed fails the rule.
    seen, broken = _invariances(found, diagnosis, allowed, all(named.values()))
    seen |= _misplaced(found)
    if ShiftedAdvantages.cause in seen:
        # To credit another episode looks like a negative multiple, and depends on their order as micro-batches do.
        named = {cause: x for cause, x in named.items() if cause not in (WrongSign.cause, MicroBatchMean.cause)}
        has_sound_means = False
    is_contraction = _contracts(found) if found.goal.is_target else None
    if is_contraction is False and (has_sound_means or not named):
        seen.add(NoContraction.cause)

    is_as_expected = True
    if expected:
        cause = _unexpected(diagnosis, expected)
        faults = diagnosis.estimator.faults if diagnosis else ()
        is_as_expected = (cause is None or cause in allowed) and all(named[fault.cause] for fault in faults)
        seen |= {cause} if cause else set()
    named |= {cause: cause in allowed for cause in seen}
    if not found.reference.discounted:
        named[MissingDiscount.cause] = True
    return Judgement(
        causes=in_order(cause for cause, is_allowed in named.items() if not is_allowed),
        accepted=in_order(cause for cause, is_allowed in named.items() if is_allowed),
        has_sound_means=has_sound_means,
        broken=tuple(broken),
        is_as_expected=is_as_expected,
        passes=has_sound_means and is_as_expected and not broken and seen <= allowed,
        contracts=is_contraction,
    )
