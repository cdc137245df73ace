from .camera import CameraPath as CameraPath
from .camera import camera_path as camera_path
from .evaluation import VideoEvaluation as VideoEvaluation
from .evaluation import evaluate_video as evaluate_video
from .export import write_heat_map as write_heat_map
from .export import write_reframed as write_reframed
from .prediction import Frame as Frame
from .prediction import predict_video as predict_video
