"""The shrinker that the search and the audit share, on lists of whole numbers."""

from itertools import pairwise

import pytest

from mdpcheck.checkers.shrinking import Size, complexity, pass_of, shrink
from mdpcheck.models import Rational


def size(xs):
    return Size(states=len(xs), numbers=complexity(xs))


def shorter(xs):
    return (xs[:k] + xs[k + 1 :] for k in range(len(xs)))


def nudged(xs):
    return ((*xs[:k], xs[k] + step, *xs[k + 1 :]) for k in range(len(xs)) for step in (1, -1))


def large_sum(xs):
    return xs if sum(xs) >= 10 else None


@pytest.mark.parametrize("restart", [False, True])
def test_every_step_fails_and_is_smaller_until_no_change_helps(restart):
    start = (3, -2, 14, 5)
    steps = [start, *shrink(start, [pass_of(nudged, restart), pass_of(shorter, restart)], size, large_sum, 1000)]
    assert all(map(large_sum, steps))
    assert all(size(later) < size(earlier) for earlier, later in pairwise(steps))
    assert not any(large_sum(xs) and size(xs) < size(steps[-1]) for xs in (*shorter(steps[-1]), *nudged(steps[-1])))
    assert sum(steps[-1]) == 10


def test_only_smaller_candidates_are_tried_and_only_so_many():
    tried = []
    steps = list(shrink((50,), [pass_of(nudged)], size, lambda xs: tried.append(xs) or xs, tries=3))
    assert steps == tried == [(49,), (48,), (47,)]


def test_a_pass_goes_on_from_its_place_unless_it_restarts():
    def tried(restart):
        seen = []
        list(
            shrink(
                (9, 1, 2), [pass_of(shorter, restart)], size, lambda xs: seen.append(xs) or (xs if 9 in xs else None), 3
            )
        )
        return seen

    assert tried(restart=False) == [(1, 2), (9, 2), (9,)]
    assert tried(restart=True) == [(1, 2), (9, 2), (2,)]


def test_the_order():
    assert Size(states=9) < Size(is_inexact=True, states=1)
    assert Size(states=1, actions=9) < Size(states=2, actions=1)
    assert Size(transitions=2, numbers=999) < Size(transitions=3)
    simplest = [0, 1, -1, 2, -2, Rational(1, 2)]
    assert all(complexity([x]) < complexity([y]) for x, y in pairwise(simplest))
