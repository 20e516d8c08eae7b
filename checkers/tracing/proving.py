"""From a claim to a theorem: state it, prove the statement, and check that the statement says what the claim does."""

from collections.abc import Iterable
from itertools import islice

from ...proofs.automatic import NoProof, best_factor, prove
from ...proofs.kernel import Theorem
from ..claims import Claim
from .agreement import random_cases
from .graph import Untraceable
from .statements import ClaimStatement, statement_of

CASES = 30  # On which the statement must agree with the claim. A wrong one differs on most cases.
DRAWS = 3_000  # The most that are drawn to find them: enough if one in a hundred meets the hypotheses.


class Unproved(Exception):
    """Why the claim has no proof, in sentences for its author. It may still be true."""


def proof_of(claim: Claim, seed: int = 0) -> tuple[Theorem, int]:
    """The kernel's theorem, and the number of exact cases on which its statement gave the claim's own sides."""
    try:
        stated = statement_of(claim)
    except Untraceable as error:
        raise Unproved(f"It cannot be written as a statement ({error}).") from error
    theorem = _theorem(stated, needed=_met_obligations(stated))
    return theorem, _agreeing_cases(stated, theorem, seed)


def _met_obligations(stated: ClaimStatement) -> set[str]:
    """Prove what the statement takes for granted, such as that a divisor is not 0. Returns the hypotheses used."""
    needed: set[str] = set()
    for name, obligation in stated.obligations.items():
        try:
            needed |= set(prove(obligation, name, sorted(stated.optional)).statement.hypotheses)
        except NoProof as error:
            raise Unproved(f"No proof was found that {name}, which its statement needs.") from error
    return needed


def _theorem(stated: ClaimStatement, needed: Iterable[str]) -> Theorem:
    optional = sorted(stated.optional.difference(needed))
    try:
        return prove(stated.statement, stated.claim.name, optional)
    except NoProof as error:
        if error.part < len(stated.steps):
            raise Unproved(
                f"No proof was found of the step on line {stated.steps[error.part].line}: {error}."
            ) from error
        raise Unproved(f"No proof was found: {error}. {_fallback(stated, optional)}") from error


def _fallback(stated: ClaimStatement, optional: list[str]) -> str:
    advice = "An intermediate step(...) may help."
    try:
        factor = best_factor(stated.statement, stated.claim.name, optional).formula
    except NoProof:
        return advice
    return f"The best that could be proved is lhs ≤ c·rhs with c = {factor}. {advice}"


def _agreeing_cases(stated: ClaimStatement, theorem: Theorem, seed: int) -> int:
    count = 0
    for case in islice(random_cases(stated.claim, seed), DRAWS):
        counted, disagreement = stated.check(*case, theorem.statement)
        if disagreement:
            raise Unproved(f"A statement was proved, but it does not say what the function does: {disagreement}.")
        if (count := count + counted) == CASES:
            return count
    raise Unproved(
        f"A statement was proved, but only {count} of {DRAWS:,} random exact cases could check it against the function."
    )
