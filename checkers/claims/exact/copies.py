"""A user's function as it runs on rationals. No float that was computed gets into it: one that turns up is `Inexact`.

Each of the user's functions is replaced, as it is read, by a copy that is compiled from its source with `Hooks` in it.
A function with no source keeps its code, and its copy has other constants and guarded globals.
"""

import builtins
from collections.abc import Callable
from contextlib import suppress
from dis import get_instructions
from functools import cache, lru_cache, partial
from inspect import unwrap
from types import CellType, CodeType, FunctionType, MethodType, ModuleType
from typing import Any

import numpy as np

from ....models import Rational
from ....models.arithmetic.rational import ExactRun, enclosing, noted
from . import arithmetic, truths
from .arithmetic import COMPUTED, FLOAT_FREE, call_library, without_floats
from .constants import Candidates, Constants, ExactValueOf, constants_of, defaults_of, of_module, traced, without_source
from .irrational import constant
from .obstacles import Advice, FloatFound, FloatMessage
from .rewriting import HOOKS, rewritten
from .sources import FunctionNode, UserFunction, codes_in, definition, is_users, is_users_method

STEP_WORK = 10  # A call or a turn of a loop takes about as long as ten operations on short rationals.
NO_SOURCE = FloatMessage("it has {}, and no source text shows whether that was typed", Advice.SOURCE)

_Cached = type(cache(len))
_exact_codes: set[CodeType] = set()  # Of the copies, and of the functions that are defined inside them.


@cache
def _variable(name: str) -> FloatMessage:
    return FloatMessage(f"{name} holds {{}}, which may have been rounded", Advice.CONSTANT)


def _wraps_users(x: object) -> bool:
    """Whether a library's decorator, such as `np.errstate`, made it from a function of the user's."""
    return isinstance(x, FunctionType) and hasattr(x, "__wrapped__") and is_users(unwrap(x))


def _holds(cell: CellType, x: object) -> bool:
    with suppress(ValueError):  # It is empty.
        return cell.cell_contents is x
    return False


class ExactCopies:
    """The exact copy of each function and value that one run reads from outside itself. Each is made once."""

    def __init__(self, run: ExactRun) -> None:
        self.run = run
        self._made: dict[int, tuple[Any, Any]] = {}  # By id, beside the original, which keeps that id taken.

    def of(self, x: Any, message: FloatMessage = COMPUTED, typed: ExactValueOf = lambda x: None) -> Any:
        """The exact copy of x. A float in it takes its value from `typed`, or else stops the run with `message`."""
        if type(x) in FLOAT_FREE or isinstance(x, float):  # Python shares one float among equal constants.
            return without_floats(x, message, typed)
        if isinstance(x, MethodType):
            return MethodType(self.of(x.__func__), x.__self__) if is_users(x.__func__) else x
        if id(x) not in self._made:
            copy = self._make(x, message, typed)
            self._made[id(x)], self._made[id(copy)] = (x, copy), (copy, copy)
        return self._made[id(x)][1]

    def _make(self, x: Any, message: FloatMessage, typed: ExactValueOf) -> Any:
        if is_users(x):
            return x if x.__code__ in _exact_codes or isinstance(x.__globals__, _Globals) else self.copy_function(x)
        if isinstance(x, partial):
            arguments, named = without_floats((x.args, x.keywords), message, typed)
            return partial(self.callee(x.func), *map(self.of, arguments), **named)
        if isinstance(x, _Cached) and is_users(x.__wrapped__):  # The cache holds what floats gave.
            return cache(self.of(x.__wrapped__))
        if isinstance(x, np.vectorize):
            return np.vectorize(self.callee(x.pyfunc), excluded=x.excluded, signature=x.signature)
        if _wraps_users(x):  # The same wrapper, around the exact copy.
            inner = self.callee(x.__wrapped__)
            cells = tuple(CellType(inner) if _holds(cell, x.__wrapped__) else cell for cell in x.__closure__ or ())
            wrapper = FunctionType(x.__code__, x.__globals__, x.__name__, x.__defaults__, cells)
            wrapper.__kwdefaults__ = x.__kwdefaults__
            return wrapper
        return without_floats(x, message, typed)

    def callee(self, function: Any) -> Callable[..., Any]:
        """What to call in place of `function`: a copy if it is the user's, and otherwise a checked library call."""
        self.run.spend(STEP_WORK)
        if isinstance(function, UserFunction):
            function = function.function
        elif is_users(method := getattr(type(function), "__call__", None)):  # noqa: B004
            function = MethodType(method, function)
        elif method is type.__call__ and is_users_method(function.__init__):
            return partial(self._instance, function)
        if is_users(getattr(function, "__func__", function)):
            return self.of(function)
        if isinstance(function, partial | _Cached | np.vectorize) or _wraps_users(function):
            function = self.of(function)
        return function if function is super else self.library(function)

    def library(self, function: Callable[..., Any]) -> Callable[..., Any]:
        return partial(call_library, function)

    def hooks(self, constants: Constants, function: FunctionNode) -> "Hooks":
        return Hooks(self, constants, function)

    def _instance(self, kind: Any, /, *arguments: Any, **named: Any) -> Any:
        self.of(kind.__init__)(instance := kind.__new__(kind, *arguments, **named), *arguments, **named)
        return instance

    def copy_function(self, function: FunctionType) -> FunctionType:
        code = function.__code__
        exact, constants, node = _exact_code(code, id(code))
        cells = dict(zip(code.co_freevars, function.__closure__ or ()))
        if constants and node:
            scope, cells[HOOKS] = function.__globals__, CellType(self.hooks(constants, node))
            typed = {name: traced(partial(constants.candidates, x)) for name, x in defaults_of(node).items()}
        else:
            scope, typed = _Globals(self, function.__globals__), {}
            cells = {name: _guarded_cell(self, cell) for name, cell in cells.items()}

        def default(name: str, x: Any) -> Any:
            return self.of(x, _variable(name) if node else NO_SOURCE, typed.get(name, without_source))

        copy = FunctionType(exact, scope, function.__name__, None, tuple(cells[name] for name in exact.co_freevars))
        given = function.__defaults__ or ()
        copy.__defaults__ = tuple(map(default, code.co_varnames[code.co_argcount - len(given) :], given))
        copy.__kwdefaults__ = {name: default(name, x) for name, x in (function.__kwdefaults__ or {}).items()}
        copy.__dict__ = function.__dict__
        return copy


@lru_cache(maxsize=1024)
def _exact_code(code: CodeType, identity: int) -> tuple[CodeType, Constants | None, FunctionNode | None]:
    """`identity` is part of the cache's key, since equal code may come from different files."""
    if found := definition(code):
        _exact_codes.update(codes_in(exact := rewritten(code, *found)))
        return exact, constants_of(found[0]), found[1]
    return _with_exact_constants(code), None, None


class Hooks:
    """What the rewritten code of one function calls."""

    literal = staticmethod(lru_cache(maxsize=1024)(Rational))
    divide = staticmethod(arithmetic.divide)
    power = staticmethod(arithmetic.power)
    rational = staticmethod(arithmetic.rational)
    add = staticmethod(truths.add)
    multiply = staticmethod(truths.multiply)
    invert = staticmethod(truths.invert)
    target = staticmethod(truths.target)

    def __init__(self, copies: ExactCopies, constants: Constants, function: FunctionNode) -> None:
        self.copies, self.constants, self.callee = copies, constants, copies.callee
        self.place = function.body[0] if isinstance(function.body, list) else function.body
        self._exact_values: dict[tuple[str, int], ExactValueOf] = {}

    def turn(self, condition: object) -> object:
        self.copies.run.spend(STEP_WORK)
        return condition

    def local(self, x: Any) -> Any:
        """Its entries were checked when it was made, unless it came out of a library's iterator."""
        is_array = type(x) is np.ndarray and x.dtype.kind != "f"
        if type(x) in FLOAT_FREE or is_array or isinstance(x, list | tuple | dict):
            return x
        return self.copies.of(x) if is_users(x) else without_floats(x)

    def outer(self, x: Any, name: str) -> Any:
        """A global or an enclosed variable. It was made before the run, so a float in it is traced to its source."""
        return x if type(x) in FLOAT_FREE else self._read(x, name, None, self.constants.named, self.place)

    def attribute(self, owner: Any, name: str) -> Any:
        if enclosing.get() and (number := constant(owner, name)) is not None:
            return number
        member = getattr(type(owner), name, None)
        getter = getattr(member, "fget", getattr(member, "func", None))  # Of a property, plain or cached.
        x = self.copies.of(getter)(owner) if is_users(getter) else getattr(owner, name)
        if type(x) in FLOAT_FREE or isinstance(owner, np.ndarray):
            return x
        return self._read(x, name, owner if isinstance(owner, ModuleType) else type(owner), self._of_owner, owner)

    def _of_owner(self, name: str, owner: Any) -> Candidates:
        if isinstance(owner, ModuleType):
            return module.of_global(name) if (module := of_module(owner.__name__)) else set()
        home = of_module((owner if isinstance(owner, type) else type(owner)).__module__)
        return self.constants.named(name, None) | (home.named(name, None) if home else set())

    def _read(self, x: Any, name: str, kind: Any, trace: Callable[[str, Any], Candidates], where: Any) -> Any:
        if (key := (name, id(kind))) not in self._exact_values:
            self._exact_values[key] = traced(partial(trace, name, where))
        return self.copies.of(x, _variable(name), self._exact_values[key])


class _Whole(int):
    """A whole constant of a function with no source, so that 1 / n and 2 ** -n are exact there too."""

    def __truediv__(self, other: Any) -> Any:
        return arithmetic.divide(int(self), other)

    def __rtruediv__(self, other: Any) -> Any:
        return arithmetic.divide(other, int(self))

    def __pow__(self, other: Any, modulus: Any = None) -> Any:
        return arithmetic.power(int(self), other) if modulus is None else pow(int(self), other, modulus)

    def __rpow__(self, other: Any, modulus: Any = None) -> Any:
        return arithmetic.power(other, int(self))


def _with_exact_constants(code: CodeType) -> CodeType:
    """Python has already worked out constants such as 1 - 1e-20, but it recorded how wide each was on its line."""
    widths: dict[int, int] = {}
    for step in get_instructions(code):
        first, last, start, stop = step.positions or (None,) * 4
        # One that spans lines, or has no position, is taken to be wide enough to hide a rounding.
        width = stop - start if first == last and start is not None and stop is not None else 1000
        widths[id(step.argval)] = max(width, widths.get(id(step.argval), 0))

    def exact(constant: Any) -> Any:
        if isinstance(constant, CodeType):
            return _with_exact_constants(constant)
        if type(constant) is int:
            return _Whole(constant)
        if id(constant) not in widths:  # The compiler keeps some that the code never loads.
            return constant
        width = widths[id(constant)] if isinstance(constant, float) else None
        return without_floats(constant, NO_SOURCE, partial(without_source, width=width))

    return code.replace(co_consts=tuple(map(exact, code.co_consts)))


def _guarded(copies: ExactCopies, x: Any) -> Any:
    """What a function with no source gets for a global. Its calls are not rewritten, so what it calls is wrapped."""
    x = copies.of(x, NO_SOURCE, without_source)
    kind = x if isinstance(x, type) else type(x)
    if any(is_users(getattr(member, "fget", member)) for base in kind.__mro__ for member in vars(base).values()):
        raise noted(FloatFound(f"with no source text, the methods of {kind.__name__} cannot be checked", Advice.SOURCE))
    is_class = isinstance(x, type) and x is not float  # It may be a dtype, or be caught or tested for.
    return _Guard(copies, x) if isinstance(x, ModuleType) or (callable(x) and not is_class) else x


def _guarded_cell(copies: ExactCopies, cell: CellType) -> CellType:
    x = cell.cell_contents
    return CellType(_Guard(copies, x) if is_users(x) else _guarded(copies, x))  # A function may enclose itself.


class _Guard:
    """A module or function as code with no source sees it: whatever comes out of it is checked for floats."""

    def __init__(self, copies: ExactCopies, guarded: Any) -> None:
        self.__copies, self.__guarded = copies, guarded

    def __getattr__(self, name: str) -> Any:
        number = constant(self.__guarded, name) if enclosing.get() else None
        return _guarded(self.__copies, getattr(self.__guarded, name)) if number is None else number

    def __getitem__(self, key: Any) -> Any:
        return self.__guarded[key]

    def __call__(self, *arguments: Any, **named: Any) -> Any:
        def plain(x: Any) -> Any:
            if type(x) is tuple:  # As in isinstance(x, (int, float)).
                return tuple(map(plain, x))
            return float if isinstance(x, _Guard) and x.__guarded is float else without_floats(x)

        call = self.__copies.callee(self.__guarded)
        result = call(*map(plain, arguments), **{name: plain(x) for name, x in named.items()})
        return _Guard(self.__copies, result) if isinstance(result, ModuleType) else result


class _Globals(dict[str, Any]):
    """The globals of a function with no source. Each is guarded as it is read."""

    def __init__(self, copies: ExactCopies, scope: dict[str, Any]) -> None:
        importing = {"__import__": _Guard(copies, __import__)}
        super().__init__(__name__=scope.get("__name__"), __builtins__=vars(builtins) | importing)
        self.copies, self.scope = copies, scope

    def __missing__(self, name: str) -> Any:
        return _guarded(self.copies, self.scope[name] if name in self.scope else vars(builtins)[name])
