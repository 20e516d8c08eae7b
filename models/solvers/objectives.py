"""The discounted return, and at γ = 1 the total reward, as policy iteration maximises them.

An action is changed only for one that is better by more than rounding. That ends the iteration among ties, and at
γ = 1 it keeps the policy away from tied actions that loop for ever.
"""

from contextlib import suppress
from functools import cached_property

import numpy as np

from ..arithmetic import Array, one_hot
from ..arithmetic.protocol import Evaluation
from ..compiled import compiled
from ..errors import Undefined
from ..mdp import MDP
from . import rounding
from .bellman import Recursion, policy_values, stopped_where_settled
from .endless import heading_for, safe_actions
from .policy_iteration import Iterate, Objective, policy_iteration

SWEEPS_BEFORE_LEAP = 32  # And each power of two after that. A leap along a corridor costs a few hundred sweeps.
NARROW = 4  # A front is narrow if it is this many times shorter than the side of a square grid.


def objective_of(mdp: MDP, first_choice: Array | None = None) -> "DiscountedReturn":
    return (TotalReward if mdp.gamma == 1 else DiscountedReturn)(mdp, first_choice)


class DiscountedReturn(Objective):
    """E[Σ γ^t r_t]"""

    patience = 10  # Rounds. After them rounding may be what keeps changing the policy, so true sizes are computed.

    def __init__(self, mdp: MDP, first_choice: Array | None = None) -> None:
        super().__init__(mdp)
        self.first_choice = first_choice
        self.tolerance = rounding.tie_tolerance(mdp) if mdp.arithmetic.rounds else 0
        self.available = mdp.available.reshape(-1, *mdp.available.shape[-2:])
        self.no_visits = np.empty((len(self.available), 0), mdp.rewards.dtype)
        self.sizes: Array | None = None  # Of q, if they are not simply |q|.

    def begin(self, current: Iterate) -> None:
        choice = self.guess() if self.first_choice is None else self.first_choice
        if choice is None:
            self.be_greedy_for_rewards(current)
            self._look_ahead(current)
        else:
            current.choice[:] = choice.reshape(current.v.shape)
            rows = current.policy.reshape(choice.size, -1)
            rows[np.arange(choice.size), choice.ravel()] = rows.flat[0] + 1

    def be_greedy_for_rewards(self, current: Iterate) -> None:
        """The first sweep, which needs no product."""
        current.q[:] = self.mdp.rewards.reshape(current.q.shape)
        self._take_greedy_policy(current)

    def guess(self) -> Array | None:
        """An exact MDP starts from the policy found in floats, so it usually needs just one exact evaluation."""
        if self.mdp.is_exact:
            with suppress(Undefined, OverflowError):
                return policy_iteration(objective_of(self.mdp.rounded)).choice
        return None

    def evaluate(self, current: Iterate) -> None:
        mdp, out = self.mdp, Evaluation(current.v, current.q, self.no_visits, current.active)
        mdp.matrix.evaluate(mdp.gamma, mdp.rewards, mdp.start, current.policy, out)

    def improve(self, current: Iterate, rounds: int) -> bool:
        mdp = self.mdp
        if rounds >= self.patience and self.tolerance and rounding.can_cancel(mdp):
            sizes = rounding.sizes_of(mdp, current.policy.reshape(mdp.rewards.shape), current.q)
            self.sizes = sizes.reshape(current.q.shape)
        changed = self._take_greedy_policy(current)
        if changed:
            self._look_ahead(current, rounds)
        return changed

    def sweep(self, current: Iterate) -> bool:
        current.q[:] = self._backups.step(current.v.reshape(self.mdp.start.shape)).reshape(current.q.shape)
        current.active[:] = True
        return self._take_greedy_policy(current)

    def conclude_sweeps(self, current: Iterate) -> None:
        current.v[:], current.q[:] = self._backups.unscaled(current.v), self._backups.unscaled(current.q)

    @cached_property
    def _backups(self) -> Recursion:
        return Recursion(self.mdp, self.mdp.rewards, self.mdp.matrix.backup)

    def _look_ahead(self, current: Iterate, rounds: int = 0) -> None:
        """Where a sweep costs far less than an evaluation, sweep while the policy keeps changing.

        Many `rounds` mean that it changes slowly, so one more sweep with no change is waited out for each of them.
        """
        if sweeps := self.mdp.matrix.cheap_sweeps:
            idle = 0
            for done in range(1, sweeps + 1):
                may_leap = done >= SWEEPS_BEFORE_LEAP and done.bit_count() == 1 and not self.mdp.batch_shape
                before = current.choice.copy() if may_leap else None
                idle = 0 if self.sweep(current) else idle + 1
                if idle > rounds:
                    break
                if may_leap and not idle:
                    self._leap(current, (current.choice != before)[0])
            current.active[:] = True

    def _leap(self, current: Iterate, front: Array) -> None:
        """A sweep carries news one step, so along a corridor it changes only a narrow `front` of states.

        Try at once the policy in which every state that is worse off than the front heads for it. To follow the
        better of two policies in each state is at least as good as either.
        """
        mdp, choice = self.mdp, current.choice[0]
        if (NARROW * np.count_nonzero(front)) ** 2 > mdp.n_states:
            return

        def values(choice: Array) -> Array:
            return policy_values(mdp, one_hot(choice, mdp.n_actions, mdp.rewards), mdp.rewards, None)[0]

        with suppress(Undefined):
            margin = self.tolerance * abs(own := values(choice))
            heading, has_way = heading_for(mdp, ahead := own >= own[front].max())
            heading = np.where(has_way & ~ahead, heading, choice)
            better = np.where(values(heading) > own + margin, heading, choice)
            if ((v := values(better)) >= own - margin).all():  # Rounding may have closed a loop.
                current.choice[0], current.v[0] = better, v
                current.policy[0] = one_hot(better, mdp.n_actions, mdp.rewards)

    def _take_greedy_policy(self, current: Iterate) -> bool:
        choice, policy, v, q, active = current
        sizes = q if self.sizes is None else self.sizes
        return _take_best_actions.over_batch(q, sizes, self.available, policy, choice, v, active, self.tolerance)


class TotalReward(DiscountedReturn):
    """E[Σ r_t], among the policies for which it is defined (Puterman, 1994, chapter 7)."""

    patience = 0  # Here a change that is only rounding could close a loop.

    def guess(self) -> Array:
        return safe_actions(self.mdp)

    def evaluate(self, current: Iterate) -> None:
        stopped = stopped_where_settled(self.mdp, current.policy.reshape(self.mdp.rewards.shape), self.mdp.rewards)
        super().evaluate(current._replace(policy=stopped.reshape(current.policy.shape)))


@compiled
def _take_best_actions(
    q: Array, sizes: Array, available: Array, policy: Array, choice: Array, v: Array, active: Array, tolerance: float
) -> bool:
    """Set v = max q, and move to the best action unless the `choice` so far ties with it. Say whether any moved."""
    (cases, states, actions), moved = q.shape, False
    for b in range(cases):
        if not active[b]:
            continue
        active[b] = False
        for s in range(states):
            top = -np.inf
            for a in range(actions):
                if available[b, s, a]:
                    top = max(top, q[b, s, a])
            best, before = 0, True  # Counting, since a branch here could not be predicted.
            for a in range(actions - 1):
                before &= not (bool(available[b, s, a]) & bool(q[b, s, a] == top))
                best += before
            v[b, s], old = top, choice[b, s]
            if old >= 0:
                if old == best or not top > q[b, s, old]:
                    continue
                if tolerance:
                    size = max(abs(top), abs(sizes[b, s, best]), abs(sizes[b, s, old]))
                    if not top - q[b, s, old] > tolerance * size:
                        continue
                policy[b, s, old] -= 1
            policy[b, s, best] += 1
            choice[b, s], active[b], moved = best, True, True
    return moved
