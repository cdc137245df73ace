"""Per-frame saliency: model, motion, shot detection and temporal smoothing."""

import math
import os
from collections.abc import Generator, Iterable
from typing import NamedTuple

import numpy as np

from eyecatch._shared.types import ContentType, Floats, PathLike, Size
from eyecatch.errors import InputError
from eyecatch.io.images import ImageSource, open_image
from eyecatch.io.lazy_image import LazyImage
from eyecatch.ops.blas import limit_blas_threads
from eyecatch.ops.normalize import get_min_max, normalize_min_max
from eyecatch.ops.resize import resize
from eyecatch.prediction.inference import predict
from eyecatch.prediction.saliency import Saliency
from eyecatch.video.differences import FrameSignature, MotionModel, compute_signature
from eyecatch.zoo.model import Model
from eyecatch.zoo.registry import DEFAULT_MODEL, ModelLike, get_model

SMOOTHING = 0.3
_INFERENCES_PER_TIME_CONSTANT = 2  # Smoothing hides faster changes.
_MAX_INFERENCE_INTERVAL_SECONDS = 0.15
_CUT_CHANGE_THRESHOLD = 0.06  # A larger abrupt change is always a cut.
_CUT_DISTANCE_THRESHOLD = 0.4  # A smaller one is, if the densities are this far apart.
_MAX_FLASH_SECONDS = 0.25
_FLASH_RESIDUAL_RATIO = 0.4  # Of the change at its start.
_MAX_GRID_SIDE = 256


class Frame(Saliency):
    """The `Saliency` of one frame, as `predict_video` yields it.

    Attributes
    ----------
    index
        The frame's index, from 0.
    time
        The presentation time, in seconds from the start.
    cut
        Whether a new shot begins here, so that no earlier frame affects the map.
    shot_start
        The index of the first frame of this frame's shot. The start of a flash is a ``cut``; if the
        picture returns within 0.25 s, the interrupted shot resumes, with its ``shot_start``.
    unsmoothed
        The model's latest `Saliency`, with motion. It flickers, but lags by at most 0.15 s.

    Examples
    --------
    >>> frame = next(predict_video("clip.mp4"))
    >>> frame.index, frame.time, frame.cut
    (0, 0.0, True)
    """

    def __init__(self, image: LazyImage, shot: _Shot, index: int, time: float) -> None:
        low, high = get_min_max(shot.density)
        latest = shot.latest
        super().__init__(
            image,
            normalize_min_max(shot.density),
            floor=low / (high - low) if high > low else None,
            log_prior=latest._log_prior if high > low else None,
            content_type=shot.content_type,
            detect=(lambda: latest.detections) if latest.has_detector else None,
        )
        self.index, self.time, self.unsmoothed = index, time, latest
        self.cut, self.shot_start = index == shot.start, shot.start


def predict_video(
    video: PathLike | Iterable[ImageSource],
    model: ModelLike = DEFAULT_MODEL,
    *,
    motion: bool = True,
    smoothing: float = SMOOTHING,
    fps: float = 30,
    bgr: bool = False,
) -> Generator[Frame]:
    """Predict where people look in each frame, lazily and from past frames only.

    Parameters
    ----------
    video
        The path of a clip, or an iterable of images of any type that `predict` takes.
    model, bgr
        As for `predict`.
    motion
        Whether local motion attracts attention.
    smoothing
        The time constant, in seconds, with which the map follows the model. 0 disables smoothing.
    fps
        The frame rate of an iterable. A clip has its own timestamps.

    Returns
    -------
    Generator of Frame
        One result per frame.

    Raises
    ------
    VideoError
        If the clip is missing, has no video stream, or is damaged.
    InputError
        If ``smoothing`` or ``fps`` is out of range.

    Examples
    --------
    >>> from eyecatch import video
    >>> [frame.time for frame in video.predict_video(["photo.jpg"] * 3, fps=10)]
    [0.0, 0.1, 0.2]
    """
    if not 0 <= smoothing < math.inf:
        raise InputError(f"smoothing must be a non-negative number of seconds, not {smoothing}")
    if not 0 < fps < math.inf:
        raise InputError(f"fps must be a positive number of frames per second, not {fps}")
    images: Iterable[tuple[LazyImage, float]]
    if isinstance(video, str | os.PathLike):
        from eyecatch.video.reader import Clip

        images = ((image, image.time) for image in Clip(video).iterate_images())
    elif isinstance(video, bytes) or hasattr(video, "read") or not isinstance(video, Iterable):
        raise InputError(f"video must be a path or iterable of images, not {type(video).__name__}")
    else:
        images = ((open_image(source, bgr=bgr), index / fps) for index, source in enumerate(video))
    return _predict_frames(images, get_model(model), motion, smoothing)


def _predict_frames(
    images: Iterable[tuple[LazyImage, float]], model: Model, motion: bool, smoothing: float
) -> Generator[Frame]:
    signature: FrameSignature | None = None
    shot, interruption = None, None
    for index, (image, time) in enumerate(images):
        with limit_blas_threads():  # Idle BLAS threads spin, and would starve the decoder.
            previous_signature, signature = signature, compute_signature(image, signature)
            if interruption and time - interruption.time > _MAX_FLASH_SECONDS:
                interruption = None
            if shot is None or previous_signature is None or image.size != shot.latest.size:
                shot, interruption = _Shot(model, motion, smoothing, image, index, time), None
            elif interruption and interruption.has_ended(signature, index):
                shot, interruption = interruption.shot, None
            elif change := signature.abrupt_change:
                candidate = _Shot(model, motion, smoothing, image, index, time)
                distance = np.abs(_resize_density(shot.target, candidate.target) - candidate.target)
                if change > _CUT_CHANGE_THRESHOLD or distance.sum() / 2 > _CUT_DISTANCE_THRESHOLD:
                    interruption = interruption or _Interruption(
                        shot, previous_signature, change, index, time
                    )
                    shot = candidate
            shot.advance(image, time)
            frame = Frame(image, shot, index, time)
        yield frame
        image.release()


class _Interruption(NamedTuple):
    """A cut that may prove to be a flash: the shot and signature before it, and its change."""

    shot: _Shot
    signature: FrameSignature
    change: float
    frame_index: int
    time: float

    def has_ended(self, signature: FrameSignature, index: int) -> bool:
        """Return whether the frame with ``signature`` shows the interrupted shot again."""
        drift = self.signature.steady_change * (index + 1 - self.frame_index)
        limit = min(_CUT_CHANGE_THRESHOLD + drift, _FLASH_RESIDUAL_RATIO * self.change)
        return self.signature.measure_difference(signature.blocks) < limit


class _Shot:
    """One shot's state: the ``latest`` prediction, its density ``target``, smoothed ``density``."""

    def __init__(
        self,
        model: Model,
        motion: bool,
        smoothing: float,
        image: LazyImage,
        start: int,
        time: float,
    ) -> None:
        self._model = MotionModel(model) if motion and not model.ignores_image else model
        self._smoothing, self._time, self.start = smoothing, time, start
        self.content_type: ContentType | None = None
        self._predict(image, time)
        self.density = self.target

    def advance(self, image: LazyImage, time: float) -> None:
        """Update the density for the frame ``image`` at ``time``."""
        interval = self._smoothing / _INFERENCES_PER_TIME_CONSTANT
        if time > self._time:
            if time - self._inference_time > min(interval, _MAX_INFERENCE_INTERVAL_SECONDS) - 1e-6:
                self._predict(image, time)
                self.density = _resize_density(self.density, self.target)
            decay = math.exp((self._time - time) / self._smoothing) if self._smoothing else 0.0
            self.density, self._time = decay * self.density + (1 - decay) * self.target, time

    def _predict(self, image: LazyImage, time: float) -> None:
        # A frame is one screen, however tall it is.
        self.latest = result = predict(image, self._model, viewport=image.size)
        grid_size = Size(*result.grid.shape[::-1])
        self.target = result.density(
            grid_size.with_longer_side(min(max(grid_size), _MAX_GRID_SIDE))
        )
        self._inference_time = time
        if self.content_type is None and result.has_detector and result.grid.any():
            self.content_type = result.content_type
            self._model = self._model.for_content_type(self.content_type)


def _resize_density(density: Floats, reference: Floats) -> Floats:
    """Resize ``density`` to the shape of ``reference``. A flat frame's grid has its own shape."""
    resized = resize(density, Size(*reference.shape[::-1]))
    return resized / float(resized.sum())
