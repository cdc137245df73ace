"""Recognizing the images that a model was trained on, also in a resized or re-encoded copy."""

import hashlib
import os
import re
from collections import defaultdict
from collections.abc import Iterable

import numpy as np
from PIL import Image

from eyecatch._shared.types import Size
from eyecatch.datasets.dataset import Sample
from eyecatch.io.images import open_image

_SIDE = 3
_FINGERPRINT_PATTERN = re.compile(f"[0-9a-f]+:[0-9a-f]{{{2 * _SIDE**2}}}")
_TOLERANCE = 8  # Gray levels: a copy may have lost its color profile


def compute_fingerprint(sample: Sample) -> str:
    """Return a digest of the image's stem, and its brightness on a 3x3 grid.

    The stem alone is not unique: many data sets number their images from 1.
    """
    image = open_image(sample.path).to_pil(Size(16 * _SIDE, 16 * _SIDE))
    cells = image.convert("L").resize((_SIDE, _SIDE), Image.Resampling.BOX)
    return f"{_compute_stem_digest(sample)}:{cells.tobytes().hex()}"


def count_matching_samples(samples: Iterable[Sample], fingerprints: Iterable[str]) -> int:
    """Return how many of ``samples`` have one of the ``fingerprints``."""
    by_stem = defaultdict(list)
    for fingerprint in filter(_FINGERPRINT_PATTERN.fullmatch, map(str, fingerprints)):
        by_stem[fingerprint.partition(":")[0]].append(fingerprint)

    def has_match(sample: Sample) -> bool:
        if not (candidates := by_stem.get(_compute_stem_digest(sample))):
            return False
        cells = _parse_cells(compute_fingerprint(sample))
        return any(
            np.abs(_parse_cells(fingerprint) - cells).max() <= _TOLERANCE
            for fingerprint in candidates
        )

    return sum(map(has_match, samples))


def _compute_stem_digest(sample: Sample) -> str:
    return hashlib.blake2b(os.fsencode(sample.path.stem), digest_size=3).hexdigest()


def _parse_cells(fingerprint: str) -> np.ndarray:
    return np.array(list(bytes.fromhex(fingerprint.partition(":")[2])))
