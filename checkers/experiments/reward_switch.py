"""T-Learning beside Q-learning on a grid whose goal keeps moving (T-Learning §3.2)."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import numpy as np

from ...models import Array, evaluate, solve
from ...models.agents import Agent, QLearning, TLearning, Training, grid
from ...models.agents.base import ranged
from .common import CONFIDENCE, Band, Progress, ResultParts, Settings, band, in_parallel
from .tuning import REPORTED, TUNING, in_words, listed, tune

TITLE = "T-Learning and Q-learning when the reward changes"
QUICK = {"size": 3, "switches": 2, "steps": 600, "runs": 4, "tuning_runs": 1}

EPISODE = 50  # Steps before the agent is put down somewhere else.
PERIOD = 50  # Steps between T-Learning's plans.
CHECKS = 20  # Of the policy, in each phase.
EPSILONS, RATES = (0.1, 0.3, 1), (0.1, 0.3, 0.7)
RECOVERED = 0.1  # The share of the optimum that an agent may still lose, and count as recovered.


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


def perform(o: Options, seed: int, progress: Progress) -> ResultParts:
    world = grid(o.size, o.gamma, terminal=False, slip=o.slip).replace(start=np.full(o.size**2, o.size**-2.0))
    corners = (o.size**2 - 1, 0, o.size - 1, o.size**2 - o.size)
    phases = [world.replace(rewards=world.transitions[..., corners[i % 4]]) for i in range(o.switches + 1)]
    optima = [solve(phase).objective for phase in phases]
    checks = np.linspace(0, o.steps, CHECKS + 1).astype(int)
    neighbours = world.transitions.sum(1)
    planner = partial(TLearning, locality=lambda s: np.flatnonzero(neighbours[s]), period=PERIOD)
    agents: dict[str, Callable[..., Agent]] = {
        "T-Learning": planner,
        f"T-Learning, {o.sweeps}-sweep plans": partial(planner, sweeps=o.sweeps),
        "T-Learning, not told": partial(planner, learns_reward=True),
        "Q-learning": QLearning,
    }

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
        rates = {"alpha": RATES} if name == "Q-learning" else {"beta": tuple(1 - rate for rate in RATES)}
        tried = rates | {"epsilon": EPSILONS}
        tuned = tune(agents[name], tried, lambda agent: -regrets(agent, o.tuning_runs, TUNING)[:, 1:].mean())
        lost = regrets(agents[name](**tuned), o.runs, REPORTED)
        later = lost[:, 1:].mean(1)
        between = np.trapezoid(later, checks) / o.steps
        return Line(tuned, band(lost), band(later[:, 0]), band(between), band(later[:, -1]))

    lines = dict(zip(agents, in_parallel(line, list(agents), progress)))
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
