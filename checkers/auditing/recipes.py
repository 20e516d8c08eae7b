"""The known faults, as one family of estimators. With every field at its default it is an unbiased one:

    Σ_t γ^t · G_t · score_t        G_t = V_t + Σ_k (dλ)^k δ_{t+k}        δ_t = r_t + d·V_{t+1} − V_t        d = γ

A baseline has no effect on that mean, but it does once the update is centred or divided by a length. So a recipe
gives several columns, its return and then the usual baselines, and a rule matches it if it is a sum of them.
"""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from ...models import Array
from .rollouts import Rollouts

WEIGHTS = {  # What stands for γ^t, and the fault that it is.
    "γ^t": None,
    "1": "missing-discount",
    "γ^2t": "double-discount",
    "γ^position": "discount-not-reset",
    "d^t": None,  # The returns' own discount, so that there is only that one fault.
}


@dataclass(frozen=True)
class Recipe:
    weight: str = "γ^t"
    discount: tuple[float, int] = (1, 1)  # (c, k) for d = c·γ^k.
    lam: float = 1
    bootstraps: bool = True  # Where a rollout stops before its episode ends.
    crosses: str = ""  # What passes an episode's end: "trace", "values", "trace and values", or later "totals".
    divisor: str = ""  # The episode's "length", or the rollout's "steps" or "episodes".
    centre: str = ""  # Returns, on the mean of their "episode", "rollout" or "group"; or an episode's "rewards".
    weighted_first: bool = False  # Whether γ^t is applied before centring.
    spread: str = ""  # Divides by the standard deviation of the centred "returns", "advantages" or episodes' "totals".
    ddof: int = 0
    epsilon: float = 1e-8
    pooled: str = ""  # Each step takes the "mean" or "sum" of its episode's weights.

    def repairs(self, scenario: str) -> dict[str, "Recipe"]:
        """Each of its faults, with the recipe that lacks only that one."""
        faults: list[tuple[str | None, dict[str, Any]]] = [
            (WEIGHTS[self.weight], {"weight": "γ^t"}),
            ("wrong-discount", {"discount": (1, 1)}),
            ("cut-as-end" if scenario == "cut" else "time-limit-as-end", {"bootstraps": True}),
            ("episode-leak", {"crosses": ""}),
            ("random-episode-count" if self.divisor == "episodes" else "length-normalisation", {"divisor": ""}),
            ("own-sample-baseline" if self.centre in ("rollout", "group") else "episode-centring", {"centre": ""}),
            ("std-normalisation", {"spread": ""}),
            ("averaged-log-probs", {"pooled": ""}),
        ]
        return {cause: mended for cause, change in faults if cause and (mended := replace(self, **change)) != self}


class Segments:
    """Runs of steps: episodes or rollouts."""

    def __init__(self, begins: Array) -> None:
        self.starts, self.of_step = np.flatnonzero(begins), np.cumsum(begins) - 1
        self.length = np.bincount(self.of_step)[self.of_step]

    def total(self, x: Array) -> Array:
        """For each step, the sum of x over its run."""
        return np.add.reduceat(x, self.starts, axis=-1)[..., self.of_step]

    def mean(self, x: Array) -> Array:
        return self.total(x) / self.length


class Estimators:
    """The expected updates of recipes on one set of rollouts."""

    def __init__(self, rollouts: Rollouts) -> None:
        self.rollouts, self.steps = rollouts, rollouts.steps
        self.first = self.steps.t == 0
        self.episode, self.rollout = Segments(self.first), Segments(rollouts.position == 0)
        self.count = self.rollout.total(self.first.astype(int))
        self.goes_on = np.roll(rollouts.position > 0, -1)

    @cached_property
    def _by_position(self) -> list[Array]:
        """The steps that have a successor in their rollout: all the first steps, all the second, and so on."""
        steps = np.flatnonzero(self.goes_on)
        position = self.rollouts.position[steps]
        return np.split(steps[np.argsort(position, kind="stable")], np.cumsum(np.bincount(position))[:-1])

    @cached_property
    def _by_row(self) -> tuple[Array, Array, Array]:
        order = np.argsort(self.rollouts.rows)
        rows, starts = np.unique(self.rollouts.rows[order], return_index=True)
        return order, starts, self.steps.scores[rows]

    def _expected(self, weights: Array) -> Array:
        order, starts, scores = self._by_row
        chances = self.rollouts.probabilities[self.rollout.of_step]
        return np.add.reduceat((weights * chances)[..., order], starts, axis=-1) @ scores

    def _to_go(self, x: Array, decay: Array) -> Array:
        x = x.copy()
        for i in reversed(self._by_position):
            x[:, i] += decay[:, i] * x[:, i + 1]
        return x

    def _returns(self, recipe: Recipe, d: Array, lam: Array) -> Array:
        s = self.steps
        continues = self.goes_on & ~(s.terminated | s.truncated)
        following = s.next_values * (continues | recipe.bootstraps)
        if "values" in recipe.crosses:
            following = np.where(self.goes_on, np.roll(s.values, -1), following)
        carries = self.goes_on if "trace" in recipe.crosses else continues
        rewards = s.rewards - self.episode.mean(s.rewards) if recipe.centre == "rewards" else s.rewards
        return s.values + self._to_go(rewards + d * following - s.values, d * lam * carries)

    def _weight(self, name: str, d: Array) -> Array:
        gamma, t = self.steps.gamma, self.steps.t
        power = {"γ^t": t, "1": 0 * t, "γ^2t": 2 * t, "γ^position": self.rollouts.position}
        return d**t if name == "d^t" else gamma ** power[name]

    def columns(self, recipe: Recipe, weights: list[str], d: Array, lam: Array) -> Array:
        """[K, columns, parameters], where the recipe's weight, d and λ take each of K settings in turn."""
        s, d, lam = self.steps, d[:, None], lam[:, None]
        weight = np.array([self._weight(name, discount) for name, discount in zip(weights, d)])
        returns = self._returns(recipe, d, lam)
        if recipe.crosses == "totals":
            paid = d**s.t * s.rewards
            beyond = self._to_go(paid, d**0 * self.goes_on) - self._to_go(paid, d**0 * self.goes_on * ~s.terminated)
            returns = returns + beyond / np.maximum(d**s.t, 1e-100)
        if not (recipe.divisor or recipe.centre or recipe.pooled):
            return self._expected(weight * returns)[:, None]

        whole = returns[:, self.episode.starts][:, self.episode.of_step]
        group = self.rollout.total(whole * self.first) / self.count
        others = (group * self.count - whole) / np.maximum(self.count - 1, 1)
        past = whole / np.maximum(d**s.t, 1e-100) - returns  # Added to the return, it makes the whole episode's.
        baselines = np.stack(np.broadcast_arrays(s.values, 1.0, others), 1)
        x = np.concatenate([returns[:, None], past[:, None], baselines], 1)
        before, after = (weight[:, None], 1.0) if recipe.weighted_first else (1.0, weight[:, None])
        x = np.concatenate([x * before, baselines], 1)  # A baseline may or may not be weighted by γ^t.
        x = self._centred(recipe, x, whole, group)
        x[:, :5] *= after
        if recipe.pooled:
            x = self.episode.mean(x) if recipe.pooled == "mean" else self.episode.total(x)
        divisors = {"": 1, "length": self.episode.length, "steps": self.rollout.length, "episodes": self.count}
        return self._expected(x / divisors[recipe.divisor])

    def _centred(self, recipe: Recipe, x: Array, whole: Array, group: Array) -> Array:
        run = self.episode if recipe.centre == "episode" else self.rollout
        if recipe.centre == "group":
            x[:, 0] -= group
        elif recipe.centre in ("episode", "rollout"):
            x -= run.mean(x)
        if not recipe.spread:
            return x
        # What is standardised is known, so it is the only column.
        centred = x[:, 0] + x[:, 1] * (recipe.spread == "totals") - x[:, 2] * (recipe.spread == "advantages")
        squares, count = run.total(centred**2), run.length
        if recipe.centre == "group":
            squares, count = run.total((whole - group) ** 2 * self.first), self.count
        deviation = np.sqrt(squares / np.maximum(count - recipe.ddof, 1))
        return (centred * (deviation > 1e-9) / (deviation + recipe.epsilon))[:, None]

    def of(self, recipe: Recipe) -> Array:
        """[columns, parameters]"""
        c, k = recipe.discount
        return self.columns(recipe, [recipe.weight], np.array([c * self.steps.gamma**k]), np.array([recipe.lam]))[0]
