"""Contact sheets: several models side by side, and one model stage by stage."""

import math
from collections.abc import Sequence

import numpy as np
from PIL import Image, ImageDraw, ImageFont

from eyecatch._shared.types import Floats, Size
from eyecatch.errors import ModelError
from eyecatch.io.images import ImageSource, open_image
from eyecatch.ops.normalize import normalize_min_max, to_uint8
from eyecatch.prediction.inference import predict
from eyecatch.zoo.adjusted import get_model_label
from eyecatch.zoo.catalog import OWN_MODELS
from eyecatch.zoo.li2015 import Li2015
from eyecatch.zoo.miao2014 import Miao2014
from eyecatch.zoo.registry import ModelLike, get_model

type Row = Sequence[tuple[str, Image.Image]]
_GAP = 8
_LABEL_HEIGHT = 24
_SHEET_WIDTH = 1600
_MAX_CHANNELS = 12


def draw_model_comparison(
    source: ImageSource,
    models: Sequence[ModelLike] = OWN_MODELS,
    *,
    side: int = 400,
    labels: Sequence[str] = (),
) -> Image.Image:
    """Draw the image and each model's overlay, with a longer side of ``side`` pixels each."""
    image = open_image(source)
    size = image.size.with_longer_side(side)
    panels = [("image", image.to_pil(size))]
    overlays = [predict(image, model).overlay(size) for model in models]
    panels += zip(labels or map(get_model_label, models), overlays, strict=True)
    columns = math.ceil(len(panels) / math.ceil(len(panels) / max(1, _SHEET_WIDTH // side)))
    return draw_contact_sheet([panels[i : i + columns] for i in range(0, len(panels), columns)])


def draw_model_stages(source: ImageSource, model: ModelLike = "li2015") -> Image.Image:
    """Draw every stage of ``li2015`` or ``miao2014``, with one panel per channel."""
    resolved_model = get_model(model)
    if not isinstance(resolved_model, Li2015 | Miao2014):
        raise ModelError("only li2015 and miao2014 have stages to explain; choose one of them")
    image = open_image(source)
    large = image.size.with_longer_side(360)
    stages = resolved_model.compute_stages(resolved_model.load_input(image))
    side = min(220, _SHEET_WIDTH // min(_MAX_CHANNELS, max(map(len, stages.values()))))
    size = image.size.with_longer_side(side)
    rows: list[list[tuple[str, Image.Image]]] = [[]]
    for number, (name, planes) in enumerate(stages.items(), 1):
        panels = [render_plane(plane, size) for plane in planes[:_MAX_CHANNELS]]
        if (len(rows[-1]) + len(panels)) * side > _SHEET_WIDTH:
            rows.append([])
        rows[-1] += zip([f"{number}. {name}"] + [""] * (len(panels) - 1), panels, strict=True)
    result = predict(image, resolved_model).overlay(large)
    return draw_contact_sheet([[("image", image.to_pil(large)), ("result", result)], *rows])


def render_plane(plane: Floats, size: Size) -> Image.Image:
    """Render ``plane`` in grayscale, min-max normalized, with nearest-neighbor scaling."""
    gray = Image.fromarray(to_uint8(normalize_min_max(np.asarray(plane, np.float32))))
    return gray.resize(size, Image.Resampling.NEAREST)


def draw_contact_sheet(rows: Sequence[Row]) -> Image.Image:
    """Draw rows of labeled panels on white."""
    font = ImageFont.load_default(15)
    placements, top, right = [], _GAP, 0
    for row in rows:
        left = _GAP
        for label, panel in row:
            placements.append((label, panel, left, top))
            left += max(panel.width, math.ceil(font.getlength(label))) + _GAP
        right = max(right, left)
        top += _LABEL_HEIGHT + max(panel.height for _, panel in row) + _GAP
    sheet = Image.new("RGB", (right, top), "white")
    canvas = ImageDraw.Draw(sheet)
    for label, panel, left, top in placements:
        canvas.text((left, top + 2), label, "black", font)
        corner = (left, top + _LABEL_HEIGHT)
        backdrop = Image.new("RGBA", panel.size, "silver")  # White and black logos both show.
        sheet.paste(Image.alpha_composite(backdrop, panel.convert("RGBA")), corner)
    return sheet
