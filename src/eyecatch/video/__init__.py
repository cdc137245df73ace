"""Where people look in a video. Reading and writing files needs the ``video`` extra."""

from eyecatch.video.camera import CameraPath, camera_path
from eyecatch.video.evaluation import VideoEvaluation, evaluate_video
from eyecatch.video.export import write_heat_map, write_reframed
from eyecatch.video.prediction import Frame, predict_video

__all__ = [
    "CameraPath",
    "Frame",
    "VideoEvaluation",
    "camera_path",
    "evaluate_video",
    "predict_video",
    "write_heat_map",
    "write_reframed",
]
