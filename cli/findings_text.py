"""The table of verdicts, and one finding in full."""

import shlex
from collections import Counter
from collections.abc import Sequence

from rich.text import Text

from ..checkers import Verdict, Witness
from ..checkers.findings import Finding
from .output import printable, say, table
from .witness_text import print_witness

COLOURS = {Verdict.PROVED: "green", Verdict.REFUTED: "magenta", Verdict.WITNESSED: "blue", Verdict.TESTED: "cyan"}


def _verdict(finding: Finding) -> Text:
    return Text(finding.verdict, COLOURS[finding.verdict] if finding.as_expected else "bold red")


def print_verdicts(findings: Sequence[Finding], seed: int) -> None:
    verdicts = table(("claim", "verdict", "evidence"), ())
    for finding, following in zip(findings, [*findings[1:], findings[-1]]):
        summary = finding.summary if finding.as_expected else f"FAILED: expected {finding.entry.expected}"
        cells = Text(printable(finding.entry.id)), _verdict(finding), Text(summary)
        verdicts.add_row(*cells, end_section=following.entry.topic != finding.entry.topic)
    say(verdicts)
    failed = [finding for finding in findings if not finding.as_expected]
    for finding in failed:
        _explain(finding, seed)
    counts = Counter(finding.verdict for finding in findings)
    tally = ", ".join(f"{counts[verdict]} {verdict}" for verdict in Verdict if counts[verdict])
    say(f"\n{len(findings)} claim{'s' * (len(findings) > 1)}: {tally}.")
    if failed:
        say(f"{len(failed)} of {len(findings)} did not get the expected verdict.", style="bold red")
    else:
        say("Every verdict is the expected one. For the evidence: mdpcheck show CLAIM", style="bold")


def _explain(finding: Finding, seed: int) -> None:
    entry = finding.entry
    say(f"\n{entry.id}: {finding.verdict}, but {entry.expected} was expected.", style="bold red")
    say("\n".join(filter(None, (entry.statement, finding.evidence))))
    if finding.witness:
        print_case(finding.witness, described=bool(entry.paper))
        say(f"Save this case with: mdpcheck show {shlex.quote(entry.id)} --seed {seed} --out witness.json")


def print_case(witness: Witness, described: bool = True) -> None:
    if described and witness.claim.description:
        say(f"The claim as it is checked: {' '.join(witness.claim.description.split())}")
    say("")
    print_witness(witness)
