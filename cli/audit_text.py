"""An audit in words."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from ..checkers.auditing import Audit, ProbeResult, ScenarioResult, wording
from ..checkers.auditing.diagnosing.faults import beyond_missing_discount
from ..checkers.auditing.vectors import direction, disagreement, in_units, largest_entry, norm
from ..checkers.auditing.wording import SHOWN
from ..models import Array
from ..models.arithmetic.conversions import decimal
from .mdp_text import mdp_rows, short_heading
from .output import number, say, table

LONGEST = 24  # A longer fraction is shown as a decimal.
STYLES = {"exact": "bold green", "rescaled": "bold green", "biased": "bold yellow", "downhill": "bold red"}


class Exhibit(NamedTuple):
    title: str
    shown: ProbeResult
    reference: str  # The heading of the reference's column.


def _flag(name: str, value: Any) -> str:
    return " ".join(f"--{name} {each}" for each in (value if isinstance(value, list) else [value]))


def headline(result: Audit) -> str:
    return wording.headline(result, rule_text(result), _flag)


def qualifications(result: Audit) -> list[str]:
    """The headline, if it says more than the grade."""
    return [f"{headline(result)}."] * (not headline(result).endswith(f": {result.grade}"))


def remarks(result: Audit) -> list[str]:
    """What follows the scenarios' accounts."""
    return [*wording.trends(result), *advice(result)]


def advice(result: Audit) -> list[str]:
    return list(wording.advice(result, _flag))


def account(result: Audit, finding: ScenarioResult) -> list[str | Exhibit]:
    """One scenario's result as plain sentences, with each exhibit under the sentence that describes it."""
    parts: list[str | Exhibit] = [_target_grade(result, finding) if result.goal.is_target else _grade(result, finding)]
    for cause in finding.causes:
        parts.append(wording.cause_sentence(result, finding, cause, _flag))
        if shown := finding.exhibits.get(cause):
            does = "sends it downhill" if (shown.angle or 0) > 90 else "moves it"
            parts.append(Exhibit(f"Here this alone {does}", shown, _reference(result, finding, shown)))
    parts += [wording.UNNAMED] * (not finding.causes and not finding.unbiased)
    if finding.witness and not finding.has_right_mean and beyond_missing_discount(finding.accepted):
        parts.append("The vectors below have the allowed biases in them too.")
    parts += _exhibits(result, finding)
    parts += [wording.trend_sentence(finding)] if finding.by_size else []
    return [*parts, *_ratio(finding), *_critic(result, finding), *_variance(result, finding), *_basis(result, finding)]


def _grade(result: Audit, finding: ScenarioResult) -> str:
    reference, start = wording.reference_words(result, finding), "The expected update"
    if finding.by_twin:
        start = "With every ratio at 1, the expected update"
    elif result.goal.kind == "advantage":
        start = "The mean of Σ γ^t · advantage · score"
    if finding.example.probe.episodes > 1 and finding.has_right_mean:
        unit = finding.example.probe.collector.unit_words
        reference += f", {'averaged' if finding.example.averaged else 'summed'} over the {unit}"
    if finding.has_right_mean and finding.multiples:
        unit = "steps" if finding.example.probe.collector.has_fixed_length else "episodes"
        several = len(finding.multiples) > 1
        multiples = [f"{c:.6g}" + f" with {n} {unit}" * several for n, c in finding.multiples.items()]
        return f"{start} is a positive multiple of {reference}: {', '.join(multiples)}."
    if finding.has_right_mean:
        return f"{start} equals {reference}{'' if finding.unbiased else ', on clean data and with the true critic'}."
    if finding.unbiased or (finding.accepted and not (finding.witness and _shows_the_mean(finding.witness))):
        return f"{start} differs from {reference} by what is allowed, and by nothing else."
    if finding.grade == "downhill":
        where = ("some MDPs" if finding.exhibits else "the MDP below") if result.generated else "this MDP"
        return f"{start} is not {reference}, and on {where} it lowers the objective."
    return f"{start} {_bias(result, finding, reference)}"


def _shows_the_mean(shown: ProbeResult) -> bool:
    return shown.leak is None and shown.critic is None


def _bias(result: Audit, finding: ScenarioResult, reference: str) -> str:
    if finding.parallel:
        return f"is a multiple of {reference}, but not the same one on every probe."
    shown, where = finding.exhibit, "the MDP below" if result.generated else "this MDP"
    if not shown.expected_update.any():
        return f"is 0 on {where}, unlike {reference}."
    if shown.angle is None:
        return f"should be 0 on {where}, like {reference}, and is not."
    text = f"points in another direction than {reference}."
    if shown.angle > 90.01 and any(each.fades for each in result.findings):
        return f"{text} On {where} it even points backwards, but only because the batch is so small."
    if shown.angle > 90.01:
        is_gradient = _reference(result, finding, shown) == "gradient"
        why = "Rounding may be what makes the angle obtuse" if is_gradient else "That is not the whole gradient"
        text += f" {why}, and the update is not shown to lower the objective."
    return text


def _target_grade(result: Audit, finding: ScenarioResult) -> str:
    contracts = "contracts" if finding.contracts else "does not contract"
    if finding.has_right_mean:
        return f"The mean target has {finding.true_critic} as a fixed point, and it {contracts}."
    why = ", by what is allowed and by nothing else" * finding.unbiased
    true = "neither Q^π nor Q*" if result.goal.kind == "q" and not result.expected else f"not {finding.true_critic}"
    return f"The fixed point of the mean target is {true}{why}. It {contracts}."


def _ratio(finding: ScenarioResult) -> Iterator[str]:
    if finding.by_twin and finding.treatment and finding.unbiased:
        whose = {"step": "its", "episode": "its episode's"}.get(finding.treatment.level, "its episode's mean")
        clip = f", clipped to {wording.clip_words(finding.clip)} as PPO does" * bool(finding.clip)
        if finding.treatment.power == 1 and finding.treatment.bounds[1] == np.inf:
            name = {"clipped": "clipped surrogate", "gradient": "objective"}.get(finding.reference, "surrogate")
            yield f"Off-policy it follows the {name} of its own advantages: each step has {whose} ratio{clip}."


def _critic(result: Audit, finding: ScenarioResult) -> Iterator[str]:
    matches = (
        f" {'Otherwise it' if finding.estimator and finding.estimator.faults else 'It'} matches {finding.matches}."
    )
    if finding.needs_exact_critic:
        text = "It depends on an exact critic: a wrong one moves its mean, as is normal for a rule that bootstraps."
        yield text + matches * bool(finding.matches)
    elif finding.rollouts:
        yield "It does not depend on an exact critic."


def _variance(result: Audit, finding: ScenarioResult) -> Iterator[str]:
    if finding.variance is not None:
        where = "the first probe" if result.generated else "this MDP"
        scale = " at the same scale" * (finding.reinforce_scale != 1)
        own, plain = finding.variance, finding.reinforce_variance
        yield f"On {where} its variance is {own:.4g}, and REINFORCE's{scale} is {plain:.4g}."


def _basis(result: Audit, finding: ScenarioResult) -> Iterator[str]:
    if finding.rollouts:
        where = f"{finding.probes} probes" if result.generated else "your MDP"
        text = f"Checked on all {finding.rollouts:,} rollouts of {where}."
        if finding.sampled:
            text = (
                f"Checked on {finding.rollouts:,} rollouts of {where}. On {finding.sampled} the batches were sampled, "
            )
            text += f"and the mean is known to within {100 * finding.interval:.2g}% of its length."
        if finding.has_right_mean or not finding.unbiased:
            text += f" {wording.error_sentence(result, finding)}"
        if finding.has_right_mean and finding.error > result.tolerance:
            text += " The excess is within " + ("that interval." if finding.sampled else "the rule's own rounding.")
        if finding.unclear:
            text += f" That leaves out {finding.unclear} of the probes, where rounding hides the result."
        yield text
    else:
        yield "Computed in closed form."
    if finding.unbiased and not result.generated:
        yield "That holds for this MDP and policy alone. Without --mdp, probes look for a bias elsewhere."


def _short(x: Any, digits: int) -> str:
    text = number(x, digits)
    return text if len(text) <= LONGEST else decimal(x, digits)


def setting_text(shown: ProbeResult) -> str:
    probe = shown.probe
    kind = probe.collector.horizon_words
    parts = [short_heading(probe.mdp)]
    parts += [f"{probe.episodes} {probe.collector.unit_words}"] * (probe.episodes > 1)
    parts += [f"{kind} {probe.horizon}"] * bool(probe.horizon)
    limit = probe.collector.time_limit(probe.horizon)
    parts += [f"time limit {limit}"] * bool(limit and probe.collector.has_fixed_length)
    return ", ".join(parts)


def probe_rows(shown: ProbeResult) -> list[list[str]]:
    """The header, then a row for each action, with the policy and its features."""
    probe = shown.probe
    told = {} if probe.feedback == "reward" else {"feedback": probe.paid.rewards}
    policies = {name: x for name, x in zip(("policy", "behaviour", "reference"), shown.policies) if x is not None}
    critic = {} if shown.critic is None else {"critic": np.broadcast_to(shown.critic[:, None], probe.policy.shape)}
    rows = list(mdp_rows(probe.mdp, {**told, **policies, **critic}))
    if probe.features is None or shown.cells is not None:
        return rows
    features = [", ".join(map(number, row)) for row in probe.features[probe.mdp.available]]
    return [[*row, cell] for row, cell in zip(rows, ["features", *features])]


def vector_rows(shown: ProbeResult, reference: str = "gradient") -> list[list[str]]:
    """The header, then a row for each parameter: of a large table, where the vectors differ most, or are largest."""
    mean = "expected update" if shown.cells is None else "mean target"
    columns: dict[str, Array] = {mean: shown.expected_update, reference: shown.gradient}
    if leak := shown.leak:
        part = f"{wording.first_part(shown)}'s {'update' if shown.cells is None else 'part'}"
        before = part if leak.is_between_episodes else mean
        columns = {reference: shown.gradient, before: leak.before, wording.change_words(leak): shown.expected_update}
    if shown.fixed_point is not None:
        columns["fixed point"] = shown.fixed_point
    if split := shown.split:
        columns |= {"bias from no γ^t": split.missing_discount, "bias from λ for γ": split.wrong_discount}
    mdp = shown.mdp
    places: dict[tuple[int, ...], str]
    if shown.cells is not None:
        places = {(k,): cell for k, cell in enumerate(shown.cells)}
    elif shown.features is None:
        choices = mdp.available & (mdp.available.sum(-1, keepdims=True) > 1) | (shown.expected_update != 0)
        places = {(s, a): f"{mdp.states[s]}, {mdp.actions[a]}" for s, a in np.argwhere(choices).tolist()}
    else:
        places = {(k,): f"θ{k}" for k in range(len(shown.gradient))}
    interest = disagreement(*shown.compared) if shown.differs else abs(direction(shown.gradient))
    gap = interest.reshape(shown.gradient.shape)
    indices, digits = sorted(sorted(places, key=lambda index: -gap[index])[:SHOWN]), shown.digits
    rows = [[places[index], *(_short(x[index], digits) for x in columns.values())] for index in indices]
    if len(places) > SHOWN:
        rows.append([f"and {len(places) - SHOWN:,} more", *[""] * len(columns)])
    return [["parameter" if shown.cells is None else "critic at", *columns], *rows]


def _percentage(part: Array, whole: Array) -> str:
    """The length of one vector as a share of another's."""
    a, b = largest_entry(part), largest_entry(whole)
    share = 100 * a / b * float(norm(in_units(part, a)) / norm(in_units(whole, b)))
    return f"{float(share):,.0f}%" if 1 <= share < 1e9 else f"{decimal(share, 2)}%"


def angle_text(shown: ProbeResult) -> str:
    if shown.leak or shown.cells is not None:
        return ""
    if (angle := shown.angle) is None:
        text = "One of the two is zero." if any(x.any() for x in shown.compared) else "Both are zero."
    else:  # Decimals are cut to match the table, and digits kept where they decide between uphill and downhill.
        text = f"Angle between them: {round(angle, shown.digits - 3):.{7 if abs(angle - 90) < 0.01 else 4}g}°."
    if shown.split and shown.gradient.any():
        shares = [_percentage(part, shown.gradient) for part in shown.split.by_cause.values()]
        text += (
            f" The missing γ^t moves it by {shares[0]} of the gradient's length, and λ in place of γ by {shares[1]}."
        )
    return text


def rule_text(result: Audit) -> str:
    settings = [f"λ = {number(result.lam)}"] if result.lam is not None else []
    settings += [f"{result.goal.kind} for each step"] * (result.goal.kind != "update")
    settings += [f"{symbol} = {x:g}" for symbol, x in (("β", result.goal.kl), ("τ", result.goal.entropy)) if x]
    settings += [f"{result.feedback} feedback"] * (result.feedback != "reward")
    return result.rule + f" ({', '.join(settings)})" * bool(settings)


def _reference(result: Audit, finding: ScenarioResult, shown: ProbeResult) -> str:
    if shown.critic is not None:
        return "expected estimator"
    if result.goal.is_target:
        return finding.true_critic
    is_whole = shown.probe.collector.has_gradient_as_reference(finding.discounted)
    return "gradient" if is_whole and (finding.by_twin or finding.reference == "gradient") else "reference"


def _exhibits(result: Audit, finding: ScenarioResult) -> Iterator[Exhibit]:
    def exhibit(title: str, shown: ProbeResult) -> Exhibit:
        return Exhibit(title, shown, _reference(result, finding, shown))

    if not result.generated:
        yield exhibit("On this MDP", finding.exhibit)
    elif finding.exhibits:
        if len(finding.causes) > 1 and finding.example.differs:
            yield exhibit("Here they act together", finding.example)
    elif finding.witness and finding.witness.critic is not None:
        yield exhibit("Under a wrong critic, on this MDP", finding.witness)
    elif finding.witness:
        what = "on which it goes downhill" if finding.grade == "downhill" else "that shows it"
        yield exhibit(f"The smallest MDP found {what}", finding.witness)
    elif finding.unbiased and len(result.findings) == 1:
        yield exhibit("For example", finding.example)


def summary_rows(result: Audit) -> list[list[str]]:
    """The header, then a row for each scenario."""
    rows = [[each.scenario, each.grade, ", ".join(each.causes), ", ".join(each.accepted)] for each in result.findings]
    return [row[: 3 + bool(result.accepted)] for row in (["scenario", "grade", "causes", "allowed"], *rows)]


def _print_exhibit(result: Audit, exhibit: Exhibit) -> None:
    title, shown, reference = exhibit
    say(f"{title}: {setting_text(shown)}", style="bold")
    for header, *rows in [probe_rows(shown)] * result.generated + [vector_rows(shown, reference)]:
        say(table(header, rows))
        say("")
    if text := angle_text(shown):
        say(f"{text}\n")


def print_audit(result: Audit) -> None:
    say(headline(result), style=STYLES[result.grade])
    if several := len(result.findings) > 1:
        header, *rows = summary_rows(result)
        say("")
        say(table(header, rows))
    for finding in result.telling:
        if several:
            say(f"\n{rule_text(result)}, scenario {finding.scenario}: {finding.grade}", style=STYLES[finding.grade])
        parts = account(result, finding)
        for part, following in zip(parts, [*parts[1:], ""]):
            if isinstance(part, str):
                say(part + "\n" * isinstance(following, Exhibit))
            else:
                _print_exhibit(result, part)
    for sentence in remarks(result):
        say(f"\n{sentence}")
