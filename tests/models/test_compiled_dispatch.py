"""When a loop is compiled, under which name, and how a batch is shared out. Nothing here waits for the compiler."""

import os

import numba
import numpy as np
import pytest

from mdpcheck.models import compiled, exact
from mdpcheck.models.arithmetic.lu import factor
from mdpcheck.models.compiled import OPTIONS, CompiledLoop, call_tree, compiling_after, cores, span


def interpreted(x, *_):
    return "interpreted"


def test_floats_are_compiled_once_patience_runs_out_and_rationals_never():
    eager, patient = CompiledLoop(interpreted), CompiledLoop(interpreted)
    eager.native = patient.native = lambda *_: "compiled"
    with compiling_after(6):
        assert [patient(np.zeros(size)) for size in (2, 3, 1, 0)] == ["interpreted"] * 2 + ["compiled"] * 2
    assert [eager(x, None) for x in (np.zeros(1), exact([0]))] == ["compiled", "interpreted"]
    assert patient.__name__ == "interpreted"


@pytest.mark.parametrize("hurried", [False, True])
def test_under_a_deadline_only_a_large_array_waits_for_the_compiler(hurried, monkeypatch):
    monkeypatch.setattr(compiled, "deadline_checks", [lambda: False, lambda: hurried])
    loop, most = CompiledLoop(interpreted), compiled.HURRIED_ENTRIES
    loop.native = lambda *_: "compiled"
    assert [loop(np.zeros(size)) for size in (most, most + 1)] == ["interpreted" if hurried else "compiled", "compiled"]
    assert compiled.is_eager() is not hurried


@pytest.mark.parametrize(
    ("rows", "parts"), [(np.zeros((7, 2)), [2, 2, 3]), (np.zeros((2, 5)), [1, 1]), (np.zeros((9, 1)), [9])]
)
def test_a_large_batch_is_split_between_the_cores(rows, parts, monkeypatch):
    def fill(x, out, scale):
        seen.append(len(x))
        out += scale

    monkeypatch.setattr(compiled, "THREADED_ENTRIES", 10)
    monkeypatch.setattr(compiled, "cores", lambda: 3)
    seen, out, loop = [], np.zeros(len(rows)), CompiledLoop(interpreted)
    loop.native = fill
    loop.over_batch(rows, out, 5)
    assert (sorted(seen), set(out)) == (parts, {5})


def test_a_fault_in_another_thread_is_raised(monkeypatch):
    monkeypatch.setattr(compiled, "cores", lambda: 2)
    loop = CompiledLoop(interpreted)
    loop.native = lambda x: 1 / int(x[-1])
    with pytest.raises(ZeroDivisionError):
        loop.over_batch(np.arange(compiled.THREADED_ENTRIES + 1.0)[::-1])


def test_the_cores_are_those_that_this_process_may_use(monkeypatch):
    monkeypatch.setattr(os, "sched_getaffinity", {0: {1, 4, 5}}.get, raising=False)
    assert cores() == 3
    monkeypatch.delattr(os, "sched_getaffinity")
    for reported, expected in (5, 5), (None, 1):
        monkeypatch.setattr(os, "cpu_count", lambda count=reported: count)
        assert cores() == expected


def test_the_call_tree_has_the_packages_helpers_at_any_depth():
    enclosed = cores

    def loop(x):
        return factor(x), enclosed(), interpreted(x), np.sum(x)

    assert call_tree(loop, {}) == [loop, factor, span, cores]
    assert [list(span(start, 2)) for start in (0, 1, 3)] == [[0, 1], [1], []]


def test_an_edit_to_a_callees_file_changes_the_name_in_the_cache(tmp_path, monkeypatch):
    def cached_name(text):
        (file := tmp_path / "helper.py").write_text(text)
        exec(compile("def helper(): return 2", file, "exec"), namespace := {"__name__": "mdpcheck.helper"})
        helper = namespace["helper"]
        options, function = CompiledLoop(lambda x, k=3: k * helper()).native
        assert (options, function(None), helpers[-1]) == (OPTIONS | {"nogil": True, "cache": True}, 6, helper)
        return function.__qualname__

    monkeypatch.setattr(numba, "njit", lambda **options: lambda function: (options, function))
    monkeypatch.setattr(compiled, "_inline", (helpers := []).append)
    assert cached_name("one") == cached_name("one") != cached_name("two")
    assert len(helpers) == 3
