"""Training: many seeded runs of one agent on one MDP, which can be paused, inspected and given a new reward."""

from concurrent.futures import ThreadPoolExecutor
from copy import deepcopy
from functools import partial
from typing import Any, Literal

import numpy as np

from ..arithmetic import Array
from ..compiled import cores, is_own
from ..errors import InputError, Undefined
from ..mdp import MDP
from .base import Agent, allocate, check_count
from .feedback import ArrayInput, Feedback, MaybePolicy, feedback_table, is_named
from .loop import DIVERGED, LENGTH, RETURN, REWARD, beginning, compiled_loop, simulator

ENDLESS = 2**62  # As a number of steps or episodes. It leaves room to add to it in 64 bits.
PAUSE = 4_000_000  # The loop returns after this many steps of each run, so that it can be interrupted.
THREADED_STEPS = 200_000  # A call of fewer steps, a few milliseconds of Q-learning, is not worth starting threads for.


class Diverged(Undefined):
    """An agent's numbers overflowed."""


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
        target: MaybePolicy = None,
        refresh: int | Literal["episode"] = 1,
        judged: Literal["behaviour", "policy"] = "behaviour",
    ) -> None:
        check_count("steps", steps, 1, 10**15)
        check_count("runs", runs, 1, 10**7)
        check_count('refresh, unless it is "episode",', 1 if refresh == "episode" else refresh, 1, PAUSE)
        for part in seed if isinstance(seed, tuple) else (seed,):
            check_count("the seed", part, 0, 2**128)
        if judged not in ("behaviour", "policy"):
            raise InputError(f'judged must be "behaviour" or "policy"; got {judged!r}')
        self.agent, self.feedback, self.target, self.judged = agent, deepcopy(feedback), deepcopy(target), judged
        self.steps, self.runs = steps, runs
        self.refresh = refresh if is_named(feedback, "advantage") else PAUSE
        self._simulator = simulator(mdp.rounded, steps)
        self._given, self.mdp = mdp, mdp.rounded
        self.memory = agent.memory(self.mdp, runs, steps)
        self._loop = compiled_loop(agent.callbacks(), agent.rules)
        self._at = beginning(runs, seed)
        self._logs = [np.zeros((runs, 0, 3))]
        self._table = np.zeros((0, 0, 0))  # The feedback. While it is empty, each outcome's own reward is given.
        self._give_feedback()

    @property
    def behaviour(self) -> Array:
        """[runs, S, A]: how each run now acts, exploration included."""
        return self._chances(exploring=True)

    @property
    def policy(self) -> Array:
        """[runs, S, A]: what each run has learnt. A greedy agent splits its chances between ties."""
        return self._chances(exploring=False)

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
        log, until = allocate(self.runs, episodes, 3), self._at.episode + episodes
        if self.refresh == "episode":
            for e in range(episodes):
                row = np.zeros((self.runs, 1, 3))
                self._advance_all(self._at.episode + 1, ENDLESS, row)
                log[:, e] = row[:, 0]
        while (self._at.episode < until).any():
            self._advance_all(until, int(self.refresh), log)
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
            self._advance_all(never, min(self.refresh, count - done), log)
        self._refuse_overflow()
        return log[:, 0, REWARD]

    def swap_rewards(self, rewards: ArrayInput) -> None:
        """From the next step on the MDP pays `rewards` [S, A], and the trainer's feedback follows them."""
        self._given = self._given.replace(rewards=rewards)
        self.mdp = self._given.rounded
        self._simulator = simulator(self.mdp, self.steps)
        self._give_feedback()

    def _chances(self, exploring: bool) -> Array:
        self._refuse_overflow()
        return self.agent.policy(self.memory, self.mdp, exploring)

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
        if self.agent.told(self.memory, table):  # A call with no steps lets it replan.
            self._advance((0, self.runs), self._at.episode, 0, np.zeros((0, 0, 0)))
        self._feedback_is_current = True

    def _advance(self, span: tuple[int, int], until: Array, budget: int, log: Array) -> None:
        try:
            self._loop(*span, self.memory, self._simulator, self._at, self._table, until, budget, log)
        except IndexError as error:
            rules = " or ".join(
                f"{rule.__name__} ({rule.__code__.co_filename}, line {rule.__code__.co_firstlineno})"
                for rule in self.agent.rules
                if not is_own(rule)
            )
            raise InputError(f"the rule {rules} used an index that is out of range for its array") from error

    def _advance_all(self, until: Array, budget: int, log: Array) -> None:
        if is_named(self.feedback, "advantage") and not self._feedback_is_current:
            self._give_feedback()
        self._feedback_is_current = False

        advance = partial(self._advance, until=until, budget=budget, log=log)
        most = self.runs * min(budget, int(until[0] - self._at.episode[0]) * self.steps)
        parts = min(cores(), self.runs) if most >= THREADED_STEPS else 1
        spans = [(self.runs * i // parts, self.runs * (i + 1) // parts) for i in range(parts)]
        if parts == 1:
            advance(spans[0])
        else:
            with ThreadPoolExecutor(parts) as pool:  # The loop releases the interpreter's lock.
                list(pool.map(advance, spans))
        self._refuse_divergence(self._at.state == DIVERGED)

    def _refuse_overflow(self) -> None:
        table = self.memory[0]
        table, possible = (table[:, : self.mdp.n_states], self.mdp.available) if table.ndim == 3 else (table, True)
        self._refuse_divergence((~np.isfinite(table) & possible).reshape(self.runs, -1).any(1))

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
