"""The limits on an image's size. They are independent of Pillow's ``Image.MAX_IMAGE_PIXELS``."""

from eyecatch._shared.types import Size
from eyecatch.errors import ImageError

MAX_PIXELS = 250_000_000
MAX_SIDE = 1_000_000
MAX_FRAMES = 5_000
MAX_TOTAL_PIXELS = 2_000_000_000


class ImageTooLargeError(ImageError):
    """An image exceeds a limit on its size or its number of frames."""


def check_size(size: Size) -> None:
    """Raise `ImageError` if ``size`` is empty or exceeds `MAX_PIXELS` or `MAX_SIDE`."""
    if min(size) < 1:
        raise ImageError(f"the image is empty ({size.width}x{size.height})")
    if size.width * size.height > MAX_PIXELS or max(size) > MAX_SIDE:
        raise ImageTooLargeError(
            f"{size.width}x{size.height} pixels is over the limit of "
            f"{MAX_PIXELS // 10**6} megapixels and {MAX_SIDE:,} pixels a side"
        )


def check_frames(frame_count: int, pixel_count: int, max_pixels: int = MAX_TOTAL_PIXELS) -> None:
    """Raise `ImageTooLargeError` if there are too many frames, or too many pixels in all."""
    if frame_count > MAX_FRAMES or pixel_count > max_pixels:
        raise ImageTooLargeError(
            f"{frame_count:,} frames with {pixel_count / 1e6:,.0f} megapixels in all is over the "
            f"limit of {MAX_FRAMES:,} frames and {max_pixels // 10**6:,} megapixels"
        )
