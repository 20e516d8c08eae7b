"""Comments in a table. A row can be commented out, and a name can begin with #, so the other rows tell which it is."""

import re
from collections.abc import Mapping, Sequence, Set

from ...errors import InputError
from ..reading import excerpt

MARKS = ("#", "//", "%")

_MARK = re.compile(r"(?:#|//|%)\s*")
_PLAINLY_A_COMMENT = re.compile(r"(?:#|//|%)[\s#/%]")
_AFTER_A_CELL = re.compile(r"(?<=\S)\s+#.*", re.DOTALL)


def is_marked(cells: Sequence[str]) -> bool:
    """Whether the first cell with any text begins as a comment does."""
    return next(filter(None, map(str.strip, cells)), "").startswith(MARKS)


def unmarked(cell: str) -> str:
    return cell.lstrip("#/% ")


def is_sheet_error(cell: str) -> bool:
    """Such as #REF!, which stands where a formula has failed."""
    return bool(re.fullmatch(r"#(?:N/A|REF!|VALUE!|NAME\?|DIV/0!|NUM!|NULL!|SPILL!)", cell))


def without_remark(cell: str) -> str:
    """
    >>> without_remark("10 # a guess")
    '10'
    """
    return _AFTER_A_CELL.sub("", cell) if "#" in cell else cell


class CommentMarks:
    """Tells comments from names. `used` has the names in each column, apart from the marked cells in question."""

    def __init__(self, used: Mapping[str, Set[str]]) -> None:
        states = used["from"] | used["to"]
        self._names = {"from": states, "to": states, "action": used["action"]}
        self._marked = {role: [x for x in names if x.startswith(MARKS)] for role, names in self._names.items()}
        self._spaced = {role for role, names in self._marked.items() if any(map(_PLAINLY_A_COMMENT.match, names))}

    def is_name(self, cell: str, role: str) -> bool:
        """Whether other rows use the marked cell as a name, and none uses it without the mark."""
        names = self._names.get(role, ())
        return cell in names and _MARK.sub("", cell, 1) not in names

    def refuse_doubt(self, cell: str, role: str) -> None:
        """For the marked cell of a line that would do as a row. `role` is "" in a column that has no heading."""
        if is_sheet_error(cell):
            raise InputError(f"{cell} is a spreadsheet's error. Mend the formula.")
        names = self._names.get(role, ())
        if role in ("", "probability", "reward", "ends"):
            return
        if cell not in names and role not in self._spaced and _PLAINLY_A_COMMENT.match(cell):
            return
        if _MARK.sub("", cell, 1) in names and not self._marked[role]:
            return
        raise InputError(
            f"is it a comment, or a row that begins with {excerpt(cell)}? For a comment, put '# ' before it, "
            "with the space. For a row, take the mark out of the name or put another column first."
        )


def refuse_remark_in_name(name: str, others: Set[str]) -> None:
    """For a name in the last column that no other column has. "Room #1" is a name, unless there is a "Room" too."""
    if (bare := without_remark(name)) != name and (bare in others or re.search(r"\s#\s", name)):
        raise InputError(f"is {excerpt(name)} a name, or a name and a comment? Put a comment on a line of its own.")
