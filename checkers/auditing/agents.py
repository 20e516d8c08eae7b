"""The built-in agents as rules, and what can be said of them exactly."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from ...models import Array, InputError, approximate
from ...models.agents import GRADIENT_AGENTS, Coach, GradientAgent, episode_update, expected_update, weighted_update
from ...models.agents.base import as_float
from .calling import norm
from .grading import Reading, compare
from .probes import STOPPED_EARLY, Probe
from .results import Exhibit, ScenarioResult, Split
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

    def exhibit(self, probe: Probe, update: Array, discounted: bool) -> Exhibit:
        task, shape, split = probe.task, probe.softmax.theta.shape, None
        reference = probe.reference(discounted).reshape(shape)
        if isinstance(self.agent, Coach) and self.has_closed_form(probe.scenario):
            with_lam = weighted_update(task, probe.softmax, task.rewards, 1, self.agent.lam, probe.horizon)
            undiscounted = probe.reference(discounted=False).reshape(shape)
            split = Split(undiscounted - reference, probe.episodes * with_lam - undiscounted)
        return Exhibit(probe, update.reshape(shape), reference, split=split)

    def by_closed_form(self, probe: Probe, tolerance: float, may_drop_discount: bool) -> ScenarioResult:
        """The audit on a user's MDP, which may be large or have cycles."""
        if not probe.task.rewards.any():
            raise InputError("the feedback is 0 for every state and action, so there is nothing to check")
        update = probe.episodes * expected_update(self.agent, probe.task, probe.softmax, horizon=probe.horizon)
        reading = _reading(probe, update, discounted=True)
        if may_drop_discount and reading.fault(tolerance):
            reading = _reading(probe, update, discounted=False)
        found, shown = compare([reading], tolerance), self.exhibit(probe, update, reading.discounted)
        parts = shown.split.by_cause if shown.split and found.grade != "exact" else {}
        causes = tuple(cause for cause, part in parts.items() if norm(approximate(part).ravel()) > 1e-9 * reading.size)
        return ScenarioResult(
            scenario=probe.scenario,
            grade=found.grade,
            causes=causes,
            example=shown,
            witness=None if found.grade == "exact" else shown,
            error=found.error,
            multiples=found.multiples if found.grade == "rescaled" else {},
            discounted=reading.discounted,
            probes=1,
            rollouts=0,
            parallel=found.parallel,
            return_discount=(as_float(self.agent.lam), 0) if "wrong-discount" in causes else None,
        )


def _reading(probe: Probe, update: Array, discounted: bool) -> Reading:
    """With no rollouts to give the size of an update, the two vectors set the scale."""
    mean, reference = approximate(update).ravel(), approximate(probe.reference(discounted))
    rounding = 0 if probe.mdp.is_exact else 1e-8 * abs(probe.task.rewards).max()
    return Reading(probe, mean, float(max(norm(mean), norm(reference), rounding)), reference, discounted)
