"""Running the ONNX graphs in the weights of ``gaze``."""

import os
from functools import lru_cache
from importlib import import_module
from types import ModuleType
from typing import TYPE_CHECKING

from eyecatch._shared.types import Floats, Pixels
from eyecatch.io.weights import Weights

if TYPE_CHECKING:
    from onnxruntime import InferenceSession


def import_runtime() -> ModuleType:
    """Import ONNX Runtime without its telemetry, which by default uploads to its maker."""
    os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")  # Its only complete switch.
    return import_module("onnxruntime")


def run_network(weights: Weights, graph_name: str, pixels: Pixels) -> Floats:
    """Run the ONNX graph in the array ``graph_name`` on one image."""
    output: Floats = _load_session(weights, graph_name).run(None, {"pixels": pixels[None]})[0][0]
    return output


@lru_cache(maxsize=16)
def _load_session(weights: Weights, graph_name: str) -> InferenceSession:
    """Cached outside the model, which must pickle. It starts no threads, so it survives a fork."""
    onnxruntime = import_runtime()
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    options.log_severity_level = 4  # Errors are raised, so logging them would repeat them.
    graph = weights.arrays[graph_name].tobytes()
    return onnxruntime.InferenceSession(graph, options, providers=["CPUExecutionProvider"])
