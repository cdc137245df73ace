import numpy as np
import pytest

from eyecatch._shared.geometry import (
    normalize_aspect,
    parse_aspect,
    parse_box,
    parse_point,
    parse_size,
    parse_target_size,
)
from eyecatch.errors import InputError


@pytest.mark.parametrize(
    "argument",
    ["320x180", "320X180", " 320 \N{MULTIPLICATION SIGN} 180", (320, 180), np.r_[320, 180]],
)
def test_sizes_and_aspects_accept_common_spellings(argument):
    assert parse_size(argument) == (320, 180)
    assert (
        parse_aspect(argument)
        == parse_aspect("16:9")
        == parse_aspect("16/9")
        == parse_aspect(16 / 9)
        == 16 / 9
    )


def test_aspect_spelling_is_normalized():
    assert [normalize_aspect(text) for text in ("16 x 9", "1.91/1", "1.50")] == [
        "16:9",
        "1.91:1",
        "1.5",
    ]


def test_a_box_covers_every_pixel_that_it_touches():
    assert parse_box((1.5, 2.5, 3, 3)) == parse_box("[1, 2, 4, 4]") == (1, 2, 4, 4)


@pytest.mark.parametrize(
    ("parse", "arguments"),
    [
        (
            parse_size,
            ["", "320", "0x5", "-3x4", "1.5x2", "1x2x3", "axb", "infx1", 320, "9" * 400 + "x1"],
        ),
        (
            parse_aspect,
            ["", "1,5", "0:1", "1:0", "-1", "nan", "1:2:3", 0, float("inf"), 1e-300, None],
        ),
        (parse_box, ["1,2,3", "1,2,0,4", "0.1,0.1,0.5,0.5", 5, [None] * 4, [10**400] * 4]),
        (parse_target_size, ["x", "0x", "x640", "1.5x", (None, 5), 640]),
        (parse_point, ["5", "50%,50%", "0.5,0.5", (1, 2, 3)]),
    ],
)
def test_invalid_arguments_raise_input_error(parse, arguments):
    for argument in arguments:
        with pytest.raises(InputError):
            parse(argument)


def test_target_size_may_omit_the_height():
    assert parse_target_size("640x") == parse_target_size((640, None)) == (640, None)
    assert parse_target_size("640x360") == parse_target_size((640, 360)) == (640, 360)
