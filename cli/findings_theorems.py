"""Findings in groups: by whose claim each is, and by the papers' theorems, each with all of its parts."""

from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

from ..checkers import Verdict
from ..checkers.ledger import Entry, Finding, Headline, MainResult, Origin
from ..checkers.targets import find_entry
from .output import counted

ORIGINS = {Origin.PAPER: "The papers' own claims", Origin.OURS: "Our repairs and variants", Origin.USER: "Your claims"}
UNCHECKED = "A verdict in brackets is the one that is expected: that part was not checked on this run."


def by_origin(findings: Sequence[Finding]) -> dict[Origin, list[Finding]]:
    groups = {origin: [finding for finding in findings if finding.entry.origin == origin] for origin in Origin}
    return {origin: group for origin, group in groups.items() if group}


def counts(findings: Sequence[Finding]) -> dict[Verdict, int]:
    found = Counter(finding.verdict for finding in findings)
    return {verdict: found[verdict] for verdict in Verdict if found[verdict]}


def tallies(findings: Sequence[Finding]) -> list[str]:
    """A sentence for each origin. No count mixes a paper's claims with ours."""
    lines = []
    for origin, group in by_origin(findings).items():
        whose = ORIGINS[origin] if origin != Origin.USER else counted(len(group), "claim")
        lines.append(f"{whose}: {', '.join(f'{count} {verdict}' for verdict, count in counts(group).items())}.")
    return lines


def headlines(findings: Sequence[Finding]) -> dict[str, list[Headline]]:
    """For each paper, the headlines that these findings bear out."""
    borne_out = {finding.entry.id for finding in findings if finding.as_expected}
    papers = {finding.entry.paper: finding.entry.headlines for finding in findings}
    shown = {paper: [x for x in own if borne_out.issuperset(x.ids)] for paper, own in papers.items()}
    return {paper: own for paper, own in shown.items() if own}


class Part(NamedTuple):
    entry: Entry
    covers: str
    finding: Finding | None  # None if this run did not check it.

    @property
    def verdict(self) -> Verdict:
        return self.finding.verdict if self.finding else self.entry.expected

    @property
    def label(self) -> str:
        return self.verdict if self.finding else f"({self.verdict})"

    @property
    def words(self) -> str:
        """What it covers, and then its repair, or that its verdict is a surprise."""
        if self.finding and not self.finding.as_expected:
            return f"{self.covers}. Expected: {self.entry.expected}"
        return self.covers + (f". Repair: {self.entry.repair}" if self.entry.repair else "")


class Whole(NamedTuple):
    result: MainResult
    parts: list[Part]  # In the order of `Verdict`, the proved first.

    @property
    def is_checked(self) -> bool:
        return all(part.finding for part in self.parts)


def wholes(findings: Sequence[Finding]) -> list[Whole]:
    """The theorems of which these findings are parts. If one of a finding's theorems was all checked, that will do."""
    found, order = {finding.entry.id: finding for finding in findings}, list(Verdict)
    results = set[MainResult]()
    for finding in findings:
        among = finding.entry.part_of
        results.update([result for result in among if result.parts.keys() <= found.keys()] or among)

    def parts(result: MainResult) -> list[Part]:
        listed = (Part(find_entry(id), covers, found.get(id)) for id, covers in result.parts.items())
        return sorted(listed, key=lambda part: order.index(part.verdict))

    return [Whole(result, parts(result)) for result in sorted(results, key=lambda result: result.name)]
