"""Threads for many images, and for the strips of one large image."""

import os
import sys
import threading
from collections.abc import Callable, Generator, Iterable

from eyecatch.ops.blas import limit_blas_threads

MIN_THREADED_PIXELS = 1 << 22
"""For fewer pixels, the threads' overhead exceeds their gain."""
_MAX_STRIP_THREADS = 4  # More would wait for memory, and for the GIL.


def map_in_threads[T, R](
    function: Callable[[T], R], items: Iterable[T], workers: int
) -> Generator[R]:
    """Yield ``map(function, items)`` from ``workers`` threads, two items per thread ahead."""
    from concurrent.futures import ThreadPoolExecutor

    with ThreadPoolExecutor(workers, "eyecatch") as pool:
        yield from pool.map(limit_blas_threads()(function), items, buffersize=2 * workers)


def process_strips(
    function: Callable[[slice], None], row_count: int, strip_height: int, pixel_count: float
) -> None:
    """Call ``function`` with each slice of ``strip_height`` of the ``row_count`` rows.

    If ``pixel_count`` is large the calls run in threads, so each must write to its own rows only.
    """
    tops = range(0, row_count, strip_height)
    thread_count = count_strip_threads() if pixel_count >= MIN_THREADED_PIXELS else 1

    def process_partition(index: int) -> None:
        for top in tops[index::thread_count]:
            function(slice(top, min(top + strip_height, row_count)))

    if thread_count == 1:
        process_partition(0)
    else:
        list(map_in_threads(process_partition, range(thread_count), thread_count))


def count_strip_threads() -> int:
    """Return the number of threads for one image.

    It is 1 in any worker thread or worker process, whose pool is assumed to occupy the cores.
    """
    multiprocessing = sys.modules.get("multiprocessing")  # Every worker process has imported it.
    is_worker_process = multiprocessing is not None and multiprocessing.parent_process() is not None
    if is_worker_process or threading.current_thread() is not threading.main_thread():
        return 1
    setting = os.environ.get("OMP_NUM_THREADS", "")
    limit = int(setting) if setting.isdecimal() else _MAX_STRIP_THREADS
    return max(1, min(limit, _MAX_STRIP_THREADS, os.process_cpu_count() or 1))
