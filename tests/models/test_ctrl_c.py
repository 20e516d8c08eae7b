"""A block that heeds Ctrl-C ends in KeyboardInterrupt, wherever the interrupt was raised."""

import signal
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import pytest

from mdpcheck.models.interrupts import RETRY_SECONDS, heeding_ctrl_c


def press():
    signal.raise_signal(signal.SIGINT)


class Destroyed:
    def __init__(self, last_act):
        self.last_act = last_act

    def __del__(self):
        self.last_act()


@pytest.fixture(autouse=True)
def reported(monkeypatch):
    """The errors that Python could not raise. A background job inherits an ignored Ctrl-C, so it is restored here."""
    monkeypatch.setattr(sys, "unraisablehook", lambda event: errors.append(event.exc_type))
    errors, hook, outer = [], sys.unraisablehook, signal.signal(signal.SIGINT, signal.default_int_handler)
    yield errors
    assert signal.signal(signal.SIGINT, outer) is signal.default_int_handler
    assert sys.unraisablehook is hook


def is_interrupted(action):
    try:
        with heeding_ctrl_c():
            action()
    except KeyboardInterrupt:
        return True
    return False


def swallow():
    with suppress(KeyboardInterrupt):
        press()


def disguise():
    try:
        press()
    except KeyboardInterrupt as error:
        raise ImportError from error


@pytest.mark.parametrize("action", [press, swallow, disguise])
def test_an_interrupt_that_is_swallowed_or_disguised_still_ends_the_block(action):
    assert is_interrupted(action)


def test_it_ends_the_innermost_block_at_once():
    seen = []
    assert not is_interrupted(lambda: seen.append(is_interrupted(lambda: (press(), seen.append("went on")))))
    assert seen == [True]


def test_an_interrupt_that_a_destructor_drops_is_sent_again(reported):
    finished = []

    def work():
        Destroyed(press)
        for _ in range(3_000):
            time.sleep(0.01)
        finished.append(True)

    assert is_interrupted(work)
    assert finished == reported == []


def test_it_is_not_sent_again_once_the_block_has_ended():
    assert is_interrupted(lambda: Destroyed(press))
    assert not is_interrupted(lambda: time.sleep(3 * RETRY_SECONDS))


def test_other_errors_in_destructors_are_reported_until_the_interrupt(reported):
    def work():
        Destroyed(lambda: 1 / 0)
        swallow()
        Destroyed([].pop)

    assert is_interrupted(work)
    assert reported == [ZeroDivisionError]


def test_a_programs_own_handler_and_other_threads_are_left_alone():
    heard = []
    signal.signal(signal.SIGINT, lambda *_: heard.append(True))
    assert (is_interrupted(press), heard) == (False, [True])
    signal.signal(signal.SIGINT, signal.default_int_handler)
    with ThreadPoolExecutor(1) as pool:
        assert pool.submit(is_interrupted, int).result() is False
