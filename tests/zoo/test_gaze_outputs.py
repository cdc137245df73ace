"""Decoding a network's output cells."""

import numpy as np

from eyecatch.zoo import gaze_outputs
from eyecatch.zoo.gaze_outputs import BOX_CHANNELS, FACE_CHANNEL, TEXT_MAP


def create_cells():
    return np.full((10, 20, gaze_outputs.CHANNEL_COUNT), -9, np.float32)


def test_extract_map_interleaves_four_channels_in_row_major_order():
    cells = np.arange(2 * 8, dtype=np.float32).reshape(1, 2, 8)
    assert gaze_outputs.extract_map(cells, 1).tolist() == [[4, 5, 12, 13], [6, 7, 14, 15]]


def test_overlapping_faces_merge_and_weak_ones_are_dropped():
    cells = create_cells()
    for row, column, logit, x_offset in (
        (4, 4, 3, 0.125),
        (4, 5, 3, -0.125),
        (4, 15, -1.5, 0),
        (0, 19, 2, 0),
    ):
        cells[row, column, FACE_CHANNEL] = logit
        cells[row, column, BOX_CHANNELS] = x_offset, 0, np.log(4), np.log(5)
    faces = gaze_outputs.decode_detections(cells).faces * [20, 10, 20, 10]
    np.testing.assert_allclose(faces, [[3, 2, 7, 7], [17.5, 0, 20, 3]], atol=1e-4)


def test_text_splits_into_blocks_without_specks():
    logits = np.full((20, 40), -9.0)
    expected = [[2, 1, 38, 3], [2, 6, 15, 18], [20, 6, 38, 9], [22, 12, 30, 18]]
    for left, top, right, bottom in [*expected, [35, 15, 36, 16]]:
        logits[top:bottom, left:right] = 9
    cells = create_cells()
    cells[..., 4 * TEXT_MAP : 4 * TEXT_MAP + 4] = (
        logits.reshape(10, 2, 20, 2).swapaxes(1, 2).reshape(10, 20, 4)
    )
    text = gaze_outputs.decode_detections(cells).text * [40, 20, 40, 20]
    np.testing.assert_allclose(text, expected, atol=1e-4)


def test_empty_output_gives_empty_box_arrays():
    detections = gaze_outputs.decode_detections(create_cells())
    assert detections.faces.shape == detections.text.shape == (0, 4)
