"""Termination signals as exceptions, so that temporary files are removed as they are after Ctrl-C."""

import signal
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from types import FrameType

_TERMINATION_SIGNALS = [number for number in signal.Signals if number.name in ("SIGTERM", "SIGHUP")]


class Terminated(KeyboardInterrupt):
    """The process received the termination signal `number`."""

    def __init__(self, number: int) -> None:
        super().__init__(number)
        self.number = number


@contextmanager
def raise_on_termination() -> Iterator[None]:
    """Raise `Terminated` on SIGTERM or SIGHUP. A signal that is ignored, as under `nohup`, stays ignored."""
    with ExitStack() as handlers:
        for number in _TERMINATION_SIGNALS:
            if threading.current_thread() is threading.main_thread() and signal.getsignal(number) == signal.SIG_DFL:
                handlers.callback(signal.signal, number, signal.signal(number, _raise_terminated))
        yield


def find_signal(error: BaseException | None) -> int | None:
    """Return the signal that caused `error`, if any. Compiled libraries wrap an interrupt in their own errors."""
    if error is None:
        return None
    if isinstance(error, KeyboardInterrupt):
        return error.number if isinstance(error, Terminated) else signal.SIGINT
    return find_signal(error.__context__)


def _raise_terminated(number: int, _frame: FrameType | None) -> None:
    # `timeout` signals both the process and its group, and the second signal must not interrupt the cleanup.
    signal.signal(number, signal.SIG_IGN)
    raise Terminated(number)
