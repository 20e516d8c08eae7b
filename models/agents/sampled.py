"""The mean update of one episode by Monte Carlo, through the loop that trains."""

from dataclasses import dataclass, replace
from itertools import islice

import numpy as np

from ..arithmetic import Array, approximate
from ..errors import InputError, Undefined
from ..mdp import MDP
from ..policies import Softmax
from ..solvers.bellman import MAX_HORIZON, checked_horizon, discounted_occupancies
from .base import check_count
from .coach import Coach, GradientAgent
from .feedback import ArrayInput, Feedback, MaybePolicy, feedback_table, is_named
from .training import train

NEGLIGIBLE = 1e-12  # With no horizon, episodes are cut off once what is left of them weighs less.
BLOCK_ENTRIES = 4_000_000  # In the tables of the runs that are trained together: fewer calls, against more memory.


@dataclass(frozen=True, eq=False)
class Estimate:
    """mean ± margin holds the true mean in every coordinate at once, but for a chance of `error_rate`.

    The intervals are Student's, with Bonferroni's correction. They rest on the central limit theorem, so a
    path too rare to be sampled many times can make them too narrow.
    """

    mean: Array
    margin: Array
    error_rate: float
    episodes: int
    slack: float = 0  # For rounding, and for what is cut off from episodes. It follows the size of the feedback.

    def covers(self, value: ArrayInput) -> bool:
        x = approximate(value)
        return bool((abs(self.mean - x) <= self.margin + 1e-9 * abs(x).max() + self.slack).all())


def sampled_update(
    agent: GradientAgent,
    mdp: MDP,
    softmax: Softmax,
    feedback: Feedback = "reward",
    horizon: int | None = None,
    target: MaybePolicy = None,
    *,
    episodes: int = 20_000,
    error_rate: float = 1e-6,
    seed: int = 0,
) -> Estimate:
    """For each unit of α and with θ frozen, shaped like θ."""
    from scipy.special import stdtrit

    check_count("episodes", episodes, 2)
    if not 0 < error_rate < 1:
        raise InputError(f"the error rate must lie between 0 and 1; got {error_rate}")
    paid = mdp.rewards if is_named(feedback, "advantage") else feedback_table(mdp, feedback, target=target)
    unit = float(abs(approximate(paid)).max()) or 1.0  # Squares are taken in this unit, so that none underflows.
    if is_named(feedback, "advantage"):  # θ is frozen, so one evaluation serves every episode.
        mdp = mdp.rounded
        feedback = feedback_table(mdp, feedback, softmax)
    steps = _lifetime(agent, mdp.rounded, softmax) if horizon is None else checked_horizon(horizon)
    start = Softmax.at(softmax.probabilities(mdp.rounded), softmax.features)  # From θ = 0, no update is rounded away.
    agent, theta = replace(agent, alpha=1, anneal=0, frozen=True, start=start), softmax.theta
    block = max(1, BLOCK_ENTRIES // (theta.size + mdp.rewards.size + steps * agent.uses_returns))
    total = squares = 0.0
    for done in range(0, episodes, block):
        runs = min(block, episodes - done)
        after = train(agent, mdp, feedback, episodes=1, steps=steps, runs=runs, seed=(seed, done), target=target)
        updates = after.memory.theta.reshape(runs, *theta.shape) / unit
        if not done:
            origin = updates.mean(0)  # Measuring from near the mean keeps the variance accurate.
        total, squares = total + (updates - origin).sum(0), squares + ((updates - origin) ** 2).sum(0)
    # margin = t_{n−1}(1 − error_rate / 2D) · s / √n, for n episodes, D parameters and the sample variance s².
    variance = np.maximum(squares - total**2 / episodes, 0) / (episodes - 1)
    quantile = -stdtrit(episodes - 1, error_rate / (2 * theta.size))
    mean, margin = origin + total / episodes, quantile * np.sqrt(variance / episodes)
    return Estimate(unit * mean, unit * margin, error_rate, episodes, unit * NEGLIGIBLE)


def _lifetime(agent: GradientAgent, mdp: MDP, softmax: Softmax) -> int:
    """The number of steps after which the rest of an episode is negligible. COACH does not discount its steps."""
    weighted = mdp.replace(gamma=1) if isinstance(agent, Coach) else mdp
    for t, left in enumerate(islice(discounted_occupancies(weighted, softmax.probabilities(mdp)), MAX_HORIZON)):
        if left.sum() < NEGLIGIBLE:
            return t
    raise Undefined(f"an episode may still be running, undiscounted, after {MAX_HORIZON:,} steps. Give a horizon.")
