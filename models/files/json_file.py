"""The JSON file, which holds everything about one MDP. docs/mdp-files.md describes it."""

import json
import re
from collections import Counter
from decimal import Decimal
from functools import lru_cache
from pathlib import Path
from typing import Any

import msgspec

from ..arithmetic import FLOATS, RATIONALS, Arithmetic, Rational, Scalar
from ..errors import InputError, unknown
from ..mdp import MDP
from ..tables import Row, from_rows, to_rows
from .names import near_twins
from .numbers import parse_number, parse_start
from .reading import Loaded, excerpt, located, read_bytes, refuse_many_rows
from .writing import write_atomically

FORMAT = 1
MAX_NESTING = 32  # An MDP needs 3 levels. Far deeper ones would overflow the stack of the code that walks them.


# A field that holds a number is Any, so that msgspec leaves it for `parse_number` to read exactly.
class _Transition(msgspec.Struct, forbid_unknown_fields=True, rename={"state": "from"}, gc=False):
    state: str | int
    action: str | int
    to: str | int
    probability: Any = 1
    reward: Any = 0
    ends: bool = False


class _File(msgspec.Struct, forbid_unknown_fields=True):
    transitions: list[_Transition]
    format: Any = FORMAT
    description: str = ""
    gamma: Any = None
    start: str | int | dict[str, Any] | None = None
    terminal: list[str | int] | str | int = []
    states: list[str | int] = []
    actions: list[str | int] = []


def read_json(path: str | Path) -> Any:
    """The document in a JSON file. A number with a point or an exponent is a `Decimal`, for `parse_number`."""
    too_deep = InputError(f"the nesting is over the limit of {MAX_NESTING} levels")
    with located(path):
        data = read_bytes(path)
        refuse_many_rows(data.count(b'"from"'), "transitions")
        try:  # msgspec's own decoder would keep the last of two equal keys in silence.
            document = json.loads(data, parse_float=_decimal, parse_int=_integer, object_pairs_hook=_object)
        except json.JSONDecodeError as error:
            raise InputError(f"line {error.lineno}, column {error.colno}: not valid JSON: {_fault(error)}") from None
        except UnicodeDecodeError as error:
            raise InputError(f"byte {error.start} is not {error.encoding} text. Save the file as UTF-8.") from None
        except RecursionError:
            raise too_deep from None
        level: list[Any] = [[document]]
        for _ in range(MAX_NESTING + 1):
            level = [x for y in level for x in (y.values() if type(y) is dict else y) if type(x) in (dict, list)]
        if level:
            raise too_deep
    return document


@lru_cache(maxsize=4096)
def _decimal(text: str) -> Decimal | str:
    try:
        return Decimal(text)
    except ArithmeticError:  # An exponent that even Decimal cannot hold: `parse_number` names its place.
        return text


@lru_cache(maxsize=8192)
def _integer(text: str) -> int | Decimal:
    return int(text) if len(text) < 100 else Decimal(text)


def _object(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    if len(result := dict(pairs)) < len(pairs):
        key = Counter(key for key, _ in pairs).most_common(1)[0][0]
        shown = ", ".join(f"{k}: {'...' if isinstance(v, list | dict) else v}" for k, v in pairs[:4])
        raise InputError(f"the key {excerpt(key)} appears twice in the object that begins {excerpt(shown)}")
    return result


def _fault(error: json.JSONDecodeError) -> str:
    before, after = error.doc[: error.pos].rstrip()[-1:], error.doc[error.pos : error.pos + 1]
    if after in ("/", "#"):
        return 'JSON has no comments; an MDP file may have a "description"'
    if before == "," and after in ("]", "}"):
        return "remove the comma before this bracket"
    if after in ("'", "“", "”"):
        return 'text goes in straight double quotes, "like this"'
    return error.msg.removesuffix(" at")


def mdp_from_json(document: object, exact: bool = True) -> MDP:
    loaded = from_document(document, RATIONALS if exact else FLOATS)
    if loaded.gamma_defaulted:
        raise InputError("the MDP has no gamma")
    return loaded.mdp


def from_document(document: object, arithmetic: Arithmetic) -> Loaded:
    file = _validated(document)
    terminal = list(map(str, file.terminal if isinstance(file.terminal, list) else [file.terminal]))
    ending = set(terminal)
    rows = _without_terminal_loops([_row(i, t) for i, t in enumerate(file.transitions)], ending)
    states, actions = [name for name in map(str, file.states) if name not in ending], list(map(str, file.actions))
    _check_names(rows, states, actions)
    start: object = 0 if file.start is None else str(file.start)
    if isinstance(file.start, dict):
        start = {name: chance for name, chance in parse_start(file.start).items() if chance or name not in ending}
    gamma = 1 if file.gamma is None else parse_number(file.gamma, "gamma")
    mdp = from_rows(rows, gamma, start, terminal=terminal, states=states, actions=actions, exact=not arithmetic.rounds)
    return Loaded(mdp, gamma_defaulted=file.gamma is None, start_defaulted=file.start is None)


def _validated(document: object) -> _File:
    if not isinstance(document, dict):
        raise InputError('an MDP is a JSON object, such as {"gamma": 0.9, "transitions": [...]}')
    version = parse_number(document.get("format", FORMAT), "format")  # First, as a newer file has other keys.
    if version != FORMAT:
        advice = " Upgrade mdpcheck to read it." if version > FORMAT else ""
        raise InputError(f"the file has format {version}, and this mdpcheck reads format {FORMAT}.{advice}")
    try:
        return msgspec.convert(document, _File)
    except UnicodeEncodeError as error:
        raise InputError(f"{excerpt(error.object)} is not valid Unicode") from None
    except msgspec.ValidationError as error:
        fault, _, path = str(error).partition(" - at `$.")
        if stray := re.fullmatch("Object contains unknown field `(.*)`", fault, re.DOTALL):
            fault = str(unknown("key", stray[1][:60], (_Transition if path else _File).__struct_encode_fields__))
        raise InputError(f"{path.rstrip('`')}: {fault}" if path else fault) from None


def _check_names(rows: list[Row], states: list[str], actions: list[str]) -> None:
    """Hold the rows to the lists of names, if the file has them. Otherwise look for a likely slip."""
    if not (acting := {row.state for row in rows}):
        raise InputError("there are no transitions")
    for key, listed, used in ("states", states, acting), ("actions", actions, {row.action for row in rows}):
        if listed and (strays := used.difference(listed)):
            raise InputError(f"{min(strays)!r} has transitions, but is not listed under {key!r}")
    if idle := set(states) - acting:
        raise InputError(f"state {min(idle)!r} needs transitions, or to be listed as terminal")
    if not states and (twins := near_twins(rows)):
        one, other = (f"{name!r} in transitions[{row}]" for name, row in twins.items())
        raise InputError(f"is state {one} the same as {other}? Spell them alike, or list the states under 'states'.")


def _row(index: int, t: _Transition) -> Row:
    try:
        numbers = parse_number(t.probability, "probability"), parse_number(t.reward, "reward")
    except InputError as error:
        raise InputError(f"transitions[{index}], state {t.state!r}, action {t.action!r}, {error}") from None
    return Row(str(t.state), str(t.action), str(t.to), *numbers, t.ends)


def _without_terminal_loops(rows: list[Row], terminal: set[str]) -> list[Row]:
    """Textbooks give a terminal state a loop that pays 0. Any other row there contradicts its being terminal."""
    for index, row in enumerate(rows):
        if row.state in terminal and (row.successor != row.state or row.reward):
            raise InputError(
                f"transitions[{index}]: state {row.state!r} is listed as terminal, but its action {row.action!r} "
                "moves or pays. Remove one or the other."
            )
    return [row for row in rows if row.state not in terminal]


def mdp_to_json(mdp: MDP) -> dict[str, Any]:
    """The document for one MDP. A key is left out where the reader's default gives the same."""
    rows = list(to_rows(mdp))
    start = {name: _number(chance) for name, chance in zip(mdp.states, mdp.start.tolist()) if chance}
    document: dict[str, Any] = {"format": FORMAT, "gamma": _number(mdp.gamma)}
    document["start"] = start if len(start) > 1 else min(start)
    if mdp.terminals != ("end",) or any(row.successor == "end" for row in rows):
        document["terminal"] = list(mdp.terminals)
    if near_twins(rows):
        document["states"] = list(mdp.states)
    if tuple(dict.fromkeys(row.action for row in rows)) != mdp.actions:
        document["actions"] = list(mdp.actions)
    return document | {"transitions": list(map(_transition, rows))}


def _transition(row: Row) -> dict[str, Any]:
    entry: dict[str, Any] = {"from": row.state, "action": row.action, "to": row.successor}
    if row.probability != 1:
        entry["probability"] = _number(row.probability)
    if row.reward:
        entry["reward"] = _number(row.reward)
    return entry | {"ends": True} if row.ends else entry


def _number(x: Scalar) -> str | float:
    return str(x) if isinstance(x, Rational) else float(x)


def save(mdp: MDP, path: str | Path) -> None:
    """Write the JSON file, one transition to a line."""
    if Path(path).suffix.lower() not in ("", ".json"):
        raise InputError(f"cannot write {path}: an MDP is saved as JSON, so end the name in .json")
    with located(f"cannot write {path}"):  # It could not be read again.
        refuse_many_rows(len(mdp.outcomes.pair), "transitions")
    document = mdp_to_json(mdp)
    encode = json.JSONEncoder(ensure_ascii=False).encode
    lines = ",\n  ".join(map(encode, document.pop("transitions")))
    text = f'{encode(document)[:-1]},\n "transitions": [\n  {lines}\n ]}}\n'
    write_atomically(path, text.encode(errors="backslashreplace"))
