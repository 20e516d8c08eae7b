"""What the text of a spreadsheet's cell means."""

import re
from collections.abc import Set

from ..errors import InputError
from ..rational import Rational
from .numbers import parse_number
from .reading import excerpt

_TRUTH = {"": False, "0": False, "false": False, "no": False, "1": True, "true": True, "yes": True}
_WHOLE_OR_DECIMAL = re.compile(r"-?\d{1,20}(\.\d{1,20}|(\.\d{1,20})?[eE][+-]\d\d?)?", re.ASCII)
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
        self._cells = probabilities, rewards
        self._separator = separator
        self._shown: set[str] | None = None
        self._known: dict[tuple[str, str], Rational] = {}

    def read(self, cell: str, column: str) -> Rational:
        if (value := self._known.get((cell, column))) is None:
            value = self._known[cell, column] = parse_number(self._with_point(cell, column), column)
        return value

    def _with_point(self, cell: str, column: str) -> str:
        if either := _EITHER_WAY.fullmatch(cell):
            mark = either[1] if column == "probability" else self._decide(cell, either[1])
        else:
            mark = next((mark for mark, notation in _NOTATIONS.items() if notation.fullmatch(cell)), "")
        return re.sub(r"[,'’\s]" if mark == "." else r"[.'’\s]", "", cell).replace(",", ".") if mark else cell

    def _decide(self, cell: str, written: str) -> str:
        if self._shown is None:
            probabilities, rewards = self._cells
            self._shown = {marks[0] for marks in map(_marks, probabilities | rewards) if len(marks) == 1}
            self._shown |= {either[1] for either in map(_EITHER_WAY.fullmatch, probabilities) if either}
        if len(self._shown) == 1:
            return min(self._shown)
        if not self._shown and (written, self._separator) == (".", ","):
            return "."
        raise InputError(
            f"reward: {cell!r} may be thousands or a decimal, and the other numbers do not settle which. "
            f"Write {cell.replace(written, '')} or {cell}0."
        )


def truth(cell: str) -> bool:
    if (value := _TRUTH.get(cell.lower().removesuffix(".0"))) is None:
        raise InputError(f"ends: {excerpt(cell)} is not true or false")
    return value


def whole_number_names(names: Set[str]) -> dict[str, str]:
    """Each name as itself. But if all are whole numbers, 3.0 and 3.00e+00 are 3, as a column of floats prints it."""
    if all(map(_WHOLE_OR_DECIMAL.fullmatch, names)):
        floats = {name: parse_number(name, "name") for name in names if not name.lstrip("-").isdigit()}
        if all(value.denominator == 1 for value in floats.values()):
            return {name: str(floats.get(name, name)) for name in names}
    return {name: name for name in names}
