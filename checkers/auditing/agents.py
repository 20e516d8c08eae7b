"""The built-in agents as rules, and what can be said of them exactly."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from ...models import Array, InputError, policy_gradient
from ...models.agents import GRADIENT_AGENTS, Coach, GradientAgent, episode_update, expected_update, weighted_update
from ...models.agents.base import as_float
from .grading import BLUR, Reading, Unclear, compare
from .probes import STOPPED_EARLY, Probe
from .results import Exhibit, ScenarioResult, Split
from .rollouts import Rollout, enumerate_rollouts
from .vectors import in_units, largest_entry, norm

ACCURACY = 1e-9  # Of a closed form in floats, as a share of its length.
SMALLEST = 1e-290  # A float vector or ratio that is smaller may have lost entries to underflow.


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

    def exhibit(self, probe: Probe, update: Array, discounted: bool, differs: bool) -> Exhibit:
        task, shape, split = probe.task, probe.softmax.theta.shape, None
        reference = probe.reference(discounted).reshape(shape)
        if isinstance(self.agent, Coach) and self.has_closed_form(probe.scenario):
            with_lam = weighted_update(task, probe.softmax, task.rewards, 1, self.agent.lam, probe.horizon)
            undiscounted = probe.reference(discounted=False).reshape(shape)
            split = Split(undiscounted - reference, probe.episodes * with_lam - undiscounted)
        return Exhibit(probe, update.reshape(shape), reference, differs, split=split)

    def by_closed_form(self, probe: Probe, tolerance: float, may_drop_discount: bool, wary: bool) -> ScenarioResult:
        """The audit on a user's MDP, which may be large or have cycles.

        If `wary`, floats are also refused where rounding the MDP's own numbers could have made either vector.
        """
        if not probe.task.rewards.any() and (probe.mdp.is_exact or not (wary or probe.mdp.rewards.any())):
            raise InputError("the feedback is 0 for every state and action, so there is nothing to check")
        update = probe.episodes * expected_update(self.agent, probe.task, probe.softmax, horizon=probe.horizon)
        reading = _closed_reading(probe, update, True, wary)
        if may_drop_discount and reading.fault(tolerance):
            reading = _closed_reading(probe, update, False, wary)
        found = compare([reading], tolerance)
        if found.unclear:
            raise Unclear(f"beyond {ACCURACY:g}, floats cannot tell these vectors apart. Raise the tolerance.")
        shown = self.exhibit(probe, update, reading.discounted, found.grade != "exact")
        parts = shown.split.by_cause if shown.split and found.grade != "exact" else {}
        slight = min(ACCURACY, tolerance / 10) * largest_entry(update, shown.gradient)
        causes = tuple(cause for cause, part in parts.items() if largest_entry(part) > slight)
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


def exact_reading(probe: Probe, update: Array, discounted: bool) -> Reading:
    """Two vectors that are right to their own length, scaled together into the range of floats."""
    vectors = update, probe.reference(discounted)
    unit = largest_entry(*vectors)
    # One may be too short for any float beside the other. It is then lengthened, which keeps its direction.
    short = [0 < largest_entry(x) / (unit or 1) < SMALLEST for x in vectors]
    mean, reference = (
        SMALLEST * in_units(x, largest_entry(x)) if is_short else in_units(x, unit)
        for x, is_short in zip(vectors, short)
    )
    error = 0 if probe.mdp.is_exact else 2 * ACCURACY * norm(reference)
    reading = Reading(probe, mean, float(norm(mean)), reference, discounted, reference_error=error)
    if any(short) and reading.multiple > 0 and reading.error(reading.multiple) < BLUR:
        raise InputError("the expected update lies along the gradient, but their ratio is beyond the range of floats")
    return reading


def _closed_reading(probe: Probe, update: Array, discounted: bool, wary: bool) -> Reading:
    if not probe.mdp.is_exact:
        shorter = min(largest_entry(update), largest_entry(probe.reference(discounted)))
        if not shorter > max(SMALLEST, wary * ACCURACY * largest_entry(probe.task.rewards)):
            raise Unclear(
                "the gradient or the expected update is 0 or too small for floats, and this MDP is too large to audit "
                "in fractions. Scale the rewards up, raise γ, or start nearer to a reward."
            )
        if probe.feedback == "advantage" and not _advantages_survive(probe):
            raise Unclear(
                "the advantages are lost in the rounding of the values, and this MDP is too large to audit in "
                "fractions. Take any large constant out of the rewards."
            )
    return exact_reading(probe, update, discounted)


def _advantages_survive(probe: Probe) -> bool:
    """As feedback, true advantages have the same gradient as the rewards."""
    of_rewards, of_advantages = (policy_gradient(mdp, probe.softmax).ravel() for mdp in (probe.mdp, probe.task))
    return bool(norm(of_advantages - of_rewards) <= 100 * ACCURACY * norm(of_rewards))
