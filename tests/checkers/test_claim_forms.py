"""A claim may be any callable that is written in Python, and is held to the same rules in each form."""

from functools import cache, partial

import numpy as np
import pytest

from mdpcheck.checkers import at_most, claim, search, verify
from mdpcheck.checkers.claims.judging import judge_in_floats
from mdpcheck.checkers.tracing import Untraceable
from mdpcheck.checkers.tracing.statements import statement_of
from mdpcheck.models import figure2, solve


def bounded(mdp, size=1):
    """No value is larger than the largest reward for ever."""
    return at_most(solve(mdp).v, size / (1 - mdp.gamma))


def tells_arrays_apart(mdp):
    return at_most(mdp.rewards, 0 if isinstance(mdp.rewards, np.ndarray) else 1)


def forms(function):
    class Holder:
        def method(self, mdp):
            return function(mdp)

        __call__ = method

    return {"partial": partial(function), "cache": cache(function), "method": Holder().method, "object": Holder()}


@pytest.mark.parametrize("form", forms(bounded))
def test_a_true_claim_is_proved_and_a_false_one_refuted(form):
    true, false = (claim(forms(each)[form], cases=200) for each in (bounded, lambda mdp: bounded(mdp, 0.5)))
    assert (verify(true)[0].verdict, search(false).verdict) == ("proved", "refuted")
    assert true.place.file == __file__


def test_an_object_has_the_name_of_its_class():
    class Bound:
        def __call__(self, mdp):
            return bounded(mdp)

    assert (claim(Bound()).name, claim(Bound()).description) == ("Bound", "")


def endless(mdp, sign=1):
    while sign:
        sign = -sign


class Loops:
    __sign = 1

    def method(self, mdp):
        return endless(mdp)

    __call__ = method

    def private(self, mdp):
        while not self.__sign:
            pass
        return bounded(mdp)


@pytest.mark.parametrize("function", [partial(endless, sign=2), Loops().method, Loops()])
def test_an_endless_loop_is_stopped_in_each_form(function):
    assert judge_in_floats(claim(function), figure2("1/2").to_float(), {}) is None


def test_a_method_with_a_loop_keeps_its_private_names():
    assert judge_in_floats(claim(Loops().private), figure2("1/2").to_float(), {})


def test_a_partial_has_the_name_and_the_description_of_its_function():
    none = claim(partial(bounded, size=0), cases=200)
    assert (none.name, none.description, search(none).verdict) == ("bounded", bounded.__doc__, "refuted")


@pytest.mark.parametrize("function", [*forms(tells_arrays_apart).values(), np.errstate()(tells_arrays_apart)])
def test_no_form_hides_from_the_tracer_what_the_claim_does(function):
    with pytest.raises(Untraceable):
        statement_of(claim(function))
