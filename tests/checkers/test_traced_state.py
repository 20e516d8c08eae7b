"""A claim that keeps state from one call to the next is not traced, and what the attempt changed is put back."""

import functools
from types import ModuleType, SimpleNamespace

import pytest

from mdpcheck.checkers import claim
from mdpcheck.checkers.tracing import Untraceable, state, trace

SEEN, CACHE, NESTED, SPACE, CALLS = [1], {"old": 1}, ({"inner": [1]},), SimpleNamespace(last=1), 0
MARKS = {1}
helpers = ModuleType("helpers")
helpers.LOG, helpers.helpers = [1], helpers


class Counter:
    count = spare = 0

    def __init__(self):
        self.own = [1]

    def note(self, x):
        self.own.append(x)

    def share(self, x):
        SEEN.append(x)


COUNTER = Counter()
NOTE, SHARE = Counter().note, Counter().share


def note(log, x):
    log.append(x)


BY_POSITION, BY_NAME = functools.partial(note, [1]), functools.partial(note, log=[1])


def appending(mdp):
    SEEN.append(mdp.n_states)


def replacing(mdp):
    CACHE["old"] = mdp.n_states


def in_a_set(mdp):
    marks = MARKS
    marks |= {2}


def deep_inside(mdp):
    NESTED[0]["inner"][0] = mdp.gamma


def in_a_namespace(mdp):
    SPACE.last = mdp.gamma


def rebinding(mdp):
    global CALLS
    CALLS += 1


def in_a_module(mdp):
    helpers.helpers.LOG.append(mdp.gamma)


def on_a_class(mdp):
    COUNTER.__class__.count, COUNTER.__class__.added = mdp.gamma, 1
    del COUNTER.__class__.spare


def in_a_default(mdp, log=[1]):  # noqa: B006
    log.append(mdp.gamma)


def in_a_named_default(mdp, *, log=[1]):  # noqa: B006
    log.append(mdp.gamma)


def on_itself(mdp):
    on_itself.last = mdp.gamma


def enclosing():
    last = 1

    def remembering(mdp):
        nonlocal last
        last = mdp.gamma
        return lambda: unset

    return remembering
    unset = None  # Its cell stays empty.


IN_A_CELL, CACHED, DECLARED = enclosing(), functools.cache(appending), claim(appending)
THROUGH_A_PARTIAL = functools.partial(appending)


def everything():
    return repr(
        [
            *(SEEN, CACHE, MARKS, NESTED, SPACE, CALLS, helpers.LOG, COUNTER.own, NOTE.__self__.own),
            *(sorted(vars(Counter)), Counter.count, BY_POSITION.args, BY_NAME.keywords, vars(on_itself)),
            *(in_a_default.__defaults__, in_a_named_default.__kwdefaults__, IN_A_CELL.__closure__[0].cell_contents),
        ]
    )


def test_state_is_noticed_wherever_it_is_kept_and_is_put_back():
    before = everything()
    for where, action in [
        ("SEEN", appending),
        ("CACHE", replacing),
        ("MARKS", in_a_set),
        ("NESTED", deep_inside),
        ("SPACE", in_a_namespace),
        ("a global variable", rebinding),
        ("LOG", in_a_module),
        ("COUNTER", on_a_class),
        ("COUNTER", lambda mdp: COUNTER.note(mdp.gamma)),
        ("NOTE", lambda mdp: NOTE(mdp.gamma)),
        ("SEEN", lambda mdp: SHARE(mdp.gamma)),
        ("BY_POSITION", lambda mdp: BY_POSITION(mdp.gamma)),
        ("BY_NAME", lambda mdp: BY_NAME(x=mdp.gamma)),
        ("SEEN", lambda mdp: THROUGH_A_PARTIAL(mdp)),
        ("SEEN", lambda mdp: CACHED(mdp)),
        ("SEEN", lambda mdp: DECLARED(mdp)),
        ("in_a_default", in_a_default),
        ("in_a_named_default", in_a_named_default),
        ("on_itself", on_itself),
        ("last", IN_A_CELL),
    ]:
        each = claim(lambda mdp, action=action: [action(mdp), True][1])
        line = each.function.__code__.co_firstlineno
        with pytest.raises(Untraceable, match=f"^test_traced_state.py, line {line}: it keeps state in {where}$"):
            trace(each, exact=False)
        assert everything() == before


def test_state_is_put_back_when_the_trace_fails_for_another_reason():
    with pytest.raises(Untraceable, match="neither a comparison"):
        trace(claim(appending))
    assert SEEN == [1]


def test_what_is_only_read_is_no_state(monkeypatch):
    reading = claim(lambda mdp: mdp.gamma <= NESTED[0]["inner"][0] + COUNTER.count + helpers.LOG[0] + SPACE.last)
    assert trace(reading).paths
    monkeypatch.setattr(state, "MAX_OBJECTS", 5)
    with pytest.raises(
        Untraceable, match=": it can reach more than 5 objects, too many to see whether it keeps state$"
    ):
        trace(reading)
