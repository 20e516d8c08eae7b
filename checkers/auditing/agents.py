"""The built-in agents as rules, and what can be said of them exactly."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from ...models import Array, approximate
from ...models.agents import GRADIENT_AGENTS, Coach, GradientAgent, episode_update, expected_update, weighted_update
from .calling import norm
from .grading import Reading
from .probes import STOPPED_EARLY, Probe
from .results import Split
from .rollouts import Rollout, enumerate_rollouts


@dataclass(frozen=True)
class AgentRule:
    """Runs the agent's own update code over each episode of a rollout, with θ frozen."""

    agent: GradientAgent

    @property
    def __name__(self) -> str:
        return next((name for name, kind in GRADIENT_AGENTS.items() if isinstance(self.agent, kind)), "agent")

    def __call__(self, rollout: Rollout) -> Any:
        episodes = (rollout.episode == k for k in range(rollout.episode[-1] + 1))
        return sum(episode_update(self.agent, rollout.scores[e], rollout.rewards[e], rollout.gamma) for e in episodes)

    def has_closed_form(self, scenario: str) -> bool:
        return scenario not in STOPPED_EARLY and self.agent.rule is getattr(type(self.agent), "rule", None)

    def enumerated(self, probe: Probe) -> Array:
        """The expected update in the probe's own number type."""
        rollouts = enumerate_rollouts(probe, exact=True)
        return rollouts.probabilities @ np.array([self(rollouts[i]) for i in range(len(rollouts))])

    def closed_form(self, probe: Probe) -> Array:
        return probe.episodes * expected_update(self.agent, probe.task, probe.softmax, horizon=probe.horizon).ravel()

    def split(self, probe: Probe, discounted: bool) -> Split | None:
        if not (isinstance(self.agent, Coach) and self.has_closed_form(probe.scenario)):
            return None
        task, shape = probe.task, probe.softmax.theta.shape
        with_lam = weighted_update(task, probe.softmax, task.rewards, 1, self.agent.lam, probe.horizon)
        undiscounted = probe.reference(discounted=False).reshape(shape)
        reference = probe.reference().reshape(shape) if discounted else undiscounted
        return Split(undiscounted - reference, probe.episodes * with_lam - undiscounted)


def closed_reading(probe: Probe, update: Array, discounted: bool) -> Reading:
    """With no rollouts to give the size of an update, the two vectors set the scale."""
    mean, reference = approximate(update), approximate(probe.reference(discounted))
    rounding = 0 if probe.mdp.is_exact else 1e-8 * abs(probe.task.rewards).max()
    return Reading(probe, mean, float(max(norm(mean), norm(reference), rounding)), reference, discounted)
