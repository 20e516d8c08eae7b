"""The grid of E-COACH's Figure 1, with the dynamics of simple_rl's GridWorldMDP."""

from collections.abc import Iterator
from itertools import product

from ..arithmetic import Rational, Scalar
from ..mdp import MDP
from ..tables import Row, from_rows
from .base import check_count, check_range

Cell = tuple[int, int]
MOVES = {"up": (0, 1), "down": (0, -1), "left": (-1, 0), "right": (1, 0)}


def grid(
    size: int = 10, gamma: Scalar = 0.99, *, terminal: bool = True, slip: Scalar = 0, goal: Cell | None = None
) -> MDP:
    """From (1, 1), each step that lands on the goal pays 1. The goal is the far corner by default.

    A step into a wall stays put. With probability `slip`, a step that would not land on the goal goes sideways.
    """
    check_count("the size of the grid", size, 2, 300)
    check_range("slip", slip, 0, 1)
    goal, slip = goal or (size, size), Rational(slip)

    def moved(cell: Cell, dx: int, dy: int) -> Cell:
        return min(max(cell[0] + dx, 1), size), min(max(cell[1] + dy, 1), size)

    def name(cell: Cell) -> str:
        return f"{cell[0]},{cell[1]}"

    def rows(cell: Cell) -> Iterator[Row]:
        for action, (dx, dy) in MOVES.items():
            slips = slip * ((cell[0] + dx, cell[1] + dy) != goal)
            for move, chance in ((dx, dy), 1 - slips), ((dy, dx), slips / 2), ((-dy, -dx), slips / 2):
                if chance:
                    yield Row(name(cell), action, name(moved(cell, *move)), chance, int(moved(cell, *move) == goal))

    cells = [(x, y) for x, y in product(range(1, size + 1), repeat=2) if not (terminal and (x, y) == goal)]
    table = (row for cell in cells for row in rows(cell))
    return from_rows(table, gamma, terminal=[name(goal)] if terminal else (), exact=False)
