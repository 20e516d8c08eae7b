"""Computing the verdicts of the papers' claims, and of users' own."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from os import PathLike, fspath
from typing import TypeAlias

from ..models.errors import InputError, UserCodeError, unknown
from .claims.claim import Claim
from .findings import Entry, Evidence, Finding, Findings
from .searching.remarks import remarks
from .searching.search import Search, search
from .targets import claims_in, find_claim
from .userfiles import is_user_target
from .verdicts import Verdict

Target: TypeAlias = str | PathLike[str] | Claim


@dataclass(frozen=True, eq=False)
class Searched(Evidence):
    """A search finds no counterexample. Only exact ones count, so a true claim raises no alarm under any seed."""

    claim: Claim
    cases: int | None = None  # In place of the claim's own number.

    def searchable(self, entry: Entry) -> Claim:
        return replace(self.claim, cases=self.cases) if self.cases else self.claim

    def check(self, entry: Entry, seed: int) -> Finding:
        result = search(self.searchable(entry), seed=seed)
        if result.interrupted:
            raise KeyboardInterrupt
        return replace(self._finding(entry, result), remarks=remarks(result))

    def _finding(self, entry: Entry, result: Search) -> Finding:
        if result.witness:
            kind = "fails in floats" if result.witness.inexact else "fails exactly"
            evidence = f"It {kind} on a case that was found among {result.cases:,}, and then shrunk."
            return Finding(entry, result.verdict, kind, evidence, result.valid, result.witness)
        if not result.valid:
            evidence = f"None of {result.cases:,} cases met the hypotheses with no side NaN."
            return Finding(entry, result.verdict, "no case met the hypotheses", evidence)
        evidence = (
            f"A search found no counterexample in {result.valid:,} cases that meet the hypotheses. That is no proof."
        )
        return Finding(entry, result.verdict, f"{result.valid:,} cases", evidence, result.valid)


def entries(targets: Target | Iterable[Target] = ()) -> list[Entry]:
    """What each target names: an id, a prefix of ids, FILE.py, FILE.py:NAME or a claim. By default, both papers."""
    several = [targets] if isinstance(targets, str | PathLike) or not isinstance(targets, Iterable) else list(targets)
    if not several:
        from .papers import ledger

        return list(ledger().values())
    return list(dict.fromkeys(entry for target in dict.fromkeys(several) for entry in _named(target)))


def _named(target: Target) -> list[Entry]:
    name = fspath(target) if isinstance(target, str | PathLike) else ""
    if is_user_target(name):
        return [_own(key, claim) for key, claim in claims_in(name).items()]
    if not isinstance(target, str | PathLike):
        claim = find_claim(target)
        return _named(claim.name) if claim.is_from_the_papers else [_own(claim.name, claim)]
    from .papers import ledger

    if name in (known := ledger()):
        return [known[name]]
    if name and (matches := [entry for entry in known.values() if entry.id.startswith(name)]):
        return matches
    raise unknown("claim", name, [*known, *dict.fromkeys(entry.topic for entry in known.values())])


def _own(name: str, claim: Claim) -> Entry:
    return Entry(name, Verdict.TESTED, " ".join(claim.description.partition("\n\n")[0].split()), Searched(claim))


def check(entry: Entry, seed: int = 0) -> Finding:
    """A fault in a user's code is raised. One in the package's own leaves the paper's claim undecided."""
    try:
        return entry.evidence.check(entry, seed)
    except (InputError, UserCodeError) as error:
        if not entry.paper:
            raise
        cause = f": {error.__cause__!r}" if error.__cause__ else ""
        return Finding(entry, Verdict.UNDECIDED, "the check could not run", f"The check could not run: {error}{cause}")


def verify(
    targets: Target | Iterable[Target] = (),
    seed: int = 0,
    *,
    progress: Callable[[int, int], None] = lambda done, total: None,
) -> Findings:
    """A finding for each of `entries(targets)`. It depends on the seed, and not on what else is verified.

    >>> [(finding.verdict.value, finding.witness.lhs) for finding in verify("coach.not-a-gradient")]
    [('witnessed', 1/32)]
    """
    if seed < 0:
        raise InputError(f"the seed must not be negative; got {seed}")
    chosen = entries(targets)
    findings: list[Finding] = []
    for entry in chosen:
        progress(len(findings), len(chosen))
        findings.append(check(entry, seed))
    return Findings(findings)
