"""What the package offers: its lists of names, and results that are immutable and compare by identity."""

import copy
import dataclasses
import types

import pytest

from mdpcheck import models
from mdpcheck.models import (
    Regulariser,
    Softmax,
    TimeVarying,
    agents,
    arithmetic,
    evaluate,
    evaluate_average,
    figure2,
    files,
    solve,
    solve_average,
    solvers,
    uniform,
)

MODEL, SOFT = figure2(), Regulariser(entropy=1)
POLICY = uniform(MODEL)
RESULTS = {
    "solution": lambda: solve(MODEL, 2),
    "values": lambda: evaluate(MODEL, POLICY),
    "soft values": lambda: evaluate(MODEL, Softmax.at(POLICY), regulariser=SOFT),
    "varying values": lambda: evaluate(MODEL, TimeVarying([POLICY]), regulariser=SOFT),
    "steps": lambda: solve(MODEL, 2).by_step,
    "average values": lambda: evaluate_average(MODEL, POLICY),
    "average solution": lambda: solve_average(MODEL),
}
SETTINGS = {
    "softmax": lambda: Softmax.at(POLICY),
    "time-varying": lambda: TimeVarying([POLICY]),
    "regulariser": lambda: Regulariser(kl=1, reference=POLICY),
}


@pytest.mark.parametrize("package", [models, agents, arithmetic, files, solvers])
def test_a_package_lists_just_the_names_that_it_offers(package):
    offered = {name for name, value in vars(package).items() if not isinstance(value, types.ModuleType)}
    assert set(package.__all__) == {name for name in offered if not name.startswith("_")}


@pytest.mark.parametrize("name", RESULTS | SETTINGS)
def test_it_is_immutable_and_can_be_a_key(name):
    made = (RESULTS | SETTINGS)[name]()
    assert len({made, made, copy.copy(made)}) == 2
    with pytest.raises(dataclasses.FrozenInstanceError):
        setattr(made, dataclasses.fields(made)[0].name, None)


@pytest.mark.parametrize("name", RESULTS)
def test_a_result_prints_its_numbers_and_not_its_workings(name):
    shown = repr(RESULTS[name]())
    assert "q=array(" in shown
    assert [word for word in ("MDP", " _", "paid=") if word in shown] == []
    assert ("policy=" in shown) == (name in ("solution", "steps"))


def test_the_weights_of_a_regulariser_must_be_named():
    with pytest.raises(TypeError, match="positional"):
        Regulariser(0.1)
