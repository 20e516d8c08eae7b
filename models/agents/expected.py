"""The mean update of one episode in closed form, for each unit of α and with θ frozen.

Every rule here adds Σ_t c^t f_t e_t, where e_t = λ e_{t−1} + score_t:

    E-COACH and REINFORCE   c = γ, λ = 1        COACH   c = 1

`trace_update` follows the mean trace forwards, as the algorithm does, and uses no value function.
`weighted_update` looks backwards from the feedback, as the policy gradient theorem does.
"""

from itertools import islice
from typing import Any

import numpy as np

from ..arrays import Array, Number, like, row_sums
from ..errors import InputError, Undefined
from ..feedback import Feedback, feedback_table, paying
from ..linear import linear_solve
from ..mdp import MDP
from ..policies import Softmax
from ..values import (
    bellman_solution,
    checked_horizon,
    discounted_occupancies,
    in_common_type,
    stopped_where_settled,
    truncated_action_values,
    visitation,
)
from .base import setting
from .coach import Coach, GradientAgent

MAX_TRACE_ENTRIES = {"exact": 300_000, "float": 40_000_000}  # Of states² × actions, for one MDP.


def expected_update(
    agent: GradientAgent,
    mdp: MDP,
    softmax: Softmax,
    feedback: Feedback = "reward",
    horizon: int | None = None,
    target: Any = None,
) -> Array:
    """The mean update of the agent as published, shaped like θ. It does not look at `agent.rule`.

    >>> from mdpcheck.models import figure2
    >>> expected_update(Coach(lam="4/5"), figure2("1/2"), Softmax(np.zeros((3, 2))))[0]
    array([1/2, -1/2], dtype=object)
    """
    mdp = in_common_type(mdp, softmax)
    table = feedback_table(mdp, feedback, softmax, target)
    if not isinstance(agent, Coach):
        return trace_update(mdp, softmax, table, mdp.gamma, 1, horizon)
    try:
        return weighted_update(mdp, softmax, table, 1, agent.lam, horizon)
    except Undefined as error:
        raise Undefined(f"COACH has no expected update here, since {error}") from None


def weighted_update(
    mdp: MDP,
    softmax: Softmax,
    table: Array,
    visit_discount: Number,
    feedback_discount: Number,
    horizon: int | None = None,
) -> Array:
    """Σ_t visit_discount^t E[score_t · Σ_k feedback_discount^k f_{t+k}], for the feedback `table`."""
    mdp = in_common_type(mdp, softmax)
    policy = softmax.probabilities(mdp)
    visiting, looking = (mdp.replace(gamma=setting(x, policy)) for x in (visit_discount, feedback_discount))
    if horizon is None:
        visits = visitation(visiting, policy)
        if visiting.gamma == looking.gamma == 1:  # A loop that is never reached may pay for ever.
            table = table * (visits != 0)[..., None]
        return softmax.weighted_score(policy, visits, bellman_solution(paying(looking, table), policy, visits=False)[1])
    to_go = list(islice(truncated_action_values(paying(looking, table), policy), checked_horizon(horizon)))
    steps = zip(reversed(to_go), discounted_occupancies(visiting, policy))
    return np.asarray(sum(softmax.weighted_score(policy, p_t, q) for q, p_t in steps))


def trace_update(
    mdp: MDP, softmax: Softmax, table: Array, discount: Number, decay: Number, horizon: int | None = None
) -> Array:
    """Σ_t discount^t E[f_t e_t], for the feedback `table` and a trace that decays by `decay`.

    With p_t(s) = Pr(s_t = s) and the trace carried in, z_t(s) = E[λ e_{t−1}; s_t = s]:

        E[f_t e_t]   = Σ_{s,a} π(a | s) f(s, a) (z_t(s) + p_t(s) score(s, a))
        z_{t+1}(s') = λ Σ_{s,a} π(a | s) P(s' | s, a) (z_t(s) + p_t(s) score(s, a))
    """
    mdp = in_common_type(mdp, softmax)
    _refuse_long_traces(mdp)
    policy = softmax.probabilities(mdp)
    c, lam = setting(discount, policy), setting(decay, policy)
    if horizon is None and c == 1:
        policy = stopped_where_settled(paying(mdp.replace(gamma=1), table), policy)
    # Column 0 is the feedback and the rest the successor, so that one sum gives both lines above.
    transitions, table = np.broadcast_arrays(mdp.transitions, like(table, policy)[..., None])
    results = np.concatenate([table[..., :1], transitions], -1)
    means = (policy[..., None] * results).sum(-2)
    arrivals = means[..., 1:].swapaxes(-1, -2)

    def fresh(p: Array) -> Array:
        """[..., 1 + S, D]: Σ p π result · score. A score has mean 0, which lets the result be centred instead."""
        centred = (p[..., None] * policy)[..., None] * (results - means[..., None, :])
        by_logit = centred.reshape(*policy.shape[:-2], -1, results.shape[-1]).swapaxes(-1, -2)
        if softmax.features is None:
            return by_logit
        features = like(softmax.features, policy)
        return by_logit @ features.reshape(*features.shape[:-3], -1, features.shape[-1])

    def paid(carried: Array, added: Array) -> Array:
        return (means[..., None, :, 0] @ carried + added[..., :1, :])[..., 0, :]

    p = mdp.start + 0 * means[..., 0]
    if horizon is None:
        identity = like(np.eye(mdp.n_states), policy)
        added = fresh(linear_solve(identity - c * arrivals, p))
        update = paid(linear_solve(identity - c * lam * arrivals, c * lam * added[..., 1:, :]), added)
    else:
        carried = 0 * fresh(p)[..., 1:, :]
        update = 0 * carried[..., 0, :]
        for _ in range(checked_horizon(horizon)):
            added = fresh(p)
            update = update + paid(carried, added)
            carried, p = c * lam * (arrivals @ carried + added[..., 1:, :]), c * row_sums(arrivals * p[..., None, :])
    return update.reshape(policy.shape) if softmax.features is None else update


def _refuse_long_traces(mdp: MDP) -> None:
    kind = "exact" if mdp.is_exact else "float"
    entries = mdp.n_states**2 * mdp.n_actions
    if entries > MAX_TRACE_ENTRIES[kind]:
        raise InputError(
            f"the mean trace of {mdp.n_states:,} states and {mdp.n_actions:,} actions has {entries:,} entries, "
            f"and the limit is {MAX_TRACE_ENTRIES[kind]:,} in {kind} arithmetic"
        )
