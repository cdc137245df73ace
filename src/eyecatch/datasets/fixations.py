"""Fixations as a layout's reader returns them, and their conversion to image pixels."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from itertools import chain
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from eyecatch._shared.geometry import parse_size
from eyecatch._shared.types import Floats, Size
from eyecatch.datasets.settings import Settings
from eyecatch.errors import DatasetError

_MIN_COUNT_TO_JUDGE = 20
_OUTSIDE_PROBLEM = "{:.0%} of the fixations lie outside their images"
_SCREEN_ADVICE = (
    "If they are positions on the screen, give its size: --screen 1920x1080, screen=, or "
    '{"screen": "1920x1080"} in dataset.json, with "scaling": "fit" if the images were scaled'
)


@dataclass
class Fixations:
    """One row per fixation, in viewing order within each scanpath."""

    images: list[str]
    subjects: list[str]
    """Empty strings where the viewers are unknown."""
    positions: Floats
    """(n, 2), from 0 at the top left; NaN where blank."""
    times_ms: Floats
    """(n, 2): onset and duration; NaN where unknown."""
    trials: list[str] | None = None
    """What tells apart two presentations of one image to one viewer."""
    is_relative: bool = False
    """Whether the positions are fractions of the frame's sides, and not pixels."""
    frame: Literal["image", "screen"] | None = None
    """What the positions are measured in, where the file says so."""
    screen_size: Size | None = None
    """The resolution that the export states."""
    invalid_count: int = 0
    """The fixations that the tracker marked as invalid, which are not among the rows."""
    remarks: list[str] = field(default_factory=list)


def concatenate_fixations(parts: Iterable[Fixations]) -> Fixations | None:
    """Return the rows of ``parts``, which have the same frame; or None if there are none."""
    if not (parts := [part for part in parts if part.images]):
        return None
    return replace(
        parts[0],
        images=list(chain.from_iterable(part.images for part in parts)),
        subjects=list(chain.from_iterable(part.subjects for part in parts)),
        positions=np.vstack([part.positions for part in parts]),
        times_ms=np.vstack([part.times_ms for part in parts]),
        trials=list(chain.from_iterable(p.trials or [""] * len(p.images) for p in parts)),
        invalid_count=sum(part.invalid_count for part in parts),
        remarks=list(dict.fromkeys(chain.from_iterable(part.remarks for part in parts))),
    )


def number_groups(keys: Iterable[object]) -> NDArray[np.intp]:
    """Return for each of ``keys`` the index of its value, in order of first occurrence."""
    indices: dict[object, int] = {}
    return np.fromiter((indices.setdefault(key, len(indices)) for key in keys), np.intp)


def convert_to_image_pixels(
    fixations: Fixations, rows: NDArray[np.intp], size: Size, settings: Settings
) -> Floats:
    """Return the positions of ``rows`` in an image of ``size``."""
    positions = fixations.positions[rows]
    if fixations.frame == "image" or settings.screen is None:
        # The small term keeps a whole pixel, stated as a fraction, from being rounded down.
        return positions * size + 1e-9 if fixations.is_relative else positions
    screen = np.array(parse_size(settings.screen))
    ratios = screen / size
    if settings.scaling is None and ratios.min() < 1:
        raise DatasetError(
            f"an image of {size.width}x{size.height} is larger than the screen; state how it was "
            'shown, with "scaling" ("fit", "stretch" or "none") in dataset.json or as scaling='
        )
    scale = {"fit": ratios.min(), "stretch": ratios}.get(settings.scaling or "none", 1.0)
    positions = positions * screen if fixations.is_relative else positions
    return np.asarray((positions - screen / 2) / scale + np.divide(size, 2) + 1e-9)


def check_frame(
    fixations: Fixations, fractions: Floats, sizes: Sequence[Size], settings: Settings
) -> list[str]:
    """Raise if the positions, as ``fractions`` of their images, are plainly in another frame.

    Returns a remark if the frame had to be assumed.
    """
    if fixations.frame == "image":
        if fixations.is_relative or settings.units:
            return []
        if mismatch := _describe_frame_mismatch(fractions, len(sizes)):
            raise DatasetError(
                f"{mismatch}. The positions are pixels of the image that was used for the export; "
                'use it at that size, or put {"units": "pixels"} in dataset.json to accept them'
            )
        return []
    if settings.units and not settings.screen:
        return []
    if settings.screen:
        if (outside_share := _compute_outside_share(fractions)) > 0.5:
            problem = _OUTSIDE_PROBLEM.format(outside_share)
            raise DatasetError(f"{problem}; check the screen's size and the scaling")
        return []
    if (screen := fixations.screen_size) and any(size != screen for size in sizes):
        raise DatasetError(
            f"the positions are on a screen of {screen.width}x{screen.height}, and the export does "
            "not say where the images were; export the Presented Media columns too, or give "
            f"--screen {screen.width}x{screen.height} if the images were centered"
        )
    if fixations.frame == "screen" and fixations.is_relative:
        if np.ptp([np.log(size.width / size.height) for size in sizes]) > 0.02:
            problem = "the positions are fractions of the screen, which not every image can fill"
            raise DatasetError(f"{problem}. {_SCREEN_ADVICE}")
        return ["each image is assumed to have filled the screen; otherwise give --screen"]
    if mismatch := _describe_frame_mismatch(fractions, len(sizes)):
        raise DatasetError(
            f"{mismatch}. {_SCREEN_ADVICE}. "
            'If they are image pixels, put {"units": "pixels"} there'
        )
    return []


def _compute_outside_share(fractions: Floats) -> float:
    """Return the share of ``fractions`` outside [0, 1), or 0 if there are too few to judge."""
    if len(fractions) < _MIN_COUNT_TO_JUDGE:
        return 0.0
    return float(np.mean(((fractions >= 1) | (fractions < 0)).any(axis=1)))


def _describe_frame_mismatch(fractions: Floats, image_count: int) -> str | None:
    """Return the evidence that ``fractions`` have an offset or a wrong scale, if there is any."""
    if image_count >= 3 and len(fractions) >= 200 and np.quantile(fractions, 0.995) < 0.5:
        return "all fixations lie in the top left quarter of their images"
    is_beyond, is_before = (fractions >= 1).any(axis=1), (fractions < 0).any(axis=1)
    outside_share = _compute_outside_share(fractions)
    # An offset pushes fixations over the right and bottom edges only, and moves their center.
    has_offset = (
        outside_share > 0.04
        and is_beyond.sum() >= 10 * max(1, int(is_before.sum()))
        and np.median(fractions, axis=0).max() > 0.58
    )
    return _OUTSIDE_PROBLEM.format(outside_share) if outside_share > 0.3 or has_offset else None
