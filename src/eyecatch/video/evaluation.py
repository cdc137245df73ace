"""Evaluation of models on clips with fixations, in video mode and frame by frame."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from tabulate import tabulate

from eyecatch._shared.progress import track_progress
from eyecatch._shared.types import PathLike
from eyecatch.datasets.video import VideoSample, load_clips
from eyecatch.errors import DatasetError, VideoError
from eyecatch.evaluation.export import EvaluationResult
from eyecatch.metrics import auc, nss
from eyecatch.video.camera import camera_path
from eyecatch.video.prediction import Frame, predict_video
from eyecatch.zoo.registry import DEFAULT_MODEL, ModelLike, get_model

_MAP_SIDE = 320
_ASPECT = "9:16"
METRICS = {
    "nss": ("NSS", "mean z-score at the fixations that are active in a frame"),
    "auc": ("AUC", "exact, against all pixels"),
    "flicker": ("flicker", "mean change of a pixel's z-score between frames; lower is better"),
    "kept": ("kept", f"share of fixations in the {_ASPECT} reframing; the center prior's is fixed"),
}
_FRAME_BY_FRAME: dict[str, Any] = {"motion": False, "smoothing": 0}


@dataclass(frozen=True, repr=False)
class VideoEvaluation(EvaluationResult):
    """Means over clips, by row and metric: ``evaluation["gaze"]["nss"]``. Prints as a table.

    Attributes
    ----------
    per_clip
        The scores by row, then clip, then metric.
    notes, failures
        A message for each clip that had unusable fixations, or could not be scored.

    Examples
    --------
    >>> import pathlib, shutil
    >>> pathlib.Path("clips/videos").mkdir(parents=True, exist_ok=True)
    >>> _ = shutil.copy("clip.mp4", "clips/videos")
    >>> table = "video,start_ms,duration_ms,x,y\\nclip,0,300,70,120"
    >>> _ = pathlib.Path("clips/fixations.csv").write_text(table)
    >>> evaluate_video("clips").clips
    ['clip.mp4']
    """

    name: str
    per_clip: dict[str, dict[str, dict[str, float]]]
    notes: tuple[str, ...]
    failures: tuple[str, ...]
    inputs: tuple[Path, ...]

    def __getitem__(self, row: str) -> dict[str, float]:
        clips = self.per_clip[row].values()
        return {key: float(np.mean([clip[key] for clip in clips])) for key in METRICS}

    @property
    def clips(self) -> list[str]:
        """The names of the scored clips, which are the same for every row."""
        return list(next(iter(self.per_clip.values())))

    def table(self) -> str:
        """Format the scores and each metric's convention as plain text."""
        rows = [[row, *self[row].values()] for row in self.per_clip]
        title = f"{self.name}: {len(self.clips)} clips; means over frames, then over clips"
        scores = tabulate(rows, ["", *(label for label, _ in METRICS.values())], floatfmt=".3f")
        return "\n\n".join([title, scores, tabulate(METRICS.values(), tablefmt="plain")])

    def _build_document(self) -> dict[str, Any]:
        metrics = {key: convention for key, (_, convention) in METRICS.items()}
        models = {r: {"scores": self[r], "per_clip": self.per_clip[r]} for r in self.per_clip}
        return {
            "dataset": self.name,
            "clips": len(self.clips),
            "metrics": metrics,
            "models": models,
        }

    def _iterate_csv_rows(self) -> Iterator[Sequence[Any]]:
        yield ["model", "clip", *METRICS]
        for row, clips in self.per_clip.items():
            yield from ([row, clip, *scores.values()] for clip, scores in clips.items())


def evaluate_video(
    dataset: PathLike,
    models: Mapping[str, ModelLike] | None = None,
    *,
    clips: Iterable[str] | None = None,
    columns: Mapping[str, str] | None = None,
    references: bool = True,
) -> VideoEvaluation:
    """Score each model in video mode and frame by frame.

    Parameters
    ----------
    dataset
        A directory with ``videos/`` and a ``fixations.csv`` of video, start_ms, duration_ms, x, y.
    models
        Each row's name and its model; by default, the default model.
    clips
        The names of the clips to score; by default, all.
    columns
        The table's own headings for any of its columns.
    references
        Whether to add a row for the center prior.

    Returns
    -------
    VideoEvaluation
        NSS, AUC, flicker, and the share of fixations that a 9:16 reframing keeps.

    Raises
    ------
    DatasetError
        If ``dataset`` has another layout, or none of its clips can be scored.

    Examples
    --------
    >>> import pathlib, shutil
    >>> pathlib.Path("clips/videos").mkdir(parents=True, exist_ok=True)
    >>> _ = shutil.copy("clip.mp4", "clips/videos")
    >>> table = "video,start_ms,duration_ms,x,y\\nclip,0,300,70,120"
    >>> _ = pathlib.Path("clips/fixations.csv").write_text(table)
    >>> evaluate_video("clips", {"SR": "sr"})["SR"]["auc"] > 0.5
    True
    """
    runs = {
        f"{name}{mode}": (get_model(model), options)
        for name, model in (models or {DEFAULT_MODEL: DEFAULT_MODEL}).items()
        for mode, options in (("", {}), (", frame by frame", _FRAME_BY_FRAME))
    }
    if references:
        runs["centre prior"] = (get_model("center"), _FRAME_BY_FRAME)
    samples, table_path = load_clips(Path(dataset), clips, columns or {})
    per_clip: dict[str, dict[str, dict[str, float]]] = {row: {} for row in runs}
    failures, notes = [], []
    for clip in track_progress(samples, "clips", len(samples)):
        try:
            for row, (model, options) in runs.items():
                frames = predict_video(clip.path, model, **options)
                per_clip[row][clip.name], unused_count = _score_clip(clip, frames)
        except (VideoError, DatasetError) as error:  # Independent of the model, so in row 0.
            failures.append(str(error))
            continue
        if unused_count:
            notes.append(f"{clip.name}: skipped {unused_count} fixations outside its frame or time")
    if len(failures) == len(samples):
        raise DatasetError(f"no clip of {dataset} could be scored; the last: {failures[-1]}")
    inputs = (table_path, *(clip.path for clip in samples))
    return VideoEvaluation(Path(dataset).resolve().name, per_clip, (*notes,), (*failures,), inputs)


def _score_clip(clip: VideoSample, frames: Iterator[Frame]) -> tuple[dict[str, float], int]:
    """Return the clip's scores, and the count of fixations that are active in no frame."""
    frame_scores, frame_points = [], []
    used_rows: set[int] = set()
    changes: list[float] = []

    def score_frames() -> Iterator[Frame]:
        previous = None
        for frame in frames:
            size = frame.size.with_longer_side(min(_MAP_SIDE, max(frame.size)))
            values = frame.map(size)
            z_scores = (values - values.mean()) / (values.std() or 1)
            changes.extend([] if previous is None else [float(np.abs(z_scores - previous).mean())])
            previous = z_scores
            rows, points = clip.find_active_fixations(frame.time, frame.size)
            used_rows.update(rows.tolist())
            frame_points.append(points)
            if len(points):
                scaled = points * np.divide(size, frame.size)
                frame_scores.append((nss(values, scaled), auc(values, scaled)))
            yield frame

    pairs = zip(camera_path(score_frames(), _ASPECT).boxes, frame_points, strict=True)
    offsets = [(points - box[:2]) / box[2:] for box, points in pairs if len(points)]
    if not offsets:
        raise DatasetError(f"{clip.path}: no fixation lies within its frame and its time")
    kept = np.mean([((offset >= 0) & (offset < 1)).all(axis=1).mean() for offset in offsets])
    scores = (*np.mean(frame_scores, axis=0), np.mean(changes or 0), kept)
    unused_count = len(clip.positions) - len(used_rows)
    return dict(zip(METRICS, map(float, scores), strict=True)), unused_count
