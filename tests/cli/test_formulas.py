from xml.etree import ElementTree

import pytest

from mdpcheck.cli.formulas import to_latex, to_mathml, to_text
from mdpcheck.proofs import (
    FALSE_STATEMENTS,
    THEOREMS,
    And,
    Implies,
    Not,
    absolute,
    between,
    eq,
    functions,
    le,
    over,
    power,
    reals,
)
from mdpcheck.proofs.vocabulary import SA, A, L, Q, S, V, a, d, s, t, γ, π

x, y = reals("x y")
STATEMENTS = [lazy.goal for lazy in THEOREMS.values()] + list(FALSE_STATEMENTS.values())
FORMULAS = {formula for given in STATEMENTS for formula in (*given.hypotheses.values(), given.conclusion)}
CHILDREN = {
    "msub": 2,
    "msup": 2,
    "msubsup": 3,
    "munder": 2,
    "mover": 2,
    "mfrac": 2,
    "mi": 0,
    "mn": 0,
    "mo": 0,
    "mspace": 0,
}


@pytest.mark.parametrize(
    ("term", "text"),
    [
        (S.sum(d(s) * Q(s, a)), "Σ_{s<n} d(s)·Q(s,a)"),
        (over(t, L + 1).sum(power(γ, t + 1) * V(L - t)), "Σ_{t≤L} γ^(t+1)·V(L−t)"),
        (S.sum(V(s) - 1) - 2 * x, "Σ_{s<n} (V(s) − 1) − 2·x"),
        (S.sum(V(s)) * A.max(Q(s, a)) * (1 - γ), "(1 − γ)·(max_{a<m} Q(s,a))·Σ_{s<n} V(s)"),
        (S.sum(V(s)) ** 2 + power(-x, t), "(−x)^t + (Σ_{s<n} V(s))^2"),
        (-x * (x + y) / 2, "−1/2·x·(x + y)"),
        (SA.all(between(0, π(s, a), 1)), "∀s<n, a<m: 0 ≤ π(s,a) ≤ 1"),
        (
            Implies(S.all(le(0, V(s))), Not(And(eq(x, 0), le(absolute(y), 1)))),
            "(∀s<n: 0 ≤ V(s)) ⇒ (¬(x = 0 ∧ |y| ≤ 1))",
        ),
    ],
)
def test_text(term, text):
    assert to_text(term) == text


def test_latex():
    (value,) = functions("V^π2")
    assert to_latex(le(S.sum(value(s)), γ / 2)) == r"\sum_{s < n} V^{{\pi}_{2}}(s) \le \frac{1}{2}\,{\gamma}"


def test_every_statement_prints_in_each_notation():
    assert len({to_text(formula) for formula in FORMULAS}) == len(FORMULAS)
    for formula in FORMULAS:
        latex = to_latex(formula)
        assert latex.isascii()
        assert (latex.count("{"), latex.count(r"\left")) == (latex.count("}"), latex.count(r"\right"))
        for element in ElementTree.fromstring(to_mathml(formula)).iter():
            assert element.tag in ("math", "mrow") or len(element) == CHILDREN[element.tag]


def test_names_stay_text():
    (hostile,) = reals("<script>&%_")
    assert "".join(ElementTree.fromstring(to_mathml(hostile)).itertext()) == "<script>&%_"
    assert to_latex(hostile) == r"\mathrm{<script>\&\%\_}"
