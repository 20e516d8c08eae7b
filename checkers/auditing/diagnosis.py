"""Naming a rule's faults, by finding the estimator with the same expected update.

Estimators are tried from the fewest faults up. Each is first fitted on one small probe, the screen, and is accepted
only if it then reproduces the rule on every probe. Fitting never affects a grade.
"""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import islice, product
from typing import NamedTuple

import numpy as np

from ...models import Array
from . import faults
from .estimators import Estimator, Timeline
from .generators import ProbeGenerator
from .measuring import Measurements, influence, reward_unit, with_wrong_critic
from .probes import Probe, build_probe
from .rollouts import Rollouts, enumerate_rollouts
from .rounding import DOUBLE
from .rules import Rule, Updates, run_rule, unless_refused
from .scenarios import EPISODE, Scenario
from .vectors import norm

MAX_SCREENED, MAX_VERIFIED = 160, 150  # They bound the time spent on a rule that no estimator matches.
ROUGH = 1e-3  # How near a fit must come where the ε added to a standard deviation is unknown.

BySize = Sequence[tuple[int, Updates]]  # A rule's updates on some probes, each after its `Probe.size`.


class Diagnosis(NamedTuple):
    estimator: Estimator
    causes: tuple[str, ...]  # The estimator's faults, and those that show only in how the rule is scaled.
    any_critic: bool = True  # Whether it matches under a wrong critic too, so that `estimator.lam` is the rule's λ.


def diagnose(generator: ProbeGenerator, found: Measurements, *others: Measurements) -> Diagnosis | None:
    """The estimator that matches all these measurements. `found` is of generated probes."""
    # An estimator must account for nearly all of a bias, however slight that is.
    bias = max(min(m.gap(), m.gap(1 / m.probe.episodes)) / m.size for m in found.means if m.size)
    threshold = min(bias / 100, found.tolerance) if found.by_means.name in ("biased", "downhill") else found.tolerance
    true = [(probe.size, u) for each in (found, *others) for probe, u in zip(each.probes, each.true_critic)]
    wrong = [(probe.size, u) for each in (found, *others) for probe, u in zip(each.probes, each.wrong_critic)]
    first, is_exact = found.probes[0], found.grade == "exact"
    # Where a fault lies within each episode, the screen of one episode shows it in more detail.
    for scenario in (first.collector, EPISODE) if first.episodes > 1 and not is_exact else (first.collector,):
        spec = scenario.screen(replace(generator, rng=np.random.default_rng(0), stops_early=scenario.stops_early))
        with unless_refused():
            seen, is_standardised = _run_on_screen(found.rule, build_probe(spec, scenario, first.feedback))
            every = [Estimator()] if is_exact else faults.candidates(scenario, found.leaky is not None, is_standardised)
            simplest = sorted(every, key=lambda estimator: len(estimator.faults))[:MAX_SCREENED]
            match = _first_match(_fits(simplest, seen, scenario), true + wrong, threshold, scenario)
            if match := match or _under_the_true_critic(simplest, true, threshold, scenario):
                return match
    return None


def causes_of(found: Measurements, diagnosis: Diagnosis | None) -> list[str]:
    if found.grade == "exact":
        return []
    causes = set(diagnosis.causes if diagnosis else ())
    if found.leaky is not None and not (diagnosis and diagnosis.any_critic):
        # A statistic of the whole batch carries influence both ways. Only a leak carries it one way.
        rollouts = found.true_critic[found.leaky].rollouts
        if not influence(found.rule, rollouts, found.tolerance, forwards=True):
            causes.add(faults.EpisodeLeak.cause)
    if not found.discounted:
        causes.discard(faults.MissingDiscount.cause)
    return [cause for cause in faults.CAUSES if cause in causes]


def matters(cause: str, diagnosis: Diagnosis | None, found: Measurements) -> bool:
    """Whether mending the fault would change the update on these probes."""
    if not diagnosis or (mended := diagnosis.estimator.without(cause)) == diagnosis.estimator:
        return True
    for updates in (*found.true_critic, *found.wrong_critic):
        line = Timeline(updates.rollouts)
        faulty, repaired = (estimator.mean(line)[0] for estimator in (diagnosis.estimator, mended))
        if norm(faulty - repaired) > 1e-9 * max(norm(faulty), norm(repaired)) + DOUBLE * updates.terms:
            return True
    return False


def _run_on_screen(rule: Rule, screen: Probe) -> tuple[Updates, bool]:
    """The updates under a wrong critic, and whether they keep their size when the rewards grow a millionfold."""
    wrong = with_wrong_critic(_by_history(enumerate_rollouts(screen)))
    larger = {name: 2**20 * getattr(wrong.steps, name) for name in ("rewards", "values", "next_values")}
    seen, magnified = run_rule(rule, wrong), run_rule(rule, wrong.changed(**larger))
    return seen, magnified.size < 3 * seen.size


def _by_history(rollouts: Rollouts) -> Rollouts:
    """A parameter for each history, with a score that still has mean zero. Few rollouts then give many equations."""
    s = rollouts.steps
    nodes: dict[object, int] = {}
    histories: list[int] = []
    for i, position in enumerate(rollouts.position.tolist()):
        before = (histories[-1], s.actions[i - 1], s.rewards[i - 1], s.next_states[i - 1]) if position else None
        histories.append(nodes.setdefault((before, s.states[i]), len(nodes)))
    chance = np.exp(s.log_probs)
    scores = np.eye(len(nodes))[histories] * np.where(s.actions == 0, 1 - chance, chance - 1)[:, None]
    return rollouts.changed(np.arange(len(histories)), scores=scores)


def _under_the_true_critic(
    estimators: list[Estimator], true: BySize, threshold: float, scenario: Scenario
) -> Diagnosis | None:
    """For a rule with a baseline or a use of the critic that no estimator has, such as n-step returns.

    Those have no effect on the mean of a plain sum, and a division by the rollout's length can be undone to give one.
    """
    weights = [(), (faults.MissingDiscount(),), (faults.DoubleDiscount(),)]
    plain = [each.having(*weight) for each in estimators if not each.feels_baselines for weight in weights]
    if match := _first_match(plain, true, threshold, scenario):
        return match._replace(any_critic=False)
    sums = [(size, Updates(u.rollouts, u.each * u.rollouts.lengths[:, None])) for size, u in true]
    if not scenario.has_fixed_length and (match := _first_match(plain, sums, threshold, scenario)):
        division = faults.LengthNormalisation(over="rollout")
        return Diagnosis(match.estimator.having(division), (*match.causes, division.cause), any_critic=False)
    return None


def _least_squares(columns: Array, target: Array) -> tuple[Array, Array]:
    """The coefficients of [..., C, N] columns, and the residual. A slight ridge deals with columns that are zero."""
    gram = columns @ columns.swapaxes(-1, -2)
    ridge = (1e-14 * np.trace(gram, axis1=-2, axis2=-1) + 1e-300)[..., None, None] * np.eye(gram.shape[-1])
    coefficients = np.linalg.solve(gram + ridge, columns @ target[..., None])
    return coefficients[..., 0], target - (coefficients * columns).sum(-2)


def _fits(estimators: list[Estimator], seen: Updates, scenario: Scenario) -> Iterator[Estimator]:
    """Each estimator with the weights, discounts and λ that bring it near the rule on the screen."""
    if not seen.mean.any():
        return
    line, target, gamma = Timeline(seen.rollouts), seen.mean / norm(seen.mean), seen.rollouts.steps.gamma
    for estimator in estimators:
        options = [estimator.having(*weight) for weight in faults.choices("weight", scenario)]
        fits = _fit_discounts(line, estimator, options, target)
        for fit, (d, lam) in sorted(fits, key=lambda fit: abs(fit[1][0] - gamma) > ROUGH):
            # d is c·γ^k. The simplest forms come first. The screen has one γ, so the other probes decide between them.
            near = [(1, k) for k in (1, 0, 2) if abs(d - gamma**k) < 10 * ROUGH]
            free = [(d, 0), (d / gamma, 1)] if gamma else [(d, 0)]
            rounded = [(round(c, 3), k) for c, k in free if abs(c - round(c, 3)) < ROUGH / 10]
            lams = [1.0, lam] if abs(lam - 1) < 1e-6 or d < ROUGH else [round(lam, 3), lam]
            std = fit.find(faults.StdNormalisation)
            with_epsilons = [fit, fit.having(replace(std, epsilon=1e-4))] if std else [fit]
            tries = [*product(near + rounded, lams[:1], with_epsilons), *product(near[:1] + free, lams[1:], [fit])]
            wrong = fit.find(faults.WrongDiscount) or faults.WrongDiscount(in_weight=False)
            for (c, k), decay, each in dict.fromkeys(tries):
                each = replace(each, lam=decay)
                yield each.without(wrong.cause) if (c, k) == (1, 1) else each.having(replace(wrong, factor=c, power=k))


def _fit_discounts(
    line: Timeline, estimator: Estimator, options: list[Estimator], target: Array
) -> list[tuple[Estimator, list[float]]]:
    """The options differ in their weight. Each that fits gets its (d, λ), by Gauss-Newton from a usual setting."""

    def residuals(points: Array) -> Array:
        w = np.array([each.weight(line, d) for each, settings in zip(options, points) for d, _ in settings])
        d, lam = points.reshape(-1, 2).T[..., None]
        return _least_squares(estimator.means(line, w, d, lam), target)[1].reshape(*points.shape[:2], -1)

    gamma, step = line.steps.gamma, 1e-6
    usual = np.array([[gamma, 1], [1, 1], [gamma, 0.5], [gamma, 0], [gamma / 2, 1]])
    gaps = norm(residuals(np.tile(usual, (len(options), 1, 1))))
    points, gap = usual[np.maximum(gaps, 1e-7).argmin(1)], gaps.min(1)
    points[gap > ROUGH, 0] *= 0.95  # At d = 1 some columns coincide, and the slope says nothing.
    gap[gap > ROUGH] = np.inf
    for _ in range(12):
        if gap.min() < 1e-7:
            break
        near = residuals(points[:, None] + step * np.array([[0, 0], [1, 0], [0, 1]]))
        move, left = _least_squares((near[:, 1:] - near[:, :1]) / step, -near[:, 0])
        previous, gap = gap, norm(near[:, 0])
        promising = norm(left) < 0.7 * gap
        if not (promising & (gap <= 2 * previous)).any():
            break
        points = np.clip(points + promising[:, None] * np.clip(move, -0.3, 0.3), 0, [1.5, 1])
    return [(each, point.tolist()) for each, point, g in zip(options, points, gap) if g < ROUGH]


def _first_match(
    estimators: Iterable[Estimator], measured: BySize, threshold: float, scenario: Scenario
) -> Diagnosis | None:
    groups: dict[int, list[tuple[Updates, Timeline]]] = {}
    for size, updates in measured:
        groups.setdefault(size, []).append((updates, Timeline(updates.rollouts)))
    for estimator in islice(estimators, MAX_VERIFIED):
        scales = {}
        for size, group in sorted(groups.items()):
            if (scale := _scale(estimator, group, threshold)) is None:
                break
            scales[size] = scale
        else:
            causes = [fault.cause for fault in estimator.faults]
            is_centred = estimator.find(faults.EpisodeCentring)
            if not (scenario.has_fixed_length or is_centred) and _shrinks_as_own_sample(scales):
                causes.append(faults.OwnSampleBaseline.cause)
            if max(scales.values()) < 0:
                causes.append(faults.WrongSign.cause)
            return Diagnosis(estimator, tuple(causes))
    return None


def _scale(estimator: Estimator, group: list[tuple[Updates, Timeline]], threshold: float) -> float | None:
    """The one multiple of the estimator that the rule is on all these probes, up to baselines, if there is one."""
    if estimator.find(faults.StdNormalisation):  # At other sizes of reward it is ε or rounding that decides the result.
        group, threshold = [(u, line) for u, line in group if 1 <= reward_unit(u.rollouts) <= 16], ROUGH
    if not group:
        return None
    columns: list[Array] = []
    for count in sorted({min(2, len(group)), len(group)}):  # Most estimators already fail on the first two.
        columns += [estimator.mean(line) / (u.size or 1) for u, line in group[len(columns) : count]]
        stacked = np.concatenate(columns, -1)
        target = np.concatenate([u.mean / (u.size or 1) for u, _ in group[:count]])
        lengths = np.maximum(norm(stacked), 1e-6 * norm(stacked[0]) + 1e-300)
        coefficients, residual = _least_squares(stacked / lengths[:, None], target)
        if not abs(residual).max() <= threshold:
            return None
    return float(coefficients[0] / lengths[0]) if abs(coefficients[0]) > 100 * threshold else None


def _shrinks_as_own_sample(scales: dict[int, float]) -> bool:
    """A mean that includes its own sample is leave-one-out times (n − 1)/n, whether summed or averaged."""
    if scales.keys() != {2, 3}:
        return False
    return any(abs(scales[3] / scales[2] - ratio) < 1e-4 for ratio in ((2 / 3) / (1 / 2), (2 / 9) / (1 / 4)))
