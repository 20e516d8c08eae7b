"""Finite MDPs, policies, and their exact values and gradients, in floats or rationals."""

from .arrays import Array, approximate, exact
from .errors import Inexact, InputError, Undefined, UserCodeError
from .examples import figure2, short_corridor
from .files import load, mdp_from_json, mdp_to_json, save
from .generators import random_mdps, random_policies
from .gradient import policy_gradient
from .linear import linear_solve
from .mdp import MDP
from .optimal import Solution, solve, worst
from .policies import Softmax, greedy, uniform
from .primitives import backup
from .rational import Rational
from .tables import Row, from_rows, to_rows
from .values import Values, evaluate

__all__ = [
    "MDP", "Array", "Inexact", "InputError", "Rational", "Row", "Softmax", "Solution", "Undefined", "UserCodeError",
    "Values", "approximate", "backup", "evaluate", "exact", "figure2", "from_rows", "greedy", "linear_solve",
    "load", "mdp_from_json", "mdp_to_json", "policy_gradient", "random_mdps", "random_policies", "save",
    "short_corridor", "solve", "to_rows", "uniform", "worst",
]  # fmt: skip
