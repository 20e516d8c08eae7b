"""Training: many seeded runs of one agent on one MDP, which can be paused, inspected and given a new reward."""

from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from typing import Any, Literal, TypeVar

import numpy as np

from ..arrays import Array
from ..compiled import cores
from ..errors import InputError, Undefined
from ..feedback import Feedback, feedback_table, is_named
from ..mdp import MDP
from .base import Agent, check_count, tables
from .loop import LENGTH, RETURN, REWARD, beginning, compiled_loops, world

ENDLESS = 2**62
THREADED_STEPS = 200_000  # Runs are shared between the cores once a call may take this many steps in all.

T = TypeVar("T")


class Diverged(Undefined):
    """An agent's numbers overflowed."""


def in_threads(job: Callable[[Any], T], items: Iterable[Any]) -> Iterable[T]:
    """Results in order. The compiled loops release the interpreter's lock."""
    pool = ThreadPoolExecutor(cores())
    try:
        yield from pool.map(job, items)
    finally:
        pool.shutdown(cancel_futures=True)


class Training:
    """
    feedback   a name from FEEDBACKS, or a table [S, A]
    steps      an episode is cut off after this many. That is not an ending: Q-learning still looks ahead
    seed       a whole number or a tuple of them. Run k is the same however many runs there are
    target     the trainer's policy, for policy feedback; `solve(mdp).policy` by default
    refresh    for advantage feedback, the steps between exact evaluations of the policy, or "episode"
    judged     whose advantage that is: the "behaviour", exploration included, or the learnt "policy"
    """

    def __init__(
        self,
        agent: Agent,
        mdp: MDP,
        feedback: Feedback = "reward",
        *,
        steps: int = 1000,
        runs: int = 1,
        seed: int | tuple[int, ...] = 0,
        target: Any = None,
        refresh: int | Literal["episode"] = 1,
        judged: Literal["behaviour", "policy"] = "behaviour",
    ) -> None:
        check_count("steps", steps, 1, 10**15)
        check_count("runs", runs, 1, 10**7)
        check_count('refresh, unless it is "episode",', 1 if refresh == "episode" else refresh)
        for part in seed if isinstance(seed, tuple) else (seed,):
            check_count("the seed", part, 0, 2**128)
        if judged not in ("behaviour", "policy"):
            raise InputError(f'judged must be "behaviour" or "policy"; got {judged!r}')
        self.agent, self.feedback, self.target, self.judged = agent, feedback, target, judged
        self.steps, self.runs = steps, runs
        self.refresh = refresh if is_named(feedback, "advantage") else ENDLESS
        self._world = world(mdp.rounded, steps)
        self._given, self.mdp = mdp, mdp.rounded
        self.memory = agent.memory(self.mdp, runs, steps)
        self._advance, self._tabulate = compiled_loops(agent.code(), agent.rules)
        self._at = beginning(runs, seed)
        self._logs = [np.zeros((runs, 0, 3))]
        self._table = np.zeros((0, 0, 0))
        self._give_feedback()

    @property
    def behaviour(self) -> Array:
        """[runs, S, A]: how each run now acts, exploration included."""
        out = tables(self.runs, *self.mdp.rewards.shape)
        self._tabulate(self.memory, out)
        self._refuse_divergence(~(abs(out.sum(-1) - 1) < 1e-6).all(-1))
        return out

    @property
    def policy(self) -> Array:
        """[runs, S, A]: what each run has learnt. A greedy agent splits its chances between ties."""
        return self.agent.policy(self.memory, self.behaviour)

    @property
    def rewards(self) -> Array:
        """[runs, episodes]: the total of the MDP's own reward, whatever the feedback, in each episode of `run`."""
        return np.concatenate(self._logs, 1)[..., REWARD]

    @property
    def returns(self) -> Array:
        """The same, discounted."""
        return np.concatenate(self._logs, 1)[..., RETURN]

    @property
    def lengths(self) -> Array:
        return np.concatenate(self._logs, 1)[..., LENGTH].astype(int)

    def run(self, episodes: int) -> "Training":
        """Train each run for that many more episodes."""
        check_count("episodes", episodes)
        log, until = tables(self.runs, episodes, 3), self._at.episode + episodes
        if self.refresh == "episode":
            for e in range(episodes):
                row = np.zeros((self.runs, 1, 3))
                self._go(self._at.episode + 1, ENDLESS, row)
                log[:, e] = row[:, 0]
        while (self._at.episode < until).any():
            self._go(until, int(self.refresh), log)
        self._logs.append(log)
        self._refuse_overflow()
        return self

    def run_steps(self, count: int) -> Array:
        """Train each run for that many more steps, across episodes, and return the reward that each gathered."""
        check_count("the number of steps", count, 1, 10**15)
        if self.refresh == "episode":
            raise InputError('to train by steps, give `refresh` in steps rather than "episode"')
        log, never = np.zeros((self.runs, 1, 3)), np.full(self.runs, ENDLESS)
        for done in range(0, count, self.refresh):
            self._go(never, min(self.refresh, count - done), log)
        self._refuse_overflow()
        return log[:, 0, REWARD]

    def swap_rewards(self, rewards: Any) -> None:
        """From the next step on the MDP pays `rewards` [S, A], and the trainer's feedback follows them."""
        self._given = self._given.replace(rewards=rewards)
        self.mdp = self._given.rounded
        self._world = world(self.mdp, self.steps)
        self._give_feedback()

    def _give_feedback(self) -> None:
        if is_named(self.feedback, "advantage"):
            table = feedback_table(self.mdp, "advantage", getattr(self, self.judged))
        else:
            table = feedback_table(self._given, self.feedback, target=self.target).astype(float)
        if table.shape[:-2] not in ((), (self.runs,)):
            raise InputError(f"the feedback has shape {table.shape}, for {self.runs} runs")
        table = np.broadcast_to(table, (self.runs, *table.shape[-2:]))
        if not is_named(self.feedback, "reward"):
            self._table = table.copy()
        self.agent.told(self.memory, table)
        self._fresh = True

    def _go(self, until: Array, budget: int, log: Array) -> None:
        if self.refresh != ENDLESS and not self._fresh:
            self._give_feedback()
        self._fresh = False

        def advance(span: tuple[int, int]) -> None:
            room = np.empty(self.mdp.n_actions + 16)[8:-8]  # Padded, so that no two threads share a cache line.
            self._advance(*span, self.memory, self._world, self._at, self._table, until, budget, log, room)

        most = self.runs * min(budget, int(until[0] - self._at.episode[0]) * self.steps)
        parts = min(cores(), self.runs) if most >= THREADED_STEPS else 1
        spans = [(self.runs * i // parts, self.runs * (i + 1) // parts) for i in range(parts)]
        list(in_threads(advance, spans) if parts > 1 else map(advance, spans))
        self._refuse_divergence(self._at.state == -2)

    def _refuse_overflow(self) -> None:
        self._refuse_divergence(~(self.memory[0] < np.inf).reshape(self.runs, -1).all(1))

    def _refuse_divergence(self, lost: Array) -> None:
        if lost.any():
            k = int(lost.argmax())
            raise Diverged(f"run {k} overflowed by episode {self._at.episode[k]}: the rule diverges at this step size")


def train(agent: Agent, mdp: MDP, feedback: Feedback = "reward", *, episodes: int, **options: Any) -> Training:
    """`Training(agent, mdp, feedback, **options)` after that many episodes.

    >>> from mdpcheck.models import figure2
    >>> from mdpcheck.models.agents import QLearning
    >>> train(QLearning(alpha=1, epsilon=0.5), figure2("3/4"), episodes=100).memory.q[0, 0]
    array([11.5, 10. ])
    """
    return Training(agent, mdp, feedback, **options).run(episodes)
