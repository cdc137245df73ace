import gc
import itertools
from dataclasses import dataclass

import numpy as np
import pytest
from PIL import Image

from eyecatch import get_model, predict
from eyecatch.errors import InputError
from eyecatch.video import predict_video
from eyecatch.zoo.baselines.spectral import compute_quaternion_phase
from eyecatch.zoo.model import Detections, Model, ModelOutput


def find_peak_x(result):
    return np.unravel_index(result.map().argmax(), result.size[::-1])[1] / result.size.width


@pytest.fixture(scope="module")
def texture():
    levels = np.random.default_rng(0).integers(40, 216, (18, 120, 3), np.uint8)
    return np.asarray(Image.fromarray(levels).resize((1200, 180), Image.Resampling.BICUBIC))


def draw_squares(background, *lefts):
    frame = background.copy()
    for left in lefts:
        frame[78:102, left : left + 24] = (255, 0, 0)
    return frame


@pytest.mark.parametrize("model", ["gaze", "li2015", "pqft", "center"])
def test_frames_match_predict_without_motion_and_smoothing(make_frames, model):
    frames = make_frames([0.3, 0.32, 0.7])
    results = predict_video(frames, model, motion=False, smoothing=0)
    for result, frame in zip(results, frames, strict=True):
        np.testing.assert_allclose(result.map(), predict(frame, model).map(), atol=1e-4)
        assert (result.map().dtype, result.map().min(), result.map().max()) == (np.float32, 0, 1)
        assert result.density().sum() == pytest.approx(1, abs=1e-4)


@pytest.mark.parametrize("fps", [10, 60])
def test_smoothing_is_exponential_in_seconds(make_frames, fps):
    left, right = np.array([[1.0, 1, 0, 0]]), np.array([[0.0, 0, 1, 1]])
    grids = itertools.chain([left], itertools.repeat(right))
    frames = make_frames([0.5]) * (fps + 1)
    *_, last = predict_video(frames, lambda _: next(grids), smoothing=2, fps=fps)
    assert (last.index, last.time) == (fps, 1)
    # The model runs again within 0.15 seconds.
    assert np.exp(-1 / 2) - 0.01 < last.density((4, 1))[0, :2].sum() < np.exp(-0.85 / 2)


def test_cut_resets_the_state(make_frames, texture):
    second = [texture[:90, start : start + 160] for start in range(8)]
    results = list(predict_video(make_frames([0.2] * 8) + second, "sr"))
    assert [result.index for result in results if result.cut] == [0, 8]
    for actual, expected in zip(results[8:], predict_video(second, "sr"), strict=True):
        np.testing.assert_allclose(actual.grid, expected.grid, atol=1e-5)


def test_subject_displacement_is_a_cut(make_frames, redness_model):
    results = list(predict_video(make_frames([0.2] * 9 + [0.8] * 15 + [0.2]), redness_model))
    assert [result.index for result in results if result.cut] == [0, 9, 24]
    assert find_peak_x(results[9]) == pytest.approx(0.8, abs=0.06)


@pytest.mark.parametrize("repeats", [1, 3])
def test_fast_pan_with_repeated_frames_is_not_a_cut(texture, repeats):
    starts = np.cumsum(np.minimum(np.arange(30), 12)).repeat(repeats)
    frames = (texture[:, start : start + 320] for start in starts)
    assert sum(result.cut for result in predict_video(frames, "sr")) == 1


def test_pqft_uses_the_frame_difference_as_its_motion_channel(make_frames):
    frames = make_frames([0.3, 0.3], (85, 64))
    frames[0] = frames[0].copy()
    frames[0][20:24, 60:64] = 255  # Absent from the second frame, so only motion can show it.
    previous, current = (frame.transpose(2, 0, 1) / np.float32(255) for frame in frames)
    expected = compute_quaternion_phase(
        current, np.abs(current.mean(axis=0) - previous.mean(axis=0))
    )
    *_, last = predict_video(frames, "pqft", smoothing=0)
    np.testing.assert_allclose(last.grid, expected / expected.max(), atol=0.02)
    assert np.abs(last.grid - predict(frames[1], "pqft").grid).max() > 0.1


@pytest.mark.parametrize("model", ["gaze", "sr"])
def test_motion_raises_the_share_of_the_moving_object(texture, model):
    frames = [draw_squares(texture[:, :320] // 4 + 90, 70, 200 + 2 * t) for t in range(14)]

    def compute_odds(**options):
        *_, last = predict_video(frames, model, **options)
        return last.share((160, 0, 160, 180)) / last.share((0, 0, 160, 180))

    assert compute_odds() > 1.2 * compute_odds(motion=False)


def test_flat_frames_size_changes_and_a_reused_buffer(make_frames):
    def generate_frames():
        buffer = np.zeros((90, 160, 3), np.uint8)
        yield from (buffer, buffer)
        buffer[:] = make_frames([0.8])[0]
        yield from (buffer, buffer[:1, :1], buffer[:50, :, 0])

    results = list(predict_video(generate_frames(), get_model("ft")))
    assert not results[1].map().any()
    assert np.ptp(results[1].density()) == 0
    assert find_peak_x(results[2]) == pytest.approx(0.8, abs=0.06)
    assert [result.size for result in results[3:]] == [(1, 1), (160, 50)]


def test_content_type_is_decided_once_per_shot(make_frames, texture):
    decisions = itertools.cycle(["design", "photo"])

    @dataclass(frozen=True)
    class AlternatingModel(Model):
        content_type: str = "auto"

        def infer(self, pixels, image):
            content_type = next(decisions) if self.content_type == "auto" else self.content_type
            detections = Detections(
                np.array([[0.1, 0.1, 0.2, 0.3]]), np.empty((0, 4)), np.zeros((2, 2))
            )
            grid = np.eye(2) if content_type == "design" else 1 - np.eye(2)
            return ModelOutput(grid, None, content_type, lambda: detections)

    frames = make_frames([0.5]) * 4 + [texture[:90, :160]] * 4
    results = list(predict_video(frames, AlternatingModel(), smoothing=0))
    assert [result.content_type for result in results] == ["design"] * 4 + ["photo"] * 4
    assert [result.grid[0, 0] for result in results] == [1] * 4 + [0] * 4
    assert results[3].detect_faces() == [(16, 9, 16, 18)]


def test_results_do_not_retain_decoded_frames(write_clip, make_frames, tmp_path):
    import av

    def count_frames():
        return sum(type(item) is av.VideoFrame for item in gc.get_objects())

    clip = write_clip(tmp_path / "in.mp4", make_frames([0.5]) * 60)
    before = count_frames()
    results = list(predict_video(clip, "sr"))
    assert len(results) == 60
    assert count_frames() - before < 5


@pytest.mark.parametrize(
    "options", [{"smoothing": -1}, {"smoothing": np.nan}, {"fps": 0}, {"video": b"x"}, {"video": 3}]
)
def test_invalid_arguments_raise_at_the_call(options):
    with pytest.raises(InputError):
        predict_video(**{"video": [], **options})
