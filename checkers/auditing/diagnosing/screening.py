"""Fitting an estimator's discount and λ to a rule on one small probe, the screen. It proposes, and decides nothing."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import product
from math import inf

import numpy as np

from ....models import Array
from ..measuring.critics import with_wrong_critic
from ..measuring.rules import Subject, Updates, run_rule
from ..probing.generators import ProbeGenerator
from ..probing.probes import Goal, build_probe
from ..probing.rollouts import SIGNALS, Rollouts, enumerate_rollouts
from ..probing.scenarios import Scenario
from ..vectors import norm
from . import faults
from .estimators import Estimator
from .faults.returns import WrongDiscount
from .timeline import Timeline

ROUGH = 1e-3  # How near a fit must come. It leaves room for the ε that is added to a standard deviation.


def run_on_screen(subject: Subject, scenario: Scenario, goal: Goal, generator: ProbeGenerator) -> tuple[Updates, bool]:
    """The updates under a wrong critic, and whether they keep their size when the rewards do not."""
    draw = generator.restarted(scenario.stops_early)
    spec, is_muted = draw.bounded(scenario.screen(draw)), goal.is_regularised and not scenario.is_off_policy
    probe = build_probe(replace(spec, policy={}) if is_muted else spec, scenario.varied(prompts=1), goal)
    rollouts = with_wrong_critic(_by_history(enumerate_rollouts(probe)))
    if is_muted:
        rollouts = _without_regulariser(rollouts)
    factor = 2**20 if generator.max_reward == inf else 2**-4
    seen, other = run_rule(subject, rollouts), run_rule(subject, rollouts.scaled(dict.fromkeys(SIGNALS, factor)))
    if goal.is_target or not seen.size / 3 < other.size < 3 * seen.size:
        return seen, False
    # Where all the rewards are equal, a standardised result is rounding divided by rounding.
    rewards, starts = rollouts.steps.rewards, rollouts.starts
    varied = np.maximum.reduceat(rewards, starts) > np.minimum.reduceat(rewards, starts)
    design = rollouts.design._replace(weights=rollouts.probabilities * varied)
    return Updates(replace(rollouts, design=design), seen.each), True


def _by_history(rollouts: Rollouts) -> Rollouts:
    """A parameter for each history, with a score that still has mean zero. Few rollouts then give many equations."""
    s = rollouts.steps
    nodes: dict[object, int] = {}
    histories: list[int] = []
    for i, position in enumerate(rollouts.position.tolist()):
        before = (histories[-1], s.actions[i - 1], s.rewards[i - 1], s.next_states[i - 1]) if position else None
        histories.append(nodes.setdefault((before, s.states[i]), len(nodes)))
    first = np.zeros(len(nodes))  # The chance of the first of the screen's two actions.
    first[histories] = np.exp(s.all_log_probs[:, 0])
    return rollouts.with_scores(np.stack([np.diag(1 - first), np.diag(-first)], 1), np.array(histories))


def _without_regulariser(rollouts: Rollouts) -> Rollouts:
    """With log-probabilities at which no KL or entropy term adds anything. The policy must be uniform already."""
    s = rollouts.steps
    taken = dict.fromkeys(("log_probs", "behaviour_log_probs", "reference_log_probs"), 0 * s.log_probs)
    return rollouts.changed(**taken, all_reference_log_probs=s.all_log_probs)


def least_squares(columns: Array, target: Array) -> tuple[Array, Array]:
    """The coefficients of [..., C, N] columns, and the residual. A slight ridge deals with columns that are zero."""
    gram = columns @ columns.swapaxes(-1, -2)
    ridge = (1e-14 * np.trace(gram, axis1=-2, axis2=-1) + 1e-300)[..., None, None] * np.eye(gram.shape[-1])
    coefficients = np.linalg.solve(gram + ridge, columns @ target[..., None])
    return coefficients[..., 0], target - (coefficients * columns).sum(-2)


def fits(estimators: Iterable[Estimator], seen: Updates, lams: list[float]) -> Iterator[Estimator]:
    """Each estimator with the weights, discounts and λ that bring it near the rule. Any of `lams` is preferred."""
    if not seen.mean.any():
        return
    line, target, gamma = Timeline(seen.rollouts), seen.mean / norm(seen.mean), seen.rollouts.steps.gamma
    weights = faults.choices("weight", seen.rollouts.probe.collector, line.goal)
    for estimator in estimators:
        found = _fit_discounts(line, estimator, [estimator.having(*weight) for weight in weights], target)
        for fit, (d, lam) in sorted(found, key=lambda fit: abs(fit[1][0] - gamma) > ROUGH):
            # d is c·γ^k. The simplest forms come first. The screen has one γ, so the other probes decide between them.
            near = [(1, k) for k in (1, 0, 2) if abs(d - gamma**k) < 10 * ROUGH]
            free = [(d, 0), (d / gamma, 1)] if gamma else [(d, 0)]
            rounded = [(round(c, 3), k) for c, k in free if abs(c - round(c, 3)) < ROUGH / 10]
            usual = [each for each in lams if abs(each - lam) < 10 * ROUGH]
            usual.append(1.0 if abs(lam - 1) < 1e-6 or d < ROUGH else round(lam, 3))
            wrong = fit.find(WrongDiscount) or WrongDiscount(in_weight=False)
            for (c, k), decay in dict.fromkeys([*product(near + rounded, usual), *product(near[:1] + free, [lam])]):
                each = replace(fit, lam=decay)
                yield each.without(wrong.cause) if (c, k) == (1, 1) else each.having(replace(wrong, factor=c, power=k))


def _fit_discounts(
    line: Timeline, estimator: Estimator, options: list[Estimator], target: Array
) -> list[tuple[Estimator, list[float]]]:
    """The options differ in their weight. Each that fits gets its (d, λ), by Gauss-Newton from a usual setting."""

    def residuals(points: Array) -> Array:
        w = np.array([each.weight(line, d) for each, settings in zip(options, points) for d, _ in settings])
        d, lam = points.reshape(-1, 2).T[..., None]
        return least_squares(estimator.means(line, w, d, lam).columns, target)[1].reshape(*points.shape[:2], -1)

    gamma, step = line.steps.gamma, 1e-6
    usual = np.array([[gamma, 1], [1, 1], [gamma, 0.93], [gamma, 0.7], [gamma, 0.3], [gamma, 0], [gamma / 2, 1]])
    gaps = norm(residuals(np.tile(usual, (len(options), 1, 1))))
    points, gap = usual[np.maximum(gaps, 1e-7).argmin(1)], gaps.min(1)
    points[(gap > ROUGH) & (points[:, 0] == 1), 0] = 0.95  # At d = 1 some columns coincide, and the slope says nothing.
    gap[gap > ROUGH] = np.inf
    for _ in range(12):
        if gap.min() < 1e-7:
            break
        near = residuals(points[:, None] + step * np.array([[0, 0], [1, 0], [0, 1]]))
        move, left = least_squares((near[:, 1:] - near[:, :1]) / step, -near[:, 0])
        previous, gap = gap, norm(near[:, 0])
        promising = norm(left) < 0.7 * gap
        if not (promising & (gap <= 2 * previous)).any():
            break
        points = np.clip(points + promising[:, None] * np.clip(move, -0.3, 0.3), 0, [1.5, 1])
    return [(each, point.tolist()) for each, point, g in zip(options, points, gap) if g < ROUGH]
