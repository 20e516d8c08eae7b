import inspect
import json
from dataclasses import fields
from pathlib import Path

import pytest

from mdpcheck.checkers.experiments import EXPERIMENTS
from mdpcheck.cli.commands.experiment import experiment


@pytest.mark.parametrize("name", EXPERIMENTS)
def test_it_prints_the_findings_and_writes_the_picture_and_its_data(mdpcheck, name):
    run = mdpcheck("experiment", name, "--quick", "--seed", 3)
    data = json.loads(Path(f"{name}-data.json").read_text())
    assert (run.code, run.err, data["settings"]["seed"]) == (0, "", 3)
    assert data["findings"][0] in run.out
    assert Path(f"{name}.png").read_bytes().startswith(b"\x89PNG")


def test_json_and_settings(mdpcheck):
    settings = "--lambda", "1/4", "--episodes", 3, "--undiscounted"
    run = mdpcheck("experiment", "figure1", "--quick", *settings, "--json", "-o", "a.svg")
    assert run.json["settings"]["lambda"] == 0.25
    assert len(run.json["data"]["curves"][0]["curve"]["low"]) == 3
    assert run.json["files"] == {"picture": "a.svg", "data": "a-data.json"}
    assert "<svg" in Path("a.svg").read_text()


def test_every_setting_has_a_flag():
    settings = {setting.name for x in EXPERIMENTS.values() for setting in fields(x.settings)}
    assert settings <= set(inspect.signature(experiment).parameters)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["figur1"], "unknown experiment 'figur1'. Did you mean 'figure1'?"),
        (["figure1", "--episodes", 0], "episodes must be a whole number from 1 to 100,000; got 0"),
        (["figure1", "--gamma", "high"], "gamma must lie in [0.5, 0.9999]; got high"),
        (["coach-bias", "--frozen"], "coach-bias has no setting frozen"),
        (["figure1", "-o", "a.txt"], "must end in one of .png, .svg, .pdf"),
        (["figure1", "-o", "missing/a.png"], "cannot write missing/a.png"),
    ],
)
def test_bad_input_exits_2_and_writes_nothing(mdpcheck, arguments, message):
    run = mdpcheck("experiment", *arguments)
    assert (run.code, run.out, list(Path().iterdir())) == (2, "", [])
    assert message in run.err
