"""NumPy's functions as they act on nodes. Each has NumPy's signature, less the options that cannot be traced."""

import math
from collections.abc import Callable, Iterable
from functools import partial, reduce
from typing import Any

import numpy as np

from . import operations as ops
from .graph import Node, Size, refuse
from .operations import Opaque, as_shape, as_size, axes_of, broadcast, einsum, entrywise, index, lift, transpose


class NumberType(Opaque):
    """The `dtype` of a traced array of real numbers, which is float in a search and object in an exact run."""

    what = "the dtype of a traced array"


def cast(x: Any, dtype: Any = None) -> Node:
    node = lift(x)
    if dtype is None:
        return node
    if isinstance(dtype, NumberType) or np.dtype(dtype) in (float, object):
        return ops.real(node)
    if np.dtype(dtype) == bool:
        return ops.truth(node)
    if np.dtype(dtype) != int or node.kind == "real":
        refuse(f"it rounds to the type {np.dtype(dtype)}")
    return ops.number(node)


def full(shape: Any, fill_value: Any, dtype: Any = None) -> Node:
    return broadcast(cast(fill_value, dtype), as_shape(shape))


def full_like(a: Any, fill_value: Any, dtype: Any = None) -> Node:
    node = lift(a)
    own = {"bool": bool, "int": int, "real": float}[node.kind]
    return broadcast(cast(fill_value, own if dtype is None else dtype), node.shape)


def _on_the_diagonal(size: Size) -> Node:
    places = ops.positions(size)
    return entrywise(np.equal, ops.expand(places, 1), places)


def eye(size: Any, dtype: Any = float) -> Node:
    return cast(_on_the_diagonal(as_size(size)), dtype)


def count(x: Any, axis: Any = None) -> Node:
    """How many entries lie along those axes."""
    node = lift(x)
    return reduce(partial(entrywise, np.multiply), [ops.size(node.shape[k]) for k in axes_of(node, axis)] or [lift(1)])


def mean(a: Any, axis: Any = None, *, keepdims: bool = False) -> Node:
    return entrywise(np.divide, ops.reduce("sum", a, axis, keepdims=keepdims), count(a, axis))


def average(a: Any, axis: Any = None, weights: Any = None) -> Node:
    if weights is None:
        return mean(a, axis)
    if lift(weights).shape != lift(a).shape:
        refuse("np.average can be traced only with weights of the array's own shape")
    weighted = entrywise(np.multiply, a, weights)
    return entrywise(np.divide, ops.reduce("sum", weighted, axis), ops.reduce("sum", weights, axis))


def variance(a: Any, axis: Any = None, *, keepdims: bool = False) -> Node:
    return mean(square(entrywise(np.subtract, a, mean(a, axis, keepdims=True))), axis, keepdims=keepdims)


def square(x: Any) -> Node:
    return entrywise(np.power, x, 2)


def _magnitude(x: Any) -> Node:
    return entrywise(np.absolute, ops.real(x))


def _extreme(how: str, a: Any, axis: Any = None, *, keepdims: bool = False, initial: Any = None) -> Node:
    found = ops.reduce(how, a, axis, keepdims=keepdims)
    if initial is None:
        return found
    return entrywise(np.maximum if how == "max" else np.minimum, found, ops.assigned(found, initial))


def _position(how: str, a: Any, axis: int | None = None, *, keepdims: bool = False) -> Node:
    if axis is not None:
        return ops.reduce(how, a, axis, keepdims=keepdims)
    found = ops.reduce(how, ops.reshape(a, -1))
    return ops.expand(found, axes_of(lift(a), None)) if keepdims else found


def span(a: Any, axis: Any = None, *, keepdims: bool = False) -> Node:
    return entrywise(np.subtract, *(ops.reduce(how, a, axis, keepdims=keepdims) for how in ("max", "min")))


def clip(a: Any, a_min: Any = None, a_max: Any = None, *, min: Any = None, max: Any = None) -> Node:
    for ufunc, bound in (np.maximum, a_min), (np.maximum, min), (np.minimum, a_max), (np.minimum, max):
        a = a if bound is None else entrywise(ufunc, a, bound)
    return lift(a)


def norm(x: Any, ord: Any = None, axis: Any = None, keepdims: bool = False) -> Node:
    """Of a matrix, the 1-norm is the largest sum of a column, and the ∞-norm the largest sum of a row."""
    sizes = _magnitude(x)
    axes = tuple(range(len(sizes.shape))) if axis is None else axis if isinstance(axis, tuple) else (axis,)
    if ord is None or (ord == 2 and len(axes) == 1):
        return entrywise(np.sqrt, ops.reduce("sum", square(x), axes, keepdims=keepdims))
    if ord not in (1, np.inf) or len(axes) not in (1, 2):
        refuse(f"the norm of order {ord} over {len(axes)} axes cannot be traced")
    if len(axes) == 1:
        return ops.reduce("sum" if ord == 1 else "max", sizes, axes, keepdims=keepdims)
    return ops.reduce("max", ops.reduce("sum", sizes, axes[ord != 1], keepdims=True), axes, keepdims=keepdims)


def matmul(a: Any, b: Any) -> Node:
    left, right = (len(lift(x).shape) > 1 for x in (a, b))
    rows, columns = "i" * left, "k" * right
    return einsum(f"{'...' * left}{rows}j,{'...' * right}j{columns}->...{rows}{columns}", a, b)


def dot(a: Any, b: Any) -> Node:
    if not (lift(a).shape and lift(b).shape):
        return entrywise(np.multiply, a, b)
    if len(lift(b).shape) > 2:
        refuse("np.dot with a second array of more than two axes cannot be traced; np.einsum can")
    return matmul(a, b)


def tensordot(a: Any, b: Any, axes: Any = 2) -> Node:
    left, right = (list(letters[: len(lift(x).shape)]) for letters, x in (("abcdefgh", a), ("ABCDEFGH", b)))
    pairs = zip(range(-axes, 0), range(axes)) if isinstance(axes, int) else zip(*map(np.atleast_1d, axes), strict=True)
    for i, j in pairs:
        right[j] = left[i]
    kept = "".join(letter for letter in left + right if (letter in left) != (letter in right))
    return einsum(f"{''.join(left)},{''.join(right)}->{kept}", a, b)


def move_axis(a: Any, source: int, destination: int) -> Node:
    order = list(range(len(lift(a).shape)))
    order.insert(range(len(order))[destination], order.pop(source))
    return transpose(a, order)


def swap_axes(a: Any, axis1: int, axis2: int) -> Node:
    order = list(range(len(lift(a).shape)))
    order[axis1], order[axis2] = order[axis2], order[axis1]
    return transpose(a, order)


def squeeze(a: Any, axis: Any) -> Node:
    """The axis must be given, since n or m may be 1 too."""
    node = lift(a)
    dropped = axes_of(node, axis)
    if any(node.shape[k] != 1 for k in dropped):
        refuse("np.squeeze can be traced only for axes that always have size 1")
    return index(node, tuple(0 if k in dropped else slice(None) for k in range(len(node.shape))))


def diagonal(v: Any) -> Node:
    node = lift(v)
    if len(node.shape) == 2:
        return einsum("ii->i", node)
    return ops.where(_on_the_diagonal(*node.shape), node, False if node.kind == "bool" else 0)


def differences(a: Any, n: int = 1, axis: int = -1) -> Node:
    node = move_axis(a, axis, 0)
    for _ in range(n):
        node = entrywise(np.subtract, index(node, slice(1, None)), index(node, slice(-1)))
    return move_axis(node, 0, axis)


def concatenate(arrays: Iterable[Any], axis: int = 0) -> Node:
    nodes = [move_axis(x, axis, 0) for x in arrays]
    return ops.stack([index(node, k) for node in nodes for k in range(fixed_length(node))], axis)


def fixed_length(node: Node) -> int:
    if isinstance(length := node.shape[0], str):
        refuse(f"it goes through an axis of size {length} one entry at a time")
    return length


def take_along_axis(arr: Any, indices: Any, axis: int = -1) -> Node:
    shape = lift(arr).shape
    others = [ops.expand(ops.positions(size), tuple(range(1, len(shape) - k))) for k, size in enumerate(shape)]
    others[axis] = lift(indices)
    return index(arr, tuple(others))


def sort(a: Any, axis: int | None = -1) -> Node:
    in_order = ops.along("sort", a, axis)
    return ops.truth(in_order) if lift(a).kind == "bool" else in_order


def is_close(a: Any, b: Any, rtol: Any = 1e-5, atol: Any = 1e-8) -> Node:
    ops.only_in_batches("isclose")
    allowed = entrywise(np.add, atol, entrywise(np.multiply, rtol, entrywise(np.absolute, b)))
    gap = entrywise(np.absolute, entrywise(np.subtract, a, b))
    near = entrywise(np.logical_and, entrywise(np.less_equal, gap, allowed), entrywise(np.isfinite, b))
    return entrywise(np.logical_or, near, entrywise(np.equal, a, b))


def apply_ufunc(ufunc: Any, *values: Any) -> Node:
    if ufunc in _COMPOSED:
        return _COMPOSED[ufunc](*values)
    if ufunc.nout > 1 or ufunc.signature or len(values) != ufunc.nin:
        refuse(f"this use of {ufunc.__name__} cannot be traced")
    return entrywise(ufunc, *values)


_COMPOSED: dict[Any, Callable[..., Node]] = {
    np.matmul: matmul,
    np.square: square,
    np.positive: lift,
    np.fabs: _magnitude,
}

# These make an array from nothing. It is traced even if its shape is fixed, since traced values may be stored in it.
CONSTRUCTORS: dict[Any, Callable[..., Node]] = {
    np.zeros: lambda shape, dtype=float: full(shape, 0, dtype),
    np.empty: lambda shape, dtype=float: full(shape, 0, dtype),
    np.ones: lambda shape, dtype=float: full(shape, 1, dtype),
    np.full: full,
    np.eye: lambda size, *, dtype=float: eye(size, dtype),
    np.identity: eye,
}

# These give a view, which changes with the array that it was taken from.
VIEWS: dict[Any, Callable[..., Node]] = {
    np.transpose: transpose,
    np.swapaxes: swap_axes,
    np.moveaxis: move_axis,
    np.expand_dims: ops.expand,
    np.squeeze: squeeze,
    np.reshape: ops.reshape,
    np.ravel: lambda a: ops.reshape(a, -1),
    np.broadcast_to: lambda array, shape: broadcast(array, as_shape(shape)),
}

FUNCTIONS: dict[Any, Callable[..., Node]] = {
    **CONSTRUCTORS,
    **{getattr(np, how): partial(ops.reduce, how) for how in ("sum", "prod", "all", "any")},
    **{getattr(np, name): partial(_extreme, name[-3:]) for name in ("max", "min", "amax", "amin")},
    **{getattr(np, how): partial(_position, how) for how in ("argmax", "argmin")},
    **{getattr(math, name): partial(entrywise, getattr(np, name)) for name in ("exp", "log1p", "log2", "sqrt")},
    math.log: lambda x: entrywise(np.log, x),
    float: lambda x: ops.real(ops.reshape(x, ())),
    int: lambda x: cast(ops.reshape(x, ()), int),
    np.array: cast,
    np.copy: lift,
    np.zeros_like: lambda a, dtype=None: full_like(a, 0, dtype),
    np.empty_like: lambda a, dtype=None: full_like(a, 0, dtype),
    np.ones_like: lambda a, dtype=None: full_like(a, 1, dtype),
    np.full_like: full_like,
    np.arange: lambda stop: ops.positions(as_size(stop)),
    np.mean: mean,
    np.average: average,
    np.var: variance,
    np.std: lambda *given, **named: entrywise(np.sqrt, variance(*given, **named)),
    np.ptp: span,
    np.count_nonzero: lambda a, axis=None: ops.reduce("sum", ops.truth(a), axis),
    np.clip: clip,
    np.where: ops.where,
    np.linalg.norm: norm,
    np.einsum: einsum,
    np.dot: dot,
    np.tensordot: tensordot,
    np.inner: lambda a, b: dot(a, transpose(b) if lift(a).shape else b),
    np.outer: lambda a, b: einsum("i,j->ij", a, b),
    np.trace: lambda a: einsum("ii", a),
    np.diag: diagonal,
    np.diff: differences,
    np.stack: ops.stack,
    np.concatenate: concatenate,
    np.take_along_axis: take_along_axis,
    np.sort: sort,
    np.cumsum: lambda a, axis=None: ops.along("cumsum", a, axis),
    np.isclose: is_close,
    np.allclose: lambda *given, **named: ops.reduce("all", is_close(*given, **named)),
}
