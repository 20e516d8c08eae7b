"""The evidence for a user's claim: a proof that mdpcheck finds by itself, or else a search."""

from dataclasses import dataclass, replace

from ..verdicts import Verdict
from .entries import Entry, Finding
from .evidence import Searched

FIRST_CASES = 2_000  # Searched before a proof is tried. Most false claims fail within them.


@dataclass(frozen=True, eq=False)
class ProvedOrSearched(Searched):
    def check(self, entry: Entry, seed: int) -> Finding:
        cases = self.claim.cases
        first = self.searched(entry, seed, min(FIRST_CASES, cases or FIRST_CASES))
        if first.verdict == Verdict.REFUTED:
            return first
        from ..tracing.proving import Unproved, proof_of  # Only now, since it loads sympy and z3.

        reason = ""
        try:
            if first.verdict == Verdict.TESTED:
                theorem, checked = proof_of(self.claim, seed)
                evidence = (
                    "The kernel proved it for every number of states and actions. The statement that it returned "
                    f"gives the function's own two sides on {checked} random exact MDPs."
                )
                summary = f"kernel, and {checked} exact cases"
                return Finding(
                    entry, Verdict.PROVED, summary, evidence, checked, theorem=theorem, formal=theorem.statement
                )
        except Unproved as error:
            reason = str(error)
        found = first if cases and cases <= FIRST_CASES else self.searched(entry, seed)
        return replace(found, unproved=reason) if found.verdict == Verdict.TESTED else found
