"""An audit in words."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from ..checkers.auditing import Audit, ProbeResult, ScenarioResult
from ..checkers.auditing.scenarios import SCENARIOS
from ..checkers.auditing.vectors import decimal, direction, disagreement, in_units, largest_entry, norm
from ..checkers.auditing.wording import SHOWN, cause_sentences, error_sentence
from ..models import Array
from .mdp_text import heading, mdp_rows
from .output import number, say, table

LONGEST = 24  # A longer fraction is shown as a decimal.
STYLES = {"exact": "bold green", "rescaled": "bold green", "biased": "bold yellow", "downhill": "bold red"}


def reference_name(result: Audit, finding: ScenarioResult) -> str:
    if not finding.discounted:
        return "the gradient without γ^t"
    if SCENARIOS[finding.scenario].stops_early:
        return "the gradient's terms for the steps taken"
    return "the gradient of the discounted feedback" if result.feedback.startswith("policy") else "the gradient"


def explanation(result: Audit, finding: ScenarioResult) -> list[str]:
    """The sentences that explain one scenario's result, as plain text."""
    causes = cause_sentences(result, finding, lambda name, value: f"--{name} {value}")
    return [_grade(result, finding), *causes, *_critic(finding), *_basis(result, finding)]


def _grade(result: Audit, finding: ScenarioResult) -> str:
    reference = reference_name(result, finding)
    if finding.example.probe.episodes > 1:
        reference += f", {'averaged' if finding.example.averaged else 'summed'} over the episodes"
    if finding.grade == "exact":
        return f"The expected update equals {reference}."
    if finding.grade == "rescaled":
        unit = "steps" if SCENARIOS[finding.scenario].has_fixed_length else "episodes"
        several = len(finding.multiples) > 1
        multiples = [f"{c:.6g}" + f" with {n} {unit}" * several for n, c in finding.multiples.items()]
        return f"The expected update is a positive multiple of {reference}: {', '.join(multiples)}."
    if finding.grade == "downhill":
        below = "the last MDP below" if len(worth_showing(result, finding)) > 1 else "the MDP below"
        where = below if result.generated else "this MDP"
        return f"The expected update is not {reference}, and on {where} it lowers the objective."
    if finding.exhibit.leak:
        return "With the true critic its mean is right, but later episodes move the update of an earlier one's steps."
    if finding.parallel:
        return (
            f"The expected update is a multiple of {reference}, but not the same one on every probe. "
            "If the multiple depends only on γ, --gamma fixes it."
        )
    shown, where = finding.exhibit, "the MDP below" if result.generated else "this MDP"
    if not shown.expected_update.any():
        return f"The expected update is 0 on {where}, where {reference} is not."
    if shown.angle is None:
        return f"The expected update is not 0 on {where}, where {reference} is."
    text = f"The expected update points in another direction than {reference}."
    if shown.angle > 90.01:
        is_gradient = SCENARIOS[finding.scenario].has_gradient_as_reference(finding.discounted)
        why = "Rounding may be what makes the angle obtuse" if is_gradient else "That is not the whole gradient"
        text += f" {why}, and the update is not shown to lower the objective."
    return text


def _critic(finding: ScenarioResult) -> Iterator[str]:
    if finding.needs_exact_critic:
        text = "It depends on an exact critic: a wrong one moves its mean, as is normal for a rule that bootstraps."
        if finding.gae_lambda is not None:
            text += f" {'Otherwise it' if finding.causes else 'It'} matches GAE(λ = {finding.gae_lambda:.4g})."
        yield text
    elif finding.rollouts:
        yield "It does not depend on an exact critic."
    if finding.reads_terminal_values:
        yield "It relies on next_values being 0 where an episode terminated. Mask a learned critic there."


def _basis(result: Audit, finding: ScenarioResult) -> Iterator[str]:
    if finding.rollouts:
        where = f"{finding.probes} probes" if result.generated else "your MDP"
        error = error_sentence(result, finding)
        if finding.unbiased and finding.error > result.tolerance:
            error += " The excess is within the rule's own rounding."
        if finding.unclear:
            error += f" That leaves out {finding.unclear} of the probes, where rounding hides the result."
        yield f"Checked on all {finding.rollouts:,} rollouts of {where}. {error}"
    else:
        yield "Computed in closed form."
    if finding.unbiased and (caveat := SCENARIOS[finding.scenario].caveat):
        yield caveat
    if finding.unbiased and not result.generated:
        yield "That holds for this MDP and policy alone. Without --mdp, probes look for a bias elsewhere."


def _short(x: Any, digits: int) -> str:
    text = number(x, digits)
    return text if len(text) <= LONGEST else decimal(x, digits)


def setting_text(shown: ProbeResult) -> str:
    probe = shown.probe
    kind = probe.collector.horizon_words
    parts = [heading(probe.mdp)] if np.count_nonzero(probe.mdp.start) <= 8 else [f"γ = {number(probe.mdp.gamma)}"]
    parts += [f"{probe.episodes} episodes"] * (probe.episodes > 1) + [f"{kind} {probe.horizon}"] * bool(probe.horizon)
    return ", ".join(parts)


def probe_rows(shown: ProbeResult) -> list[list[str]]:
    """The header, then a row for each action, with the policy and its features."""
    probe = shown.probe
    told = {} if probe.feedback == "reward" else {"feedback": probe.task.rewards}
    rows = list(mdp_rows(probe.mdp, {**told, "policy": probe.policy}))
    if probe.features is None:
        return rows
    features = [", ".join(map(number, row)) for row in probe.features[probe.mdp.available]]
    return [[*row, cell] for row, cell in zip(rows, ["features", *features])]


def vector_rows(shown: ProbeResult, reference: str = "gradient") -> list[list[str]]:
    """The header, then a row for each parameter: of a large table, where the vectors differ most, or are largest."""
    columns: dict[str, Array] = {"expected update": shown.expected_update, reference: shown.gradient}
    if leak := shown.leak:
        change = f"with {leak.amount:g} added to later {leak.changed}"
        columns = {reference: shown.gradient, "first episode's update": leak.before, change: shown.expected_update}
    if split := shown.split:
        columns |= {"bias from no γ^t": split.missing_discount, "bias from λ for γ": split.wrong_discount}
    mdp = shown.mdp
    if shown.features is None:
        choices = mdp.available & (mdp.available.sum(-1, keepdims=True) > 1) | (shown.expected_update != 0)
        places = {(s, a): f"{mdp.states[s]}, {mdp.actions[a]}" for s, a in np.argwhere(choices).tolist()}
    else:
        places = {(k,): f"θ{k}" for k in range(len(shown.gradient))}  # type: ignore[misc]
    interest = disagreement(*shown.compared) if shown.differs else abs(direction(shown.gradient))
    gap = interest.reshape(shown.gradient.shape)
    indices, digits = sorted(sorted(places, key=lambda index: -gap[index])[:SHOWN]), shown.digits
    rows = [[places[index], *(_short(x[index], digits) for x in columns.values())] for index in indices]
    if len(places) > SHOWN:
        rows.append([f"and {len(places) - SHOWN:,} more", *[""] * len(columns)])
    return [["parameter", *columns], *rows]


def _percentage(part: Array, whole: Array) -> str:
    """The length of one vector as a share of another's."""
    a, b = largest_entry(part), largest_entry(whole)
    share = 100 * a / b * float(norm(in_units(part, a)) / norm(in_units(whole, b)))
    return f"{float(share):,.0f}%" if 1 <= share < 1e9 else f"{decimal(share, 2)}%"


def angle_text(shown: ProbeResult) -> str:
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
    settings += [f"{result.feedback} feedback"] * (result.feedback != "reward")
    return result.rule + f" ({', '.join(settings)})" * bool(settings)


def worth_showing(result: Audit, finding: ScenarioResult) -> list[tuple[str, ProbeResult, str]]:
    """What is worth showing of a scenario: each with its title, and the heading of its reference."""
    is_gradient = SCENARIOS[finding.scenario].has_gradient_as_reference(finding.discounted)
    reference = "gradient" if is_gradient else "reference"
    if not result.generated:
        return [("On this MDP", finding.exhibit, reference)]
    chosen = []
    if len(result.findings) == 1 and (finding.example.split or not finding.witness):
        title = "For example"
        if finding.grade != "exact" and not finding.example.differs:
            title += ", on an MDP that does not show it"
        elif finding.grade == "downhill" and (finding.example.angle or 0) <= 90:
            title += ", on an MDP where it is biased but not downhill"
        chosen.append((title, finding.example, reference))
    if finding.witness:
        what = "on which it goes downhill" if finding.grade == "downhill" else "that shows it"
        chosen.append((f"The smallest MDP found {what}", finding.witness, reference))
    return chosen


def print_audit(result: Audit) -> None:
    for k, finding in enumerate(result.findings):
        title = f"{rule_text(result)}, scenario {finding.scenario}: {finding.grade}"
        say("\n" * (k > 0) + title, style=STYLES[finding.grade])
        for sentence in explanation(result, finding):
            say(sentence)
        for title, shown, reference in worth_showing(result, finding):
            say(f"\n{title}: {setting_text(shown)}", style="bold")
            if result.generated:
                header, *rows = probe_rows(shown)
                say(table(header, rows))
                say("")
            header, *rows = vector_rows(shown, reference)
            say(table(header, rows))
            if not shown.leak:
                say(f"\n{angle_text(shown)}")
    if len(result.findings) > 1:
        say("")
        grades = [(finding.scenario, finding.grade, ", ".join(finding.causes)) for finding in result.findings]
        say(table(["scenario", "grade", "causes"], grades))
