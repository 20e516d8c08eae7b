"""The best and the worst values of an MDP, and every action that attains them."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from operator import attrgetter

import numpy as np

from ..arithmetic import Array, Scalar
from ..display import Displayed
from ..errors import InputError
from ..mdp import MDP, require_mdp
from ..stand_ins import accepts_stand_ins
from ..storage import Sparse, collect
from . import finishing, rounding
from .objectives import objective_of
from .policy_iteration import backward_induction, policy_iteration
from .rounding import Index, tie_tolerance
from .ties import is_conclusive, tied_actions

MANY_ACTIONS = 16  # With more action names than this, most of them unavailable in each state, renumbering them pays.


@dataclass(frozen=True, eq=False)
class Solution(Displayed):
    """`policy` is deterministic and attains `v`; over a horizon it is the first step's.

    `q` is ∓∞ for an action that is not available.
    """

    mdp: MDP = field(repr=False)
    v: Array
    q: Array
    policy: Array
    _solver: Callable[[MDP], "Solution"] = field(repr=False)  # What made it, for a case that floats leave in doubt.
    _find_ties: Callable[[], Array] | None = field(default=None, repr=False)  # Unless they are just where q = v.

    @cached_property
    def optimal(self) -> Array:
        """[..., S, A]: every tied best action."""
        return self.q == self.v[..., None] if self._find_ties is None else self._find_ties()

    @property
    def objective(self) -> Scalar:
        return finishing.mean_over_start(self.mdp, self.v, lambda exact, _: self._solver(exact).objective)

    @property
    def optimal_actions(self) -> dict[str, tuple[str, ...]]:
        """By name, for one MDP."""
        if self.mdp.batch_shape:
            raise InputError("optimal_actions is for one MDP. For a batch, read the array `optimal`")
        actions = self.mdp.actions
        return {s: tuple(actions[a] for a in np.flatnonzero(row)) for s, row in zip(self.mdp.states, self.optimal)}

    def __getitem__(self, index: Index) -> "Solution":
        """One case of a batch."""
        parts = self.mdp[index], self.v[index], self.q[index], self.policy[index]
        return Solution(*parts, self._solver, self.optimal[index].copy)


@accepts_stand_ins
def solve(mdp: MDP, horizon: int | None = None) -> Solution:
    """The best values. At γ = 1, the best among policies whose total reward is defined.

    >>> from mdpcheck.models import figure2
    >>> solve(figure2("3/5")).optimal_actions["s0"]
    ('left', 'right')
    """
    renumber = require_mdp(mdp).storage.is_sparse and mdp.n_actions > MANY_ACTIONS
    if renumber and mdp.n_actions > 2 * mdp.available.sum(-1).max():
        return _solve_by_slot(mdp, horizon)
    objective, shape, solver = objective_of(mdp), mdp.rewards.shape, partial(solve, horizon=horizon)
    with np.errstate(all="ignore"):
        found = policy_iteration(objective) if horizon is None else backward_induction(objective, horizon)
        v, q, policy = found.v.reshape(shape[:-1]), found.q.reshape(shape), found.policy.reshape(shape)
        if np.count_nonzero(mdp.available) < q.size:
            q[~mdp.available] = -np.inf
        if not rounding.stands_unchecked(mdp, v):
            return _checked(Solution(mdp, v, q, policy, solver), horizon)
    ties = partial(_ties, mdp, v, q, policy, horizon) if mdp.arithmetic.rounds else None
    return Solution(mdp, v, q, policy, solver, ties)


@accepts_stand_ins
def worst(mdp: MDP, horizon: int | None = None) -> Solution:
    """The worst values, V^min, and the actions that attain them."""
    best = solve(require_mdp(mdp).negated(), horizon)
    return replace(best, mdp=mdp, v=0 - best.v, q=0 - best.q, _solver=partial(worst, horizon=horizon))


def _ties(mdp: MDP, v: Array, q: Array, policy: Array, horizon: int | None) -> Array:
    return tied_actions(mdp, v, q, policy, horizon)[0]


def _checked(best: Solution, horizon: int | None) -> Solution:
    """The float solution, with any case that it leaves in doubt solved exactly."""
    mdp, v, q, policy = best.mdp, best.v, best.q, best.policy
    doubtful = rounding.needs_a_closer_look(mdp, v, q, horizon, tie_tolerance(mdp, horizon))
    if not np.count_nonzero(doubtful):
        return best
    part, optimal = (rounding.select(mdp, doubtful), v[doubtful], q[doubtful], policy[doubtful]), policy > 0
    ties, sizes = tied_actions(*part, horizon)
    optimal[doubtful] = ties
    doubtful[doubtful.copy()] = ~is_conclusive(*part, ties, sizes, horizon)
    parts = attrgetter("v", "q", "policy", "optimal")
    finishing.finish_exactly(
        mdp, doubtful, "the best values", lambda x, _: parts(best._solver(x)), v, q, policy, optimal
    )
    return replace(best, _find_ties=optimal.copy)


def _solve_by_slot(mdp: MDP, horizon: int | None) -> Solution:
    """Where each state names its own actions, most of [S, A] is empty. Solve with them numbered within each state."""
    offered = mdp.available.sum(-1)
    slots = np.arange(offered.max()) < offered[:, None]
    pair = np.flatnonzero(slots)[np.searchsorted(np.flatnonzero(mdp.available), mdp.outcomes.pair)]
    storage = Sparse.from_outcomes(collect(slots.size, pair, *mdp.outcomes[2:]), slots.shape)
    names = mdp.names._replace(actions=mdp.actions[: slots.shape[1]])
    best = solve(MDP.from_storage(storage, mdp.gamma, mdp.start, slots, names), horizon)
    q, policy = np.full(mdp.rewards.shape, -np.inf, mdp.rewards.dtype), mdp.arithmetic.zeros(mdp.rewards.shape)
    optimal = np.zeros(q.shape, bool)
    for whole, packed in (q, best.q), (policy, best.policy), (optimal, best.optimal):
        whole[mdp.available] = packed[slots]
    return Solution(mdp, best.v, q, policy, best._solver, optimal.copy)
