"""Claims, the search for their counterexamples, the two papers' ledger, and audits of update rules."""

from .auditing import Audit, Rollout, RuleError, Unclear, Unrepeatable, assert_unbiased, audit, jax_loss, torch_loss
from .claims.claim import Claim, claim
from .claims.comparisons import assume, at_least, at_most, equal, less_than
from .claims.inputs import Distribution, Integer, Number, Perturbed, Policy, Rewards, Table
from .claims.judging import Witness
from .findings import Entry, Finding
from .ledger import verify
from .searching.search import Search, SearchIncomplete, search
from .verdicts import Verdict
from .witness_files import replay, save_witness

__all__ = [
    "Audit", "Claim", "Distribution", "Entry", "Finding", "Integer", "Number", "Perturbed", "Policy", "Rewards",
    "Rollout", "RuleError", "Search", "SearchIncomplete", "Table", "Unclear", "Unrepeatable", "Verdict", "Witness",
    "assert_unbiased", "assume", "at_least", "at_most", "audit", "claim", "equal", "jax_loss", "less_than", "replay",
    "save_witness", "search", "torch_loss", "verify",
]  # fmt: skip
