"""One way in for every kind of MDP: pick the reader, then apply the caller's γ and start."""

import os
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

from ..errors import InputError, unknown
from ..examples import BUILT_IN
from ..mdp import MDP
from .json_file import from_document, read_json
from .numbers import parse_number
from .reading import Loaded, located


def load(source: Any, *, gamma: Any = None, start: Any = None, exact: bool = False, layout: str | None = None) -> MDP:
    """The MDP in a file, a Gymnasium environment or arrays, or a built-in one.

    source  a path (.json, .csv, .tsv, .npz), "gym:FrozenLake-v1", a name such as "figure2", an environment,
            (transitions, rewards), a mapping with the keys of the JSON or .npz file, or an MDP
    gamma   replaces the source's own; a number, or text such as "9/10"
    start   replaces the source's own; a state, {state: probability}, "s0=1/4,s1=3/4" or an array
    layout  the axes of an array of transitions, "SAS" or "ASS", where its shape does not tell

    >>> load("figure2", gamma="0.9", exact=True)
    MDP(states=3, actions=2, gamma=9/10, exact)
    """
    return load_with_notes(source, gamma=gamma, start=start, exact=exact, layout=layout).mdp


def load_with_notes(
    source: Any,
    *,
    gamma: Any = None,
    start: Any = None,
    exact: bool = False,
    layout: str | None = None,
    default_gamma: Any = None,
) -> Loaded:
    """As `load`, and says what was defaulted. `default_gamma` serves only if nothing else gives γ."""
    gamma = None if gamma is None else parse_number(gamma, "gamma")
    loaded = _read(source, exact, layout)
    gamma_defaulted = loaded.gamma_defaulted and gamma is None
    if gamma_defaulted and (gamma := default_gamma) is None:
        name = source if isinstance(source, str | os.PathLike) else "this source"
        raise InputError(f"{name} does not say what γ is. Give it, as in --gamma 0.9 (gamma=0.9 in Python).")
    return replace(
        loaded,
        mdp=loaded.mdp.replace(gamma=gamma, start=None if start is None else _start(start, loaded.mdp)),
        gamma_defaulted=gamma_defaulted,
        start_defaulted=loaded.start_defaulted and start is None,
    )


def _read(source: Any, exact: bool, layout: str | None) -> Loaded:
    if isinstance(source, str) and source in BUILT_IN:
        source = BUILT_IN[source]()
    if isinstance(source, MDP):
        return Loaded(source.to_exact() if exact else source.to_float())
    if isinstance(source, str | os.PathLike):
        return _read_file(Path(source), exact, layout)
    return from_document(source, exact)


def _read_file(path: Path, exact: bool, layout: str | None) -> Loaded:
    if not path.suffix and not os.path.exists(path):
        raise InputError(f"{unknown('MDP', str(path), BUILT_IN)} Or give a file, or gym:FrozenLake-v1.")
    document = read_json(path)
    with located(path):
        is_witness = isinstance(document, dict) and "mdp" in document and "transitions" not in document
        return from_document(document["mdp"] if is_witness else document, exact)


def _start(start: Any, mdp: MDP) -> Any:
    """The start as `MDP.replace` takes it. A whole number is a name if some state has it, and else an index."""
    known = {*mdp.states, *mdp.terminals}
    if not isinstance(start, Mapping) and str(start) in known:
        start = {start: 1}
    elif isinstance(start, str) and "=" in start:
        pairs = [part.rpartition("=") for part in start.split(",")]
        start = {name.strip(): chance for name, _, chance in pairs}
        if len(start) < len(pairs):
            raise InputError("start: a state is named twice")
    if not isinstance(start, Mapping):
        return start
    chances = {str(name): parse_number(chance, f"start, state {name!r}") for name, chance in start.items()}
    if stuck := [name for name in mdp.terminals if chances.pop(name, 0)]:
        raise InputError(f"the start state {stuck[0]!r} is terminal")
    return chances
