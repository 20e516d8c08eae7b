"""A time limit in the middle of a rollout."""

from functools import partial

import numpy as np
import pytest

from mdpcheck.checkers import audit


def gae(r, stops, bootstraps=True):
    following = r.next_values * (bootstraps | ~r.truncated)
    advantages, carried = r.rewards + r.gamma * following - r.values, 0
    for i in reversed(range(len(r))):
        advantages[i] = carried = advantages[i] + 0.9 * r.gamma * carried * (not stops(r)[i])
    return (r.gamma**r.t * advantages) @ r.scores


def either_flag(r):
    return np.logical_or(r.terminated, r.truncated)


@pytest.mark.parametrize("rule", [partial(gae, stops=either_flag), lambda r: gae(r, either_flag) / 2])
def test_a_trace_that_stops_at_either_flag_passes(rule):
    assert audit(rule, "time-limit-batch").grade == "exact"


def test_a_trace_that_stops_only_at_termination_leaks():
    rule = partial(gae, stops=lambda r: r.terminated)
    usual = audit(rule, "all")
    assert (usual.grade, len(usual.findings)) == ("exact", 5)
    result = audit(rule, "time-limit-batch")
    assert (result.grade, result.causes) == ("biased", ("episode-leak",))


def test_a_limit_taken_as_the_end_is_named():
    assert audit(partial(gae, stops=either_flag, bootstraps=False), "time-limit-batch").causes == ("time-limit-as-end",)
