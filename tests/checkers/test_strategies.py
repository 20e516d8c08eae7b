"""A new user's property test, under Hypothesis's own settings. Nothing is timed: it must load nothing slow."""

import os
import subprocess
import sys

SCRIPT = """
import sys
from datetime import timedelta

import numpy as np
from hypothesis import HealthCheck, given, settings

settings.load_profile("default")  # On a CI machine it would otherwise have no deadline.
before = settings.default

from mdpcheck.checkers.strategies import mdps_with_policies
from mdpcheck.models import Softmax, approximate, evaluate, policy_gradient, solve
from mdpcheck.models.compiled import deadline_checks

loaded, hurried = set(sys.modules), set()
patient = settings(derandomize=True, database=None, max_examples=15, suppress_health_check=[HealthCheck.too_slow])


def check(case):
    mdp, policy = case
    assert (approximate(evaluate(mdp, policy).v - solve(mdp).v) <= 1e-9).all()
    assert abs(approximate(policy_gradient(mdp, Softmax.at(policy)).sum(-1))).max() <= 1e-9
    hurried.add(deadline_checks[0]())


for exact in False, True:
    settings(patient, deadline=timedelta(hours=1))(given(mdps_with_policies(exact=exact))(check))()
assert hurried == {True}
slow = [name for name in set(sys.modules) - loaded if name.startswith(("numba", "scipy", "sympy"))]
assert not slow and "numba" not in sys.modules, slow
assert settings.default is before and not deadline_checks[0]()


@settings(patient, deadline=None)
@given(mdps_with_policies())
def without_a_deadline(case):
    assert not deadline_checks[0]()


without_a_deadline()
"""


def test_a_test_with_a_deadline_waits_for_no_compiler_or_import(tmp_path):
    (script := tmp_path / "user.py").write_text(SCRIPT)
    cold = os.environ | {"NUMBA_CACHE_DIR": str(tmp_path / "cache")}
    done = subprocess.run([sys.executable, script], env=cold, cwd=tmp_path, capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stderr
