"""Optimal and worst values, by policy iteration, or backward induction over a horizon.

An action is changed only for one that is strictly better. That ends the iteration among ties, and at γ = 1
it keeps the policy away from tied actions that loop for ever. An exact MDP starts from the policy found in
floats, so it usually needs one exact solve, and that solve checks the Bellman inequalities.
"""

import math
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property
from itertools import count
from typing import Any

import numpy as np

from .arrays import Array, Number, frozen, zeros
from .compiled import kernel
from .display import Displayed
from .errors import InputError, Undefined
from .mdp import MDP, default_names, require_mdp
from .outcomes import collect
from .primitives import backup, evaluate_into, is_small
from .undiscounted import safe_actions
from .validation import Names, summarise
from .values import checked_horizon, mean_over_start, stopped_where_settled

TIE = 1e-12  # Float values this near, relative to their size, count as tied.
PATIENCE = 100  # After this many rounds, rounding is choosing between ties, and TIE grows up to 1000-fold.
MAX_ROUNDS = 10_000


@dataclass(frozen=True, eq=False)
class Solution(Displayed):
    """`policy` is deterministic and attains `v`; over a horizon it is the first step's.

    `q` is ∓∞ for an action that is not available.
    """

    mdp: MDP = field(repr=False)
    v: Array
    q: Array
    policy: Array

    @cached_property
    def optimal(self) -> Array:
        """[..., S, A]: every tied best action."""
        v, rewards = self.v[..., None], self.mdp.rewards
        if self.mdp.is_exact:
            return self.q == v
        gain, loss = (x.max((-2, -1), keepdims=True) for x in (rewards, -rewards))
        return abs(self.q - v) <= TIE * _scale(v, gain, loss)

    @property
    def objective(self) -> Number:
        return mean_over_start(self.mdp, self.v)

    @property
    def optimal_actions(self) -> dict[str, tuple[str, ...]]:
        """By name, for one MDP."""
        if self.mdp.batch_shape:
            raise InputError("optimal_actions is for one MDP. For a batch, read the array `optimal`")
        actions = self.mdp.actions
        return {s: tuple(actions[a] for a in np.flatnonzero(row)) for s, row in zip(self.mdp.states, self.optimal)}


def solve(mdp: MDP, horizon: int | None = None) -> Solution:
    """The best values. At γ = 1, the best among policies whose total reward is defined.

    >>> from mdpcheck.models import figure2
    >>> solve(figure2("3/5")).optimal_actions["s0"]
    ('left', 'right')
    """
    if require_mdp(mdp).is_sparse and mdp.n_actions > 16 and mdp.n_actions > 2 * mdp.available.sum(-1).max():
        return _solve_by_slot(mdp, horizon)
    iteration = _Iteration(mdp)
    with np.errstate(over="ignore", invalid="ignore"):
        if horizon is None:
            iteration.converge()
        else:
            iteration.step_back(checked_horizon(horizon))
        if not (mdp.is_exact or math.isfinite(iteration.v.sum())):
            raise Undefined("the values are too large for floats: solve it exactly, or scale the rewards down")
    shape = mdp.rewards.shape
    q = iteration.q.reshape(shape)
    if np.count_nonzero(mdp.available) < q.size:
        q[~mdp.available] = -np.inf
    return Solution(mdp, iteration.v.reshape(shape[:-1]), q, iteration.policy.reshape(shape))


def _solve_by_slot(mdp: MDP, horizon: int | None) -> Solution:
    """Where each state names its own actions, most of [S, A] is empty. Solve with them numbered within each state."""
    offered = mdp.available.sum(-1)
    slots = np.arange(offered.max()) < offered[:, None]
    pair = np.flatnonzero(slots)[np.searchsorted(np.flatnonzero(mdp.available), mdp.outcomes.pair)]
    names = Names(mdp.states, default_names("a", slots.shape[1]))
    fields = summarise(collect(slots.size, pair, *mdp.outcomes[2:]), slots, names) | names._asdict()
    best = solve(MDP.unchecked(**fields, gamma=mdp.gamma, start=mdp.start, terminals=mdp.terminals), horizon)
    q, policy = np.full(mdp.rewards.shape, -np.inf, mdp.rewards.dtype), zeros(mdp.rewards.shape, mdp.rewards)
    q[mdp.available], policy[mdp.available] = best.q[slots], best.policy[slots]
    return Solution(mdp, best.v, q, policy)


def worst(mdp: MDP, horizon: int | None = None) -> Solution:
    """The worst values, V^min, and the actions that attain them."""
    best = solve(mdp.replace(rewards=-mdp.rewards), horizon)
    return Solution(mdp, 0 - best.v, 0 - best.q, best.policy)


class _Iteration:
    """A deterministic policy for each MDP of a batch, with its values. `active` marks those that just changed."""

    def __init__(self, mdp: MDP) -> None:
        self.mdp = mdp
        self.rewards = mdp.rewards.reshape(-1, *mdp.rewards.shape[-2:])
        shape, dtype = self.rewards.shape, self.rewards.dtype
        self.available = mdp.available.reshape(shape)
        self.v, self.q = np.empty(shape[:2], dtype), np.empty(shape, dtype)
        self.policy, self.choice = zeros(shape, self.rewards), np.full(shape[:2], -1, np.int32)
        self.active = np.ones(shape[0], bool)
        self._q_to_read = frozen(self.q.view())  # Read-only like the rewards, so one compiled loop takes either.

    def improve(self, tolerance: float = TIE, first: bool = False) -> bool:
        q = self.rewards if first else self._q_to_read
        arrays = q, self.rewards, self.available, self.policy, self.choice, self.v, self.active
        _improve.over_batch(*arrays, 0 if self.mdp.is_exact else tolerance)
        return bool(np.count_nonzero(self.active))

    def sweep(self) -> bool:
        """One step of value iteration."""
        self.q[:] = backup(self.mdp, self.v.reshape(self.mdp.start.shape)).reshape(self.q.shape)
        self.active[:] = True
        return self.improve()

    def step_back(self, horizon: int) -> None:
        self.q[:] = self.rewards
        self.improve()
        for _ in range(horizon - 1):
            self.sweep()

    def look_ahead(self) -> None:
        """In a large float MDP a sweep costs far less than a solve, so sweep while the policy keeps changing."""
        mdp = self.mdp
        if not (is_small(mdp) or mdp.is_exact):
            for _ in range(mdp.n_states if mdp.is_sparse else mdp.n_states // 8):
                if not self.sweep():
                    break
            self.active[:] = True

    def adopt(self, choice: Array) -> None:
        self.choice[:] = choice.reshape(self.v.shape)
        self.policy.reshape(choice.size, -1)[np.arange(choice.size), choice.ravel()] = self.policy.flat[0] + 1

    def begin(self) -> None:
        mdp = self.mdp
        if mdp.gamma == 1:
            return self.adopt(safe_actions(mdp))
        if mdp.is_exact:
            with suppress(Undefined, OverflowError), np.errstate(all="ignore"):  # Then go on without a guess.
                return self.adopt(solve(mdp.rounded).policy.argmax(-1))
        self.improve(first=True)
        self.look_ahead()

    def converge(self) -> None:
        mdp = self.mdp
        no_visits: Any = np.empty((len(self.v), 0), self.v.dtype)
        self.begin()
        for rounds in count():
            policy = self.policy
            if mdp.gamma == 1:
                policy = stopped_where_settled(mdp, policy.reshape(mdp.rewards.shape)).reshape(policy.shape)
            evaluate_into(mdp, policy, self.active, self.v, self.q, no_visits)
            if not self.improve(TIE if rounds < PATIENCE else TIE * 2 ** min(rounds - PATIENCE, 10)):
                return
            if rounds == MAX_ROUNDS:
                raise Undefined("policy iteration does not settle in floats at this γ: solve it exactly")
            self.look_ahead()


def _scale(value: Any, gain: Any, loss: Any) -> Any:
    """What a value's rounding error is relative to, given the largest reward and the largest loss.

    Only rewards of both signs can cancel. Otherwise a tiny value is as accurate as a large one.
    """
    return abs(value) + np.maximum(np.minimum(gain, loss), 0.0)


@kernel
def _improve(
    q: Array, rewards: Array, available: Array, policy: Array, choice: Array, v: Array, active: Array, tolerance: float
) -> None:
    """Set v = max q, and move to the best action unless the `choice` so far (−1 for none) ties with it."""
    cases, states, actions = q.shape
    for b in range(cases):
        if not active[b]:
            continue
        active[b] = measured = False
        gain = loss = 0.0
        for s in range(states):
            top = -np.inf
            for a in range(actions):
                if available[b, s, a]:
                    top = max(top, q[b, s, a])
            best, before = 0, True  # Counting, since a branch here could not be predicted.
            for a in range(actions - 1):
                before &= not (available[b, s, a] & (q[b, s, a] == top))
                best += before
            v[b, s], old = top, choice[b, s]
            if old >= 0:
                if old == best or not top > q[b, s, old]:
                    continue
                if tolerance:
                    if not measured:
                        gain, loss, measured = rewards[b].max(), -rewards[b].min(), True
                    if not top - q[b, s, old] > tolerance * _scale(top, gain, loss):
                        continue
                policy[b, s, old] -= 1
            policy[b, s, best] += 1
            choice[b, s], active[b] = best, True
