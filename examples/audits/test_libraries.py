"""Audits of real libraries, run by `tox -e libraries`. docs/auditing.md reports what they find."""

from functools import cache
from pathlib import Path

import jax.numpy as jnp
import numpy as np
import pytest
import torch

from mdpcheck.checkers import RuleError, Unrepeatable, assert_unbiased, audit, jax_loss, torch_loss
from mdpcheck.checkers.userfiles import load_function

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


def test_a_loss_that_is_not_a_scalar_is_refused():
    with pytest.raises(RuleError, match="raised RuntimeError"):
        audit(torch_loss(lambda log_probs, rollout: -log_probs * rollout.rewards))
