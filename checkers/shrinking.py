"""Shrinking a failing example until a person can check it by hand. The search and the audit both use this.

As in Hypothesis's shrinker, a client supplies passes, which propose candidates, and one predicate, which says whether
a candidate still fails. Three things always hold:

- The best example has passed the predicate, so the shrinker may be stopped at any time.
- A candidate is tried only if it is strictly smaller than the best, by `Size`. So no pass can undo another's work, and
  a pass may propose anything: what is not smaller is dropped without the cost of running the user's code.
- Unless the tries run out, no single change by any pass improves the result. A smaller example may still exist.
"""

from collections.abc import Callable, Iterable, Iterator
from itertools import islice
from typing import NamedTuple, TypeAlias, TypeVar

from ..models import Rational

Example = TypeVar("Example")
# A pass is given a function that returns the best example so far, which changes whenever a candidate succeeds.
Pass: TypeAlias = Callable[[Callable[[], Example]], Iterable[Example]]


class Size(NamedTuple):
    """What "smaller" means. The first field that differs decides, and one that does not apply keeps its default."""

    is_inexact: bool = False  # An exact example of any size convinces more than one in floats.
    is_of_a_step: bool = False  # One that breaks only a claim's step says less than one that breaks the claim.
    states: int = 0
    actions: int = 0
    transitions: int = 0  # Those that can happen, and the states that can be the first.
    can_end: bool = False
    episodes: int = 0
    horizon: int = 0
    has_dense_features: bool = False  # They are harder to read than one-hot features, however many of those there are.
    parameters: int = 0
    numbers: int = 0  # The `complexity` of all its numbers.


def complexity(numbers: Iterable[Rational | int]) -> int:
    """The weights put the simplest numbers in this order: 0, 1, −1, 2, −2, 1/2."""
    return sum(4 * x.denominator + 2 * abs(x.numerator) + (x < 0) for x in numbers)


def shrink(
    best: Example,
    passes: Iterable[Pass[Example]],
    size: Callable[[Example], Size],
    still_fails: Callable[[Example], Example | None],
    tries: int,
) -> Iterator[Example]:
    """Ever smaller examples. `still_fails` returns the candidate, with anything that it learned of it, or None."""
    passes, least, before = list(passes), size(best), None
    while best is not before:
        before = best
        for candidate in (candidate for each in passes for candidate in each(lambda: best)):  # noqa: B023
            if size(candidate) < least:
                if (failing := still_fails(candidate)) is not None:
                    best, least = failing, size(failing)
                    yield best
                if not (tries := tries - 1):
                    return


def pass_of(changes: Callable[[Example], Iterable[Example]], restart: bool = False) -> Pass[Example]:
    """The pass that proposes `changes` of the best example, and lists them afresh after each success.

    It then goes on from the same place in the list, since the changes that just failed would probably fail again.
    With `restart` it goes back to the top, which costs more tries and favours the first changes.
    """

    def candidates(best: Callable[[], Example]) -> Iterator[Example]:
        place, listed = 0, None
        while listed is not best():
            listed = best()
            for candidate in islice(changes(listed), place, None):
                yield candidate
                if listed is not best():
                    break
                place += not restart

    return candidates
