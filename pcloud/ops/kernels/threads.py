"""Run kernels that release the GIL on as many threads as torch uses.

Numba's own parallel back ends either abort in a forked data-loader worker (OpenMP) or cannot be
called from two threads (workqueue). A plain pool has neither fault.
"""

import ctypes
import os
import sys
import threading
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import contextmanager
from functools import cache
from itertools import chain
from typing import Any, TypeVar

import torch

Item = TypeVar("Item")
Result = TypeVar("Result")

_state = threading.local()


@cache
def _pool(process: int, threads: int) -> ThreadPoolExecutor:
    """One pool per process: a forked child inherits the parent's pool but not its threads."""
    return ThreadPoolExecutor(threads, "pcloud")


@cache
def _openmp() -> Any:
    """What starts a parallel region in the OpenMP library that torch is linked to, or None."""
    return getattr(ctypes.CDLL(torch._C.__file__), "GOMP_parallel", None) if sys.platform == "linux" else None


@contextmanager
def torch_threads() -> Iterator[None]:
    """Within this, `thread_map` borrows torch's threads, which else spin on the cores that the pool needs.

    It is for code that takes turns with large torch operations: like those, it hangs in a forked child that
    keeps several threads.
    """
    before, _state.team = getattr(_state, "team", None), _openmp()
    try:
        yield
    finally:
        _state.team = before


def thread_count() -> int:
    """How many threads a call may use. Work that is already spread stays on its thread."""
    return 1 if getattr(_state, "busy", False) else torch.get_num_threads()


def thread_map(function: Callable[[Item], Result], items: Sequence[Item]) -> list[Result]:
    """`[function(item) for item in items]`, spread over the threads. The caller's own takes the first."""
    threads = thread_count()
    if threads == 1 or len(items) <= 1:
        return [function(item) for item in items]
    caller, waiting = threading.get_ident(), iter(range(1, len(items)))
    results: dict[int, Result] = {}
    errors: dict[int, BaseException] = {}

    def work() -> None:
        number = -1
        try:
            _state.busy = True
            for number in chain([0] * (threading.get_ident() == caller), waiting):
                results[number] = function(items[number])
        except BaseException as error:  # an interrupt too, which could not pass through C
            errors[number] = error
            deque(waiting, 0)
        finally:
            _state.busy = False

    if team := getattr(_state, "team", None):
        team(ctypes.CFUNCTYPE(None)(work), None, threads, 0)
    else:
        helpers = [_pool(os.getpid(), threads - 1).submit(work) for _ in range(min(threads, len(items)) - 1)]
        work()
        wait([helper for helper in helpers if not helper.cancel()])
    if errors:
        raise errors[min(errors)]
    return [results[number] for number in range(len(items))]


def spans(count: int, smallest: int) -> list[slice]:
    """Cut `range(count)` into a few slices per thread, none much shorter than `smallest`."""
    parts = max(1, min(count // smallest, 4 * thread_count()))
    return [slice(count * part // parts, count * (part + 1) // parts) for part in range(parts)]
