import struct
from fractions import Fraction

import numpy as np
import pytest
import scipy.io
from scipy.sparse import csc_array

from mdpcheck.models import InputError, load, solve
from mdpcheck.models.files import load_with_notes
from mdpcheck.models.files.arrays import mat_file

# The forest of the MDP toolbox's defaults: a matrix for each action, and R(s, a).
WAIT, CUT = np.array([[0.1, 0.9, 0], [0.1, 0, 0.9], [0.1, 0, 0.9]]), np.array([[1.0, 0, 0]] * 3)
P, R = np.dstack([WAIT, CUT]), np.array([[0.0, 0], [0, 1], [4, 2]])
BY_SUCCESSOR = np.repeat(R[:, None], 3, 1)
FOREST = [Fraction("26.244"), Fraction("29.484"), Fraction("33.484")]


def cell(*items):
    array = np.empty(len(items), object)
    for i, item in enumerate(items):
        array[i] = item
    return array


@pytest.fixture(params=[False, True], ids=["v6", "v7"])
def mat(tmp_path, request):
    def write(**variables):
        scipy.io.savemat(tmp_path / "m.mat", variables, do_compression=request.param)
        return tmp_path / "m.mat"

    return write


FORMS = {
    "arrays": (P, R),
    "rewards by successor": (P, BY_SUCCESSOR),
    "cells": (cell(WAIT, CUT), R),
    "sparse cells": (cell(csc_array(WAIT), csc_array(CUT)), cell(*(csc_array(BY_SUCCESSOR[..., a]) for a in (0, 1)))),
    "a list, as the manual advises": ([csc_array(WAIT), csc_array(CUT)], csc_array(R)),
    "cells beside an array": (cell(WAIT, CUT)[:, None], BY_SUCCESSOR),
    "an array beside cells": (P, cell(BY_SUCCESSOR[..., 0], BY_SUCCESSOR[..., 1])),
    "saved from pymdptoolbox": (np.array([WAIT, CUT]), R),
}


@pytest.mark.parametrize("form", FORMS)
def test_the_forest_in_each_form(mat, form):
    path = mat(P=FORMS[form][0], R=FORMS[form][1], discount=0.9)
    assert solve(load(path, exact=True)).v.tolist() == FOREST
    assert solve(load(path)).v == pytest.approx([26.244, 29.484, 33.484])


@pytest.mark.parametrize("hold", [np.array, csc_array])
@pytest.mark.parametrize("rewards", [[[0.0], [0], [4]], BY_SUCCESSOR[..., 0]])
def test_one_action_has_no_last_axis(mat, hold, rewards):
    assert solve(load(mat(P=hold(WAIT), R=hold(rewards)), gamma=0.9, exact=True)).v.tolist() == FOREST


@pytest.mark.parametrize("as_cells", [False, True])
def test_as_many_actions_as_states(mat, as_cells):
    # To stay pays 1 in the first state, and to swap pays 4 from the second: v₂ = 4 + v₁/2, and v₁ = v₂/2.
    stay, swap = np.eye(2), np.eye(2)[::-1]
    path = mat(
        P=cell(stay, swap) if as_cells else np.dstack([stay, swap]), R=np.dstack([[[1, 0], [0, 0]], [[0, 0], [4, 0]]])
    )
    assert solve(load(path, gamma="1/2", exact=True)).v.tolist() == [Fraction(8, 3), Fraction(16, 3)]


def test_states_count_from_1(mat):
    mdp = load(mat(P=P, R=R, gamma=0.9, start=3.0), exact=True)
    assert (mdp.states, mdp.actions, solve(mdp).objective) == (("1", "2", "3"), ("1", "2"), FOREST[2])


def test_names_and_a_start(mat):
    named = {"P": P, "R": R, "gamma": 0.9, "states": cell("young", "mid", "old"), "actions": ["wait", "cut"]}
    mdp = load(mat(**named, start="mid"), exact=True)
    assert (mdp.actions, solve(mdp).objective) == (("wait", "cut"), FOREST[1])
    assert load(mat(**named, start=[0.5, 0, 0.5])).start.tolist() == [0.5, 0, 0.5]


@pytest.mark.parametrize("first", [0, 1])
def test_pairs_from_python_or_matlab(mat, first):
    indices = {"s_indices": np.array([0.0, 0, 1]) + first, "a_indices": np.array([0.0, 1, 0]) + first}
    mdp = load(mat(R=[5, 10, -1], Q=csc_array([[0.5, 0.5], [0, 1], [0, 1]]), beta=0.95, **indices), exact=True)
    assert (mdp.states[0], solve(mdp).v.tolist()) == (str(first), [Fraction(-60, 7), -20])


def test_the_rest_of_a_workspace_is_reported(mat):
    loaded = load_with_notes(mat(P=P, R=R, p=0.1, T=50, options={"verbose": 1}), gamma=0.9, exact=True)
    assert (loaded.ignored_variables, solve(loaded.mdp).v.tolist()) == (("p", "T", "options"), FOREST)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"strat": 2}, "unknown variable 'strat', and no 'start'"),
        ({"terminal": 3}, "unknown variable 'terminal', and no 'ends'"),
        ({"start": 0}, "there are 3 states, counted from 1"),
        ({"P": {"a": WAIT}}, "variable 'P': it must be real numbers"),
        ({"P": cell(cell(WAIT))}, "variable 'P': it must be real numbers"),
        ({"R": R * 1j}, "variable 'R': it must be real numbers"),
        ({"P": cell(WAIT, CUT, WAIT, CUT).reshape(2, 2)}, "must be one row or one column"),
        ({"P": P * [1, 0.5]}, "state '1', action '2': the probabilities sum to 0.5"),
    ],
)
def test_a_fault_is_named_with_its_place(mat, changes, message):
    with pytest.raises(InputError, match=r"m\.mat: ") as error:
        load(mat(**{"P": P, "R": R} | changes), gamma=0.9)
    assert message in str(error.value)


def numbers(*values):
    return struct.pack(f"={len(values)}i", *values)


@pytest.mark.parametrize(
    ("transitions", "old", "new", "message"),
    [
        (P, numbers(3, 3, 2), numbers(10**5, 10**5, 4), "over the limit of 125,000,000 entries"),
        (cell(WAIT, CUT), numbers(8, 3, 3), numbers(8, 10**5, 10**5), "over the limit of 125,000,000 entries"),
        (cell(WAIT, CUT), numbers(8, 1, 2), numbers(8, 1, 10**9), "over the limit of 1,000,000 entries"),
        (P, numbers(9, 144), numbers(200, 144), "not a whole .mat file"),  # SciPy would crash at this type code.
        (P, b"\0\1IM", b"\0\2IM", "-v7.3"),
        (P, b"\0\1IM", b"text", "not a MATLAB file of version 5 to 7"),
    ],
)
def test_the_structure_is_checked_before_scipy_reads(tmp_path, monkeypatch, transitions, old, new, message):
    scipy.io.savemat(path := tmp_path / "m.mat", {"P": transitions, "R": R})
    path.write_bytes(path.read_bytes().replace(old, new, 1))
    monkeypatch.setattr(scipy.io, "loadmat", lambda *_, **__: pytest.fail("an array was read"))
    with pytest.raises(InputError, match=message):
        load(path, gamma=0.9)


def test_a_sparse_index_out_of_range(tmp_path):
    scipy.io.savemat(path := tmp_path / "m.mat", {"P": csc_array(CUT), "R": [0, 0, 0]})
    path.write_bytes(path.read_bytes().replace(numbers(12, 0, 1, 2), numbers(12, 0, 1, 10**9), 1))
    with pytest.raises(InputError, match=r"not a whole \.mat file"):
        load(path, gamma=0.9)


def test_unpacking_stops_at_the_limit(tmp_path, monkeypatch):
    scipy.io.savemat(tmp_path / "m.mat", {"P": np.eye(100), "R": np.zeros(100)}, do_compression=True)
    monkeypatch.setattr(mat_file, "MAX_ARRAY_BYTES", 10_000)
    with pytest.raises(InputError, match="unpacked, the arrays are over the limit of 10,000 bytes"):
        load(tmp_path / "m.mat", gamma=0.9)


def test_a_cut_file(mat):
    path = mat(P=P, R=R)
    path.write_bytes(path.read_bytes()[:-9])
    with pytest.raises(InputError, match=r"not a whole \.mat file"):
        load(path, gamma=0.9)
