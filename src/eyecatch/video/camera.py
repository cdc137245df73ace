"""Camera paths for reframing."""

import json
import math
import weakref
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from eyecatch._shared.geometry import Aspect, parse_aspect
from eyecatch._shared.types import Box, Floats, Size
from eyecatch.errors import InputError
from eyecatch.ops.filters import make_gaussian_kernel
from eyecatch.prediction.composition import score_windows
from eyecatch.prediction.cropping import compute_largest_window
from eyecatch.prediction.saliency import Saliency
from eyecatch.video.prediction import Frame

FORMAT_VERSION = 1

_POSITION_COUNT = 65  # Odd, so that the center is a position.
# A path's score is its windows' score per second, minus these costs.
_TRAVEL_COST = 0.12  # Per window length of a pan.
_GAP_COST = 4.0  # In addition, times the depth of the score's local minimum that the pan crosses.
_CUT_COST = 0.6
# Per second, and per frame length from the center. A camera operator keeps the action there.
_OFF_CENTER_COST = 0.3
_GAP_MEMORY_SECONDS = 3.0  # The time constant with which a subject's score is forgotten.
_MAX_PAN_STEP = 0.5  # Of the window's length, per frame. A longer step is a cut.
# The subject moves between inferences, and easing displaces the window, so a position's score is
# averaged with that of its neighbors. This centers a subject where there is room.
_MARGIN_SIGMA, _MARGIN_WEIGHT = 0.2, 0.5  # Sigma is a fraction of the window's length.
_EASING_SIGMA_SECONDS = 0.4
_CUT_FLAG = 0x80  # In a backpointer.


@dataclass(frozen=True)
class CameraPath:
    """The crop window of each frame of a video.

    Attributes
    ----------
    size
        The video's (width, height) as displayed; the largest, if it changes.
    boxes, times
        Each frame's window (x, y, width, height) in that frame's pixels, and its time in seconds.
    cuts
        The indices of the frames at which a shot of the reframed video begins: the source's cuts,
        and changes of subject. The window jumps only there.
    frame_sizes
        Each frame's (width, height).

    Examples
    --------
    >>> path = camera_path(predict_video(["photo.jpg"] * 3), "1:1")
    >>> path.cuts, path.boxes[0]
    ((0,), Box(x=0, y=0, width=512, height=512))
    """

    size: Size
    boxes: tuple[Box, ...] = field(repr=False)
    times: tuple[float, ...] = field(repr=False)
    cuts: tuple[int, ...]
    frame_sizes: tuple[Size, ...] = field(repr=False)

    def to_json(self) -> str:
        """Serialize the path as one JSON document."""
        frames: list[dict[str, Any]] = [
            {"time": round(time, 6), "box": box, **({} if size == self.size else {"size": size})}
            for time, box, size in zip(self.times, self.boxes, self.frame_sizes, strict=True)
        ]
        return json.dumps(
            {"format": FORMAT_VERSION, "size": self.size, "cuts": self.cuts, "frames": frames}
        )


def camera_path(frames: Iterable[Frame], aspect: Aspect) -> CameraPath:
    """Compute the path of the largest window of ``aspect`` that follows attention.

    The window is scored as for `Saliency.crop`. It is stationary unless moving gains enough, eases
    its pans, and changes subject by a cut. Its sides are even, as video codecs require.

    Parameters
    ----------
    frames
        The results of `predict_video`.
    aspect
        Width over height: ``"9:16"``, ``(9, 16)`` or ``9 / 16``.

    Returns
    -------
    CameraPath
        The window of each frame.

    Raises
    ------
    InputError
        If ``frames`` is empty, or ``aspect`` is invalid.

    Examples
    --------
    >>> from eyecatch import video
    >>> len(video.camera_path(video.predict_video(["photo.jpg"] * 3), "9:16").boxes)
    3
    """
    ratio = parse_aspect(aspect)
    solvers: list[_ShotPathSolver] = []
    indices_by_start: dict[int, int] = {}
    for frame in frames:
        index = None if frame.cut else indices_by_start.get(frame.shot_start)
        if index is None or index >= len(solvers) or solvers[index].size != frame.size:
            index = indices_by_start[frame.shot_start] = len(solvers)
            solvers.append(_ShotPathSolver(frame.size, ratio))
        for flash in solvers[index + 1 :]:
            solvers[index].skip_frames(flash.times)
        del solvers[index + 1 :]
        solvers[index].add_frame(frame)
    if not solvers:
        raise InputError("frames is empty, so there is no camera path")
    boxes: list[Box] = []
    cuts = []
    for solver in solvers:
        for segment in solver.trace_segments():
            cuts.append(len(boxes))
            boxes += segment
    times = tuple(time for solver in solvers for time in solver.times)
    sizes = tuple(solver.size for solver in solvers for _ in solver.times)
    return CameraPath(max(sizes, key=math.prod), tuple(boxes), times, tuple(cuts), sizes)


class _ShotPathSolver:
    """Finds one shot's optimal path by dynamic programming, in a byte per frame and position."""

    def __init__(self, size: Size, aspect: float) -> None:
        # 4:2:0 subsampling requires even sides.
        half = compute_largest_window(Size(*(max(1, side // 2) for side in size)), aspect)
        self.size, self._window = size, Size(*map(min, half.scaled(2), size, strict=True))
        self._axis = axis = int(size.width <= size.height * aspect)
        self._corner = (np.subtract(size, self._window) // 2).astype(np.float32)
        slack = size[axis] - self._window[axis]
        self._positions = np.linspace(0, slack, _POSITION_COUNT, dtype=np.float32)
        self._spacing = slack / (_POSITION_COUNT - 1) / self._window[axis]
        self._position_costs = _OFF_CENTER_COST * np.abs(self._positions - slack / 2) / size[axis]
        self.times: list[float] = []
        self._totals: Floats = np.zeros(_POSITION_COUNT)
        self._envelope: Floats = np.zeros(_POSITION_COUNT)
        self._backpointers: list[bytes] = []
        self._scored: tuple[weakref.ref[Saliency], Floats] | None = None

    def add_frame(self, frame: Frame) -> None:
        if self._scored is None or self._scored[0]() is not frame.unsmoothed:
            self._scored = weakref.ref(frame.unsmoothed), self._score_positions(frame.unsmoothed)
        scores = self._scored[1]
        # The first frame has no duration yet, but must decide a single-frame shot.
        seconds = frame.time - self.times[-1] if self.times else 1e-3
        decay = math.exp(-max(seconds, 0) / _GAP_MEMORY_SECONDS)
        self._envelope = envelope = np.maximum(scores - scores.min(), decay * self._envelope)
        # How far each position lies below the best on both of its sides: the gap between subjects.
        maxima = np.maximum.accumulate(envelope), np.maximum.accumulate(envelope[::-1])[::-1]
        unit_costs = self._spacing * (_TRAVEL_COST + _GAP_COST * (np.minimum(*maxima) - envelope))
        cumulative = np.cumsum(unit_costs) - unit_costs / 2
        pan_costs = np.abs(cumulative - cumulative[:, None])
        candidates = self._totals - np.minimum(pan_costs, _CUT_COST)
        origins, indices = candidates.argmax(axis=1), np.arange(_POSITION_COUNT)
        is_cut = pan_costs[indices, origins] > _CUT_COST
        is_cut |= np.abs(origins - indices) * self._spacing > _MAX_PAN_STEP
        self._backpointers.append((origins + _CUT_FLAG * is_cut).astype(np.uint8).tobytes())
        self._totals = candidates[indices, origins] + seconds * (scores - self._position_costs)
        self.times.append(frame.time)

    def skip_frames(self, times: list[float]) -> None:
        """Add frames that have no bearing on the path."""
        self.times += times
        self._backpointers += [bytes(range(_POSITION_COUNT))] * len(times)

    def trace_segments(self) -> Iterator[list[Box]]:
        """Yield the windows of the optimal path, from each of its cuts to the next."""
        pointers = [int(self._totals.argmax())]
        for backpointers in self._backpointers[:0:-1]:
            pointers.append(backpointers[pointers[-1] & ~_CUT_FLAG])
        is_last, indices = np.divmod(pointers[::-1], _CUT_FLAG)
        for rows in np.split(np.arange(len(indices)), np.flatnonzero(is_last) + 1):
            corners = np.tile(self._corner, (len(rows), 1))
            times = np.array(self.times[rows[0] : rows[-1] + 1])
            corners[:, self._axis] = _ease_steps(self._positions[indices[rows]], times)
            yield [Box(x, y, *self._window) for x, y in np.rint(corners).astype(int).tolist()]

    def _score_positions(self, saliency: Saliency) -> Floats:
        offsets = [self._corner[:1], self._corner[1:]]
        offsets[self._axis] = self._positions
        scores = score_windows(saliency.composition, self._window, *offsets).ravel()
        sigma = min(_MARGIN_SIGMA / (self._spacing or 1), _POSITION_COUNT)
        return (1 - _MARGIN_WEIGHT) * scores + _MARGIN_WEIGHT * _smooth(scores, sigma)


def _ease_steps(positions: Floats, times: Floats) -> Floats:
    """Smooth ``positions`` by a Gaussian in time. ``times`` need not be evenly spaced."""
    even_times = np.linspace(times[0], times[-1], len(times))
    step = (times[-1] - times[0]) / max(len(times) - 1, 1)
    sigma = min(_EASING_SIGMA_SECONDS / (step or 1), len(times))
    smoothed = _smooth(np.interp(even_times, times, positions), sigma)
    return np.asarray(np.interp(times, even_times, smoothed))


def _smooth(values: Floats, sigma: float) -> Floats:
    kernel = make_gaussian_kernel(sigma)
    return np.convolve(np.pad(values, len(kernel) // 2, "edge"), kernel, "valid")
