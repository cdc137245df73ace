"""Threads for the strips of one large image."""

import multiprocessing
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import eyecatch
from eyecatch.io.arrays import convert_to_pil
from eyecatch.ops.threads import count_strip_threads, process_strips

LARGE = 10**7


@pytest.fixture(autouse=True)
def simulate_three_cores(monkeypatch):
    monkeypatch.delenv("OMP_NUM_THREADS", raising=False)
    monkeypatch.setattr("os.process_cpu_count", lambda: 3)
    monkeypatch.setattr(multiprocessing, "parent_process", lambda: None)
    monkeypatch.setattr(threading, "main_thread", lambda thread=threading.current_thread(): thread)  # noqa: B008


def test_every_row_is_processed_once_and_no_thread_remains():
    counts, barrier, before = np.zeros(29), threading.Barrier(3), threading.active_count()

    def count_rows(span):
        barrier.wait(timeout=10)  # Raises unless three calls run at once.
        counts[span] += 1

    process_strips(count_rows, 29, 5, LARGE)
    assert (counts == 1).all()
    assert threading.active_count() == before


def test_small_image_stays_in_the_calling_thread():
    identifiers = set()
    process_strips(lambda _: identifiers.add(threading.get_ident()), 1000, 10, 10**6)
    assert identifiers == {threading.get_ident()}


def test_error_in_a_strip_reaches_the_caller():
    with pytest.raises(ZeroDivisionError):
        process_strips(lambda span: 1 / (span.start - 4), 9, 1, LARGE)


def test_workers_use_one_thread(monkeypatch):
    with ThreadPoolExecutor(1) as pool:
        assert pool.submit(count_strip_threads).result() == 1
    monkeypatch.setattr(multiprocessing, "parent_process", object)
    assert count_strip_threads() == 1


@pytest.mark.parametrize(
    ("setting", "expected"), [("1", 1), ("2", 2), ("64", 3), ("", 3), ("0", 1)]
)
def test_environment_limits_the_threads(monkeypatch, setting, expected):
    monkeypatch.setenv("OMP_NUM_THREADS", setting)
    assert count_strip_threads() == expected


@pytest.mark.parametrize("mode", ["RGB", "RGBA"])
def test_results_do_not_depend_on_the_thread_count(scene, monkeypatch, mode):
    image = scene((2400, 1750)).convert(mode)
    if mode == "RGBA":
        image.putalpha(image.getchannel("G"))

    def compute_results():
        saliency = eyecatch.predict(np.asarray(image).astype(np.uint16) * 257)
        views = (saliency.overlay(), saliency.contours(), saliency.mask())
        (thumbnail,) = eyecatch.make_thumbnails(
            image, ["1200x"], options=eyecatch.CropOptions(format="tif")
        )
        return [thumbnail.data, *(view.tobytes() for view in views)]

    expected = compute_results()
    monkeypatch.setenv("OMP_NUM_THREADS", "1")
    assert compute_results() == expected


def test_large_array_converts_to_an_equal_pil_image():
    pixels = np.random.default_rng(0).integers(0, 256, (1751, 2400, 3), np.uint8)
    for view in (pixels, pixels[::-1], pixels.swapaxes(0, 1)):
        np.testing.assert_array_equal(convert_to_pil(view), view)
