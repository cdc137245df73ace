"""An ordered, lazy map over worker processes."""

import gc
import os
import pickle
import signal
import threading
from collections import deque
from collections.abc import Callable, Generator, Iterable
from itertools import batched, islice
from typing import Any

from eyecatch.errors import EyecatchError, InputError
from eyecatch.ops.blas import limit_blas_threads

_MAX_CHUNK_SIZE = 16
_CHUNKS_PER_WORKER = 6  # Submitted ahead, so that one huge image does not stall the other workers.
_worker_function: Callable[[Any], Any]


def resolve_worker_count(workers: int | None) -> int:
    """Return ``workers``, or by default the cores that CPU affinity and container limits allow."""
    if workers is None:
        from loky import cpu_count

        return int(cpu_count())
    if not isinstance(workers, int) or workers < 1:
        raise InputError(f"workers must be an integer of at least 1, not {workers!r}")
    return workers


def map_in_processes[T, R](
    function: Callable[[T], R],
    items: Iterable[T],
    workers: int | None,
    *,
    item_count: int,
    on_crash: Callable[[T], R],
) -> Generator[R]:
    """Yield ``map(function, items)`` from worker processes, which end with their parent.

    An item that kills its process yields ``on_crash(item)``. ``item_count``, which may be a lower
    bound, sets the size of the pool and of its chunks. No ``__main__`` guard is needed.
    """
    can_fork = _is_single_threaded()
    if item_count <= 1 and can_fork:  # Importing the pool would take longer than one photo.
        yield from (_call_in_fork(function, item, on_crash) for item in items)
        return
    from concurrent.futures import BrokenExecutor
    from multiprocessing import get_context

    from loky.backend import get_context as get_loky_context
    from pebble import ProcessExpired, ProcessPool

    def submit_chunk(chunk: tuple[T, ...]) -> tuple[tuple[T, ...], Any]:
        return chunk, pool.schedule(_run_chunk, [chunk])

    def collect_results(chunk: tuple[T, ...], future: Any, *, is_retry: bool = False) -> list[R]:
        try:
            return list(future.result())
        except ProcessExpired:  # Each item is retried alone, to find which one crashes.
            if is_retry:
                return [on_crash(*chunk)]
            return [collect_results(*submit_chunk((item,)), is_retry=True)[0] for item in chunk]

    workers = max(1, min(resolve_worker_count(workers), item_count))
    chunk_size = max(1, min(_MAX_CHUNK_SIZE, item_count // (4 * _CHUNKS_PER_WORKER * workers)))
    context = get_context("fork") if can_fork else get_loky_context("loky")
    pool = ProcessPool(workers, 0, _initialize_worker, [function, can_fork], context)
    join_thread = threading.Thread(target=pool.join, daemon=True)
    submissions = map(submit_chunk, batched(items, chunk_size, strict=False))
    pending = deque[tuple[tuple[T, ...], Any]]()
    try:
        pending.extend(islice(submissions, _CHUNKS_PER_WORKER * workers))
        while pending:
            results = collect_results(*pending.popleft())
            pending.extend(islice(submissions, 1))
            yield from results
    except BrokenExecutor as error:
        raise EyecatchError(f"the worker processes could not run: {error}") from error
    finally:
        pool.stop()  # type: ignore[no-untyped-call]
        join_thread.start()
        if pending:  # Joining polls for 0.1 s, which is worth waiting for only to stop writers.
            join_thread.join()


def _is_single_threaded() -> bool:
    """Return whether forking is known to be safe: on Linux, with no other native thread."""
    return os.path.isdir("/proc/self/task") and len(os.listdir("/proc/self/task")) == 1  # noqa: PTH112, PTH208


def _call_in_fork[T, R](function: Callable[[T], R], item: T, on_crash: Callable[[T], R]) -> R:
    reader, writer = os.pipe()
    gc.freeze()  # A collection in either process would copy every shared page.
    if not (pid := os.fork()):
        try:
            gc.disable()  # The child ends after one item.
            with os.fdopen(writer, "wb") as pipe:
                os.close(reader)
                try:
                    pickle.dump((function(item), None), pipe)
                except Exception as error:
                    pickle.dump((None, error), pipe)
        finally:
            os._exit(0)
    os.close(writer)
    try:
        with os.fdopen(reader, "rb") as pipe:
            result, exception = pickle.load(pipe)
    except EOFError, pickle.UnpicklingError:
        result, exception = on_crash(item), None
    finally:
        os.kill(pid, signal.SIGKILL)
        os.waitpid(pid, 0)
    if exception:
        raise exception
    return result  # type: ignore[no-any-return]


def _initialize_worker(function: Callable[[Any], Any], is_forked: bool) -> None:
    global _worker_function
    _worker_function = function if is_forked else limit_blas_threads()(function)


def _run_chunk(chunk: tuple[Any, ...]) -> list[Any]:
    return [_worker_function(item) for item in chunk]
