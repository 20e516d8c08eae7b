"""Any input ends in a valid model or an InputError. Most inputs are a good one with a few parts changed."""

import io
import json
from contextlib import suppress
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra import numpy as hnp
from scipy.io import savemat
from scipy.sparse import csc_array

from mdpcheck.models import InputError, approximate, load

pytestmark = pytest.mark.filterwarnings("error")
many = settings(max_examples=150)

JSON = (Path(__file__).with_name("data") / "format1.json").read_bytes()
CSV = b"title\nfrom;action;to;probability;reward;done\ns;a;t;0,25;1.250;no\ns;a;s;75%;-1/3;0\nt;b;u;1;;true\n"
ARRAYS = {
    "P": np.full((2, 3, 2), 0.5), "R": np.ones((2, 3)), "gamma": 0.5, "start": [0.5, 0.5], "states": ["x", "y"],
    "actions": [1, 2, 3], "available": np.ones((2, 3), bool), "layout": "SAS",
}  # fmt: skip
PAIRS = {"R": [1, 2, 3], "Q": np.full((3, 2), 0.5), "s_indices": [0, 0, 1], "a_indices": [0, 1, 0], "beta": 0.5}
CELLS = ARRAYS | {"P": [csc_array(np.eye(2))] * 3, "states": np.array(["x", "y"], object), "layout": "ASS"}

words = st.sampled_from(
    [
        "",
        "home",
        "sold",
        "wait",
        "1/0",
        "1e999999999",
        "1e308",
        "-1",
        "0",
        "1",
        "nan",
        "\ud800",
        "a=1",
        "=",
        "1,250",
        "²",
    ]
)
scalars = st.none() | st.booleans() | st.integers() | st.floats() | words | st.text(max_size=4)
values = st.recursive(scalars, lambda x: st.lists(x, max_size=3) | st.dictionaries(words, x, max_size=2), max_leaves=4)
pieces = st.binary(max_size=3) | st.sampled_from([bytes([c]) for c in b'",;.\n\r\0e9-/%{}[]:#'])
dtypes = st.sampled_from(["f8", "f4", "f2", "g", ">f8", "i1", "u8", "?", "c16", "U3", "S2", "M8[s]"])
arrays = hnp.arrays(
    dtypes, st.sampled_from([(), (0,), (1,), (2,), (3,), (2, 3), (3, 2), (2, 3, 2), (2, 2, 2), (1, 0, 1)])
)


@st.composite
def damaged(draw, data):
    for _ in range(draw(st.integers(1, 3))):
        at = draw(st.integers(0, len(data)))
        data = data[:at] + draw(pieces) + data[at + draw(st.integers(0, 4)) :]
    return data


def archive(named):
    np.savez_compressed(buffer := io.BytesIO(), **named)
    return buffer.getvalue()


def matlab(named, compressed=False):
    savemat(buffer := io.BytesIO(), named, do_compression=compressed)
    return b"MATLAB".ljust(116) + buffer.getvalue()[116:]  # Without the date, so that each run is the same.


@st.composite
def overwritten(draw, data):
    """Of the same length, so that the damage gets past the checks on lengths."""
    data = bytearray(data)
    for _ in range(draw(st.integers(1, 3))):
        data[draw(st.integers(128, len(data) - 1))] = draw(st.integers(0, 255))
    return bytes(data)


def check(source, **options):
    for exact in (False, True):
        with suppress(InputError):
            mdp = load(source, exact=exact, **options)
            assert mdp.is_exact == exact
            assert np.allclose(approximate(mdp.transitions.sum(-1) + mdp.ends), mdp.available)
            assert approximate(mdp.start).sum() == pytest.approx(1)
            assert min(mdp.transitions.min(), mdp.start.min(), mdp.gamma, 1 - mdp.gamma) >= 0


@pytest.fixture(scope="module")
def check_file(tmp_path_factory):
    folder = tmp_path_factory.mktemp("fuzz")

    def run(name, data, **options):
        (folder / name).write_bytes(data)
        check(folder / name, **options)

    return run


def test_the_undamaged_samples_load(tmp_path):
    arrays = [("m.npz", archive(ARRAYS)), ("m.npz", archive(PAIRS)), ("m.mat", matlab(CELLS)), ("m.mat", matlab(PAIRS))]
    for name, data in [("m.json", JSON), ("m.csv", CSV), *arrays]:
        (tmp_path / name).write_bytes(data)
        assert load(tmp_path / name, gamma=0).n_states == 2


@many
@given(damaged(JSON) | st.binary())
def test_json_bytes(check_file, data):
    check_file("m.json", data)


@many
@given(st.data())
def test_json_values(check_file, data):
    document = json.loads(JSON)
    part = data.draw(st.sampled_from([document, document["start"], *document["transitions"][2:4]]))
    part[data.draw(st.sampled_from([*part, "states"]) | words)] = data.draw(values)
    check_file("m.json", json.dumps(document).encode())
    check(document)


@many
@given(damaged(CSV) | st.binary())
def test_csv_bytes(check_file, data):
    check_file("m.csv", data, gamma=0.5)


@many
@given(damaged(archive(ARRAYS)))
def test_npz_bytes(check_file, data):
    check_file("m.npz", data)


@many
@given(st.dictionaries(st.sampled_from([*ARRAYS, "ends"]), arrays, min_size=1, max_size=2))
def test_npz_arrays(check_file, changes):
    check_file("m.npz", archive(ARRAYS | changes))


@many
@given(st.dictionaries(st.sampled_from([*PAIRS, "ends", "available"]), arrays, min_size=1, max_size=2))
def test_pairs(changes):
    check(PAIRS | changes)


@many
@given(overwritten(matlab(CELLS)) | overwritten(matlab(PAIRS)) | damaged(matlab(ARRAYS, compressed=True)))
def test_mat_bytes(check_file, data):
    check_file("m.mat", data)


@many
@given(st.sampled_from([*ARRAYS, "ends"]), arrays.filter(lambda x: x.dtype.kind in "biufcU"))
def test_mat_arrays(check_file, key, value):
    check_file("m.mat", matlab(CELLS | {key: value}))


@many
@given(st.sampled_from([*ARRAYS, "ends"]), values)
def test_python_arrays(key, value):
    check(ARRAYS | {key: value})


@many
@given(values | st.lists(st.tuples(st.just(1) | scalars, st.just(0) | scalars, scalars, scalars), max_size=2))
def test_gymnasium_tables(outcomes):
    check({0: {0: outcomes}}, gamma=0.5)


@many
@given(st.sampled_from(["desc", "map_name", "success_rate", "reward_schedule", "is_slippery", ""]), st.data())
def test_gymnasium_names(key, data):
    check(f"gym:FrozenLake-v1,{key}={data.draw(words | st.text('SFG[],01./-', max_size=8))}", gamma=0.5)


@many
@given(st.just("figure2") | words, st.none() | scalars, values)
def test_arguments(source, gamma, start):
    check(source, gamma=gamma, start=start)
