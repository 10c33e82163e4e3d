"""Three ways to run the same tasks: on threads, on a local Dask cluster, or on one that exists."""

import logging
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor, as_completed
from contextlib import ExitStack, contextmanager
from functools import partial
from importlib.util import find_spec
from typing import Any, Protocol

import torch

from pcloud.errors import InputError
from pcloud.progress import Track, silent

Task = Callable[[Track], Any]  # it can be pickled, and running it twice does no harm
LOOPBACK = "127.0.0.1"


class Runner(Protocol):
    """Gives the tasks' results, in their order. One process runs no more than `at_once` of them at a time."""

    def __call__(self, tasks: Sequence[Task], title: str, at_once: int) -> list[Any]: ...


def check_dask() -> None:
    """Refuse a cluster if the extra is missing."""
    if find_spec("distributed") is None:
        raise InputError(
            "--workers and --scheduler need Dask; run pip install '.[cluster]' in pcloud's folder"
        )


@contextmanager
def open_runner(workers: int | None, scheduler: str | None, track: Track) -> Iterator[Runner]:
    """So many local workers, or those of the scheduler at that address, or else torch's threads."""
    if workers is None and scheduler is None:
        yield partial(_on_threads, track)
        return
    import distributed

    with ExitStack() as stack:
        address = scheduler or stack.enter_context(_local_cluster(workers))
        try:
            client = stack.enter_context(distributed.Client(address, set_as_default=False))
        except (OSError, ValueError) as error:
            raise InputError(
                f"no Dask scheduler answers at {address} ({error}); check the address"
            ) from error
        yield partial(_on_cluster, client, track)


def _on_threads(track: Track, tasks: Sequence[Task], title: str, at_once: int) -> list[Any]:
    """A task on each thread keeps the cores busier than all threads on one task."""
    threads = torch.get_num_threads()
    at_once = min(at_once, threads, len(tasks))
    if len(tasks) == 1:
        return [tasks[0](track)]
    if at_once <= 1:
        return [tasks[number](track) for number in track(range(len(tasks)), title)]
    torch.set_num_threads(threads // at_once)
    pool = ThreadPoolExecutor(at_once)
    try:
        futures = [pool.submit(task, track if len(tasks) == at_once else silent) for task in tasks]
        return _results(futures, as_completed(futures), title, track)
    finally:
        pool.shutdown(cancel_futures=True)
        torch.set_num_threads(threads)


def _on_cluster(client: Any, track: Track, tasks: Sequence[Task], title: str, at_once: int) -> list[Any]:
    """Dask gives the tasks of a worker that dies to the others."""
    import distributed

    futures = [client.submit(_run, task, pure=False) for task in tasks]
    try:
        return _results(futures, distributed.as_completed(futures, loop=client.loop), title, track)
    except distributed.KilledWorker as error:
        raise InputError(
            "one task has ended several workers, probably for lack of memory; lower --memory or --workers"
        ) from error


def _run(task: Task) -> Any:
    return task(silent)


def _results(futures: Sequence[Any], completed: Iterator[Any], title: str, track: Track) -> list[Any]:
    results = {}
    for _ in track(range(len(futures)), title):
        future = next(completed)
        results[future] = future.result()
    return [results[future] for future in futures]


@contextmanager
def _local_cluster(workers: int | None) -> Iterator[Any]:
    import dask
    import distributed

    # Dask's default makes malloc give every freed array back to the system, which slows a model down.
    untrimmed = {"distributed.nanny.pre-spawn-environ.MALLOC_TRIM_THRESHOLD_": None}
    with (
        dask.config.set(untrimmed),
        distributed.LocalCluster(
            n_workers=workers,
            threads_per_worker=1,
            host=LOOPBACK,
            dashboard_address=None,
            # Even without a dashboard the scheduler serves its status, by default on every interface.
            scheduler_kwargs={"dashboard": False, "dashboard_address": f"{LOOPBACK}:0"},
            memory_limit=0,
            silence_logs=logging.CRITICAL,
        ) as cluster,
    ):
        yield cluster
