import io
import itertools
import multiprocessing
import subprocess
import sys
import threading
import time
from functools import partial

import numpy as np
import pytest
from PIL import Image, ImageSequence
from threadpoolctl import threadpool_info, threadpool_limits

import eyecatch
from eyecatch import Adjusted, ImageError, predict, predict_many
from eyecatch.batch import stream as many
from eyecatch.errors import InputError


def get_red_channel(pixels):
    return pixels[..., 0]


@pytest.fixture(scope="module")
def arrays(scene):
    return [np.asarray(scene((64, 48), (0.1 + i / 15, 0.5), i)) for i in range(12)]


@pytest.fixture(scope="module")
def paths(arrays, tmp_path_factory):
    directory = tmp_path_factory.mktemp("many")
    for index, array in enumerate(arrays):
        Image.fromarray(array).save(directory / f"{index:02}.png")
    return sorted(directory.iterdir())


def assert_same(results, sources, model=get_red_channel):
    for result, source in zip(list(results), sources, strict=True):
        np.testing.assert_array_equal(result.grid, predict(source, model).grid)


@pytest.mark.parametrize("workers", [None, 1, 3])
def test_results_keep_the_order_of_mixed_sources(arrays, paths, workers):
    data = paths[2].read_bytes()
    sources = [paths[0], arrays[1], data, Image.fromarray(arrays[3]), io.BytesIO(data)]
    results = predict_many(sources, lambda pixels: pixels[..., 0], workers=workers)
    assert_same(results, [*arrays[:4], arrays[2]])


def test_accepts_a_directory_and_a_bgr_stack(arrays, paths):
    assert_same(predict_many(paths[0].parent, get_red_channel), arrays)
    assert_same(predict_many(np.stack(arrays)[..., ::-1], get_red_channel, bgr=True), arrays)


def test_an_endless_stream_has_bounded_read_ahead(arrays):
    counter = itertools.count()
    results = predict_many((arrays[0] for _ in counter), get_red_channel, workers=2)
    assert next(counter) == 0
    assert len(list(itertools.islice(results, 20))) == 20
    results.close()
    assert next(counter) <= 26
    assert not [thread for thread in threading.enumerate() if "eyecatch" in thread.name]


def test_producers_may_reuse_a_buffer_an_image_or_close_their_files(arrays, paths, tmp_path):
    def reuse_buffer():
        buffer = np.empty_like(arrays[0])
        for array in arrays:
            buffer[:] = array
            yield buffer

    def close_files():
        for path in paths:
            with path.open("rb") as file:
                yield file

    first, *rest = map(Image.fromarray, arrays)
    first.save(tmp_path / "pages.tiff", save_all=True, append_images=rest)
    with Image.open(tmp_path / "pages.tiff") as pages:
        for stream in (reuse_buffer(), close_files(), ImageSequence.Iterator(pages)):
            results = list(predict_many(stream, get_red_channel, workers=3))
            assert_same(results, arrays)
            np.testing.assert_array_equal(results[1].picture.to_array(), arrays[1])


def test_a_bad_input_raises_in_order_with_its_name(arrays, tmp_path):
    results = predict_many([arrays[0], tmp_path / "gone.jpg", arrays[1]], get_red_channel)
    next(results)
    with pytest.raises(ImageError, match=r"gone\.jpg"):
        next(results)


def test_errors_can_be_yielded(arrays):
    results = list(
        predict_many([b"junk", arrays[0], None, np.ones(3)], get_red_channel, errors="yield")
    )
    assert [type(result) for result in results[::2]] == [ImageError] * 2
    assert str(results[3]).startswith("image 3: ")
    assert_same(results[1:2], arrays[:1])


def test_a_producer_error_is_raised_after_earlier_results(arrays):
    def produce_then_raise():
        yield from arrays[:3]
        raise KeyError("camera")

    results = predict_many(produce_then_raise(), get_red_channel, workers=4)
    assert_same(itertools.islice(results, 3), arrays[:3])
    with pytest.raises(KeyError):
        next(results)


@pytest.mark.parametrize(
    ("images", "options"),
    [
        ("photo.jpg", {}),
        (b"bytes", {}),
        (None, {}),
        (np.zeros((8, 8, 3), np.uint8), {}),
        ([], {"errors": "skip"}),
        ([], {"workers": 0}),
        ([], {"model": "nope"}),
    ],
)
def test_wrong_arguments_fail_at_the_call(images, options):
    with pytest.raises(InputError):
        predict_many(images, **options)


def test_calls_of_a_stateful_function_are_serialized(arrays):
    state = np.empty((48, 64), np.float32)

    def network(pixels):
        state[:] = pixels[..., 0]
        time.sleep(0.002)
        return state

    assert_same(predict_many(arrays, Adjusted(network)), arrays)


def test_blas_thread_counts_are_restored_after_interleaved_runs(arrays):
    def get_thread_counts():
        return [pool["num_threads"] for pool in threadpool_info()]

    with threadpool_limits(2):
        before = get_thread_counts()
        first, second = (predict_many(arrays, get_red_channel, workers=2) for _ in range(2))
        next(first), next(second), list(first), list(second)
        assert get_thread_counts() == before


def test_a_long_list_of_paths_uses_processes(paths, monkeypatch):
    monkeypatch.setattr(many, "_MIN_PATHS_FOR_PROCESSES", 2)
    results = predict_many([*paths, "gone.png"], "li2015", workers=2, errors="yield")
    head = list(itertools.islice(results, 4))
    assert len(multiprocessing.active_children()) >= 2
    *tail, error = results
    assert_same(head + tail, paths, "li2015")
    assert tail[0].overlay().size == (64, 48)
    assert isinstance(error, ImageError)


SCRIPT = """
import multiprocessing, sys
import eyecatch
from eyecatch.batch import stream as many
many._MIN_PATHS_FOR_PROCESSES = 2

def count():
    print(len(list(eyecatch.predict_many(sys.argv[1], "li2015", workers=2))), flush=True)
"""
DAEMONS = """
if __name__ == "__main__":
    count()
    for method in {"fork", "spawn"} & set(multiprocessing.get_all_start_methods()):
        child = multiprocessing.get_context(method).Process(target=count, daemon=True)
        child.start()
        child.join()
        assert child.exitcode == 0
"""


@pytest.mark.parametrize("ending", ["count()", DAEMONS], ids=["no main guard", "daemons"])
def test_runs_without_a_main_guard_and_in_daemons(paths, tmp_path, ending):
    (tmp_path / "script.py").write_text(SCRIPT + ending)
    command = [sys.executable, tmp_path / "script.py", paths[0].parent]
    process = subprocess.run(command, capture_output=True, text=True, timeout=120)
    assert (process.returncode, set(process.stdout.split())) == (0, {"12"}), process.stderr


def predict_first_grid(model, images):
    return next(eyecatch.predict_many(images, model)).grid


@pytest.mark.filterwarnings("ignore::DeprecationWarning", "ignore:This DataLoader")
@pytest.mark.skipif(sys.platform != "linux", reason="only a forked worker can see this file")
def test_a_model_works_in_a_dataloader_worker(photo):
    DataLoader = pytest.importorskip("torch.utils.data").DataLoader

    collate = partial(predict_first_grid, eyecatch.Gaze())
    (grid,) = DataLoader(
        [photo], num_workers=1, collate_fn=collate, timeout=60, multiprocessing_context="fork"
    )
    np.testing.assert_array_equal(grid, eyecatch.predict(photo).grid)
