"""The students' architecture, and their export to int8."""

import numpy as np
import pytest

torch = pytest.importorskip("torch")

import onnx  # noqa: E402
import timm  # noqa: E402

from eyecatch import Gaze, Size  # noqa: E402
from eyecatch.datasets.search_stimuli import draw_search_display  # noqa: E402
from eyecatch.errors import WeightsError  # noqa: E402
from eyecatch.io.images import open_image  # noqa: E402
from eyecatch.metrics import cc  # noqa: E402
from eyecatch.training.gaze import student  # noqa: E402
from eyecatch.training.gaze.calibration import (  # noqa: E402
    MAX_LEVEL,
    measure_moments,
    prune_filters,
    round_filters,
)
from eyecatch.training.gaze.checkpoints import seed_torch  # noqa: E402
from eyecatch.zoo.gaze_outputs import PHOTO_MAP, extract_map  # noqa: E402
from eyecatch.zoo.gaze_runtime import run_network  # noqa: E402
from eyecatch.zoo.gaze_teacher import unpack_parameters  # noqa: E402


@pytest.mark.parametrize("content_type", ["photo", "design"])
def test_bundled_graph_matches_float_network(photo, content_type):
    model = Gaze(content_type=content_type)
    network = unpack_parameters(
        student.Student(), model.weights.arrays[f"{content_type}_parameters"]
    )
    panorama = np.hstack([open_image(photo).to_array(Size(200, 200))] * 4)
    for image in (photo, panorama, draw_search_display("color").pixels):
        pixels = model.load_input(open_image(image))
        with torch.no_grad():
            inputs = student.standardize_pixels(torch.tensor(pixels).permute(2, 0, 1)[None].float())
            expected = network(inputs)[0].numpy()
        actual = run_network(model.weights, f"{content_type}_graph", pixels)
        assert cc(*(np.exp(extract_map(cells, PHOTO_MAP)) for cells in (actual, expected))) > 0.97


@pytest.mark.parametrize(
    "name", ["photo_graph", "design_graph", "verifier_graph", "classifier_graph"]
)
def test_bundled_graph_cannot_overflow_without_vnni(name):
    graph = onnx.load_from_string(Gaze().weights.arrays[name].tobytes()).graph
    kernels = {node.input[3] for node in graph.node if node.op_type == "QLinearConv"}
    arrays = [onnx.numpy_helper.to_array(t) for t in graph.initializer if t.name in kernels]
    # Such processors add two products of a byte and a weight in 16 bits.
    assert 2 * 255 * max(np.abs(array.astype(int)).max() for array in arrays) < 2**15


def test_folding_and_balancing_preserve_backbone_output(monkeypatch):
    with seed_torch(0):
        backbone = timm.create_model("mobilenetv4_conv_small")
        inputs = torch.randn(4, 3, 64, 64)
    backbone.blocks[2][-1].pw_proj.bn.weight.data[:5] = 50  # Outlier channels, to be scaled.
    with torch.no_grad():
        for _ in range(20):
            backbone.forward_features(inputs)  # Converges its running statistics.
        expected = backbone.eval().forward_features(inputs)
        monkeypatch.setattr(student, "load_backbone", lambda *_, **__: backbone)
        trunk = torch.nn.Sequential(*student.load_trunk(pretrained=False))
        peak = trunk[:2](inputs).max()
        student.balance_trunk(trunk, inputs)
        assert trunk[:2](inputs).max() < peak / 5
        torch.testing.assert_close(trunk(inputs), expected, atol=1e-3, rtol=1e-3)


def test_round_filters_returns_levels_with_less_error_than_nearest():
    with seed_torch(0):
        filters = torch.randn(2, 8, 27)
        inputs = 3 + torch.randn(2, 1, 500) + 0.2 * torch.randn(2, 27, 500)
    step = filters.abs().amax(2, keepdim=True) / MAX_LEVEL
    rounded = round_filters(filters, inputs @ inputs.mT)
    torch.testing.assert_close(rounded / step, (rounded / step).round(), atol=1e-3, rtol=0)
    torch.testing.assert_close(rounded.abs().amax(2), filters.abs().amax(2))
    nearest = (filters / step).round() * step
    assert ((rounded - filters) @ inputs).norm() < ((nearest - filters) @ inputs).norm() / 3


def test_pruning_drops_redundant_channels_without_changing_the_output():
    with seed_torch(0):
        layer, independent = torch.nn.Conv2d(6, 5, 3, 2, 1, bias=False), torch.randn(8, 4, 16, 16)
    inputs = torch.cat([independent, independent[:, :2] - independent[:, 2:]], 1)
    (moments,) = measure_moments(layer, [layer], inputs)
    with torch.no_grad():
        kept, filters = prune_filters(layer.weight, moments, 4)
        actual = torch.conv2d(inputs[:, kept], filters, None, 2, 1)
        torch.testing.assert_close(actual, layer(inputs), atol=0.02, rtol=0)


@pytest.mark.parametrize("vector", [None, np.zeros(5, np.float16)])
def test_unpack_parameters_raises_on_missing_or_wrong_vector(vector):
    with pytest.raises(WeightsError, match="float parameters"):
        unpack_parameters(torch.nn.Linear(2, 2), vector)
