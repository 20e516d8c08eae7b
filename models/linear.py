"""Linear solves, with one back end for each number type."""

from collections.abc import Callable
from typing import Any

import numpy as np
from flint import fmpq_mat

from .arrays import Array, exact, from_flint, is_exact, to_flint
from .errors import InputError, Undefined

Solver = Callable[[Array, bool], Array]  # (b, transposed) ↦ x

ELIMINATED_STATES = 150  # Up to here elimination is quicker than any iteration.
ROUNDING = 1e-15
MAX_EXACT_UNKNOWNS = 3_000  # Of states that can all reach each other. Beyond it FLINT needs gigabytes.


def linear_solve(matrix: Any, rhs: Any) -> Array:
    """x with matrix @ x = rhs, exactly if either is exact. `rhs` is [..., N] or [..., N, K].

    >>> linear_solve(np.eye(2) - 0.5 * exact([[0, 1], [1, 0]]), [1, 0])
    array([4/3, 2/3], dtype=object)
    """
    a, b = np.asarray(matrix), np.asarray(rhs)
    if b.ndim < a.ndim:
        return linear_solve(a, b[..., None])[..., 0]
    try:
        if not (is_exact(a) or is_exact(b)):
            return np.linalg.solve(a, b)
        if a.ndim > 2:
            return np.stack([linear_solve(*system) for system in zip(a, b, strict=True)])
        a_flint, b_flint = (fmpq_mat(to_flint(exact(x)).tolist()) for x in (a, b))
        return from_flint(np.array(a_flint.solve(b_flint).tolist(), object))
    except (ZeroDivisionError, np.linalg.LinAlgError) as error:
        raise Undefined(f"the linear system has no single solution: {error}") from None


def flint_matrix(shape: tuple[int, int], rows: Array, columns: Array, values: Array) -> fmpq_mat:
    """The matrix that sums `values` at (row, column)."""
    matrix = fmpq_mat(*shape)
    for place, value in zip(zip(rows.tolist(), columns.tolist()), values.tolist()):
        matrix[place] += value
    return matrix


def flint_column(values: Array) -> fmpq_mat:
    return fmpq_mat(len(values), 1, values.tolist())


def _solve_block(rows: Array, columns: Array, weights: Array, b: Array) -> list[Any]:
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


def _blocks(size: int, source: Array, target: Array) -> list[list[int]]:
    from graphlib import TopologicalSorter

    from scipy.sparse import coo_array
    from scipy.sparse.csgraph import connected_components

    graph = coo_array((np.ones(len(source)), (source, target)), shape=(size, size))
    count, label = connected_components(graph, connection="strong")
    members: list[list[int]] = [[] for _ in range(count)]
    for state, block in enumerate(label.tolist()):
        members[block].append(state)
    if (largest := max(map(len, members))) > MAX_EXACT_UNKNOWNS:
        raise InputError(
            f"{largest:,} states can all reach each other, and exact arithmetic is limited to "
            f"{MAX_EXACT_UNKNOWNS:,} such states. Use floats."
        )
    order: TopologicalSorter[int] = TopologicalSorter(dict.fromkeys(range(count), ()))
    crossing = label[source] != label[target]
    for block, needed in zip(label[source[crossing]].tolist(), label[target[crossing]].tolist()):
        order.add(block, needed)
    return [members[block] for block in order.static_order()]


def float_chain_solver(chain: Any, gamma: float) -> Solver:
    """Solves (I − γ·chain) x = b for a dense or scipy.sparse `chain` whose rows sum to at most 1."""

    def solve(b: Array, transposed: bool) -> Array:
        m = chain.T if transposed else chain
        x = _iterate(m, gamma, b) if len(b) > ELIMINATED_STATES else None
        return _eliminate(gamma * m, b) if x is None else x

    return solve


def _iterate(chain: Any, gamma: float, b: Array) -> Array | None:
    """A chain that mixes quickly needs only a few products. None if this one does not.

    It repeats x ← b + γMx, and now and then adds the multiple of the slowest mode that cancels the mean residual.
    The answer is kept only if each equation holds to rounding, which is all that elimination promises.
    """
    mode = chain @ (chain @ np.ones(len(b)))
    onward = gamma * (chain @ mode)
    if not (leak := (mode - onward).sum()) > 0:
        return None
    steps = 1 if isinstance(chain, np.ndarray) else 8  # Between checks, which cost as much as a sparse product.
    x, sizes = np.zeros(len(b)), [np.inf] * 4
    residual = b
    while (size := float(abs(residual).max())) < 0.92 ** (4 * steps) * sizes[-4]:
        sizes.append(size)
        x = x + residual + residual.sum() / leak * onward
        for _ in range(steps - 1):
            x = b + gamma * (chain @ x)
        residual = b + gamma * (chain @ x) - x
        if abs(residual).max() <= 2 * ROUNDING * abs(x).max():
            slack = ROUNDING * (abs(b) + abs(x))
            if (abs(residual) <= slack).all() or (abs(residual) <= slack + ROUNDING * (chain @ abs(x))).all():
                return x
    return None


def _eliminate(chain: Any, b: Array) -> Array:
    """Elimination with no row exchanges, which keeps tiny values accurate beside large ones."""
    if isinstance(chain, np.ndarray):
        from scipy.linalg.lapack import dgetrf, dgetrs

        # The transpose is dominant by columns, so LAPACK's pivoting leaves it alone.
        lu, pivots, _ = dgetrf((np.eye(len(b)) - chain).T, overwrite_a=True)
        return dgetrs(lu, pivots, b, trans=1)[0]
    from scipy.sparse import eye_array
    from scipy.sparse.linalg import splu

    matrix = (eye_array(len(b)) - chain).tocsc()
    return splu(matrix, permc_spec="MMD_AT_PLUS_A", diag_pivot_thresh=0, options={"SymmetricMode": True}).solve(b)
