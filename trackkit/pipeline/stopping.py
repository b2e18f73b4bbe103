"""Ctrl-C and SIGTERM, put off until the end of the frame in hand."""

import signal
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager

_USUAL = (signal.default_int_handler, signal.SIG_DFL)


@contextmanager
def stop_requests(on_request: Callable[[], None]) -> Iterator[threading.Event]:
    """An event that the first signal sets. A second one interrupts at once."""
    requested = threading.Event()

    def handle(*_: object) -> None:
        if requested.is_set():
            raise KeyboardInterrupt
        requested.set()
        on_request()

    is_main = threading.current_thread() is threading.main_thread()
    ours = [k for k in (signal.SIGINT, signal.SIGTERM) if is_main and signal.getsignal(k) in _USUAL]
    before = {number: signal.signal(number, handle) for number in ours}
    try:
        yield requested
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)
