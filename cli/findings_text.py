"""The table of verdicts, and one finding in full."""

import shlex
import sys
from collections.abc import Iterable, Sequence
from shutil import get_terminal_size
from textwrap import fill
from typing import TYPE_CHECKING, Any

from rich.text import Text

from ..checkers import Verdict, Witness
from ..checkers.ledger import Finding, Origin
from ..checkers.searching.wording import only_where_episodes_end
from ..checkers.targets import find_entry
from . import notations
from .findings_theorems import ORIGINS, UNCHECKED, by_origin, tallies, wholes
from .output import printable, say, table
from .witness_text import case_title, print_inputs, print_witness

if TYPE_CHECKING:
    from ..proofs.kernel import Statement

COLOURS = {Verdict.PROVED: "green", Verdict.REFUTED: "magenta", Verdict.WITNESSED: "blue", Verdict.TESTED: "cyan"}


def _verdict(finding: Finding) -> Text:
    return Text(finding.verdict, COLOURS[finding.verdict] if finding.as_expected else "bold red")


def _summary(finding: Finding) -> str:
    entry = finding.entry
    if not finding.as_expected:
        where = f". It {finding.summary}" if only_where_episodes_end(finding.continuing) else ""
        return f"FAILED: expected {entry.expected}{where}"
    if finding.theorem and entry.part_of:
        return "kernel; one part of a theorem"
    return finding.summary + "; see below" * bool(finding.remarks or finding.unproved)


def _print_table(findings: Sequence[Finding]) -> None:
    verdicts = table(("claim", "verdict", "evidence"), ())
    for finding, following in zip(findings, [*findings[1:], findings[-1]]):
        cells = Text(printable(finding.entry.id)), _verdict(finding), Text(_summary(finding))
        verdicts.add_row(*cells, end_section=following.entry.topic != finding.entry.topic)
    say(verdicts)


def print_theorems(findings: Sequence[Finding]) -> None:
    """Each theorem of the papers that these findings bear on, with all of its parts."""
    shown = wholes(findings)
    for result, parts in shown:
        say("\n" + _filled(f"{result.name}: “{result.quote}”", ""), style="bold")
        for part in parts:
            say(_filled(f"{part.entry.id}{' (ours)' * part.entry.ours}: {part.words}", f"  {part.label:12}"))
        say(_filled(result.unproved, f"  {'not proved':12}"))
    if unchecked := [whole.result.id for whole in shown if not whole.is_checked]:
        say("\n" + _filled(UNCHECKED, ""))
        say(f"To check every part: mdpcheck verify {' '.join(unchecked)}")


def print_verdicts(findings: Sequence[Finding], seed: int) -> None:
    groups = by_origin(findings)
    for place, (origin, group) in enumerate(groups.items()):
        if list(groups) != [Origin.USER]:
            say("\n" * bool(place) + ORIGINS[origin], style="bold")
        _print_table(group)
    print_theorems(findings)
    failed = [finding for finding in findings if not finding.as_expected]
    for finding in findings:
        if not finding.as_expected:
            _explain(finding, seed)
        elif finding.remarks or finding.unproved:
            say(f"\n{heading_text(finding)}", style="bold")
            _say_paragraphs(finding, "Remarks", "No proof")
    say("\n" + "\n".join(tallies(findings)))
    if failed:
        say(f"{len(failed)} of {len(findings)} did not get the expected verdict.", style="bold red")
    else:
        say("Every verdict is the expected one. For the evidence: mdpcheck show CLAIM", style="bold")


def _explain(finding: Finding, seed: int) -> None:
    entry = finding.entry
    say(f"\n{heading_text(finding)}", style="bold red")
    _say_paragraphs(finding, "Claim", "Evidence", "Remarks", "No proof")
    _print_failed_step(finding)
    if finding.stopped_at:
        print_inputs(finding.entry.claim, finding.stopped_at)
    if finding.witness:
        _print_case(finding, finding.witness)
        say(f"Save this case with: mdpcheck show {shlex.quote(entry.id)} --seed {seed} --out witness.json")


def _print_case(finding: Finding, witness: Witness) -> None:
    if finding.entry.paper and witness.claim.description:
        _say_labelled("Checked", " ".join(witness.claim.description.split()))
    say("")
    print_witness(witness)


def heading_text(finding: Finding) -> str:
    entry = finding.entry
    if not finding.as_expected:
        return f"{entry.id}: {finding.verdict}, but {entry.expected} was expected"
    return f"{entry.id}: {finding.verdict}" + (f" ({entry.kind})" if entry.kind else "")


def paragraphs(finding: Finding) -> dict[str, str]:
    """What there is to say in words, by its label."""
    entry = finding.entry
    whose = "Our repair or variant, and no claim of the" if entry.ours else "The"
    labelled = {
        "Source": entry.paper and f"{whose} {entry.paper} paper, {entry.section}",
        "Quote": entry.quote and f"“{entry.quote}”",
        "Claim": entry.statement,
        "Reading": entry.reading,
        "Evidence": finding.evidence,
        "Remarks": " ".join(finding.remarks),
        "No proof": finding.unproved,
        "Proof": finding.outline,
        "Lemmas": ", ".join(finding.theorem.lemmas) if finding.theorem else "",
        "Assumed": finding.assumed,
        "Note": entry.note,
        "Part of": ", ".join(result.name for result in entry.part_of),
        "Repair": f"{entry.repair}: {find_entry(entry.repair).statement}" if entry.repair else "",
    }
    return {label: text for label, text in labelled.items() if text}


def _say_paragraphs(finding: Finding, *labels: str) -> None:
    for label, text in paragraphs(finding).items():
        if label in labels:
            _say_labelled(label, text)


def _filled(text: str, label: str) -> str:
    width = min(get_terminal_size().columns, 100) if sys.stdout.isatty() else 80
    return fill(text, width, initial_indent=label, subsequent_indent=" " * len(label), break_on_hyphens=False)


def _say_labelled(label: str, text: str) -> None:
    say(_filled(text, f"{label:10}"))


def conclusions(formal: "Statement") -> list[tuple[str, Any]]:
    """Each part of a conjunction apart, and without a name."""
    from ..proofs.terms import And

    whole = formal.conclusion
    return [("", part) for part in (whole.args if type(whole) is And else [whole])]


def _print_formulas(title: str, named: Iterable[tuple[str, Any]]) -> None:
    from .formulas import lines

    width = get_terminal_size().columns - 8 if sys.stdout.isatty() else sys.maxsize
    say(f"\n{title}", style="bold")
    for name, term in named:
        if name:
            say(f"  {name}:")
        for depth, text in lines(term, notations.Text(), width):
            say("  " * (depth + (3 if name else 1)) + text.strip())


def failed_step(finding: Finding) -> dict[str, list[str]]:
    """Lines under their titles, if the solver refused a step of the user's own proof."""
    if not (found := finding.countermodel):
        return {}
    from .formulas import to_text

    return {
        "The goal of the step that failed": [to_text(found.goal)],
        "The facts that it had": list(map(to_text, found.facts)) or ["none"],
        "The solver's countermodel, in which a sum or a maximum is just a number": [
            f"{to_text(term)} = {value}" for term, value in found.values.items()
        ],
    }


def _print_failed_step(finding: Finding) -> None:
    for title, lines in failed_step(finding).items():
        say(f"\n{title}", style="bold")
        say("\n".join(f"  {line}" for line in lines))


def print_finding(finding: Finding) -> None:
    say(heading_text(finding) + "\n", style="bold")
    for label, text in paragraphs(finding).items():
        _say_labelled(label, text)
    if finding.formal:
        _print_formulas("Hypotheses", finding.formal.hypotheses.items())
        _print_formulas("Conclusion", conclusions(finding.formal))
    if finding.theorem and finding.theorem.steps:
        _print_formulas("Steps of the proof", finding.theorem.steps)
    _print_failed_step(finding)
    if finding.stopped_at:
        print_inputs(finding.entry.claim, finding.stopped_at)
    if finding.attained:
        say("\nThe bound is attained", style="bold")
        print_witness(finding.attained)
    if finding.witness:
        say(f"\n{case_title(finding.witness, finding.entry.expected == Verdict.WITNESSED)}", style="bold")
        _print_case(finding, finding.witness)
    print_theorems([finding])
