"""The operations that make nodes. Each works out the shape of its result by NumPy's rules.

An axis of size n or m fits only another of that same size, or one of size 1. So a shape that is accepted here is
right for every number of states and actions. `batches` computes each operation, and `formulas` writes it as a term.
"""

import math
import numbers
import operator
import string
from collections.abc import Callable, Iterable, Sequence
from itertools import zip_longest
from typing import Any, NoReturn

import numpy as np
from numpy.lib.array_utils import normalize_axis_index, normalize_axis_tuple

from ...models import Rational
from ...models.stand_ins import StandIn
from .graph import Kind, Node, Shape, Size, current_tape, record, refuse

WHOLE_AXIS = None, None, None  # The slice `:`. A slice is held as (start, stop, step), which can be hashed.

_TESTS = {np.less, np.less_equal, np.equal, np.isnan, np.isinf, np.isfinite}
_LOGICAL = {np.logical_and, np.logical_or, np.logical_xor, np.logical_not}
_BITWISE: dict[Any, Any] = {np.bitwise_and: np.logical_and, np.bitwise_or: np.logical_or}
_BITWISE |= {np.bitwise_xor: np.logical_xor, np.invert: np.logical_not}
_ON_TRUTHS = _BITWISE | {np.multiply: np.logical_and, np.minimum: np.logical_and, np.maximum: np.logical_or}
_MIRRORED = {np.greater: np.less, np.greater_equal: np.less_equal}
_KEEP_WHOLE = {np.add, np.subtract, np.multiply, np.negative, np.absolute, np.maximum, np.minimum, np.remainder}
_KEEP_WHOLE |= {np.floor_divide, np.sign, np.floor, np.ceil}
_RATIONAL = _TESTS | _LOGICAL | _KEEP_WHOLE | {np.divide, np.power}


class Opaque(StandIn):
    """What a claim holds in place of a real object. Whatever could tell the two apart stops the trace."""

    what = "a traced value"

    def stand_in(self, function: Callable[..., Any], /, *given: Any, **named: Any) -> Any:
        return current_tape().solvers[function](*given, **named)

    def __getattr__(self, name: str) -> Any:
        if name.startswith("__array"):
            refuse(f"it hands {self.what} to code that needs its numbers")
        refuse(f".{name} of {self.what} cannot be traced")

    def _used_as_key(self) -> int:
        refuse(f"it uses {self.what} as a key, as a set, a dict or a cache does")

    def _printed(self, *_: object) -> NoReturn:
        refuse(f"it turns {self.what} into text")

    def _compared(self, _: object) -> Any:
        refuse(f"it compares {self.what}")

    __hash__ = _used_as_key
    __str__ = __repr__ = __format__ = _printed
    __eq__ = __ne__ = _compared


class Value(Opaque):
    """An array or a number, whose present value is `node`."""

    node: Node


def lift(x: Any) -> Node:
    """The node of anything that NumPy would take as an array."""
    if isinstance(x, Node):
        return x
    if isinstance(x, Value):
        return x.node
    if isinstance(x, np.ma.MaskedArray):
        refuse("a masked array cannot be traced")
    if isinstance(x, np.ndarray | np.generic):
        return lift(x.tolist())
    if isinstance(x, list | tuple | range):
        return stack(x)
    if isinstance(x, int):
        return record("constant", (), int(x), (), "bool" if isinstance(x, bool) else "int")
    if isinstance(x, numbers.Rational):
        return record("constant", (), Rational(x), ())
    if not isinstance(x, float):
        refuse(f"it computes with a {type(x).__name__}")
    if current_tape().exact and math.isfinite(x):
        refuse(f"it computes with the float {x}")
    return record("constant", (), x, ())


def size(axis: Size) -> Node:
    return lift(axis) if isinstance(axis, int) else record("size", (), axis, (), "int")


def as_size(x: Any) -> Size:
    return x.node.detail if isinstance(x, Value) and x.node.op == "size" else operator.index(x)


def as_shape(x: Any) -> Shape:
    return tuple(map(as_size, x if isinstance(x, list | tuple) else [x]))


def shown(shape: Shape) -> str:
    return f"[{', '.join(map(str, shape))}]"


def common_shape(*shapes: Shape) -> Shape:
    sizes = [set(axis) - {1} or {1} for axis in zip_longest(*map(reversed, shapes), fillvalue=1)]
    if any(len(axis) > 1 for axis in sizes):
        refuse(f"the shapes {' and '.join(map(shown, shapes))} do not fit for every n states and m actions")
    return tuple(axis.pop() for axis in reversed(sizes))


def broadcast(x: Any, shape: Shape) -> Node:
    node = lift(x)
    if common_shape(node.shape, shape) != shape:
        refuse(f"the shape {shown(node.shape)} does not fit into {shown(shape)}")
    return node if node.shape == shape else record("broadcast", [node], None, shape, node.kind)


def number(x: Any) -> Node:
    """A truth value as 0 or 1."""
    node = lift(x)
    return record("number", [node], None, node.shape, "int") if node.kind == "bool" else node


def real(x: Any) -> Node:
    """The same numbers, in an array that may be given fractions."""
    node = number(x)
    return node if node.kind == "real" else record("number", [node], None, node.shape)


def truth(x: Any) -> Node:
    node = lift(x)
    return node if node.kind == "bool" else entrywise(np.not_equal, node, 0)


def _widest(nodes: Iterable[Node]) -> Kind:
    return max((node.kind for node in nodes), key=["bool", "int", "real"].index)


def _of_one_kind(values: Iterable[Any]) -> list[Node]:
    nodes = list(map(lift, values))
    return nodes if _widest(nodes) == "bool" else list(map(number, nodes))


def only_in_batches(name: str) -> None:
    if current_tape().exact:
        refuse(f"{name} goes beyond rational arithmetic")


def entrywise(ufunc: Any, *values: Any) -> Node:
    nodes = list(map(lift, values))
    are_truths = _widest(nodes) == "bool"
    if ufunc in _MIRRORED:
        return entrywise(_MIRRORED[ufunc], *reversed(nodes))
    if ufunc is np.not_equal:
        return entrywise(np.logical_not, entrywise(np.equal, *nodes))
    if are_truths and ufunc in _ON_TRUTHS:
        return entrywise(_ON_TRUTHS[ufunc], *nodes)
    if are_truths and ufunc in (np.absolute, np.floor, np.ceil):
        return nodes[0]
    if ufunc in _BITWISE or (are_truths and ufunc in (np.add, np.subtract)):  # True + True is 2 or True, by its type.
        refuse(f"{ufunc.__name__} of {'truth values' if are_truths else 'numbers'} cannot be traced")
    if ufunc not in _RATIONAL:
        only_in_batches(ufunc.__name__)
    nodes = list(map(truth if ufunc in _LOGICAL else number, nodes))
    keeps_whole = ufunc in _KEEP_WHOLE or (ufunc is np.power and _power_keeps_whole(*nodes))
    kind: Kind = "bool" if ufunc in _TESTS | _LOGICAL else _widest(nodes) if keeps_whole else "real"
    return record("entrywise", nodes, ufunc, common_shape(*(node.shape for node in nodes)), kind)


def _power_keeps_whole(base: Node, exponent: Node) -> bool:
    """NumPy's power of whole numbers is whole, but Python's 2 ** -1 is not."""
    return bool(base.shape or exponent.shape) or (exponent.op == "constant" and exponent.detail >= 0)


def where(condition: Any, x: Any, y: Any) -> Node:
    test, choices = truth(condition), _of_one_kind([x, y])
    shape = common_shape(test.shape, *(node.shape for node in choices))
    return record("where", [test, *choices], None, shape, _widest(choices))


def axes_of(node: Node, axis: Any) -> tuple[int, ...]:
    return tuple(range(len(node.shape)) if axis is None else sorted(normalize_axis_tuple(axis, len(node.shape))))


def reduce(how: str, x: Any, axis: Any = None, *, keepdims: bool = False) -> Node:
    """`how` is the name of the array's method, such as "sum"."""
    if lift(x).kind == "bool":
        how = {"max": "any", "min": "all"}.get(how, how)
    node = truth(x) if how in ("all", "any") else number(x)
    axes, kind = axes_of(node, axis), "int" if how.startswith("arg") else node.kind
    shape = [size for k, size in enumerate(node.shape) if k not in axes]
    result = record("reduce", [node], (how, axes), shape, kind) if axes else node
    return expand(result, axes) if keepdims else result


def expand(x: Any, axis: Any) -> Node:
    count = len(lift(x).shape) + np.size(axis)
    added = normalize_axis_tuple(axis, count)
    return index(x, tuple(None if k in added else slice(None) for k in range(count)))


def is_basic(key: Any) -> bool:
    """Whether NumPy answers this index with a view, and not a copy."""
    parts = key if isinstance(key, tuple) else (key,)
    return all(part is None or part is ... or isinstance(part, slice | int | np.integer) for part in parts)


def _spelt_out(shape: Shape, key: Any) -> tuple[tuple[Any, ...], Shape]:
    """A basic index with one entry for each axis, and None for each new one; and the shape that it gives."""
    parts = list(key) if isinstance(key, tuple) else [key]
    rest = len(shape) - sum(part is not None and part is not ... for part in parts)
    if rest < 0 or bool in map(type, parts):
        refuse(f"this index does not fit the shape {shown(shape)}")
    dots = next((k for k, part in enumerate(parts) if part is ...), len(parts))
    parts[dots : dots + 1] = [slice(None)] * rest
    entries: list[Any] = []
    result: list[Size] = []
    sizes = iter(shape)
    for part in parts:
        axis = 1 if part is None else next(sizes)
        if isinstance(part, slice):
            ends = tuple(x if x is None else operator.index(x) for x in (part.start, part.stop, part.step))
            if isinstance(axis, str) and ends != WHOLE_AXIS:
                refuse(f"it slices an axis of size {axis}")
            entries.append(ends)
            result.append(axis if isinstance(axis, str) else len(range(axis)[slice(*ends)]))
        elif part is None:
            entries.append(None)
            result.append(1)
        else:
            entries.append(int(part) if isinstance(axis, str) else range(axis)[part])
    return tuple(entries), tuple(result)


def index(x: Any, key: Any) -> Node:
    node = lift(x)
    if not is_basic(key):
        return _gather(node, key if isinstance(key, tuple) else (key,))
    entries, shape = _spelt_out(node.shape, key)
    kept = (WHOLE_AXIS,) * len(shape)
    if entries == kept:
        return node
    if entries == (0, *kept) and node.op == "index" and node.detail == (None, *kept):  # x[None][0] is x.
        return node.operands[0]
    return record("index", [node], entries, shape, node.kind)


def _gather(node: Node, key: tuple[Any, ...]) -> Node:
    """x[i, j], where the leading axes are indexed by arrays of whole numbers."""
    if any(part is None or part is ... or isinstance(part, slice) for part in key) or len(key) > len(node.shape):
        refuse("an index that mixes arrays with slices cannot be traced")
    positions = list(map(lift, key))
    if any(position.kind != "int" for position in positions):
        refuse("a mask as an index gives an array whose size varies; np.where does not")
    shape = common_shape(*(position.shape for position in positions)) + node.shape[len(key) :]
    return record("gather", [node, *positions], None, shape, node.kind)


def assigned(old: Node, x: Any) -> Node:
    """x, as the array `old` would store it."""
    new = lift(x)
    if _widest([old, new]) != old.kind:
        refuse("it stores numbers in an array of a narrower type, which would round them")
    return new if old.kind == "bool" else real(new) if old.kind == "real" else number(new)


def put(node: Node, key: Any, x: Any) -> Node:
    """The array after `array[key] = x`."""
    new = assigned(node, x)
    if is_basic(key):
        entries, shape = _spelt_out(node.shape, key)
        return record("put", [node, broadcast(new, shape)], entries, node.shape, node.kind)
    if isinstance(key, tuple) and _is_one_in_each_row(node, key):
        places = positions(node.shape[1])
        is_chosen = entrywise(np.equal, places, expand(key[1], 1))
        return where(is_chosen, expand(broadcast(new, node.shape[:1]), 1), node)
    mask = None if isinstance(key, tuple) else lift(key)
    if mask is None or mask.kind != "bool" or mask.shape != node.shape or new.shape:
        refuse("an assignment at an array of indices cannot be traced")
    return where(mask, new, node)


def _is_one_in_each_row(table: Node, key: tuple[Any, ...]) -> bool:
    """Whether the index is [np.arange(n), q.argmax(1)], for a q of the table's shape."""
    if len(key) != 2 or not all(isinstance(part, Value) for part in key):
        return False
    rows, columns = map(lift, key)
    is_best = columns.op == "reduce" and columns.detail in (("argmax", (1,)), ("argmin", (1,)))
    return is_best and columns.operands[0].shape == table.shape and rows is positions(table.shape[0])


def transpose(x: Any, axes: Sequence[int] | None = None) -> Node:
    node = lift(x)
    unmoved = tuple(range(len(node.shape)))
    order = unmoved[::-1] if axes is None else normalize_axis_tuple(axes, len(node.shape))
    shape = [node.shape[order[k]] for k in unmoved]
    return node if order == unmoved else record("transpose", [node], order, shape, node.kind)


def stack(parts: Iterable[Any], axis: int = 0) -> Node:
    nodes = _of_one_kind(parts)
    if len({node.shape for node in nodes}) != 1:
        refuse("it stacks arrays of different shapes")
    stacked = record("stack", nodes, None, (len(nodes), *nodes[0].shape), _widest(nodes))
    order = list(range(1, len(stacked.shape)))
    order.insert(normalize_axis_index(axis, len(stacked.shape)), 0)
    return transpose(stacked, order)


def positions(axis: Size) -> Node:
    """0, 1, … along an axis."""
    return record("positions", (), None, (axis,), "int")


def _letters(subscripts: str, nodes: Sequence[Node]) -> tuple[list[str], str]:
    """A letter for each axis of each operand, and of the result. Spare letters take the place of `...`."""
    given, arrow, result = subscripts.replace(" ", "").partition("->")
    parts = given.split(",")
    unnamed = [len(node.shape) - len(part.replace("...", "")) for part, node in zip(parts, nodes, strict=True)]
    dots = "".join(letter for letter in string.ascii_letters if letter not in subscripts)[: max(unnamed)]
    labels = [part.replace("...", dots[len(dots) - count :]) for part, count in zip(parts, unnamed)]
    once = sorted(letter for letter in given if letter.isalpha() and given.count(letter) == 1)
    return labels, result.replace("...", dots) if arrow else dots + "".join(once)


def einsum(subscripts: str, *values: Any, optimize: object = False) -> Node:
    if _widest(map(lift, values)) == "bool":
        refuse("a product of arrays of truth values cannot be traced")
    nodes = list(map(number, values))
    labels, result = _letters(subscripts, nodes)
    sizes: dict[str, Size] = {}
    for part, node in zip(labels, nodes):
        if len(set(zip(part, node.shape))) > len(set(part)):
            refuse(f"it takes a diagonal of {shown(node.shape)}, which is not square")
        for letter, axis in zip(part, node.shape, strict=True):
            (sizes[letter],) = common_shape((sizes.get(letter, 1),), (axis,))
    nodes = [broadcast(node, tuple(sizes[letter] for letter in part)) for part, node in zip(labels, nodes)]
    plain = str.maketrans(dict(zip(sizes, string.ascii_letters)))  # So that the choice of letters makes no other node.
    detail = tuple(part.translate(plain) for part in labels), result.translate(plain)
    return record("einsum", nodes, detail, [sizes[letter] for letter in result], _widest(nodes))


def reshape(x: Any, shape: Any) -> Node:
    node, wanted = lift(x), as_shape(shape)
    if all(isinstance(axis, int) for axis in node.shape + wanted):
        old, new = ([int(axis) for axis in each] for each in (node.shape, wanted))
        return record("reshape", [node], None, np.empty(old).reshape(new).shape, node.kind)
    long = [axis for axis in node.shape if axis != 1]
    asked = [axis for axis in wanted if axis != 1]
    if asked != long and not (asked == [-1] and len(long) == 1):
        refuse(f"it reshapes {shown(node.shape)} to {shown(wanted)}")
    squeezed = index(node, tuple(0 if axis == 1 else slice(None) for axis in node.shape))
    return index(squeezed, tuple(None if axis == 1 else slice(None) for axis in wanted))


def along(name: str, x: Any, axis: int | None) -> Node:
    """NumPy's function of that name, which keeps the shape, as `sort` and `cumsum` do."""
    node = number(reshape(x, -1) if axis is None else x)
    return record("along", [node], (name, normalize_axis_index(axis or 0, len(node.shape))), node.shape, node.kind)
