"""The image formats that eyecatch reads, by file suffix and by content."""

import re

from eyecatch.errors import ImageError

IMAGE_SUFFIXES = frozenset(
    {".jpg", ".jpeg", ".jpe", ".jfif", ".mpo", ".png", ".apng", ".webp", ".gif", ".tif", ".tiff"}
    | {".bmp", ".pbm", ".pgm", ".ppm", ".pnm", ".avif", ".heic", ".heif", ".hif", ".jxl"}
)
_SIGNATURES = re.compile(
    rb"(?P<JPEG>\xff\xd8\xff)|(?P<PNG>\x89PNG)|(?P<WEBP>RIFF....WEBP)|(?P<GIF>GIF8[79]a)"
    rb"|(?P<TIFF>II[*+]\0|MM\0[*+])|(?P<BMP>BM)|(?P<PPM>P[1-6f]\s)"
    rb"|(?P<JXL>\xff\x0a|\0\0\0\x0cJXL )"
    rb"|(?P<AVIF>....ftyp(?:....){0,8}avi[fs])|(?P<HEIF>....ftyp(?:he[iv][cxms]|m[is]f1))",
    re.DOTALL,
)


def identify_format(prefix: bytes) -> str:
    """Return the name of the format whose signature begins ``prefix``, or raise `ImageError`."""
    if (match := _SIGNATURES.match(prefix)) and match.lastgroup:
        return match.lastgroup
    names = ", ".join(_SIGNATURES.groupindex)
    raise ImageError(f"not an image ({names})" if prefix else "the file is empty")
