"""T-Learning beside Q-learning on a grid whose goal keeps moving (T-Learning §3.2)."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from itertools import product
from typing import Any, NamedTuple

import numpy as np

from ...models import Array, evaluate, solve
from ...models.agents import Agent, QLearning, TLearning, Training, grid
from .common import (
    CONFIDENCE,
    REPORTED,
    TUNING,
    Band,
    Outcome,
    Progress,
    Settings,
    band,
    each,
    in_words,
    listed,
    ranged,
)

TITLE = "T-Learning and Q-learning when the reward changes"
QUICK = {"size": 3, "switches": 2, "steps": 600, "runs": 4, "tuning_runs": 1}

EPISODE = 50  # Steps before the agent is put down somewhere else.
PERIOD = 50  # Steps between T-Learning's plans.
CHECKS = 20  # Of the policy, in each phase.
EPSILONS, RATES = (0.1, 0.3, 1), (0.1, 0.3, 0.7)
RECOVERED = 0.1


@dataclass(frozen=True)
class Options(Settings):
    size: int = ranged(6, 2, 15)
    gamma: float = ranged(0.9, 0.1, 0.99)
    slip: float = ranged(0.2, 0, 0.9)
    switches: int = ranged(4, 1, 100)
    steps: int = ranged(10_000, CHECKS, 10_000_000)  # Between switches.
    runs: int = ranged(20, 2, 1000)
    tuning_runs: int = ranged(2, 1, 1000)
    sweeps: int = ranged(1, 1, 1000)


class Line(NamedTuple):
    tuned: Mapping[str, float]
    regret: Band  # [phase, check]
    at_switch: Band
    after_switches: Band
    at_end: Band


def _candidates(o: Options, neighbours: Array) -> dict[str, list[tuple[Mapping[str, float], Agent]]]:
    def planners(**fixed: Any) -> list[tuple[Mapping[str, float], Agent]]:
        tried: list[dict[str, Any]] = [{"beta": 1 - rate, "epsilon": e} for rate, e in product(RATES, EPSILONS)]
        return [
            (x, TLearning(locality=lambda s: np.flatnonzero(neighbours[s]), period=PERIOD, **fixed, **x)) for x in tried
        ]

    tried: list[dict[str, Any]] = [{"alpha": rate, "epsilon": e} for rate, e in product(RATES, EPSILONS)]
    return {
        "T-Learning": planners(),
        f"T-Learning, {o.sweeps}-sweep plans": planners(sweeps=o.sweeps),
        "T-Learning, not told": planners(learns_reward=True),
        "Q-learning": [(x, QLearning(**x)) for x in tried],
    }


def perform(o: Options, seed: int, progress: Progress) -> Outcome:
    world = grid(o.size, o.gamma, terminal=False, slip=o.slip).replace(start=np.full(o.size**2, o.size**-2.0))
    corners = (o.size**2 - 1, 0, o.size - 1, o.size**2 - o.size)
    phases = [world.replace(rewards=world.transitions[..., corners[i % 4]]) for i in range(o.switches + 1)]
    optima = [solve(phase).objective for phase in phases]
    checks = np.linspace(0, o.steps, CHECKS + 1).astype(int)
    candidates = _candidates(o, world.transitions.sum(1))

    def regrets(agent: Agent, runs: int, purpose: int) -> Array:
        """[runs, phase, check]. A phase's first check comes before any step under its reward."""
        training = Training(agent, world, steps=EPISODE, runs=runs, seed=(seed, purpose))
        lost = np.empty((runs, len(phases), len(checks)))
        for i, phase in enumerate(phases):
            training.swap_rewards(phase.rewards)
            for j, gap in enumerate(np.diff(checks, prepend=0)):
                if gap:
                    training.run_steps(gap)
                lost[:, i, j] = 1 - evaluate(phase, training.policy).objective / optima[i]
        return lost

    def line(name: str) -> Line:
        tuned, agent = min(candidates[name], key=lambda x: regrets(x[1], o.tuning_runs, TUNING)[:, 1:].mean())
        lost = regrets(agent, o.runs, REPORTED)
        later = lost[:, 1:].mean(1)
        return Line(
            tuned, band(lost), band(later[:, 0]), band(np.trapezoid(later, checks) / o.steps), band(later[:, -1])
        )

    lines = dict(zip(candidates, each(line, list(candidates), progress)))
    method = [
        f"On a continuing {o.size}×{o.size} grid, the agent is put on a random cell every {EPISODE} steps. "
        "A step pays its chance of landing on the goal, which moves to another corner at each switch.",
        f"T-Learning is told each new reward. It replans then and every {PERIOD} steps, over each cell's neighbours. "
        "The variant that is not told learns the reward from what it is paid, as Q-learning must.",
        "Regret is the share of the optimal value that the learnt policy, without exploration, loses. It is exact, and "
        f"± is a {CONFIDENCE:.0%} interval over runs.",
        f"Each agent tries {len(RATES) * len(EPSILONS)} settings for {o.tuning_runs} runs each, and the one with the "
        f"least regret after the first switch is run on fresh seeds: α or 1 − β in {listed(RATES)}, and ε in "
        f"{listed(EPSILONS)}.",
    ]
    summary = [
        {
            "agent": name,
            "tuned to": in_words(x.tuned),
            "regret at a switch": f"{x.at_switch:.1%}",
            "between switches": f"{x.after_switches:.1%}",
            "before the next": f"{x.at_end:.1%}",
        }
        for name, x in lines.items()
    ]
    steps = o.steps * np.arange(len(phases))[:, None] + checks
    data = {"step": steps, "agents": {name: x._asdict() for name, x in lines.items()}}
    return method, list(_findings(lines, checks)), summary, data


def _findings(lines: Mapping[str, Line], checks: Array) -> Iterator[str]:
    rival = lines["Q-learning"].after_switches
    for name, x in lines.items():
        good = checks[x.regret.mean[1:].mean(0) < RECOVERED]
        recovery = "at no check" if not good.size else f"within {good[0]:,} steps" if good[0] else "at once"
        ours = x.after_switches
        side = "below" if ours.high < rival.low else "above" if ours.low > rival.high else "not clearly apart from"
        comparison = "" if name == "Q-learning" else f", which is {side} Q-learning's"
        yield (
            f"{name}: after a switch its mean regret is under {RECOVERED:.0%} {recovery}. "
            f"Between switches it averages {ours:.1%}{comparison}."
        )
