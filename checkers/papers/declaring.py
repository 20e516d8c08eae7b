"""One call declares a claim. Its name is the verdict that is expected, and its arguments are the evidence."""

from dataclasses import dataclass, replace
from typing import Any

from ..findings import Case, Entry, Evidence, Kind
from ..verdicts import Verdict
from .evidence import Example, Proof


@dataclass(frozen=True)
class Paper:
    """Each method takes an id, a section and a statement, then the evidence, then any `reading` or `note`."""

    name: str

    def proved(self, id: str, section: str, statement: str, attained: Case | None = None, **words: Any) -> Entry:
        """The theorem is `MEANINGS[id]`."""
        return Entry(id, Verdict.PROVED, statement, Proof(attained), self.name, section, **words)

    def tested(self, id: str, section: str, statement: str, evidence: Evidence, **words: Any) -> Entry:
        return Entry(id, Verdict.TESTED, statement, evidence, self.name, section, **words)

    def refuted(
        self, id: str, section: str, statement: str, example: Example, kind: Kind, repair: str, **words: Any
    ) -> Entry:
        return Entry(id, Verdict.REFUTED, statement, example, self.name, section, kind=kind, repair=repair, **words)

    def witnessed(self, id: str, section: str, statement: str, example: Example, **words: Any) -> Entry:
        """The example's claim says that this never happens."""
        return Entry(id, Verdict.WITNESSED, statement, replace(example, opposite=True), self.name, section, **words)


ECOACH, TLEARNING = Paper("E-COACH"), Paper("T-Learning")
