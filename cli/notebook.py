"""What a notebook shows for each kind of result. `models.display.Displayed` is the way in."""

from ..checkers import Audit, Finding, Search, Witness
from ..checkers.auditing import ProbeResult
from ..checkers.ledger import Findings
from ..models import MDP, Solution
from .report import fragment

MACROS = {
    MDP: ("mdps.html", "model"),
    Solution: ("mdps.html", "solution"),
    Witness: ("mdps.html", "witness"),
    Search: ("mdps.html", "search"),
    Finding: ("claims.html", "finding"),
    Findings: ("claims.html", "index"),
    Audit: ("audits.html", "audit"),
    ProbeResult: ("audits.html", "probe"),
}


def to_html(result: object) -> str:
    return fragment(*next(macro for kind, macro in MACROS.items() if isinstance(result, kind)), result)
