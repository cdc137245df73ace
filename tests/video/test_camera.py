import numpy as np
import pytest

from eyecatch.errors import InputError
from eyecatch.video import camera_path, predict_video
from eyecatch.zoo.model import Detections, Model, ModelOutput


def compute_offsets(frames, model, aspect="9:16", axis=0):
    path = camera_path(predict_video(frames, model), aspect)
    return np.array([box[axis] for box in path.boxes])


def test_small_subject_motion_does_not_move_the_window(make_frames, redness_model):
    x = compute_offsets(make_frames(0.75 + 0.02 * np.sin(np.arange(90) / 2)), redness_model)
    assert np.ptp(x) == 0
    assert x[0] + 25 == pytest.approx(120, abs=12)


@pytest.mark.parametrize("axis", [0, 1])
def test_window_tracks_a_moving_subject_smoothly(make_frames, redness_model, axis):
    positions = np.linspace(0.1, 0.9, 150)
    frames = [frame.swapaxes(0, 1) if axis else frame for frame in make_frames(positions)]
    x = compute_offsets(frames, redness_model, "16:9" if axis else "9:16", axis)
    assert np.abs(x + 25 - 160 * positions).max() < 25 - 7.5  # Half the window, less the radius.
    assert set(np.diff(x)) <= {0, 1, 2}


def test_window_jumps_at_a_cut(make_frames, redness_model):
    x = compute_offsets(make_frames([0.15] * 20 + [0.85] * 20), redness_model)
    assert np.flatnonzero(np.diff(x)).tolist() == [19]
    assert x[0] + x[-1] == pytest.approx(160 - 50, abs=2)


def test_window_is_centered_on_flat_frames():
    assert set(compute_offsets([np.zeros((90, 160), np.uint8)] * 5, "sr")) == {55}


def test_windows_are_even_and_inside_the_frame():
    rng = np.random.default_rng(0)
    for _ in range(40):
        (height, width), aspect = rng.integers(2, 70, 2), np.exp(rng.normal(0, 1.5))
        frames = rng.integers(0, 256, (rng.integers(1, 6), height, width, 3), np.uint8)
        path = camera_path(predict_video(frames, lambda pixels: pixels[..., 0]), aspect)
        assert len(path.boxes) == len(frames)
        for x, y, w, h in path.boxes:
            assert w % 2 == h % 2 == 0
            assert 0 <= x <= width - w
            assert 0 <= y <= height - h


def test_camera_path_raises_on_empty_frames():
    with pytest.raises(InputError, match="empty"):
        camera_path([], 1)


@pytest.mark.parametrize("gains", [[9], [9, 2.5, 1.3], [0, 0], [9, 1, 1, 9]])
def test_flash_is_not_a_cut(make_frames, redness_model, gains):
    frames = make_frames([0.8] * 40)
    for index, gain in enumerate(gains, 20):
        frames[index] = (frames[index] * float(gain)).clip(0, 255).astype(np.uint8)
    path = camera_path(predict_video(frames, redness_model), "9:16")
    assert (path.cuts, len(path.boxes), len(set(path.boxes))) == ((0,), 40, 1)
    assert path.times == pytest.approx(np.arange(40) / 30)


def test_flash_between_two_shots_is_a_cut(make_frames, redness_model):
    first, second = make_frames([0.15] * 20), make_frames([0.85] * 20)
    frames = [*first, np.full_like(first[0], 255), *(frame // 2 + frame % 2 for frame in second)]
    assert camera_path(predict_video(frames, redness_model), "9:16").cuts[-1] == 21


def test_window_cuts_between_two_subjects_and_never_shows_the_gap():
    """Over 12 s, attention moves gradually from a disc at x = 40 to one at x = 110."""
    y, x = np.indices((90, 160))
    discs = [np.hypot(x - center, y - 45) < 14 for center in (40, 110)]
    frames = [
        (250 * (weight * discs[1] + (1 - weight) * discs[0])).astype(np.uint8)
        for weight in np.linspace(0.15, 0.85, 120)
    ]
    path = camera_path(predict_video(frames, lambda pixels: pixels[..., 0], fps=10), "9:16")
    _, cut = path.cuts
    assert cut == pytest.approx(60, abs=10)
    for index, box in enumerate(path.boxes):
        center = 40 if index < cut else 110
        assert box.x <= center - 14 < center + 14 <= box.x + box.width


@pytest.mark.parametrize("seed", range(4))
def test_window_holds_one_whole_head_despite_missed_detections(scene, seed):
    """Attention peaks between two faces that no window holds together."""
    faces, rng = (
        np.array([[0.25, 0.3, 0.42, 0.7], [0.58, 0.3, 0.75, 0.7]]),
        np.random.default_rng(seed),
    )

    class TwoFaceModel(Model):
        def infer(self, pixels, image):
            detected = faces[rng.random(2) > 0.3] + rng.normal(0, 0.005, 4)
            grid = np.tile(np.exp(-0.5 * np.linspace(-2.5, 2.5, 32) ** 2), (18, 1))
            detections = Detections(detected, np.empty((0, 4)), np.zeros((2, 2)))
            return ModelOutput(grid, None, "photo", lambda: detections)

    path = camera_path(predict_video([scene((160, 90))] * 60, TwoFaceModel(), fps=6), "9:16")
    assert path.cuts == (0,)
    for box in path.boxes:
        inside = (box.x <= 160 * faces[:, 0]) & (160 * faces[:, 2] <= box.x + box.width)
        outside = (box.x + box.width <= 160 * faces[:, 0]) | (160 * faces[:, 2] <= box.x)
        assert (inside.sum(), outside.sum()) == (1, 1)


def test_real_clip_with_two_subjects_keeps_one_whole_face(data):
    # The left and right edge of each face in six frames, model-labelled.
    faces_by_frame = {
        12: [(72, 130), (245, 305)],
        112: [(130, 182), (246, 298)],
        187: [(136, 184), (247, 296)],
        287: [(132, 184), (238, 288)],
        387: [(132, 180), (241, 288)],
        487: [(127, 166), (272, 313)],
    }
    path = camera_path(predict_video(data / "video/videos/BlowingBubbles.avi"), "9:16")
    for index, faces in faces_by_frame.items():
        left, _, right, _ = path.boxes[index].to_corners()
        visible = np.diff(np.clip(faces, left, right)) / np.diff(faces)
        assert sorted(visible.ravel()) == pytest.approx([0, 1], abs=0.1), index
    assert len(path.cuts) <= 3


def test_window_prefers_the_center_to_a_slightly_stronger_subject_at_the_border(scene):
    x = np.arange(160)
    grid = np.tile(np.exp(-(((x - 80) / 8) ** 2)) + 1.15 * np.exp(-(((x - 20) / 8) ** 2)), (9, 1))
    offsets = compute_offsets([scene((160, 90))] * 30, lambda _: grid)
    assert offsets == pytest.approx(55, abs=5)
