"""Training the second stage: two copies of the photo network's trunk, each for one decision."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray

from eyecatch._shared.progress import track_progress
from eyecatch._shared.types import Floats, Pixels
from eyecatch.io.images import open_image
from eyecatch.io.weights import Weights
from eyecatch.training.gaze.checkpoints import Checkpoints, hash_arrays, seed_torch
from eyecatch.training.gaze.content_classifier import (
    ContentClassifier,
    ContentExample,
    ContentImages,
    add_plain_background,
)
from eyecatch.training.gaze.corpus import Source, compute_digest
from eyecatch.training.gaze.export import export_network
from eyecatch.training.gaze.face_verifier import FacePatches, FaceVerifier, extract_examples
from eyecatch.training.gaze.optimization import minimize_loss
from eyecatch.training.gaze.student import Student
from eyecatch.zoo.gaze import Gaze
from eyecatch.zoo.gaze_outputs import compute_design_log_odds
from eyecatch.zoo.gaze_runtime import run_network
from eyecatch.zoo.gaze_second_stage import CLASSIFIER_GRAPH, VERIFIER_GRAPH
from eyecatch.zoo.gaze_teacher import select_device, unpack_parameters

# The share of the steps, the trunk's learning rate, and that of the other layers.
_SCHEDULES = {VERIFIER_GRAPH: (0.5, 1e-3, 1e-3), CLASSIFIER_GRAPH: (0.35, 3e-4, 3e-3)}
_PLAIN_BACKGROUND_SHARE = 0.25  # Of the photos.
_MAX_MEAN_FACE_COUNT = 12  # A data set of crowds lowers the verifier's accuracy on larger faces.
_CALIBRATION_BATCH_COUNT = 3


def train_second_stage(
    weights: Weights,
    sources: Sequence[Source],
    checkpoints: Checkpoints,
    *,
    seed: int,
    step_count: int,
) -> Weights:
    """Return ``weights`` with a new face verifier and a new classifier.

    The first needs face labels in ``sources``, and the second both photos and designs. A network
    whose labels are missing is left as it is.
    """
    device, arrays = select_device(), dict(weights.arrays)
    parameters = arrays["photo_parameters"]
    checkpoints = checkpoints.add_inputs(
        compute_digest(sources), hash_arrays([parameters]), seed, step_count
    )
    patches, images = _collect_examples(weights, sources, seed)

    def fit_network(
        name: str, network_type: Any, data: FacePatches | ContentImages
    ) -> NDArray[Any]:
        step_ratio, trunk_rate, rate = _SCHEDULES[name]
        with seed_torch(seed):
            trunk = unpack_parameters(Student(), parameters).trunk
            trunk[0][2].requires_grad_(True)
            network = network_type(trunk).to(device, memory_format=torch.channels_last)
            examples = [data.sample_batch()[0] for _ in range(_CALIBRATION_BATCH_COUNT)]
        others = [v for key, v in network.named_parameters() if not key.startswith("trunk")]
        groups = [(network.trunk.parameters(), trunk_rate, 0.05), (others, rate, 0.05)]
        count = max(1, round(step_ratio * step_count))
        minimize_loss(
            network, groups, lambda _: data.compute_loss(network), count, checkpoints, name
        )
        return export_network(network, torch.cat(examples))

    if any(is_face for _, (_, is_face, *_) in patches):
        data = FacePatches(patches, device)
        arrays[VERIFIER_GRAPH] = fit_network(VERIFIER_GRAPH, FaceVerifier, data)
    if {"photo", "design"} <= {source.kind for source in sources}:
        content = ContentImages(images, device)
        arrays[CLASSIFIER_GRAPH] = fit_network(CLASSIFIER_GRAPH, ContentClassifier, content)
    return Weights("gaze", arrays, weights.info)


def _collect_examples(
    weights: Weights, sources: Sequence[Source], seed: int
) -> tuple[list[tuple[Pixels, Floats]], list[ContentExample]]:
    """Run the first stage on every image, and return the examples for the two networks."""
    model, rng = Gaze(weights=weights), np.random.default_rng(seed)

    def run_first_stage(source_pixels: Pixels) -> tuple[Pixels, Floats]:
        pixels = model.load_input(open_image(source_pixels))
        return pixels, run_network(weights, "photo_graph", pixels)

    patches: list[tuple[Pixels, Floats]] = []
    examples = []
    for source in sources:
        face_count = np.mean([0 if i.faces is None else len(i.faces) for i in source.images])
        # Generated pages only repeat the photos' faces.
        uses_faces = source.kind in ("photo", "design") and face_count <= _MAX_MEAN_FACE_COUNT
        for image in track_progress(source.images, "First stage"):
            views = [run_first_stage(image.pixels)]
            if uses_faces:
                patches += extract_examples(*views[0], image.faces)
            if source.kind == "photo" and rng.random() < _PLAIN_BACKGROUND_SHARE:
                views.append(run_first_stage(add_plain_background(*views[0], rng)))
            if image.content_type:
                is_design = image.content_type == "design"
                examples += [
                    ContentExample(pixels, is_design, compute_design_log_odds(cells))
                    for pixels, cells in views
                ]
    return patches, examples
