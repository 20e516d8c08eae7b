"""The one loop that trains every agent, compiled once for each rule. Runs are independent, and can be resumed."""

from collections.abc import Callable, Hashable
from functools import cache
from typing import NamedTuple

import numpy as np

from ..arithmetic import Array
from ..compiled import CompiledLoop, is_own
from ..mdp import MDP
from .base import Callbacks, Memory, Rule, Transition
from .bounds_checks import CheckedCopy

REWARD, RETURN, LENGTH = range(3)  # What is logged of each episode.
BETWEEN_EPISODES, DIVERGED = -1, -2  # In place of a run's state.


class Simulator(NamedTuple):
    """An MDP as the loop samples it. See `storage.Outcomes`. Each `upto` holds cumulative probabilities."""

    first: Array
    upto: Array
    successor: Array
    reward: Array
    ends: Array
    start_upto: Array
    actions: int
    gamma: float
    cut_off: int


def simulator(mdp: MDP, cut_off: int) -> Simulator:
    o = mdp.outcomes
    totals = np.cumsum(o.probability)
    upto = totals - (totals - o.probability)[o.first[o.pair]]
    start_upto = np.cumsum(mdp.start[: np.flatnonzero(mdp.start)[-1] + 1])
    # Fresh arrays of fixed types, since numba compiles again for each new type, and a read-only array is one.
    first, successor = np.array(o.first, np.uint32), np.array(o.successor, np.uint32)
    reward, ends = o.reward.copy(), o.ends.copy()
    return Simulator(first, upto, successor, reward, ends, start_upto, mdp.n_actions, float(mdp.gamma), int(cut_off))


class RunStates(NamedTuple):
    """Where each run is, so that it can go on from there. `random` is the state of its generator."""

    random: Array
    state: Array
    t: Array
    discount: Array
    episode: Array


def beginning(runs: int, seed: int | tuple[int, ...]) -> RunStates:
    """Run k depends only on the seed and k."""
    random = np.random.SeedSequence(seed).generate_state(runs, np.uint64)
    t, episode = np.zeros((2, runs), np.int64)
    return RunStates(random, np.full(runs, BETWEEN_EPISODES, np.int64), t, np.ones(runs), episode)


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


def _loop(callbacks: Callbacks) -> Callable[..., None]:
    act, learn, resume = callbacks

    def advance(
        low: int,
        high: int,
        memory: Memory,
        env: Simulator,
        at: RunStates,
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
            while left and episode < until[k] and s != DIVERGED:
                if s == BETWEEN_EPISODES:
                    random, s = _draw(env.start_upto, 0, len(env.start_upto) - 1, random)
                    t, discount = 0, 1.0
                total, discounted, began, last = 0.0, 0.0, t, False
                while left and not last:
                    random, u = _uniform(random)
                    s = max(s, 0)
                    a = max(act(memory, k, s, u), 0)
                    first, beyond = env.first[s * env.actions + a], env.first[s * env.actions + a + 1]
                    if first == beyond:  # An action that is not available: the agent's numbers have overflowed.
                        s = DIVERGED
                        break
                    random, i = _draw(env.upto, first, beyond - 1, random)
                    i = max(i, 0)
                    f = feedback[k, s, a] if feedback.size else env.reward[i]
                    last = env.ends[i] | (t + 1 == env.cut_off)
                    learn(memory, k, Transition(s, a, f, env.successor[i], env.ends[i], t, discount, episode, last))
                    total += env.reward[i]
                    discounted += discount * env.reward[i]
                    s, t, left = env.successor[i], t + 1, left - 1
                    discount = discount * env.gamma if discount > 1e-200 else 0.0  # Denormal floats are slow.
                row = max(log.shape[1] + episode - until[k], 0)
                log[k, row, REWARD] += total
                log[k, row, RETURN] += discounted
                log[k, row, LENGTH] += t - began
                if last:
                    s, episode = BETWEEN_EPISODES, episode + 1
            at.random[k], at.state[k], at.t[k], at.discount[k], at.episode[k] = random, s, t, discount, episode

    return advance


@cache
def _own_loop(callbacks: Callbacks) -> Callable[..., None]:
    """`_nrt=False` turns off numba's counting of references to arrays. It is private, and has no public counterpart.

    Without it, in numba 0.68 on a 10×10 grid, a step of T-Learning takes 2 to 2.7 times the CPU time and one of E-COACH
    about 1.1 times. Q-learning, REINFORCE and the TAMERs run as fast either way.
    """
    return CompiledLoop(_loop(callbacks), _nrt=False).native


_checked_loops: dict[Hashable, Callable[..., None]] = {}


def compiled_loop(callbacks: Callbacks, rules: tuple[Rule, ...]) -> Callable[..., None]:
    """With a rule from outside this package, every index is checked, and it is not cached on disk."""
    if all(map(is_own, rules)):
        return _own_loop(callbacks)
    checked = CheckedCopy(_loop(callbacks))
    return _checked_loops.setdefault(checked.key, checked.compiled)
