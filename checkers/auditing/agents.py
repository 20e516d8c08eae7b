"""The built-in agents as rules, and what can be said of them exactly."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from ...models import Array, InputError, Softmax, approximate, policy_gradient
from ...models.agents import GRADIENT_AGENTS, Coach, GradientAgent, episode_update, expected_update, weighted_update
from ...models.agents.base import as_float
from .faults import WrongDiscount
from .grading import BLUR, MeanUpdate, Unclear, grade_of
from .probes import Probe
from .results import ProbeResult, ScenarioResult, Split
from .rollouts import Rollout, enumerate_rollouts
from .vectors import in_units, largest_entry, norm

ACCURACY = 1e-9  # Of a tabular gradient or mean update in floats, as a share of its length. See docs/api.md.
SMALLEST = 1e-290  # A float vector or ratio that is smaller may have lost entries to underflow.
MAX_TRACE_PRODUCTS = 20_000_000  # For doing a float case again in fractions, which then takes seconds.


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

    def has_closed_form(self, probe: Probe) -> bool:
        return not probe.collector.stops_early and self.agent.rule is getattr(type(self.agent), "rule", None)

    def is_quick_in_fractions(self, probe: Probe) -> bool:
        """Every closed form but COACH's follows the mean trace, which takes S³·A products for each step."""
        products = probe.mdp.n_states**3 * probe.mdp.n_actions * (probe.horizon or 0)
        return isinstance(self.agent, Coach) or products <= MAX_TRACE_PRODUCTS

    def enumerated(self, probe: Probe) -> Array:
        """The expected update in the probe's own number type."""
        rollouts = enumerate_rollouts(probe, exact=True)
        return rollouts.probabilities @ np.array([self(rollouts[i]) for i in range(len(rollouts))])

    def result(self, probe: Probe, update: Array, discounted: bool, differs: bool) -> ProbeResult:
        task, reference, split = probe.task, probe.reference(discounted), None
        if isinstance(self.agent, Coach) and self.has_closed_form(probe):
            with_lam = weighted_update(task, probe.softmax, task.rewards, 1, self.agent.lam, probe.horizon)
            undiscounted = probe.reference(discounted=False)
            split = Split(undiscounted - reference, probe.episodes * with_lam - undiscounted)
        return ProbeResult(probe, update.reshape(reference.shape), reference, differs, split=split)

    def by_closed_form(self, probe: Probe, tolerance: float, may_drop_discount: bool, wary: bool) -> ScenarioResult:
        """The audit on a user's MDP, which may be large or have cycles.

        If `wary`, floats are also refused where rounding the MDP's own numbers could have made either vector.
        """
        if not probe.task.rewards.any() and (probe.mdp.is_exact or not (wary or probe.mdp.rewards.any())):
            raise InputError("the feedback is 0 for every state and action, so there is nothing to check")
        tabular = expected_update(self.agent, probe.task, Softmax.at(probe.policy), horizon=probe.horizon)
        update = probe.episodes * probe.softmax.by_parameter(tabular)
        for discounted in (True, False) if may_drop_discount else (True,):
            errors = _error(probe, tabular), _error(probe, probe.tabular_reference(discounted))
            if not probe.mdp.is_exact:
                _refuse_lost(probe, (update, probe.reference(discounted)), errors, wary)
            mean = exact_mean(probe, update, discounted, *errors)
            if not mean.severity(tolerance):
                break
        grade = grade_of([mean], tolerance)
        if grade.unclear:
            raise Unclear("floats cannot tell these vectors apart to within the tolerance. Raise the tolerance.")
        shown = self.result(probe, update, discounted, grade.name != "exact")
        parts = shown.split.by_cause if shown.split and grade.name != "exact" else {}
        slight = max(min(ACCURACY, tolerance / 10) * largest_entry(update, shown.gradient), *errors)
        causes = tuple(cause for cause, part in parts.items() if largest_entry(part) > slight)
        return ScenarioResult(
            scenario=probe.scenario,
            grade=grade.name,
            causes=causes,
            example=shown,
            witness=None if grade.name == "exact" else shown,
            error=grade.error,
            multiples=grade.multiples if grade.name == "rescaled" else {},
            discounted=discounted,
            probes=1,
            rollouts=0,
            parallel=grade.parallel,
            return_discount=(as_float(self.agent.lam), 0) if WrongDiscount.cause in causes else None,
        )


def exact_mean(
    probe: Probe, update: Array, discounted: bool, update_error: float = 0, reference_error: float = 0
) -> MeanUpdate:
    """Two vectors that are right to within these errors, scaled together into the range of floats."""
    vectors = update, probe.reference(discounted)
    unit = largest_entry(*vectors) or 1
    # One may be too short for any float beside the other. It is then lengthened, which keeps its direction.
    short = [0 < largest_entry(x) / unit < SMALLEST for x in vectors]
    u, g = (
        SMALLEST * in_units(x, largest_entry(x)) if is_short else in_units(x, unit)
        for x, is_short in zip(vectors, short)
    )
    mean = MeanUpdate(
        probe, u, float(norm(u)), g, discounted, lambda x: x <= update_error / unit, float(reference_error / unit)
    )
    if any(short) and mean.multiple > 0 and mean.error(mean.multiple) < BLUR:
        raise InputError("the expected update lies along the gradient, but their ratio is beyond the range of floats")
    return mean


def _error(probe: Probe, tabular: Array) -> float:
    """The most rounding in a vector that is summed from this tabular one, for all the episodes.

    Shared features stretch the error by at most their largest singular value, however much the vector itself cancels.
    """
    if probe.mdp.is_exact:
        return 0
    stretch = 1 if probe.features is None else np.linalg.norm(approximate(probe.features[probe.mdp.available]), 2)
    return float(ACCURACY * probe.episodes * stretch * norm(tabular.ravel()))


def _refuse_lost(probe: Probe, vectors: tuple[Array, Array], errors: tuple[float, float], wary: bool) -> None:
    """The losses that nine digits of a tabular vector do not rule out."""
    too_large = "and this MDP is too large to audit in fractions"
    if not min(map(largest_entry, vectors)) > max(SMALLEST, wary * ACCURACY * largest_entry(probe.task.rewards)):
        raise Unclear(
            f"the gradient or the expected update is 0 or too small for floats, {too_large}. "
            "Scale the rewards up, raise γ, or start nearer to a reward."
        )
    if any(norm(x.ravel()) <= error for x, error in zip(vectors, errors)):
        raise Unclear(
            f"the gradient or the expected update cancels to rounding across the shared features, {too_large}. "
            "Try another policy, or take any large constant out of the features."
        )
    if probe.feedback == "advantage":  # True advantages have the same gradient as the rewards.
        of_rewards, of_advantages = (policy_gradient(mdp, probe.softmax).ravel() for mdp in (probe.mdp, probe.task))
        if not norm(of_advantages - of_rewards) <= 100 * ACCURACY * norm(of_rewards):
            raise Unclear(
                f"the advantages are lost in the rounding of the values, {too_large}. "
                "Take any large constant out of the rewards."
            )
