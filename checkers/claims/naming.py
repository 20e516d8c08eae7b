"""The claim's own words for the two sides of a comparison, so that a counterexample can be read beside the claim."""

import ast
import linecache
import sys
from collections.abc import Mapping
from functools import lru_cache
from itertools import islice
from types import CodeType, FrameType
from typing import Any, NamedTuple

COMPARISONS = ("at_most", "at_least", "less_than", "equal")
LONGEST = 80  # Characters of source text. More would not help a reader.


class Written(NamedTuple):
    """How a comparison was written. A side's name is text, a sympy term, or None if it has none."""

    lhs: Any = None
    rhs: Any = None
    is_reversed: bool = False  # Whether it was written as rhs ≥ lhs.
    symbols: tuple[tuple[str, str], ...] = ()  # A statement's symbol for each input that is one.
    indices: tuple[tuple[str, str], ...] = ()  # The values of a statement's indices, such as s.


def names_of(first: Any, second: Any, working: Mapping[str, Any]) -> list[str | None]:
    """For the comparison that is being called: each side's keyword if it is also working, or else its source text."""
    frame: FrameType | None = sys._getframe()
    while frame and str(frame.f_globals.get("__name__")).startswith(f"{__package__}."):
        frame = frame.f_back
    is_users = frame and not str(frame.f_globals.get("__name__")).startswith("mdpcheck.")
    typed = _arguments(frame.f_code, frame.f_code.co_filename, frame.f_lasti) if frame and is_users else (None, None)
    return [
        text or str(side) if type(side) is int else next((name for name, x in working.items() if x is side), text)
        for side, text in zip((first, second), typed)
    ]


@lru_cache(maxsize=256)
def _arguments(code: CodeType, file: str, instruction: int) -> tuple[str | None, ...]:
    """Of the call that this instruction makes. `file` is part of the cache's key, as equal code may come from two."""
    position = next(islice(code.co_positions(), instruction // 2, None))
    text = "".join(linecache.getlines(file))
    call = _comparisons_in(text).get(position[1::2])
    if not call or len(call.args) != 2:
        return None, None
    spelt = [" ".join((ast.get_source_segment(text, x) or "").split()) for x in call.args]
    return tuple(x if 0 < len(x) <= LONGEST and x[0] != "*" else None for x in spelt)


@lru_cache(maxsize=16)
def _comparisons_in(text: str) -> dict[tuple[int | None, ...], ast.Call]:
    """By the line and the column at which each call ends."""
    try:
        calls = [node for node in ast.walk(ast.parse(text)) if isinstance(node, ast.Call)]
    except (SyntaxError, ValueError):
        return {}
    return {(x.end_lineno, x.end_col_offset): x for x in calls if ast.unparse(x.func).endswith(COMPARISONS)}
