"""Names of states and actions, where two spellings may be meant as one."""

import re
import unicodedata
from collections.abc import Sequence, Set
from string import ascii_lowercase

from ..tables import Row
from .numbers import parse_number

FEW_ENDINGS = 10  # With more terminal states than this, a program wrote the names, and near ones are meant.

_NUMERAL = re.compile(r"-?\d{1,20}(\.\d{1,20}|(\.\d{1,20})?[eE][+-]\d\d?)?", re.ASCII)


def whole_number_names(names: Set[str]) -> dict[str, str]:
    """Each name as itself. But if all are whole numbers, 3.0 and 3.00e+00 are 3, as a column of floats prints it."""
    if all(map(_NUMERAL.fullmatch, names)):
        floats = {name: parse_number(name, "name") for name in names if not name.lstrip("-").isdigit()}
        if all(value.denominator == 1 for value in floats.values()):
            return {name: str(floats.get(name, name)) for name in names}
    return {name: name for name in names}


def near_twins(rows: Sequence[Row]) -> dict[str, int]:
    """Two states that look like one, each with the first row that names it; or nothing.

    A slip such as "Home" for "home" makes a new state, which has no way in or no way out.
    """
    sources, successors = {row.state for row in rows}, {row.successor for row in rows}
    connected = sources & successors
    seen: dict[str, str] = {}
    for name in sorted(sources | successors):
        twin = seen.setdefault(_folded(name), name)
        if twin != name and not {twin, name} <= connected:
            first = (next(i for i, row in enumerate(rows) if x in (row.state, row.successor)) for x in (twin, name))
            return dict(zip((twin, name), first))
    return {}


def misspelt(endings: Set[str], states: Set[str]) -> tuple[str, str] | None:
    """A name with no rows that is one slip away from a state with rows, and that state; or nothing.

    A slip drops, adds or swaps a small letter inside a word. Other differences are too often meant: sold and cold,
    room and rooms, s12 and s21. So are those among words of few letters, such as hhth and hth.
    """
    if len(endings) > FEW_ENDINGS:
        return None
    for name in sorted(name for name in endings if len(name) <= 60):
        for meant in sorted(states & _slips(name)):
            if len(set(filter(str.isalpha, name))) >= 4:
                return name, meant
    return None


def _slips(name: str) -> set[str]:
    """Every name that is one slip away."""
    cuts = [(name[:i], name[i:]) for i in range(1, len(name))]
    added = {head + letter + tail for head, tail in cuts for letter in ascii_lowercase}
    inner = [(head, tail) for head, tail in cuts if re.match("[a-z]{2}", tail)]
    return added | {head + x for head, tail in inner for x in (tail[1:], tail[1] + tail[0] + tail[2:])}


def _folded(name: str) -> str:
    return "".join(filter(str.isprintable, unicodedata.normalize("NFKC", name))).casefold().strip().rstrip(".")
