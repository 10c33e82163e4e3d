"""Run kernels that release the GIL on as many threads as torch uses.

Numba's own parallel back ends either abort in a forked data-loader worker (OpenMP) or cannot be
called from two threads (workqueue). A plain pool has neither fault.
"""

import os
import threading
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from typing import TypeVar

import torch

Item = TypeVar("Item")
Result = TypeVar("Result")

_state = threading.local()


@cache
def _pool(process: int, threads: int) -> ThreadPoolExecutor:
    """One pool per process: a forked child inherits the parent's pool but not its threads."""
    return ThreadPoolExecutor(threads, "pcloud", initializer=lambda: setattr(_state, "busy", True))


def thread_count() -> int:
    """How many threads a call may use. Work that is already on the pool stays on its thread."""
    return 1 if getattr(_state, "busy", False) else torch.get_num_threads()


def thread_map(function: Callable[[Item], Result], items: Sequence[Item]) -> list[Result]:
    """`[function(item) for item in items]`, spread over the threads."""
    threads = thread_count()
    if threads == 1 or len(items) <= 1:
        return [function(item) for item in items]
    return list(_pool(os.getpid(), threads).map(function, items))


def spans(count: int, smallest: int) -> list[slice]:
    """Cut `range(count)` into a few slices per thread, none much shorter than `smallest`."""
    parts = max(1, min(count // smallest, 4 * thread_count()))
    return [slice(count * part // parts, count * (part + 1) // parts) for part in range(parts)]
