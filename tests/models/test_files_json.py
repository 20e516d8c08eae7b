import json
from decimal import Decimal
from fractions import Fraction
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from mdpcheck.models import (
    MDP,
    InputError,
    Undefined,
    from_rows,
    load,
    mdp_from_json,
    mdp_to_json,
    save,
    solve,
    to_rows,
)
from mdpcheck.models.files import load_with_notes, parse_number, read_json
from mdpcheck.models.files.reading import MAX_ROWS, MAX_TEXT_BYTES

FORMAT_1 = Path(__file__).with_name("data") / "format1.json"


def row(state="s", action="a", to="end", **more):
    return {"from": state, "action": action, "to": to, **more}


def document(*rows, **more):
    return {"gamma": "1/2", "terminal": ["end"], "transitions": list(rows) or [row(reward=1)], **more}


def everything(mdp):
    return mdp.states, mdp.actions, mdp.terminals, mdp.gamma, mdp.start.tolist(), list(to_rows(mdp))


@pytest.fixture
def file(tmp_path):
    def write(content):
        path = tmp_path / "m.json"
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return path

    return write


def test_a_saved_format_1_file_keeps_its_meaning():
    mdp = load(FORMAT_1, exact=True)
    assert (mdp.states, mdp.actions, mdp.terminals) == (("shop", "home"), ("sell", "wait", "burn"), ("sold",))
    assert mdp.outcomes.reward.tolist() == [3, -6, 9, Fraction(1, 10), 0]
    # shop = 2 + (1/2)(2/3) home, and home = shop / 2.
    assert solve(mdp).v.tolist() == [Fraction(12, 5), Fraction(6, 5)]
    assert solve(mdp).objective == Fraction(3, 2)


def test_saving_it_again_gives_the_same_file(tmp_path):
    save(load(FORMAT_1, exact=True), tmp_path / "m.json")
    assert (tmp_path / "m.json").read_text() == FORMAT_1.read_text()


@st.composite
def tables(draw):
    names = st.lists(st.sampled_from(["end", "s", "S", " s", "0", "γ", '"\n', "\x1b", ""]), min_size=2, unique=True)
    terminal, *states = draw(names)
    actions = draw(names)
    rows = []
    for state in states:
        for action in draw(st.sets(st.sampled_from(actions), min_size=1, max_size=2).map(sorted)):
            weights = draw(st.lists(st.integers(1, 9), min_size=1, max_size=3))
            for weight in weights:
                to, reward = draw(st.sampled_from([terminal, *states])), draw(st.fractions(-99, 99))
                rows.append((state, action, to, Fraction(weight, sum(weights)), reward, draw(st.booleans())))
    start = {states[-1]: "1/3", states[0]: "2/3"} if len(states) > 1 else states[0]
    return from_rows(rows, draw(st.fractions(0, 1)), start, terminal=[terminal], actions=actions)


@given(tables(), st.booleans())
def test_a_round_trip_keeps_everything(tmp_path_factory, mdp, exact):
    mdp = mdp if exact else mdp.to_float()
    path = tmp_path_factory.getbasetemp() / "round-trip.json"
    save(mdp, path)
    assert everything(load(path, exact=exact)) == everything(mdp)
    assert everything(mdp_from_json(json.loads(json.dumps(mdp_to_json(mdp))), exact)) == everything(mdp)


def test_a_dense_mdp_round_trips():
    rng = np.random.default_rng(0)
    mdp = MDP(rng.dirichlet(np.ones(3), (3, 2)), rng.normal(size=(3, 2, 3)), 0.9, ends=rng.random((3, 2, 3)) < 0.3)
    again = mdp_from_json(mdp_to_json(mdp), exact=False)
    for name in ("transitions", "rewards", "ends"):
        np.testing.assert_allclose(getattr(again, name), getattr(mdp, name), rtol=0, atol=1e-15)


def test_optional_keys_are_written_only_when_needed():
    assert mdp_to_json(from_rows([("s", "a", "s")], 0)) == {
        "format": 1, "gamma": "0", "start": "s", "transitions": [row(to="s")],
    }  # fmt: skip


def test_json_is_not_saved_under_another_formats_name(tmp_path):
    with pytest.raises(InputError, match="saved as JSON"):
        save(load("figure2"), tmp_path / "m.csv")
    assert not list(tmp_path.iterdir())


def test_decimals_mean_what_they_say(file):
    path = file(json.dumps(document(row(reward="X"), gamma=0.1)).replace('"X"', "0.12345678901234567890123"))
    mdp = load(path, exact=True)
    assert (mdp.gamma, mdp.rewards[0, 0]) == (Fraction(1, 10), Fraction("0.12345678901234567890123"))


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_the_encodings_of_windows_editors(file, encoding):
    assert load(file(json.dumps(document(row("café")), ensure_ascii=False).encode(encoding))).states == ("café",)


def test_numbers_serve_as_names():
    mdp = mdp_from_json(document(row(1, 0, 0), row(0, 0, 2, reward=4), terminal=2, start=0))
    assert (mdp.states, solve(mdp).objective) == (("1", "0"), 4)


def test_the_default_start_is_not_a_terminal_state_named_0():
    assert solve(mdp_from_json(document(row(1, "a", 0, reward=4), terminal=0))).objective == 4


def test_a_terminal_state_may_loop_at_no_pay():
    mdp = mdp_from_json(document(row(reward=3), row("end"), gamma=1))
    assert (mdp.states, solve(mdp).objective) == (("s",), 3)


def test_a_witness_loads_as_its_mdp(file):
    assert solve(load(file(json.dumps({"claim": "c", "mdp": document()})))).objective == 1


def test_a_missing_action_is_not_padded():
    mdp = mdp_from_json(document(row("x", "a", "x", reward=-1), row("y", "a", "x"), row("y", "b", "y"), gamma=0.9))
    assert solve(mdp).v.tolist() == [-10, 0]


@pytest.mark.parametrize(
    ("chances", "first"), [([0.06, 0.94], Fraction(3, 50)), ([0.333333] * 3, Fraction(1, 3)), (["1/3", "2/3"], "1/3")]
)
def test_a_row_near_to_1_is_renormalised(chances, first):
    mdp = mdp_from_json(document(*(row(probability=p, reward=int(i == 0)) for i, p in enumerate(chances))))
    assert solve(mdp).objective == Fraction(first)


def test_a_loop_that_pays_for_ever_is_named():
    with pytest.raises(Undefined, match="state 'loop' lies on a loop"):
        solve(mdp_from_json(document(row(to="loop"), row("loop", to="loop", reward=1), gamma=1)))


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (document(row(), row()), "state 's', action 'a': the probabilities sum to 2, not 1"),
        (document(row(probability=0.9)), "state 's', action 'a': the probabilities sum to 0.9, not 1"),
        (document(row(probability=-1), row(probability=2)), "state 's', action 'a': -1 is not a probability"),
        (document(row(probability=float("nan"))), "transitions[0], state 's', action 'a', probability: 'nan' is not"),
        (document(row(reward=True)), "reward: expected a number, got bool"),
        (document(row(reward=None)), "reward: expected a number, got null"),
        (document(row(), row(rewrad=1)), "transitions[1]: unknown key 'rewrad'. Did you mean 'reward'?"),
        (document(terminals=[]), "unknown key 'terminals'. Did you mean 'terminal'?"),
        (document({"from": "s", "to": "s"}), "transitions[0]: Object missing required field `action`"),
        (document(row(ends="no")), "transitions[0].ends: Expected `bool`, got `str`"),
        (document(row(to="edn")), "state 's', action 'a': unknown successor 'edn'. Did you mean 'end'?"),
        (document(row(), row("S", "b")), "is state 'S' in transitions[1] the same as 's' in transitions[0]?"),
        (document(row(), row("end", reward=1)), "transitions[1]: state 'end' is listed as terminal, but"),
        (document(row(), row("end", to="s")), "transitions[1]: state 'end' is listed as terminal, but"),
        (document(start="t"), "unknown start state 't'"),
        (document(start="end"), "the start state 'end' is terminal"),
        (document(start={"s": 0.5}), "start: the probabilities sum to 0.5, not 1"),
        (document(states=["s", "t"]), "state 't' needs transitions"),
        (document(actions=["b"]), "'a' has transitions, but is not listed under 'actions'"),
        (document(gamma=1.5), "gamma must lie in [0, 1]"),
        (document(format=2, novelty=1), "the file has format 2, and this mdpcheck reads format 1. Upgrade"),
        (document(transitions=[]), "there are no transitions"),
        ([], "an MDP is a JSON object"),
        ('{"gamma": 0.5, "gamma": 0.9}', "the key 'gamma' appears twice"),
        ('{"transitions": [\n1,\n]}', "not valid JSON"),
        ("{\n // why\n}", "line 2, column 2: not valid JSON: JSON has no comments"),
        ("{'gamma': 1}", "straight double quotes"),
        (b'{"start": "caf\xe9"}', "Save the file as UTF-8"),
        (" \n", "the file is empty"),
        ("[" * 33 + "]" * 33, "the nesting is over the limit of 32"),
        pytest.param("[" * 200_000, "the nesting is over the limit of 32", id="deep"),
        *(
            pytest.param(json.dumps(document(row(reward=7))).replace("7", number), message, id=number[:24])
            for number, message in [
                ("1e999999999", "action 'a', reward: '1E+999999999' is out of range"),
                ("1e-999999999", "is out of range"),
                ("1e" + "9" * 30, "is out of range"),
                ("9" * 100_000, "over the limit of 1,000 digits"),
            ]
        ),
    ],
)
def test_a_fault_is_named_with_its_place(file, content, message):
    path = file(content if isinstance(content, str | bytes) else json.dumps(content))
    with pytest.raises(InputError) as error:
        load(path)
    assert str(error.value).startswith(f"{path}: ")
    assert message in str(error.value)


def test_nesting_up_to_the_limit_is_read(file):
    assert str(read_json(file("[" * 32 + "0.10" + "]" * 32))) == "[" * 32 + "Decimal('0.10')" + "]" * 32


def test_size_limits(file):
    with pytest.raises(InputError, match="1,000,001 transitions are over the limit"):
        load(path := file('"from"' * (MAX_ROWS + 1)))
    with path.open("wb") as sparse:
        sparse.truncate(MAX_TEXT_BYTES + 1)
    with pytest.raises(InputError, match="over the limit of 100 MB"):
        load(path)


@pytest.mark.parametrize(
    ("value", "expected"),
    [
        (0.1, "1/10"), (np.float32(0.1), "1/10"), (Decimal("2.50"), "5/2"), (Fraction(-1, 3), "-1/3"),
        ("−.5", "-1/2"), ("5.", "5"), ("+2E-3", "1/500"), ("12.5%", "1/8"), ("0e999999999", "0"), (np.int64(3), "3"),
        (f"{10**400}/{3 * 10**400}", "1/3"), (" 1 / 3 ", "1/3"),
    ],
)  # fmt: skip
def test_numbers(value, expected):
    assert parse_number(value, "x") == Fraction(expected)


@pytest.mark.parametrize(
    ("value", "message"),
    [
        ("1/0", "divides by zero"), ("0,9", "is not a number"), ("1_0", "is not a number"), ("", "is not a number"),
        ("1/2/3", "is not a number"), ("inf", "is not a number"), ("1e309", "is out of range"),
        ("1e300/1e-300", "is out of range"), ("1/1e999999999", "is out of range"), ([1], "expected a number"),
        pytest.param(10**5000, "over the limit", id="long"),
    ],
)  # fmt: skip
def test_not_numbers(value, message):
    with pytest.raises(InputError, match=f"^here: .*{message}"):
        parse_number(value, "here")


@pytest.mark.parametrize("start", ["s0=1/4, s1=0.75", {"s0": "25%", "s1": 0.75, "end": 0}, [0.25, 0.75, 0]])
def test_the_callers_gamma_and_start_replace_the_sources(start):
    mdp = load("figure2", gamma="9/10", start=start, exact=True)
    assert solve(mdp).objective == Fraction(13, 4) + Fraction(30, 4)


def test_defaults_are_noted():
    source = {"transitions": [row(to="s")]}
    with pytest.raises(InputError, match="does not say what γ is"):
        load(source)
    assert load_with_notes(source, gamma=0).start_defaulted
    assert not load_with_notes(source, gamma=0, start="s").start_defaulted


@pytest.mark.parametrize(
    ("source", "options", "message"),
    [
        ("figure3", {}, "Did you mean 'figure2'"),
        ("absent.json", {}, "absent.json: cannot read it: No such file"),
        ("absent.npz", {}, "absent.npz: cannot read it: No such file"),
        ("sheet.xlsx", {}, "CSV UTF-8"),
        (3, {}, "got int"),
        ("a\0.json", {}, "cannot read it"),
        ("figure2", {"start": ["1e999999999", 0, 0]}, "start, state 's0': .* is out of range"),
        ("figure2", {"start": [1, 0]}, "start has 2 probabilities, but there are 3 states"),
        ("figure2", {"gamma": "1e999999999"}, "gamma: .* is out of range"),
        ("figure2", {"start": "end"}, "the start state 'end' is terminal"),
        ("figure2", {"start": "s0=1,s0=1"}, "named twice"),
    ],
)
def test_bad_sources(source, options, message):
    with pytest.raises(InputError, match=message):
        load(source, **options)
