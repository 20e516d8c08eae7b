"""The agents of the two papers. The rule that trains is the rule that is checked."""

from .base import Agent
from .coach import GRADIENT_AGENTS, Coach, ECoach, GradientAgent, Reinforce, episode_update
from .enumerated import enumerated_move, enumerated_update, softmax_family
from .expected import expected_update, trace_update, weighted_update

__all__ = [
    "GRADIENT_AGENTS", "Agent", "Coach", "ECoach", "GradientAgent", "Reinforce", "enumerated_move",
    "enumerated_update", "episode_update", "expected_update", "softmax_family", "trace_update", "weighted_update",
]  # fmt: skip
