"""Labels, generated images and augmented batches."""

import shutil
from dataclasses import replace

import numpy as np
import pytest

torch = pytest.importorskip("torch")

import eyecatch  # noqa: E402
from eyecatch.errors import InputError  # noqa: E402
from eyecatch.training.gaze import labeled_images  # noqa: E402
from eyecatch.training.gaze.checkpoints import seed_torch  # noqa: E402
from eyecatch.training.gaze.corpus import Source  # noqa: E402
from eyecatch.training.gaze.distillation import build_targets, compute_face_loss  # noqa: E402
from eyecatch.training.gaze.labeled_images import MAP_SIDE, LabeledImage  # noqa: E402
from eyecatch.training.gaze.optimization import PositionPriors  # noqa: E402
from eyecatch.training.gaze.sampler import BatchSampler  # noqa: E402
from eyecatch.training.gaze.synthetic_displays import draw_display  # noqa: E402
from eyecatch.training.gaze.synthetic_text import draw_text_image  # noqa: E402
from eyecatch.zoo import gaze_outputs  # noqa: E402
from eyecatch.zoo.gaze_outputs import MAP_COUNT, PHOTO_MAP, TEXT_MAP  # noqa: E402


def create_sampler(*sources):
    logits = torch.zeros(sum(len(s.images) for s in sources), MAP_COUNT, MAP_SIDE, MAP_SIDE).half()
    targets = build_targets(sources, logits, PositionPriors(len(sources)), 1)
    return BatchSampler(sources, targets, "photo", 96, torch.device("cpu"))


def test_maps_and_faces_follow_the_subject_through_augmentation():
    pixels, face = np.zeros((240, 320, 3), np.uint8), np.array([[0.6, 0.3, 0.7, 0.45]])
    pixels[72:108, 192:224, 0] = 255
    image = LabeledImage(pixels, {PHOTO_MAP: labeled_images.rasterize_boxes(face)}, face, "photo")
    sampler, checked_count = create_sampler(Source("photo", [image])), 0
    with seed_torch(0):
        batches = [sampler.sample_batch(16) for _ in range(6)]
    for batch in batches:
        for window, maps, (x, y, width, height) in zip(
            batch.pixels, batch.maps, batch.faces[:, 0].tolist(), strict=True
        ):
            is_red = window[0] - window[1] > 1.5
            if is_red.any() and is_red.sum() == is_red[2:-2, 2:-2].sum():
                checked_count += 1
                for mask, stride in ((is_red, 1), (maps[PHOTO_MAP] > 0.5, 4)):
                    center = stride * (mask.nonzero().float().mean(0) + 0.5)
                    assert center.tolist() == pytest.approx([y, x], abs=0.5 + stride / 2)
                assert int(is_red.sum()) == pytest.approx(width * height, rel=0.4)
    assert checked_count > 50


def test_window_shape_does_not_predict_content_type():
    wide, tall = (np.zeros(shape, np.uint8) for shape in ((90, 160, 3), (160, 90, 3)))
    sampler = create_sampler(
        Source("photo", [LabeledImage(wide, {}, None, "photo")]),
        Source("design", [LabeledImage(tall, {}, None, "design")]),
    )
    first, *others = sampler.probabilities.values()
    torch.testing.assert_close(others, [first] * len(others))


@pytest.mark.parametrize("shape", [(1, 1), (448, 1), (2, 448)])
def test_images_of_any_shape_give_finite_batches(shape):
    image = LabeledImage(np.zeros((*shape, 3), np.uint8), {}, np.zeros((0, 4)), "photo")
    page = draw_text_image([image], np.random.default_rng(0))
    batch = create_sampler(Source("photo", [image, page])).sample_batch(8)
    assert all(tensor.isfinite().all() for tensor in batch)


def test_minimizing_face_loss_decodes_to_the_boxes():
    faces = torch.tensor([[[30.0, 25, 20, 26], [90, 60, 50, 64], [0, 0, 0, 0]]])
    cells = torch.zeros(1, 12, 16, gaze_outputs.CHANNEL_COUNT, requires_grad=True)
    optimizer = torch.optim.Adam([cells])
    for step in range(100):
        optimizer.param_groups[0]["lr"] = 0.3 * (1 - step / 100)
        optimizer.zero_grad()
        compute_face_loss(cells, faces).sum().backward()
        optimizer.step()
    boxes = gaze_outputs.decode_detections(cells[0].detach().numpy()).faces * [128, 96, 128, 96]
    np.testing.assert_allclose(
        sorted(boxes.tolist()), [[20, 12, 40, 38], [65, 28, 115, 92]], atol=1
    )


def test_display_has_an_item_at_its_density_peak():
    for seed in range(40):
        display = draw_display(np.random.default_rng(seed))
        cell = np.unravel_index(display.maps[PHOTO_MAP].argmax(), (MAP_SIDE, MAP_SIDE))
        row, column = (np.add(cell, 0.5) / MAP_SIDE * display.pixels.shape[:2]).astype(int)
        background = np.median(display.pixels[::8, ::8], axis=(0, 1))
        assert (display.pixels[row - 2 : row + 3, column - 2 : column + 3] != background).any()


def test_text_mask_covers_the_text_on_a_plain_photo():
    photo, checked_count = LabeledImage(np.full((90, 120, 3), 200, np.uint8), {}), 0
    for seed in range(16):
        image = draw_text_image([photo], np.random.default_rng(seed))
        is_ink = np.abs(image.pixels.astype(int) - 200).max(axis=2) > 40
        if is_ink.any() and image.content_type is None and not is_ink[0].any():
            checked_count += 1
            cells = MAP_SIDE * np.argwhere(is_ink) // is_ink.shape
            assert image.maps[TEXT_MAP][*cells.T].mean() > 0.9
    assert checked_count >= 3


def test_design_densities_hold_only_fixations_within_each_duration(fixation_set):
    sample = replace(
        eyecatch.load_dataset(fixation_set)[0],
        fixations=np.array([[40, 120], [160, 120], [280, 120]]),
        onsets_ms=np.array([200.0, 1000, 3000]),
    )
    maps = labeled_images.load_labeled_image(sample, "design", None).maps
    thirds = [maps[index].reshape(MAP_SIDE, 3, -1).mean(axis=(0, 2)) / 3 for index in (1, 2, 3)]
    np.testing.assert_allclose(thirds, [[1, 0, 0], [1 / 2, 1 / 2, 0], [1 / 3] * 3], atol=0.01)


def test_read_face_boxes_parses_table_and_names_a_bad_one(fixation_set, tmp_path):
    directory = shutil.copytree(fixation_set, tmp_path / "faces")
    dataset = eyecatch.load_dataset(directory)[:2]
    assert labeled_images.read_face_boxes(dataset) == [None, None]
    (directory / "faces.csv").write_text("Image;X;Y;Width;Height\n0.jpg;1;2;30;40\n")
    assert labeled_images.read_face_boxes(dataset) == [[[1, 2, 31, 42]], []]
    (directory / "faces.csv").write_text("image,x,y\n0.jpg,1,2\n")
    with pytest.raises(InputError, match=r"faces\.csv"):
        labeled_images.read_face_boxes(dataset)
