"""Linear solves: a general one for either number type, and the exact solve of a Markov chain."""

from collections.abc import Callable
from graphlib import TopologicalSorter
from typing import Any

import numpy as np
from flint import fmpq_mat

from .arrays import Array, exact, from_flint, is_exact, to_flint
from .errors import InputError, TooCostly, Undefined
from .rational import current_run

Solver = Callable[[Array, bool], Array]  # (b, transposed) ↦ x

MAX_EXACT_UNKNOWNS = 3_000  # Of states that can all reach each other. Beyond it FLINT needs gigabytes.


def linear_solve(matrix: Any, rhs: Any) -> Array:
    """x with matrix @ x = rhs, exactly if either is exact. `rhs` is [..., N] or [..., N, K].

    >>> linear_solve(np.eye(2) - 0.5 * exact([[0, 1], [1, 0]]), [1, 0])
    array([4/3, 2/3], dtype=object)
    """
    a, b = np.asarray(matrix), np.asarray(rhs)
    is_vector = b.ndim < a.ndim
    columns = b[..., None] if is_vector else b
    try:
        batch = np.broadcast_shapes(a.shape[:-2], columns.shape[:-2])
        fits = a.shape[-2] == a.shape[-1] == columns.shape[-2]
    except (ValueError, IndexError):
        fits = False
    if not fits:
        raise InputError(f"linear_solve needs [..., N, N] with [..., N] or [..., N, K]; got {a.shape} and {b.shape}")
    try:
        x = (
            _solve_exactly(exact(a), exact(columns), batch)
            if is_exact(a) or is_exact(b)
            else np.linalg.solve(a, columns)
        )
    except (ZeroDivisionError, np.linalg.LinAlgError) as error:
        raise Undefined(f"the linear system has no single solution: {error}") from None
    return x[..., 0] if is_vector else x


def _solve_exactly(a: Array, b: Array, batch: tuple[int, ...]) -> Array:
    a, b = (np.broadcast_to(to_flint(x), batch + x.shape[-2:]) for x in (a, b))
    x = np.empty(b.shape, object)
    for case in np.ndindex(batch):
        _charge_solve(len(b[case]), a[case].ravel(), b[case].ravel())
        x[case] = fmpq_mat(a[case].tolist()).solve(fmpq_mat(b[case].tolist())).tolist()
    return from_flint(x)


def _longest(numbers: Array) -> int:
    return max((x.height_bits() for x in numbers.tolist()), default=0)


def charge(count: int, numbers: Array) -> None:
    """Tell any exact run of that many operations on FLINT rationals like these, before they are done."""
    if run := current_run():
        run.spend_on(_longest(numbers), count)


def _charge_solve(size: int, entries: Array, rhs: Array) -> None:
    """The answer has about `size` times the digits of an entry, and each word of it costs one pass over the matrix."""
    if run := current_run():
        run.spend(size * len(rhs) * (size * _longest(entries) + _longest(rhs)) // 4_000 + len(entries))


def flint_matrix(shape: tuple[int, int], rows: Array, columns: Array, values: Array) -> fmpq_mat:
    """The matrix that sums `values` at (row, column)."""
    matrix = fmpq_mat(*shape)
    for place, value in zip(zip(rows.tolist(), columns.tolist()), values.tolist()):
        matrix[place] += value
    return matrix


def flint_column(values: Array) -> fmpq_mat:
    return fmpq_mat(len(values), 1, values.tolist())


def _solve_block(rows: Array, columns: Array, weights: Array, b: Array) -> list[Any]:
    _charge_solve(len(b), weights, b)
    matrix = flint_matrix((len(b), len(b)), rows, columns, weights)
    for k in range(len(b)):
        matrix[k, k] -= 1
    return matrix.solve(-1 * flint_column(b)).entries()


def exact_chain_solver(size: int, rows: Array, columns: Array, weights: Array) -> Solver:
    """Solves (I − M) x = b, where M sums the `weights` (FLINT rationals) at (row, column).

    Large systems go one strongly connected block at a time, each after those that it leads to.
    """

    def solve(b: Array, transposed: bool) -> Array:
        source, target = (columns, rows) if transposed else (rows, columns)
        x = to_flint(b)
        if size <= 40:
            return from_flint(_solve_block(source, target, weights, x))
        order = np.argsort(source)
        entries = np.split(order, np.searchsorted(source[order], np.arange(1, size)))
        local = np.full(size, -1)
        for block in _blocks(size, source, target):
            local[block] = range(len(block))
            own = np.concatenate([entries[state] for state in block])
            inner, outer = own[local[target[own]] >= 0], own[local[target[own]] < 0]
            np.add.at(x, source[outer], weights[outer] * x[target[outer]])
            x[block] = _solve_block(local[source[inner]], local[target[inner]], weights[inner], x[block])
            local[block] = -1
        return from_flint(x)

    return solve


def strong_components(size: int, source: Array, target: Array) -> Array:
    """A label from 0 up for each state, which two share if these edges lead from each to the other."""
    from scipy.sparse import coo_array
    from scipy.sparse.csgraph import connected_components

    graph = coo_array((np.ones(len(source)), (source, target)), shape=(size, size))
    return connected_components(graph, connection="strong")[1]


def _blocks(size: int, source: Array, target: Array) -> list[list[int]]:
    label = strong_components(size, source, target)
    count = label.max() + 1
    members: list[list[int]] = [[] for _ in range(count)]
    for state, block in enumerate(label.tolist()):
        members[block].append(state)
    if (largest := max(map(len, members))) > MAX_EXACT_UNKNOWNS:
        raise TooCostly(
            f"{largest:,} states can all reach each other, and exact arithmetic is limited to "
            f"{MAX_EXACT_UNKNOWNS:,} such states"
        )
    order: TopologicalSorter[int] = TopologicalSorter(dict.fromkeys(range(count), ()))
    crossing = label[source] != label[target]
    for block, needed in zip(label[source[crossing]].tolist(), label[target[crossing]].tolist()):
        order.add(block, needed)
    return [members[block] for block in order.static_order()]
