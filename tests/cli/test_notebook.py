"""What Jupyter gets from `_repr_html_`."""

import html
import math
import re
import subprocess
import sys

import numpy as np

from mdpcheck.checkers import at_most, audit, claim, search, verify
from mdpcheck.cli.findings_text import print_finding
from mdpcheck.models import MDP, evaluate, figure2, from_rows, solve


def shown(result):
    """The words, and the number of diagrams."""
    page = result._repr_html_().partition("</style>")[2]
    return " ".join(html.unescape(re.sub("<[^>]*>", " ", page)).split()), page.count("<svg")


@claim(states=1, actions=2)
def nothing_pays(mdp, policy):
    """No_p policy earns $1 or <b>$2</b>."""
    return at_most(evaluate(mdp, policy).objective, 0)


@claim(states=1, actions=2)
def rewards_are_small(mdp):
    return at_most(mdp.rewards, 2)


def test_an_mdp_and_its_solution():
    words, diagrams = shown(figure2())
    assert "3 states, γ = 1/2, start s0 state action reward next s0 left 4 s1 right 10 s2" in words
    assert diagrams == 1
    assert "exact value s0 11.5 left 23/2 s1 10 left 10" in shown(solve(figure2("3/4")))[0]


def test_exact_values_may_be_beyond_floats():
    assert f"s 1e+309 a {10**309}" in shown(solve(from_rows([("s", "a", "s", 1, 10**308)], "9/10")))[0]


def test_a_batch_shows_its_first():
    batch = MDP(np.ones((2, 3, 1, 1, 1)), np.arange(7.0, 13).reshape(2, 3, 1, 1), 0.5)
    assert (
        "The first of a batch of 2 × 3: 1 state, γ = 0.5, start s0 state action reward next s0 a0 7" in shown(batch)[0]
    )
    assert "optimal actions s0 14 a0" in shown(solve(batch))[0]


def test_a_large_mdp_says_what_is_left_out():
    ring = from_rows([(f"s{s}", "go", f"s{(s + 1) % 5000}", 1, 1) for s in range(5000)], 0.5)
    words, _ = shown(solve(ring.to_float()))
    assert "nearest the start: 16 of 5,000 states" in words
    assert "values is cut to 1,000 states" in words
    assert "transitions is cut to 1,000 of its 5,000 rows" in words
    words, diagrams = shown(MDP(np.full((100, 1, 100), 0.01), np.zeros((100, 1)), 0.5, np.full(100, 0.01)))
    assert not diagrams
    assert "There is no diagram" in words
    assert "start in one of 100 states" in words
    assert "cut to 10 of its 100 rows" in words


def test_a_search_and_its_witness():
    result = search(nothing_pays)
    sides = f"Here its sides are {result.witness.lhs} > 0."
    assert "nothing_pays refuted No_p policy earns $1 or <b>$2</b>." in shown(result)[0]
    assert "mathjax_ignore" in result._repr_html_()
    for each in (result, result.witness):
        assert sides in shown(each)[0]
        assert shown(each)[1] == 1
    assert "This is not a proof" in shown(search(rewards_are_small, cases=50))[0]


@claim(states=1)
def fails_in_floats(mdp):
    return at_most(math.erf(mdp.gamma), 0)


def test_a_failure_in_floats_is_nowhere_called_a_counterexample(capsys):
    (finding,) = verify(fails_in_floats)
    print_finding(finding)
    for words in capsys.readouterr().out, shown(finding)[0], shown(search(fails_in_floats))[0]:
        assert "The case that fails in floats" in words
        assert "so this is not a refutation" in words
        assert "The counterexample" not in words


def test_findings():
    findings = verify(["tamer.myopic", nothing_pays])
    assert re.search("witnessed .* tamer.myopic .* refuted expected tested", shown(findings)[0])
    assert "its sides are 10 < 23/2" in shown(findings[0])[0]
    assert "href" not in findings._repr_html_() + findings[0]._repr_html_()


def test_an_audit_and_its_witness():
    result = audit("coach")
    assert "coach (λ = 9/10) scenario episode downhill" in shown(result)[0]
    assert f"θ0 {result.expected_update[0]} {result.gradient[0]}" in shown(result.witness)[0]
    assert "On this MDP" in shown(audit("e-coach", mdp="figure2"))[0]


def test_the_styles_touch_nothing_else_in_a_notebook():
    css = re.sub(r"/\*.*?\*/|@media[^{]*\{", "", figure2()._repr_html_().partition("</style>")[0][7:], flags=re.DOTALL)
    selectors = [re.sub(r"\(.*?\)", "", rule).strip() for rule in re.findall(r"([^{}]*)\{", css)]
    assert len(selectors) > 50
    assert [x for x in selectors if "," in x or not x.startswith((".mdpcheck", "body.mdpcheck"))] == []


def test_only_what_is_needed_is_loaded():
    script = """
import sys
from mdpcheck.models import figure2
assert "mdpcheck.cli" not in sys.modules
figure2()._repr_html_()
assert not {"sympy", "z3", "matplotlib", "numba"} & set(sys.modules)
"""
    subprocess.run([sys.executable, "-c", script], check=True)
