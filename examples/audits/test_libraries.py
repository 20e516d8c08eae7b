"""Audits of real libraries, run by `tox -e libraries`. docs/auditing.md reports what they find."""

from functools import cache
from pathlib import Path

import jax
import jax.numpy as jnp
import numpy as np
import pytest
import torch

from mdpcheck.checkers import RuleError, Unrepeatable, assert_unbiased, audit, jax_loss, torch_loss
from mdpcheck.checkers.files.user_modules import load_function
from mdpcheck.models import InputError, from_rows

NO_DISCOUNT = {"allow": "missing-discount"}


@cache
def example(target):
    return load_function(str(Path(__file__).with_name(target)))


@pytest.mark.parametrize(
    ("target", "options"),
    [("sb3_buffer.py:gae", NO_DISCOUNT), ("sb3_buffer.py:gae_with_discount", {}), ("rlax_losses.py:weighted", {})],
)
def test_gae_is_exact_in_every_scenario(target, options):
    findings = audit(example(target), "all", **options).findings
    assert [(finding.grade, finding.gae_lambda) for finding in findings] == [("exact", 0.95)] * 5


@pytest.mark.parametrize(
    ("target", "scenario", "options", "causes"),
    [
        ("sb3_buffer.py:gae", "episode", {}, {"missing-discount"}),
        ("sb3_buffer.py:standardised", "cut", NO_DISCOUNT, {"own-sample-baseline", "std-normalisation"}),
        ("sb3_buffer.py:without_mask", "batch", NO_DISCOUNT, {"episode-leak"}),
        ("rlax_losses.py:unweighted", "episode", {}, {"missing-discount", "length-normalisation"}),
        ("rlax_losses.py:without_mask", "batch", {}, {"episode-leak"}),
        ("torch_losses.py:broadcast", "episode", {}, {"averaged-log-probs"}),
    ],
)
def test_a_bias_is_named(target, scenario, options, causes):
    result = audit(example(target), scenario, **options)
    assert not result.unbiased
    assert set(result.causes) == causes


def test_rlax_mean_over_a_fixed_number_of_steps_only_rescales():
    finding = audit(example("rlax_losses.py:unweighted"), "cut", **NO_DISCOUNT)["cut"]
    assert finding.grade == "rescaled"
    assert finding.multiples == pytest.approx({steps: 1 / steps for steps in finding.multiples}, rel=1e-5)


def test_torch_losses():
    assert assert_unbiased(example("torch_losses.py:reinforce")).grade == "exact"
    assert assert_unbiased(example("torch_losses.py:clipped"), "all", **NO_DISCOUNT).grade == "exact"


def test_a_jax_loss_need_not_be_traceable():
    @jax_loss
    def loss(log_probs, rollout):
        total = sum(rollout.gamma**t * float(reward) for t, reward in enumerate(rollout.rewards))
        return -total * log_probs.sum()

    assert audit(loss, horizon=3).grade == "exact"


@pytest.mark.parametrize("convert", [jnp.asarray, lambda x: torch.tensor(x, requires_grad=True).float()])
def test_a_rule_may_return_a_tensor(convert):
    def rule(rollout):
        return convert(np.sum(rollout.gamma**rollout.t * rollout.rewards) * rollout.scores.sum(0))

    assert audit(rule).grade == "exact"


def test_a_loss_with_dropout_gets_no_grade():
    @torch_loss
    def loss(log_probs, rollout):
        return -torch.nn.functional.dropout(log_probs * rollout.rewards, 1e-9).sum()

    with pytest.raises(Unrepeatable, match="draws random numbers from torch"):
        audit(loss)


def jax_reinforce(log_probs, rollout):
    return -jnp.sum(log_probs * jnp.cumsum((rollout.gamma**rollout.t * rollout.rewards)[::-1])[::-1])


@pytest.mark.parametrize("jit", [False, True])
def test_a_jax_loss_may_be_jitted_already(jit):
    assert audit(jax_loss(jax.jit(jax_reinforce), jit=jit), horizon=3).grade == "exact"
    assert audit(jax_loss(jax.jit(lambda *x: -jax_reinforce(*x)), jit=jit), horizon=3).causes == ("wrong-sign",)


PAID_ONCE = from_rows([("s", "stop", "end", 1, 0), ("s", "go", "t", 1, 0), ("t", "go", "end", 1, 3)], "1/2")


def assert_exact_on_one_payment(rule):
    result = audit(rule, mdp=PAID_ONCE)
    assert result.grade == "exact"
    assert sorted(result.expected_update[0]) == pytest.approx([-3 / 8, 3 / 8])


def test_a_jax_loss_may_be_a_plain_zero():
    assert_exact_on_one_payment(jax_loss(lambda x, rollout: jax_reinforce(x, rollout) if rollout.rewards.any() else 0))


@pytest.mark.parametrize(
    "constant", [lambda: 0, lambda: 2.5, lambda: torch.tensor(0), lambda: torch.ones(1, requires_grad=True).sum()]
)
def test_a_torch_loss_may_be_constant_on_some_rollouts(constant):
    @torch_loss
    def loss(log_probs, rollout):
        return -log_probs.sum() * rollout.gamma * rollout.rewards.sum() if rollout.rewards.any() else constant()

    assert_exact_on_one_payment(loss)


@pytest.mark.parametrize("mode", [torch.inference_mode, torch.no_grad])
def test_an_audit_needs_no_gradients_from_its_caller(mode):
    def by_hand(rollout):
        theta = torch.zeros(rollout.scores.shape[1], dtype=torch.float64, requires_grad=True)
        (float(rollout.gamma**rollout.t @ rollout.rewards) * (torch.tensor(rollout.scores) @ theta).sum()).backward()
        return theta.grad

    with mode():
        assert_exact_on_one_payment(example("torch_losses.py:reinforce"))
        assert_exact_on_one_payment(by_hand)
        assert not torch.is_grad_enabled()


@pytest.mark.parametrize("constant", [1e3, 1e6, 1e9])
@pytest.mark.parametrize("target", ["torch_losses.py:reinforce", "sb3_buffer.py:gae_with_discount"])
def test_a_large_constant_in_float32_raises_no_false_alarm(target, constant):
    paid = [("s", "a", "t", 0.1), ("s", "b", "t", 0.7), ("t", "a", "end", 0.3), ("t", "b", "end", 0)]
    mdp = from_rows([(s, a, to, 1, constant + r) for s, a, to, r in paid], "9/10")
    if constant < 1e6:
        assert audit(example(target), mdp=mdp).grade == "exact"
    else:
        with pytest.raises(InputError, match="rounding hides|may have lost"):
            audit(example(target), mdp=mdp)


def test_a_loss_that_returns_nothing_is_refused():
    with pytest.raises(RuleError, match="raised TypeError"):
        audit(torch_loss(lambda log_probs, rollout: None))


def test_a_loss_that_is_not_a_scalar_is_refused():
    with pytest.raises(RuleError, match="raised RuntimeError"):
        audit(torch_loss(lambda log_probs, rollout: -log_probs * rollout.rewards))
