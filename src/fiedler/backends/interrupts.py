"""Let Ctrl-C through while a library call runs that never looks for it."""

import threading
from collections.abc import Callable
from concurrent.futures import Future
from typing import Any


def interruptibly[Result](function: Callable[..., Result], *arguments: Any) -> Result:
    """Wait for a call on another thread. It must release the GIL. If interrupted, it runs on and is forgotten."""
    outcome: Future[Result] = Future()

    def work() -> None:
        try:
            outcome.set_result(function(*arguments))
        except Exception as error:
            outcome.set_exception(error)

    # Not a pool's thread, for which the interpreter would wait before it exits.
    threading.Thread(target=work, name="fiedler", daemon=True).start()
    return outcome.result()
