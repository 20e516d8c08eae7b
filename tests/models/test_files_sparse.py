"""Sparse matrices, object arrays and QuantEcon's pairs."""

import tracemalloc
from fractions import Fraction
from types import SimpleNamespace

import numpy as np
import pytest
from scipy import sparse

from mdpcheck.models import MDP, InputError, approximate, load, solve

# The forest of pymdptoolbox's defaults, as [action, state, successor].
P = np.array([[[0.1, 0.9, 0], [0.1, 0, 0.9], [0.1, 0, 0.9]], [[1, 0, 0]] * 3])
R = np.array([[0.0, 0], [0, 1], [4, 2]])
BY_SUCCESSOR = np.repeat(R.T[..., None], 3, -1)
FOREST = [Fraction("26.244"), Fraction("29.484"), Fraction("33.484")]

# Puterman, Markov Decision Processes, Section 3.1: at γ = 0.95 the values are −60/7 and −20.
PAIRS = {"R": [-1, 5, 10], "Q": [[0, 1], [0.5, 0.5], [0, 1]], "s_indices": [1, 0, 0], "a_indices": [0, 0, 1]}
PUTERMAN = [Fraction(-60, 7), -20]


def objects(matrices):
    array = np.empty(len(matrices), object)
    array[:] = list(matrices)
    return array


def assert_values(source, expected, **options):
    assert solve(load(source, exact=True, **options)).v.tolist() == expected
    assert solve(load(source, **options)).v == pytest.approx(list(map(float, expected)), rel=1e-12)


@pytest.mark.parametrize("kind", ["matrix", "array"])
@pytest.mark.parametrize("form", ["csr", "csc", "coo", "lil", "dok", "dia", "bsr"])
def test_every_sparse_format(form, kind):
    make = getattr(sparse, f"{form}_{kind}")
    assert_values((list(map(make, P)), list(map(make, BY_SUCCESSOR))), FOREST, gamma=0.9)
    assert_values((objects(list(map(make, P))), make(R)), FOREST, gamma=0.9)


FORMS = {
    "object array of dense matrices": (objects(P), objects(BY_SUCCESSOR)),
    "dense and sparse together": ([P[0].astype(np.float32), sparse.csr_array(P[1].astype(int))], R),
    "sparse P, dense rewards by successor": (tuple(map(sparse.csr_array, P)), BY_SUCCESSOR),
    "dense P, sparse rewards": (P.swapaxes(0, 1), list(map(sparse.csr_array, BY_SUCCESSOR))),
    "one sparse array with three axes": (sparse.coo_array(P), R),
}


@pytest.mark.parametrize("form", FORMS)
def test_the_forest_in_each_form(form):
    assert_values(FORMS[form], FOREST, gamma=0.9)


@pytest.mark.parametrize("hold", [objects, lambda x: list(map(sparse.csr_array, x))])
def test_a_matrix_for_each_action_needs_no_layout(hold):
    assert_values((hold(np.array([np.eye(2), [[1, 0], [1, 0]]])), [0, 1]), [0, 2], gamma=0.5)


def test_repeated_entries_add_up_and_the_matrix_is_left_alone():
    twice = sparse.coo_array(([0.5, 0.5], ([0, 0], [0, 0])))
    mdp = load(([twice], [twice]), gamma=0)
    assert twice.nnz == 2
    twice.data[:] = 0
    assert solve(mdp).objective == 1


@pytest.mark.parametrize(
    ("scale", "ends"),
    [(1, [[0.5, 0], [1, 0], [0, 0.25]]), (0.5, np.full((3, 2), 0.5)), ([[[1]], [[0]]], [[0.5, 1]] * 3), (1, P / 2)],
    ids=["a share", "what is lacking", "both", "by successor"],
)
@pytest.mark.parametrize("exact", [False, True])
def test_endings_mean_the_same_in_sparse_and_dense_arrays(scale, ends, exact):
    rows = P * scale
    dense = MDP(rows.swapaxes(0, 1), R, 1, ends=ends.swapaxes(0, 1) if np.ndim(ends) == 3 else ends)
    mdp = load({"P": list(map(sparse.csr_array, rows)), "R": R, "ends": ends}, gamma=1, exact=exact)
    for part in ("transitions", "ends", "rewards"):
        assert approximate(getattr(mdp, part)) == pytest.approx(getattr(dense, part))


def ring(n):
    step = sparse.csr_array((np.ones(n), (np.arange(n), (np.arange(n) + 1) % n)))
    return [step, sparse.eye_array(n)], [step, sparse.csr_array((n, n))]


def test_a_ring_of_20000_states():
    assert solve(load(ring(20_000), gamma=0.9)).objective == pytest.approx(10)


@pytest.mark.parametrize("exact", [False, True])
def test_memory_follows_the_nonzeros(exact):
    source = ring(5000)
    tracemalloc.start()
    try:
        load(source, gamma=0.9, exact=exact)
        assert tracemalloc.get_traced_memory()[1] < 1000 * 10_000
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize("hold", [np.array, sparse.csr_matrix, sparse.lil_array])
def test_pairs_in_each_form(hold):
    given = PAIRS | {"Q": hold(PAIRS["Q"])}
    rewards, rows, states, actions = given.values()
    assert_values(given, PUTERMAN, gamma=0.95)
    assert_values((rewards, rows, states, actions), PUTERMAN, gamma=0.95)
    assert_values((rewards, rows, 0.95, states, actions), PUTERMAN)
    assert_values(SimpleNamespace(**given, beta=0.95), PUTERMAN)
    assert load(given, gamma=0).available.tolist() == [[True, True], [True, False]]


def test_pairs_in_an_archive(tmp_path):
    np.savez(tmp_path / "m.npz", **PAIRS, beta=0.95)
    assert_values(tmp_path / "m.npz", PUTERMAN)


def test_quantecons_product_form_needs_no_layout():
    rewards, rows = [[5, 10], [-1, -np.inf]], [[[0.5, 0.5], [0, 1]], [[0, 1], [0.5, 0.5]]]
    assert_values((rewards, rows, 0.95), PUTERMAN)
    assert_values(SimpleNamespace(R=rewards, Q=rows, beta=0.95, s_indices=None, a_indices=None), PUTERMAN)


@pytest.mark.parametrize("exact", [False, True])
@pytest.mark.parametrize(
    ("source", "message"),
    [
        (PAIRS | {"a_indices": [0, 1, 1]}, "the pair of state 0 and action 1 is listed more than once"),
        (PAIRS | {"s_indices": [2, 0, 0]}, "s_indices must hold whole numbers from 0 to 1, but entry 0 is 2"),
        (PAIRS | {"a_indices": [0, -1, 1]}, "but entry 1 is -1"),
        (PAIRS | {"a_indices": [0, 0.5, 1]}, "but entry 1 is 0.5"),
        (PAIRS | {"a_indices": [0, 0, 15_000_000]}, "over the limit of 20,000,000"),
        (PAIRS | {"s_indices": [0, 0, 0], "a_indices": [0, 1, 2]}, "state '1': it offers no action"),
        (PAIRS | {"R": [1, 2]}, "rewards has shape (2,), but needs one entry for each of the 3 pairs"),
        (PAIRS | {"Q": [[0, 0], [1, 0], [0, 1]]}, "state '1', action '0': the probabilities sum to 0"),
        (PAIRS | {"a_indices": None}, "needs 'a_indices' too"),
        ((sparse.csr_array(PAIRS["Q"]), PAIRS["R"]), "give s_indices and a_indices too"),
        (([sparse.eye_array(2), sparse.eye_array(3)], R), "transitions[1] has shape (3, 3), and transitions[0] has"),
        (([sparse.eye_array(2) * np.nan], [0, 0]), "state '0', action '0': nan is not a probability"),
        (([sparse.eye_array(2) * 1j], [0, 0]), "must hold real numbers"),
        (([sparse.coo_array((10**9, 10**9))], [0]), "1,000,000,000 states are over the limit"),
        ({"P": [sparse.eye_array(2)], "R": [0, 0], "ends": [[0], [2]]}, "state '1', action '0': ends is 2, outside"),
    ],
)
def test_a_fault_is_named_with_its_place(source, message, exact):
    with pytest.raises(InputError) as error:
        load(source, gamma=0.9, exact=exact)
    assert message in str(error.value)


def test_a_file_from_save_npz_is_told_what_to_do(tmp_path):
    sparse.save_npz(tmp_path / "m.npz", sparse.csr_array(P[0]))
    with pytest.raises(InputError, match=r"one matrix from scipy\.sparse\.save_npz.*scipy\.io\.savemat"):
        load(tmp_path / "m.npz", gamma=0.9)
