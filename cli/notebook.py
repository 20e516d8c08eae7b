"""What a notebook shows for each kind of result. `models.display.Displayed` is the way in."""

from ..checkers import Audit, Finding, Search, Witness
from ..checkers.auditing import Exhibit
from ..models import MDP, Solution
from .report import fragment

MACROS = {
    MDP: "model",
    Solution: "solution",
    Witness: "witness",
    Search: "search",
    Finding: "finding",
    tuple: "findings",  # What `verify` returns.
    Audit: "audit",
    Exhibit: "exhibit",
}


def to_html(result: object) -> str:
    return fragment(next(macro for kind, macro in MACROS.items() if isinstance(result, kind)), result)
