"""Noticing that a claim keeps state, such as a cache, from one call to the next.

What such a claim computes depends on the cases that came before, which a graph cannot express. It would also keep
traced arrays, and spoil its later runs, so whatever the trace changed is put back.
"""

import operator
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import partial
from types import CellType, MethodType, ModuleType
from typing import Any

from ..claims.exact.sources import UserFunction, codes_in, is_library, is_users
from ..claims.places import Place
from .graph import refuse

MAX_OBJECTS = 50_000  # That a claim can reach by name. Looking through them takes about 0.1 s.


def _contents(holder: Any) -> list[Any] | None:
    """What it holds now, if that can change."""
    if isinstance(holder, dict):
        return [x for pair in holder.items() for x in pair]
    if isinstance(holder, type):
        return _contents(dict(vars(holder)))
    if isinstance(holder, CellType):
        with suppress(ValueError):
            return [holder.cell_contents]
        return []
    return list(holder) if isinstance(holder, list | set) else None


def _restore(holder: Any, contents: list[Any]) -> None:
    if isinstance(holder, type):
        before = dict(zip(contents[::2], contents[1::2]))
        for name in vars(holder).keys() - before.keys():
            delattr(holder, name)
        for name, x in before.items():
            if name not in vars(holder) or vars(holder)[name] is not x:
                setattr(holder, name, x)
    elif isinstance(holder, CellType):
        holder.cell_contents = next(iter(contents), None)
    elif isinstance(holder, list):
        holder[:] = contents
    else:
        holder.clear()
        holder.update(zip(contents[::2], contents[1::2]) if isinstance(holder, dict) else contents)


def _holders(function: Callable[..., Any]) -> Iterator[tuple[str, Any, list[Any]]]:
    """Everything changeable that the function can reach, with the name that leads to it, and its contents."""
    seen: dict[int, Any] = {}
    followed: set[tuple[int, str]] = set()
    waiting: list[tuple[str, Any]] = [("", function)]

    def look_up(scope: dict[str, Any], names: set[str]) -> Iterator[tuple[str, Any, list[Any]]]:
        """Of a module's variables, only those that the code names are followed."""
        if id(scope) not in seen:
            seen[id(scope)] = scope
            yield "a global variable", scope, _contents(scope) or []
        for name in sorted(names & scope.keys()):
            if (id(scope), name) in followed:
                continue
            followed.add((id(scope), name))
            if not isinstance(x := scope[name], ModuleType):
                waiting.append((name, x))
            elif not is_library(x.__name__):
                yield from look_up(vars(x), names)

    while waiting:
        name, x = waiting.pop()
        if id(x) in seen or isinstance(x, int | float | str | ModuleType):
            continue
        if len(seen) > MAX_OBJECTS:
            refuse(f"it can reach more than {MAX_OBJECTS:,} objects, too many to see whether it keeps state")
        seen[id(x)] = x
        parts: list[Any] = []
        if is_users(x):
            yield from look_up(x.__globals__, {name for code in codes_in(x.__code__) for name in code.co_names})
            waiting += zip(x.__code__.co_freevars, x.__closure__ or ())
            name, parts = x.__name__, [x.__defaults__, x.__kwdefaults__, vars(x)]
        elif isinstance(x, UserFunction | MethodType | partial) or hasattr(x, "__wrapped__"):
            links = "function", "__func__", "__self__", "func", "args", "keywords", "__wrapped__"
            parts = [getattr(x, link, None) for link in links]
        elif isinstance(x, type) and is_library(x.__module__):
            continue
        elif (contents := _contents(x)) is not None:
            yield name, x, contents
            parts = contents
        elif isinstance(x, tuple):
            parts = list(x)
        elif not is_library(type(x).__module__) or type(x).__name__ == "SimpleNamespace":
            parts = [getattr(x, "__dict__", None), type(x)]
        waiting += ((name, part) for part in parts)


@contextmanager
def without_state(function: Callable[..., Any], place: Place) -> Iterator[None]:
    before = list(_holders(function))
    try:
        yield
    finally:
        changed = []
        for name, holder, contents in before:
            now = _contents(holder) or []
            if len(now) != len(contents) or not all(map(operator.is_, now, contents)):
                _restore(holder, contents)
                changed.append(name)
    if changed:
        refuse(f"it keeps state in {changed[0]}", place)
