"""Apply the kernel's rules at random, and evaluate whatever comes out on random finite models."""

import random
from collections import Counter
from contextlib import suppress
from functools import cache

import pytest
import sympy

from mdpcheck.proofs import Interpretation, ProofError, kernel, terms
from mdpcheck.proofs.notation import absolute, functions, indicator, integers, larger, power, reals
from mdpcheck.proofs.terms import Abstraction, And, BigMax, BigMin, BigSum, ForAll, Iff, Implies, Not, eq, le, lt

INDICES, (x,), FUNCTIONS = integers("i j n"), reals("x"), functions("f g")
RULES = ["assume", "discharge", "cut", "specialise", "generalise", "instantiate", "smt", "unfold", "induction"]


class Fuzzer(random.Random):
    """Each rule's method picks arguments that are often nearly right, and sometimes right."""

    def __init__(self, seed):
        super().__init__(seed)
        self.pool = [kernel.assume(self.formula())]

    def index(self):
        return self.choice([*INDICES, self.choice(INDICES) + self.choice([-1, 1]), sympy.S(self.randrange(3))])

    def number(self, depth=2):
        def part():
            return self.number(depth - 1)

        leaves = [lambda: self.choice(FUNCTIONS)(self.index()), self.index, lambda: x]
        branches = [
            lambda: part() + part(),
            lambda: part() * part() / self.choice([-1, 2]),
            lambda: absolute(part()),
            lambda: larger(part(), part()),
            lambda: indicator(self.formula(0)),
            *[lambda: self.recursive(depth)] * 4,
        ]
        return self.choice(leaves + branches * (depth > 0))()

    def recursive(self, depth=2):
        if self.random() < 0.2:
            return power(self.number(0), self.index())
        return self.choice([BigSum, BigMax, BigMin])(self.choice(INDICES), self.number(depth - 1), self.index())

    def formula(self, depth=1):
        chance = self.random() if depth else 1
        if chance < 0.25:
            return ForAll(self.choice(INDICES), self.formula(depth - 1), self.index())
        if chance < 0.4:
            return self.choice([And, Implies, Iff])(self.formula(0), Not(self.formula(0)))
        return self.choice([eq, le, lt])(self.number(depth), self.number(0))

    def known(self):
        return self.choice(self.pool[-25:])

    def assume(self):
        return kernel.assume(self.formula())

    def discharge(self):
        theorem = self.known()
        return kernel.discharge(theorem, self.choice([*theorem.hypotheses, self.formula(0)]))

    def cut(self):
        return kernel.cut(self.known(), self.known())

    def specialise(self):
        every = [theorem for theorem in self.pool if type(theorem.conclusion) is ForAll]
        return kernel.specialise(self.choice(every or self.pool), self.index())

    def generalise(self):
        index, limit = self.choice(INDICES), self.index()
        return kernel.generalise(self.choice([self.known(), kernel.assume(terms.within(index, limit))]), index, limit)

    def instantiate(self):
        values = {self.choice(INDICES): self.index(), x: self.number(1)}
        values[self.choice(FUNCTIONS)] = Abstraction((self.choice(INDICES),), self.number(1))
        return kernel.instantiate(self.choice([self.known(), self.unfold()]), values)

    def smt(self):
        fact, term = self.known(), self.number()
        renaming = dict(zip(INDICES, self.choices(INDICES, k=3)))  # sympy's, which captures.
        with sympy.evaluate(False):
            goals = [fact.conclusion.xreplace(renaming), eq(term, term.xreplace(renaming)), self.formula()]
        return kernel.smt(self.choice(goals), fact)

    def unfold(self):
        every = ForAll(self.choice(INDICES), self.formula(0), self.index())
        return kernel.unfold(self.choice([self.recursive(), self.recursive(), every]))

    def induction(self):
        index, claim = self.choice(INDICES), self.formula(0)
        first, following = (terms.substitute(claim, {index: value}) for value in (sympy.S.Zero, index + 1))
        carried = kernel.assume(self.choice([claim, following]))
        return kernel.induction(claim, index, kernel.assume(first), kernel.smt(following, carried))


def random_model(rng):
    values = {index.name: rng.randrange(-1, 4) for index in INDICES} | {"x": rng.randrange(-2, 3)}
    return Interpretation(values | {f.name: cache(lambda _: rng.randrange(-2, 3)) for f in FUNCTIONS})


def fuzz(seed, rounds):
    """The first false theorem, if any, and for each rule how many of its theorems met a model of their hypotheses."""
    fuzzer, rng, evaluated = Fuzzer(seed), random.Random(seed), Counter()
    for rule in RULES * rounds:
        with suppress(ProofError):
            theorem = getattr(fuzzer, rule)()
            models = [model for model in map(random_model, [rng] * 12) if all(map(model.value, theorem.hypotheses))]
            if not all(model.value(theorem.conclusion) for model in models):
                return theorem, evaluated
            if models and len(str(theorem.conclusion)) < 200:
                fuzzer.pool.append(theorem)
            evaluated[rule] += bool(models)
    return None, evaluated


@pytest.mark.parametrize("seed", range(2))
def test_random_rules_give_true_theorems(seed):
    false, evaluated = fuzz(seed, 60)
    assert false is None
    assert min(evaluated[rule] for rule in RULES) >= 10


@pytest.mark.parametrize(
    ("module", "name", "fault"),
    [
        (kernel, "_require_arbitrary", lambda symbol, terms: None),
        (kernel, "refute", lambda query: None),
        (kernel, "within", lambda index, limit: le(0, index)),
        (terms, "fresh", lambda symbol, taken: symbol),
    ],
)
def test_random_rules_expose_a_broken_kernel(monkeypatch, module, name, fault):
    monkeypatch.setattr(module, name, fault)
    assert fuzz(0, 200)[0] is not None
