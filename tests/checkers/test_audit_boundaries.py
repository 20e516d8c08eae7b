"""With no options, every fault at the end of an episode fails, in each layout, and its fix passes in float32."""

from dataclasses import replace
from functools import partial

import numpy as np
import pytest

from mdpcheck.checkers import RuleError, assert_unbiased, audit, padded, vectorised
from mdpcheck.cli.audit_text import advice, headline
from mdpcheck.models import InputError

F = np.float32
ON_POLICY = ["episode", "batch", "group", "time-limit", "cut", "time-limit-batch", "prompts"]


def either(r):
    return r.terminated | r.truncated


def never(r):
    return np.zeros_like(r.terminated)


def gae(r, stops=either, ends=lambda r: r.terminated, lam=0.9):
    """Along the first axis, so that it serves [T] and [T, N]."""
    a = F(r.rewards) + F(r.gamma) * F(r.next_values) * ~ends(r) - F(r.values)
    going_on = ~stops(r)
    for i in reversed(range(len(a) - 1)):
        a[i] += F(r.gamma * lam) * a[i + 1] * going_on[i]
    return a


def update(r, advantages):
    return (F(r.gamma**r.t) * advantages).ravel() @ F(r.scores).reshape(advantages.size, -1)


def rule_of(advantages, **options):
    return lambda r: update(r, advantages(r, **options))


def traces(r, resets=True):
    """TD(λ) with an eligibility trace, forwards."""
    deltas, trace, total, stops = gae(r, lam=0), 0, 0, either(r)
    for i in range(len(r)):
        trace = F(0.9 * r.gamma) * trace + F(r.gamma ** r.t[i] * r.scores[i])
        total, trace = total + deltas[i] * trace, trace * (not (resets and stops[i]))
    return total


def three_steps(r, shortens=True):
    a, stops = np.zeros(len(r), F), either(r)
    for i in range(len(r)):
        last = next(k for k in range(i, len(r)) if stops[k] or k in (i + 2, len(r) - 1))
        power = last - i + 1 if shortens else 3
        paid = r.gamma ** np.arange(last - i + 1) @ r.rewards[i : last + 1]
        a[i] = paid + r.gamma**power * r.next_values[last] * (not r.terminated[last])
    return a - F(r.values)


def one_episode(r):
    return np.cumsum((r.gamma**r.t * r.rewards)[::-1])[::-1] @ r.scores


def whole_episodes(r, resets=lambda ended: ended):
    a = F(r.rewards)
    for i in reversed(range(len(r) - 1)):
        a[i] += 0 if resets(r.terminated[i]) else F(r.gamma) * a[i + 1]
    return a


@pytest.mark.parametrize("rule", [rule_of(gae), traces, rule_of(three_steps)])
def test_a_rule_that_bootstraps_is_held_to_every_way_of_stopping(rule):
    result = assert_unbiased(rule)
    assert {each.grade for each in result.findings} == {"exact"}
    assert result.not_covered == ("group", "prompts", "off-policy")


@pytest.mark.parametrize(
    ("rule", "cause"),
    [
        (rule_of(gae, stops=never), "episode-leak"),
        (partial(traces, resets=False), "episode-leak"),
        (rule_of(three_steps, shortens=False), "short-window"),
        (rule_of(gae, stops=lambda r: r.terminated), "episode-leak"),
        (rule_of(gae, ends=never), "unmasked-terminal"),
        (rule_of(gae, ends=lambda r: r.terminated & ~r.truncated), "unmasked-terminal"),  # Where both flags are set.
        (rule_of(gae, ends=either), "time-limit-as-end"),
        (rule_of(whole_episodes, resets=lambda ended: ended is True), "episode-leak"),  # No NumPy bool is.
    ],
)
def test_a_fault_at_a_boundary_fails_with_no_options(rule, cause):
    result = audit(rule)
    assert (result.unbiased, result.causes) == (False, (cause,))
    assert result.witness.mdp.n_states <= 3


def test_the_advice_to_allow_a_missing_discount_leads_to_no_pass_of_a_leak():
    def rule(r):
        return gae(r, stops=never) @ r.scores

    with pytest.raises(AssertionError, match="(?s)episode-leak.*allow='missing-discount'"):
        assert_unbiased(rule)
    result = audit(rule, allow="missing-discount")
    assert (result.grade, result.causes, result.accepted) == ("biased", ("episode-leak",), ("missing-discount",))


def test_a_rule_that_cannot_see_an_episode_end_is_given_one_and_told_so():
    result = assert_unbiased(one_episode)
    assert (
        headline(result) == f"one_episode, scenario episode: exact. Not covered: {', '.join(ON_POLICY[1:])}, off-policy"
    )
    assert [each.scenario for each in assert_unbiased(rule_of(whole_episodes)).findings] == ["episode", "batch"]


def test_all_means_all():
    result = audit(rule_of(gae, stops=lambda r: r.terminated), "all")
    assert [each.scenario for each in result.findings] == ON_POLICY
    assert [each.scenario for each in result.findings if not each.unbiased] == ["time-limit-batch"]


def test_a_rule_that_copies_its_rollout_is_judged_by_what_moves_it():
    assert len(assert_unbiased(lambda r: one_episode(replace(r, rewards=F(r.rewards)))).findings) == 1
    assert audit(lambda r: rule_of(gae, stops=never)(replace(r))).causes == ("episode-leak",)


def test_a_rule_may_assert_what_it_is_meant_for():
    def rule(r):
        assert r.terminated[-1] or r.truncated[-1]
        return update(r, gae(r))

    assert "cut" in assert_unbiased(rule).not_covered
    with pytest.raises(RuleError, match="from scenario 'cut'"):
        audit(rule, "cut")


def test_a_mean_over_episodes_is_not_held_to_a_cut_unasked():
    def rule(r):
        return update(r, gae(r)) / (r.terminated[:-1] | r.truncated[:-1]).sum(initial=1)

    assert "cut" in assert_unbiased(rule).not_covered
    assert audit(rule, "cut").causes == ("random-episode-count",)


def test_a_vectorised_rule_has_only_cuts_and_so_is_held_to_them():
    @vectorised
    def rule(r):
        return update(r, gae(r) * np.exp(r.log_probs - r.behaviour_log_probs)) / (r.t == 0).sum()

    result = audit(rule, horizon=3)
    assert (result.unbiased, result.causes, result.not_covered) == (False, ("random-episode-count",), ())


@pytest.mark.parametrize(("discount", "is_advised"), [(0.9, True), (1.06357, False)])
def test_only_a_gamma_that_can_be_given_is_advised(discount, is_advised):
    def rule(r):
        return np.cumsum((discount**r.t * r.rewards)[::-1])[::-1] @ r.scores

    with pytest.raises(AssertionError, match="wrong-discount") as caught:
        assert_unbiased(rule)
    assert ("give gamma=" in str(caught.value)) == is_advised
    assert not is_advised or audit(rule, gamma=discount).grade == "exact"


def test_an_unnamed_fault_is_not_to_be_allowed():
    assert advice(audit(lambda r: one_episode(r) * np.where(np.arange(r.scores.shape[1]), 1, 2))) == []


def by_next_row(r, stops=either):
    """As most vectorised code does, it takes the next value from the next row. That is right with filler steps."""
    r.next_values[:-1] = r.values[1:]
    return gae(r, stops)


@pytest.mark.parametrize(
    ("autoreset", "advantages", "kind", "causes"),
    [
        *(("same-step", gae, kind, ()) for kind in ("update", "value")),
        ("same-step", partial(gae, stops=lambda r: r.terminated), "update", ("episode-leak",)),
        ("same-step", by_next_row, "value", ("episode-leak",)),
        *(("next-step", lambda r: by_next_row(r) * r.mask, kind, ()) for kind in ("update", "advantage", "value")),
        *(("next-step", by_next_row, kind, ("filler-step",)) for kind in ("update", "advantage", "value")),
    ],
)
def test_several_environments(autoreset, advantages, causes, kind):
    rules = {"update": rule_of(advantages), "advantage": advantages, "value": lambda r: advantages(r) + F(r.values)}
    result = audit(vectorised(rules[kind], autoreset=autoreset), kind=kind, expect="gae=0.9")
    assert (result.unbiased, result.causes) == (not causes, causes)


def test_a_recursion_that_runs_across_environments_fails():
    @vectorised
    def flattened(r):
        for name in ("rewards", "values", "next_values", "terminated", "truncated"):
            setattr(r, name, getattr(r, name).T.ravel())
        return gae(r).reshape(r.t.T.shape).T

    assert audit(flattened, kind="advantage").causes == ("episode-leak",)


def test_a_filler_step_is_as_gymnasium_makes_it():
    seen = []

    @vectorised(autoreset="next-step")
    def rule(r):
        seen.append(r)
        return gae(r) * r.mask

    audit(rule, kind="advantage", horizon=4)
    assert any(not r.mask.all() for r in seen)
    for r in seen[-50:]:
        assert (~r.mask[1:] == either(r)[:-1]).all()
        assert not (r.rewards * ~r.mask).any()
        assert (r.states[1:] == r.next_states[:-1]).all()


def to_go(x):
    return np.cumsum(x[:, ::-1], 1)[:, ::-1]


def tokens(r, mask=lambda r: r.mask, value_mask=lambda r: r.mask):
    """Monte Carlo returns at γ = 1, less a baseline from the first two columns' values."""
    baseline = (F(r.values) * value_mask(r))[:, :1] + (F(r.values) * ~r.mask * value_mask(r)).sum(1, keepdims=True)
    return np.tensordot((to_go(F(r.rewards)) - baseline) * mask(r), F(r.scores))


@pytest.mark.parametrize(
    ("rule", "tools", "causes"),
    [
        (tokens, True, ()),
        (partial(tokens, mask=lambda r: 1), False, ("unmasked-padding",)),
        (partial(tokens, value_mask=lambda r: 1), False, ("unmasked-padding",)),
        (partial(tokens, mask=lambda r: to_go(r.mask) > 0), False, ()),
        (partial(tokens, mask=lambda r: to_go(r.mask) > 0), True, ("unmasked-padding",)),
    ],
)
def test_padded_rows(rule, tools, causes):
    result = audit(padded(rule, tools=tools), "prompts", gamma=1)
    assert (result.unbiased, result.causes) == (not causes, causes)


def test_a_scenario_must_fit_the_layout():
    with pytest.raises(InputError, match="a rule with @padded takes batch, group"):
        audit(padded(tokens), "cut")
    with pytest.raises(InputError, match="Did you mean 'next-step'"):
        vectorised(autoreset="next_step")


def test_a_mean_that_takes_in_the_filler_steps_is_not_blamed_on_the_bootstrap():
    def centred(r):
        return (gae(r) - gae(r).mean()) * r.mask

    def unmasked(r):
        return gae(r, ends=never) * r.mask

    found = [audit(vectorised(each, autoreset="next-step"), kind="advantage").causes for each in (centred, unmasked)]
    assert found == [("filler-step",), ("unmasked-terminal",)]


def test_a_size_of_batch_does_not_hide_a_fault_at_a_cut():
    def no_last_bootstrap(r):
        return r.terminated | ((np.arange(len(r)) == len(r) - 1) & ~r.truncated)

    assert audit(rule_of(gae, ends=no_last_bootstrap), episodes=2).causes == ("cut-as-end",)
