"""What has happened to this process: a signal that asks it to stop, or a fork."""

import os
import signal
import sys
import threading
import time
from _thread import interrupt_main
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

STOPS = [getattr(signal, name) for name in ("SIGINT", "SIGTERM", "SIGHUP") if hasattr(signal, name)]
GRACE = 1.0  # seconds; `timeout` and shells send a signal twice, which must not cut the clean-up short
IMPORTED_IN = os.getpid()


def is_forked() -> bool:
    """Such a process has its parent's thread pools without their threads, and would wait on them for ever."""
    import multiprocessing

    worker = multiprocessing.parent_process() and multiprocessing.get_start_method() != "spawn"
    return bool(worker) or os.getpid() != IMPORTED_IN


class Stop:
    """A handler that turns a signal into `KeyboardInterrupt`, so that temporary files are removed.

    Native code may swallow that exception or turn it into another, so `number` remembers the signal.
    """

    def __init__(self) -> None:
        self.number: int | None = None
        self.raised = -GRACE
        self.process = os.getpid()

    def __call__(self, number: int, frame: object) -> None:
        if os.getpid() != self.process:  # a forked worker ends as it would without a handler
            os._exit(128 + number)
        self.number = self.number or number
        if time.monotonic() > self.raised + GRACE:
            self.raised = time.monotonic()
            raise KeyboardInterrupt


@contextmanager
def stopping_on_signals() -> Iterator[Stop]:
    """For a command. A signal that is ignored, as under `nohup`, stays so."""
    stop = Stop()
    if threading.current_thread() is not threading.main_thread():
        yield stop
        return
    heard = [number for number in STOPS if signal.getsignal(number) not in (signal.SIG_IGN, None)]
    handlers = {number: signal.signal(number, stop) for number in heard}
    hook = sys.unraisablehook
    retry = threading.Timer(0, bool)

    def raise_again(swallowed: Any) -> None:
        """An exception in a finaliser goes no further."""
        nonlocal retry
        if stop.number is None:
            return hook(swallowed)
        if swallowed.exc_type is not KeyboardInterrupt:
            return None  # such as a data loader's complaint that the same signal has ended its workers
        stop.raised = -GRACE
        retry = threading.Timer(0.05, interrupt_main, [stop.number])
        retry.start()

    sys.unraisablehook = raise_again
    try:
        yield stop
    finally:
        retry.cancel()
        sys.unraisablehook = hook
        for number, handler in handlers.items():
            signal.signal(number, handler)


def check_not_stopped() -> None:
    """Raise `KeyboardInterrupt` if a command has had a signal, of which an error may be the disguise."""
    if any(getattr(signal.getsignal(number), "number", None) for number in STOPS):
        raise KeyboardInterrupt
