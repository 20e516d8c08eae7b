"""The mean update of one episode, by running the agent's own rule along every path."""

from collections.abc import Callable
from typing import TypeAlias

import numpy as np

from ..arithmetic import Array, Scalar, like
from ..mdp import MDP
from ..policies import Softmax, checked_policy, in_common_type
from ..trajectories import Path, paths
from .base import setting
from .coach import GradientAgent, episode_update, run_episode, to_returns
from .feedback import ArrayInput, Feedback, MaybePolicy, feedback_mdp, feedback_table, is_named

Parametric: TypeAlias = Callable[[Array], tuple[ArrayInput, ArrayInput]]  # θ [D] ↦ π [S, A] and the scores [S, A, D]


def enumerated_update(
    agent: GradientAgent,
    mdp: MDP,
    softmax: Softmax,
    feedback: Feedback = "reward",
    horizon: int | None = None,
    target: MaybePolicy = None,
) -> Array:
    """Σ_path Pr(path) Δθ(path), for each unit of α and with θ frozen. It is exact if the MDP and the softmax are."""
    mdp = in_common_type(mdp, softmax)
    every = paths(feedback_mdp(mdp, feedback, softmax, target), softmax, horizon)
    scores = softmax.scores(mdp)
    updates = (x.probability * episode_update(agent, scores[x.states, x.actions], x.rewards, mdp.gamma) for x in every)
    return np.reshape(sum(updates), softmax.theta.shape)


def enumerated_move(
    agent: GradientAgent,
    mdp: MDP,
    policy: Parametric,
    theta: ArrayInput,
    feedback: Feedback = "reward",
    horizon: int | None = None,
    target: MaybePolicy = None,
) -> Array:
    """E[θ after one episode] − θ at the agent's own α, for any differentiable policy.

    Unless the agent is frozen, each step acts, scores and is judged by the θ that the steps before it left.
    """
    start, alpha = like(theta, mdp.rewards), setting(agent.alpha, mdp.rewards)
    judged_anew = is_named(feedback, "advantage") and not (agent.frozen or agent.uses_returns)
    first_policy = checked_policy(mdp, policy(start)[0])
    paying = feedback_mdp(mdp, feedback, first_policy, target)

    def weighted_move(path: Path) -> Array:
        chance, signals = path.probability, path.rewards.copy()
        if agent.uses_returns:
            to_returns(signals, mdp.gamma)

        def signal(t: int, move: Array) -> tuple[Array, Scalar]:
            nonlocal chance
            pair = path.states[t], path.actions[t]
            table, scores = policy(start if agent.frozen else start + move)
            acting = first_policy if agent.uses_returns else checked_policy(mdp, table)
            chance = chance * acting[pair]
            f = feedback_table(mdp, feedback, acting)[pair] if judged_anew else signals[t]
            return like(scores, start)[pair], f

        move = run_episode(agent, signal, (len(signals), len(start)), mdp.gamma, alpha)
        return chance * move

    return np.asarray(sum(map(weighted_move, paths(paying, None, horizon))))


def softmax_family(mdp: MDP, softmax: Softmax) -> Parametric:
    """The softmax as a function of its flattened θ. It has a rational value only at θ = 0."""

    def at(theta: Array) -> tuple[Array, Array]:
        moved = Softmax(theta.reshape(softmax.theta.shape), softmax.features, softmax.prior)
        return moved.probabilities(mdp), moved.scores(mdp)

    return at
