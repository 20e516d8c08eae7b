"""Values, optima and gradients, written once for every arithmetic."""

from .bellman import backup
from .evaluation import Values, evaluate
from .gradient import policy_gradient
from .optimum import Solution, solve, worst

__all__ = ["Solution", "Values", "backup", "evaluate", "policy_gradient", "solve", "worst"]
