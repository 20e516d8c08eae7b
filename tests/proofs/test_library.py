"""Every theorem and lemma checks, has a model, and gives the same obligations in any process."""

import math
import os
import pkgutil
import subprocess
import sys
from fractions import Fraction
from hashlib import sha256
from importlib import import_module

import pytest

from mdpcheck import proofs
from mdpcheck.proofs import FALSE_STATEMENTS, THEOREMS, Interpretation, LazyTheorem
from mdpcheck.proofs.automatic import rules
from mdpcheck.proofs.terms import And, free

MODULES = [import_module(found.name) for found in pkgutil.walk_packages(proofs.__path__, "mdpcheck.proofs.")]
EVERY = {x for module in MODULES for x in vars(module).values() if isinstance(x, LazyTheorem)}
LEMMAS = {lemma.name: lemma for lemma in EVERY - set(THEOREMS.values())}


def constant(value):
    return lambda *indices: Fraction(value)


# Two states and two actions, all alike. Each step pays 3/4, and ends the episode half the time: every value is 1.
MODEL = {"n": 2, "m": 2, "j": 1, "k": 0, "L": 1, "τ()": lambda s: 1}
MODEL |= {name: Fraction(value) for name, value in {"γ": "1/2", "H": 2, "ε": "1/2", "B": "4/3", "δ": 0}.items()}
MODEL |= dict.fromkeys(["c", "r", "D", "Δ", "p", "q", "x", "y", "α", "λ", "w"], 1)
for names, value in {
    "P T": "1/4",
    "π π* π2 μ w p q": "1/2",
    "R R1 R2": "3/4",
    "d d*": "2/3",
    "V Q V1 V2 Q1 Q2 X1 X2 V* Q* Q̃ V^π2 Q^π2 f g h u": 1,
}.items():
    MODEL |= {f"{name}()": constant(value) for name in names.split()}

BY_SUCCESSOR = {
    "R()": lambda s, a, z: 1,
    **dict.fromkeys(["V()", "Q()", "V1()", "V2()", "Q1()", "Q2()", "Q*()", "Q̃()"], constant("2/3")),
}
ON_TARGET = {
    "R()": lambda s, a: a - 1,
    "c": 0,
    "V()": constant("-2/3"),
    "Q()": lambda s, a: a - Fraction(7, 6),
    "V^τ()": constant(0),
}
HALVING = {"p()": lambda t, s: Fraction(1, 2 ** (t + 1))}
LEARNING = HALVING | {  # With scores and feedback of 1.
    "Qₖ()": lambda k, s, a: 2 - Fraction(2, 2**k),
    "Vₖ()": lambda k, s: 2 - Fraction(2, 2**k),
    "U()": lambda k, s, e, theta, c: theta + c * sum(Fraction(1, 2**t) * (e + t + 1) for t in range(k)),
}
TOSSES = {  # Two tosses of a fair coin.
    "L": 2,
    "J": 2,
    "N()": lambda t: 2**t,
    "w()": lambda t, ω: Fraction(1, 2**t),
    "X()": lambda ω: ω,
    "Y()": constant(1),
    "ξ()": lambda j: 2 * j - 1,
}
STEP_SIZES = {"α": Fraction(1, 2), "α′": Fraction(4, 9), "r": 2, "c": Fraction(1, 4), "y": Fraction(1, 2)}
# One state, in which each step pays 3/4. The outcome 0 goes on, and the outcome 1 ends the episode.
SAMPLED = TOSSES | {
    "n": 1,
    "L": 1,
    "M": 1,
    "P()": constant("1/2"),
    "T()": lambda j, s, a, z: 1 - j,
    "α()": lambda t: Fraction(4, 4 + t),
    "Q()": lambda t, ω, s, a: t * Fraction(3, 4),
    "W()": lambda t, ω, s, a: t * Fraction(1 - 2 * ω, 4),
}
EVEN = {"A()": constant(0), "u()": constant(0), "c()": constant(1), "ν()": constant(1), "exp()": math.exp}
CHANGES = {
    "histories": TOSSES,
    "histories.noise": TOSSES | {"Y()": lambda ω: 2 * ω - 1},
    "sum.blocks": {"J": 3, "f()": lambda ω: ω**2},
    "rate": STEP_SIZES,
    "rate.harmonic": {"c": 4, "y": Fraction(3, 4)},
    "rate.running-mean": {"c": Fraction(1, 2), "y": Fraction(1, 2)},
    "rate.squares": {},
    "rate.of-the-rest": STEP_SIZES | {"c": 4},
    "step": {"G": 2, "∇π()": lambda s, a: 2 * a - 1},
    "softmax": EVEN
    | {"π′()": constant("1/2"), "V′()": constant(1), "Q′()": constant(1)}
    | dict.fromkeys(["μ0", "η", "κ"], Fraction(1, 2)),
    "qlearning": SAMPLED,
    "qlearning.along-a-history": {"W()": constant(1), "W′()": constant(0), "Q′()": constant(1)},
    "sum.zero": {"f()": constant(0)},
    "sum.nonpositive": {"f()": constant(-1)},
    "sum.with-zero": {"y": 0},
    "product.zero": {"y": 0},
    "visits.flow": {"c()": constant("3/4")},
    "visits.unroll": HALVING | {"c()": constant(1), "h()": LEARNING["Vₖ()"]},
    "update": LEARNING,
    "feedback": ON_TARGET,
    "simulation": BY_SUCCESSOR,
}


@pytest.mark.parametrize("name", sorted(LEMMAS))
def test_a_lemma_holds_in_a_model_of_its_hypotheses(name):
    values = MODEL | CHANGES.get(name, CHANGES.get(name.split(".")[0], {}))
    statement = LEMMAS[name].prove().statement
    symbols = free(And(*statement.hypotheses.values(), statement.conclusion))
    given = {symbol.name: values[symbol.name + "()" * (symbol.is_Symbol is not True)] for symbol in symbols}
    model = Interpretation(given, samples={"e": [0, 2], "θ": [-1], "c": [3], "x": [-1, 0, 1]})
    assert [title for title, formula in statement.hypotheses.items() if not model.value(formula)] == []
    assert model.value(statement.conclusion)


@pytest.mark.parametrize("name", THEOREMS)
def test_a_theorem_checks_and_explains_itself(name):
    lazy = THEOREMS[name]
    theorem = lazy.prove()
    assert theorem is lazy.prove()
    assert theorem.statement == lazy.goal
    assert all((lazy.doc, lazy.assumed, theorem.steps, theorem.obligations))


def test_the_library_is_whole_and_has_nothing_to_spare():
    assert (len(THEOREMS), len(FALSE_STATEMENTS), len(EVERY)) == (31, 5, 31 + len(LEMMAS))
    for_the_prover = {x.name for x in vars(rules).values() if isinstance(x, LazyTheorem)}
    assert {name for lazy in THEOREMS.values() for name in lazy.prove().lemmas} >= set(LEMMAS) - for_the_prover


def run(code, **environment):
    done = subprocess.run([sys.executable, "-c", code], env=os.environ | environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done.stdout.strip()


def test_obligations_depend_on_neither_the_hash_seed_nor_the_order():
    seed = "2" if os.environ.get("PYTHONHASHSEED") == "1" else "1"  # Not this process's.
    code = (
        "from hashlib import sha256; from mdpcheck.proofs import THEOREMS as T;"
        "[t.prove() for t in reversed(T.values())];"
        "print(sha256(ascii([t.prove().obligations for t in T.values()]).encode()).hexdigest())"
    )
    here = sha256(ascii([lazy.prove().obligations for lazy in THEOREMS.values()]).encode()).hexdigest()
    assert run(code, PYTHONHASHSEED=seed) == here


def test_imports_are_lazy():
    code = (
        "import sys, mdpcheck.proofs.errors; print('sympy' in sys.modules);"
        "from mdpcheck.checkers.papers.meanings import learning, planning, policies; print('z3' in sys.modules)"
    )
    assert run(code).split() == ["False", "False"]


def test_every_public_name_exists():
    assert all(hasattr(proofs, name) for name in proofs.__all__)
    assert not hasattr(proofs, "admit")
