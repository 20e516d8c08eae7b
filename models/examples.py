"""Small exact MDPs with known answers. Each name can stand for an MDP on the command line."""

from collections.abc import Callable
from typing import Any

from .mdp import MDP
from .tables import from_rows


def figure2(gamma: Any = "1/2") -> MDP:
    """E-COACH, Figure 2: left pays 4 and then 10, right pays 10 and then 0. Left is best when γ > 3/5."""
    rows = [
        ("s0", "left", "s1", 1, 4),
        ("s0", "right", "s2", 1, 10),
        ("s1", "left", "end", 1, 10),
        ("s2", "left", "end", 1, 0),
    ]
    return from_rows(rows, gamma)


def short_corridor(gamma: Any = 1) -> MDP:
    """Sutton and Barto, Example 13.1: each step costs 1, and the middle state swaps left and right."""
    moves = {"s0": ("s0", "s1"), "s1": ("s2", "s0"), "s2": ("s1", "end")}
    rows = [(s, a, to, 1, -1) for s, successors in moves.items() for a, to in zip(("left", "right"), successors)]
    return from_rows(rows, gamma)


BUILT_IN: dict[str, Callable[..., MDP]] = {"figure2": figure2, "short-corridor": short_corridor}
