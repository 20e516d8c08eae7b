"""E-COACH's Figure 2 over the (γ, λ) plane: where each agent ends up, and what that costs."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from ...models import Array, Rational, Softmax, approximate, evaluate, figure2, solve
from ...models.agents import Coach, ECoach, GradientAgent, expected_update, train
from ...models.agents.base import ranged
from .common import CONFIDENCE, Progress, ResultParts, Settings, band, in_parallel
from .tuning import REPORTED

TITLE = "E-COACH, Figure 2: where COACH and E-COACH end up, by γ and λ"
QUICK = {"points": 6, "runs": 5, "episodes": 1500}


@dataclass(frozen=True)
class Options(Settings):
    points: int = ranged(21, 2, 101)
    episodes: int = ranged(4000, 1, 1_000_000)
    runs: int = ranged(20, 2, 1000)
    alpha: float = ranged(0.01, 0, 10)


def perform(o: Options, seed: int, progress: Progress) -> ResultParts:
    axis = [Rational(i, o.points - 1) for i in range(o.points)]
    mdps = [figure2(gamma) for gamma in axis]
    solutions = [solve(mdp) for mdp in mdps]

    def cell(key: tuple[int, ...]) -> tuple[int, Array, Array]:
        """The sign of the exact drift to the left, and each run's chance of going left and its regret."""
        i, j = key
        agent: GradientAgent = ECoach(alpha=o.alpha) if j == o.points else Coach(alpha=o.alpha, lam=axis[j])
        published = replace(agent, rule=type(agent).rule)
        drift = expected_update(published, mdps[i], Softmax(np.zeros((3, 2))))[0, 0]
        policy = train(agent, mdps[i], episodes=o.episodes, runs=o.runs, seed=(seed, REPORTED, i, j)).policy
        regret = float(solutions[i].objective) - evaluate(mdps[i].rounded, policy).objective
        return (drift > 0) - (drift < 0), policy[:, 0, 0], regret

    cells = in_parallel(cell, list(np.ndindex(o.points, o.points + 1)), progress)  # The last column is E-COACH.
    drift, left, regret = (np.reshape(part, (o.points, o.points + 1, -1)) for part in zip(*cells))
    best = np.array([int(x.optimal[0, 0]) - int(x.optimal[0, 1]) for x in solutions])
    agents = {
        name: {
            "drift": drift[:, columns, 0],
            "left": band(left[:, columns], -1),
            "regret": band(regret[:, columns], -1),
        }
        for name, columns in (("E-COACH", slice(-1, None)), ("COACH", slice(-1)))
    }
    method = [
        "Left pays 4 and then 10; right pays 10 and then 0. Each agent learns a tabular softmax from θ = 0 under "
        "reward feedback, moving at every step. E-COACH has no λ, so it is trained once for each γ.",
        "Regret is the exact value that a run's last policy loses. The drift is the exact mean update at θ = 0. "
        f"A cell is on the side that its runs choose on average, and ± is a {CONFIDENCE:.0%} interval over runs.",
    ]
    data = {"gamma": approximate(axis), "lambda": approximate(axis), "best": best, "agents": agents}
    summary = [_row(name, x, best) for name, x in agents.items()]
    return method, list(_findings(data)), summary, data


def _sides(agent: Mapping[str, Any]) -> Array:
    return np.sign(agent["left"].mean - 0.5)


def _row(name: str, agent: Mapping[str, Any], best: Array) -> dict[str, str]:
    return {
        "agent": name,
        "cells": str(agent["drift"].size),
        "drifts to the worse side": str((agent["drift"] * best[:, None] < 0).sum()),
        "ends on the worse side": str((_sides(agent) * best[:, None] < 0).sum()),
        "mean regret": f"{agent['regret'].mean.mean():.3f}",
        "largest regret": f"{agent['regret'].mean.max():.3f}",
    }


def _findings(data: Mapping[str, Any]) -> Iterator[str]:
    axis, best = data["gamma"], data["best"]
    yield f"Left is strictly best from γ = {axis[best > 0].min():g}, and right up to γ = {axis[best < 0].max():g}."
    for name, agent in data["agents"].items():
        sides, drifts = _sides(agent), agent["drift"] != 0
        i, j = np.unravel_index(agent["regret"].mean.argmax(), sides.shape)
        place = f"γ = {axis[i]:g}" + (f", λ = {axis[j]:g}" if name == "COACH" else "")
        yield (
            f"{name} ends on the worse side in {(sides * best[:, None] < 0).sum()} of {sides.size} cells, and follows "
            f"its exact drift in {(sides == agent['drift'])[drifts].sum()} of the {drifts.sum()} that have one. "
            f"Its largest regret is {agent['regret'][i, j]:.2f}, at {place}."
        )
    coach = data["agents"]["COACH"]
    yield (
        f"COACH drifts to the side that is best under a discount of λ in {(coach['drift'] == best).mean():.0%} of the "
        f"cells, and under a discount of 1, as §6.1 would have it, in {(coach['drift'] == best[-1]).mean():.0%}. "
        f"Along λ = γ its largest regret is {coach['regret'].mean.diagonal().max():.2f}."
    )
