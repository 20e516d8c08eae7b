"""The caveats and hints on a search's result. Every way of showing a search or a finding takes them from here."""

from ..claims.judging import Witness
from .search import Search


def hints(witness: Witness) -> tuple[str, ...]:
    """On a case that breaks a claim."""
    claim = witness.claim
    ends_on_purpose = {"terminating", "mixed", "acyclic"}.intersection(claim.domain.families)
    if claim.is_from_the_papers or ends_on_purpose or not witness.mdp.ends.any():
        return ()
    return ('This MDP can end. For tasks that never do, declare @claim(families="continuing").',)


def remarks(result: Search) -> tuple[str, ...]:
    if result.witness:
        return hints(result.witness)
    said = []
    if result.doubtful:
        said.append("Some cases failed in floats, but neither exactly nor by a clear margin.")
    if result.unsettled:
        said.append(f"Such a failure may be real, since the claim could not run in rationals ({result.unsettled}).")
    if result.undefined:
        said.append(f"In {result.undefined:,} of the cases a side was NaN, empty or undefined, or a loop did not end.")
    return tuple(said)
