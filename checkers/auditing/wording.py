"""The sentences that the command and `assert_unbiased` share, and the message of a failed assertion."""

from collections.abc import Callable, Iterator
from textwrap import indent

import numpy as np

from ...models import Array, to_rows
from .faults import CAUSES, MissingDiscount, WrongDiscount
from .results import Audit, ScenarioResult
from .vectors import decimal, disagreement

SHOWN = 24  # The most parameters whose entries are printed. The JSON has them all.


def cause_sentences(result: Audit, finding: ScenarioResult, option: Callable[[str, str], str]) -> Iterator[str]:
    """`option` writes an option and its value as the reader would: as a flag, or as a keyword."""
    for cause in finding.causes:
        detail = ""
        if cause == WrongDiscount.cause and finding.return_discount:
            c, k = finding.return_discount
            factors = [f"{c:.6g}"] * (c != 1 or not k) + ["γ" + "²" * (k - 1)] * (k > 0)
            detail = f", here by {'λ = ' * (result.lam is not None)}{'·'.join(factors)}"
            if c and not k and result.lam is None and result.generated:
                detail += f". If the rule is meant only for that γ, give {option('gamma', f'{c:.6g}')}"
        elif cause == MissingDiscount.cause and result.lam is None:
            detail = f". Many libraries choose this: {option('allow', cause)} checks everything else"
        yield f"{cause}: {CAUSES[cause]}{detail}."
    if not finding.causes and not finding.unbiased:
        yield "No known fault matches it."


def error_sentence(result: Audit, finding: ScenarioResult) -> str:
    return f"Largest relative error: {finding.error:.2g} (tolerance {result.tolerance:g})."


def failure_message(result: Audit, finding: ScenarioResult) -> str:
    w, probe = finding.exhibit, finding.exhibit.probe
    shown = np.sort(np.argsort(-disagreement(*w.compared), kind="stable")[:SHOWN])

    def vector(x: Array) -> str:
        return f"[{', '.join(decimal(entry, w.digits) for entry in x.ravel()[shown])}]"

    causes = cause_sentences(result, finding, lambda name, value: f"{name}={value!r}")
    lines = [f"cause {sentence}" if finding.causes else sentence for sentence in causes]
    if finding.error > result.tolerance:
        lines.append(error_sentence(result, finding))
    if result.generated:
        steps = f", horizon {probe.horizon}" if probe.horizon else ""
        starts = {state: chance for state, chance in zip(w.mdp.states, w.mdp.start) if chance}
        lines.append(f"smallest MDP found: γ = {w.mdp.gamma}, start {starts}, {probe.episodes} episode(s){steps}")
        for row in to_rows(w.mdp):
            pair = w.mdp.states.index(row.state), w.mdp.actions.index(row.action)
            lines.append(
                f"  {row.state} -{row.action}-> {row.successor}: probability {row.probability}, reward {row.reward}, "
                f"π = {w.policy[pair]}, features {np.asarray(w.features)[pair].tolist()}"
            )
    if len(shown) < w.gradient.size:
        lines.append(f"The entries of the flattened θ where they differ most: {shown.tolist()}")
    if w.leak:
        lines.append(f"The first episode's steps have expected update {vector(w.leak.before)}.")
        lines.append(f"With {w.leak.amount:g} added to the later episodes' {w.leak.changed} it moves:")
    lines += [f"expected update: {vector(w.expected_update)}", f"should be:       {vector(w.gradient)}"]
    return f"{result.rule} is {finding.grade} in scenario {finding.scenario!r}\n" + indent("\n".join(lines), "  ")
