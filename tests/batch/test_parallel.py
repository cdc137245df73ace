import itertools
import multiprocessing
import signal
import subprocess
import sys
from functools import partial

import pytest

from eyecatch.batch.parallel import map_in_processes
from eyecatch.errors import EyecatchError

# The workers cannot import a test module, so their work is given as expressions for `eval`.
CRASH = f"__import__('os').kill(__import__('os').getpid(), {int(signal.SIGKILL)})"


def test_a_crash_fails_only_its_own_item():
    items = [CRASH if number == 7 else str(number) for number in range(100)]
    results = map_in_processes(eval, items, 2, item_count=100, on_crash=lambda _: "crashed")
    assert list(results) == ["crashed" if item == CRASH else int(item) for item in items]


def test_an_item_that_crashes_once_is_retried(tmp_path):
    marker = f"__import__('pathlib').Path({str(tmp_path / 'marker')!r})"
    items = [f"{marker}.exists() or {marker}.touch() or {CRASH}", "2"]
    assert list(map_in_processes(eval, items, 1, item_count=2, on_crash=print)) == [True, 2]


def test_an_error_is_raised_in_order_and_ends_the_workers():
    counter = itertools.count(-5)
    results = map_in_processes(partial(divmod, 60), counter, 1, item_count=9, on_crash=print)
    assert [quotient for quotient, _ in itertools.islice(results, 5)] == [-12, -15, -20, -30, -60]
    with pytest.raises(ZeroDivisionError):
        next(results)
    assert next(counter) < 300
    assert not multiprocessing.active_children()


class Unloadable:
    def __reduce__(self):
        return eval, ("__import__('os')._exit(1)",)


def test_workers_that_cannot_start_are_one_error(monkeypatch):
    monkeypatch.setattr("eyecatch.batch.parallel._is_single_threaded", lambda: False)
    with pytest.raises(EyecatchError, match="could not run"):
        list(map_in_processes(Unloadable(), range(5), 1, item_count=5, on_crash=print))


def test_a_single_item_passes_its_exception_to_the_parent():
    script = (
        "from eyecatch.batch.parallel import map_in_processes\n"
        "list(map_in_processes(int, ['x'], 1, item_count=1, on_crash=print))"
    )
    process = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert process.stderr.splitlines()[-1].startswith("ValueError: invalid literal")
