import gc
import json
import os
import signal
import subprocess
import sys
import time
from contextlib import suppress
from functools import partial
from typing import NamedTuple

import pytest
from hypothesis import HealthCheck, settings

from mdpcheck.cli.main import main

settings.register_profile(
    "seeded", derandomize=True, database=None, deadline=None, max_examples=40, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")
# Theorems and probes stay cached from test to test. Python's usual full collections walk them for a twelfth of the run.
gc.set_threshold(2000, 10, 100)


class Run(NamedTuple):
    code: int
    out: str
    err: str

    @property
    def json(self):
        return json.loads(self.out)


@pytest.fixture
def mdpcheck(capsys, monkeypatch, tmp_path):
    """Runs the command line in this process, in an empty folder."""
    monkeypatch.chdir(tmp_path)

    def run(*arguments):
        monkeypatch.setattr(sys, "argv", ["mdpcheck", *map(str, arguments)])
        with pytest.raises(SystemExit) as stop:
            main()
        return Run(stop.value.code or 0, *capsys.readouterr())

    return run


@pytest.fixture
def start(monkeypatch, tmp_path):
    """Starts Python with these arguments, in an empty folder and a process group of its own, as a shell does."""
    if sys.platform == "win32":
        pytest.skip("these tests send POSIX signals")
    monkeypatch.chdir(tmp_path)
    started = []

    def run(*arguments, **options):
        heed = partial(signal.signal, signal.SIGINT, signal.SIG_DFL)  # A background job inherits an ignored Ctrl-C.
        options = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True, "preexec_fn": heed} | options
        started.append(subprocess.Popen([sys.executable, *map(str, arguments)], start_new_session=True, **options))
        return started[-1]

    yield run
    for process in started:
        with process, suppress(ProcessLookupError, PermissionError):
            os.killpg(process.pid, signal.SIGKILL)


@pytest.fixture
def wait_for():
    def wait(condition):
        deadline = time.monotonic() + 180
        while not condition():
            assert time.monotonic() < deadline
            time.sleep(0.02)

    return wait


@pytest.fixture
def closed_pipe():
    reader, writer = os.pipe()
    os.close(reader)
    yield writer
    os.close(writer)
