"""A table of transitions, as a program writes it or a spreadsheet saves it.

The header settles the separator: it is the first line that names the from, action and to columns.
"""

import csv
import io
import json
import re
import unicodedata
from collections.abc import Callable, Iterator
from difflib import get_close_matches
from functools import cache
from itertools import islice
from operator import itemgetter
from typing import Any, NamedTuple

from ..errors import InputError
from ..tables import Row, from_rows
from .cells import NumberCells, truth
from .names import near_twins, whole_number_names
from .reading import Loaded, excerpt, refuse_many_rows

MAX_TITLE_LINES = 50
MAX_COLUMNS = 1_000

_HEADINGS = {  # In the order of a Row's fields.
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
    cells = {role: [record[i] for record in records] for i, role in enumerate(["line", *columns])}
    rows = _rows(cells, header.separator)
    if twins := near_twins(rows):
        one, other = (f"{name!r} on line {cells['line'][row]}" for name, row in twins.items())
        raise InputError(f"is state {one} the same as {other}? Spell them alike, or make them differ by more.")
    acting = dict.fromkeys(row.state for row in rows)
    indexed = _plain(header.cells[columns["from"]]) == "idstatefrom"  # CRAAM's ids are indices, in any row order.
    states = sorted(acting, key=_by_number) if indexed else list(acting)
    mdp = from_rows(
        rows,
        1,
        states[0],
        terminal=[row.successor for row in rows if row.successor not in acting],
        states=states,
        actions=sorted({row.action for row in rows}, key=_by_number) if indexed else (),
        exact=exact,
    )
    return Loaded(
        mdp,
        gamma_defaulted=True,
        start_defaulted=True,
        terminals_inferred=True,
        ignored_columns=ignored,
        blank_cells=sum(cells.get(role, []).count("") for role in ("probability", "reward")),
    )


def _rows(cells: dict[str, list[Any]], separator: str) -> list[Row]:
    blank = [""] * len(cells["line"])
    state, action = whole_number_names({*cells["from"], *cells["to"]}), whole_number_names(set(cells["action"]))
    numbers = NumberCells(set(cells.get("probability", ())), set(cells.get("reward", ())), separator)

    def column(role: str, read: Callable[[str], Any]) -> Iterator[Any]:
        """Each distinct cell is read once."""
        texts = cells.get(role, blank)
        values = dict.fromkeys(texts)
        for text in values:
            try:
                values[text] = read(text)
            except InputError as error:
                line, source, taken = (cells[key][texts.index(text)] for key in ("line", "from", "action"))
                raise InputError(f"line {line}, state {source!r}, action {taken!r}, {error}") from None
        return map(values.get, texts)

    readers: list[Any] = [state.get, action.get, state.get, numbers.probability, numbers.reward, truth]
    return list(map(Row, *map(column, _HEADINGS, readers)))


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


def _records(lines: io.StringIO, header: _Header, columns: dict[str, int]) -> Iterator[tuple[Any, ...]]:
    """The line number, then the cells of `columns`, for each row that holds a transition."""
    reader = csv.reader(lines, delimiter=header.separator, skipinitialspace=True)
    pick, named = itemgetter(*columns.values()), itemgetter(*map(list(columns).index, _NAMES))
    needed, width = max(columns.values()) + 1, max(i for i, cell in enumerate(header.cells) if cell) + 1
    headings = pick(header.cells)
    stripped = cache(str.strip)  # Equal cells then share one string.
    line = header.line + 1
    try:
        for row in reader:
            at, line = line, header.line + reader.line_num + 1
            if len(row) > width and re.fullmatch(r"[-+.,\d]*\d", row[width].strip()):
                raise InputError(f"line {at} has a number beyond the last column. For a decimal comma, write a point.")
            if len(row) >= needed and all(named(cells := tuple(map(stripped, pick(row))))):
                if cells != headings:
                    yield at, *cells
            elif (text := "".join(row).strip()) and not text.startswith(("#", "```")):
                gaps = (k for k, i in columns.items() if i >= len(row) or (k in _NAMES and not row[i].strip()))
                raise InputError(f"line {at} has no {next(gaps)!r} cell: {excerpt(header.separator.join(row))}")
            if at != line - 1 and any(x.count(header.separator) >= needed - 1 for x in "".join(row).split("\n")[1:]):
                raise InputError(f"line {at}: a quote is left open, and takes in the rows below it")
    except csv.Error as error:
        raise InputError(f"line {line}: {error}. Is a quote left open?") from None
