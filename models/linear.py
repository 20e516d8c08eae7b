"""Linear solves, with one back end for each number type."""

from collections.abc import Callable
from typing import Any

import numpy as np
from flint import fmpq_mat

from .arrays import Array, exact, from_flint, is_exact, to_flint
from .errors import InputError, Undefined

Solver = Callable[[Array, bool], Array]  # (b, transposed) ↦ x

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


def exact_chain_solver(size: int, rows: Array, columns: Array, weights: Array) -> Solver:
    """Solves (I − M) x = b, where M sums the `weights` (FLINT rationals) at (row, column).

    Large systems go one strongly connected block at a time, each after those that it leads to.
    """

    def solve(b: Array, transposed: bool) -> Array:
        source, target = (columns, rows) if transposed else (rows, columns)
        entries: list[list[tuple[int, Any]]] = [[] for _ in range(size)]
        for i, j, weight in zip(source.tolist(), target.tolist(), weights.tolist()):
            entries[i].append((j, weight))
        x = to_flint(b)
        for block in _blocks(size, source, target):
            local = {state: k for k, state in enumerate(block)}
            matrix = fmpq_mat(len(block), len(block))
            for k, state in enumerate(block):
                row = {k: 1}
                for j, weight in entries[state]:
                    if j in local:
                        row[local[j]] = row.get(local[j], 0) - weight
                    else:
                        x[state] += weight * x[j]
                for column, value in row.items():
                    matrix[k, column] = value
            x[block] = matrix.solve(fmpq_mat(len(block), 1, x[block].tolist())).entries()
        return from_flint(x)

    return solve


def _blocks(size: int, source: Array, target: Array) -> list[list[int]]:
    if size <= 40:
        return [list(range(size))]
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


def float_chain_solver(chain: Any) -> Solver:
    """Solves (I − chain) x = b for a dense or scipy.sparse `chain` whose rows sum to at most 1."""

    def solve(b: Array, transposed: bool) -> Array:
        m = chain.T if transposed else chain
        x = _iterate(m, b) if len(b) > 100 else None
        return _eliminate(m, b) if x is None else x

    return solve


def _iterate(chain: Any, b: Array) -> Array | None:
    """A chain that mixes quickly needs only a few products. None if this one does not.

    Each step is x ← b + Mx, plus the multiple of the slowest mode that cancels the mean residual.
    The answer is kept only if each equation holds to rounding, which is all that elimination promises.
    """
    mode = np.ones(len(b))
    for _ in range(3):
        mode = chain @ mode
    leak = mode - chain @ mode
    if not leak.sum() > 0:
        return None
    x, previous = np.zeros(len(b)), np.inf
    residual = b
    for _ in range(400):
        step = residual.sum() / leak.sum()
        x = x + residual + step * (mode - leak)
        residual = b + chain @ x - x
        size = float(np.linalg.norm(residual))
        if not size < 0.9 * previous:
            break
        previous = size
    return x if (abs(residual) <= 2e-15 * (abs(b) + abs(x) + chain @ abs(x))).all() else None


def _eliminate(chain: Any, b: Array) -> Array:
    """Elimination with no row exchanges, which keeps tiny values accurate beside large ones."""
    if isinstance(chain, np.ndarray):
        from scipy.linalg import lu_factor, lu_solve

        # The transpose is dominant by columns, so LAPACK's pivoting leaves it alone.
        factors = lu_factor((np.eye(len(b)) - chain).T, overwrite_a=True, check_finite=False)
        return lu_solve(factors, b, trans=1, check_finite=False)
    from scipy.sparse import eye_array
    from scipy.sparse.linalg import splu

    matrix = (eye_array(len(b)) - chain).tocsc()
    return splu(matrix, permc_spec="MMD_AT_PLUS_A", diag_pivot_thresh=0, options={"SymmetricMode": True}).solve(b)
