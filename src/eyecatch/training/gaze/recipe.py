"""A training run, from loaded sources to weights: either the whole recipe, or fine-tuning."""

from collections.abc import Sequence
from copy import deepcopy
from dataclasses import replace
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn

from eyecatch._shared.progress import track_progress
from eyecatch._shared.types import ContentType, Floats
from eyecatch.io.images import open_image
from eyecatch.io.weights import Weights
from eyecatch.ops.resize import resize
from eyecatch.training.gaze.checkpoints import Checkpoints, hash_arrays, seed_torch
from eyecatch.training.gaze.corpus import Source, compute_digest
from eyecatch.training.gaze.distillation import Schedule, build_targets, fit_student
from eyecatch.training.gaze.export import export_network
from eyecatch.training.gaze.labeled_images import MAP_SIZE, LabeledImage
from eyecatch.training.gaze.optimization import PositionPriors
from eyecatch.training.gaze.sampler import MIXTURES, BatchSampler
from eyecatch.training.gaze.student import PhotoOnlyStudent, Student, balance_trunk, prune_network
from eyecatch.training.gaze.teacher import encode_sources, fit_teacher, label_images
from eyecatch.zoo.gaze import Gaze, is_photo_only
from eyecatch.zoo.gaze_large import PATCH_SIDE
from eyecatch.zoo.gaze_outputs import (
    ATTENTION_MAP_COUNT,
    DESIGN_MAPS,
    MAP_COUNT,
    PHOTO_MAP,
    decode_detections,
    extract_map,
)
from eyecatch.zoo.gaze_runtime import run_network
from eyecatch.zoo.gaze_teacher import Encoder, pack_parameters, select_device, unpack_parameters

_TEACHER_STEPS = 1000
# Relative to the photo network's.
_TEACHER_SIDE_RATIOS = {"photo": 1.17, "text": 1.17, "design": 1.44}
_DESIGN_SIDE_RATIO, _DESIGN_STEP_RATIO = 1.27, 0.4
# The weight of a trained start in the average, the share of the steps, and the learning rate.
_REFINEMENT_STAGES = {"refinement": (0.4, 0.4, 1.5e-3), "head": (0.3, 0.14, 3e-3)}
# The weight of recorded fixations against the teacher's density.
_LABEL_WEIGHT, _FINE_TUNING_LABEL_WEIGHT = 0.35, 0.8
_CALIBRATION_IMAGE_COUNT = 48


def train_from_backbones(
    sources: Sequence[Source],
    checkpoints: Checkpoints,
    *,
    seed: int,
    teacher_name: str,
    side: int,
    step_count: int,
    pretrained: bool,
    photo_parameters: Floats | None,
) -> Weights:
    """Fit a teacher, distill the photo network from it, and continue that as the design network.

    ``photo_parameters``, those of a `PhotoOnlyStudent`, initialize the photo network.
    """
    device = select_device()
    teacher_sides = {
        kind: PATCH_SIDE * round(ratio * side / PATCH_SIDE)
        for kind, ratio in _TEACHER_SIDE_RATIOS.items()
    }
    teacher_steps = min(_TEACHER_STEPS, step_count)
    # Features depend on each image alone, so they outlast a change of the labels or the seed.
    checkpoints = checkpoints.add_inputs(teacher_name, pretrained)
    feature_checkpoints = replace(checkpoints, wall_seconds={})  # The teacher's stage times them.
    checkpoints = checkpoints.add_inputs(
        compute_digest(sources), seed, teacher_sides, teacher_steps
    )

    def run_teacher() -> tuple[Tensor, dict[str, Tensor], Tensor, Tensor]:
        encoder = Encoder(teacher_name, pretrained=pretrained).to(device)
        groups = encode_sources(sources, encoder, teacher_sides, feature_checkpoints)
        teacher = fit_teacher(sources, groups, teacher_steps)
        labels = label_images(teacher.readout, groups, sum(len(s.images) for s in sources))
        readout = torch.from_numpy(pack_parameters(teacher.readout))
        return readout, teacher.priors.state_dict(), *labels

    readout, prior_state, logits, embeddings = checkpoints.run_stage("teacher", run_teacher)
    priors = PositionPriors(len(sources)).to(device)
    priors.load_state_dict(prior_state)
    arrays = {"teacher_parameters": readout.numpy(), "teacher_priors": _export_priors(priors)}
    with torch.no_grad():
        for index, source in enumerate(sources):
            if source.is_auxiliary or source.kind != "photo":
                # Half of the prior: the center matters most, but crops depend on the edges too.
                priors.photo_knots[index] = priors.photo_knots[0] / 2
    targets = build_targets(sources, logits, priors, _LABEL_WEIGHT, embeddings)

    checkpoints = checkpoints.add_inputs(side, step_count, hash_arrays([photo_parameters]))
    sampler = BatchSampler(sources, targets, "photo", side, device)
    with seed_torch(int(checkpoints.digest, 16)):
        student = _create_student(sampler, photo_parameters, pretrained=pretrained)
    start = deepcopy(student)
    fit_student(student, priors, sampler, Schedule(step_count, 16, 2e-3), checkpoints)
    photo_student, photo_priors = deepcopy((student, priors))
    trained_start = None if photo_parameters is None else start
    _refine_student(photo_student, trained_start, photo_priors, sampler, step_count, checkpoints)
    arrays |= _export_student(photo_student, sampler, "photo_")
    arrays["priors"] = _export_priors(photo_priors)

    del sampler  # Its images take gigabytes.
    design_side = round(_DESIGN_SIDE_RATIO * side)
    sampler = BatchSampler(sources, targets, "design", design_side, device)
    schedule = Schedule(max(1, round(_DESIGN_STEP_RATIO * step_count)), 12, 3e-3)
    fit_student(student.train(), priors, sampler, schedule, checkpoints)
    arrays |= _export_student(student, sampler, "design_")
    arrays["priors"][DESIGN_MAPS] = _export_priors(priors)[DESIGN_MAPS]
    info = {"side": side, "design_side": design_side, "teacher_sides": teacher_sides}
    return Weights("gaze", arrays, {**info, "teacher": teacher_name})


def fine_tune(
    weights: Weights,
    sources: Sequence[Source],
    content_type: ContentType,
    checkpoints: Checkpoints,
    step_count: int,
) -> Weights:
    """Train the network for ``content_type`` further. Its own outputs stand in for a teacher's."""
    device, arrays = select_device(), dict(weights.arrays)
    if is_photo_only(weights):
        prefix, network = "", PhotoOnlyStudent()
        base_priors = np.tile(arrays["prior"], (ATTENTION_MAP_COUNT, 2, 1, 1))
    else:
        prefix, network, base_priors = f"{content_type}_", Student(), arrays["priors"].copy()
    parameters = arrays.get(f"{prefix}parameters")
    unpack_parameters(network, parameters)
    priors = PositionPriors(len(sources), torch.tensor(base_priors)).to(device)

    model = Gaze(weights=weights, content_type=content_type)
    labeled_sources, logits = [], []
    for source in sources:
        images = track_progress(source.images, "Labeling")
        results = [_label_with_network(model, f"{prefix}graph", image) for image in images]
        labeled_sources.append(Source(source.kind, [image for image, _ in results]))
        logits += [maps for _, maps in results]
    targets = build_targets(labeled_sources, torch.stack(logits), priors, _FINE_TUNING_LABEL_WEIGHT)
    side = weights.info["design_side" if content_type == "design" else "side"]
    sampler = BatchSampler(labeled_sources, targets, content_type, side, device)
    checkpoints = checkpoints.add_inputs(hash_arrays([parameters, base_priors]), step_count)
    fit_student(network, priors, sampler, Schedule(step_count, 16, 5e-4), checkpoints)

    arrays |= _export_student(network, sampler, prefix)
    if is_photo_only(weights):
        arrays["prior"] = _export_priors(priors)[PHOTO_MAP].mean(axis=0)
    else:
        tuned_maps = PHOTO_MAP if content_type == "photo" else DESIGN_MAPS
        base_priors[tuned_maps] = _export_priors(priors)[tuned_maps]
        arrays["priors"] = base_priors
    return Weights("gaze", arrays, weights.info)


def describe_device() -> str:
    """Return the name of the training device, for the weights' record."""
    is_gpu = select_device().type == "cuda"
    return torch.cuda.get_device_name() if is_gpu else f"CPU, {torch.get_num_threads()} threads"


def _create_student(
    sampler: BatchSampler, photo_parameters: Floats | None, *, pretrained: bool
) -> Student:
    start = PhotoOnlyStudent(pretrained=pretrained and photo_parameters is None)
    examples = _sample_examples(sampler)
    if photo_parameters is None:
        balance_trunk(start.to(sampler.device).trunk, examples)
    else:
        unpack_parameters(start, photo_parameters).to(sampler.device)
    prune_network(start.eval(), examples)
    student = Student()
    student.load_state_dict(start.state_dict(), strict=False)
    return student


def _refine_student(
    student: Student,
    trained_start: Student | None,
    priors: PositionPriors,
    sampler: BatchSampler,
    step_count: int,
    checkpoints: Checkpoints,
) -> None:
    """Train mostly for attention, then fit the second decoder alone to the final features.

    Before each stage the other layers are averaged with ``trained_start``, which scores higher
    than either network.
    """
    shared_names = [name for name, _ in student.named_children() if not name.startswith("head")]
    for stage, (start_weight, step_ratio, learning_rate) in _REFINEMENT_STAGES.items():
        student.train()
        for name in shared_names:
            layer = student.get_submodule(name)
            if trained_start is not None:
                _interpolate_layer(layer, trained_start.get_submodule(name), start_weight)
            if stage == "head":
                layer.eval().requires_grad_(False)
        sampler.set_mixture(MIXTURES[stage])
        schedule = Schedule(max(1, round(step_ratio * step_count)), 16, learning_rate, True)
        fit_student(student, priors, sampler, schedule, checkpoints.add_inputs(stage))


def _interpolate_layer(layer: nn.Module, other: nn.Module, weight: float) -> None:
    for tensor, end in zip(layer.state_dict().values(), other.state_dict().values(), strict=True):
        if tensor.is_floating_point():
            tensor.lerp_(end.to(tensor.device), weight)


def _label_with_network(
    model: Gaze, graph_name: str, image: LabeledImage
) -> tuple[LabeledImage, Tensor]:
    """Return ``image``, with the network's faces if it has no face labels, and its logits."""
    output = run_network(model.weights, graph_name, model.load_input(open_image(image.pixels)))
    if is_photo_only(model.weights):
        maps = np.repeat(output, MAP_COUNT, axis=0)
    else:
        maps = np.stack([extract_map(output, index) for index in range(MAP_COUNT)])
        if image.faces is None:
            image = replace(image, faces=decode_detections(output).faces)
    return image, torch.tensor(resize(maps, MAP_SIZE)).half()


def _sample_examples(sampler: BatchSampler) -> Tensor:
    """Return typical inputs of one shape, on which to measure the ranges of features."""
    count = min(_CALIBRATION_IMAGE_COUNT, len(sampler.atlas))
    with seed_torch(0):
        return sampler.sample_batch(count, sampler.sizes[0]).pixels


def _export_student(
    network: PhotoOnlyStudent, sampler: BatchSampler, prefix: str
) -> dict[str, NDArray[Any]]:
    graph = export_network(network, _sample_examples(sampler))
    return {f"{prefix}graph": graph, f"{prefix}parameters": pack_parameters(network)}


def _export_priors(priors: PositionPriors) -> Floats:
    """Return the first source's priors, each with a maximum of 0."""
    table = priors.compute_table()[0].detach()
    return (table - table.amax((2, 3), keepdim=True)).cpu().numpy()
