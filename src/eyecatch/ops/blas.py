"""A scoped limit of one BLAS thread, for use while eyecatch's own threads occupy the cores."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from typing import Any


class _BlasLimit:
    """A reference-counted limit: the thread count is process-wide, so the last task restores it."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._active_count = 0
        self._limit: Any = None

    @contextmanager
    def acquire(self) -> Iterator[None]:
        with self._lock:
            if not self._active_count:
                self._limit = _get_blas_controller().limit(limits=1)
            self._active_count += 1
        try:
            yield
        finally:
            with self._lock:
                self._active_count -= 1
                if not self._active_count:
                    self._limit.restore_original_limits()


@cache
def _get_blas_controller() -> Any:
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController().select(user_api="blas")


limit_blas_threads = _BlasLimit().acquire
