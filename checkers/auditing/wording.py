"""The sentences that the command and `assert_unbiased` share, and the message of a failed assertion."""

from collections.abc import Callable, Iterator
from textwrap import indent
from typing import Any

import numpy as np

from ...models import Array, to_rows
from ...models.arithmetic.conversions import decimal
from .diagnosing.faults import CAUSES, KNOWN
from .diagnosing.faults.batches import TOKEN_MEAN, LengthNormalisation
from .diagnosing.faults.ratios import RatioFault
from .diagnosing.faults.returns import MissingDiscount, OtherEstimator, WrongDecay, WrongDiscount
from .measuring.invariances import Leak, is_side_by_side
from .measuring.references import Clip
from .results import Audit, ProbeResult, ScenarioResult
from .vectors import disagreement

SHOWN = 24  # The most parameters whose entries are printed. The JSON has them all.
UNNAMED = "No known fault matches it."
_CHOICES = [cause for cause in CAUSES if any(kind.cause == cause and kind.is_often_chosen for kind in KNOWN)]
_RATIO_CAUSES = {kind.cause for kind in KNOWN if issubclass(kind, RatioFault)}
_OF_REGULARISERS = {"log_probs", "reference_log_probs", "all_log_probs"}


Option = Callable[[str, Any], str]  # Writes an option and its value as the reader would: as a flag, or as a keyword.


def _gaps(result: Audit, option: Option) -> Iterator[str]:
    """What the audit did not check. A detached term, or a broken recursion, would have passed."""
    yield from result.not_covered
    goal, first = result.goal, result.findings[0]
    has_reference = bool(result.uses & {"reference_log_probs", "all_reference_log_probs"})
    if has_reference and not goal.kl:
        yield f"its KL term, for which give {option('kl', 'β')}"
    if "all_log_probs" in result.uses and goal.kind == "update" and not (has_reference or goal.entropy):
        yield f"any entropy term, for which give {option('entropy', 'τ')}"
    is_unknown = first.needs_exact_critic and not first.matches and first.scenario != "off-policy"
    if is_unknown and result.unbiased and result.generated and result.uses:
        yield f"its recursion, which matches no known estimator, and which {option('expect', 'NAME')} would check"


def headline(result: Audit, name: str, option: Option) -> str:
    """The grade, with all that qualifies it."""
    findings, gaps = result.findings, list(_gaps(result, option))
    where = f"scenario {findings[0].scenario}" if len(findings) == 1 else f"{len(findings)} scenarios"
    text = f"{name}, {where}: {result.grade}"
    if result.accepted:
        text += f", allowing {', '.join(result.accepted)}"
    if result.unbiased and (interval := max(each.interval for each in findings)) > result.tolerance:
        text += f", in part by sampling, to within {_rounded(100 * interval, 2)}%"
    return text + f". Not covered: {', '.join(gaps)}" * bool(gaps)


def _rounded(x: float, digits: int) -> str:
    """To that many significant digits, so that 14 to one digit is 10 and not 1e+01."""
    return f"{float(f'{x:.{digits}g}'):g}"


def clip_words(clip: Clip | None) -> str:
    return f"[{max(0, 1 - clip.low):.6g}, {1 + clip.high:.6g}]" if clip else ""


def reference_words(result: Audit, finding: ScenarioResult) -> str:
    if result.goal.is_target:
        return finding.true_critic
    name, goal = "gradient" if finding.by_twin else finding.reference, result.goal
    if name != "gradient":
        text = f"the gradient of the surrogate{f' clipped to {clip_words(finding.clip)}' * (name == 'clipped')}"
    elif finding.example.probe.collector.stops_early and finding.discounted:
        text = "the gradient's terms for the steps taken"
    elif result.feedback.startswith("policy") and finding.discounted:
        text = "the gradient of the discounted feedback"
    else:
        text = "the regularised gradient" if goal.is_regularised else "the gradient"
    return text + " without γ^t" * (not finding.discounted)


def _own_gamma(result: Audit, finding: ScenarioResult) -> float | None:
    """The constant by which the rule discounts, if it could be given as γ."""
    c, k = finding.return_discount or (0, 0)
    is_free = result.gamma is None and result.lam is None and result.generated
    return float(c) if is_free and 0 < c <= 1 and c == round(c, 3) and not k else None


def _detail(result: Audit, finding: ScenarioResult, cause: str, option: Option) -> str:
    if cause == WrongDiscount.cause and finding.return_discount:
        c, k = finding.return_discount
        factors = [f"{c:.6g}"] * (c != 1 or not k) + ["γ" + "²" * (k - 1)] * (k > 0)
        text = f", here by {'λ = ' * (result.lam is not None)}{'·'.join(factors)}"
        if gamma := _own_gamma(result, finding):
            text += f". If the rule is meant only for that γ, give {option('gamma', 1 if gamma == 1 else gamma)}"
        return text
    if cause in (WrongDecay.cause, OtherEstimator.cause):
        decay = finding.estimator and finding.estimator.find(WrongDecay)
        if decay:
            return f", here by {({0: 'λ', 1: 'γ/λ', 2: 'γ²λ'})[decay.of_gamma]}"
        return f". Expected: {', '.join(result.expected)}"
    if finding.treatment and finding.treatment.clip and cause in _RATIO_CAUSES:
        return f". It clips to {clip_words(finding.treatment.clip)}"
    return ""


def cause_sentence(result: Audit, finding: ScenarioResult, cause: str, option: Option) -> str:
    return f"{cause}: {CAUSES[cause]}{_detail(result, finding, cause, option)}."


def advice(result: Audit, option: Option) -> Iterator[str]:
    """What to try after a failure. None of it hides a fault other than the one that it names."""
    failures = [finding for finding in result.findings if not finding.unbiased]
    if result.lam is not None or not failures:
        return
    divisors = [each.estimator.find(LengthNormalisation) for each in result.findings if each.estimator]
    is_token_mean = any(divisor and divisor.over == "rollout" for divisor in divisors)
    choices = [c for c in _CHOICES if any(c in each.causes for each in failures)]
    if any(_own_gamma(result, each) == 1 for each in failures):  # At that γ there is no γ^t to miss.
        choices = [c for c in choices if c != MissingDiscount.cause]
    if choices := [TOKEN_MEAN if c == LengthNormalisation.cause and is_token_mean else c for c in choices]:
        given = option("allow", choices[0] if len(choices) == 1 else choices)
        bias, it = ("such a bias", "it") if len(choices) == 1 else ("such biases", "them")
        yield f"Many libraries choose {bias}. If you do, {given} accepts {it}, and any other fault still fails."
    unnamed = [each for each in failures if set(each.causes) <= {OtherEstimator.cause} and not each.has_right_mean]
    weights = f"{option('kl', 'β')} or {option('entropy', 'τ')}"
    if unnamed and result.goal.is_regularised:
        yield f"Check that its KL or entropy term has the right sign, and the weight that you gave as {weights}."
    elif unnamed and result.uses & _OF_REGULARISERS:
        yield f"If it has a KL or entropy term, give its weight, as {weights}."
    if not result.expected and any(each.needs_exact_critic for each in unnamed):
        yield f"If it is not built on GAE, name its estimator, as in {option('expect', 'nstep=5')}, to find its causes."


def error_sentence(result: Audit, finding: ScenarioResult) -> str:
    return f"Largest relative error: {finding.error:.2g} (tolerance {result.tolerance:g})."


def first_part(shown: ProbeResult) -> str:
    return "first environment" if is_side_by_side(shown.probe) else "first episode"


def change_words(leak: Leak) -> str:
    if leak.is_between_episodes:
        return f"with {leak.amount:g} added to later {leak.changed}"
    return f"with junk in the {leak.changed}"


def trends(result: Audit) -> list[str]:
    """How the bias changes with the size of the batch, in the scenarios that get no account of their own."""
    others = [each for each in result.findings if each.by_size and each not in result.telling]
    return [f"Scenario {each.scenario}: {trend_sentence(each)}" for each in others]


def trend_sentence(finding: ScenarioResult) -> str:
    """How the angle to the reference changes with the size of the batch."""
    unit = finding.example.probe.collector.unit_words
    faults = finding.estimator.faults if finding.estimator else ()
    bias = "allowed bias" if faults and all(fault.cause in finding.accepted for fault in faults) else "bias"
    trend = "fades" if finding.fades else "stays"
    verdict = f"The {bias} {trend} as the batch grows. " * (finding.fades is not None)
    first, *rest = (
        f"{round(x.angle, 3):.3g}°{f' ± {_rounded(x.interval, 1)}°' * (x.interval > 1e-3)} with {x.episodes}"
        for x in finding.by_size
    )
    return f"{verdict}On one probe the angle is {', '.join([f'{first} {unit}', *rest])}."


def _keyword(name: str, value: Any) -> str:
    return f"{name}={value}" if value in ("β", "τ", "NAME") else f"{name}={value!r}"


def _witness_lines(result: Audit, w: ProbeResult) -> Iterator[str]:
    probe, shown = w.probe, np.sort(np.argsort(-disagreement(*w.compared), kind="stable")[:SHOWN])

    def vector(x: Array) -> str:
        return f"[{', '.join(decimal(entry, w.digits) for entry in x.ravel()[shown])}]"

    if result.generated:
        steps = f", {probe.collector.horizon_words} {probe.horizon}" if probe.horizon else ""
        starts = {state: chance for state, chance in zip(w.mdp.states, w.mdp.start) if chance}
        units = f"{probe.episodes} {probe.collector.unit_words.removesuffix('s')}(s)"
        yield f"smallest MDP found: γ = {w.mdp.gamma}, start {starts}, {units}{steps}"
        for row in to_rows(w.mdp):
            pair = w.mdp.states.index(row.state), w.mdp.actions.index(row.action)
            policies = [
                f"{symbol} = {table[pair]}"
                for symbol, table in zip(("π", "μ", "π_ref"), w.policies)
                if table is not None
            ]
            features = f", features {np.asarray(w.features)[pair].tolist()}" * (w.cells is None)
            move = f"{row.state} -{row.action}-> {row.successor}"
            yield f"  {move}: probability {row.probability}, reward {row.reward}, {', '.join(policies)}{features}"
    if w.critic is not None:
        yield f"Under the wrong critic {dict(zip(w.mdp.states, w.critic.tolist()))}:"
    if w.cells:
        yield f"cells: {[w.cells[k] for k in shown]}"
    elif len(shown) < w.gradient.size:
        yield f"The entries of the flattened θ where they differ most: {shown.tolist()}"
    if w.leak:
        whose = f"The {first_part(w)}'s steps have" if w.leak.is_between_episodes else "It has"
        yield f"{whose} the mean {vector(w.leak.before)}, which moves {change_words(w.leak)}:"
    yield f"{'mean target:    ' if w.cells else 'expected update:'} {vector(w.expected_update)}"
    yield f"should be:       {vector(w.gradient)}"


def failure_message(result: Audit) -> str:
    parts = []
    for finding in (each for each in result.telling if not each.unbiased):
        lines = [f"cause {cause_sentence(result, finding, cause, _keyword)}" for cause in finding.causes]
        lines += [UNNAMED] * (not lines) + [error_sentence(result, finding)] * (finding.error > result.tolerance)
        lines += [trend_sentence(finding)] if finding.by_size else []
        lines += _witness_lines(result, finding.witness) if finding.witness else ()
        parts.append(
            f"{result.rule} is {finding.grade} in scenario {finding.scenario!r}\n" + indent("\n".join(lines), "  ")
        )
    first = [headline(result, result.rule, _keyword)]
    return "\n\n".join([*first, *parts, *trends(result), *advice(result, _keyword)])
