"""The papers' published values, and discovery of their data sets in a directory."""

import os
import tomllib
from collections.abc import Collection
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from eyecatch.datasets import Dataset, load_dataset
from eyecatch.datasets.file_index import find_child
from eyecatch.datasets.fingerprints import count_matching_samples
from eyecatch.errors import DatasetError, InputError
from eyecatch.evaluation.ground_truth import get_label_kinds
from eyecatch.zoo.model import load_bundled_weights

TORONTO, TRAIN, TEST, OBJECTS = "toronto", "mit1003-train", "mit1003-test", "objects"
_TEST_SHARE = 100 / 1003
_MIT1003_HINT = (
    "Unpack ALLSTIMULI.zip and ALLFIXATIONMAPS.zip, from "
    "https://people.csail.mit.edu/tjudd/WherePeopleLook/, into a directory named mit1003."
)
_DOWNLOAD_HINTS = {
    TORONTO: "Unpack https://www-sop.inria.fr/members/Neil.Bruce/eyetrackingdata.zip "
    "into a directory named toronto.",
    TRAIN: _MIT1003_HINT,
    TEST: _MIT1003_HINT,
    OBJECTS: "Unpack ECSSD's images and masks, from "
    "https://www.cse.cuhk.edu.hk/leojia/projects/hsaliency/dataset.html, "
    "into a directory named ecssd.",
}
# For each set: its directory's possible names, and entries that identify it under any name
_DIRECTORY_PATTERNS = {
    TORONTO: (("toronto",), ("fixdens", "origfixdata.mat")),
    TRAIN: ((TRAIN,), ()),
    TEST: ((TEST,), ()),
    "mit1003": (("mit1003",), ("ALLSTIMULI",)),
    OBJECTS: (("objects", "ecssd-200", "ecssd"), ("ground_truth_mask",)),
}


@dataclass
class StudyDatasets:
    """The data sets that were found, and the report's messages about them and the missing ones."""

    by_name: dict[str, Dataset] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)
    missing: dict[str, str] = field(default_factory=dict)
    failures: list[str] = field(default_factory=list)


def load_published_values(paper: str) -> dict[str, Any]:
    """Return the values that ``paper`` prints. They are compared against, and enter no result."""
    return tomllib.loads((Path(__file__).parent / "published" / f"{paper}.toml").read_text("utf-8"))


def find_datasets(directory: Path | None, requested_names: Collection[str]) -> StudyDatasets:
    """Load ``requested_names`` from ``directory``, which holds the sets or is one of them."""
    datasets, locations = StudyDatasets(), _find_locations(directory) if directory else {}
    by_name, notes = datasets.by_name, datasets.notes
    parts = [name for name in (TRAIN, TEST) if name in requested_names]
    names = [name for name in requested_names if name in locations]
    if "mit1003" in locations and not locations.keys() >= set(parts):
        names = [*(name for name in names if name not in parts), "mit1003"]
    for name in names:
        label_kind = "masks" if name == OBJECTS else "fixations"
        try:
            dataset = _load_usable_samples(locations[name], label_kind, datasets)
        except InputError as error:
            datasets.failures.append(str(error))
            continue
        if name == "mit1003":
            by_name[TRAIN], by_name[TEST] = _split_mit1003(dataset, notes)
        else:  # The first half of ecssd-200 is where miao2014's open choices were made.
            by_name[name] = dataset[100:] if dataset.name == "ecssd-200" else dataset
    for name in requested_names:
        if name in by_name:
            notes.append(f"{name}: {len(by_name[name])} images, from {by_name[name].name}.")
        else:
            datasets.missing[name] = f"No usable {name} set was found. {_DOWNLOAD_HINTS[name]}"
    if seen_count := count_matching_samples(by_name.get(TEST, ()), _get_training_fingerprints()):
        notes.append(
            f"The shipped weights were trained on {seen_count} of the test images, "
            "so the learned models' scores are too high."
        )
    return datasets


def _find_locations(directory: Path) -> dict[str, Path]:
    try:
        root = Path(os.path.abspath(directory))  # noqa: PTH100 (a link keeps its own name)
        children = sorted(p for p in root.iterdir() if p.is_dir() and os.access(p, os.R_OK))
        locations = {}
        for key, (names, markers) in _DIRECTORY_PATTERNS.items():
            named = (p for name in names for p in (*children, root) if p.name.casefold() == name)
            marked = (p for p in (root, *children) if find_child(p, *markers))
            if location := next(named, None) or next(marked, None):
                locations[key] = location
    except OSError as error:
        raise DatasetError(f"{error.filename or directory}: {error.strerror}") from error
    return locations


def _load_usable_samples(directory: Path, label_kind: str, datasets: StudyDatasets) -> Dataset:
    """Load the images that decode and have labels of ``label_kind``."""
    dataset = load_dataset(directory).drop_undecodable()
    datasets.notes += [f"{dataset.name}: {note}." for note in dataset.omissions.notes()]
    datasets.failures += dataset.omissions.unreadable_images
    usable = [sample for sample in dataset if label_kind in get_label_kinds(sample)]
    if len(usable) < 2:
        raise DatasetError(f"{directory}: needs at least two readable images with {label_kind}")
    return replace(dataset, samples=tuple(usable))


def _split_mit1003(dataset: Dataset, notes: list[str]) -> tuple[Dataset, Dataset]:
    """Split into the 903 images that the bundled weights were trained on, and the others."""
    fingerprints = _get_training_fingerprints()
    seen = {sample for sample in dataset if count_matching_samples([sample], fingerprints)}
    if seen and len(dataset) - len(seen) > 1:
        notes.append("MIT1003 is split into the shipped weights' training images and the others.")
        return (
            replace(dataset, samples=tuple(sample for sample in dataset if sample in seen)),
            replace(dataset, samples=tuple(sample for sample in dataset if sample not in seen)),
        )
    notes.append(
        "MIT1003 is split at random (seed 0), as its test images were not recognized. The shipped "
        "weights saw nine tenths of MIT1003: only models trained in this run are tested fairly."
    )
    return dataset.split(_TEST_SHARE)


def _get_training_fingerprints() -> list[str]:
    return list(load_bundled_weights("li2015").info["images"])
