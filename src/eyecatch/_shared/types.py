"""Types that every layer shares. Importing them loads no numeric library."""

import os
from typing import TYPE_CHECKING, Any, Literal, NamedTuple

if TYPE_CHECKING:
    import numpy as np
    from numpy.typing import NDArray

type PathLike = str | os.PathLike[str]
type ContentType = Literal["photo", "design"]
type Pixels = NDArray[np.uint8]
"""An upright sRGB image, shaped (height, width, 3)."""

type Floats = NDArray[np.floating[Any]]


class Size(NamedTuple):
    """A width and a height, in pixels.

    Examples
    --------
    >>> eyecatch.Size(640, 480).with_longer_side(320)
    Size(width=320, height=240)
    """

    width: int
    height: int

    def scaled(self, factor: float) -> Size:
        """Return the size times ``factor``, rounded, and at least one pixel a side."""
        return Size(max(1, round(self.width * factor)), max(1, round(self.height * factor)))

    def with_longer_side(self, side: int) -> Size:
        """Return the size of the same aspect whose longer side is ``side``."""
        return self.scaled(side / max(self))

    def limit_area(self, pixels: float) -> Size:
        """Return the size, scaled down if necessary to an area of about ``pixels``."""
        return self.scaled(min(1, (pixels / (self.width * self.height)) ** 0.5))


class Box(NamedTuple):
    """A rectangle of whole pixels, counted from the top left of the displayed image.

    Examples
    --------
    >>> eyecatch.Box(10, 20, 100, 50).to_corners()
    (10, 20, 110, 70)
    """

    x: int
    y: int
    width: int
    height: int

    def to_corners(self) -> tuple[int, int, int, int]:
        """Return (left, top, right, bottom), as Pillow's ``Image.crop`` takes it."""
        return self.x, self.y, self.x + self.width, self.y + self.height
