"""Ctrl-C that reaches the code that is waiting for it.

Python raises KeyboardInterrupt wherever the program happens to be. In a compiled call or an import it can turn into
another error, which would then be blamed on the user's claim. In a destructor or a C callback it is dropped.
"""

import signal
import sys
from _thread import interrupt_main
from collections.abc import Iterator
from contextlib import contextmanager
from threading import Timer, current_thread, main_thread

RETRY_SECONDS = 0.05  # Long enough to have left the destructor that dropped the interrupt.


class _Handler:
    pressed = False

    def __call__(self, *_: object) -> None:
        self.pressed = True
        raise KeyboardInterrupt


@contextmanager
def heeding_ctrl_c() -> Iterator[None]:
    """If Ctrl-C is pressed in the block, the block ends in KeyboardInterrupt, whatever else came of it.

    Of nested blocks only the innermost sees it. A program that ignores the signal, or handles it, is left to do so.
    """
    outer = signal.getsignal(signal.SIGINT)
    if current_thread() is not main_thread() or not (outer is signal.default_int_handler or type(outer) is _Handler):
        yield
        return
    handler, report, retries = _Handler(), sys.unraisablehook, []

    def dropped(event: "sys.UnraisableHookArgs") -> None:
        if event.exc_type is KeyboardInterrupt:
            retries.append(retry := Timer(RETRY_SECONDS, interrupt_main))
            retry.start()
        elif not handler.pressed:  # Afterwards, objects that were half built complain as they are destroyed.
            report(event)

    try:
        sys.unraisablehook = dropped
        signal.signal(signal.SIGINT, handler)
        yield
    finally:
        for retry in retries:
            retry.cancel()
        signal.signal(signal.SIGINT, outer)
        sys.unraisablehook = report
        if handler.pressed:
            raise KeyboardInterrupt
