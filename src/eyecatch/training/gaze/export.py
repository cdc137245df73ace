"""From a trained network to the int8 ONNX graph that prediction runs."""

import io
import logging
import tempfile
import warnings
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stdout
from copy import deepcopy
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import onnx
import onnxscript.optimizer
import torch
from numpy.typing import NDArray
from onnx import helper, numpy_helper
from onnxscript.ir import serde
from onnxscript.ir.passes.common import ClearMetadataAndDocStringPass
from torch import Tensor, nn

from eyecatch.training.gaze.calibration import measure_moments, round_filters
from eyecatch.training.gaze.student import PIXEL_DEVIATION, PIXEL_MEAN, FoldedConv
from eyecatch.zoo.gaze_runtime import import_runtime

# With this scale and zero point, the first layer's int8 codes are the pixels' own bytes.
_PIXEL_QUANTIZATION = {
    "scale": np.array(1 / PIXEL_DEVIATION, np.float32),
    "zero_point": np.array(PIXEL_MEAN, np.uint8),
}


def export_network(network: nn.Module, examples: Tensor) -> NDArray[np.uint8]:
    """Serialize ``network`` in int8, for uint8 input shaped (1, height, width, 3).

    ``examples`` is a batch of standardized inputs, on which rounding and ranges are calibrated.
    """
    network = deepcopy(network).eval()
    round_trunk(network, examples)
    examples = examples.cpu().contiguous()
    with _suppress_logs():
        graph = _export_float(network.cpu().to(memory_format=torch.contiguous_format), examples[0])
        graph = _quantize_graph(graph, examples)
    _rewrite_input(graph.graph)
    return np.frombuffer(graph.SerializeToString(), np.uint8)


@torch.no_grad()
def round_trunk(network: nn.Module, examples: Tensor) -> None:
    """Round the trunk's weights in place, so that quantizing them adds no further error.

    Rounding each weight to its nearest level instead distorts the early filters.
    """
    layers = [layer for layer in network.modules() if isinstance(layer, FoldedConv)]
    for layer, moments in zip(layers, measure_moments(network, layers, examples), strict=True):
        filters = layer.weight.reshape(layer.groups, -1, layer.weight[0].numel())
        layer.weight.copy_(round_filters(filters.cpu(), moments).view(layer.weight.shape))


def _export_float(network: nn.Module, example: Tensor) -> onnx.ModelProto:
    """Export at one shape, which is faster. No operator of the graph depends on that shape."""
    program = torch.onnx.export(
        network,
        (example[None],),
        input_names=["standardized"],
        opset_version=18,
        verbose=False,
    )
    assert program is not None
    # The default limits leave large weights to be multiplied by their gains at every run.
    onnxscript.optimizer.optimize(program.model, input_size_limit=2**24, output_size_limit=2**24)
    ClearMetadataAndDocStringPass()(program.model)  # Stack traces, with the trainer's paths.
    return serde.serialize_model(program.model)


def _quantize_graph(model: onnx.ModelProto, examples: Tensor) -> onnx.ModelProto:
    import_runtime()
    from onnxruntime import quantization

    feeds = ({"standardized": example[None].numpy()} for example in examples)
    first_float_index = [node.op_type for node in model.graph.node].index("ReduceMean")
    with tempfile.TemporaryDirectory() as directory:
        float_path, int8_path = Path(directory, "float.onnx"), Path(directory, "int8.onnx")
        onnx.save(model, float_path)
        quantization.quantize_static(
            float_path,
            int8_path,
            SimpleNamespace(get_next=lambda: next(feeds, None)),
            quant_format=quantization.QuantFormat.QOperator,
            activation_type=quantization.QuantType.QUInt8,
            calibrate_method=quantization.CalibrationMethod.Percentile,
            extra_options={
                "CalibPercentile": 99.995,
                "TensorQuantOverrides": {"standardized": [_PIXEL_QUANTIZATION]},
            },
            per_channel=True,
            reduce_range=True,
            # The last layers stay in float, so that a map has no steps and its peak no ties.
            nodes_to_exclude=[node.name for node in model.graph.node[first_float_index:]],
        )
        return onnx.load(int8_path)


def _rewrite_input(graph: onnx.GraphProto) -> None:
    """Make ``graph`` read the uint8 ``pixels`` as they lie in memory, with the same result.

    ONNX Runtime's fast int8 convolution needs a multiple of four channels. Each run of four pixels
    is therefore read as one pixel of 12 channels, and gives two neighboring outputs at once.
    """
    quantize_node, stem_node, *other_nodes = graph.node
    constants = {tensor.name: tensor for tensor in graph.initializer}
    # Each filter's scale and zero point, and its bias if the layer has any.
    kernel, *per_filter = (constants[name] for name in stem_node.input[3:6] + stem_node.input[8:])
    filters = numpy_helper.to_array(kernel).transpose(0, 2, 3, 1)  # filter, row, column, color
    # Of the eight columns in two runs, the outputs read 3 to 5 and 5 to 7.
    pairs = np.concatenate([np.pad(filters, [(0, 0), (0, 0), (x, 5 - x), (0, 0)]) for x in (3, 5)])
    kernel.CopyFrom(
        numpy_helper.from_array(pairs.reshape(-1, 3, 2, 12).transpose(0, 3, 1, 2), kernel.name)
    )
    for tensor in per_filter:
        tensor.CopyFrom(
            numpy_helper.from_array(np.tile(numpy_helper.to_array(tensor), 2), tensor.name)
        )

    shapes = {"run_shape": [0, 0, -1, 12], "single_shape": [0, 0, -1, len(filters)]}
    graph.initializer.extend(numpy_helper.from_array(np.array(v), k) for k, v in shapes.items())
    node, channels_first, channels_last = helper.make_node, [0, 3, 1, 2], [0, 2, 3, 1]
    nodes = [  # ONNX Runtime cancels the transposes when it loads the graph.
        node("Reshape", ["pixels", "run_shape"], ["runs"]),
        node("Transpose", ["runs"], quantize_node.output, perm=channels_first),
        node("QLinearConv", stem_node.input, ["pairs"], strides=[2, 1], pads=[1, 1, 1, 0]),
        node("Transpose", ["pairs"], ["pairs_last"], perm=channels_last),
        node("Reshape", ["pairs_last", "single_shape"], ["singles"]),
        node("Transpose", ["singles"], stem_node.output, perm=channels_first),
        *other_nodes,
    ]
    del graph.node[:], graph.input[:], graph.value_info[:]
    graph.node.extend(nodes)
    graph.output[0].type.tensor_type.ClearField("shape")
    shape: list[int | str] = [1, "height", "width", 3]
    graph.input.append(helper.make_tensor_value_info("pixels", onnx.TensorProto.UINT8, shape))


@contextmanager
def _suppress_logs() -> Iterator[None]:
    """Suppress the exporters' warnings and progress output, which users cannot act on."""
    level = logging.root.manager.disable
    logging.disable(logging.WARNING)
    try:
        with warnings.catch_warnings(action="ignore"), redirect_stdout(io.StringIO()):
            yield
    finally:
        logging.disable(level)
