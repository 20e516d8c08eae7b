"""A limit on a claim's `while` loops in floats.

Value iteration that waits for v to stop changing may flip a last digit for ever.
"""

import ast
from collections.abc import Callable
from contextlib import suppress
from functools import lru_cache
from types import FunctionType, ModuleType
from typing import Any

from ....models import Undefined
from .rewriting import CallRewriter, with_hooks
from .sources import codes_in, definition, is_library, is_users, plain_function

MAX_TURNS = 100_000  # In one run. Value iteration at γ = 0.999 settles in under 40,000.


def _may_loop(function: object, seen: set[FunctionType]) -> bool:
    """Whether it, or a function of the user's that it names, has a `while`."""
    if not is_users(function) or function in seen:
        return False
    seen.add(function)
    found = definition(function.__code__)
    if found and any(isinstance(node, ast.While) for node in ast.walk(found[1])):
        return True
    names = [name for code in codes_in(function.__code__) for name in code.co_names]
    named = [function.__globals__.get(name) for name in names]
    for cell in function.__closure__ or ():
        with suppress(ValueError):  # It is empty.
            named.append(cell.cell_contents)
    modules = [x for x in named if isinstance(x, ModuleType) and not is_library(x.__name__)]
    named += [vars(module).get(name) for module in modules for name in names]
    return any(_may_loop(plain_function(x), seen) for x in named)


@lru_cache(maxsize=256)
def _needs_a_limit(function: FunctionType) -> bool:
    return _may_loop(function, set())


class TurnCounter:
    turns = 0

    def callee(self, function: Callable[..., Any]) -> Callable[..., Any]:
        return with_hooks(function, CallRewriter, self)

    def turn(self, condition: object) -> object:
        self.turns += 1
        if self.turns > MAX_TURNS:
            raise Undefined(f"a loop did not end in {MAX_TURNS:,} turns")
        return condition


def limited(function: Callable[..., Any]) -> Callable[..., Any]:
    """The function for one run. Most claims have no such loop, and run as they stand."""
    plain = plain_function(function)
    return TurnCounter().callee(function) if is_users(plain) and _needs_a_limit(plain) else function
