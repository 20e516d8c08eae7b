"""Batches and groups: their sizes, the biases that may be chosen, and the faults that may not. All in float32."""

from functools import partial
from math import comb

import numpy as np
import pytest

from mdpcheck.checkers import RuleError, assert_unbiased, audit, padded, vectorised
from mdpcheck.checkers.auditing.probing.sampling import Effort, Start, design
from mdpcheck.cli.audit_text import advice
from mdpcheck.models import InputError, from_rows

F = np.float32
GRPO = ("length-normalisation", "own-sample-baseline", "std-normalisation")


def totals(r):
    return F(np.bincount(r.episode, r.rewards))


def by_prompt(r):
    return totals(r).reshape(r.prompt[-1] + 1, -1)


def leave_one_out(r, axis=1):
    x = by_prompt(r)
    if x.shape[axis] == 1 < x.size:
        axis = 1
    with np.errstate(all="ignore"):
        return (x - (x.sum(axis, keepdims=True) - x) / F(x.shape[axis] - 1)).ravel()


def standardised(r):
    x = by_prompt(r)
    return ((x - x.mean(1, keepdims=True)) / (x.std(1, keepdims=True) + F(1e-6))).ravel()


def rule_of(advantages=leave_one_out, divisor=lambda r: 1):
    return lambda r: F(advantages(r)[r.episode] / divisor(r)) @ F(r.scores)


def steps_in(size):
    """For each step, the steps in its micro-batch."""
    return lambda r: np.bincount(r.episode // size)[r.episode // size]


def grpo(r):
    return rule_of(standardised, steps_in(1))(r)


def test_leave_one_out_is_given_groups_unasked_and_a_hint_if_not():
    result = assert_unbiased(rule_of(), gamma=1)
    assert [each.scenario for each in result.findings] == ["batch", "group", "prompts"]
    with pytest.raises(RuleError, match="NaN.*needs --scenario group and --scenario prompts"):
        audit(rule_of(), "episode", gamma=1)


@pytest.mark.parametrize(
    ("rule", "causes"),
    [
        (rule_of(partial(leave_one_out, axis=0)), ("wrong-group",)),
        (rule_of(lambda r: np.roll(leave_one_out(r), 1)), ("shifted-advantages",)),
        (rule_of(lambda r: -leave_one_out(r)), ("wrong-sign",)),
        (rule_of(divisor=lambda r: np.bincount(r.episode).max()), ("longest-row",)),
        (rule_of(divisor=steps_in(2)), ("micro-batch-mean",)),
        (rule_of(divisor=steps_in(8)), ("micro-batch-mean",)),
        (rule_of(divisor=steps_in(1)), ("length-normalisation",)),
    ],
)
def test_a_fault_in_a_batch_is_named_and_a_token_mean_does_not_excuse_it(rule, causes):
    result = audit(rule, "prompts" if causes == ("wrong-group",) else "group", gamma=1, allow="token-mean")
    assert (result.unbiased, result.causes) == (False, causes)


def test_advantages_a_step_out_of_line():
    def rule(r):
        return np.roll(np.cumsum(r.rewards[::-1])[::-1], -1) @ r.scores

    assert audit(rule, gamma=1).causes == ("shifted-advantages",)


def test_a_token_mean_fades_and_a_mean_of_micro_batches_stays():
    whole, parts = (audit(rule_of(divisor=each), "group", gamma=1) for each in (len, steps_in(2)))
    assert (whole.worst.fades, parts.worst.fades) == (True, False)
    assert [each.episodes for each in whole.worst.by_size] == [2, 4, 16, 64, 256]
    assert whole.worst.by_size[0] == parts.worst.by_size[0]
    assert whole.worst.by_size[-1].angle < whole.worst.by_size[0].angle / 20 < parts.worst.by_size[-1].angle / 10
    assert "--allow token-mean" in advice(whole)[0]
    assert assert_unbiased(rule_of(divisor=len), gamma=1, allow="token-mean").accepted == ("length-normalisation",)


def whitened(r):
    """REINFORCE++"""
    returns = np.cumsum(F(r.rewards)[:, ::-1], 1)[:, ::-1]
    x = returns[r.mask]
    return np.tensordot((returns - x.mean()) / np.sqrt(x.var(ddof=1) + F(1e-8)) * r.mask, F(r.scores)) / r.mask.sum()


def test_a_bias_that_fades_is_not_called_downhill():
    result = audit(padded(whitened), "batch", gamma=1)
    assert (result.grade, result.causes, result.worst.fades) == ("biased", GRPO, True)
    assert result.witness.angle > 90


def test_a_groups_own_spread_stays_however_many_prompts_there_are_and_the_batchs_fades():
    def by_batch(r):
        return leave_one_out(r) / (totals(r).std() + F(1e-4))

    found = [audit(rule_of(each), "prompts", gamma=1).worst for each in (standardised, by_batch)]
    assert [(each.causes, each.fades) for each in found] == [(GRPO[1:], False), (GRPO[1:], True)]


def test_grpo_passes_with_its_three_choices_and_not_with_two():
    assert assert_unbiased(grpo, gamma=1, allow=GRPO).accepted == GRPO
    result = audit(grpo, "group", gamma=1, allow=GRPO[1:])
    assert (result.unbiased, result.causes, result.accepted, result.worst.fades) == (False, GRPO[:1], GRPO[1:], False)


@pytest.mark.parametrize(
    "fault",
    [
        lambda r: -grpo(r),
        lambda r: rule_of(standardised, lambda r: steps_in(1)(r) * np.where(r.t == 2, 1.01, 1))(r),
        lambda r: rule_of(lambda r: standardised(r).clip(-1.2, 1.2), steps_in(1))(r),
    ],
)
def test_allowing_them_excuses_nothing_else(fault):
    assert not audit(fault, "group", gamma=1, allow=GRPO).unbiased


def ppo(r, stops=lambda r: r.terminated | r.truncated, lam=0.95):
    """GAE, standardised over the batch, under the clip, for [T] or [T, N]. With no `lam`, it has λ for γλ."""
    a, going_on = F(r.rewards) + F(r.gamma) * F(r.next_values) * ~r.terminated - F(r.values), ~stops(r)
    for i in reversed(range(len(a) - 1)):
        a[i] += F(r.gamma * lam if lam else 0.95) * a[i + 1] * going_on[i]
    a = (a - a.mean()) / (a.std(ddof=1) + F(1e-8)) if a.size > 1 else a
    ratio = np.exp(F(r.log_probs) - F(r.behaviour_log_probs))
    return (ratio * a * (ratio * a <= ratio.clip(0.8, 1.2) * a)).ravel() @ F(r.scores).reshape(a.size, -1) / a.size


PPO = {"allow": ["missing-discount", *GRPO[1:], "token-mean"], "expect": ["gae=0.95", "clipped=0.2"]}


@pytest.mark.parametrize("layout", [lambda rule: rule, vectorised], ids=["flat", "vectorised"])
def test_the_whole_of_ppo(layout):
    assert {"std-normalisation", "own-sample-baseline"} < set(assert_unbiased(layout(ppo), **PPO).accepted)


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"stops": lambda r: r.terminated}, "episode-leak"),
        ({"lam": 0.9}, "wrong-decay"),
        ({"lam": None}, "wrong-decay"),
    ],
)
def test_standardising_hides_no_fault_in_ppo(options, cause):
    result = audit(vectorised(partial(ppo, **options)), **PPO)
    assert (result.unbiased, result.causes) == (False, (cause,))


def test_every_fault_of_a_standardised_rule_is_named_at_once():
    result = audit(partial(ppo, stops=lambda r: np.zeros(len(r), bool)))
    assert result.causes == ("missing-discount", "episode-leak", *GRPO)


def test_standardising_hides_no_fault_that_only_small_rewards_show():
    def rounded(r):
        r.rewards = r.rewards.round()
        return ppo(r)

    assert not audit(rounded, "cut", allow=PPO["allow"]).unbiased


def test_ppo_with_an_entropy_bonus_and_a_lambda_that_nobody_named():
    def with_bonus(r):
        slopes = -np.exp(F(r.all_log_probs)) * (F(r.all_log_probs) + 1)
        return ppo(r, lam=0.92) + 0.01 * np.tensordot(slopes, F(r.all_scores)) / len(r)

    result = assert_unbiased(with_bonus, "batch", entropy=0.01, allow=[*PPO["allow"], "entropy-own-step"])
    assert (result.worst.gae_lambda, result.accepted[-1]) == (0.92, "entropy-own-step")


@pytest.mark.parametrize("episodes", [8, 200])
def test_a_large_group(episodes):
    found = assert_unbiased(rule_of(), "group", gamma=1, episodes=episodes).worst
    assert (found.grade, found.example.probe.episodes) == ("exact", episodes)
    assert 0 < found.sampled < found.probes
    assert 0 < found.interval < 0.5


def test_a_large_group_is_exact_where_it_can_be():
    """On a bandit that pays 1 or 0, k wins of n give GRPO the update √(k(n − k)) for the winning action's logit."""
    bandit, n = from_rows([("s", "a", "end", 1, 1), ("s", "b", "end", 1, 0)], 1), 100
    found = audit(grpo, "group", mdp=bandit, episodes=n).worst
    mean = sum(comb(n, k) / 2**n * np.sqrt(k * (n - k)) for k in range(n + 1))
    assert (found.sampled, found.example.expected_update[0, 0]) == (0, pytest.approx(mean, rel=1e-5))


def test_a_large_group_still_shows_a_faint_bias():
    assert audit(rule_of(divisor=len), "batch", gamma=1, episodes=64).causes == ("length-normalisation",)


def test_a_rule_for_one_size_of_group():
    def of_four(r):
        np.reshape(totals(r), (-1, 4))
        return grpo(r)

    with pytest.raises(RuleError, match="give --episodes"):
        audit(of_four, "group", gamma=1)
    assert assert_unbiased(of_four, "group", gamma=1, episodes=4, allow=GRPO).accepted == GRPO


def test_a_rule_that_depends_on_the_order_of_its_episodes_is_sampled():
    def less_the_last(r):
        return totals(r) - np.append(0, totals(r)[:-1])

    found = assert_unbiased(rule_of(less_the_last), "batch", gamma=1, episodes=16).worst
    assert found.sampled == found.probes


def test_a_sample_gives_a_sum_exactly_and_covers_the_mean_of_a_square():
    start, paid = Start(1, np.arange(3), np.array([0.5, 0.3, 0.2])), np.array([1.0, 4, -2])
    plan = design([start], 50, 1, Effort())
    sums = paid[plan.choices].sum(-1, keepdims=True)
    assert (plan.weights @ sums, plan.interval(sums)) == (pytest.approx(50 * 1.3), pytest.approx(0, abs=1e-9))
    square = (50 * 1.3) ** 2 + 50 * (6.1 - 1.3**2)
    assert 0 < abs(plan.weights @ sums**2 - square) < plan.interval(sums**2) < square / 20
    with pytest.raises(InputError, match="too rare to sample"):
        design([start._replace(chances=np.array([0.5, 0.5, 1e-9]))], 50, 1, Effort())


def test_the_variance_is_set_beside_reinforces():
    """One step that pays 3 or 1. REINFORCE gives 3/2 or −1/2 for each of two logits, and the critic leaves no noise."""
    bandit = from_rows([("s", "a", "end", 1, 3), ("s", "b", "end", 1, 1)], 1)
    found = audit(lambda r: (r.rewards - r.values) @ r.scores, mdp=bandit).worst
    assert (found.variance, found.reinforce_variance) == pytest.approx((0, 2))
    found = audit(lambda r: 3 * r.rewards @ r.scores, mdp=bandit).worst
    assert (found.variance, found.reinforce_variance) == pytest.approx((18, 18))
    assert audit("e-coach", mdp=bandit).worst.variance == pytest.approx(2)


def test_a_shift_by_an_episode_is_not_taken_for_micro_batches():
    result = audit(rule_of(lambda r: np.roll(standardised(r), 1), len), "batch", gamma=1, allow=GRPO)
    assert result.causes == ("shifted-advantages",)


def test_a_fault_is_not_said_to_fade_with_the_larger_bias_beside_it():
    result = audit(rule_of(divisor=len), "batch", gamma=1, kl=0.001, allow="token-mean")
    assert (result.causes, len(result.worst.by_size), result.worst.fades) == (("kl-no-gradient",), 5, None)


def test_a_nan_over_the_wrong_axis_leads_to_its_cause():
    def across_prompts(r):
        x = by_prompt(r)
        with np.errstate(all="ignore"):
            return (x - (x.sum(0) - x) / F(len(x) - 1)).ravel()

    with pytest.raises(RuleError, match="NaN.*give --scenario prompts"):
        audit(rule_of(across_prompts), "group", gamma=1)
    assert audit(rule_of(across_prompts), "prompts", gamma=1).causes == ("wrong-group",)


def test_the_advice_for_an_undiscounted_rule_is_only_what_it_needs():
    with pytest.raises(AssertionError, match=r"(?s)give gamma=1\..*allow='token-mean' accepts") as caught:
        assert_unbiased(rule_of(divisor=len), "batch")
    assert "e+" not in str(caught.value)


def test_a_misspelt_field_is_not_put_down_to_the_size_of_the_batch():
    with pytest.raises(RuleError, match=r"raised AttributeError\.\n"):
        audit(padded(lambda r: r.dones))
