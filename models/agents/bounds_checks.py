"""Compiling a user's rule so that an index out of range raises, where numba would read or write other memory.

numba checks indices one function at a time. So the rule and all that it calls are copied, and the copies are compiled
with checks. mdpcheck's own rules keep their unchecked, faster code. (`compiled.call_tree` only lists our own plain
functions. A user's rule may also reach functions through modules, tuples and defaults.)
"""

from collections.abc import Callable, Hashable
from types import CellType, CodeType, FunctionType, ModuleType
from typing import Any

import numpy as np

from ..compiled import OPTIONS, is_own

LIBRARIES = ("numpy", "numba", "scipy", "random", "math", "cmath", "operator")  # numba has its own code for these.


def _names(code: CodeType) -> list[str]:
    """The globals and attributes that the code names, its inner functions included."""
    inner = (name for constant in code.co_consts if isinstance(constant, CodeType) for name in _names(constant))
    return [*code.co_names, *inner]


def _source(value: object) -> FunctionType | None:
    """The Python function behind `value`, unless it is a library's."""
    function = getattr(value, "py_func", value)
    if not isinstance(function, FunctionType):
        return None
    return None if (function.__module__ or "").partition(".")[0] in LIBRARIES else function


class CheckedCopy:
    """`compiled` is the function with every index checked. `key` differs if a constant that it reads does.

    numba fixes the values of globals when it compiles, so code may be reused only under the same key.
    """

    def __init__(self, function: Callable[..., Any]) -> None:
        self._copies: dict[FunctionType, Callable[..., Any]] = {}
        self._parts: list[Hashable] = []
        self.compiled = self._copy(function, [])
        self.key = tuple(self._parts)

    def _copy(self, value: Any, names: list[str]) -> Any:
        if function := _source(value):
            return self._copies.get(function) or self._function(function)
        if isinstance(value, ModuleType):
            return self._module(value, names)
        if isinstance(value, np.ndarray):
            self._parts.append((value.shape, value.dtype, value.tobytes()))
            return value.copy()
        if isinstance(value, tuple):
            return getattr(type(value), "_make", tuple)(self._copy(item, names) for item in value)
        self._parts.append(repr(value))
        return value

    def _module(self, module: ModuleType, names: list[str]) -> ModuleType:
        if module.__name__.partition(".")[0] in LIBRARIES:
            return module
        copy = ModuleType(module.__name__)
        for name in filter(vars(module).__contains__, names):
            setattr(copy, name, self._copy(vars(module)[name], [other for other in names if other != name]))
        return copy

    def _function(self, function: FunctionType) -> Callable[..., Any]:
        import numba

        code, names = function.__code__, _names(function.__code__)
        scope: dict[str, object] = {"__name__": function.__module__}
        cells = tuple(CellType() for _ in code.co_freevars)
        copy = FunctionType(code, scope, None, self._copy(function.__defaults__, names), cells)
        self._parts.append(code)
        # It is recorded before its callees are copied, since one of them may be itself.
        jit = numba.njit(nogil=True, boundscheck=True, forceinline=is_own(function), **OPTIONS)
        self._copies[function] = jit(copy)
        for name in filter(function.__globals__.__contains__, names):
            scope[name] = self._copy(function.__globals__[name], names)
        for cell, original in zip(cells, function.__closure__ or ()):
            cell.cell_contents = self._copy(original.cell_contents, names)
        return self._copies[function]
