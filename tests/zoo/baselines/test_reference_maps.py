"""Agreement with the outputs of the authors' own programs."""

import numpy as np
import pytest
from PIL import Image

import eyecatch

MIN_CORRELATIONS = {"sr": 0.99, "sig": 0.98, "pqft": 0.99, "hft": 0.99, "ft": 0.999, "ca": 0.75}


@pytest.mark.parametrize(("name", "min_correlation"), MIN_CORRELATIONS.items())
def test_every_map_correlates_with_the_authors(data, name, min_correlation):
    directory = data / "reference-maps"
    images = {path.stem: path for path in (directory / "images").iterdir()}
    correlations = {}
    for path in (directory / name).iterdir():
        with Image.open(path) as stored:
            actual = eyecatch.predict(images[path.stem], name).map(stored.size)
            correlations[path.stem] = np.corrcoef(actual.ravel(), np.ravel(stored.convert("L")))[
                0, 1
            ]
    assert len(correlations) >= 18
    assert min(correlations.values()) >= min_correlation, correlations
