import struct

import numpy as np
import pytest
from PIL import Image
from scipy.io import savemat

from eyecatch import ImageError
from eyecatch.io.maps import read_map
from tests.io import image_files as files

VALUES = np.random.default_rng(0).random((6, 8))


def test_image_values_are_oriented_but_not_color_managed(tmp_path):
    levels = (VALUES * 65535).astype(np.uint16)
    png = files.encode_file(Image.fromarray(levels), "PNG", exif=files.build_exif(Orientation=6))
    (tmp_path / "a.png").write_bytes(files.insert_chunks(png, b"gAMA" + struct.pack(">I", 100_000)))
    np.testing.assert_array_equal(read_map(tmp_path / "a.png"), np.rot90(levels, -1))


def test_matlab_file_gives_its_only_matrix(tmp_path):
    savemat(path := tmp_path / "a.mat", {"map": VALUES[None], "size": [6, 8], "name": "a"})
    np.testing.assert_array_equal(read_map(path), VALUES)
    savemat(path, {"first": VALUES, "second": VALUES})
    with pytest.raises(ImageError, match="found: first, second"):
        read_map(path)
    path.write_bytes(b"MATLAB 7.3 MAT-file".ljust(124) + b"\0\2IM")
    with pytest.raises(ImageError, match=r"v7\.3"):
        read_map(path)


def test_negative_infinity_is_allowed_on_request(tmp_path):
    np.save(path := tmp_path / "a.npy", values := np.where(VALUES > 0.5, VALUES, -np.inf))
    np.testing.assert_array_equal(read_map(path, allow_negative_infinity=True), values)
    with pytest.raises(ImageError):
        read_map(path)
