"""Video mode against frame-by-frame prediction, and reframing against a center crop."""

from pathlib import Path

from benchmarks.harness import format_table
from eyecatch.video import evaluate_video

TEST_CLIPS = ("BasketballPass", "Johnny", "Keiba", "Kimono")


def run(data: Path) -> dict[str, str]:
    result = evaluate_video(data / "video", {"gaze": "gaze", "pqft": "pqft"}, clips=TEST_CLIPS)
    means = [(row, *(f"{value:.3f}" for value in result[row].values())) for row in result.per_clip]
    columns = {
        "NSS, video mode": ("gaze", "nss"),
        "frame by frame": ("gaze, frame by frame", "nss"),
        "kept, reframed": ("gaze", "kept"),
        "center crop": ("centre prior", "kept"),
    }
    clips = [
        (
            Path(clip).stem,
            *(f"{result.per_clip[row][clip][key]:.3f}" for row, key in columns.values()),
        )
        for clip in result.clips
    ]
    return {
        "video-scores": format_table(
            ["four test clips", "NSS", "AUC", "flicker", "kept at 9:16"], means
        ),
        "video-clips": format_table(["`gaze`", *columns], clips),
    }
