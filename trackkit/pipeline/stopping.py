"""Ctrl-C and SIGTERM, put off until the end of the frame in hand."""

import signal
import threading
from collections.abc import Callable, Iterable, Iterator
from typing import Self, TypeVar

Item = TypeVar("Item")
_USUAL = (signal.default_int_handler, signal.SIG_DFL)


class Stop:
    """Within its block, the first signal is only noted. A second one interrupts at once."""

    def __init__(self, on_request: Callable[[], None] = lambda: None) -> None:
        self._on_request = on_request
        self.is_requested = self.has_cut = False

    def __enter__(self) -> Self:
        is_main = threading.current_thread() is threading.main_thread()
        ours = [
            k for k in (signal.SIGINT, signal.SIGTERM) if is_main and signal.getsignal(k) in _USUAL
        ]
        self._before = {number: signal.signal(number, self._handle) for number in ours}
        return self

    def __exit__(self, *_: object) -> None:
        for number, handler in self._before.items():
            signal.signal(number, handler)

    def until(self, items: Iterable[Item]) -> Iterator[Item]:
        """The items, up to the one in hand when a stop is requested."""
        for item in items:
            yield item
            if self.is_requested:
                self.has_cut = True
                return

    def _handle(self, *_: object) -> None:
        if self.is_requested:
            raise KeyboardInterrupt
        self.is_requested = True
        self._on_request()
