"""No true claim is refuted through a rounded number, and a typed number keeps a false claim refutable."""

import json
import linecache
import subprocess
import sys

import pytest

from mdpcheck.checkers import replay, save_witness, search
from mdpcheck.checkers.claims.judging import judge
from mdpcheck.checkers.targets import find_claim
from mdpcheck.models import figure2

IMPORTS = """
import functools, math
from abc import ABC
from dataclasses import dataclass
from typing import NamedTuple
import numpy as np
from mdpcheck.checkers import Integer, assume, at_most, claim, equal, less_than, search
from mdpcheck.models import MDP, Regulariser, Softmax, evaluate, solve, figure2
"""
HELPERS = """
import math
RATE, SATURATED = 0.3, math.tanh(40)
def below(h): return 1 - 0.5**h
def is_below(h): return 1 - 0.5**h < 1
"""
PRELUDE = f"""{IMPORTS}
import exact_run_helpers as helpers
from exact_run_helpers import RATE, SATURATED, below, is_below
EPS, ONE, ROOT = 0.1, 1.0, math.sqrt(2)
NEAR, FOLDED, ERF = math.cos(1e-9), 1 - 1e-20, math.erf(1)
from math import e, log, sqrt as root
from numpy import log2
def log(x): return math.log(x) - 1e-400
SHADOWED = log(1)
EITHER = 1.0
EITHER = math.tanh(40)
POWER, LN2, MIXED = 2**0.5, np.log(2), -root(ROOT / EPS) + math.log(e, 3) * math.pi
ROOTS, BITS = np.sqrt(np.array([2, 0.25])), log2(8)
HORIZON = 1 / (1 - EPS)
WEIGHTS, ROUNDED = np.array([0.1, 0.9]), np.tanh([40, 50])
TABLE, FLOAT_MDP = {{"eps": 0.1}}, figure2(0.5).to_float()
SOFT, SUMMED = Softmax.at(np.tanh([[40, 0]] * 3)), Softmax.at(np.cumprod([[1.0, 0.0]] * 3, 0))
STEEP, WARM = Softmax(np.tanh([[40, 0]] * 3)), Regulariser(entropy=math.tanh(40))
TYPED_WARM = Regulariser(entropy=0.5, kl=1)
def enclosing(c): return lambda: c
def other(c): return lambda: c
typed_closure, rounded_closure = enclosing(0.3), other(math.tanh(40))
def with_default(c=0.1): return c
def with_rounded_default(c=math.tanh(40)): return c
def recursive(n): return 1 if n == 0 else recursive(n - 1) / 3
@functools.cache
def cached(h): return 1 - 0.5**h < 1
cached(60)
@np.errstate(divide="ignore")
@np.errstate(invalid="ignore")
def quietly(h): return 0.3 * (1 - 0.5**h < 1)
bound, vectorised = functools.partial(is_below, 60), np.vectorize(is_below)
@dataclass
class Config:
    eps: float = 0.1
CONFIG = Config()
class Tail:
    def __init__(self, h): self.fits = 1 - 0.5**h < 1
    def method(self): return 1 - 0.5**60 < 1
    __call__ = method
    @property
    def is_small(self): return 1 - 0.5**60 < 1
class Heir(Tail): pass
class Abstract(ABC):
    def __init__(self, h): self.fits = 1 - 0.5**h < 1
@dataclass
class OwnInit:
    def __init__(self, h): self.fits = 1 - 0.5**h < 1
@dataclass
class Checked:
    h: int
    def __post_init__(self): self.fits = 1 - 0.5**self.h < 1
class Operand:
    def __lt__(self, h): return 1 - 0.5**h < 1
    __add__ = __getitem__ = __contains__ = __lt__
class Step(NamedTuple):
    size: int
    def __repr__(self): return "a step"
class Ordered(Step):
    def __lt__(self, h): return 1 - 0.5**h < 1
OPERAND, OPERANDS, ORDERED = Operand(), [Operand()], Ordered(1)
def stored(x, dtype=float):
    array = np.zeros(1, dtype)
    array[0] = x
    return array[0]
def counted(mask):
    one_by_one, at_once, filled = np.zeros((3, len(mask)))
    for k, x in enumerate(mask):
        one_by_one[k] = x
    at_once[:] = list(mask)
    filled.fill(mask.any())
    return one_by_one.sum() + at_once.sum() + filled.sum()
def overwritten(array):
    array[0] = 0.5
    return array[0]
def either(a, b):
    a += b
    return a
def halved(h):
    x = 1
    x /= 2**h
    return x
def swallowing(x):
    try:
        return np.exp(x) > 0
    except Exception:
        return False
"""
# Each is true at h = 60, and false as floats compute it, or as digits would be read.
TRUE = [
    "less_than(1 - 0.5**h, 1)",
    "less_than(1 - 0.5**60, 1)",
    "less_than(1 - 1e-20, 1)",
    "less_than(0.99999999999999999999, 1)",
    "less_than(1 - 2**-h, 1)",
    "less_than(math.cos(1e-7) * (1 + mdp.gamma), 1 + mdp.gamma)",
    "less_than(math.tanh(h), 1)",
    "math.tanh(h) < 1",
    "all(x < 1 for x in map(math.tanh, [h]))",
    "bool(np.exp(np.log(mdp.n_states)) == 3)",
    "1 / 49 * 49 == 1",
    "0.1 + 0.2 == 0.3",
    "(np.ones(49) / 49).sum() == 1",
    "np.mean(np.arange(49) < 1) * 49 == 1",
    "at_most(0 if math.tanh(h) < 1 else 1, 0)",
    "[assume(math.tanh(h) >= 1), False][1]",
    "[assume(1 - 0.5**h >= 1), False][1]",
    "less_than(stored(1 - mdp.gamma**h), 1)",
    "less_than(stored(1 - mdp.gamma**h, np.float32), 1)",
    "less_than(np.array([1 - mdp.gamma**h], float), 1)",
    "less_than(float(1 - mdp.gamma**h), 1)",
    "equal(ROOT * ROOT, 2)",
    "less_than(NEAR, 1)",
    "less_than(SHADOWED, 0)",
    "less_than(EITHER, 1)",
    "less_than(FOLDED, 1)",
    "less_than(ROUNDED, 1)",
    "less_than(SATURATED, 1)",
    "less_than(helpers.SATURATED, 1)",
    "less_than(rounded_closure(), 1)",
    "less_than(with_rounded_default(), 1)",
    "less_than(below(h), 1)",
    "helpers.is_below(h)",
    "all(map(is_below, [h]))",
    "(lambda n: 1 - 0.5**n < 1)(h)",
    "cached(h)",
    "bound()",
    "bool(vectorised([h]).all())",
    "Tail(h).method()",
    "Tail(h)()",
    "Tail(h).fits",
    "Tail(h).is_small",
    "Heir(h).fits",
    "Abstract(h).fits",
    "OwnInit(h).fits",
    "Checked(h).fits",
    "Operand() < h",
    "OPERAND + h",
    "OPERANDS[0][h]",
    "h in OPERAND",
    "ORDERED < h",
    "1 - halved(h) < 1",
    "bool(swallowing(mdp.gamma))",
    "less_than(evaluate(MDP([[[1]]], [[1 - 0.5**h]], 0.5), [[1]]).objective, 2)",
    "less_than(evaluate(FLOAT_MDP, [[1, 0]] * 3).objective - 0.5**h, evaluate(FLOAT_MDP, [[1, 0]] * 3).objective)",
    "less_than(evaluate(mdp, [[math.tanh(h), 0]] * 3).policy, 1)",
    "less_than(evaluate(mdp, SOFT).policy, 1)",
    "less_than(STEEP.theta, 1)",
    "at_most(STEEP.probabilities(mdp)[0, 0], 1 / (1 + math.exp(-math.tanh(40))))",
    "at_most(*(solve(mdp, regulariser=x).v for x in (WARM, Regulariser(entropy=math.tanh(40)))))",
]
TRUE_WITH_SOURCE = [
    "h / (h - 11) * (h - 11) == h",
    "(np.ones(49, bool) / np.array([49])).sum() == 1",
]
# Each, with its exact value.
TYPED = {
    "0.1": "1/10",
    "1 / 3": "1/3",
    "1 - 0.7": "3/10",
    "EPS": "1/10",
    "with_default()": "1/10",
    "np.eye(2)[0, 0]": "1",
    "(np.ones(3) / 3)[0]": "1/3",
    "1 / mdp.n_states": "1/3",
    "2 if isinstance(mdp.gamma, (int, float)) and not isinstance(mdp.gamma, np.ndarray) else 1": "2",
    "np.logical_and(mdp.rewards, 7).sum() + np.logical_or(mdp.rewards, 0).sum()": "6",
    "np.logical_or.reduce(mdp.rewards, 1).sum() + np.logical_and.reduce(mdp.rewards, axis=1).sum()": "3",
    "float(mdp.gamma)": "1/2",
    "stored(mdp.gamma / 3)": "1/6",
    "RATE + helpers.RATE": "3/5",
    "typed_closure()": "3/10",
    "recursive(2)": "1/9",
    "WEIGHTS[1] + TABLE['eps']": "1",
    "np.mean([0, 0, 1])": "1/3",
}
TYPED_WITH_SOURCE = {
    "quietly(h) + sum(map(quietly, [h]))": "3/5",
    "2 * ~(mdp.gamma < 0) + ~(mdp.gamma > 0) + ~((mdp.gamma > 0) * (mdp.gamma < 1)) + ~-2": "3",
    "(~np.logical_not(np.eye(3))).sum() + np.logical_xor(np.eye(3), 2).sum()": "9",
    "counted(np.arange(3) > 0) + np.sum([np.True_, np.True_, mdp.gamma])": "19/2",
    "overwritten(np.array([np.maximum(mdp.gamma, 1)])) + overwritten(np.array([np.sign(mdp.gamma)]))": "1",
    "[5, 6, 7][np.ndim(mdp.rewards)] + len(range(np.size(mdp.start)))": "10",
    "ONE": "1",
    "TYPED_WARM.entropy + TYPED_WARM.kl": "3/2",
    "HORIZON": "10/9",
    "ROOTS[1] + BITS": "7/2",
    "CONFIG.eps": "1/10",
    "Config(0.3).eps + Step(0.2).size": "1/2",
    "sum([Heir(60).fits, Abstract(60).fits, OwnInit(60).fits])": "3",
    "mdp.n_actions / mdp.n_states": "2/3",
    "(mdp.available / mdp.available.sum())[0, 0]": f"1/{figure2('1/2').available.sum()}",
    "np.arange(3).mean() + np.arange(2).astype(float)[1]": "2",
    "[5, 6][2**0] + len(range(round(0.5 * 4)))": "8",
}


@pytest.fixture
def declare(tmp_path, monkeypatch):
    (tmp_path / "exact_run_helpers.py").write_text(HELPERS)
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.delitem(sys.modules, "exact_run_helpers", raising=False)

    def declare(returned, in_file=True, options=""):
        text = f"{PRELUDE}\n@claim(inputs={{'h': Integer(1, 100)}}, {options})\ndef c(mdp, h):\n    return {returned}\n"
        if in_file:
            (tmp_path / "c.py").write_text(text)
            return find_claim(f"{tmp_path / 'c.py'}:c")
        exec(text, scope := {"__name__": "typed_at_the_prompt"})
        return scope["c"]

    return declare


def both_ways(cases, with_source):
    return [(case, True) for case in [*cases, *with_source]] + [(case, False) for case in cases]


@pytest.mark.parametrize(("returned", "in_file"), both_ways(TRUE, TRUE_WITH_SOURCE))
def test_a_true_claim_never_fails_exactly(declare, returned, in_file):
    witness = judge(declare(returned, in_file), figure2("1/2"), {"h": 60})
    assert witness is None or witness.inexact or not witness.breaks


@pytest.mark.parametrize(("number", "in_file"), both_ways(TYPED, TYPED_WITH_SOURCE))
def test_a_typed_number_is_exact(declare, number, in_file):
    witness = judge(declare(f"at_most({number}, 0)", in_file), figure2("1/2"), {"h": 60})
    assert (witness.breaks, witness.inexact, str(witness.lhs)) == (True, "", (TYPED | TYPED_WITH_SOURCE)[number])


@pytest.mark.parametrize(
    ("name", "meaning"),
    [
        ("ROOT", "math.sqrt(2)"),
        ("POWER", "math.sqrt(2)"),
        ("ROOTS[0]", "math.sqrt(2)"),
        ("LN2", "math.log(2)"),
        ("e", "math.exp(1)"),
        ("MIXED", "math.pi / math.log(3) - 200**0.25"),
        ("with_rounded_default()", "math.tanh(40)"),
        ("helpers.SATURATED", "math.tanh(40)"),
    ],
)
def test_an_irrational_constant_is_enclosed(declare, name, meaning):
    for gap, breaks in ("1e-60", True), ("0", False), ("-1e-60", False):
        witness = judge(declare(f"at_most({name} + {gap}, {meaning})"), figure2("1/2"), {"h": 60})
        assert (witness.breaks, witness.inexact) == (breaks, "")


@pytest.mark.parametrize(
    ("returned", "options"),
    [
        ("less_than(1 - 0.5**h, 1)", "batched=True"),
        ("sum(0.9**t for t in range(h)) <= (1 - 0.9**h) / (1 - 0.9)", ""),
        ("less_than(math.cos(1e-7) * (1 + mdp.gamma), 1 + mdp.gamma)", ""),
        ("math.tanh(h) < 1", ""),
        ("equal((mdp.gamma + 0.1) * ~(mdp.start[0] > 1) - 0.1, mdp.gamma)", ""),
        ("equal((mdp.gamma + 0.1) * ((mdp.start[0] < 2) + (mdp.start[0] < 3)) - 0.1, mdp.gamma)", ""),
        ("bool(-np.sum(np.log(np.ones(h) / h) / h) <= np.log(h))", ""),
    ],
)
def test_a_true_claim_ends_tested(declare, returned, options):
    assert search(declare(returned, options=options), cases=200).verdict == "tested"


@pytest.mark.parametrize(
    ("returned", "cause", "advice"),
    [
        ("at_most(math.lgamma(h), 0)", "lgamma gives the float 184.5", "only in floats"),
        ("at_most(np.arcsinh(h), 0)", "arcsinh gives the float 4.78", "only in floats"),
        ("at_most(np.linalg.norm(mdp.rewards, 2), 0)", "norm needs floats", "only in floats"),
        ("at_most(ERF, 0)", "ERF holds the float 0.84", 'Rational("1/3")'),
        ("bool(np.isclose(mdp.gamma, 0))", "isclose needs floats", "solve(mdp).optimal"),
        ("at_most(np.linalg.pinv(mdp.gamma * np.eye(2)), 0)", "pinv needs floats", "linear_solve"),
        ("at_most(evaluate(mdp, SUMMED).v, 0)", "SUMMED holds the float", "inside the claim"),
        ("at_most(1 / (0 * mdp.gamma), 0)", "a division by zero", "divisor"),
        ("at_most((mdp.gamma > 0) + (mdp.gamma < 1), 0)", "True + True", "a | b"),
        ("at_most(either(mdp.gamma > 0, mdp.gamma < 1), 0)", "True + True", "a | b"),
        ("at_most(Checked(h).h, 0)", "Checked.__post_init__ may compute in floats", "ordinary method"),
    ],
)
def test_the_cause_and_the_advice_fit(declare, returned, cause, advice):
    witness = judge(declare(returned), figure2("1/2"), {"h": 60})
    assert witness.breaks
    assert cause in witness.inexact
    assert advice in witness.advice


def test_replay_does_not_confirm_a_rounded_witness(declare, tmp_path):
    save_witness(search(declare("at_most(h, 59)")).witness, tmp_path / "w.json")
    assert replay(tmp_path / "w.json").breaks
    assert not replay(tmp_path / "w.json", declare("less_than(1 - 0.5**h, 1)")).breaks


def test_the_code_that_was_loaded_is_judged_after_its_file_is_edited(declare):
    loaded = declare("at_most(mdp.gamma, 1 - 1e-20)")
    declare("at_most(mdp.gamma, 0 - 1e-20)")
    witness = judge(loaded, figure2("1/2"), {"h": 1})
    assert (witness.breaks, witness.inexact) == (False, "")


NEEDS_SOURCE = f"""{IMPORTS}
LIMIT = 1.0
@claim(states=2)
def c(mdp):
    return at_most(mdp.rewards.sum(), LIMIT - 1e-20)
"""


def test_a_notebooks_source_travels_to_workers(monkeypatch):
    monkeypatch.setitem(linecache.cache, "<cell 1>", (0, None, NEEDS_SOURCE.splitlines(True), "<cell 1>"))
    exec(compile(NEEDS_SOURCE, "<cell 1>", "exec"), scope := {"__name__": "__main__"})
    one, two = (search(scope["c"], jobs=jobs) for jobs in (1, 2))
    assert (one.verdict, one.cases, one.witness.lhs) == ("refuted", two.cases, two.witness.lhs)


def test_a_worker_reads_constants_from_the_modules_beside_the_claim(declare):
    false = declare("at_most(mdp.rewards.sum(), below(h) + RATE + helpers.RATE + ONE)", options="states=2")
    one, two = (search(false, jobs=jobs) for jobs in (1, 2))
    assert (one.verdict, one.cases, one.witness.lhs) == ("refuted", two.cases, two.witness.lhs)


def test_a_command_is_its_own_source():
    program = NEEDS_SOURCE + "import json; print(json.dumps(search(c).verdict))"
    assert json.loads(subprocess.check_output([sys.executable, "-c", program, "more"], timeout=120)) == "refuted"
