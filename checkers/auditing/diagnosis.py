"""Naming a rule's faults, by finding the recipe with the same expected update.

Recipes are tried from the fewest faults up. Each is first fitted on one small probe, the screen, and is accepted
only if it then reproduces the rule on every probe. Fitting never affects a grade.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import islice, product

import numpy as np

from ...models import Array
from .calling import Measurement, Rule, measure
from .interventions import reward_unit, with_wrong_critic
from .probes import STOPPED_EARLY, Probe
from .recipes import WEIGHTS, Estimators, Recipe
from .rollouts import Rollouts, enumerate_rollouts
from .vectors import norm

MAX_SCREENED, MAX_VERIFIED = 160, 150
ROUGH = 1e-3  # How near a fit must come where the ε added to a standard deviation is unknown.


@dataclass(frozen=True)
class Diagnosis:
    recipe: Recipe
    causes: tuple[str, ...]
    any_critic: bool  # Whether it matches under a wrong critic too, so that `recipe.lam` is the rule's λ.


@dataclass(frozen=True)
class Evidence:
    """Measurements under the true and a wrong critic, each after its `Probe.size`."""

    true_critic: Sequence[tuple[int, Measurement]]
    wrong_critic: Sequence[tuple[int, Measurement]]
    leaks: bool
    threshold: float  # How near a recipe must come, as a share of the mean size of an update.


def diagnose(rule: Rule, screen: Probe, evidence: Evidence, faultless: bool = False) -> Diagnosis | None:
    """If `faultless`, only λ is sought."""
    rollouts = _by_history(enumerate_rollouts(screen))
    wrong = with_wrong_critic(rollouts)
    larger = {name: 2**20 * getattr(wrong.steps, name) for name in ("rewards", "values", "next_values")}
    seen, magnified = measure(rule, wrong), measure(rule, wrong.changed(**larger))
    normalised = magnified.size < 3 * seen.size
    shapes = [Recipe()] if faultless else _shapes(screen.scenario, evidence.leaks, normalised)
    everything = [*evidence.true_critic, *evidence.wrong_critic]
    if found := _first_match(_fits(shapes, seen), everything, evidence.threshold, screen.scenario):
        return Diagnosis(*found, any_critic=True)
    return _under_the_true_critic(shapes, evidence, screen.scenario)


def _under_the_true_critic(shapes: list[Recipe], evidence: Evidence, scenario: str) -> Diagnosis | None:
    """For a rule with a baseline or a use of the critic that no recipe has, such as n-step returns.

    Those have no effect on the mean of a plain sum, and a division by the rollout's length can be undone to give one.
    """
    plain = [shape for shape in shapes if not (shape.divisor or shape.centre or shape.pooled)]
    for divisor in ("", "steps")[: 1 if scenario == "cut" else 2]:
        recipes = (replace(shape, weight=weight) for shape in plain for weight in list(WEIGHTS)[:3])
        sums = [
            (size, Measurement(m.rollouts, m.updates * m.rollouts.lengths[:, None]) if divisor else m)
            for size, m in evidence.true_critic
        ]
        if found := _first_match(recipes, sums, evidence.threshold, scenario):
            recipe, causes = found
            causes += ("length-normalisation",) * bool(divisor)
            return Diagnosis(replace(recipe, divisor=divisor), causes, any_critic=False)
    return None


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


def _shapes(scenario: str, leaks: bool, normalised: bool) -> list[Recipe]:
    """Recipes without their weight, discount and λ, from the fewest faults up."""
    several = scenario not in ("episode", "time-limit")
    centres = ("rollout", "group", "episode") if several else ("episode",)
    spreads = list(product(("advantages", "returns"), (0, 1))) if normalised else [("", 0)]
    centrings = [
        Recipe(centre=centre, weighted_first=first, spread=spread, ddof=ddof)
        for centre, first, (spread, ddof) in product(centres, (False, True), spreads)
        if centre != "group" or not spread
    ]
    if normalised and several:  # For a group, ddof only rescales.
        totals = (("group", 0), ("rollout", 0), ("rollout", 1))
        centrings[:0] = [Recipe(centre=centre, weighted_first=True, spread="totals", ddof=n) for centre, n in totals]
    if not normalised:
        centrings = [Recipe(), *centrings, Recipe(pooled="mean"), Recipe(pooled="sum"), Recipe(centre="rewards")]
    shapes = [
        replace(centring, bootstraps=bootstraps, crosses=crosses, divisor=divisor)
        for crosses in (("", "trace and values", "trace", "values", "totals") if leaks else ("",))
        for bootstraps in ((True, False) if scenario in STOPPED_EARLY else (True,))
        for divisor in ("", "length", "episodes" if scenario == "cut" else "steps")[: 3 if several else 2]
        for centring in centrings
    ]
    return sorted(shapes, key=lambda shape: len(shape.repairs(scenario)))[:MAX_SCREENED]


def _least_squares(columns: Array, target: Array) -> tuple[Array, Array]:
    """The coefficients of [..., C, N] columns, and the residual. A slight ridge deals with columns that are zero."""
    gram = columns @ columns.swapaxes(-1, -2)
    ridge = (1e-14 * np.trace(gram, axis1=-2, axis2=-1) + 1e-300)[..., None, None] * np.eye(gram.shape[-1])
    coefficients = np.linalg.solve(gram + ridge, columns @ target[..., None])
    return coefficients[..., 0], target - (coefficients * columns).sum(-2)


def _fits(shapes: list[Recipe], seen: Measurement) -> Iterator[Recipe]:
    """The recipes that come near on the screen."""
    if not seen.mean.any():
        return
    estimators, target, gamma = Estimators(seen.rollouts), seen.mean / norm(seen.mean), seen.rollouts.steps.gamma
    names = [name for name in WEIGHTS if name != "γ^position" or seen.rollouts.steps.episode.any()]
    for shape in shapes:
        fits = _fit_discounts(estimators, shape, names, target)
        for name, (d, lam) in sorted(fits, key=lambda fit: abs(fit[1][0] - gamma) > ROUGH):
            # The simplest forms come first. The screen has one γ, so the other probes decide between them.
            near = [(1, k) for k in (1, 0, 2) if abs(d - gamma**k) < 10 * ROUGH]
            free = [(d, 0), (d / gamma, 1)] if gamma else [(d, 0)]
            rounded = [(round(c, 3), k) for c, k in free if abs(c - round(c, 3)) < ROUGH / 10]
            lams = [1.0, lam] if abs(lam - 1) < 1e-6 or d < ROUGH else [round(lam, 3), lam]
            epsilons = (1e-8, 1e-4) if shape.spread else (1e-8,)
            tries = [*product(dict.fromkeys(near + rounded), lams[:1], epsilons)]
            tries += product(near[:1] + free, lams[1:], epsilons[:1])
            for discount, decay, epsilon in dict.fromkeys(tries):
                yield replace(shape, weight=name, discount=discount, lam=decay, epsilon=epsilon)


def _fit_discounts(estimators: Estimators, shape: Recipe, names: list[str], target: Array) -> list[tuple[str, Array]]:
    """For each weight that fits, its (d, λ): Gauss-Newton from the best of a few usual settings."""

    def residuals(points: Array) -> Array:
        weights = [name for name in names for _ in range(points.shape[1])]
        columns = estimators.columns(shape, weights, *points.reshape(-1, 2).T)
        return _least_squares(columns, target)[1].reshape(*points.shape[:2], -1)

    gamma, step = estimators.steps.gamma, 1e-6
    usual = np.array([[gamma, 1], [1, 1], [gamma, 0.5], [gamma, 0], [gamma / 2, 1]])
    gaps = norm(residuals(np.tile(usual, (len(names), 1, 1))))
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
    return [(name, point.tolist()) for name, point, g in zip(names, points, gap) if g < ROUGH]


def _first_match(
    recipes: Iterator[Recipe], measured: Sequence[tuple[int, Measurement]], threshold: float, scenario: str
) -> tuple[Recipe, tuple[str, ...]] | None:
    groups: dict[int, list[tuple[Measurement, Estimators]]] = {}
    for size, measurement in measured:
        groups.setdefault(size, []).append((measurement, Estimators(measurement.rollouts)))
    for recipe in islice(recipes, MAX_VERIFIED):
        scales = {}
        for size, group in sorted(groups.items()):
            if (scale := _scale(recipe, group, threshold)) is None:
                break
            scales[size] = scale
        else:
            causes = list(recipe.repairs(scenario))
            if scenario != "cut" and not recipe.centre and _shrinks_as_own_sample(scales):
                causes.append("own-sample-baseline")
            if max(scales.values()) < 0:
                causes.append("wrong-sign")
            return recipe, tuple(causes)
    return None


def _scale(recipe: Recipe, group: list[tuple[Measurement, Estimators]], threshold: float) -> float | None:
    """The one multiple of the recipe that the rule is on all these probes, up to baselines, if there is one."""
    if recipe.spread:  # At other sizes of reward it is ε or rounding that decides the result.
        group, threshold = [item for item in group if 1 <= reward_unit(item[0].rollouts) <= 16], ROUGH
    if not group:
        return None
    sizes = [measurement.size or 1 for measurement, _ in group]
    columns: list[Array] = []
    for count in sorted({min(2, len(group)), len(group)}):  # Most recipes already fail on the first two.
        columns += [e.of(recipe) / size for (_, e), size in zip(group[len(columns) : count], sizes[len(columns) :])]
        stacked = np.concatenate(columns, -1)
        target = np.concatenate([m.mean / size for (m, _), size in zip(group[:count], sizes)])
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
