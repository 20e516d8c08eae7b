"""Arrays as other libraries lay them out.

    ASS  transitions[a, s, s']   pymdptoolbox, with rewards [s], [s, a] or [a, s, s']
    SAS  transitions[s, a, s']   QuantEcon, with rewards [s, a] that are −inf where an action is not offered
    SSA  transitions[s, s', a]   the MATLAB and R MDP toolboxes

The shape tells them apart unless S = A. `pairs` reads QuantEcon's other form. States and actions are named by their
numbers, unless names are given.
"""

from collections.abc import Iterable, Mapping
from typing import Any, TypeVar

import numpy as np

from ... import validation
from ...arithmetic import RATIONALS, Arithmetic, Array, Scalar
from ...errors import InputError, unknown
from ...tables import refuse_many_pairs
from ..numbers import parse_number, parse_start
from ..reading import Loaded, excerpt, refuse_many_rows
from .building import build
from .entries import Entries, converted, dense, is_matrix_per_action, read_array
from .pairs import INDICES, by_state_and_action

LAYOUTS = {"SAS": (0, 1, 2), "ASS": (1, 0, 2), "SSA": (0, 2, 1)}  # The axes that hold s, a and s'.
_LIBRARIES = {"QUANTECON": "SAS", "PYMDPTOOLBOX": "ASS", "MDPTOOLBOX": "ASS"}
_KEYS = {
    "transitions": "transitions transition p t q arr_0",
    "rewards": "rewards reward r arr_1",
    "gamma": "gamma discount beta",
    "start": "start mu",
    **{key: key for key in ("ends", "available", "states", "actions", "layout", *INDICES)},
}
ROLES = {key: role for role, keys in _KEYS.items() for key in keys.split()}

T = TypeVar("T")


def roles(items: Iterable[tuple[object, T]]) -> dict[str, T]:
    """The items under this module's names for them."""
    found: dict[str, T] = {}
    for key, value in items:
        if not (role := ROLES.get(str(key).lower())):
            raise unknown("array", key, _KEYS)
        if role in found:
            raise InputError(f"{key!r} is a second array for {role!r}")
        found[role] = value
    if missing := [role for role in ("transitions", "rewards") if role not in found]:
        raise InputError(f"there is no {missing[0]!r} array. The two that are needed may be named P and R.")
    return found


def from_arrays(
    arrays: Mapping[Any, Any], arithmetic: Arithmetic, layout: str | None, usual: str | None = None, first: int = 0
) -> Loaded:
    """`usual` is the source's own layout, which serves where S = A. Its indices count from `first`."""
    given = roles((key, value) for key, value in arrays.items() if value is not None)
    if given.keys() & INDICES:
        given, layout = by_state_and_action(given, first), "SAS"
    per_action = is_matrix_per_action(given["transitions"])
    transitions = read_array(given["transitions"], "transitions")
    axes = _axes(transitions.shape, layout or given.get("layout"), "ASS" if per_action else usual)
    n_states, n_actions = pairs = transitions.shape[axes[0]], transitions.shape[axes[1]]
    refuse_many_rows(n_states, "states")
    refuse_many_rows(n_actions, "actions")
    refuse_many_pairs(*pairs)

    def arranged(name: str) -> Array | Entries:
        """[S, A, S], or [S, A] and dense."""
        x = read_array(given[name], name)
        if is_matrix_per_action(given[name]) and x.shape == _shape("ASS", *pairs):
            return x.transpose(LAYOUTS["ASS"])
        if x.ndim == 3 and per_action and usual and not layout and x.shape == _shape(usual, *pairs):
            return x.transpose(LAYOUTS[usual])  # MATLAB's R(s, s', a), beside a cell array P.
        if x.shape == transitions.shape:
            return x.transpose(axes)
        if x.shape == pairs:
            return dense(x)
        if x.shape == pairs[::-1]:
            return dense(x).T
        if x.shape in ((n_states,), (n_states, 1), (1, n_states)) and name == "rewards":
            return np.broadcast_to(dense(x).reshape(-1, 1), pairs)
        raise InputError(f"{name} has shape {x.shape}, but these transitions need {pairs} or {transitions.shape}")

    names = validation.Names(_labels(given, "states", n_states, first), _labels(given, "actions", n_actions, first))
    rewards, ends = arranged("rewards"), arranged("ends") if "ends" in given else None
    offered = np.ones(pairs, bool)
    if not isinstance(rewards, Entries):
        offered &= ~(rewards == -np.inf).reshape(*pairs, -1).all(-1)
    if "available" in given:
        offered &= validation.availability(dense(arranged("available")), pairs, names)
    offered = validation.availability(offered, pairs, names)
    gamma = _gamma(given.get("gamma", 1))
    start = _start(given["start"], names.states, first, arithmetic) if "start" in given else None
    mdp = build(transitions.transpose(axes), rewards, ends, offered, names, arithmetic)
    return Loaded(mdp.replace(gamma=gamma, start=start), "gamma" not in given, start is None)


def _shape(layout: str, n_states: int, n_actions: int) -> tuple[int, ...]:
    return tuple(n_actions if axis == "A" else n_states for axis in layout)


def _axes(shape: tuple[int, ...], layout: object, usual: str | None) -> tuple[int, int, int]:
    """Those that hold s, a and s': as `layout` says, or else as the shape shows."""
    whole = len(shape) == 3 and 0 not in shape
    fitting = [name for name, (s, _, successor) in LAYOUTS.items() if whole and shape[s] == shape[successor]]
    if not fitting:
        hint = ". With a row for each state-action pair, give s_indices and a_indices too." * (len(shape) == 2)
        raise InputError(f"transitions has shape {shape}, which is none of (S, A, S), (A, S, S) and (S, S, A){hint}")
    if layout is None:
        if usual in fitting:
            return LAYOUTS[usual]
        if len(fitting) > 1 and shape[0] > 1:
            raise InputError(
                f"transitions has shape {shape}: with as many actions as states, the layout is ambiguous. Give "
                "--layout SAS (QuantEcon) or --layout ASS (pymdptoolbox), or save layout='SAS' with the arrays."
            )
        return LAYOUTS[fitting[0]]
    layout = _text(layout, "layout")
    name = "".join(filter(str.isalpha, layout.upper()))
    if (name := _LIBRARIES.get(name, name)) not in LAYOUTS:
        raise unknown("layout", layout, LAYOUTS)
    if name not in fitting:
        raise InputError(f"transitions has shape {shape}, which fits the layout {fitting[0]} and not {name}")
    return LAYOUTS[name]


def _text(x: object, name: str) -> str:
    """Bytes are UTF-8. A whole float is a whole number, since MATLAB has every number as a float."""
    if isinstance(x, np.ndarray) and x.size == 1:
        x = x.item()
    if isinstance(x, float) and x.is_integer():
        x = int(x)
    try:
        return x.decode() if isinstance(x, bytes) else str(x)
    except UnicodeDecodeError:
        raise InputError(f"{name}: {excerpt(x)} is not UTF-8 text") from None


def _labels(given: Mapping[str, Any], kind: str, count: int, first: int) -> tuple[str, ...]:
    numbered = tuple(map(str, range(first, first + count)))
    if kind not in given:
        return numbered
    if (names := np.asarray(given[kind], object)).shape != (count,):
        raise InputError(f"{kind} must be a list of {count} names")
    return validation.labels(kind, [_text(name, kind) for name in names], numbered)


def _gamma(given: object) -> Scalar:
    """As an exact number, also for a float MDP: near γ = 1, the values depend on every digit of 1 − γ."""
    x = dense(read_array(given, "gamma")).squeeze()
    if x.ndim:
        raise InputError(f"gamma must be one number; got shape {x.shape}")
    gamma = converted(RATIONALS, x)[0][()]
    return parse_number(x[()], "gamma") if gamma == 1 and x != 1 else gamma


def _start(start: object, states: tuple[str, ...], first: int, arithmetic: Arithmetic) -> object:
    """As `MDP.replace` takes it."""
    if isinstance(start, np.ndarray) and (not start.ndim or (start.size == 1 and start.dtype.kind in "SU")):
        start = start.item()
    if isinstance(start, Mapping):
        return parse_start(start)
    if isinstance(start, str | bytes):
        return _text(start, "start")
    if not (isinstance(start, int | np.integer) or (isinstance(start, float) and start.is_integer())):
        return converted(arithmetic, dense(read_array(start, "start")))[0]
    number = int(start)
    meanings = {name for index, name in enumerate(states, first) if index == number or name == str(number)}
    if not meanings:
        raise InputError(f"the start is state {number}, but there are {len(states)} states, counted from {first}")
    if len(meanings) > 1:
        raise InputError(f"start: {number} is the name of one state and the index of another. Give a name as text.")
    return meanings.pop()
