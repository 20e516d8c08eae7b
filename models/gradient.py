"""The policy gradient (Sutton et al., 2000; E-COACH §3.1).

∇ρ   = Σ_s d(s) Σ_a π(a | s) score(s, a) Q(s, a)
∇ρ_H = Σ_{t<H} γ^t E[score(s_t, a_t) Q_{H−t}(s_t, a_t)]
"""

from itertools import islice

import numpy as np

from .arrays import Array
from .errors import InputError
from .mdp import MDP
from .policies import Softmax
from .values import (
    bellman_solution,
    checked_horizon,
    discounted_occupancies,
    in_common_type,
    truncated_action_values,
)


def policy_gradient(mdp: MDP, softmax: Softmax, horizon: int | None = None) -> Array:
    """∇_θ of `evaluate(mdp, softmax, horizon).objective`, shaped like θ.

    >>> from mdpcheck.models import figure2
    >>> policy_gradient(figure2("1/2"), Softmax(np.zeros((3, 2))))[0]
    array([-1/4, 1/4], dtype=object)
    """
    if not isinstance(softmax, Softmax):
        raise InputError("a gradient needs parameters: pass Softmax(theta), or Softmax.at(policy)")
    mdp = in_common_type(mdp, softmax)
    policy = softmax.probabilities(mdp)
    if horizon is None:
        _, q, d = bellman_solution(mdp, policy, visits=True)
        return softmax.weighted_score(policy, d, q)
    q_to_go = list(islice(truncated_action_values(mdp, policy), checked_horizon(horizon)))
    steps = zip(reversed(q_to_go), discounted_occupancies(mdp, policy))
    return np.asarray(sum(softmax.weighted_score(policy, p_t, q) for q, p_t in steps))
