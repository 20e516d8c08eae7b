"""What can be said of a built-in agent in closed form: its mean on a large MDP, and the two parts of COACH's bias."""

from collections.abc import Sequence

import numpy as np

from ...models import Array, InputError, Softmax, approximate, policy_gradient
from ...models.agents import Coach, expected_update, weighted_update
from ...models.agents.base import as_float
from .diagnosing.faults.returns import MissingDiscount, WrongDiscount
from .measuring.agents import SMALLEST, AgentRule, exact_mean
from .measuring.grading import PASSES, Unclear, grade_of
from .measuring.means import Instrument
from .measuring.references import Reference
from .measuring.rules import unless_refused
from .probing.probes import Probe
from .probing.rollouts import count_rollouts, enumerate_rollouts
from .results import ProbeResult, ScenarioResult, Split
from .variance import variances
from .vectors import largest_entry, norm

ACCURACY = 1e-9  # Of a tabular gradient or mean update in floats, as a share of its length. See docs/api.md.
FEW_ROLLOUTS = 2000  # A variance has no closed form, so it is given only where the rollouts are quick to list,
FEW_SCORES = 5_000_000  # and the agent's loop over their scores takes no more than about a second.


def agent_result(rule: AgentRule, probe: Probe, update: Array, reference: Reference, differs: bool) -> ProbeResult:
    task, vector, split = probe.task, reference.of(probe), None
    if isinstance(rule.agent, Coach) and rule.has_closed_form(probe):
        with_lam = weighted_update(task, probe.softmax, task.rewards, 1, rule.agent.lam, probe.horizon)
        undiscounted = probe.reference(discounted=False)
        split = Split(undiscounted - vector, probe.episodes * with_lam - undiscounted)
    return ProbeResult(probe, update.reshape(vector.shape), vector, differs, split=split)


def by_closed_form(
    rule: AgentRule, instrument: Instrument, probe: Probe, references: Sequence[Reference], wary: bool
) -> ScenarioResult:
    """The audit on a user's MDP, which may be large or have cycles.

    If `wary`, floats are also refused where rounding the MDP's own numbers could have made either vector.
    """
    if not probe.task.rewards.any() and (probe.mdp.is_exact or not (wary or probe.mdp.rewards.any())):
        raise InputError("the feedback is 0 for every state and action, so there is nothing to check")
    tabular = expected_update(rule.agent, probe.task, Softmax.at(probe.policy), horizon=probe.horizon)
    update, tolerance = probe.episodes * probe.softmax.by_parameter(tabular), instrument.tolerance
    for reference in references:
        errors = _error(probe, tabular), _error(probe, probe.tabular_reference(reference.discounted))
        if not probe.mdp.is_exact:
            _refuse_lost(probe, (update, reference.of(probe)), errors, wary)
        mean = exact_mean(probe, update, reference, *errors)
        if not mean.severity(tolerance):
            break
    grade = grade_of([mean], tolerance)
    if grade.unclear:
        raise Unclear("floats cannot tell these vectors apart to within the tolerance. Raise the tolerance.")
    shown = agent_result(rule, probe, update, reference, grade.name != "exact")
    parts = shown.split.by_cause if shown.split and grade.name != "exact" else {}
    slight = max(min(ACCURACY, tolerance / 10) * largest_entry(update, shown.gradient), *errors)
    causes = tuple(cause for cause, part in parts.items() if largest_entry(part) > slight)
    spread = None
    with unless_refused():
        is_few = count_rollouts(probe) <= FEW_ROLLOUTS
        if is_few and len(enumerate_rollouts(probe).rows) * probe.parameters <= FEW_SCORES:
            spread = variances(instrument.run(probe), reference.discounted, 1)
    return ScenarioResult(
        scenario=probe.scenario,
        grade=grade.name,
        causes=causes,
        example=shown,
        witness=None if grade.name == "exact" else shown,
        error=grade.error,
        multiples=grade.multiples if grade.name == "rescaled" else {},
        discounted=reference.discounted,
        probes=1,
        rollouts=0,
        parallel=grade.parallel,
        return_discount=(as_float(rule.agent.lam), 0) if WrongDiscount.cause in causes else None,
        accepted=() if reference.discounted else (MissingDiscount.cause,),
        has_right_mean=grade.name in PASSES,
        variance=spread and spread[0],
        reinforce_variance=spread and spread[1],
    )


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
