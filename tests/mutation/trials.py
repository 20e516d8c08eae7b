"""Running tests in a forked process, where a mutant can be imported in place of its file. No file is changed."""

import gc
import os
import pickle
import resource
import signal
import sys
import tempfile
import time
from contextlib import suppress
from functools import partial
from importlib import import_module
from importlib.machinery import SourceFileLoader
from typing import NamedTuple

import coverage
import pytest
from hypothesis import Phase, given, settings, strategies

LIBRARIES = ("flint", "numba.extending", "pdb", "rich.console", "scipy.stats", "sympy", "typer", "z3")
MEMORY = 6 << 30
STALLED = 600  # Seconds on the clock. The other limits are in CPU seconds, which load does not affect.


class Test(NamedTuple):
    file: str
    name: str
    seconds: float
    lines: dict[str, set[int]]  # Those that it runs, by source file.


def prepare():
    """Load all that is slow to import, but nothing of mdpcheck. Loops run interpreted, which spares compiling them."""
    os.environ.update(NUMBA_DISABLE_JIT="1", OPENBLAS_NUM_THREADS="1", PYTEST_DISABLE_PLUGIN_AUTOLOAD="1")
    sys.dont_write_bytecode = False  # Or every child would compile all of mdpcheck again.
    for library in LIBRARIES:
        import_module(library)
    settings.register_profile("no shrinking", phases=[Phase.explicit, Phase.generate], database=None)
    settings.load_profile("no shrinking")
    given(strategies.integers())(lambda _: None)()  # On first use, Hypothesis looks through every loaded module.
    gc.freeze()


def forked(job):
    """What `job` returns in a quiet child process, or the signal that ended that process."""
    with tempfile.TemporaryFile() as answer:
        if not (child := os.fork()):
            try:
                os.setpgid(0, 0)
                for stream in (1, 2):
                    os.dup2(os.open(os.devnull, os.O_WRONLY), stream)
                resource.setrlimit(resource.RLIMIT_AS, (MEMORY, MEMORY))
                resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
                signal.alarm(STALLED)
                pickle.dump(job(), answer)
                answer.flush()
            finally:
                os._exit(0)
        _, status = os.waitpid(child, 0)
        with suppress(ProcessLookupError):
            os.killpg(child, signal.SIGKILL)  # Whatever its tests started.
        answer.seek(0)
        return signal.Signals(os.WTERMSIG(status)) if os.WIFSIGNALED(status) else pickle.load(answer)


def session(file, loop):
    """Collect one file of tests, and give them by name to `loop`. None if collecting fails."""

    class Plugin:
        result = None

        def pytest_runtestloop(self, session):
            if not session.testsfailed:
                self.result = loop({item.nodeid.partition("::")[2]: item for item in session.items})
            return True

    with tempfile.TemporaryDirectory() as scratch:
        os.chdir(scratch)
        options = ["--assert=plain", "--tb=no", "-pno:cacheprovider", "-pno:junitxml", "--basetemp", f"{scratch}/tests"]
        pytest.main([file, *options], [plugin := Plugin()])
        os.chdir("/")
    return plugin.result


def passes(item, seconds):
    """Run one test. The process ends with SIGPROF if it takes longer than that."""
    signal.setitimer(signal.ITIMER_PROF, seconds)
    item.repr_failure = lambda *_, **__: ""
    item.ihook.pytest_runtest_protocol(item=item, nextitem=None)
    signal.setitimer(signal.ITIMER_PROF, 0)
    return not item.session.testsfailed


def survey(file, package, slow):
    """Each test of a file that passes within `slow` seconds, unmutated and alone. Raises if one fails."""

    def measure(name, item):
        # A new interpreter would not see the mutant, so a test that starts one is passed over like a slow one.
        sys.addaudithook(lambda event, _: event == "subprocess.Popen" and signal.raise_signal(signal.SIGPROF))
        tracer = coverage.Coverage(data_file=None, include=[f"{folder}/*" for folder in package], config_file=False)
        with tracer.collect():
            began = time.process_time()
            passed = passes(item, slow)
            seconds = time.process_time() - began
        data = tracer.get_data()
        return passed and Test(file, name, seconds, {path: set(data.lines(path)) for path in data.measured_files()})

    def each_alone(items):
        gc.freeze()
        return {name: forked(lambda: measure(name, item)) for name, item in items.items()}  # noqa: B023

    results = forked(lambda: session(file, each_alone))
    if not isinstance(results, dict):
        sys.exit(f"{file} cannot be collected")
    if failed := [name for name, test in results.items() if not isinstance(test, Test) and test != signal.SIGPROF]:
        sys.exit(f"{file}::{failed[0]} fails with no mutant")
    return [test for test in results.values() if isinstance(test, Test) and test.seconds <= slow]


def first_failure(mutant, tests):
    """The first of the tests that fails on the mutant, or else "import", the name of a signal, or None."""

    def job():
        get_code, path = SourceFileLoader.get_code, str(mutant.path)
        code = compile(mutant.apply(mutant.path.read_text(encoding="utf-8")), path, "exec")
        SourceFileLoader.get_code = lambda self, name: code if self.path == path else get_code(self, name)
        for file in dict.fromkeys(test.file for test in tests):
            signal.setitimer(signal.ITIMER_PROF, 20)
            failed = session(file, partial(until_failure, [test for test in tests if test.file == file]))
            if failed != []:
                return failed[0][:2] if failed else "import"
        return None

    result = forked(job)
    return result.name if isinstance(result, signal.Signals) else result


def until_failure(tests, items):
    for test in tests:
        if test.name in items and not passes(items[test.name], 2 + 10 * test.seconds):
            return [test]
    return []
