"""The off-policy scenario, which joins three things.

The twin is the audit of the same rollouts with μ = π, and grades the rule's advantages. The treatment says how the rule
weighs a step by its ratio. The means are set beside the gradient, the surrogate's and the clipped surrogate's.

A clip acts on the sign of the estimated advantage. So PPO with GAE, or GRPO, has none of those three means, and passes
by the first two alone.
"""

from collections.abc import Callable, Sequence
from dataclasses import replace
from math import inf

import numpy as np

from .diagnosing.faults import beyond_missing_discount, in_order
from .diagnosing.faults.ratios import MissingClip, WrongClip, ratio_causes
from .diagnosing.faults.returns import OtherEstimator
from .measuring.means import Measurements
from .measuring.ratios import Treatment
from .measuring.references import Clip, Reference
from .options import Expectation
from .results import ScenarioResult

USUAL_CLIP = Clip(0.2, 0.2)


def _objective(treatment: Treatment) -> str:
    return "clipped" if treatment.edges else "gradient" if treatment.level == "episode" else "surrogate"


def _causes(treatment: Treatment, expected: Expectation) -> list[str]:
    causes, clip = ratio_causes(treatment), treatment.clip
    if expected.objective == "clipped" and clip is None:
        return [*causes, MissingClip.cause]
    if causes or expected.objective is None:
        return causes
    if expected.objective != _objective(treatment):
        return [OtherEstimator.cause]
    is_moved = clip and expected.clip and not np.allclose(clip, expected.clip, rtol=0.005, atol=2e-5)
    return [WrongClip.cause] * bool(is_moved)


def _references(treatment: Treatment | None, expected: Expectation) -> list[Reference]:
    """The last is the one that a failure is shown beside."""
    clip = treatment and treatment.clip
    if clip and treatment and ratio_causes(treatment):  # It may have dropped no step on one side, by its fault.
        clip = Clip(*(side if side < inf else min(clip) for side in clip))
    clipped = Reference("clipped", clip=expected.clip or clip or USUAL_CLIP)
    every = {"surrogate": Reference("surrogate"), "gradient": Reference(), "clipped": clipped}
    if expected.objective:
        return [every[expected.objective]]
    return [every[name] for name in ([_objective(treatment)] if treatment else ["surrogate", "clipped", "gradient"])]


def examine(
    twin: ScenarioResult,
    treatment: Treatment | None,
    allowed: frozenset[str],
    expected: Expectation,
    measure: Callable[[Sequence[Reference]], Measurements],
    result_of: Callable[[Measurements], ScenarioResult],
) -> ScenarioResult:
    references = _references(treatment, expected)
    named = _causes(treatment, expected) if treatment else []
    causes, accepted = [c for c in named if c not in allowed], [c for c in named if c in allowed]
    by_twin = replace(twin, scenario="off-policy", by_twin=True, by_size=(), variance=None, reinforce_variance=None)
    if treatment is None:
        found = result_of(measure(references))
    elif not twin.unbiased or beyond_missing_discount(twin.accepted):  # Its mean would be off for that reason.
        found = by_twin
    else:
        means = measure(references)
        needs_means = _objective(treatment) == "gradient" and not named  # A product of ratios does not mend V^μ.
        found = result_of(means) if causes or needs_means or means.has_right_means else by_twin
        found = replace(found, causes=()) if causes else found  # The treatment names them better.
    if found.unbiased and not twin.unbiased:
        found = by_twin
    if treatment and found.by_twin:
        found = replace(found, reference=_objective(treatment), clip=treatment.clip)
    if causes and found.unbiased:
        found = replace(found, grade="biased", witness=None)
    return replace(
        found,
        causes=in_order([*found.causes, *causes, *twin.causes * (not twin.unbiased)]),
        accepted=in_order([*found.accepted, *accepted, *twin.accepted]),
        treatment=treatment,
    )
