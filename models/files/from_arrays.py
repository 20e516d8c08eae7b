"""Arrays as other libraries lay them out.

    ASS  transitions[a, s, s']   pymdptoolbox, with rewards [s], [s, a] or [a, s, s']
    SAS  transitions[s, a, s']   QuantEcon, with rewards [s, a] that are −inf where an action is not offered
    SSA  transitions[s, s', a]   the MATLAB and R MDP toolboxes

The shape tells them apart unless S = A. States and actions are named 0, 1, … unless names are given.
"""

import math
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np

from .. import validation
from ..arrays import Array, approximate, exact, is_exact, simplest
from ..errors import InputError, unknown
from ..mdp import MDP, default_names
from ..outcomes import collect
from .numbers import parse_number
from .reading import MAX_ROWS, Loaded, refuse_many_rows

MAX_ENTRIES = 125_000_000  # Of one [S, A, S] array: 5,590 states with 4 actions.
SPARSE_SHARE = 0.1  # With fewer nonzero transitions than this, the MDP is stored as a table.

LAYOUTS = {"SAS": (0, 1, 2), "ASS": (1, 0, 2), "SSA": (0, 2, 1)}  # The axes that hold s, a and s'.
_LIBRARIES = {"QUANTECON": "SAS", "PYMDPTOOLBOX": "ASS", "MDPTOOLBOX": "ASS"}
_KEYS = {
    "transitions": "transitions transition p t q arr_0",
    "rewards": "rewards reward r arr_1",
    "gamma": "gamma discount beta",
    "start": "start mu",
    **{key: key for key in ("ends", "available", "states", "actions", "layout")},
}
_ROLES = {key: role for role, keys in _KEYS.items() for key in keys.split()}


def roles(items: Iterable[tuple[Any, Any]]) -> dict[str, Any]:
    """The items under this module's names for them."""
    found: dict[str, Any] = {}
    for key, value in items:
        if not (role := _ROLES.get(str(key).lower())):
            raise unknown("array", key, _KEYS)
        if role in found:
            raise InputError(f"{key!r} is a second array for {role!r}")
        found[role] = value
    if missing := [role for role in ("transitions", "rewards") if role not in found]:
        raise InputError(f"there is no {missing[0]!r} array. Save them as np.savez(FILE, transitions=P, rewards=R).")
    return found


def refuse_large(shape: tuple[int, ...], kind: str) -> None:
    limit = MAX_ENTRIES if len(shape) == 3 and kind in "biuf" else MAX_ROWS
    if math.prod(max(length, 1) for length in shape) > limit:
        raise InputError(f"the shape {shape} is over the limit of {limit:,} entries. A sparse MDP fits in a CSV table.")


def from_arrays(arrays: Mapping[Any, Any], as_exact: bool, layout: str | None) -> Loaded:
    given = roles((key, value) for key, value in arrays.items() if value is not None)
    transitions = _numbers(given["transitions"], "transitions")
    axes = _axes(transitions.shape, layout or given.get("layout"))
    shape = transitions.transpose(axes).shape
    refuse_many_rows(shape[0] * shape[1], "state-action pairs")

    def arranged(name: str) -> Array:
        """[S, A, S] or [S, A]."""
        x = _numbers(given[name], name)
        if x.shape == transitions.shape:
            return x.transpose(axes)
        if x.shape == shape[:2]:
            return x
        if x.shape == shape[1::-1]:
            return x.T
        if x.shape == shape[:1] and name == "rewards":
            return np.broadcast_to(x[:, None], shape[:2])
        raise InputError(f"{name} has shape {x.shape}, but these transitions need {shape[:2]} or {transitions.shape}")

    names = validation.Names(_labels(given, "states", shape[0]), _labels(given, "actions", shape[1]))
    rewards = arranged("rewards")
    offered = ~(rewards == -np.inf).reshape(*shape[:2], -1).all(-1)
    if "available" in given:
        offered &= validation.availability(arranged("available"), shape[:2], names)
    offered = validation.availability(offered, shape[:2], names)
    gamma = _typed(_numbers(given.get("gamma", 1), "gamma").squeeze(), as_exact)
    start = _start(given.get("start", 0), names.states, as_exact)
    mdp = _build(
        transitions.transpose(axes), rewards, arranged("ends") if "ends" in given else None, offered, names, as_exact
    )
    return Loaded(mdp.replace(gamma=gamma, start=start), "gamma" not in given, "start" not in given)


def _numbers(x: Any, name: str) -> Array:
    if isinstance(x, list | tuple | np.ndarray) and np.iterable(x) and any(hasattr(m, "toarray") for m in x[:1]):
        refuse_large((len(x), *x[0].shape), "f")  # pymdptoolbox's one sparse matrix for each action.
        x = [matrix.toarray() if hasattr(matrix, "toarray") else matrix for matrix in x]
    try:
        array = np.asarray(x)
    except ValueError:
        raise InputError(f"{name} is not a rectangular array") from None
    refuse_large(array.shape, array.dtype.kind)
    if is_exact(array):
        return np.asarray(np.frompyfunc(lambda value: parse_number(value, name), 1, 1)(array), object)
    if array.dtype.kind not in "biuf":
        raise InputError(f"{name} must hold real numbers, not {array.dtype}")
    return array


def _axes(shape: tuple[int, ...], layout: Any) -> tuple[int, int, int]:
    whole = len(shape) == 3 and 0 not in shape
    fitting = [name for name, (s, _, successor) in LAYOUTS.items() if whole and shape[s] == shape[successor]]
    if not fitting:
        raise InputError(f"transitions has shape {shape}, which is none of (S, A, S), (A, S, S) and (S, S, A)")
    if layout is None:
        if len(fitting) > 1 and shape[0] > 1:
            raise InputError(
                f"transitions has shape {shape}: with as many actions as states, the layout is ambiguous. Give "
                "--layout SAS (QuantEcon) or --layout ASS (pymdptoolbox), or save layout='SAS' with the arrays."
            )
        return LAYOUTS[fitting[0]]
    name = "".join(filter(str.isalpha, str(layout).upper()))
    if (name := _LIBRARIES.get(name, name)) not in LAYOUTS:
        raise unknown("layout", str(layout), LAYOUTS)
    if name not in fitting:
        raise InputError(f"transitions has shape {shape}, which fits the layout {fitting[0]} and not {name}")
    return LAYOUTS[name]


def _labels(given: Mapping[str, Any], kind: str, count: int) -> tuple[str, ...]:
    names: Any = given.get(kind)
    if names is not None and np.asarray(names, object).shape != (count,):
        raise InputError(f"{kind} must be a list of {count} names")
    return validation.labels(kind, names, default_names("", count))


def _start(start: Any, states: tuple[str, ...], as_exact: bool) -> Any:
    if isinstance(start, np.ndarray) and not start.ndim:
        start = start.item()
    if isinstance(start, Mapping):
        return {name: parse_number(chance, f"start, state {name!r}") for name, chance in start.items()}
    return start if isinstance(start, str | int | np.integer) else _typed(_numbers(start, "start"), as_exact)


def _typed(x: Array, as_exact: bool) -> Array:
    """In the MDP's number type. What is not finite stays a float, so that validation can name its place."""
    if not as_exact or not (is_exact(x) or np.isfinite(approximate(x)).all()):
        return approximate(x)
    return simplest(_as_printed(x)) if x.dtype.kind == "f" else exact(x)


def _as_printed(x: Array) -> Array:
    """float32's 0.1 as float64's 0.1, which a plain cast would make 0.10000000149."""
    return x.astype(str).astype(float) if x.dtype.kind == "f" and x.itemsize < 8 else x


def _build(
    transitions: Array, rewards: Array, ends: Array | None, offered: Array, names: validation.Names, as_exact: bool
) -> MDP:
    nonzero = int(np.count_nonzero(transitions))
    if as_exact:
        refuse_many_rows(nonzero if ends is None else transitions.size, "transitions in exact arithmetic")
    if ends is not None or (not as_exact and nonzero > SPARSE_SHARE * transitions.size):
        if is_exact(transitions) and not is_exact(rewards):  # −inf has no exact form.
            rewards = np.where(offered if rewards.ndim == 2 else offered[..., None], rewards, 0)
        if as_exact and ends is not None:
            transitions, rewards, ends = map(_as_printed, (transitions, rewards, ends))
        mdp = MDP(transitions, rewards, 1, ends=ends, available=offered, **names._asdict())
        return mdp.to_exact() if as_exact else mdp.to_float()
    state, action, successor = np.nonzero((transitions != 0) & offered[..., None])
    chance, paid = transitions[state, action, successor], rewards[(state, action, successor)[: rewards.ndim]]
    pair, going_on = state * offered.shape[1] + action, np.zeros(len(state), bool)

    def fields(as_exact: bool) -> dict[str, Any]:
        outcomes = collect(offered.size, pair, successor, _typed(chance, as_exact), _typed(paid, as_exact), going_on)
        return validation.summarise(outcomes, offered, names)

    floats = fields(False)  # Also for an exact MDP: it is in floats that NaN is refused by name.
    start = _typed(np.arange(len(offered)) == 0, as_exact)
    return MDP.unchecked(**(fields(True) if as_exact else floats), gamma=start[0], start=start, **names._asdict())
