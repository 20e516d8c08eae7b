"""The claims of the E-COACH paper (Shah, Halpern, Asadi and Littman, 2021) and of the T-Learning paper.

Each topic's module declares its `ENTRIES`. They hold expected verdicts only: `verify` computes the real ones.
"""

from collections.abc import Mapping
from functools import cache
from importlib import import_module
from types import MappingProxyType

from ...models.errors import unknown
from ..claims.claim import Claim
from ..findings import Entry

TOPICS = {"ecoach": "E-COACH", "coach": "COACH", "tamer": "TAMER", "qlearning": "Q-learning", "tlearning": "T-Learning"}


@cache
def ledger() -> Mapping[str, Entry]:
    """Every entry by its id, in the papers' order. Nothing is proved or run."""
    modules = (import_module(f".{topic}", __name__) for topic in TOPICS)
    return MappingProxyType({entry.id: entry for module in modules for entry in module.ENTRIES})


def find_entry(claim_id: str) -> Entry:
    if claim_id not in ledger():
        raise unknown("claim", claim_id, ledger())
    return ledger()[claim_id]


def searchable_claim(claim_id: str) -> Claim:
    """The claim behind an id. For a witnessed entry it is the opposite claim, which the example breaks."""
    entry = find_entry(claim_id)
    return entry.evidence.searchable(entry)
