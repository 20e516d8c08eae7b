"""The header of a table, and which column holds what.

The header settles the separator: it is the first line that names the from, action and to columns. A
commented line serves only if no other does, as `np.savetxt` writes its header behind a #.
"""

import csv
import re
from collections.abc import Sequence
from dataclasses import dataclass
from difflib import get_close_matches
from functools import cached_property

from ...errors import InputError
from ..reading import excerpt
from .comments import is_marked, unmarked

# Each line above the header is split in four ways, so these keep a file that is no table from taking long to refuse.
MAX_TITLE_LINES = 50
MAX_COLUMNS = 1_000

HEADINGS = {  # In the order of a Row's fields.
    "from": "from state s source fromstate statefrom currentstate idstatefrom",
    "action": "action a idaction",
    "to": "to next nextstate successor s' target tostate stateto idstateto",
    "probability": "probability probabilities prob p",
    "reward": "reward rewards r",
    "ends": "ends done terminated terminal isterminal",
}
_ROLES = {heading: role for role, headings in HEADINGS.items() for heading in headings.split()}
NAMES, NUMBERS = ("from", "action", "to"), ("probability", "reward")
_EXAMPLE = "from,action,to,probability,reward"


_NUMBER_OR_BLANK = re.compile(r"([-+−.,]*\d.*)?", re.DOTALL)


@dataclass
class Header:
    line: int
    separator: str
    cells: list[str]

    @cached_property
    def columns(self) -> dict[str, int]:
        """Where each role is. A role is a key of HEADINGS."""
        columns: dict[str, int] = {}
        for index, heading in enumerate(self.cells):
            if (role := _ROLES.get(plain(heading))) in columns:
                twin = self.cells[columns[role]]
                raise InputError(f"line {self.line}: both {twin!r} and {heading!r} name the {role!r} column")
            if role:
                columns[role] = index
        return columns

    @property
    def ignored(self) -> tuple[str, ...]:
        return tuple(heading for heading in self.cells if heading and plain(heading) not in _ROLES)

    def fits(self, cells: Sequence[str]) -> bool:
        """Whether a line has a name and a number wherever a transition has."""
        if len(cells) <= max((columns := self.columns).values()):
            return False
        numbers = (unmarked(cells[columns[role]]) for role in NUMBERS if role in columns)
        return all(cells[columns[role]] for role in NAMES) and all(map(_NUMBER_OR_BLANK.fullmatch, numbers))


def plain(heading: str) -> str:
    """The heading without case, spaces or units: "Next State" is nextstate, and "Reward (EUR)" is reward."""
    return re.sub(r"\([^()]*\)|[^\w']|_", "", heading.casefold().replace("’", "'").replace("′", "'"))


def split(line: str, separator: str) -> list[str]:
    """The cells of one line by itself, so that an open quote takes in no other."""
    return [cell.strip() for cell in next(csv.reader([line], delimiter=separator, skipinitialspace=True))]


def read_header(lines: list[str]) -> Header:
    """From the first lines of a file."""
    header = _find_header(lines)
    _refuse_misnamed_columns(header)
    _refuse_rows_above(lines, header)
    return header


def _find_header(lines: list[str]) -> Header:
    nearest = 1, f"there is no header line, such as {_EXAMPLE}, in the first {MAX_TITLE_LINES} lines"
    commented: list[Header] = []
    for number, line in enumerate(lines, 1):
        if len(line) > 100_000 or max(map(line.count, ",;\t|")) >= MAX_COLUMNS:
            raise InputError(f"line {number} is over the limit of {MAX_COLUMNS:,} columns or 100,000 characters")
        if commented and _has_numbers(split(line, commented[-1].separator)):
            break
        for separator in ",;\t|":
            cells = split(line, separator)
            roles = {_ROLES.get(plain(cell)) for cell in cells} - {None}
            if missing := [role for role in NAMES if role not in roles]:
                if len(roles) > nearest[0]:
                    fault = f"line {number}: the header has no {missing[0]!r} column. It reads {_EXAMPLE}"
                    nearest = len(roles), fault
            elif not is_marked(cells):
                return Header(number, separator, cells)
            elif not _has_numbers([plain(cell) for cell in cells]):  # Not a commented row such as #s,a,target,1.
                commented.append(Header(number, separator, cells))
    if not commented:
        raise InputError(nearest[1])
    first, *others = commented
    for other in others:
        if list(map(plain, other.cells)) != list(map(plain, first.cells)):
            raise InputError(f"lines {first.line} and {other.line} are both headers in comments. Uncomment one.")
    return first


def _has_numbers(cells: list[str]) -> bool:
    """Whether a line is surely data, and no title or header."""
    filled = list(filter(None, cells))
    return len(filled) >= len(NAMES) and not is_marked(cells) and any(map(_NUMBER_OR_BLANK.fullmatch, filled))


def _refuse_misnamed_columns(header: Header) -> None:
    """To ignore a column that stands for an absent one would change the answer."""
    absent = [role for role in ("reward", "probability") if role not in header.columns]
    unused = [heading for heading, role in _ROLES.items() if role not in header.columns]
    for heading in header.ignored:
        if meant := [_ROLES[near] for near in get_close_matches(plain(heading), unused, 1, 0.8)] or absent:
            raise InputError(
                f"line {header.line}: unknown column {excerpt(heading)}, and no {meant[0]!r} column. "
                "Rename it, remove it, or add the missing one."
            )


def _refuse_rows_above(lines: list[str], header: Header) -> None:
    """Sorting a sheet can move its header down. The rows above it must not pass for a title."""
    numeric = [header.columns[role] for role in NUMBERS if role in header.columns]
    for number, line in enumerate(lines[: header.line - 1], 1):
        cells = split(line, header.separator)
        if not is_marked(cells) and header.fits(cells) and any(cells[i] for i in numeric):
            raise InputError(f"line {number} is a transition above the header on line {header.line}. Move it below.")
