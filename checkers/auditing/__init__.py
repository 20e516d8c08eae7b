"""Audits of update rules: the expected update over every rollout of small MDPs, beside the policy gradient."""

from .adapters import jax_loss, torch_loss
from .documents import audit_to_json
from .faults import CAUSES
from .grading import Unclear
from .results import Audit, ProbeResult, ScenarioResult
from .rollouts import Rollout
from .rules import RuleError, Unrepeatable
from .run import assert_unbiased, audit

__all__ = [
    "CAUSES",
    "Audit",
    "ProbeResult",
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
]
