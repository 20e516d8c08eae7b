import multiprocessing
import os
import subprocess
import sys

import numpy as np
import pytest

from mdpcheck.models import Softmax, policy_gradient, random_mdps, solve
from mdpcheck.models.compiled import compiling_after


def test_interpreted_floats_agree_with_compiled_ones():
    mdps, softmax = random_mdps(3, 9, 2), Softmax(np.linspace(-3, 3, 18).reshape(9, 2) ** 3)
    compiled = solve(mdps).v, policy_gradient(mdps, softmax)
    with compiling_after(np.inf):
        assert solve(mdps).v == pytest.approx(compiled[0])
        assert policy_gradient(mdps, softmax) == pytest.approx(compiled[1])


def test_it_compiles_where_no_cache_can_be_written(tmp_path):
    # Root can write to any folder, so leave numba only a cache folder that cannot be made.
    (tmp_path / "file").touch()
    settings = {
        "NUMBA_CACHE_DIR": str(tmp_path / "file/cache"),
        "NUMBA_CACHE_LOCATOR_CLASSES": "UserProvidedCacheLocator",
    }
    script = (
        "from mdpcheck.models import *; from mdpcheck.models.solvers.objectives import _take_best_actions as k;"
        "print(solve(figure2().to_float(), 2).objective, k.native.stats.cache_path)"
    )
    done = subprocess.run([sys.executable, "-c", script], env=os.environ | settings, capture_output=True, text=True)
    assert done.stdout.split() == ["10.0", "None"], done.stderr


def total_value():
    return solve(random_mdps(20_000, 4, 2)).v.sum()


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
@pytest.mark.skipif("fork" not in multiprocessing.get_all_start_methods(), reason="no fork here")
def test_threads_work_after_a_fork():
    here = total_value()
    child = multiprocessing.get_context("fork").Process(
        target=lambda: sys.exit(int(total_value() != here)), daemon=True
    )
    child.start()
    child.join(120)
    assert child.exitcode == 0
