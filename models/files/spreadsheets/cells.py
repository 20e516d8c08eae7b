"""What the text of a spreadsheet's cell means."""

import re
from collections.abc import Set
from functools import cached_property

from ...arithmetic import Rational
from ...errors import InputError
from ..numbers import parse_number
from ..reading import excerpt

_TRUTH = {"": False, "0": False, "false": False, "no": False, "1": True, "true": True, "yes": True}
_EITHER_WAY = re.compile(r"[-+−]?[1-9]\d{0,2}([.,])\d{3}")  # 1,250 is a thousand and more, or one and a quarter.


def _notation(mark: str, group: str) -> re.Pattern[str]:
    grouped = rf"[1-9]\d{{0,2}}(?:[{group}'’\s]\d{{3}})+"
    return re.compile(rf"[-+−]?(?:\d*|{grouped})(?:[{mark}]\d*)?(?:[eE][-+]?\d+)?\s?%?")


_NOTATIONS = {".": _notation(".", ","), ",": _notation(",", ".")}  # By decimal mark.


def _marks(cell: str) -> list[str]:
    """The decimal marks with which the cell is a number."""
    return [mark for mark, notation in _NOTATIONS.items() if notation.fullmatch(cell)]


class NumberCells:
    """Reads 0,25 and 1.234,5 as well as 0.25 and 1,234.5. Where a cell could be either, the others decide."""

    def __init__(self, probabilities: Set[str], rewards: Set[str], separator: str) -> None:
        self._probabilities, self._rewards, self._separator = probabilities, rewards, separator

    def probability(self, cell: str) -> Rational:
        either = _EITHER_WAY.fullmatch(cell)  # No probability is in the thousands.
        return _number(cell or "1", [either[1]] if either else _marks(cell), "probability")

    def reward(self, cell: str) -> Rational:
        either = _EITHER_WAY.fullmatch(cell)
        return _number(cell or "0", [self._decide(cell, either[1])] if either else _marks(cell), "reward")

    @cached_property
    def _shown(self) -> set[str]:
        """The decimal marks that some cell leaves no doubt about."""
        shown = {marks[0] for marks in map(_marks, self._probabilities | self._rewards) if len(marks) == 1}
        return shown | {either[1] for either in map(_EITHER_WAY.fullmatch, self._probabilities) if either}

    def _decide(self, cell: str, written: str) -> str:
        if len(self._shown) == 1:
            return min(self._shown)
        if not self._shown and (written, self._separator) == (".", ","):
            return "."
        raise InputError(
            f"reward: {cell!r} may be thousands or a decimal, and the other numbers do not settle which. "
            f"Write {cell.replace(written, '')} or {cell}0."
        )


def _number(cell: str, marks: list[str], column: str) -> Rational:
    if marks:
        cell = re.sub(r"[,'’\s]" if marks[0] == "." else r"[.'’\s]", "", cell).replace(",", ".")
    return parse_number(cell, column)


def truth(cell: str) -> bool:
    if (value := _TRUTH.get(cell.lower().removesuffix(".0"))) is None:
        raise InputError(f"ends: {excerpt(cell)} is not true or false")
    return value
