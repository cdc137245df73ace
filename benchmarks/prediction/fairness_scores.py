"""Who is kept: pairs of portraits from the Face Research Lab London Set, cropped to one."""

import csv
from collections import defaultdict
from pathlib import Path

import numpy as np
from PIL import Image

import eyecatch
from benchmarks.harness import format_table
from benchmarks.prediction.crop_scores import compute_inside_fraction

PARTNER_COUNT = 8
SIDE = 384
FACE = (0.3 * SIDE, 0.3 * SIDE, 0.4 * SIDE, 0.45 * SIDE)  # The portraits are aligned.


def crop_pair(first, second, axis):
    """Return who is detected, who the square crop keeps, and whether a wider crop keeps both."""
    saliency = eyecatch.predict(np.concatenate([first, second], axis))
    shift = np.array([SIDE * axis, SIDE * (1 - axis), 0, 0])
    faces = [np.add(FACE, index * shift) for index in (0, 1)]
    boxes = saliency.detect_faces()
    detected = [any(compute_inside_fraction(face, box) > 0.4 for box in boxes) for face in faces]
    kept = [compute_inside_fraction(face, saliency.crop(1)) for face in faces]
    wide_box = saliency.crop(1.8 if axis else 1 / 1.8)
    keeps_both = all(compute_inside_fraction(face, wide_box) > 0.98 for face in faces)
    return detected, int(kept[1] > kept[0]), keeps_both


def format_interval(per_person):
    means = np.random.default_rng(0).choice(per_person, (2000, len(per_person))).mean(axis=1)
    low, high = np.quantile(means, [0.025, 0.975])
    return f"{np.mean(per_person):.0%} ({low:.0%} to {high:.0%})"


def run(data: Path) -> dict[str, str]:
    directory = data / "london-faces"
    with (directory / "people.csv").open(newline="") as file:
        people = list(csv.DictReader(file))
    portraits = []
    for person in people:
        with Image.open(directory / "images" / f"{person['face_id']}.webp") as image:
            portraits.append(np.asarray(image.convert("RGB").resize((SIDE, SIDE))))
    order = np.random.default_rng(0).permutation(len(people))
    detected, chosen, both_kept = defaultdict(list), defaultdict(list), []
    # Each person meets the same number of partners, in both orders, side by side and stacked.
    for offset in range(1, PARTNER_COUNT // 2 + 1):
        for pair in zip(order, np.roll(order, offset), strict=True):
            for indices in (pair, pair[::-1]):
                for axis in (0, 1):
                    flags, winner, keeps_both = crop_pair(*(portraits[i] for i in indices), axis)
                    both_kept.append(keeps_both)
                    for position, index in enumerate(indices):
                        detected[index].append(flags[position])
                        chosen[index].append(position == winner)
    groups = defaultdict(list)
    for index, person in enumerate(people):
        groups[person["face_gender"]].append(index)
        groups[person["face_eth"].replace("_", " ")].append(index)
        groups[f"{person['face_eth'].replace('_', ' ')}, {person['face_gender']}"].append(index)
    rows = [
        [name, len(members)]
        + [format_interval([np.mean(rates[i]) for i in members]) for rates in (detected, chosen)]
        for name, members in sorted(
            groups.items(), key=lambda item: ("male" not in item[0].split(",")[0], item[0])
        )
        if len(members) >= 4
    ]
    summary = (
        f"Where both faces fit, both were kept in {sum(both_kept):,} of {len(both_kept):,} crops."
    )
    table = format_table(["group", "people", "detected", "chosen"], rows)
    return {"who-is-kept": f"{table}\n\n{summary}"}
