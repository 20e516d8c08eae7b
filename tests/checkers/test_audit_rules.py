"""Grades and causes, for rules written in many styles."""

import itertools
import random

import numpy as np
import pytest

from mdpcheck.checkers import RuleError, Unrepeatable, assert_unbiased, audit
from mdpcheck.checkers.auditing.probing.scenarios import SCENARIOS
from mdpcheck.models import InputError, Softmax, approximate, figure2, from_rows, policy_gradient, short_corridor
from mdpcheck.models.agents import Coach, ECoach

ON_POLICY = [name for name in SCENARIOS if name not in ("vector", "off-policy")]


def advantages(r, lam=1, discount=None, bootstraps=True, masks_trace=True, masks_values=True, dtype=float):
    """GAE, with each part that can go wrong."""
    d = r.gamma if discount is None else discount(r.gamma)
    following = r.next_values * ~r.terminated
    following[-1] *= bootstraps
    if not masks_values:
        following[:-1] = r.values[1:]
    errors = r.rewards.astype(dtype) + d * following.astype(dtype) - r.values.astype(dtype)
    for i in reversed(range(len(r) - 1)):
        errors[i] += d * lam * errors[i + 1] * (not ((r.terminated[i] or r.truncated[i]) and masks_trace))
    return errors


def estimator(*steps, weight=lambda r: r.gamma**r.t, dtype=float, **options):
    """Each step maps (rollout, advantages) to new advantages."""

    def rule(r):
        a = advantages(r, dtype=dtype, **options)
        for step in steps:
            a = step(r, a).astype(dtype)
        return (weight(r) * a).astype(dtype) @ r.scores.astype(dtype)

    return rule


def no_baseline(r, a):
    return a + r.values


def per_episode(r, x):
    return (np.bincount(r.episode, x) / np.bincount(r.episode))[r.episode]


def by_length(r, a):
    return a / np.bincount(r.episode)[r.episode]


def centre_episodes(r, a):
    return a - per_episode(r, a)


def whiten(r, a):
    return (a - a.mean()) / (a.std() + 1e-8)


def others_mean(r, a):
    totals = np.bincount(r.episode, r.gamma**r.t * r.rewards)
    return a - ((totals.sum() - totals) / (len(totals) - 1))[r.episode]


def to_go(r):
    return np.cumsum((r.gamma**r.t * r.rewards)[::-1])[::-1]


def reinforce(r):
    return to_go(r) @ r.scores


def with_rewards(change):
    def rule(r):
        r.rewards = change(r.rewards)
        return reinforce(r)

    return rule


def undiscounted(r):
    return np.ones(len(r))


BASELINES = {
    "none": [no_baseline],
    "constant": [no_baseline, lambda r, a: a - 100],
    "value": [],
    "odd": [no_baseline, lambda r, a: a - 50 * np.sin(r.states) - r.t],
}


@pytest.mark.parametrize(("baseline", "dtype"), [*((each, np.float32) for each in BASELINES), ("odd", np.float64)])
def test_any_baseline_is_exact_in_every_scenario(baseline, dtype):
    result = audit(estimator(*BASELINES[baseline], dtype=dtype), "all", seed=len(baseline))
    assert [(f.scenario, f.grade, f.causes, f.witness) for f in result.findings] == [
        (scenario, "exact", (), None) for scenario in ON_POLICY
    ]
    assert [f.needs_exact_critic for f in result.findings] == [False, False, False, True, True, True, False]


@pytest.mark.parametrize("averaged", [False, True])
def test_leave_one_out_is_exact_summed_or_averaged(averaged):
    rule = estimator(no_baseline, others_mean, lambda r, a: a / (r.episode[-1] + 1) ** averaged, dtype=np.float32)
    for finding in audit(rule, ["batch", "group"]).findings:
        assert (finding.grade, finding.example.averaged) == ("exact", averaged)
        assert finding.example.expected_update == pytest.approx(approximate(finding.example.gradient), abs=1e-6)


def edits_in_place(r):
    r.rewards *= r.gamma**r.t
    for i in range(len(r) - 2, -1, -1):
        r.rewards[i] += r.rewards[i + 1]
    r.scores *= r.rewards[:, None]
    return list(r.scores.sum(0))


def reuses_a_buffer(r, buffers={}):  # noqa: B006
    buffer = buffers.setdefault(r.scores.shape[1], np.zeros(r.scores.shape[1]))
    buffer[:] = reinforce(r)
    return buffer


def shuffles_with_a_seed(r):
    order = np.random.default_rng(0).permutation(len(r))
    return to_go(r)[order] @ r.scores[order]


@pytest.mark.parametrize("rule", [reinforce, edits_in_place, reuses_a_buffer, shuffles_with_a_seed])
def test_style_does_not_matter(rule):
    assert audit(rule).grade == "exact"


@pytest.mark.parametrize(
    ("scenario", "rule", "causes"),
    [
        ("episode", estimator(weight=undiscounted), "missing-discount"),
        ("episode", estimator(*BASELINES["constant"], weight=undiscounted, dtype=np.float32), "missing-discount"),
        ("episode", estimator(weight=lambda r: r.gamma ** (2 * r.t)), "double-discount"),
        ("episode", estimator(no_baseline, discount=lambda g: 0.99), "wrong-discount"),
        ("episode", estimator(discount=lambda g: 0.999 * g), "wrong-discount"),
        ("episode", estimator(lambda r, a: -a), "wrong-sign"),
        ("episode", estimator(by_length, lam=0.9, dtype=np.float32), "length-normalisation"),
        ("episode", estimator(no_baseline, centre_episodes, by_length), "episode-centring length-normalisation"),
        ("episode", estimator(weight=undiscounted, discount=lambda g: 1, lam=0.8), "missing-discount wrong-discount"),
        ("episode", estimator(*BASELINES["odd"], by_length), "length-normalisation"),
        ("episode", with_rewards(lambda x: x - x.mean()), "episode-centring"),
        (
            "episode",
            estimator(no_baseline, centre_episodes, by_length, discount=lambda g: 0.9),
            "episode-centring length-normalisation wrong-discount",
        ),
        ("episode", estimator(weight=undiscounted, discount=lambda g: 0.99), "missing-discount wrong-discount"),
        ("time-limit", reinforce, "time-limit-as-end"),
        ("time-limit", estimator(by_length, bootstraps=False, lam=0), "time-limit-as-end length-normalisation"),
        ("batch", estimator(weight=lambda r: r.gamma ** np.arange(len(r))), "discount-not-reset"),
        ("batch", estimator(lam=0.9, masks_trace=False), "episode-leak"),
        ("batch", estimator(lam=0.9, masks_values=False), "episode-leak"),
        ("group", estimator(no_baseline, masks_trace=False, masks_values=False), "episode-leak"),
        ("group", estimator(no_baseline, lambda r, a: a - a.mean()), "own-sample-baseline"),
        ("group", estimator(no_baseline, others_mean, by_length), "length-normalisation"),
        ("group", estimator(no_baseline, by_length, lam=0.5), "length-normalisation"),
        ("cut", reinforce, "cut-as-end episode-leak"),
        ("cut", estimator(lambda r, a: a / (r.episode[-1] + 1)), "random-episode-count"),
        (
            "cut",
            estimator(whiten, weight=undiscounted, lam=0.95, masks_trace=False),
            "missing-discount own-sample-baseline std-normalisation episode-leak",
        ),
    ],
)
def test_faults_are_named(scenario, rule, causes):
    result = audit(rule, scenario)
    assert not result.unbiased
    assert set(result.causes) == set(causes.split())
    assert result.witness.mdp.is_exact
    assert result.witness.mdp.n_states <= 3


def fifth_step(r, a):
    return a * np.where(r.t == 4, 1.001, 1)


UNKNOWN = {
    "one parameter": lambda r: reinforce(r) * np.where(np.arange(r.scores.shape[1]), 1, 1.001),
    "fifth step": estimator(no_baseline, fifth_step),
    "twenty steps": lambda r: to_go(r)[:20] @ r.scores[:20],
    "large rewards": with_rewards(lambda x: np.where(x > 1e6, 1.001 * x, x)),
    "small rewards": with_rewards(np.round),
    "large losses": with_rewards(lambda x: np.maximum(x, -100)),
    "first visits": lambda r: (to_go(r) * [s not in r.states[:i] for i, s in enumerate(r.states)]) @ r.scores,
    "rare actions": lambda r: (to_go(r) * (r.log_probs > -5)) @ r.scores,
    "entropy": lambda r: (to_go(r) - 0.01 * r.log_probs) @ r.scores,
    "known and unknown": estimator(fifth_step, weight=undiscounted),
}


@pytest.mark.parametrize(("seed", "name"), list(enumerate(UNKNOWN)))
def test_an_unknown_fault_is_caught_and_not_named(seed, name):
    result = audit(UNKNOWN[name], "episode", seed=seed)
    assert (result.unbiased, result.causes) == (False, ())


@pytest.mark.parametrize(("scenario", "gamma"), [*((scenario, None) for scenario in ON_POLICY[:-1]), ("episode", 0.1)])
def test_a_thousandth_at_the_fifth_step(scenario, gamma):
    result = audit(estimator(fifth_step, dtype=np.float32), scenario, gamma=gamma)
    assert (result.grade, result.causes) == ("biased", ())


def test_a_wider_tolerance_admits_it():
    assert audit(UNKNOWN["fifth step"], "episode", tolerance=1e-2).grade == "exact"


def test_statistics_of_a_group_are_not_called_a_leak():
    def best_of_n(r):
        totals = np.bincount(r.episode, r.rewards)
        return (totals == totals.max())[r.episode] @ r.scores

    result = audit(best_of_n, "group", gamma=1)
    assert (result.unbiased, result.causes) == (False, ())


def test_rescaled_needs_one_multiple_on_every_probe():
    finding = audit(lambda r: 1.001 * reinforce(r))["episode"]
    assert (finding.grade, finding.causes, finding.multiples) == ("rescaled", (), pytest.approx({1: 1.001}))
    finding = audit(lambda r: r.gamma * reinforce(r))["episode"]
    assert (finding.grade, finding.parallel) == ("biased", True)


def test_summing_a_mean_that_includes_the_sample_does_not_pass_for_an_average():
    def rule(r):
        totals = np.bincount(r.episode, r.gamma**r.t * r.rewards)
        return (totals - totals.mean())[r.episode] @ r.scores

    result = audit(rule, "batch")
    assert (result.grade, result.causes) == ("rescaled", ("own-sample-baseline",))


def test_a_rule_for_one_gamma_or_one_step():
    def total(r):
        return r.rewards.sum() * r.scores.sum(0)

    assert audit(total)["episode"].return_discount == (1, 0)
    assert audit(total, gamma=1).grade == audit(total, horizon=1).grade == "exact"


def two_step_td(r):
    errors = advantages(r, lam=0)
    errors[:-1] += r.gamma * errors[1:] * ~r.terminated[:-1]
    return errors


def test_a_critic_used_in_another_way_is_not_called_gae():
    finding = audit(lambda r: (r.gamma**r.t * two_step_td(r)) @ r.scores, "episode")["episode"]
    assert (finding.grade, finding.needs_exact_critic, finding.gae_lambda) == ("exact", True, None)
    assert audit(lambda r: two_step_td(r) @ r.scores, "episode").causes == ("missing-discount",)


@pytest.mark.parametrize("keeps_discount", [False, True])
def test_allowing_a_missing_discount_checks_everything_else(keeps_discount):
    options = {} if keeps_discount else {"weight": undiscounted}
    finding = audit(estimator(**options), "cut", allow="missing-discount")["cut"]
    assert (finding.grade, finding.discounted) == ("exact", keeps_discount)
    finding = audit(estimator(by_length, **options), "episode", allow="missing-discount")["episode"]
    assert (finding.causes, finding.discounted) == (("length-normalisation",), keeps_discount)


def test_the_smallest_witness_of_a_missing_discount():
    result = audit(estimator(no_baseline, weight=undiscounted), "episode")
    w = result.witness
    assert (result.grade, w.mdp.gamma, w.mdp.rewards.tolist(), w.angle) == ("downhill", 0.5, [[2, 0], [0, 3]], 180)
    assert (w.expected_update.tolist(), w.gradient.tolist()) == ([-1 / 4], [1 / 8])


def running_mean():
    mean = 0

    def rule(r):
        nonlocal mean
        update, mean = (to_go(r) - mean) @ r.scores, 0.999 * mean + 0.001 * to_go(r)[0]
        return update

    return rule


def counting(scale):
    calls = itertools.count()
    return lambda r: reinforce(r) * scale(next(calls))


def noisy(size):
    rng = np.random.default_rng(0)
    return lambda r: reinforce(r) * (1 + size * rng.normal())


@pytest.mark.parametrize(
    ("rule", "message"),
    [
        (running_mean(), "keeps state"),
        (counting(lambda n: n != 200), "keeps state"),
        (counting(lambda n: n < 600), "keeps state"),
        (noisy(1e-9), "draws random numbers"),
        (lambda r: reinforce(r) * (np.random.rand() > 1e-12), "from numpy.random"),  # noqa: NPY002
        (lambda r: reinforce(r) * (random.random() > 1e-12), "from random"),
    ],
)
def test_state_and_randomness_get_no_grade(rule, message):
    with pytest.raises(Unrepeatable, match=message):
        audit(rule)


@pytest.mark.parametrize(
    ("rule", "message"),
    [
        (lambda r: r.scores[1], "raised IndexError"),
        (lambda r: None, "returned NoneType"),
        (lambda r: reinforce(r) * 1j, "returned ndarray, not an array of 2 real numbers"),
        (lambda r: r.scores, r"returned shape \(2, 2\), but an update has shape \(2,\)"),
        (lambda r: to_go(r) @ r.log_probs, "use torch_loss or jax_loss"),
        (lambda r: reinforce(r) + (np.nan if len(r) == 5 else 0), "returned NaN"),
    ],
)
def test_a_broken_rule_is_shown_its_rollout(rule, message):
    with pytest.raises(RuleError, match=message) as caught:
        audit(rule)
    assert str(caught.value.rollout.states) in str(caught.value)


def test_nothing_passes_by_checking_nothing():
    with pytest.raises(InputError, match="always zero"):
        audit(lambda r: 0 * r.scores[0])
    with pytest.raises(InputError, match="nothing is checked"):
        audit(lambda r: 1e30 * r.scores.sum(0))
    assert audit(lambda r: r.scores.sum(0)).grade == "biased"


def test_a_failed_assertion_explains_itself():
    with pytest.raises(AssertionError) as caught:
        assert_unbiased(estimator(no_baseline, weight=undiscounted), "episode")
    for part in (
        "rule is downhill in scenario 'episode'",
        "cause missing-discount",
        "tolerance 1e-05",
        "s1 -b-> end: probability 1, reward 3, π = 1/2",
        "expected update: [-0.25]",
        "should be:       [0.125]",
        "allow='missing-discount'",
    ):
        assert part in str(caught.value)


def test_on_an_mdp_only_the_faults_that_show_there_are_named():
    rule = estimator(weight=undiscounted, discount=lambda g: 1)
    assert audit(rule, mdp=figure2("1/2")).causes == ("wrong-discount",)
    assert audit(rule, mdp=short_corridor("1/2"), horizon=4).causes == ("missing-discount", "wrong-discount")


def test_a_rule_written_for_one_mdp_is_still_graded():
    result = audit(lambda r: (to_go(r) * np.array([-1, 1, 1])[r.states]) @ r.scores, mdp="figure2")
    assert (result.grade, result.causes) == ("downhill", ())


def test_rounding_is_not_a_bias_where_every_action_is_as_good():
    tied = from_rows([("s", action, "s", 1, "1/3") for action in "ab"], "9/10")
    assert audit(reinforce, mdp=tied, horizon=4).grade == "exact"
    with pytest.raises(InputError, match="no action is better"):
        audit(estimator(dtype=np.float32), mdp=tied, horizon=4)


def test_a_rule_found_unrepeatable_only_during_diagnosis_gets_no_grade():
    calls = itertools.count()
    with pytest.raises(Unrepeatable):
        audit(lambda r: -reinforce(r) * (next(calls) < 100), mdp="figure2")


def test_a_policy_away_from_zero_on_an_mdp_with_cycles():
    mdp, softmax = short_corridor(0.9).replace(rewards=[[1, 0], [2, -1], [0, 3]]), Softmax([[1.0, 0], [0, 2], [0, 0]])
    result = audit(reinforce, mdp=mdp, policy=softmax, horizon=5)
    assert result.grade == "exact"
    assert result.expected_update == pytest.approx(policy_gradient(mdp, softmax, horizon=5))


def test_an_agents_own_code_is_what_is_audited():
    faulty = ECoach(rule=Coach().rule)
    assert audit(faulty).causes == ("missing-discount", "wrong-discount")
    assert audit(faulty, mdp="figure2").grade == "downhill"
