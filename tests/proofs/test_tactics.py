import pytest

from mdpcheck.proofs import (
    IllFormed,
    NotProved,
    Undecided,
    absolute,
    at,
    eq,
    functions,
    integers,
    le,
    over,
    power,
    reals,
    smt,
    termwise,
    theorem,
    unfolding,
)
from mdpcheck.proofs.lemmas.sums import average_at_most

i, k, n = integers("i k n")
(x,) = reals("x")
f, g = functions("f g")
TERMS = over(i, n)
BELOW = {"f is below g": TERMS.all(le(f(i), g(i)))}
SUMS = le(TERMS.sum(f(i)), TERMS.sum(g(i)))


def prove(hypotheses, conclusion, steps=lambda p: None):
    return theorem("trial", hypotheses, conclusion)(steps).prove()


def test_a_proof_runs_once_and_only_when_asked():
    runs = []

    @theorem("lazy", {}, le(x, x + 1), assumed="Nothing.")
    def lazy(p):
        """Plain
        arithmetic."""
        runs.append(p)

    assert (runs, lazy.name, lazy.doc, lazy.assumed) == ([], "lazy", "Plain arithmetic.", "Nothing.")
    assert lazy.prove() is lazy.prove()
    assert len(runs) == 1


def test_sums_are_linear_with_no_help():
    assert "sum.linear" in prove({}, eq(TERMS.sum(x * (f(i) - g(i))), x * TERMS.sum(f(i)) - x * TERMS.sum(g(i)))).lemmas


def test_maxima_compare_term_by_term():
    top = le(TERMS.max(f(i)), TERMS.max(g(i)))
    assert prove(BELOW | {"some": le(1, n)}, top, lambda p: BELOW).conclusion == top
    with pytest.raises(NotProved, match="the hypothesis 0 < n"):
        prove(BELOW, top, lambda p: BELOW)


def test_termwise():
    proved = prove(BELOW, SUMS, lambda p: p.have("sum it", SUMS, "f is below g", termwise=TERMS))
    assert proved.steps == (("sum it", SUMS),)
    with pytest.raises(NotProved, match="trial: the conclusion: the goal does not follow"):
        prove(BELOW, SUMS, lambda p: termwise(TERMS, eq(*SUMS.args), BELOW))


def test_induction_gives_the_geometric_series():
    def series(count):
        return over(i, count).sum(power(x, i))

    def closed(count):
        return eq((1 - x) * series(count), 1 - power(x, count))

    def steps(p):
        step = unfolding(series(k + 1), power(x, k + 1))
        return at(p.induction(k, n, closed(k)).close("series", base=unfolding(series(0), power(x, 0)), step=step), n)

    assert prove({"n is a count": le(0, n)}, closed(n), steps).conclusion == closed(n)
    with pytest.raises(NotProved, match="the hypothesis"):
        prove({}, closed(n), steps)


@pytest.mark.parametrize(
    ("steps", "error", "message"),
    [
        (lambda p: p.have("guess", SUMS, SUMS), NotProved, "trial: guess: the goal does not follow"),
        (lambda p: "f is above g", NotProved, "no hypothesis or earlier step is named 'f is above g'"),
        (lambda p: termwise(TERMS, le(x, TERMS.sum(f(i)))), NotProved, "x is not a multiple of a sum up to n"),
        (lambda p: termwise(TERMS, SUMS.lhs < SUMS.rhs), NotProved, "termwise shows = or ≤"),
        (lambda p: average_at_most(), NotProved, "the hypothesis"),
        (lambda p: average_at_most(v=f), IllFormed, "average.at-most has no symbol v, only"),
        (lambda p: average_at_most(f=x), IllFormed, "f needs a function of 1 argument"),
        (lambda p: average_at_most(f=lambda i, j: x), IllFormed, "f needs a function of 1 argument"),
        (lambda p: average_at_most(c=lambda i: x), IllFormed, "c needs a term"),
        (lambda p: p.have("ratio", le(1 / x, absolute(1 / x))), IllFormed, "ratio: 1/x divides"),
        (lambda p: p.have("folded", x + 1 > x), IllFormed, "folded: True"),
        (lambda p: p.have("not a fact", SUMS, 3), IllFormed, "3 is not a fact"),
    ],
)
def test_a_failure_names_its_step_and_cause(steps, error, message):
    with pytest.raises(error, match=message):
        prove(BELOW, SUMS, steps)


def test_an_undecided_step_keeps_its_query(monkeypatch):
    monkeypatch.setattr(smt, "RESOURCE_LIMIT", 1)
    with pytest.raises(Undecided, match="trial: the conclusion: z3 gave up") as raised:
        prove({}, le(0, x**2))
    assert raised.value.query.endswith("(check-sat)\n")
