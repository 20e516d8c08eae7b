"""Each rule, each of its side conditions, and each way to get round the kernel."""

import copy
import dataclasses
import pickle
from types import SimpleNamespace

import pytest
import sympy

from mdpcheck.proofs import IllFormed, NotProved, ProofError, Statement, Theorem, Undecided, solving
from mdpcheck.proofs import smt as translation
from mdpcheck.proofs.kernel import (
    assume,
    conclude,
    cut,
    discharge,
    generalise,
    induction,
    instantiate,
    label,
    smt,
    specialise,
    unfold,
)
from mdpcheck.proofs.notation import functions, integers, larger, over, power, reals
from mdpcheck.proofs.terms import Abstraction, And, ForAll, Iff, Implies, eq, le, lt, within

i, j, k, n = integers("i j k n")
x, y = reals("x y")
f, g = functions("f g")
(whole,) = functions("whole", integer=True)
A, B, C = le(0, x), le(0, y), le(x, y)
HALF = sympy.Rational(1, 2)


def sequent(theorem):
    return set(theorem.hypotheses), theorem.conclusion


def test_assume_discharge_and_cut():
    both = smt(And(A, B), assume(A), assume(B))
    assert sequent(assume(A)) == ({A}, A)
    assert sequent(both) == ({A, B}, And(A, B))
    assert sequent(discharge(both, A)) == ({B}, Implies(A, And(A, B)))
    assert sequent(discharge(both, C)) == ({A, B}, Implies(C, And(A, B)))
    assert sequent(cut(both, smt(B, assume(lt(1, y))))) == ({A, lt(1, y)}, And(A, B))
    assert sequent(cut(both, assume(C))) == ({A, B, C}, And(A, B))
    assert smt(A, assume(A), assume(A)).hypotheses == (A,)


@pytest.mark.parametrize(
    "rule",
    [assume, smt, lambda term: discharge(assume(A), term), lambda term: Statement({}, term)],
)
def test_a_number_is_not_a_formula(rule):
    with pytest.raises(IllFormed, match="formula is needed"):
        rule(x + 1)


def test_a_statement_checks_and_keeps_its_hypotheses():
    given = {"first": A}
    statement = Statement(given, B)
    given["second"] = C
    assert statement == Statement({"first": A}, B)
    assert hash(statement) == hash(Statement({"first": A}, B))
    with pytest.raises(TypeError):
        statement.hypotheses["second"] = C
    with pytest.raises(dataclasses.FrozenInstanceError):
        statement.conclusion = A
    with pytest.raises(IllFormed, match="formula is needed"):
        Statement({"first": x}, B)


def test_specialise_owes_the_range():
    every, any_ = ForAll(i, le(0, f(i)), n), ForAll(x, le(0, f(x)))
    assert sequent(specialise(assume(every), j + 1)) == ({every, And(le(0, j + 1), lt(j + 1, n))}, le(0, f(j + 1)))
    assert sequent(specialise(assume(any_), j)) == ({any_}, le(0, f(j)))
    assert specialise(assume(any_), y).conclusion == le(0, f(y))


def test_specialise_refuses():
    with pytest.raises(NotProved, match="not a ∀"):
        specialise(assume(A), j)
    for value in (x, HALF, A):
        with pytest.raises(IllFormed, match="cannot replace i"):
            specialise(assume(ForAll(i, B, n)), value)


def test_generalise_takes_only_its_own_range():
    inside = smt(And(lt(0, n), A), assume(within(i, n)), assume(A))
    assert sequent(generalise(inside, i, n)) == ({A}, ForAll(i, And(lt(0, n), A), n))
    assert sequent(generalise(assume(A), y)) == ({A}, ForAll(y, A))
    for limit in ((), (n + 1,)):
        with pytest.raises(NotProved, match="i is not arbitrary"):
            generalise(inside, i, *limit)


def test_generalise_refuses():
    with pytest.raises(NotProved, match="x is not arbitrary"):
        generalise(assume(A), x)
    with pytest.raises(NotProved, match="i is not arbitrary"):  # Else 0 ≤ i < i ⊢ false gives ∀i<i false.
        generalise(smt(lt(1, 0), assume(within(i, i))), i, i)
    for index, *limit in ((f(i),), (i + 1, n), (y, n), (i, y), (i, n, n)):
        with pytest.raises(IllFormed):
            generalise(assume(A), index, *limit)


def test_instantiate_is_simultaneous_and_reaches_the_hypotheses():
    swapped = instantiate(assume(le(x, f(y))), {x: y, y: x, f: Abstraction((x,), g(x) + y)})
    assert sequent(swapped) == ({le(y, g(x) + y)}, le(y, g(x) + y))


@pytest.mark.parametrize(
    ("values", "message"),
    [
        ({i: x}, "cannot replace i"),
        ({x: A}, "cannot replace x"),
        ({whole: Abstraction((j,), HALF)}, "cannot replace whole"),
        ({f: Abstraction((j,), j)}, "cannot replace j"),
        ({f: Abstraction((x, y), x)}, "1 arguments, its replacement 2"),
        ({f: x}, "a function an abstraction"),
        ({f: Abstraction((x + 1,), x)}, "a function an abstraction"),
        ({f(x): y}, "a symbol takes a term"),
        ({y: Abstraction((y,), y)}, "not in the kernel's language"),
        ({y: sympy.Float(0.5)}, "not in the kernel's language"),
        ({f: Abstraction((sympy.Symbol("p", positive=True),), x)}, "state its sign"),
    ],
)
def test_instantiate_checks_sorts(values, message):
    with pytest.raises(IllFormed, match=message):
        instantiate(assume(le(f(x), whole(i))), values)


def test_smt_proves_only_what_follows():
    assert smt(le(0, x * y), assume(A), assume(B)).conclusion == le(0, x * y)
    with pytest.raises(NotProved, match="does not follow"):
        smt(le(0, x * y), assume(A))


def test_goals_that_differ_only_in_their_names_are_solved_once(monkeypatch):
    asked, answer = [], solving.answer
    monkeypatch.setattr(solving, "answer", lambda *given, **named: asked.append(given) or answer(*given, **named))
    for name in x, y:
        smt(le(0, name**2 + 1729))
    with pytest.raises(NotProved):
        smt(le(0, x * y + 1729))
    assert len(asked) == 2


def test_a_solver_that_gives_up_is_undecided(monkeypatch):
    monkeypatch.setattr(translation, "RESOURCE_LIMIT", 1)
    with pytest.raises(Undecided, match="gave up") as raised:
        smt(le(0, x * y), assume(A), assume(B))
    assert raised.value.query == translation.obligation([A, B], le(0, x * y))
    assert all(issubclass(error, ProofError) for error in (Undecided, NotProved, IllFormed))
    assert not issubclass(Undecided, NotProved)


GROWS, CLAIM = ForAll(i, le(f(i), f(i + 1))), le(0, f(k))


def step_from(*hypotheses):
    return smt(le(0, f(k + 1)), specialise(assume(GROWS), k), *map(assume, hypotheses))


def test_induction_holds_from_zero_on():
    base = assume(le(0, f(0)))
    proved = induction(CLAIM, k, base, step_from(CLAIM, le(0, k)))
    assert sequent(proved) == ({le(0, f(0)), GROWS, le(0, k)}, CLAIM)


def test_induction_refuses():
    base, step = assume(le(0, f(0))), step_from(CLAIM)
    with pytest.raises(NotProved, match=r"needed 0 <= f\(0\)"):
        induction(CLAIM, k, assume(le(0, f(1))), step)
    with pytest.raises(NotProved, match=r"needed 0 <= f\(k \+ 1\)"):
        induction(CLAIM, k, base, smt(le(0, f(k + 2)), assume(lt(1, 0))))
    for extra in (le(1, k), le(0, f(k + 1))):
        with pytest.raises(NotProved, match="k is not arbitrary"):
            induction(CLAIM, k, base, step_from(CLAIM, extra))
    for index in (x, whole(k)):
        with pytest.raises(IllFormed, match="integer symbol"):
            induction(CLAIM, index, base, step)


def recursion(first, start, longer):
    return set(), And(Implies(le(n, first), start), Implies(lt(first, n), longer))


def test_unfold():
    now, before, last = over(i, n), over(i, n - 1), f(n - 1)
    total, top, least, every = now.sum(f(i)), now.max(f(i)), now.min(f(i)), now.all(le(0, f(i)))
    assert sequent(unfold(total)) == recursion(0, eq(total, 0), eq(total, before.sum(f(i)) + last))
    assert sequent(unfold(top)) == recursion(1, eq(top, f(0)), eq(top, larger(before.max(f(i)), last)))
    assert sequent(unfold(least)) == recursion(1, eq(least, f(0)), eq(-least, larger(-before.min(f(i)), -last)))
    assert sequent(unfold(every)) == recursion(0, every, Iff(every, And(before.all(le(0, f(i))), le(0, last))))
    assert sequent(unfold(power(x, n))) == recursion(0, eq(power(x, n), 1), eq(power(x, n), x * power(x, n - 1)))


def test_unfold_refuses():
    for term in (f(i, j, k), ForAll(x, A)):
        with pytest.raises(NotProved, match="no recursion"):
            unfold(term)
    with pytest.raises(IllFormed, match="not in the kernel's language"):
        unfold(sympy.Sum(f(i), (i, 0, n)))


def test_conclude_returns_the_statement_with_its_names():
    statement = Statement({"x": A, "again": A, "unused": C, "y": B}, le(0, x + y))
    theorem = conclude(smt(le(-x, y), assume(B), assume(A)), statement, "sum")
    assert theorem.statement == statement
    assert repr(theorem) == "<Theorem sum>"
    assert repr(assume(A)) == "<Theorem 0 <= x>"
    assert assume(A).statement == Statement({"1": A}, A)


def test_conclude_refuses():
    with pytest.raises(NotProved, match="needed 0 <= y"):
        conclude(assume(A), Statement({"x": A}, B), "wrong")
    with pytest.raises(NotProved, match="rests on 0 <= x"):
        conclude(assume(A), Statement({"y": B}, A), "circular")


def test_a_theorem_tells_its_steps_lemmas_and_obligations():
    inner = label(smt(le(-1, x), assume(A)), "inner")
    lemma = conclude(inner, Statement({"x": A}, le(-1, x)), "lemma")
    first = label(smt(le(-2, x), lemma), "first")
    second = label(smt(le(-3, x), first), "second")
    theorem = conclude(smt(le(-4, x), second, first), Statement({"x": A}, le(-4, x)), "theorem")
    assert sequent(first) == ({A}, le(-2, x))
    assert theorem.steps == (("first", le(-2, x)), ("second", le(-3, x)))
    assert (theorem.lemmas, lemma.lemmas) == (("lemma",), ())
    assert len(theorem.obligations) == 4
    assert theorem.solver_facts == ((lemma,), (first,), (second, first))
    assert theorem.obligations[0] == translation.obligation([A], le(-1, x))


def test_every_rule_keeps_the_obligations_of_its_premises():
    def shown(formula):
        return smt(formula, assume(lt(1, 0)))

    one, two, every = shown(le(0, f(0))), shown(le(0, f(k + 1))), shown(GROWS)
    derived = [cut(one, two), induction(CLAIM, k, one, two)]
    assert [set(theorem.obligations) for theorem in derived] == [{*one.obligations, *two.obligations}] * 2
    for theorem in (specialise(every, k), generalise(every, x), instantiate(every, {}), discharge(every, A)):
        assert theorem.obligations == every.obligations


def test_a_long_derivation_can_be_read():
    theorem = assume(A)
    for number in range(3000):
        theorem = label(theorem, str(number))
    assert len(theorem.steps) == 3000


@pytest.mark.parametrize(
    ("forge", "message"),
    [
        (lambda real: Theorem(), "only the kernel's rules"),
        (lambda real: type(real)((), lt(1, 0)), "only the kernel's rules"),
        (lambda real: dataclasses.replace(real, conclusion=lt(1, 0)), "dataclass"),
        (copy.copy, "cannot be copied"),
        (copy.deepcopy, "cannot be copied"),
        (pickle.dumps, "cannot be copied"),
        (lambda real: type("Admitted", (Theorem,), {}), "cannot be subclassed"),
        (lambda real: object.__new__(Theorem).conclusion, "not a theorem that the kernel made"),
        (lambda real: smt(A, object.__new__(Theorem)), "not a theorem that the kernel made"),
        (lambda real: smt(A, SimpleNamespace(hypotheses=(), conclusion=A)), "not a theorem that the kernel made"),
        (lambda real: smt(A, impostor(real)), "not a theorem that the kernel made"),
    ],
)
def test_a_theorem_cannot_be_forged(forge, message):
    with pytest.raises(TypeError, match=message):
        forge(assume(A))


def impostor(real):
    return type("Impostor", (), {"__hash__": lambda _: hash(real), "__eq__": lambda *_: True})()


@pytest.mark.parametrize("name", ["conclusion", "hypotheses", "statement", "anything"])
def test_a_theorem_cannot_be_changed(name):
    theorem = assume(A)
    with pytest.raises(AttributeError):
        object.__setattr__(theorem, name, ())
    object.__setattr__(theorem.statement, "hypotheses", {})
    assert theorem.statement == Statement({"1": A}, A)
