"""A table of transitions, as a program writes it or a spreadsheet saves it.

The header settles the separator: it is the first line that names the from, action and to columns.
"""

import csv
import io
import json
import re
import unicodedata
from collections.abc import Iterator
from difflib import get_close_matches
from functools import cache
from itertools import islice
from typing import Any, NamedTuple

from ..errors import InputError
from ..tables import Row, from_rows
from .cells import NumberCells, truth, whole_number_names
from .reading import Loaded, excerpt, refuse_many_rows

MAX_TITLE_LINES = 50
MAX_COLUMNS = 1_000

_HEADINGS = {
    "from": "from state s source fromstate statefrom currentstate idstatefrom",
    "action": "action a idaction",
    "to": "to next nextstate successor s' target tostate stateto idstateto",
    "probability": "probability probabilities prob p",
    "reward": "reward rewards r",
    "ends": "ends done terminated terminal isterminal",
}
_ROLES = {heading: role for role, headings in _HEADINGS.items() for heading in headings.split()}
_NAMES = ("from", "action", "to")
_EXAMPLE = "from,action,to,probability,reward"


class _Header(NamedTuple):
    line: int
    separator: str
    cells: list[str]


def read_csv(data: bytes, exact: bool) -> Loaded:
    text = _text(data)
    refuse_many_rows(max(text.count("\n"), text.count("\r")) - 1, "lines")
    lines = io.StringIO(text, newline=None)
    header = _find_header(lines)
    columns, ignored = _columns(header)
    records = list(_records(lines, header, columns))
    if not records:
        raise InputError(f"there are no transitions below the header on line {header.line}")
    line, *by_column = zip(*records)
    cells = dict(zip(columns, by_column))
    state_name = whole_number_names({*cells["from"], *cells["to"]})
    action_name = whole_number_names(set(cells["action"]))
    chances, rewards, ends = (cells.get(role, ("",) * len(line)) for role in ("probability", "reward", "ends"))
    numbers = NumberCells(set(chances), set(rewards), header.separator)

    rows = []
    for at, state, action, to, chance, reward, flag in zip(line, *(cells[k] for k in _NAMES), chances, rewards, ends):
        try:
            values = numbers.read(chance or "1", "probability"), numbers.read(reward or "0", "reward"), truth(flag)
        except InputError as error:
            raise InputError(f"line {at}, state {state!r}, action {action!r}, {error}") from None
        rows.append(Row(state_name[state], action_name[action], state_name[to], *values))

    states = dict.fromkeys(row.state for row in rows)
    _refuse_near_twins(rows, line)
    indexed = _plain(header.cells[columns["from"]]) == "idstatefrom"  # CRAAM's ids are indices, in any row order.
    mdp = from_rows(
        rows,
        1,
        terminal=[row.successor for row in rows if row.successor not in states],
        states=sorted(states, key=_by_number) if indexed else (),
        actions=sorted(set(action_name.values()), key=_by_number) if indexed else (),
        exact=exact,
    )
    return Loaded(
        mdp,
        gamma_defaulted=True,
        start_defaulted=True,
        terminals_inferred=True,
        ignored_columns=ignored,
        blank_cells=sum(cells.get(role, ()).count("") for role in ("probability", "reward")),
    )


def _text(data: bytes) -> str:
    try:
        return unicodedata.normalize("NFC", data.decode(json.detect_encoding(data)))
    except UnicodeDecodeError as error:
        line = data.count(b"\n", 0, error.start) + 1
        raise InputError(f'line {line} is not {error.encoding} text. Save the file as "CSV UTF-8".') from None


def _plain(heading: str) -> str:
    """The heading without case, spaces or units: "Next State" is nextstate, and "Reward (EUR)" is reward."""
    return re.sub(r"\([^()]*\)|[^\w']|_", "", heading.casefold().replace("’", "'").replace("′", "'"))


def _by_number(name: str) -> tuple[int, str]:
    return len(name), name


def _find_header(lines: io.StringIO) -> _Header:
    nearest = 1, f"there is no header line, such as {_EXAMPLE}"
    for number, line in enumerate(islice(lines, MAX_TITLE_LINES + 1), 1):
        if len(line) > 100_000 or max(map(line.count, ",;\t|")) >= MAX_COLUMNS:
            raise InputError(f"line {number} is over the limit of {MAX_COLUMNS:,} columns or 100,000 characters")
        for separator in ",;\t|":
            cells = [cell.strip() for cell in next(csv.reader([line], delimiter=separator, skipinitialspace=True))]
            roles = {_ROLES.get(_plain(cell)) for cell in cells} - {None}
            if not (missing := [role for role in _NAMES if role not in roles]):
                return _Header(number, separator, cells)
            if len(roles) > nearest[0]:
                nearest = len(roles), f"line {number}: the header has no {missing[0]!r} column. It reads {_EXAMPLE}"
    raise InputError(nearest[1])


def _columns(header: _Header) -> tuple[dict[str, int], tuple[str, ...]]:
    """Where each role is, and the headings that have none."""
    columns: dict[str, int] = {}
    others = []
    for index, heading in enumerate(header.cells):
        if (role := _ROLES.get(_plain(heading))) in columns:
            twin = header.cells[columns[role]]
            raise InputError(f"line {header.line}: both {twin!r} and {heading!r} name the {role!r} column")
        if role:
            columns[role] = index
        elif heading:
            others.append(heading)
    # To ignore a column that stands for an absent one would change the answer.
    absent = [role for role in ("reward", "probability") if role not in columns]
    unused = [heading for heading, role in _ROLES.items() if role not in columns]
    for heading in others:
        if meant := [_ROLES[near] for near in get_close_matches(_plain(heading), unused, 1, 0.8)] or absent:
            raise InputError(
                f"line {header.line}: unknown column {excerpt(heading)}, and no {meant[0]!r} column. "
                "Rename it, remove it, or add the missing one."
            )
    return columns, tuple(others)


def _records(lines: io.StringIO, header: _Header, columns: dict[str, int]) -> Iterator[list[Any]]:
    """The line number, then the cells of `columns`, for each row that holds a transition."""
    reader = csv.reader(lines, delimiter=header.separator, skipinitialspace=True)
    indices = list(columns.values())
    needed, width = max(indices) + 1, max(i for i, cell in enumerate(header.cells) if cell) + 1
    headings = [header.cells[i] for i in indices]
    stripped = cache(str.strip)  # Equal cells then share one string.
    line = header.line + 1
    try:
        for row in reader:
            at, line = line, header.line + reader.line_num + 1
            if len(row) > width and re.fullmatch(r"[-+.,\d]+", row[width].strip()):
                raise InputError(
                    f"line {at} has a number beyond the last column. If it has a decimal comma, write a point."
                )
            cells = [stripped(row[i]) for i in indices] if len(row) >= needed else []
            if cells and all(row[columns[role]].strip() for role in _NAMES):
                if cells != headings:
                    yield [at, *cells]
            elif (text := "".join(row).strip()) and not text.startswith(("#", "```")):
                gap = next(
                    role for role, i in columns.items() if i >= len(row) or (role in _NAMES and not row[i].strip())
                )
                raise InputError(f"line {at} has no {gap!r} cell: {excerpt(header.separator.join(row))}")
    except csv.Error as error:
        raise InputError(f"line {line}: {error}. Is a quote left open?") from None


def _refuse_near_twins(rows: list[Row], lines: tuple[int, ...]) -> None:
    """A slip such as "Home" for "home" would make a new state, which has no way in or no way out."""
    first_line: dict[str, int] = {}
    for row, line in zip(rows, lines):
        first_line.setdefault(row.state, line)
        first_line.setdefault(row.successor, line)
    connected = {row.state for row in rows} & {row.successor for row in rows}
    seen: dict[str, str] = {}
    for name, line in first_line.items():
        folded = "".join(filter(str.isprintable, unicodedata.normalize("NFKC", name))).casefold().rstrip(".")
        twin = seen.setdefault(folded, name)
        if twin != name and not {twin, name} <= connected:
            raise InputError(
                f"line {line}: is state {name!r} the same as {twin!r} on line {first_line[twin]}? "
                "Spell them alike, or give them names that differ by more."
            )
