"""A claim that traces is searched in batches, and the search finds what it would find one case at a time."""

import numpy as np
import pytest

from mdpcheck.checkers import Table, Verdict, assume, at_most, claim, search, step
from mdpcheck.checkers.claims.domain import GAMMA, join, take
from mdpcheck.checkers.searching import schedule, screening
from mdpcheck.checkers.searching.batching import batching_of
from mdpcheck.checkers.searching.climbing import run_round
from mdpcheck.checkers.searching.wording import outcome, remarks
from mdpcheck.checkers.tracing import batches
from mdpcheck.models import InputError, UserCodeError, evaluate, solve

from .traced_claims import ONLY_BATCHED, STATED


def nothing_beats_the_optimum(mdp, policy):
    return at_most(evaluate(mdp, policy).objective, solve(mdp).objective)


def line_of(each, offset):
    return each.function.__code__.co_firstlineno + offset


@pytest.fixture
def calls(monkeypatch):
    """The MDPs on which a search has run a claim's own function, in floats."""
    seen, call = [], screening.call
    monkeypatch.setattr(screening, "call", lambda claim, mdp, *rest: seen.append(mdp) or call(claim, mdp, *rest))
    return seen


@pytest.mark.parametrize("each", [x for x in STATED + ONLY_BATCHED if not x.batched], ids=lambda each: each.name)
def test_a_graph_gives_each_case_the_sides_that_the_function_does(each):
    batching, rng = batching_of(each), np.random.default_rng(0)
    assert batching.obstacle == ""
    cases = join(*(each.domain.draw(rng, 6, 3, 2) for _ in range(5)))
    cases["mdp.rewards"] = rng.uniform(0, 1, cases["mdp.rewards"].shape)  # Rounding would decide between ties.
    assert len(set(cases[GAMMA])) > 5
    batch = screening.screen(each, cases, batching.graph_at((3, 2)), recover=False)
    for k in range(30):
        own = screening.screen(each, take(cases, [k]))
        assert batch.shortfall[k] == pytest.approx(own.shortfall[0])
        for ours, theirs in [] if own.shortfall[0] else zip(batch[:2], own[:2]):
            assert ours[:, k] == pytest.approx(np.resize(theirs, len(ours)), 1e-7, 1e-7, nan_ok=True)


def test_a_plain_claim_runs_in_batches_and_gets_their_number_of_cases(monkeypatch, calls):
    monkeypatch.setattr(schedule, "DEFAULT_CASES", {False: 1_024, True: 20_000})
    result = search(claim(nothing_beats_the_optimum))
    assert (result.verdict, result.cases, result.valid, remarks(result)) == (Verdict.TESTED, 20_000, 20_000, ())
    assert len(calls) < 100
    assert search(claim(nothing_beats_the_optimum, cases=3_000)).cases == 3_000


def test_a_claim_about_large_mdps_gets_fewer_cases():
    assert schedule.Schedule(claim(nothing_beats_the_optimum, states=(1, 100)), 0, None).total == 40_000


def test_a_claim_that_cannot_be_traced_runs_as_it_stands_with_a_remark(calls):
    @claim(cases=200)
    def by_median(mdp):
        v = solve(mdp).v
        return at_most(np.median(v), v.max())

    result = search(by_median)
    assert (result.verdict, len(calls)) == (Verdict.TESTED, 200)
    assert f"test_batching.py, line {line_of(by_median, 3)}: median cannot be traced" in remarks(result)[0]


def test_a_graph_that_differs_from_the_function_is_not_used(monkeypatch, calls):
    monkeypatch.setitem(batches._OPERATIONS, "solve", batches._OPERATIONS["worst"])
    result = search(claim(nothing_beats_the_optimum), cases=200)
    assert (result.verdict, result.doubtful) == (Verdict.TESTED, 0)
    assert len(calls) > 200
    assert "other numbers" in remarks(result)[0]


def test_values_that_are_often_undefined_keep_a_claim_out_of_batches():
    assert "undefined" in batching_of(claim(nothing_beats_the_optimum, gamma=1)).obstacle
    assert batching_of(claim(nothing_beats_the_optimum, gamma=(0.5, 1), families="terminating")).graphs


def test_gamma_is_climbed_to_a_narrow_window():
    @claim(states=1, actions=2)
    def narrow(mdp):
        return at_most(1e-4, abs(mdp.gamma - 0.6173) + abs(mdp.rewards[0, 0] - 0.31) / 100)

    result = search(narrow)
    assert result.verdict is Verdict.REFUTED
    assert result.cases > 512
    assert abs(result.witness.mdp.gamma - 0.6173) < 1e-4


def test_a_fault_on_a_rare_case_is_reported_from_the_claims_own_code():
    @claim(inputs={"x": Table("", 0, 1)}, states=1, actions=2)
    def faulty(mdp, policy, x):
        gap = abs(x - 0.6173) + abs(mdp.gamma - 0.31)
        return at_most(0 * evaluate(mdp, np.where(gap < 1e-4, 2, 1) * policy).objective, gap)

    assert batching_of(faulty).graphs
    run_round(faulty, next(iter(schedule.Schedule(faulty, 0, None))))  # The first round, which has no graph, misses it.
    with pytest.raises(UserCodeError) as raised:
        search(faulty)
    assert "the probabilities sum to 2" in raised.value.trace


def test_nothing_is_computed_that_a_hypothesis_or_a_branch_guards():
    @claim(inputs={"w": Table("sa", -0.2, 1)}, states=2, actions=2)
    def guarded(mdp, w):
        assume(w.sum(-1) > 0)
        if (w < 0).any():
            return True
        return at_most(evaluate(mdp, w / w.sum(-1, keepdims=True)).v, solve(mdp).v)

    result = search(guarded, cases=3_000)
    assert (result.verdict, result.unbatched) == (Verdict.TESTED, "")
    assert 0 < result.valid < result.cases


def test_a_large_graph_is_run_on_parts_of_the_batch(monkeypatch):
    each = claim(nothing_beats_the_optimum)
    cases, graph = each.domain.draw(np.random.default_rng(0), 50, 3, 2), batching_of(each).graph_at((3, 2))
    whole = screening.screen(each, cases, graph)
    monkeypatch.setattr(screening, "GRAPH_ENTRIES", 1_000)
    assert screening.screen(each, cases, graph).lhs == pytest.approx(whole.lhs)


LIMIT = 2


def test_each_search_reads_the_globals_afresh(monkeypatch):
    each = claim(lambda mdp: at_most(1e-4, abs(mdp.gamma - LIMIT) + abs(mdp.rewards[0, 0] - 0.31)), states=1)
    assert search(each, cases=2_000).verdict is Verdict.TESTED
    monkeypatch.setitem(globals(), "LIMIT", 0.6173)
    result = search(each)
    assert result.found
    assert result.cases > 512


def test_the_result_does_not_depend_on_the_workers():
    each = claim(lambda mdp, policy: at_most(evaluate(mdp, policy).v, solve(mdp).v + mdp.gamma + 0.1))
    alone, shared = (search(each, cases=20_000, jobs=jobs) for jobs in (1, 2))
    assert alone.unbatched == shared.unbatched == ""
    assert (alone.valid, alone.tightest.lhs, alone.tightest.rhs) == (
        shared.valid,
        shared.tightest.lhs,
        shared.tightest.rhs,
    )


@pytest.mark.parametrize("batched", [False, True])
def test_a_witness_that_breaks_only_a_step_says_so(batched):
    @claim(batched=batched, cases=4_000)
    def hasty(mdp, policy):
        gap = solve(mdp).v - evaluate(mdp, policy).v
        step(at_most(gap, 1))
        gap *= 0
        return at_most(0, gap)

    result, line = search(hasty), line_of(hasty, 3)
    assert (result.witness.step.line, result.witness.rhs) == (line, 1)
    assert f"to the step on line {line}" in outcome(result).headline
    assert f"Only a step fails here (test_batching.py, line {line})" in remarks(result)[0]


def test_a_witness_that_breaks_the_claim_is_not_shrunk_to_one_that_breaks_a_step():
    @claim(cases=4_000)
    def false(mdp):
        step(at_most(solve(mdp).v, 0))
        return at_most(solve(mdp).v, 3)

    witness = search(false).witness
    assert (witness.step, witness.rhs) == (None, 3)


def test_a_step_is_searched_in_batches_too():
    @claim(states=1, actions=2)
    def narrow(mdp):
        step(at_most(1e-4, abs(mdp.gamma - 0.6173) + abs(mdp.rewards[0, 0] - 0.31)))
        return True

    result = search(narrow)
    assert result.witness.step
    assert result.cases > 512


def test_a_step_must_be_a_comparison():
    with pytest.raises(InputError, match="a step is 3; give it at_most"):
        step(3)
