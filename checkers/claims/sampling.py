"""Random exact cases of a claim, on which a proved statement is checked against the numeric code."""

from collections.abc import Iterator, Sequence

import numpy as np

from .declaration import Claim
from .domain import Case, take
from .judging import arguments

CASES = 30  # On which a proved statement is evaluated. A wrong one fails on most cases.
DRAWS = 3_000  # The most that are drawn to find them: enough if one in a hundred meets the hypotheses.


def exact_cases(
    claim: Claim, rng: np.random.Generator, grids: Sequence[int], most: tuple[int, int] | None = None
) -> Iterator[Case]:
    """Without end. Each case's numbers are multiples of 1/grid, so rounding may take it outside the claim's family.

    Its states and actions are at `most` these, unless the claim's least are more.
    """
    domain = claim.domain
    while True:
        size = domain.draw_size(rng)
        if most:
            size = tuple(max(min(x, y), low) for x, y, (low, _) in zip(size, most, (domain.states, domain.actions)))
        drawn, grid = take(domain.draw(rng, 1, *size), 0), int(rng.choice(grids))
        yield arguments(claim, domain.rounded(drawn, grid))
