"""The panels and charts of the studies' figures."""

import io
from collections.abc import Iterable, Mapping, Sequence

import matplotlib.figure
import numpy as np
from PIL import Image

from eyecatch._shared.types import Floats, Size
from eyecatch.datasets import Dataset
from eyecatch.evaluation.results import draw_roc
from eyecatch.io.images import open_image
from eyecatch.metrics import Curve
from eyecatch.prediction.inference import predict
from eyecatch.report.contact_sheet import Row, draw_contact_sheet, render_plane
from eyecatch.studies.records import Table, Value

PANEL_SIZE = Size(180, 180)


def select_examples(dataset: Dataset, count: int) -> Dataset:
    """Return ``count`` evenly spaced samples, so that examples are not chosen by result."""
    return dataset[:: max(1, len(dataset) // count)][:count]


def render_planes(planes: Mapping[str, Floats], size: Size = PANEL_SIZE) -> Row:
    """Return a labeled grayscale panel for each of ``planes``."""
    return [(name, render_plane(plane, size)) for name, plane in planes.items()]


def draw_panels(rows: Sequence[Row]) -> Image.Image:
    """Draw a contact sheet whose columns are labeled once, at the top."""
    return draw_contact_sheet([rows[0], *([("", panel) for _, panel in row] for row in rows[1:])])


def draw_maps(samples: Dataset, models: Iterable[str]) -> Image.Image:
    """Draw a row for each image: itself, its density or mask, and each model's map."""
    rows = []
    for sample in samples:
        size = sample.size.scaled(PANEL_SIZE.width / sample.size.width)
        maps = {name: predict(sample.path, name).map(size) for name in models}
        panels = render_planes({"truth": sample.density(size), **maps}, size)
        rows.append([("image", open_image(sample.path).to_pil(size)), *panels])
    return draw_panels(rows)


def draw_bar_chart(table: Table, columns: Sequence[str]) -> Image.Image:
    """Draw each row's ``columns`` as bars from chance level, with their intervals."""
    figure = matplotlib.figure.Figure((max(6, 0.75 * len(table.rows)), 3.8), layout="constrained")
    axes, width = figure.subplots(), 0.8 / len(columns)
    for index, column in enumerate(columns):
        values = [v for cells in table.rows.values() if isinstance(v := cells[column], Value)]
        positions = np.arange(len(values)) + (index - (len(columns) - 1) / 2) * width
        axes.bar(positions, [value.measured - 0.5 for value in values], width, 0.5, label=column)
        for position, value in zip(positions, values, strict=True):
            if value.interval:
                axes.vlines(position, *value.interval, color="0.2", linewidth=0.7)
    axes.set_xticks(range(len(table.rows)), list(table.rows))
    axes.margins(x=0.01, y=0.15)
    axes.legend(loc="upper left", ncols=len(columns), frameon=False)
    return _render_figure(figure)


def draw_roc_chart(panels: Mapping[str, Mapping[str, Curve]]) -> Image.Image:
    """Draw a panel for each group of curves."""
    figure = matplotlib.figure.Figure((3.8 * len(panels), 3.8), layout="constrained")
    for index, (title, curves) in enumerate(panels.items(), 1):
        draw_roc(figure.add_subplot(1, len(panels), index), title, curves)
    return _render_figure(figure)


def _render_figure(figure: matplotlib.figure.Figure) -> Image.Image:
    figure.savefig(buffer := io.BytesIO(), format="png", dpi=110)
    return Image.open(buffer).convert("RGB")
