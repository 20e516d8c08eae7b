"""Claims, the search for their counterexamples, the two papers' ledger, and audits of update rules."""

from .claims.claim import Claim, claim
from .claims.comparisons import assume, at_least, at_most, equal, less_than
from .claims.inputs import Distribution, Integer, Number, Perturbed, Policy, Rewards, Table
from .claims.judging import Witness
from .findings import Entry, Finding
from .ledger import verify
from .searching.search import Search, search
from .verdicts import Verdict
from .witness_files import replay, save_witness

__all__ = [
    "Claim", "Distribution", "Entry", "Finding", "Integer", "Number", "Perturbed", "Policy", "Rewards", "Search",
    "Table", "Verdict", "Witness", "assume", "at_least", "at_most", "claim", "equal", "less_than", "replay",
    "save_witness", "search", "verify",
]  # fmt: skip
