import json
import sys
from typing import NamedTuple

import pytest
from hypothesis import HealthCheck, settings

from mdpcheck.cli.main import main
from mdpcheck.models.compiled import Kernel

settings.register_profile(
    "seeded", derandomize=True, database=None, deadline=None, max_examples=40, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")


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
    monkeypatch.setattr(Kernel, "patience", Kernel.patience)  # The command line changes it for its whole process.

    def run(*arguments):
        monkeypatch.setattr(sys, "argv", ["mdpcheck", *map(str, arguments)])
        with pytest.raises(SystemExit) as stop:
            main()
        return Run(stop.value.code or 0, *capsys.readouterr())

    return run
