"""The effect of SALICON and CAT2000 on a reduced teacher, on validation images.

It takes about 11 minutes on two cores, so it is no suite: run
``python -m benchmarks.zoo.teacher_ablation DATA``.
"""

import sys
from pathlib import Path

import numpy as np
import torch

import eyecatch
from benchmarks.__main__ import write_into_docs
from benchmarks.harness import format_table
from eyecatch.metrics import cc
from eyecatch.training.gaze.checkpoints import Checkpoints, seed_torch
from eyecatch.training.gaze.corpus import Source
from eyecatch.training.gaze.labeled_images import MAP_SIZE, load_labeled_image
from eyecatch.training.gaze.optimization import resize_maps
from eyecatch.training.gaze.teacher import encode_sources, fit_teacher
from eyecatch.zoo.gaze_outputs import PHOTO_MAP
from eyecatch.zoo.gaze_teacher import Encoder

FIXATION_SETS = ("mit1003-train", "osie-train")
AUXILIARY_SETS = {"SALICON": "salicon-train", "CAT2000": "cat2000-train"}
AUXILIARY_IMAGE_COUNT, SIDE, STEP_COUNT = 900, 224, 250


def load_source(samples, is_auxiliary: bool = False) -> Source:
    return Source("photo", [load_labeled_image(s, "photo", None) for s in samples], is_auxiliary)


@torch.no_grad()
def score_teacher(teacher, groups, densities) -> np.ndarray:
    """Return each validation image's CC, with the prior of its own data set."""
    scores = np.zeros(len(densities))
    for group in groups:
        priors = teacher.priors(group.source_indices, group.portrait_weights)
        logits = teacher(group.features, group.source_indices)[:, PHOTO_MAP]
        logits += resize_maps(priors, MAP_SIZE)[:, PHOTO_MAP]
        for index, values in zip(group.indices, logits.exp(), strict=True):
            scores[index] = cc(values.numpy(), densities[index])
    return scores


def tabulate_ablation(data: Path) -> str:
    encoder, checkpoints = Encoder("small", pretrained=True), Checkpoints(None)
    splits = {
        name: eyecatch.load_dataset(data / name).split(0.1, 0)
        for name in (*FIXATION_SETS, *AUXILIARY_SETS.values())
    }
    base = [load_source(splits[name][0]) for name in FIXATION_SETS]
    validation = [load_source(splits[name][1]) for name in FIXATION_SETS]
    densities = [sample.density(MAP_SIZE) for name in FIXATION_SETS for sample in splits[name][1]]
    validation_groups = encode_sources(validation, encoder, {"photo": SIDE}, checkpoints)
    auxiliary, rng = {}, np.random.default_rng(0)
    for label, name in AUXILIARY_SETS.items():
        indices = rng.permutation(len(splits[name][0]))[:AUXILIARY_IMAGE_COUNT]
        auxiliary[label] = load_source([splits[name][0][int(i)] for i in indices], True)
    all_groups = encode_sources([*base, *auxiliary.values()], encoder, {"photo": SIDE}, checkpoints)

    scores = {}
    for labels in ((), ("SALICON",), ("CAT2000",), tuple(auxiliary)):
        used = [*range(len(base)), *(i for i, n in enumerate(auxiliary, len(base)) if n in labels)]
        masks = [torch.isin(group.source_indices, torch.tensor(used)) for group in all_groups]
        groups = [
            type(group)(*(tensor[mask] for tensor in group))
            for group, mask in zip(all_groups, masks, strict=True)
            if mask.any()
        ]
        with seed_torch(0):
            teacher = fit_teacher([*base, *auxiliary.values()], groups, STEP_COUNT)
        label = " and ".join(labels) or "neither"
        scores[label] = score_teacher(teacher, validation_groups, densities)
        print(f"{label}: {scores[label].mean():.4f}", file=sys.stderr)

    resamples, rows = rng.integers(len(densities), size=(1000, len(densities))), []
    for label, values in scores.items():
        gains = values - scores["neither"]
        low, high = np.quantile(gains[resamples].mean(axis=1), (0.025, 0.975))
        gain = f"{gains.mean():+.3f} ({low:+.3f} to {high:+.3f})" if gains.any() else ""
        rows.append([label, f"{values.mean():.3f}", gain])
    return format_table(["added to MIT1003 and OSIE", "validation CC", "gain"], rows)


if __name__ == "__main__":
    table = tabulate_ablation(Path(sys.argv[1]))
    print(table)
    write_into_docs("teacher-ablation", table)
