"""Color that is stated without an ICC profile (CICP, gAMA, cHRM), and its conversion to sRGB.

The code points are those of ITU-T H.273. HDR is tone-mapped.
"""

from contextlib import suppress
from functools import lru_cache, reduce
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from eyecatch._shared.types import Floats

_D65, _ILLUMINANT_C = (0.3127, 0.329), (0.31, 0.316)
# The x and y chromaticities of white, red, green and blue, in the order of a cHRM chunk.
_PRIMARIES = {
    1: (*_D65, 0.64, 0.33, 0.3, 0.6, 0.15, 0.06),
    4: (*_ILLUMINANT_C, 0.67, 0.33, 0.21, 0.71, 0.14, 0.08),
    5: (*_D65, 0.64, 0.33, 0.29, 0.6, 0.15, 0.06),
    6: (*_D65, 0.63, 0.34, 0.31, 0.595, 0.155, 0.07),
    7: (*_D65, 0.63, 0.34, 0.31, 0.595, 0.155, 0.07),
    8: (*_ILLUMINANT_C, 0.681, 0.319, 0.243, 0.692, 0.145, 0.049),
    9: (*_D65, 0.708, 0.292, 0.17, 0.797, 0.131, 0.046),
    11: (0.314, 0.351, 0.68, 0.32, 0.265, 0.69, 0.15, 0.06),
    12: (*_D65, 0.68, 0.32, 0.265, 0.69, 0.15, 0.06),
    22: (*_D65, 0.63, 0.34, 0.295, 0.605, 0.155, 0.077),
}
VIDEO_TRANSFERS = (1, 6, 14, 15)
# An exponent, or the name of a curve. Other code points are read as sRGB.
_TRANSFERS: dict[int, float | str] = {4: 2.2, 5: 2.8, 7: 2.0, 8: 1.0, 16: "pq", 17: 2.6, 18: "hlg"}
_TRANSFERS |= dict.fromkeys(VIDEO_TRANSFERS, 2.4)
_BRADFORD = np.array(
    [[0.8951, 0.2664, -0.1614], [-0.7502, 1.7135, 0.0367], [0.0389, -0.0685, 1.0296]]
)
_BT2020_LUMINANCE = np.array([0.2627, 0.678, 0.0593], np.float32)
_REFERENCE_WHITE_NITS, _PEAK_NITS = 203, 1000  # ITU-R BT.2408.
_STRIP_PIXELS = 1 << 15


class ColorEncoding(NamedTuple):
    """The primaries and the transfer function of RGB values. The default is sRGB."""

    chromaticities: tuple[float, ...] = _PRIMARIES[1]
    transfer: float | str = "srgb"

    @classmethod
    def from_cicp(cls, primaries: int, transfer: int) -> Self:
        """Return the encoding that two H.273 code points name."""
        return cls(_PRIMARIES.get(primaries, _PRIMARIES[1]), _TRANSFERS.get(transfer, "srgb"))

    @classmethod
    def from_png(cls, gamma: float | None, chromaticities: tuple[float, ...] | None) -> Self:
        """Return the encoding that a PNG's gAMA and cHRM chunks state.

        Values close to sRGB's mean sRGB: encoders write them beside unconverted sRGB pixels.
        """
        if not gamma:
            return cls()
        points = tuple(chromaticities or ())
        if len(points) == 8 and not np.allclose(points, _PRIMARIES[1], atol=0.01):
            with suppress(np.linalg.LinAlgError, FloatingPointError), np.errstate(all="raise"):
                _compute_cone_matrix(points)  # Degenerate primaries are ignored.
                return cls(points, 1 / gamma)
        return cls() if abs(2.2 * gamma - 1) < 0.05 else cls(transfer=1 / gamma)

    @property
    def is_hdr(self) -> bool:
        """Whether the transfer function is PQ or HLG."""
        return self.transfer in ("pq", "hlg")


SRGB, DISPLAY_P3 = ColorEncoding(), ColorEncoding.from_cicp(12, 13)


def convert_encoding(pixels: NDArray[Any], encoding: ColorEncoding) -> NDArray[Any]:
    """Convert 8-bit or 16-bit ``pixels`` from ``encoding`` to sRGB. Alpha is unchanged."""
    if encoding == SRGB:
        return pixels
    white = np.iinfo(pixels.dtype).max
    to_linear = _linearize(np.linspace(0, 1, white + 1), encoding.transfer).astype(np.float32)
    from_linear = _build_srgb_table(white).astype(pixels.dtype)
    target, source = map(_compute_cone_matrix, (SRGB.chromaticities, encoding.chromaticities))
    matrix = np.linalg.solve(target, source).T.astype(np.float32)
    channel_count = 3 if pixels.shape[2] > 2 else 1
    result, row_count = pixels.copy(), max(1, _STRIP_PIXELS // pixels.shape[1])
    for top in range(0, len(pixels), row_count):
        strip = result[top : top + row_count, :, :channel_count]
        linear = np.broadcast_to(to_linear[strip], (*strip.shape[:2], 3)).reshape(-1, 3)
        if encoding.transfer == "hlg":  # The system gamma of a 1,000-nit display is 1.2.
            luminance: Floats = linear @ _BT2020_LUMINANCE
            linear = linear * luminance[:, None] ** 0.2
            linear *= _PEAK_NITS / _REFERENCE_WHITE_NITS
        linear = (_map_tones(linear) if encoding.is_hdr else linear) @ matrix
        indices = (linear.clip(0, 1) * 65535 + 0.5).astype(np.uint16)
        strip[:] = from_linear[indices[:, :channel_count]].reshape(strip.shape)
    return result


def _linearize(signal: Any, transfer: float | str) -> Any:
    """Return linear light: relative to reference white for PQ, and scene light for HLG."""
    match transfer:
        case "srgb":
            return np.where(signal <= 0.04045, signal / 12.92, ((signal + 0.055) / 1.055) ** 2.4)
        case "pq":
            root = signal ** (32 / 2523)
            ratio = np.maximum(root - 107 / 128, 0) / (2413 / 128 - 2392 / 128 * root)
            return ratio ** (8192 / 1305) * 10_000 / _REFERENCE_WHITE_NITS
        case "hlg":
            exponent = (signal - 0.55991073) / 0.17883277
            upper = (np.exp(exponent) + 0.28466892) / 12
            return np.where(signal <= 0.5, signal**2 / 3, upper)
    return signal**transfer


def _map_tones(linear: Floats) -> Floats:
    """Map reference white to 0.5, and compress what is brighter so that the peak maps to 1.

    One gain for a pixel's three channels preserves its hue. This approximates Chromium's curve.
    """
    brightest: Floats = reduce(np.maximum, linear.T).clip(min=1)
    headroom = _PEAK_NITS / _REFERENCE_WHITE_NITS - 1
    excess: Floats = ((brightest - 1) / headroom).clip(max=1)
    compressed: Floats = excess / (excess + 0.5)
    gains: Floats = (0.5 + 0.75 * compressed) / brightest
    return np.asarray(linear * gains[:, None])


@lru_cache(maxsize=2)
def _build_srgb_table(white: int) -> Any:
    """Return the sRGB value, from 0 to ``white``, of each 16-bit linear value."""
    signal = np.linspace(0, 1, 4096)
    return np.interp(np.linspace(0, 1, 65536), _linearize(signal, "srgb"), signal * white).round()


def _compute_cone_matrix(chromaticities: tuple[float, ...]) -> Any:
    """Return the matrix from linear RGB to Bradford cone responses in which white is (1, 1, 1)."""
    x, y = np.reshape(chromaticities, (4, 2)).T
    cones = _BRADFORD @ np.array([x, y, 1 - x - y])
    primaries = cones[:, 1:] / cones[:, :1]
    return primaries * np.linalg.solve(primaries, np.ones(3))
