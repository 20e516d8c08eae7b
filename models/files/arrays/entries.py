"""A user's array of numbers, dense or sparse, read within limits. A sparse one is never made dense."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from ...arithmetic import FLOATS, RATIONALS, Arithmetic, Array, approximate, simplest
from ...errors import InputError
from ...tables import MAX_PAIRS
from ..numbers import parse_number
from ..reading import MAX_ROWS

MAX_ENTRIES = 125_000_000  # Of one dense array: 5,590 states with 4 actions.
MAX_NONZEROS = 20_000_000  # Of one sparse array. Building the MDP from this many takes a few GB.


@dataclass(frozen=True)
class Entries:
    """An array that is 0 apart from array[index] = values. No position is listed twice."""

    shape: tuple[int, ...]
    index: tuple[Array, ...]
    values: Array

    @property
    def ndim(self) -> int:
        return len(self.shape)

    def transpose(self, axes: tuple[int, ...]) -> "Entries":
        return Entries(tuple(self.shape[i] for i in axes), tuple(self.index[i] for i in axes), self.values)

    def __getitem__(self, index: tuple[Array, ...]) -> Array:
        stored, wanted = (np.asarray(np.ravel_multi_index(x, self.shape)) for x in (self.index, index))
        found = np.zeros(len(wanted), self.values.dtype)
        _, source, target = np.intersect1d(stored, wanted, assume_unique=True, return_indices=True)
        found[target] = self.values[source]
        return found


def entries(x: Array | Entries) -> Entries:
    if isinstance(x, Entries):
        return x
    _refuse_many_nonzeros(int(np.count_nonzero(x)))
    return Entries(x.shape, index := np.nonzero(x), x[index])


def dense(x: Array | Entries) -> Array:
    if not isinstance(x, Entries):
        return x
    refuse_large(x.shape, x.values.dtype.kind)
    array = np.zeros(x.shape, x.values.dtype)
    array[x.index] = x.values
    return array


def refuse_large(shape: tuple[int, ...], kind: str) -> None:
    """For a dense array whose dtype has this `kind`."""
    limit = MAX_ROWS if kind not in "biuf" else MAX_ENTRIES if len(shape) in (2, 3) else MAX_PAIRS
    if math.prod(max(length, 1) for length in shape) > limit:
        raise InputError(f"the shape {shape} is over the limit of {limit:,} entries. Use sparse matrices, or a table.")


def _refuse_many_nonzeros(count: int) -> None:
    if count > MAX_NONZEROS:
        raise InputError(f"{count:,} nonzero entries are over the limit of {MAX_NONZEROS:,}")


def is_sparse(x: object) -> bool:
    """Whether x is from scipy.sparse, which is too slow to import for every dense array."""
    return hasattr(x, "tocoo")


def is_matrix_per_action(x: object) -> bool:
    """Whether x is as pymdptoolbox has it: an object array of matrices, or a list with sparse ones."""
    if isinstance(x, np.ndarray):
        return x.dtype == object and x.ndim == 1 and any(getattr(item, "ndim", 0) == 2 for item in x)
    return isinstance(x, list | tuple) and any(map(is_sparse, x))


def read_array(x: Any, name: str) -> Array | Entries:
    """Real numbers. Text and fractions become rationals."""
    if isinstance(x, Entries):
        return x
    if is_matrix_per_action(x):
        return _stacked([_one_array(matrix, f"{name}[{i}]") for i, matrix in enumerate(x)], name)
    return _one_array(x, name)


def _one_array(x: Any, name: str) -> Array | Entries:
    if is_sparse(x):
        _refuse_many_nonzeros(x.nnz)
        coo = x.tocoo(copy=True)
        coo.sum_duplicates()
        return Entries(coo.shape, coo.coords, dense(_one_array(coo.data, name)))
    try:
        array = np.asarray(x)
    except ValueError:
        raise InputError(f"{name} is not a rectangular array") from None
    refuse_large(array.shape, array.dtype.kind)
    if array.dtype.kind in "OU":
        return np.asarray(np.frompyfunc(lambda value: parse_number(value, name), 1, 1)(array), object)
    if array.dtype.kind not in "biuf":
        raise InputError(f"{name} must hold real numbers, not {array.dtype}")
    return array


def _stacked(matrices: list[Array | Entries], name: str) -> Array | Entries:
    first = matrices[0].shape
    for i, matrix in enumerate(matrices):
        if matrix.ndim != 2 or matrix.shape != first:
            other = f", and {name}[0] has {first}" if i else ""
            raise InputError(f"{name}[{i}] has shape {matrix.shape}{other}. Each action needs an (S, S) matrix.")
    shape = len(matrices), *first
    if not any(isinstance(matrix, Entries) for matrix in matrices):
        refuse_large(shape, "f")
        return np.stack(_alike(list(map(dense, matrices))))
    parts = list(map(entries, matrices))
    counts = [len(part.values) for part in parts]
    _refuse_many_nonzeros(sum(counts))
    index = np.repeat(np.arange(len(parts)), counts), *map(np.concatenate, zip(*(part.index for part in parts)))
    return Entries(shape, index, np.concatenate(_alike([part.values for part in parts])))


def _alike(arrays: list[Array]) -> list[Array]:
    """In one number type, so that joining them changes no value."""
    if len({x.dtype for x in arrays}) == 1:
        return arrays
    return converted(RATIONALS if any(x.dtype.hasobject for x in arrays) else FLOATS, *arrays)


def is_finite(x: Array) -> bool:
    return x.dtype.hasobject or bool(np.isfinite(approximate(x)).all())


def converted(arithmetic: Arithmetic, *arrays: Array) -> list[Array]:
    """In that arithmetic. If a value is not finite they all stay floats, so that validation can name its place."""
    widened = map(_widened, arrays)
    if arithmetic.rounds or not all(map(is_finite, arrays)):
        return list(map(approximate, widened))
    return [arithmetic.array(simplest(x) if x.dtype.kind == "f" else x) for x in widened]


def _widened(x: Array) -> Array:
    """float32's 0.1 as float64's 0.1, and not 0.10000000149. Printing takes a second for a million, hence the limit."""
    return x.astype(str).astype(float) if x.dtype.kind == "f" and x.itemsize < 8 and x.size <= MAX_ROWS else x
