"""An entry of the ledger says what is claimed and expected. A finding is what one run made of its evidence."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass, field
from enum import StrEnum
from types import MappingProxyType
from typing import TYPE_CHECKING, Any, NamedTuple

from ..models import MDP
from ..models.display import Displayed
from .claims.claim import Claim
from .claims.judging import Witness
from .verdicts import Verdict

if TYPE_CHECKING:
    from ..proofs.kernel import Statement, Theorem


class Kind(StrEnum):
    """What is wrong with a refuted claim."""

    MISPRINT = "misprint"  # The intended rule is plain, and the printed one is not it.
    HYPOTHESIS = "missing hypothesis"  # It is true in a narrower setting, or on a weaker reading.
    FALSE = "false as stated"  # It fails in the very setting that the paper describes.


class Case(NamedTuple):
    """What a claim is called with."""

    mdp: MDP
    inputs: Mapping[str, Any] = MappingProxyType({})


class Evidence(ABC):
    """A way to reach a verdict."""

    @abstractmethod
    def check(self, entry: "Entry", seed: int) -> "Finding": ...

    @abstractmethod
    def searchable(self, entry: "Entry") -> Claim:
        """The claim that `search` and `replay` run."""


@dataclass(frozen=True, eq=False)
class Entry:
    id: str
    expected: Verdict
    statement: str
    evidence: Evidence = field(repr=False)
    paper: str = ""  # A user's claim has neither a paper nor a section.
    section: str = ""
    reading: str = ""  # How the paper's words were made precise.
    note: str = ""
    kind: Kind | None = None
    repair: str | None = None  # The id of the nearest claim that stands.

    @property
    def topic(self) -> str:
        """The id's prefix, or the user's file."""
        return self.id.partition(".")[0] if self.paper else self.id.rpartition(":")[0]


@dataclass(frozen=True, eq=False)
class Finding(Displayed):
    entry: Entry
    verdict: Verdict
    summary: str  # The evidence in a few words,
    evidence: str  # and in full sentences with its figures.
    cases: int = 0  # That were judged, or runs that were made.
    witness: Witness | None = None  # It breaks `witness.claim`, which for a witnessed entry is the opposite claim.
    theorem: "Theorem | None" = None
    assumed: str = ""  # What the theorem takes for granted.
    attained: Witness | None = None  # A case in which a proved bound is an equality.
    formal: "Statement | None" = None  # The sympy statement that was proved or refuted, if there is one.
    outline: str = ""  # The proof, in a few sentences.
    stopped_at: Case | None = None  # Where the statement and the numeric code could not be reconciled.
    remarks: tuple[str, ...] = ()  # The caveats and hints of its search.

    @property
    def as_expected(self) -> bool:
        return self.verdict == self.entry.expected


class Findings(tuple[Finding, ...], Displayed):
    """A tuple that a notebook shows as the table of verdicts."""
