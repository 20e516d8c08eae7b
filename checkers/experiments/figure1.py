"""E-COACH's Figure 1: learning curves on a grid, and which statements of its caption they bear out."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from functools import partial
from itertools import product
from typing import NamedTuple

import numpy as np

from ...models import MDP, Array, InputError, evaluate, solve, uniform
from ...models.agents import Agent, Coach, ECoach, QLearning, Tamer, Training, grid, train
from ...models.agents.base import ranged
from ...models.agents.feedback import FEEDBACKS, feedback_mdp
from ...models.arithmetic import Scalar
from .common import CONFIDENCE, Band, Progress, ResultParts, Settings, band, in_parallel
from .tuning import REPORTED, TUNING, in_words, listed, tune

TITLE = "E-COACH, Figure 1: four agents on a grid, under each feedback"
QUICK = {"size": 4, "episodes": 30, "steps": 60, "runs": 4, "tuning_runs": 1}

TASKS = {"terminal": "With a terminal goal", "continuing": "As a continuing task"}
FEEDBACK_NAMES = {"reward": "reward", "policy": "policy 0/1", "policy-shifted": "policy 0/−1", "advantage": "advantage"}
# What tuning tries. Every agent gets the same number of tries, nine.
SOFTMAX_SETTINGS = {"alpha": (0.001, 0.003, 0.01, 0.03, 0.1, 0.3, 1, 3, 10)}
TABLE_SETTINGS = {"alpha": (0.1, 0.3, 1), "epsilon": (0.03, 0.1, 0.3)}
BAR = 0.8  # The share of the optimum that counts as maximising.
LATE = 5  # An agent is judged on the last fifth of its episodes.

# The caption's statements: the words, the agent, the feedbacks, and whether it is said to reach the bar.
CAPTION = (
    ("E-COACH maximises reward under all three feedbacks", "E-COACH", ("reward", "policy", "advantage"), True),
    ("Q-learning maximises reward under all three feedbacks", "Q-learning", ("reward", "policy", "advantage"), True),
    ("TAMER falters under reward feedback", "TAMER", ("reward",), False),
    ("TAMER has difficulty with advantage feedback", "TAMER", ("advantage",), False),
)


@dataclass(frozen=True)
class Options(Settings):
    size: int = ranged(10, 2, 30)
    gamma: float = ranged(0.99, 0.5, 0.9999)
    slip: float = ranged(0.0, 0, 0.9)
    episodes: int = ranged(150, 1, 100_000)
    steps: int = ranged(1000, 2, 100_000)
    runs: int = ranged(10, 2, 1000)
    tuning_runs: int = ranged(4, 1, 1000)
    lam: float = ranged(0.9, 0, 1)
    refresh: int = ranged(0, 0, 100_000)  # Steps between evaluations for advantage feedback; 0 is each episode.
    frozen: bool = False
    undiscounted: bool = False


class Task(NamedTuple):
    mdp: MDP
    target: Array
    measured: MDP  # With the discount of the plotted quantity.
    optimum: float

    def share(self, policy: Array, steps: int) -> Scalar:
        return evaluate(self.measured, policy, steps).objective / self.optimum


class Cell(NamedTuple):
    tuned: Mapping[str, float]
    curve: Band
    late: Band
    learnt: Band  # The exact value of the last policy, without exploration.


def _task(name: str, o: Options) -> Task:
    mdp = grid(o.size, o.gamma, terminal=name == "terminal", slip=o.slip)
    measured = mdp.replace(gamma=1) if o.undiscounted else mdp
    return Task(mdp, solve(mdp).policy, measured, solve(measured, o.steps).objective)


def perform(o: Options, seed: int, progress: Progress) -> ResultParts:
    if o.steps < 2 * (o.size - 1):
        raise InputError(f"the goal is {2 * (o.size - 1)} steps away, and an episode has only {o.steps} steps")
    tasks = {name: _task(name, o) for name in TASKS}
    agents: dict[str, Callable[..., Agent]] = {
        "E-COACH": partial(ECoach, frozen=o.frozen),
        "COACH": partial(Coach, frozen=o.frozen, lam=o.lam),
        "TAMER": Tamer,
        "Q-learning": QLearning,
    }
    late = slice(-max(1, o.episodes // LATE), None)

    def cell(key: tuple[str, str, str]) -> Cell:
        task, feedback, make = tasks[key[0]], key[1], agents[key[2]]

        def shares(agent: Agent, runs: int, purpose: int) -> tuple[Array, Training]:
            after = train(
                agent, task.mdp, feedback, episodes=o.episodes, steps=o.steps, runs=runs, seed=(seed, purpose),
                target=task.target, refresh=o.refresh or "episode",
            )  # fmt: skip
            return (after.rewards if o.undiscounted else after.returns) / task.optimum, after

        tried = TABLE_SETTINGS if make in (Tamer, QLearning) else SOFTMAX_SETTINGS
        tuned = tune(make, tried, lambda agent: shares(agent, o.tuning_runs, TUNING)[0][:, late].mean())
        reported, after = shares(make(**tuned), o.runs, REPORTED)
        return Cell(tuned, band(reported), band(reported[:, late].mean(1)), band(task.share(after.policy, o.steps)))

    keys = list(product(TASKS, FEEDBACKS, agents))
    cells = dict(zip(keys, in_parallel(cell, keys, progress)))
    chance = {name: task.share(uniform(task.mdp), o.steps) for name, task in tasks.items()}
    summary = [
        {"task": task, "feedback": FEEDBACK_NAMES[feedback]}
        | {agent: f"{(x := cells[task, feedback, agent]).late:.0%} ({in_words(x.tuned)})" for agent in agents}
        for task, feedback in product(TASKS, FEEDBACKS)
    ]
    data = {
        "episode": np.arange(1, o.episodes + 1),
        "quantity": "total reward" if o.undiscounted else "discounted return",
        "optimum": {name: task.optimum for name, task in tasks.items()},
        "uniform_policy": chance,
        "curves": [
            {"task": task, "feedback": FEEDBACK_NAMES[feedback], "agent": agent, **x._asdict()}
            for (task, feedback, agent), x in cells.items()
        ],
    }
    findings = [*caption_findings({key: x.late for key, x in cells.items()}), *_coding_findings(tasks, cells, o)]
    return _method(o, str(data["quantity"]), chance), findings, summary, data


def caption_findings(late: Mapping[tuple[str, str, str], Band]) -> Iterator[str]:
    """A statement reproduces if every interval is on its side of the bar, and fails if one is on the other."""
    for (words, agent, feedbacks, reaches), (task, setting) in product(CAPTION, TASKS.items()):
        bands = {feedback: late[task, feedback, agent] for feedback in feedbacks}
        above, below = [x.low >= BAR for x in bands.values()], [x.high < BAR for x in bands.values()]
        agrees, disagrees = (above, below) if reaches else (below, above)
        verdict = "reproduces" if all(agrees) else "does not reproduce" if any(disagrees) else "is not settled"
        figures = ", ".join(f"{FEEDBACK_NAMES[feedback]} {x:.0%}" for feedback, x in bands.items())
        yield f"{setting}, “{words}” {verdict}: {figures}."


def _coding_findings(
    tasks: Mapping[str, Task], cells: Mapping[tuple[str, str, str], Cell], o: Options
) -> Iterator[str]:
    for name, task in tasks.items():
        best = [
            task.share(solve(feedback_mdp(task.mdp, coding, target=task.target)).policy, o.steps)
            for coding in ("policy", "policy-shifted")
        ]
        yield (
            f"{TASKS[name]}, the policy that maximises 0/1 feedback earns {best[0]:.0%} of the optimum, and the one "
            f"that maximises 0/−1 feedback earns {best[1]:.0%}. Without exploration, Q-learning's last policy earns "
            f"{cells[name, 'policy', 'Q-learning'].learnt:.0%} under 0/1 and "
            f"{cells[name, 'policy-shifted', 'Q-learning'].learnt:.0%} under 0/−1."
        )
    pairs = [(cells[(*key, "COACH")].late, cells[(*key, "E-COACH")].late) for key in product(TASKS, FEEDBACKS)]
    yield (
        f"Of the {len(pairs)} panels, COACH's interval is wholly above E-COACH's in "
        f"{sum(coach.low > ecoach.high for coach, ecoach in pairs)}, and wholly below it in "
        f"{sum(coach.high < ecoach.low for coach, ecoach in pairs)}."
    )


def _method(o: Options, quantity: str, chance: Mapping[str, float]) -> list[str]:
    alphas, (table_alphas, epsilons) = SOFTMAX_SETTINGS["alpha"], TABLE_SETTINGS.values()
    refresh = f"every {o.refresh} steps" if o.refresh else "at the start of each episode"
    return [
        f"The grid is {o.size}×{o.size} with no walls, from one corner to the opposite one. Landing on the goal pays 1 "
        "and other steps pay 0. The goal either ends the episode, or can be stayed on.",
        f"A curve is the {quantity} of each episode, exploration included, as a share of the optimum. A uniform policy "
        f"earns {chance['terminal']:.0%} with the terminal goal and {chance['continuing']:.0%} without.",
        f"E-COACH and COACH learn a tabular softmax from θ = 0, {'once an episode' if o.frozen else 'at every step'}. "
        "TAMER and Q-learning are ε-greedy on a table of zeros, and break ties at random. Step sizes are constant.",
        "The trainer's target is one optimal policy. Advantage feedback is the exact advantage of the agent's "
        f"behaviour, evaluated {refresh}.",
        f"In every panel each agent tries {len(alphas)} settings for {o.tuning_runs} runs each, and the best "
        f"is run on fresh seeds: α in {listed(alphas)} for a softmax; α in {listed(table_alphas)} and ε in "
        f"{listed(epsilons)} for a table.",
        f"Tuning and the figures use the last fifth of the episodes. To maximise is to reach {BAR:.0%} of the optimum, "
        f"and ± is a {CONFIDENCE:.0%} interval over runs.",
    ]
