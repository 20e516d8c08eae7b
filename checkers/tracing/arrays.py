"""The array that a claim sees while it is traced. Numbers are arrays with no axes."""

import operator
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any, NoReturn

import numpy as np
from numpy.lib.mixins import NDArrayOperatorsMixin

from . import operations as ops
from .functions import CONSTRUCTORS, FUNCTIONS, VIEWS, NumberType, apply_ufunc, cast, count, fixed_length, swap_axes
from .graph import Node, Size, current_tape, refuse
from .operations import Value

MAX_PATHS = 32  # Through a claim's branches. Each is one run of the claim, and one part of its statement.
TOO_MANY_PATHS = f"it has more than {MAX_PATHS} ways through its branches and loops"

_METHODS = {"sum", "prod", "mean", "var", "std", "max", "min", "argmax", "argmin", "all", "any", "clip", "dot"}
_METHODS |= {"cumsum", "trace", "copy", "swapaxes", "squeeze", "ravel"}
_FOLDS = {np.add: np.sum, np.maximum: np.max, np.minimum: np.min, np.logical_and: np.all, np.logical_or: np.any}
_WHOLE_ARRAY = {np.sum, np.mean, np.max, np.min, np.amax, np.amin, np.ptp, np.all, np.any}  # Of a `Flattened`.
# These give an array even where it has no axes. The others give a number then.
_GIVE_ARRAYS = {*CONSTRUCTORS, np.array, np.copy, np.tensordot, np.where}
_GIVE_ARRAYS |= {np.zeros_like, np.empty_like, np.ones_like, np.full_like}
_ON_WHOLE_NUMBERS = {np.add: operator.add, np.subtract: operator.sub, np.multiply: operator.mul}


class Traced(NDArrayOperatorsMixin, Value):
    """Nodes never change. An assignment gives the array another node, which every name for the array then sees."""

    what = "a traced array"
    __hash__ = Value.__hash__

    def __init__(self, node: Node, may_be_array: bool = False) -> None:
        """`may_be_array` says, where there are no axes, that NumPy might have an array and not a number."""
        self.node, self.may_be_array = node, may_be_array

    def store(self, node: Node) -> None:
        if not node.shape:
            refuse("it changes in place what may be an array with no axes; write x = x + y")
        self.node = node

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *values: Any, **named: Any) -> Any:
        if method == "reduce" and ufunc in _FOLDS:
            return apply(_FOLDS[ufunc], *values, **{"axis": 0} | named)
        if method != "__call__":
            refuse(f"this use of {ufunc.__name__} cannot be traced")
        return call_ufunc(ufunc, *values, **named)

    def __array_function__(self, function: Any, types: Any, given: tuple[Any, ...], named: dict[str, Any]) -> Any:
        return apply(function, *given, **named)

    def __getattr__(self, name: str) -> Any:
        return Method(partial(apply, getattr(np, name), self)) if name in _METHODS else super().__getattr__(name)

    def __getitem__(self, key: Any) -> "Traced":
        look, parts = partial(ops.index, key=key), key if isinstance(key, tuple) else [key]
        node = look(self)
        if ops.is_basic(key):
            return View(self, look, key) if node.shape or any(part is ... for part in parts) else Traced(node)
        if node.shape and not any(ops.lift(part).shape for part in parts):  # A traced whole number gives a view too.
            return View(self, _while_unchanged(self.node, look))
        return Traced(node)

    def __setitem__(self, key: Any, x: Any) -> None:
        self.store(ops.put(self.node, key, x))

    def __mul__(self, other: Any) -> Any:
        """NumPy's product, except that a list times a Python integer is a longer list."""
        if isinstance(other, list | tuple) and self.node.kind != "real" and not self.ndim:
            refuse("it repeats a list a traced number of times")
        return np.multiply(self, other)

    __rmul__ = __mul__

    def __invert__(self) -> Any:
        if not self.ndim and self.node.kind == "bool":
            refuse("it takes ~ of one truth value, and in Python ~True is −2; write `not`, or np.logical_not")
        return np.invert(self)

    def __len__(self) -> int:
        return fixed_length(self.node)

    def __iter__(self) -> Iterator["Traced"]:
        return map(self.__getitem__, range(len(self)))

    def __bool__(self) -> bool:
        if any(axis != 1 for axis in self.node.shape):
            refuse("it asks whether a whole array is true")
        return branch(ops.truth(ops.index(self, (0,) * self.ndim)))

    def __index__(self) -> int:
        return _whole_number(self.node)

    def _needs_a_number(self, *_: object) -> NoReturn:
        refuse("it hands a traced value to code that needs a plain number")

    __float__ = __int__ = __complex__ = __round__ = __floor__ = __ceil__ = __trunc__ = _needs_a_number

    @property
    def shape(self) -> tuple[Any, ...]:
        return tuple(map(as_number, self.node.shape))

    @property
    def ndim(self) -> int:
        return len(self.node.shape)

    @property
    def size(self) -> Any:
        fixed = [axis for axis in self.node.shape if isinstance(axis, int)]
        return int(np.prod(fixed)) if len(fixed) == self.ndim else Traced(count(self))

    @property
    def dtype(self) -> Any:
        return NumberType() if self.node.kind == "real" else np.dtype(self.node.kind)

    @property
    def T(self) -> "Traced":
        return View(self, ops.transpose)

    @property
    def mT(self) -> "Traced":
        return View(self, partial(swap_axes, axis1=-2, axis2=-1))

    def transpose(self, *axes: Any) -> "Traced":
        return apply(np.transpose, self, axes[0] if len(axes) == 1 else axes or None)

    def reshape(self, *shape: Any) -> "Traced":
        return apply(np.reshape, self, shape[0] if len(shape) == 1 else shape)

    def flatten(self) -> "Traced":
        return apply(np.ravel, Traced(self.node))

    def item(self) -> "Traced":
        return Traced(ops.reshape(self, ()))

    def astype(self, dtype: Any) -> "Traced":
        return Traced(cast(self, dtype), may_be_array=True)


class View(Traced):
    """Shares its numbers with `base`, as NumPy's views do."""

    may_be_array = True

    def __init__(self, base: Traced, look: Callable[[Node], Node], key: Any = NotImplemented) -> None:
        self._base, self._look, self._key = base, look, key
        self._seen, self._node = base.node, look(base.node)

    @property
    def node(self) -> Node:  # type: ignore[override]
        if (now := self._base.node) is not self._seen:
            self._seen, self._node = now, self._look(now)
        return self._node

    def store(self, node: Node) -> None:
        if self._key is NotImplemented:
            refuse("it writes through a transposed or reshaped view, or one at a traced index")
        self._base[self._key] = node


class Flattened(Traced):
    """A table as one row, whose length n·m no axis can have. It allows arithmetic, and a sum or norm of the whole."""

    def __init__(self, table: Traced) -> None:
        self._table = View(table, _while_unchanged(table.node, lambda node: node))

    @property
    def table(self) -> Node:
        return self._table.node

    @property
    def node(self) -> Node:  # type: ignore[override]
        return ops.reshape(self.table, -1)  # It refuses.


def _unflattened(values: tuple[Any, ...]) -> list[Node]:
    """Their tables, if they are flattened tables of one shape, and numbers."""
    shapes = {x.table.shape for x in values if isinstance(x, Flattened)}
    if len(shapes) != 1 or any(ops.lift(x).shape for x in values if not isinstance(x, Flattened)):
        return []
    return [x.table if isinstance(x, Flattened) else ops.lift(x) for x in values]


def _flat_norm(x: Flattened, ord: Any = None) -> "Traced":
    if ord not in (1, np.inf):
        refuse(f"the norm of order {ord} of a flattened table cannot be traced")
    return apply(np.sum if ord == 1 else np.max, np.fabs(Traced(x.table)))


def _while_unchanged(first: Node, look: Callable[[Node], Node]) -> Callable[[Node], Node]:
    """For what may be a view or a copy. After a reshape, that depends on how the numbers lie in memory."""
    cause = "it changes an array after reshaping it, or after taking a row at a traced index"
    return lambda node: look(node) if node is first else refuse(cause)


class Method:
    """A callable of the tracer's own, which needs no check."""

    def __init__(self, function: Callable[..., Any]) -> None:
        self._function = function

    def __call__(self, /, *given: Any, **named: Any) -> Any:
        return self._function(*given, **named)


def as_number(axis: Size) -> Any:
    """A size as the claim sees it."""
    return axis if isinstance(axis, int) else Traced(ops.size(axis))


def apply(function: Any, /, *given: Any, **named: Any) -> Any:
    """One of NumPy's functions, on traced arguments."""
    name = getattr(function, "__name__", "this call")
    if function in (np.asarray, np.asanyarray):
        node = cast(*given, **named)
        is_same = isinstance(given[0], Traced) and given[0].node is node and node.shape
        return given[0] if is_same else Traced(node, may_be_array=True)
    if function in (np.shape, np.ndim, np.size) and len(given) == 1 and not named:
        return getattr(Traced(ops.lift(*given)), name)
    if function not in VIEWS and function not in FUNCTIONS:
        refuse(f"{name} cannot be traced")
    try:
        if given and isinstance(given[0], Flattened):
            if function is np.linalg.norm:
                return _flat_norm(*given, **named)
            if function in _WHOLE_ARRAY and len(given) == 1 and not named:
                return apply(function, given[0].table)
        if function in VIEWS:
            return _view(function, *given, **named)
        node = FUNCTIONS[function](*given, **named)
        if function in (np.einsum, np.diag) and _sums_nothing(node):
            return View(apply(np.asarray, given[-1]), lambda x: FUNCTIONS[function](*given[:-1], x))
        return Traced(node, may_be_array=function in _GIVE_ARRAYS)
    except TypeError:
        refuse(f"{name} cannot be traced with these arguments")


def call_ufunc(ufunc: np.ufunc, /, *values: Any, out: Any = None, **named: Any) -> Traced:
    """`x += y` comes here too, as np.add(x, y, out=(x,))."""
    if named:
        refuse(f"this use of {ufunc.__name__} cannot be traced")
    target = out[0] if isinstance(out, tuple) else out
    if target is None and not ufunc.signature and (tables := _unflattened(values)):
        return Flattened(Traced(apply_ufunc(ufunc, *tables)))
    result = apply_ufunc(ufunc, *values)
    if target is not None and not isinstance(target, Traced):
        refuse("it stores traced values in an array of constants; start from np.zeros instead")
    if target is None or not (target.node.shape or target.may_be_array):  # On a number, += makes a new one.
        return Traced(result)
    target.store(ops.broadcast(ops.assigned(target.node, result), target.node.shape))
    return target


def _view(function: Any, x: Any, /, *given: Any, **named: Any) -> Traced:
    def look(node: Node) -> Node:
        return VIEWS[function](node, *given, **named)

    base = apply(np.asarray, x)
    if function not in (np.ravel, np.reshape):
        return View(base, look)
    long = [axis for axis in base.node.shape if axis != 1]
    is_one_row = not named and (ops.as_shape(*given) == (-1,) if given else function is np.ravel)
    if is_one_row and len(long) > 1 and any(isinstance(axis, str) for axis in long):
        return Flattened(base)
    return View(base, _while_unchanged(base.node, look))


def _sums_nothing(node: Node) -> bool:
    """Whether it is an einsum that only picks entries of one array, as for a diagonal. NumPy then gives a view."""
    if node.op != "einsum" or len(node.operands) > 1:
        return False
    (labels,), result = node.detail
    return set(labels) == set(result)


def branch(condition: Node) -> bool:
    """Which way this path goes. At a branch that is new it goes to True, and `trace` comes back for the other way."""
    tape = current_tape()
    if condition.op == "constant":
        return bool(condition.detail)
    if condition not in tape.taken:
        depth = len(tape.taken)
        if depth == MAX_PATHS:
            refuse(TOO_MANY_PATHS)
        tape.taken[condition] = way = tape.choices[depth] if depth < len(tape.choices) else True
        tape.note("branch", condition if way else ops.entrywise(np.logical_not, condition))
    return tape.taken[condition]


def _whole_number(node: Node) -> int:
    """For a count, an axis or a horizon. In floats, each value of an `Integer` input becomes a path of its own."""
    if node.kind == "int" and node.op == "constant":
        return int(node.detail)
    if node.kind == "int" and node.op == "entrywise" and node.detail in _ON_WHOLE_NUMBERS:
        return _ON_WHOLE_NUMBERS[node.detail](*map(_whole_number, node.operands))
    if node.op == "size":
        refuse(f"it needs the number of {'states' if node.detail == 'n' else 'actions'} as a plain number")
    if node.kind != "int" or node.op != "input" or node.shape or current_tape().exact:
        refuse("it uses a traced value as a count, a horizon or an axis")
    _, low, high = node.detail
    return next((k for k in range(int(low), int(high)) if branch(ops.entrywise(np.equal, node, k))), int(high))
