import io
from fractions import Fraction
from zipfile import ZipFile

import numpy as np
import pytest
from scipy.sparse import csr_matrix

from mdpcheck.models import InputError, load, solve

# The forest of pymdptoolbox's defaults, as [action, state, successor]: wait and risk a fire, or cut.
P = np.array([[[0.1, 0.9, 0], [0.1, 0, 0.9], [0.1, 0, 0.9]], [[1, 0, 0]] * 3])
R = np.array([[0.0, 0], [0, 1], [4, 2]])
FOREST = [Fraction("26.244"), Fraction("29.484"), Fraction("33.484")]
BY_SUCCESSOR = np.repeat(R.T[..., None], 3, -1)
SQUARE = np.array([[[1.0, 0], [0, 1]], [[1, 0], [1, 0]]])


@pytest.fixture
def npz(tmp_path):
    def write(*arrays, **named):
        np.savez(tmp_path / "m.npz", *arrays, **named)
        return tmp_path / "m.npz"

    return write


FORMS = {
    "ASS": (P, R),
    "ASS, rewards by successor": (P, BY_SUCCESSOR),
    "ASS, rewards [a, s]": (P, R.T),
    "SAS": (P.swapaxes(0, 1), R),
    "SSA": (P.transpose(1, 2, 0), BY_SUCCESSOR.transpose(1, 2, 0)),
    "float32": (P.astype(np.float32), R.astype(np.float32)),
    "lists": (P.tolist(), R.astype(int).tolist()),
    "text": (P.astype(str), R),
    "sparse matrices": ([csr_matrix(p) for p in P], R),
    "with ends": {"transitions": P, "rewards": R, "ends": np.zeros((3, 2))},
    "float32 with ends": {"transitions": P.astype(np.float32), "rewards": R, "ends": np.zeros((3, 2))},
}


@pytest.mark.parametrize("form", FORMS)
def test_the_forest_in_each_form(form):
    assert solve(load(FORMS[form], gamma=0.9, exact=True)).v.tolist() == FOREST
    assert solve(load(FORMS[form], gamma=0.9)).v == pytest.approx([26.244, 29.484, 33.484], rel=1e-12)


def test_an_archive_carries_gamma_start_and_names(npz):
    path = npz(P=P, R=R, discount=np.float32(0.9), start="old", states=["new", "mid", "old"], actions=["wait", "cut"])
    solution = solve(load(path, exact=True))
    assert (solution.objective, solution.optimal_actions["mid"]) == (FOREST[2], ("wait",))
    assert solve(load(npz(P, R), gamma="0.9", start="1", exact=True)).objective == FOREST[1]
    assert solve(load(npz(P, R, gamma=0.9, start=[0.5, 0, 0.5]), exact=True)).objective == Fraction("29.864")


def test_names_saved_as_bytes(npz):
    names = {"states": [b"new", b"mid", "é".encode()], "actions": [b"wait", b"cut"]}
    mdp = load(npz(P=P, R=R, gamma=0.9, start=b"mid", layout=b"ASS", **names))
    assert (mdp.states, mdp.actions, mdp.start.tolist()) == (("new", "mid", "é"), ("wait", "cut"), [0, 1, 0])


def test_a_discount_just_below_1_stays_below_1(npz):
    assert load(npz(P, R, gamma=1 - 1e-16), exact=True).gamma == 1 - Fraction(1, 10**16)


def test_rewards_for_each_state():
    assert solve(load((P, [1, 2, 3]), gamma=0)).v.tolist() == [1, 2, 3]


@pytest.mark.parametrize("exact", [False, True])
def test_quantecons_minus_infinity_is_an_action_not_offered(npz, exact):
    # Puterman, Markov Decision Processes, Section 3.1: at γ = 0.95 the values are −60/7 and −20.
    path = npz(Q=[[[0.5, 0.5], [0, 1]], [[0, 1], [np.nan, 0]]], R=[[5, 10], [-1, -np.inf]], beta=0.95)
    mdp = load(path, layout="quantecon", exact=exact)
    assert mdp.available.tolist() == [[True, True], [True, False]]
    assert list(map(float, solve(mdp).v)) == pytest.approx([-60 / 7, -20])


def test_a_square_array_needs_its_layout(npz):
    path = npz(SQUARE, [0, 1], gamma=0.5)
    with pytest.raises(InputError, match=r"ambiguous\. Give --layout SAS"):
        load(path)
    assert solve(load(path, layout="SAS")).v == pytest.approx([2 / 3, 4 / 3])
    assert solve(load(path, layout="(a, s, s)")).v == pytest.approx([0, 2])
    assert solve(load(npz(SQUARE, [0, 1], gamma=0.5, layout="ASS"))).v == pytest.approx([0, 2])


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_rounded_thirds_are_thirds(dtype):
    mdp = load((np.full((3, 1, 3), 1 / 3, dtype), np.zeros(3)), gamma=0, exact=True)
    assert set(mdp.transitions.flat) == {Fraction(1, 3)}


@pytest.mark.parametrize("row", [[0.5, Fraction(1, 2)], [Fraction(1, 2), 0.5], [0.5, "1/2"]])
@pytest.mark.parametrize("exact", [False, True])
def test_floats_and_fractions_mix_in_any_order(row, exact):
    mdp = load(([[row], [[1, 0]]], [[1], [2]]), gamma=0.5, exact=exact)
    assert (mdp.is_exact, mdp.transitions[0, 0].tolist()) == (exact, [0.5, 0.5])


def test_endings_follow_the_layout():
    mdp = load({"P": P, "R": R, "ends": np.broadcast_to([True, False, False], P.shape)}, gamma=1)
    assert mdp.ends.tolist() == [[0.1, 1]] * 3


def test_a_sparse_array_becomes_a_table():
    mdp = load((np.eye(40, dtype=bool)[None], np.arange(40)), gamma=0.5)
    assert mdp.storage.is_sparse
    assert solve(mdp).v == pytest.approx(2 * np.arange(40))


def changed(x, index, value):
    x = x.copy()
    x[index] = value
    return x


@pytest.mark.parametrize("exact", [False, True])
@pytest.mark.parametrize(
    ("arrays", "message"),
    [
        ({"P": changed(P, (1, 2), 0), "R": R}, "state '2', action '1': the probabilities sum to 0, not 1"),
        ({"P": changed(P, (1, 2, 1), np.nan), "R": R}, "state '2', action '1': nan is not a probability"),
        ({"P": changed(P, (1, 2), [2, -1, 0]), "R": R}, "state '2', action '1': -1 is not a probability"),
        ({"P": P, "R": changed(R, (2, 1), np.inf)}, "state '2', action '1': the reward is inf"),
        ({"P": P, "R": changed(R, 2, -np.inf)}, "state '2': it offers no action"),
        ({"P": P, "R": R[:2]}, "rewards has shape (2, 2), but these transitions need (3, 2) or (2, 3, 3)"),
        ({"P": R, "R": P}, "transitions has shape (3, 2), which is none of"),
        ({"P": P, "R": R, "layout": "SAS"}, "fits the layout ASS and not SAS"),
        ({"P": P, "R": R, "layout": "AAA"}, "unknown layout 'AAA'"),
        ({"P": P, "R": R, "states": ["x"]}, "states must be a list of 3 names"),
        ({"P": P, "R": R, "strat": 1}, "unknown array 'strat'. Did you mean 'start'?"),
        ({"P": P, "R": R, "T": P}, "'T' is a second array for 'transitions'"),
        ({"P": P, "R": R, "states": [1, 2, 3], "start": 1}, "1 is the name of one state and the index of another"),
        ({"P": P, "R": R, "actions": [b"a", b"\xff"]}, "is not UTF-8 text"),
        ({"P": P}, "there is no 'rewards' array"),
        ({"P": P, "R": R * 1j}, "rewards must hold real numbers"),
        ({"P": P, "R": ["1e999999999"] * 3}, "is out of range"),
        ({"P": P, "R": R.astype(object)}, "array 'R': it holds pickled objects, which are never loaded"),
    ],
)
def test_a_fault_is_named_with_its_place(npz, arrays, message, exact):
    with pytest.raises(InputError, match=r"m\.npz: ") as error:
        load(npz(**arrays), gamma=0.9, exact=exact)
    assert message in str(error.value)


@pytest.mark.parametrize(
    ("shape", "message"),
    [((10**5, 4, 10**5), "over the limit of 125,000,000 entries"), ((5000, 4, 5000), "but holds only 128 bytes")],
)
def test_a_declared_size_is_checked_before_any_array_is_read(npz, monkeypatch, shape, message):
    header = io.BytesIO()
    np.lib.format.write_array_header_1_0(header, {"descr": "<f8", "fortran_order": False, "shape": shape})
    with ZipFile(path := npz(R=R), "a") as archive:
        archive.writestr("P.npy", header.getvalue())
    monkeypatch.setattr(np.lib.format, "read_array", lambda *_, **__: pytest.fail("an array was read"))
    with pytest.raises(InputError, match=message):
        load(path)


def test_a_cut_archive(npz):
    path = npz(P, R)
    path.write_bytes(path.read_bytes()[:300])
    with pytest.raises(InputError, match=r"not a whole \.npz archive"):
        load(path)
