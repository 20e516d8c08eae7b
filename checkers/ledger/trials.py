"""Statistical evidence that an agent converges: independent runs, each on its own random MDP.

A run succeeds if its error ends within a tolerance. The hypothesis under test is that a run fails with a chance
of at most FAILURE_RATE, and the binomial test rejects it wrongly with a chance of at most FALSE_ALARM.

Learning takes longer without bound as actions come nearer to a tie, so the MDPs are built around their answer.
With V drawn from [−2, 2], and a gap of 0 for one action of each state and from GAPS for the other,

    R(s, a) = V(s) − gap(s, a) − γ Σ P(s' | s, a) V(s')     has     Q*(s, a) = V(s) − gap(s, a).
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import islice
from math import comb
from typing import Literal, NamedTuple

import numpy as np

from ...models import MDP, Array, InputError, solve
from ...models.agents import Agent, Diverged, Training
from ...models.compiled import compiling_after
from ..claims import Claim
from ..verdicts import Verdict
from .entries import Entry, Evidence, Finding

FAILURE_RATE, FALSE_ALARM = 0.01, 1e-9  # So that a true claim passes under any seed that anyone will try.
STATES, ACTIONS, GAPS = 3, 2, (0.25, 0.5)  # Small MDPs with clear gaps, so that a run takes milliseconds.


def allowed_failures(runs: int) -> int:
    """The least k with Pr(more than k runs fail) ≤ FALSE_ALARM."""
    chances = [comb(runs, k) * FAILURE_RATE**k * (1 - FAILURE_RATE) ** (runs - k) for k in range(runs + 1)]
    return next(k for k in range(runs + 1) if sum(chances[k + 1 :]) <= FALSE_ALARM)


@dataclass(frozen=True)
class Population:
    """Each step ends the episode with the chance `ending`. Every state is as likely a start."""

    gamma: float = 0.9
    ending: float = 0.25
    discount: float | None = None  # At which the answer is planted, if not γ.
    rivals: tuple[float, ...] = (0,)  # An MDP is kept only if these discounts each give another optimal policy.
    lingers: bool = False  # Whether the worse action of each state stays there, and never ends the episode.

    def draw(self, rng: np.random.Generator, batch: int = 256) -> Iterator[tuple[MDP, Array]]:
        """Each MDP with its planted Q*."""
        shape, discount = (batch, STATES, ACTIONS), self.gamma if self.discount is None else self.discount
        while True:
            rows = (1 - self.ending) * rng.dirichlet(np.full(STATES, 0.5), shape)
            v, best = rng.uniform(-2, 2, shape[:2]), rng.integers(ACTIONS, size=shape[:2])
            worse = best[..., None] != np.arange(ACTIONS)
            q, stays = v[..., None] - rng.uniform(*GAPS, shape) * worse, worse & self.lingers
            rows = np.where(stays[..., None], np.eye(STATES)[:, None], rows)
            rewards = q - discount * np.einsum("bsat,bt->bsa", rows, v)
            mdps = MDP(rows, rewards, self.gamma, np.full(shape[:2], 1 / STATES), ends=self.ending * ~stays)
            telling = np.ones(batch, bool)
            for rival in self.rivals:
                telling &= (solve(mdps.replace(gamma=rival)).policy.argmax(-1) != best).any(-1)
            yield from ((mdps[i], q[i]) for i in np.flatnonzero(telling))

    def __str__(self) -> str:
        ends = f"end with chance {self.ending:g} at each step" if self.ending else "never end"
        ends += ", except that the worse action of each state stays there" * self.lingers
        discount = "" if self.discount is None else f" at discount {self.discount:g}"
        return (
            f"The MDPs have {STATES} states, {ACTIONS} actions and γ = {self.gamma:g}, and {ends}. Each state's best "
            f"action{discount} leads by {GAPS[0]} to {GAPS[1]}, and discount "
            f"{' or '.join(f'{rival:g}' for rival in self.rivals)} would choose another policy."
        )


class Goal(NamedTuple):
    words: str  # Completes "A run succeeds if".
    error: Callable[[Training, Array], float]  # Of a finished run, given the planted Q*.
    tolerance: float


def _chance_of_a_mistake(run: Training, q: Array) -> float:
    return run.policy[0][q < q.max(-1, keepdims=True)].max()


def values_near(name: str, answer: Callable[[Training, Array], Array]) -> Goal:
    """Within half of the least gap, so that the greedy policy is right too."""
    words = f"its Q ends within {GAPS[0] / 2} of {name}"
    return Goal(words, lambda run, q: abs(run.memory.q[0] - answer(run, q)).max(), GAPS[0] / 2)


BEST_POLICY = Goal("every state ends up giving its best action a chance of 0.9 or more", _chance_of_a_mistake, 0.1)
BEST_VALUES = values_near("Q*", lambda run, q: q)


@dataclass(frozen=True, eq=False)
class Trial(Evidence):
    agent: Agent
    goal: Goal
    steps: int
    feedback: str = "reward"  # Policy feedback has the planted policy as its target.
    population: Population = Population()
    runs: int = 100
    cut_off: int = 1_000  # Of an episode.
    refresh: int = 1  # Steps between evaluations of the advantage,
    judged: Literal["behaviour", "policy"] = "behaviour"  # and whose it is.
    switches: bool = False  # Whether it is paid the opposite reward until its last step.

    def searchable(self, entry: Entry) -> Claim:
        raise InputError(
            f"{entry.id} rests on a statistical test of training runs, so no single MDP can refute it. "
            f"Run it with: mdpcheck verify {entry.id} --seed N"
        )

    @compiling_after(0)  # Training loads the compiler anyway, and every process must round alike.
    def errors(self, rng: np.random.Generator) -> Array:
        tasks = islice(self.population.draw(rng), self.runs)
        return np.array([self._error(mdp, q, int(rng.integers(2**63))) for mdp, q in tasks])

    def _error(self, mdp: MDP, q: Array, seed: int) -> float:
        target = q == q.max(-1, keepdims=True)
        run = Training(
            self.agent,
            mdp,
            self.feedback,
            steps=self.cut_off,
            seed=seed,
            target=target,
            refresh=self.refresh,
            judged=self.judged,
        )
        try:
            if self.switches:
                run.swap_rewards(-mdp.rewards)
                run.run_steps(self.steps - 1)
                run.swap_rewards(mdp.rewards)
            run.run_steps(1 if self.switches else self.steps)
            return self.goal.error(run, q)
        except Diverged:
            return np.inf

    def check(self, entry: Entry, seed: int) -> Finding:
        successes = int(np.count_nonzero(self.errors(entry.rng(seed)) <= self.goal.tolerance))
        needed = self.runs - allowed_failures(self.runs)
        refreshed = (
            f" The advantage is recomputed every {self.refresh:,} steps." if self.feedback == "advantage" else ""
        )
        evidence = (
            f"{successes} of {self.runs} runs succeeded, and the test needs {needed}. Each takes {self.steps:,} steps "
            f"on its own random MDP, and succeeds if {self.goal.words}. {self.population}{refreshed} If a run fails "
            f"with a chance of {FAILURE_RATE:.0%} or less, the test fails less than once in {1 / FALSE_ALARM:,.0f}."
        )
        verdict = Verdict.TESTED if successes >= needed else Verdict.SUSPECTED
        return Finding(entry, verdict, f"{successes} of {self.runs} runs (needs {needed})", evidence, self.runs)
