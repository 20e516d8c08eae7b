"""What a trainer says after action a in state s (E-COACH §3, §4.2, §5).

reward           R(s, a)
policy           1 for the target policy's action, and 0 for any other
policy-shifted   0 for the target policy's action, and −1 for any other
advantage        Q^π(s, a) − V^π(s), where π is the learner's own policy
"""

from collections.abc import Sequence
from typing import Any, TypeAlias

import numpy as np

from ..arithmetic import Array
from ..errors import InputError, unknown
from ..mdp import MDP
from ..policies import Softmax, checked_policy
from ..solvers import evaluate, solve

FEEDBACKS = ("reward", "policy", "policy-shifted", "advantage")

ArrayInput: TypeAlias = Array | Sequence[Any]  # An array, or nested lists of any numbers.
MaybePolicy: TypeAlias = ArrayInput | Softmax | None
Feedback: TypeAlias = str | ArrayInput  # One of FEEDBACKS, or a table [..., S, A].


def is_named(feedback: Feedback, name: str) -> bool:
    return isinstance(feedback, str) and feedback == name


def paying(mdp: MDP, table: ArrayInput) -> MDP:
    """The MDP with these rewards. A batch of tables makes a batch of one MDP."""
    return mdp.repeated(np.shape(table)[:-2]).replace(rewards=table)


def feedback_table(mdp: MDP, feedback: Feedback, policy: MaybePolicy = None, target: MaybePolicy = None) -> Array:
    """The mean feedback, [..., S, A]. `policy` is the learner's; `target` is `solve(mdp).policy` by default.

    >>> from mdpcheck.models import figure2
    >>> feedback_table(figure2("1/2"), "policy-shifted")[0]
    array([-1, 0], dtype=object)
    """
    if not isinstance(feedback, str):
        return paying(mdp, feedback).rewards
    if feedback not in FEEDBACKS:
        raise unknown("feedback", feedback, FEEDBACKS)
    if feedback == "reward":
        return mdp.rewards
    if feedback == "advantage":
        if policy is None:
            raise InputError("advantage feedback needs the learner's policy")
        return evaluate(mdp, policy).advantage
    agrees = solve(mdp).policy if target is None else checked_policy(mdp, target)
    if ((agrees > 0) & (agrees < 1)).any():
        raise InputError("the target policy must be deterministic")
    return (agrees - int(feedback == "policy-shifted")) * mdp.available


def feedback_mdp(mdp: MDP, feedback: Feedback, policy: MaybePolicy = None, target: MaybePolicy = None) -> MDP:
    """The MDP that pays the feedback in place of the reward: the paper's M2."""
    return mdp if is_named(feedback, "reward") else paying(mdp, feedback_table(mdp, feedback, policy, target))
