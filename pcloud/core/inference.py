"""Keep a model's answers apart from the settings of the program that calls it."""

import os
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import cache

import torch

from pcloud.process import is_forked

_lock = threading.Lock()
_callers: list[torch.dtype] = []  # the default type that each running call found


@contextmanager
def isolated() -> Iterator[None]:
    """A decorator or a context: float32 as the default type, no autocast, and one thread after a fork."""
    _check_threads(os.getpid())
    with _lock:
        _callers.append(torch.get_default_dtype())
        torch.set_default_dtype(torch.float32)
    try:
        with ExitStack() as stack:
            for device in filter(torch.is_autocast_enabled, ("cpu", "cuda", "mps", "xpu")):
                stack.enter_context(torch.autocast(device, enabled=False))
            yield
    finally:
        with _lock:  # the default is the whole process's, so only the last call to end restores it
            torch.set_default_dtype(_callers.pop())


@cache
def _check_threads(process: int) -> None:
    """OpenMP's threads do not survive a fork, and torch would wait for them. This is done once."""
    if is_forked():
        torch.set_num_threads(1)
