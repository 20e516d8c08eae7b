"""The one loop that trains every agent, compiled once for each rule. Runs are independent, and can be resumed."""

from collections.abc import Callable, Hashable
from functools import cache
from typing import Any, NamedTuple

import numpy as np

from ..arithmetic import Array
from ..compiled import CompiledLoop, is_own
from ..mdp import MDP
from .base import Code, Rule, Step
from .checked import CheckedCopy

REWARD, RETURN, LENGTH = range(3)  # What is logged of each episode.


class World(NamedTuple):
    """An MDP as the loop samples it. Each `upto` holds running totals of probabilities."""

    first: Array
    upto: Array
    successor: Array
    reward: Array
    ends: Array
    start_upto: Array
    actions: int
    gamma: float
    cut_off: int


def world(mdp: MDP, cut_off: int) -> World:
    o = mdp.outcomes
    totals = np.cumsum(o.probability)
    upto = totals - (totals - o.probability)[o.first[o.pair]]
    start_upto = np.cumsum(mdp.start[: np.flatnonzero(mdp.start)[-1] + 1])
    first, successor = np.array(o.first, np.uint32), np.array(o.successor, np.uint32)
    return World(
        first,
        upto,
        successor,
        o.reward.copy(),
        o.ends.copy(),
        start_upto,
        mdp.n_actions,
        float(mdp.gamma),
        int(cut_off),
    )


class Position(NamedTuple):
    """Where each run is. A state of −1 is between episodes, and −2 is a run that diverged."""

    random: Array
    state: Array
    t: Array
    discount: Array
    episode: Array


def beginning(runs: int, seed: Any) -> Position:
    """Run k depends only on the seed and k."""
    random = np.random.SeedSequence(seed).generate_state(runs, np.uint64)
    return Position(
        random, np.full(runs, -1, np.int64), np.zeros(runs, np.int64), np.ones(runs), np.zeros(runs, np.int64)
    )


def _uniform(state: np.uint64) -> tuple[np.uint64, float]:
    """SplitMix64. Its state is one word, so thousands of runs can pause and resume for nothing."""
    state += np.uint64(0x9E3779B97F4A7C15)
    z = (state ^ (state >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    z = (z ^ (z >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return state, float(np.int64((z ^ (z >> np.uint64(31))) >> np.uint64(11))) * 2.0**-53


def _draw(upto: Array, low: int, high: int, random: np.uint64) -> tuple[np.uint64, int]:
    """An index from `low` to `high`, by bisection."""
    if low < high:
        random, u = _uniform(random)
        while low < high:
            middle = (low + high) >> 1
            low, high = (middle + 1, high) if upto[middle] <= u else (low, middle)
    return random, low


def _loop(code: Code) -> Callable[..., None]:
    act, learn, resume = code

    def advance(
        low: int,
        high: int,
        memory: Any,
        w: World,
        at: Position,
        feedback: Array,
        until: Array,
        budget: int,
        log: Array,
    ) -> None:
        """Take runs low ≤ k < high on by `budget` steps, or until episode number until[k] would begin.

        `feedback` is [runs, S, A], or empty for each outcome's own reward. The last row of log[k] is episode
        until[k] − 1, and its first row gathers any episodes that have no row.
        """
        for k in range(max(low, 0), high):  # Each max(·, 0) spares the code for negative indices.
            random, s, t, discount, episode = at.random[k], at.state[k], at.t[k], at.discount[k], at.episode[k]
            left = budget
            resume(memory, k)
            while left and episode < until[k] and s != -2:
                if s == -1:
                    random, s = _draw(w.start_upto, 0, len(w.start_upto) - 1, random)
                    t, discount = 0, 1.0
                total, discounted, began, last = 0.0, 0.0, t, False
                while left and not last:
                    random, u = _uniform(random)
                    s = max(s, 0)
                    a = max(act(memory, k, s, u), 0)
                    first, beyond = w.first[s * w.actions + a], w.first[s * w.actions + a + 1]
                    if first == beyond:  # An action that is not available: the agent's numbers have overflowed.
                        s = -2
                        break
                    random, i = _draw(w.upto, first, beyond - 1, random)
                    i = max(i, 0)
                    f = feedback[k, s, a] if feedback.size else w.reward[i]
                    last = w.ends[i] | (t + 1 == w.cut_off)
                    learn(memory, k, Step(s, a, f, w.successor[i], w.ends[i], t, discount, episode, last))
                    total += w.reward[i]
                    discounted += discount * w.reward[i]
                    s, t, left = w.successor[i], t + 1, left - 1
                    discount = discount * w.gamma if discount > 1e-200 else 0.0  # Denormal floats are slow.
                row = max(log.shape[1] + episode - until[k], 0)
                log[k, row, REWARD] += total
                log[k, row, RETURN] += discounted
                log[k, row, LENGTH] += t - began
                if last:
                    s, episode = -1, episode + 1
            at.random[k], at.state[k], at.t[k], at.discount[k], at.episode[k] = random, s, t, discount, episode

    return advance


@cache
def _own_loop(code: Code) -> Callable[..., None]:
    return CompiledLoop(_loop(code), _nrt=False).native


_checked_loops: dict[Hashable, Callable[..., None]] = {}


def compiled_loop(code: Code, rules: tuple[Rule, ...]) -> Callable[..., None]:
    """With a rule from outside this package, every index is checked, and it is not cached on disk."""
    if all(map(is_own, rules)):
        return _own_loop(code)
    checked = CheckedCopy(_loop(code))
    return _checked_loops.setdefault(checked.key, checked.compiled)
