"""The value of a policy, for ever or over a horizon, with its advantage, its visitation and the objective."""

import math
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np

from ..arithmetic import Array, Scalar, row_sums
from ..mdp import MDP
from ..policies import Softmax, checked_policy, in_common_type
from ..storage import frozen
from . import finishing, rounding
from .bellman import policy_values, visitation
from .finishing import exact_policy, finish_exactly
from .rounding import Index


@dataclass(frozen=True, eq=False)
class Values:
    """`q` and `advantage` are 0 for an action that is not available."""

    mdp: MDP = field(repr=False)
    policy: Array = field(repr=False)
    v: Array
    q: Array
    horizon: int | None = None
    _softmax: Softmax | None = field(default=None, repr=False)  # Kept where its floats may not be precise enough.

    @property
    def objective(self) -> Scalar:
        """ρ = Σ_s start(s) v(s)"""
        return finishing.mean_over_start(self.mdp, self.v, lambda *case: self._exactly(*case).objective)

    @property
    def advantage(self) -> Array:
        """q − v"""
        mdp, advantage = self.mdp, (self.q - self.v[..., None]) * self.mdp.available
        if not rounding.is_checked(mdp):
            return advantage
        largest = np.full(1, 2 * mdp.storage.largest_reward * rounding.most_steps(mdp.gamma, self.horizon))
        if not rounding.is_accurate(mdp, advantage, largest, None).all():
            of_v, of_q = _sizes(mdp, self.policy, self.q, self.horizon)
            doubtful = ~rounding.is_accurate(mdp, advantage, of_v + of_q, None)
            finish_exactly(mdp, doubtful, lambda *case: self._exactly(*case).advantage, advantage, "the advantages")
        return advantage

    @cached_property
    def visitation(self) -> Array:
        """d(s) = Σ_t γ^t Pr(s_t = s), unnormalised."""
        with np.errstate(all="ignore"):
            d = visitation(self.mdp, self.policy, self.horizon)
        if self.mdp.arithmetic.rounds and not math.isfinite(d.sum()):
            doubtful = np.asarray(~np.isfinite(d).all(-1))
            finish_exactly(self.mdp, doubtful, lambda *case: self._exactly(*case).visitation, d, "the visitation")
        return d

    def _exactly(self, exact: MDP, index: Index) -> "Values":
        """One case of the batch, on its exact MDP."""
        return evaluate(exact, exact_policy(exact, self._softmax or self.policy, index, self.q.shape), self.horizon)


def evaluate(mdp: MDP, policy: Any, horizon: int | None = None) -> Values:
    """The values of a policy [..., S, A] or a `Softmax`; with a horizon, over that many steps.

    >>> from mdpcheck.models import figure2
    >>> evaluate(figure2("1/2"), [["1/2", "1/2"], [1, 0], [1, 0]]).objective
    19/2
    """
    mdp = in_common_type(mdp, policy)
    table = checked_policy(mdp, policy).copy()
    with np.errstate(all="ignore"):
        v, q = policy_values(mdp, table, mdp.rewards, horizon)
        values = Values(mdp, frozen(table), v, q, horizon)
        if rounding.stands_unchecked(mdp, v):
            return values
        doubtful = _in_doubt(values)
    if np.count_nonzero(doubtful):
        values = replace(values, _softmax=replace(policy) if isinstance(policy, Softmax) else None)
        for index, exact in finishing.exact_results(mdp, doubtful, values._exactly, "the values"):
            v[index], q[index] = finishing.to_floats(exact.v), finishing.to_floats(exact.q)
    return values


def _in_doubt(values: Values) -> Array:
    v, q, horizon = values.v, values.q, values.horizon
    doubtful = rounding.needs_a_closer_look(values.mdp, v, q, horizon)
    if np.count_nonzero(doubtful):
        part, policy = rounding.select(values.mdp, doubtful), np.broadcast_to(values.policy, q.shape)[doubtful]
        both = np.concatenate([v[doubtful][..., None], q[doubtful]], -1)
        sizes = np.concatenate(_sizes(part, policy, q[doubtful], horizon), -1)
        doubtful[doubtful.copy()] = ~rounding.is_accurate(part, both, sizes, horizon)
    return doubtful


def _sizes(mdp: MDP, policy: Array, q: Array, horizon: int | None) -> tuple[Array, Array]:
    """Of v, as [..., S, 1], and of q."""
    with np.errstate(all="ignore"):
        sizes = (
            policy_values(mdp, policy.copy(), mdp.storage.reward_sizes, horizon)[1]
            if rounding.can_cancel(mdp)
            else abs(q)
        )
        return row_sums(policy * sizes)[..., None], sizes
