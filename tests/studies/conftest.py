import shutil

import numpy as np
import pytest
from PIL import Image, ImageDraw


@pytest.fixture(scope="session")
def copy_set(fixation_set):
    """`copy_set(directory, numbers)` copies some images of the fixation set, with their rows."""

    def copy_images(directory, numbers=range(4)):
        names = [f"{number}.jpg" for number in numbers]
        (directory / "images").mkdir(parents=True)
        for name in names:
            shutil.copy(fixation_set / "images" / name, directory / "images")
        header, *rows = (fixation_set / "fixations.csv").read_text().splitlines()
        selected_rows = [row for row in rows if row.split(",")[0] in names]
        (directory / "fixations.csv").write_text("\n".join([header, *selected_rows]))
        shutil.copy(fixation_set / "dataset.json", directory)
        return directory

    return copy_images


@pytest.fixture(scope="session")
def small_sets(tmp_path_factory, copy_set, scene):
    """A directory with a few images of each of the papers' sets."""
    directory = tmp_path_factory.mktemp("papers")
    for first, name in enumerate(("toronto", "mit1003-train", "mit1003-test")):
        copy_set(directory / name, range(4 * first, 4 * first + 4))
    for part in ("images", "ground_truth_mask"):
        (directory / "ECSSD" / part).mkdir(parents=True)
    for index, x in enumerate(np.linspace(0.3, 0.7, 3)):
        scene(subject=(x, 0.5)).save(directory / f"ECSSD/images/{index}.jpg")
        mask = Image.new("L", (320, 240))
        ImageDraw.Draw(mask).circle((320 * x, 120), 20, fill=255)
        mask.save(directory / f"ECSSD/ground_truth_mask/{index}.png")
    return directory
