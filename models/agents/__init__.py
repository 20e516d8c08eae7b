"""The agents of the two papers. The rule that trains is the rule that is checked."""

from .base import Agent
from .coach import GRADIENT_AGENTS, Coach, ECoach, GradientAgent, Reinforce, episode_update
from .enumerated import enumerated_move, enumerated_update, softmax_family
from .expected import expected_update, trace_update, weighted_update
from .feature_tamer import FeatureTamer
from .grid import grid
from .sampled import Estimate, sampled_update
from .tabular import QLearning, Tamer
from .tlearning import TLearning
from .training import Diverged, Training, train

__all__ = [
    "GRADIENT_AGENTS", "Agent", "Coach", "Diverged", "ECoach", "Estimate", "FeatureTamer", "GradientAgent",
    "QLearning", "Reinforce", "TLearning", "Tamer", "Training", "enumerated_move", "enumerated_update",
    "episode_update", "expected_update", "grid", "sampled_update", "softmax_family", "trace_update", "train",
    "weighted_update",
]  # fmt: skip
