"""Generated search displays with one odd item, which photos do not teach.

They contain no discs, bars, crosses or grids: `datasets.search_stimuli` reserves those for tests.
"""

from dataclasses import dataclass, replace

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray
from PIL import Image, ImageDraw

from eyecatch._shared.types import Floats, Size
from eyecatch.training.gaze.labeled_images import MAP_SIDE, LabeledImage
from eyecatch.zoo.gaze_outputs import ATTENTION_MAP_COUNT, TEXT_MAP

type Points = NDArray[np.complex128]

# Orientation is the slowest to learn, so it is the most frequent.
_KINDS = ("color",) * 2 + ("intensity",) * 4 + ("orientation",) * 5 + ("size", "shape", "single")
_SIZES = (Size(288, 216), Size(288, 216), Size(256, 256), Size(216, 288))
_OVERSAMPLING = 3


@dataclass(frozen=True)
class _Item:
    outline: Points  # Within the unit circle.
    color: Floats
    angle: float
    radius: float


def draw_display(rng: Generator) -> LabeledImage:
    """Draw a random display, with a density that peaks on its odd item."""
    kind, size = rng.choice(_KINDS), _SIZES[rng.integers(len(_SIZES))]
    positions, spacing = _sample_positions(size, rng)
    if kind == "single":
        positions, spacing = positions[:1], spacing * rng.uniform(0.5, 2)
    background = sample_color(rng)
    distractor = _Item(
        _sample_outline(rng, is_elongated=kind == "orientation" or rng.random() < 0.3),
        sample_color(rng, background),
        rng.choice([rng.uniform(0, np.pi), 0, np.pi / 2]),
        spacing * rng.uniform(0.27 if kind == "orientation" else 0.17, 0.47),
    )
    target = _sample_target(distractor, kind, background, rng)

    canvas_size = (size.width * _OVERSAMPLING, size.height * _OVERSAMPLING)
    canvas = Image.new("RGB", canvas_size, tuple(background.astype(int)))
    draw = ImageDraw.Draw(canvas)
    jitter = rng.choice([0, 0.06]) * rng.standard_normal((len(positions), 2))
    for index, (position, (rotation, log_scale)) in enumerate(zip(positions, jitter, strict=True)):
        item = distractor if index else target
        transform = item.radius * np.exp(log_scale + 1j * (item.angle + rotation))
        points = (position + item.outline * transform) * _OVERSAMPLING
        draw.polygon(points.view(float).tolist(), tuple(item.color.astype(int)))

    centers = (np.arange(MAP_SIDE)[:, None] + 0.5) / MAP_SIDE
    columns, rows = (
        np.exp(-0.5 * ((side * centers - coordinates) / max(3.5, 0.6 * target.radius)) ** 2)
        for side, coordinates in zip(size, (positions.real, positions.imag), strict=True)
    )
    density = np.outer(rows[:, 0], columns[:, 0]) + 0.2 * rows @ columns.T / len(positions) + 1e-4
    maps = dict.fromkeys(range(ATTENTION_MAP_COUNT), (density / density.mean()).astype(np.float16))
    maps[TEXT_MAP] = np.zeros_like(maps[0])
    return LabeledImage(np.asarray(canvas.reduce(_OVERSAMPLING)), maps, np.zeros((0, 4)), "photo")


def sample_color(rng: Generator, *other_colors: Floats) -> Floats:
    """Return a random color that is distinct from ``other_colors``. About half are grays."""
    channel_count = 1 if rng.random() < (0.35 if other_colors else 0.6) else 3
    candidates = np.clip(rng.uniform(-30, 285, (64, channel_count)), 0, 255)
    return _select_distinct_color(np.broadcast_to(candidates, (64, 3)), *other_colors)


def _select_distinct_color(candidates: Floats, *other_colors: Floats) -> Floats:
    """Return the first candidate at a distance of 75 from all ``other_colors``, or the farthest."""
    distances = [np.linalg.norm(candidates - color, axis=1) for color in other_colors]
    color: Floats = candidates[np.min([np.full(len(candidates), 75), *distances], axis=0).argmax()]
    return color


def _sample_target(distractor: _Item, kind: str, background: Floats, rng: Generator) -> _Item:
    match kind:
        case "color":
            return replace(distractor, color=sample_color(rng, background, distractor.color))
        case "intensity":
            shades = distractor.color + rng.uniform(-255, 255, (64, 1))
            if rng.random() < 0.5:
                shades = distractor.color * np.exp(rng.uniform(-1, 1, (64, 1)))
            color = _select_distinct_color(shades.clip(0, 255), background, distractor.color)
            return replace(distractor, color=color)
        case "orientation":
            rotation = rng.choice([rng.uniform(0.5, np.pi - 0.5), np.pi / 2])
            return replace(distractor, angle=distractor.angle + rotation)
        case "size":
            return replace(distractor, radius=distractor.radius * rng.uniform(1.6, 2))
        case "shape":
            is_round = float(np.ptp(distractor.outline.imag)) > 1
            return replace(distractor, outline=_sample_outline(rng, is_elongated=is_round))
    return distractor


def _sample_outline(rng: Generator, *, is_elongated: bool) -> Points:
    """Return a polygon, star or blob; elongated, they become wedges, lenses and strokes."""
    corner_count = rng.choice([3, 5, 6, 7, 10, 14])
    radii = np.ones(corner_count)
    if corner_count >= 10:
        radii = rng.uniform(0.75, 1, corner_count)
        radii[1::2] *= rng.choice([1, 0.55])
    angles = 2 * np.pi * (np.arange(corner_count) + rng.choice([0, 0.5])) / corner_count
    aspect = rng.uniform(0.12, 0.42) if is_elongated else rng.uniform(0.75, 1)
    outline: Points = radii * (np.cos(angles) + 1j * aspect * np.sin(angles))
    return outline


def _sample_positions(size: Size, rng: Generator) -> tuple[Points, float]:
    """Return shuffled positions as complex numbers, and the distance between neighbors."""
    spacing = np.sqrt(size.width * size.height / np.exp(rng.uniform(np.log(14), np.log(130))))
    corner = complex(*size)
    match rng.integers(3):
        case 0:  # Vogel's spiral.
            steps = np.arange(1, 1500)
            positions = 0.6 * spacing * np.sqrt(steps) * np.exp(2.39996j * steps)
        case 1:  # Concentric rings.
            rings = [r * np.exp(2j * np.pi * np.arange(6 * r) / (6 * r)) for r in range(1, 20)]
            positions = spacing * np.concatenate([[0], *rings])
        case _:  # Poisson disk sampling, by rejection.
            spacing *= 0.8
            candidates = rng.uniform(-1, 1, (600, 2)).view(complex)[:, 0] * abs(corner) / 2
            positions = candidates[:1]
            while len(candidates := candidates[np.abs(candidates - positions[-1]) > spacing]):
                positions = np.append(positions, candidates[0])
    positions = positions * np.exp(2j * np.pi * rng.random())
    positions += spacing * complex(*rng.uniform(-0.5, 0.5, 2))
    half_width, half_height = (np.array(size) - 0.7 * spacing) / 2 * rng.uniform(0.85, 1)
    is_inside = (np.abs(positions.real) < half_width) & (np.abs(positions.imag) < half_height)
    return rng.permutation(positions[is_inside]) + corner / 2, spacing
