"""Audits of update rules: the expected update over every rollout of small MDPs, beside the policy gradient."""

from .auditor import assert_unbiased, audit
from .calling import RuleError, Unrepeatable
from .documents import audit_to_json
from .grading import Unclear
from .losses import jax_loss, torch_loss
from .results import CAUSES, Audit, Exhibit, ScenarioResult
from .rollouts import Rollout

__all__ = [
    "CAUSES",
    "Audit",
    "Exhibit",
    "Rollout",
    "RuleError",
    "ScenarioResult",
    "Unclear",
    "Unrepeatable",
    "assert_unbiased",
    "audit",
    "audit_to_json",
    "jax_loss",
    "torch_loss",
]  # fmt: skip
