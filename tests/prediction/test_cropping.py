"""Crop boxes and focal points, on synthetic densities and detections."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from eyecatch._shared.types import Box, Size
from eyecatch.errors import InputError
from eyecatch.prediction.composition import Composition
from eyecatch.prediction.cropping import (
    CannotKeepError,
    find_best_window,
    find_focal_point,
    format_object_position,
)

SIZE = Size(1000, 500)


def make_density(*blobs, size=SIZE):
    """A density of Gaussian (x, y, sigma, mass) blobs, with a cell for every 5 pixels."""
    y, x = np.mgrid[2.5 : size.height : 5, 2.5 : size.width : 5]
    shapes = [(np.exp(-((x - a) ** 2 + (y - b) ** 2) / (2 * s**2)), m) for a, b, s, m in blobs]
    density = sum(mass * shape / shape.sum() for shape, mass in shapes)
    return (density / density.sum()).astype(np.float32)


def find_window(density, size, aspect, *, keep=(), focus=None, zoom=1, log_prior=None, **boxes):
    arrays = {name: np.array(rows, np.float32).reshape(-1, 4) for name, rows in boxes.items()}
    composition = Composition(size, density, log_prior, **arrays)
    return find_best_window(composition, aspect, keep=keep, focus=focus, zoom=zoom)


def contains(box, x, y, width=0, height=0):
    return box.x <= x <= box.x + box.width - width and box.y <= y <= box.y + box.height - height


@st.composite
def draw_crop_arguments(draw):
    size = Size(*draw(st.tuples(*[st.integers(1, 40) | st.integers(1, 20_000)] * 2)))
    keep = []
    for _ in range(draw(st.integers(0, 2))):
        x, y = (draw(st.integers(0, side - 1)) for side in size)
        keep.append(Box(x, y, *(draw(st.integers(1, n)) for n in (size[0] - x, size[1] - y))))
    focus = draw(st.none() | st.tuples(*(st.integers(0, side) for side in size)))
    aspect = draw(st.integers(1, 400)) / draw(st.integers(1, 400))
    return size, aspect, keep, focus, draw(st.sampled_from([1, 1, 1.01, 1.5, 10]))


@settings(max_examples=400, derandomize=True, deadline=None, database=None)
@given(draw_crop_arguments(), st.integers(0, 1000))
def test_box_has_the_aspect_and_contains_keep_or_raises(job, seed):
    size, aspect, keep, focus, zoom = job
    density = np.random.default_rng(seed).random((min(size[1], 9), min(size[0], 12))) ** 8
    corners = np.sort(np.random.default_rng(seed).uniform(0, size, (6, 2, 2)), axis=1)
    boxes = (
        {"faces": corners[: seed % 4], "text": corners[3:5], "objects": corners[5:]}
        if seed % 3
        else {}
    )
    try:
        box = find_window(
            density / density.sum(), size, aspect, keep=keep, focus=focus, zoom=zoom, **boxes
        )
    except CannotKeepError as error:
        width = max(b.x + b.width for b in keep) - min(b.x for b in keep)
        height = max(b.y + b.height for b in keep) - min(b.y for b in keep)
        assert width >= size.height * aspect + 0.5 or height >= size.width / aspect + 0.499
        assert f"span {width}x{height}" in str(error)  # noqa: PT017
        return
    assert all(type(value) is int for value in box)
    assert min(box[2:]) >= 1
    assert contains(Box(0, 0, *size), *box)
    assert min(abs(box.width - box.height * aspect), abs(box.height - box.width / aspect)) <= 1
    assert all(contains(box, *kept) for kept in keep)
    if zoom == 1:
        assert box.width == size.width or box.height == size.height


def test_the_most_attention_wins_not_the_highest_peak():
    density = make_density((100, 250, 8, 0.25), (780, 250, 70, 0.75))
    assert density.argmax() % density.shape[1] * 5 < 110
    assert contains(find_window(density, SIZE, 1), 640, 0, 280)


def test_one_whole_spot_is_preferred_to_most_of_two():
    density = make_density((262, 250, 30, 0.51), (738, 250, 30, 0.49))
    assert density[:, 50:150].sum() > 0.65  # What the central square holds, cutting both.
    box = find_window(density, SIZE, 1)
    assert contains(box, 262 - 55, 0, 110)
    assert box.x + box.width < 738 - 30


def test_two_spots_that_fit_are_both_kept():
    box = find_window(make_density((550, 250, 25, 0.7), (850, 250, 25, 0.3)), SIZE, 1)
    assert contains(box, 500, 0, 400)


def test_sharp_peak_gets_headroom_without_a_detector():
    size = Size(600, 1500)
    high = find_window(make_density((300, 300, 20, 1), size=size), size, 2)
    low = find_window(make_density((300, 1200, 20, 1), size=size), size, 2)
    assert 300 - high.y > low.y + low.height - 1200 + 20 > 70


def test_near_ties_go_to_the_center():
    tilted = np.tile(np.linspace(1, 1.01, 40), (20, 1))
    for density in (tilted / tilted.sum(), make_density((530, 250, 20, 1))):
        assert find_window(density, SIZE, 1) == (250, 0, 500, 500)


@pytest.mark.parametrize("seed", range(10))
def test_a_mirrored_density_gives_the_mirrored_box(seed):
    blobs = np.random.default_rng(seed).uniform((0, 0, 15, 0), (1000, 500, 90, 1), (4, 4))
    box, mirrored = (
        find_window(d, SIZE, 0.6) for d in (make_density(*blobs), make_density(*blobs)[:, ::-1])
    )
    assert abs(box.x - (1000 - mirrored.x - mirrored.width)) <= 1


def test_a_center_bias_does_not_outweigh_a_subject_far_from_the_center():
    size = Size(4000, 300)
    log_prior = np.tile(-4 * np.linspace(-1, 1, 800) ** 2, (60, 1))
    density = (make_density((300, 150, 20, 1), size=size) + 2 / 48_000) * np.exp(log_prior)
    density /= density.sum()
    assert not contains(find_window(density, size, 1), 300, 150)
    assert contains(find_window(density, size, 1, log_prior=log_prior), 260, 0, 80)


def test_focus_is_centerd_as_far_as_the_image_and_keep_allow():
    density = make_density((100, 250, 20, 1))
    assert find_window(density, SIZE, 1, focus=(600, 10)).x == 350
    assert find_window(density, SIZE, 1, focus=(990, 10)).x == 500
    assert find_window(density, SIZE, 1, focus=(990, 10), keep=[Box(300, 0, 10, 10)]).x == 300


def test_zoom_applies_only_to_concentrated_attention():
    tight = find_window(make_density((700, 200, 12, 1)), SIZE, 1, zoom=2)
    assert tight.width == 250
    assert contains(tight, 660, 160, 80, 80)
    assert find_window(np.full((10, 20), 1 / 200), SIZE, 1, zoom=2) == (250, 0, 500, 500)


@pytest.mark.parametrize("options", [{"keep": [Box(990, 0, 20, 20)]}, {"focus": (5, 501)}])
def test_positions_outside_the_image_raise(options):
    with pytest.raises(InputError, match="outside the 1000x500 image"):
        find_window(make_density((100, 250, 20, 1)), SIZE, 1, **options)


@pytest.mark.parametrize(
    ("box", "position"),
    [
        ((125, 0, 500, 500), "25.0% 50.0%"),
        ((0, 300, 1000, 200), "50.0% 100.0%"),
        ((600, 100, 100, 100), "80.0% 50.0%"),
    ],
)
def test_object_position(box, position):
    assert format_object_position(Box(*box), SIZE) == position


def test_head_stays_whole_although_attention_lies_below_it():
    size = Size(600, 900)
    density = make_density((300, 330, 20, 0.4), (300, 500, 40, 0.6), size=size)
    assert not contains(find_window(density, size, 2, faces=[]), 240, 214, 120, 156)
    box = find_window(density, size, 2, faces=[(250, 250, 350, 370)])
    assert contains(box, 240, 214, 120, 156)


@pytest.mark.parametrize("seed", range(20))
def test_no_main_face_is_split_and_one_head_is_whole(seed):
    rng = np.random.default_rng(seed)
    lefts = np.array([30, 400, 780]) + rng.integers(0, 100, 3)
    density = make_density(*[(left + 40, 250, 25, rng.uniform(0.5, 1)) for left in lefts])
    box = find_window(
        density, SIZE, rng.uniform(0.5, 1.2), faces=[(x, 200, x + 80, 300) for x in lefts]
    )
    overlaps = np.clip(np.minimum(lefts + 80, box.x + box.width) - np.maximum(lefts, box.x), 0, 80)
    assert set(overlaps) <= {0, 80}
    assert any(contains(box, left - 8, 170, 96, 130) for left in lefts)


@pytest.mark.parametrize("masses", [(0.4, 0.6), (0.6, 0.4)])
def test_position_not_attention_decides_between_faces_of_equal_size(masses):
    density = make_density((150, 250, 15, masses[0]), (850, 250, 15, masses[1]))
    faces = [(100, 190, 200, 310), (800, 190, 900, 310)]
    assert contains(find_window(density, SIZE, 1, faces=faces), 100, 190, 100, 120)
    assert contains(find_window(density, SIZE, 1.9, faces=faces), 100, 190, 800, 120)


def test_text_block_is_whole_or_left_out():
    density = make_density((330, 250, 50, 0.45), (640, 250, 30, 0.55))
    assert 100 < find_window(density, SIZE, 1, faces=[]).x < 400
    box = find_window(density, SIZE, 1, faces=[], text=[(100, 150, 450, 350)])
    assert box.x <= 100 or box.x >= 450


def test_zoom_does_not_cut_the_object():
    density = make_density((500, 250, 12, 1))
    assert find_window(density, SIZE, 1, zoom=4).width < 200
    box = find_window(density, SIZE, 1, zoom=4, faces=[], objects=[(380, 200, 700, 300)])
    assert contains(box, 380, 200, 320, 100)
    assert box.width < 400


@pytest.mark.parametrize("aspect", [9 / 16, 1, 16 / 9, 3])
def test_every_aspect_centered_on_the_focal_point_contains_the_head(aspect):
    density = make_density((820, 130, 15, 0.5), (700, 380, 60, 0.5))
    faces = np.array([(780, 80, 860, 180)], np.float32)
    focal_point = find_focal_point(Composition(SIZE, density, faces=faces))
    assert contains(find_window(density, SIZE, aspect, focus=focal_point), 772, 50, 96, 130)


def test_focal_point_without_faces_is_on_the_largest_peak():
    density = make_density((800, 150, 25, 0.7), (200, 350, 25, 0.3))
    assert find_focal_point(Composition(SIZE, density)) == pytest.approx((800, 150), abs=5)
