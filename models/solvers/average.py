"""The average reward a step, of a policy and at best, for any MDP. γ plays no part.

`limits` has the equations. The best policy is found by multichain policy iteration (Puterman, 1994, §9.2 and §10.3).
"""

from contextlib import suppress
from dataclasses import dataclass, field
from operator import attrgetter
from typing import Any

import numpy as np

from ..arithmetic import Array, Scalar, one_hot, row_sums
from ..mdp import MDP, require_mdp
from ..policies import checked_policy, in_common_type, named_actions
from ..stand_ins import accepts_stand_ins
from . import rounding
from .endless import heading_for_the_end
from .finishing import exact_policy, finish_exactly
from .limits import LongRun
from .objectives import TotalReward
from .policy_iteration import MAX_ROUNDS, Iterate, Objective, policy_iteration
from .rounding import TOLERANCE, Index

MARGIN = 8  # Float scores tie if they are within this many times their rounding error.
SWEEPS = 3  # At most, for a first policy. On dense random MDPs that one is then nearly always the best.
LEAST_SPREAD = 1e-4  # See `_may_hide_a_gain`. It is about the margin of a gain, divided by the nine digits asked of it.
RARE_STEP = 1e-4  # It takes four steps of this chance to make a gain that floats lose.

_PARTS = attrgetter("gain", "bias", "q", "stationary")


@dataclass(frozen=True, eq=False)
class AverageValues:
    """`q` and `advantage` are 0 for an action that is not available."""

    mdp: MDP = field(repr=False)
    policy: Array = field(repr=False)
    gain: Array  # [..., S]: the mean reward a step in the long run, from each state.
    bias: Array  # [..., S]: the total by which the rewards exceed the gain.
    q: Array  # r − gain + P bias
    stationary: Array  # The long-run share of steps in each state, from the start. It lacks the chance of ending.

    @property
    def objective(self) -> Scalar:
        """The gain from the start."""
        return row_sums(self.mdp.start * self.gain)[()]

    @property
    def advantage(self) -> Array:
        return (self.q - self.bias[..., None]) * self.mdp.available


@dataclass(frozen=True, eq=False)
class AverageSolution(AverageValues):
    """`policy` is deterministic. It has the best gain from every state, and the best bias of those that do.

    `q` is −∞ for an action that is not available or gives up gain, so that its maximum is the bias.
    """

    optimal: Array  # [..., S, A]: the actions that attain that maximum. Any policy of them has the best gain.

    @property
    def advantage(self) -> Array:
        keeps_gain, bias = self.q > -np.inf, self.bias[..., None]  # A rational cannot be taken from −∞.
        return np.where(keeps_gain, np.where(keeps_gain, self.q, bias) - bias, -np.inf)

    @property
    def optimal_actions(self) -> dict[str, tuple[str, ...]]:
        return named_actions(self.mdp, self.optimal)


def _undiscounted(mdp: MDP) -> MDP:
    return MDP.from_storage(mdp.storage, 0 * mdp.gamma + 1, mdp.start, mdp.available, mdp.names)


@accepts_stand_ins
def evaluate_average(mdp: MDP, policy: Any) -> AverageValues:
    """The gain, bias and stationary distribution of a policy [..., S, A] or a `Softmax`.

    >>> cycle = MDP([[[0, 1]], [[1, 0]]], [[1], [0]], gamma="1")
    >>> evaluate_average(cycle, [[1], [1]]).bias
    array([1/4, -1/4], dtype=object)
    """
    mdp = in_common_type(mdp, policy)
    table = checked_policy(endless := _undiscounted(mdp), policy)
    endless = endless.repeated(table.shape[:-2])
    with np.errstate(all="ignore"):
        run = LongRun(endless, table := np.broadcast_to(table, endless.rewards.shape).copy())
        parts, doubtful = _PARTS(run), _in_doubt(run)

    def exactly(exact: MDP, index: Index) -> tuple[Array, ...]:
        return _PARTS(evaluate_average(exact, exact_policy(exact, policy, index, table.shape)))

    finish_exactly(endless, doubtful, "the gain and the bias", exactly, *parts)
    return AverageValues(mdp, table, *parts)


@accepts_stand_ins
def solve_average(mdp: MDP) -> AverageSolution:
    """The best gain from every state, with a policy that attains it."""
    objective = AverageReward(endless := _undiscounted(require_mdp(mdp)))
    with np.errstate(all="ignore"):
        policy_iteration(objective)
        run, optimal = objective.run, objective.optimal
        gain, bias, q, stationary = _PARTS(run)
        best = AverageSolution(
            mdp, run.policy, gain, bias, np.where(objective.keeps_gain, q, -np.inf), stationary, optimal
        )
        doubtful = _in_doubt(run) | objective.in_doubt()
    parts = attrgetter("policy", "gain", "bias", "q", "stationary", "optimal")
    finish_exactly(endless, doubtful, "the best gain", lambda exact, _: parts(solve_average(exact)), *parts(best))
    return best


def _in_doubt(run: LongRun) -> Array:
    """The cases whose floats overflowed, or whose bias lacks nine digits of its largest entry and of the rewards."""
    if not run.mdp.arithmetic.rounds:
        return np.zeros(run.mdp.batch_shape, bool)
    is_sound = np.isfinite(row_sums(run.bias + run.stationary))
    if rounding.is_checked(run.mdp):
        is_sound &= (run.bias_error <= TOLERANCE * np.maximum(abs(run.bias), run.largest_reward)).any(-1)
    return np.asarray(~is_sound)


class AverageReward(Objective):
    """As γ nears 1, the discounted value is g/(1 − γ) + h + (1 − γ)·w + …, up to a factor that all policies share.

    So actions are compared by P g, those that tie by r + P h, and those that tie again by P w. Each change is an
    improvement at every γ near enough to 1, so no policy comes twice, and the last has the best gain and bias.
    """

    run: LongRun
    keeps_gain: Array
    optimal: Array

    def __init__(self, mdp: MDP) -> None:
        super().__init__(mdp)
        self._total = TotalReward(mdp)
        self.tried: set[bytes] = set()
        self.is_cycling = np.zeros(mdp.batch_shape, bool)  # Only rounding can bring a policy back.

    def begin(self, current: Iterate) -> None:
        """An exact MDP starts from the policy found in floats, so it usually needs just one exact evaluation."""
        if self.mdp.arithmetic.rounds:
            self._total.be_greedy_for_rewards(current)
            for _ in range(SWEEPS):
                if not self.sweep(current):
                    break
            if np.count_nonzero(self.mdp.ends):  # A policy that ends, but very rarely, has a bias too large for floats.
                heading, has_way = heading_for_the_end(self.mdp, np.zeros(self.mdp.start.shape, bool))
                np.copyto(current.choice, heading.reshape(shape := current.choice.shape), where=has_way.reshape(shape))
        else:
            current.choice[:] = self.mdp.available.argmax(-1)
            with suppress(OverflowError):
                current.choice[:] = policy_iteration(AverageReward(self.mdp.rounded)).choice

    def sweep(self, current: Iterate) -> bool:
        return self._total.sweep(current)

    def evaluate(self, current: Iterate) -> None:
        mdp = self.mdp
        self.tried.add(current.choice.tobytes())
        self.run = LongRun(mdp, one_hot(current.choice.reshape(mdp.start.shape), mdp.n_actions, mdp.rewards))

    def improve(self, current: Iterate, rounds: int) -> bool:
        mdp, run, chosen = self.mdp, self.run, self.run.policy > 0
        self.keeps_gain = mdp.available
        if self._gains_may_differ():
            self.keeps_gain = self._best(mdp.available, mdp.matrix.expect(run.gain), 0)
        self.optimal = best = self._best(self.keeps_gain, run.q, 1)
        if not np.count_nonzero(best != chosen):
            return False
        if not (chosen & ~best).any():
            best = self._best(best, mdp.matrix.expect(run.deviation(-run.bias)), 2)
        changes = (chosen & ~best).any(-1)
        if not changes.any():
            return False
        choice = np.where(changes, best.argmax(-1), chosen.argmax(-1)).astype(current.choice.dtype)
        if choice.tobytes() in self.tried or (rounds == MAX_ROUNDS and mdp.arithmetic.rounds):
            self.is_cycling = np.asarray(changes.any(-1))
            return False
        current.choice[:] = choice.reshape(current.choice.shape)
        return True

    def _gains_may_differ(self) -> bool:
        """If not, every action leads to the same gain."""
        return not self.run.is_unichain or bool(np.count_nonzero(self.mdp.ends))

    def _margin(self, level: int) -> Array:
        """[..., 1, 1]: how near float scores tie, for g, h and w in turn. Each is summed from the one before."""
        run = self.run
        if not level:
            return MARGIN * rounding.relative_error(self.mdp) * run.largest_reward[..., None]
        return MARGIN * (run.bias_error if level == 1 else run.bias_error * run.longest)[..., None]

    def _best(self, among: Array, scores: Array, level: int) -> Array:
        """[..., S, A]: the actions with the best score. Where floats have failed, all of them."""
        top = np.where(among, scores, -np.inf).max(-1, keepdims=True)
        return among & ~(scores < (top - self._margin(level) if self.mdp.arithmetic.rounds else top))

    def in_doubt(self) -> Array:
        """The cases in which an action that ties in floats might be better by more than nine digits allow."""
        mdp, run, doubtful = self.mdp, self.run, self.is_cycling.copy()
        has_rivals = self._gains_may_differ() or np.count_nonzero(self.optimal != run.policy)
        if has_rivals and rounding.is_checked(mdp):
            is_coarse = self._margin(1) > TOLERANCE * run.largest_reward[..., None]
            doubtful |= (is_coarse & self.optimal & (run.policy == 0)).any((-2, -1))
            rivals = self.keeps_gain & (run.policy == 0)
            if mdp.storage.transition_count <= rounding.SMALL_MODEL:
                tied = rivals & (self.optimal | self._gains_may_differ())
                doubtful |= tied.any((-2, -1)) & _has_a_rare_step(mdp)
            for index in rounding.each_case(rivals.any((-2, -1)) & self._has_several_gains() & ~doubtful):
                one = rounding.select(mdp, index)
                doubtful[index] = _may_hide_a_gain(one, run.gain[index], rivals[index], self._margin(0)[index].item())
        return doubtful

    def _has_several_gains(self) -> Array:
        gain, may_end = self.run.gain, self.mdp.ends.any((-2, -1))
        spread = np.maximum(np.ptp(gain, -1), abs(gain).max(-1) * may_end)
        return spread > self._margin(0)[..., 0, 0]


def _has_a_rare_step(mdp: MDP) -> Array:
    """Then gains that tie in floats may differ, and the policy with the larger one can have quite another bias."""
    chances = np.concatenate([mdp.transitions, mdp.ends[..., None]], -1)
    return np.asarray(((chances > 0) & (chances < RARE_STEP)).any((-3, -2, -1)))


def _may_hide_a_gain(mdp: MDP, gain: Array, rivals: Array, margin: float) -> bool:
    """Whether one of these actions, which tie for P g, changes the gain too seldom for floats to see it.

    A chance of 1e-17 of reaching a better class is as good as a sure one, if it can be tried for ever. An action whose
    changes of gain have a large variance cannot be repeated that often, since the gain is bounded.
    """
    o = mdp.outcomes
    change = np.where(o.ends, 0, gain[np.where(o.ends, 0, o.successor)]) - gain[o.pair // mdp.n_actions]
    variance = np.bincount(o.pair, o.probability * change**2, rivals.size)
    moves = np.bincount(o.pair, abs(change) > margin, rivals.size) > 0
    return bool((rivals.ravel() & moves & (variance < LEAST_SPREAD * mdp.storage.largest_reward**2)).any())
