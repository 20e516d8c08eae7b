from fractions import Fraction

import pytest

from mdpcheck.models import InputError, load, solve, to_rows
from mdpcheck.models.files import load_with_notes
from mdpcheck.models.files.reading import MAX_ROWS

HEADER = "from,action,to,probability,reward\n"
BODY = "home,go,café,0.25,1.5\nhome,go,home,0.75,-2\ncafé,stay,café,1,1250.5\ncafé,leave,out,1,20000\n"
CLEAN = HEADER + BODY
SEMICOLONS = CLEAN.replace(",", ";")
EUROPEAN = SEMICOLONS.replace(".", ",")
ROWS = [
    ("home", "go", "café", 0.25, 1.5, False),
    ("home", "go", "home", 0.75, -2, False),
    ("café", "stay", "café", 1, 1250.5, False),
    ("café", "leave", "out", 1, 20000, False),
]


def each_line(change, text=CLEAN):
    return "".join(",".join(change(line.split(","))) + "\n" for line in text.splitlines())


@pytest.fixture
def read(tmp_path):
    def read(content, name="m.csv", gamma="0.9", exact=True, **options):
        (tmp_path / name).write_bytes(content if isinstance(content, bytes) else content.encode())
        return load_with_notes(tmp_path / name, gamma=gamma, exact=exact, **options)

    return read


SAVED = {
    "clean": CLEAN,
    "byte-order mark": CLEAN.encode("utf-8-sig"),
    "Excel's Unicode text": CLEAN.replace(",", "\t").encode("utf-16"),
    "CRLF": CLEAN.replace("\n", "\r\n"),
    "CR": CLEAN.replace("\n", "\r"),
    "semicolons": SEMICOLONS,
    "decimal commas": EUROPEAN,
    "quoted decimal commas": each_line(lambda cells: [f'"{cell.replace(".", ",")}"' for cell in cells]),
    "thousands points": EUROPEAN.replace("1250", "1.250").replace("20000", "20.000"),
    "thousands spaces": EUROPEAN.replace("1250", "1\xa0250").replace("20000", "20\u202f000"),
    "thousands commas": CLEAN.replace("1250.5", '"1,250.5"').replace("20000", '"20,000"'),
    "percent and fractions": CLEAN.replace("0.25", "25%").replace("0.75", "3/4").replace("-2", "−2.0E+00"),
    "title": 'My MDP, version 2,,,\n"a, b; c"\n,,,,\n' + CLEAN,
    "sep line": "sep=;\n" + EUROPEAN,
    "other headings": " State ,ACTION,Next State,Prob.,Reward (EUR)\n" + BODY,
    "letters": "s,a,s',p,r\n" + BODY,
    "column order": each_line(reversed),
    "spaces": CLEAN.replace(",", ", "),
    "empty margins": each_line(lambda cells: ["", *cells, "", ""]) + ",,,,,,,\n\n",
    "extra column": each_line(lambda cells: [*cells, "note"]),
    "comments": HEADER + "# from home\n\n" + BODY,
    "a row commented out": HEADER + "#home,quit,out,1,500\n" + BODY,
    "indented": HEADER + "  \t#home,quit,out,1,500\n" + BODY,
    "all the rows of a state": HEADER + "# attic,quit,out,1,500\n##attic,stay,out,1,5\n" + BODY,
    "other marks": HEADER + "//home,quit,out,1,500\n% home,quit,out,1,500\n" + BODY,
    "comments in quotes": HEADER + '"#home","quit","out",1,500\n"# a, b\nand c",,,,\n' + BODY,
    "a comment with a stray quote": HEADER + '# see,"the notes\n' + BODY + '#,"\n',
    "a comment with many commas": HEADER + "#note, in order, a, b, c, 4, 5\n" + BODY,
    "a comment in the margin": each_line(lambda cells: ["", *cells]) + "#,home,quit,out,1,500\n,#home,a,out,1,5\n",
    "a comment before a number": each_line(reversed) + "#500,1,out,quit,home\n",
    "a comment after a row": CLEAN.replace("-2", "-2  # a guess"),
    "an old header in a comment": "# to,action,from,probability,reward\n#home,quit,out,1,500\n" + CLEAN,
    "an old header below": HEADER + "#" + HEADER + BODY,
    "np.savetxt's header": "# made today\n# " + CLEAN + "# " + HEADER,
    "a note with a # line": HEADER[:-1] + ",why\n" + BODY.replace("1.5\n", '1.5,"see\n# 4"\n'),
    "rows numbered under #": "#," + HEADER + "".join(f"{i},{row}\n" for i, row in enumerate(BODY.splitlines())),
    "header repeated": CLEAN + HEADER,
    "one decomposed accent": CLEAN.replace("é", "e\u0301", 1),
}


@pytest.mark.parametrize("form", SAVED)
def test_a_saved_sheet_reads_like_a_clean_one(read, form):
    assert list(to_rows(read(SAVED[form]).mdp)) == ROWS


@pytest.mark.parametrize("name", ["m.CSV", "m.tsv", "m.txt"])
def test_file_names(read, name):
    assert list(to_rows(read(CLEAN, name).mdp)) == ROWS


def test_what_was_assumed_is_noted(read):
    loaded = read(HEADER.replace("\n", ",why\n") + "b,x,a,,,because\na,x,won,0.5,4,\na,x,lost,0.5,,\n")
    assert (loaded.start_defaulted, loaded.ignored_columns, loaded.blank_cells) == (True, ("why",), 3)
    assert (loaded.mdp.terminals, solve(loaded.mdp).objective) == (("won", "lost"), Fraction(9, 5))


def test_a_commented_row_is_left_out_and_noted(read):
    rows = "#new,scrap,sold,1,500\nnew,run,new,0.75,10\nnew,run,worn,0.25,10\nworn,repair,new,1,-7.5\n"
    loaded = read(HEADER + rows)
    assert (solve(loaded.mdp).objective, loaded.commented_rows) == (Fraction(475, 7), (2,))


@pytest.mark.parametrize(
    ("content", "states"),
    [
        ("from,action,to\n#1,go,#2\n# a note\n#2,go,#1\n", ("#1", "#2")),
        ("from,action,to\na,go,#1\n#1,go,b\n# #1,stop,a\nb,go,a\n", ("a", "#1", "b")),
        ("action,from,to\ngo,#1,#2\ngo,#2,Room #3\n", ("#1", "#2")),
    ],
)
def test_names_may_begin_with_a_mark(read, content, states):
    mdp = read(content).mdp
    assert (mdp.states, mdp.actions) == (states, ("go",))


@pytest.mark.parametrize(("state", "ending"), [("cold", "sold"), ("room", "rooms"), ("hhth", "hth"), ("s112", "s12")])
def test_an_ending_may_resemble_a_state(read, state, ending):
    assert read(f"from,action,to\n{state},go,{ending}\n").mdp.terminals == (ending,)


def test_an_ends_column_confirms_a_name(read):
    assert read("from,action,to,ends\nplaned,go,planned,true\n").mdp.terminals == ("planned",)


def test_repeated_rows_add_up(read):
    mdp = read(HEADER + "s,a,s,1/4,8\ns,a,s,1/4,0\ns,a,t,1/2,0\n", gamma=1).mdp
    assert (mdp.transitions[0, 0, 0], solve(mdp).objective) == (Fraction(1, 2), 4)


def test_gamblers_ruin_ends_at_state_0(read):
    text = HEADER + "".join(f"{s},bet,{t},1/2,{int(t == 4)}\n" for s in (1, 2, 3) for t in (s - 1, s + 1))
    assert solve(read(text, gamma=1).mdp).v.tolist() == [0.25, 0.5, 0.75]


def test_a_done_column_ends_the_episode(read):
    assert solve(read("state,action,next_state,reward,done\ns,a,t,1,FALSE\nt,a,s,10,TRUE\n").mdp).objective == 10


def test_river_swim_in_craams_form(read):
    # Strehl and Littman's RiverSwim. Left always works; right works 3 times in 10, and mid-river slips once in 10.
    rows = [(s, 0, max(s - 1, 0), 1, 5 * (s == 0)) for s in range(6)]
    rows += [(s, 1, s + step, p, 0) for s in range(1, 5) for step, p in [(-1, 0.1), (0, 0.6), (1, 0.3)]]
    rows += [(0, 1, 0, 0.7, 0), (0, 1, 1, 0.3, 0), (5, 1, 4, 0.7, 0), (5, 1, 5, 0.3, 10_000)]
    text = "".join(",".join(map(str, row)) + "\n" for row in reversed(rows))
    mdp = read('"idstatefrom","idaction","idstateto","probability","reward"\n' + text, exact=False).mdp
    assert (mdp.states, mdp.actions) == (tuple("012345"), ("0", "1"))
    assert solve(mdp).objective == pytest.approx(1530.963998, abs=1e-6)


def test_ids_printed_as_floats_are_whole_numbers(read):
    mdp = read("# " + HEADER + "1.0,0.0,2,1,0\n2.000e+00,0.0,1,1,0\n", start=2).mdp
    assert (mdp.states, mdp.actions, mdp.start.tolist()) == (("1", "2"), ("0",), [0, 1])


@pytest.mark.parametrize("names", [("01", "1"), ("1.0", "1.5"), ("a", "A")])
def test_names_that_only_look_alike_stay_apart(read, names):
    assert read("from,action,to\n{0},x,{1}\n{1},x,{0}\n".format(*names)).mdp.states == names


@pytest.mark.parametrize(
    ("separator", "chance", "reward", "expected"),
    [
        (",", "1", "1.250", 1.25), (";", "1,0", "1.250", 1250), (";", "1,0", "1,250", 1.25),
        (";", "1,000", "1,250", 1.25), ("\t", "1.000", "1,250", 1250), (";", "1", "0,250", 0.25),
    ],
)  # fmt: skip
def test_other_cells_settle_the_decimal_mark(read, separator, chance, reward, expected):
    text = HEADER.replace(",", separator) + separator.join(["s", "a", "t", chance, reward])
    assert read(text).mdp.rewards[0, 0] == expected


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (HEADER + 's,a,t,1,"1,250"', "line 2, state 's', action 'a', reward: '1,250' may be thousands or a decimal"),
        ("from;action;to;reward\ns;a;t;1.250", "Write 1250 or 1.2500."),
        (HEADER + "s,a,t,1,2,5", "line 2 has a number beyond the last column"),
        (HEADER + "\ns,a,t,NaN,0", "line 3, state 's', action 'a', probability: 'NaN' is not a number"),
        (HEADER + "s,a,t,03-Jan,0", "'03-Jan' is not a number"),
        (HEADER + "s,a,t,1,1e999999999", "reward: '1e999999999' is out of range"),
        (HEADER + "s,a,t,0.9,0", "state 's', action 'a': the probabilities sum to 0.9, not 1"),
        (HEADER + "s,a,t,1", "line 2 has no 'reward' cell"),
        (CLEAN + "Total,,,3,21250", "line 6 has no 'action' cell"),
        (CLEAN.replace("go,home", "go,Home"), "is state 'Home' on line 3 the same as 'home' on line 2?"),
        (CLEAN.replace("reward", "cost"), "line 1: unknown column 'cost', and no 'reward' column"),
        (HEADER.replace("\n", ",teminated\n") + BODY, "unknown column 'teminated', and no 'ends' column"),
        (HEADER.replace("\n", ",p\n") + BODY, "both 'probability' and 'p' name the 'probability' column"),
        (HEADER.replace("\n", ",why\n") + 's,a,t,1,0,"oops\ns,b,t,1,9,\n', "line 2: a quote is left open"),
        ("from,action,to,done\ns,a,t,perhaps", "ends: 'perhaps' is not true or false"),
        ("from,to,probability\ns,t,1", "line 1: the header has no 'action' column"),
        (HEADER + "#1,go,#2,1,0\n#2,go,end,1,0", "line 2: is it a comment, or a row that begins with '#1'?"),
        (CLEAN + "#attic,go,home,1,0", "line 6: is it a comment, or a row that begins with '#attic'?"),
        (HEADER + "1,go,#1,1,0\n#1,go,end,1,0", "line 3: is it a comment"),
        ("action,from,to\n#1,s,t\ngo,s,t", "line 2: is it a comment"),
        ("id," + HEADER + "#1,s,a,t,1,0\n2,s,b,t,1,0", "line 2: is it a comment"),
        (HEADER + "s,go,#1,1,0\n#1,go,s,one,0", "line 3, state '#1', action 'go', probability: 'one' is not"),
        (CLEAN + "#REF!,go,home,1,0", "line 6: #REF! is a spreadsheet's error"),
        ("from,action,to\ns,a,t\nt,a,s # back", "line 3: is 's # back' a name, or a name and a comment?"),
        ("# to,action,from\n# from,action,to\ns,a,t", "lines 1 and 2 are both headers in comments"),
        ("attic,go,home,1,0\n" + CLEAN, "line 1 is a transition above the header on line 2"),
        (CLEAN.replace("go,home", "go,hmoe"), "line 3: 'hmoe' has no rows. Did you mean 'home'?"),
        ("from,action,to\nbroken,wait,brokn", "'brokn' has no rows. Did you mean 'broken'?"),
        (BODY, "there is no header line"),
        (HEADER, "there are no transitions below the header on line 1"),
        (CLEAN.encode("cp1252"), 'line 2 is not utf-8 text. Save the file as "CSV UTF-8"'),
        pytest.param(HEADER + "s,a,t,1,0\n" * (MAX_ROWS + 1), "1,000,001 lines are over the limit", id="long"),
        pytest.param("," * 1000, "line 1 is over the limit of 1,000 columns", id="wide"),
    ],
)
def test_a_fault_is_named_with_its_place(read, content, message):
    with pytest.raises(InputError, match=r"m\.csv: ") as error:
        read(content)
    assert message in str(error.value)


def test_5000_states_with_4_actions_stay_sparse(tmp_path):
    rows = (f"{s},{a},{min(s + 1000 * a, 5000)},1,-1\n" for s in range(5000) for a in range(4))
    (tmp_path / "m.csv").write_text(HEADER + "".join(rows))
    mdp = load(tmp_path / "m.csv", gamma=0.5)
    assert (mdp.n_states, solve(mdp).objective) == (5000, pytest.approx(-1.5))
    assert "transitions" not in vars(mdp.storage)
