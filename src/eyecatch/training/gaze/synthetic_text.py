"""Generated pages and captioned photos, whose text blocks are known exactly."""

import io
from collections.abc import Sequence
from functools import cache
from pathlib import Path

import matplotlib
import numpy as np
from numpy.random import Generator
from PIL import Image, ImageDraw, ImageFilter, ImageFont

from eyecatch._shared.types import Floats, Size
from eyecatch.training.gaze.labeled_images import LabeledImage, rasterize_boxes
from eyecatch.training.gaze.synthetic_displays import sample_color
from eyecatch.zoo.gaze_outputs import TEXT_MAP

type Corners = tuple[int, int, int, int]

# Twice the size at which they are stored.
_PAGE_SIZES = (Size(960, 600), Size(960, 540), Size(880, 660), Size(540, 960), Size(660, 880))
_FONT_NAMES = (
    *("", "DejaVuSans", "DejaVuSans-Bold", "cmss10") * 3,  # "" is Pillow's default font.
    *("DejaVuSans-BoldOblique", "DejaVuSansMono", "DejaVuSerif", "DejaVuSerif-Bold", "cmb10"),
    *("STIXGeneral", "STIXGeneralBol", "STIXGeneralItalic", "STIXGeneralBolIta"),
)
_CONSONANTS, _VOWELS = "tttnnnsssrrhhllddccmmfpgwybvkxjz", "eeeeaaaoooiiiu"


def draw_text_image(photos: Sequence[LabeledImage], rng: Generator) -> LabeledImage:
    """Draw either a page of text, controls and ``photos``, or text over the first of ``photos``."""
    is_page = rng.random() < 0.55
    size = _PAGE_SIZES[rng.integers(len(_PAGE_SIZES))]
    canvas = _Canvas(size, photos, rng)
    if is_page:
        canvas.draw_panel((0, 0, *size), depth=0)
    else:
        canvas.draw_photo((0, 0, *size))
        for corners in rng.permutation(canvas.split_box((0, 0, *size), 3))[: rng.integers(4)]:
            canvas.draw_text(
                corners, rng.uniform(14, 130), angle=rng.choice([0, 0, 9]) * rng.normal()
            )
    image = canvas.image.filter(
        ImageFilter.GaussianBlur(float(rng.choice([0, 0, 0.7, 1.4])))
    ).reduce(2)
    image.save(buffer := io.BytesIO(), "JPEG", quality=int(rng.integers(35, 96)))
    text, faces = (np.reshape(boxes, (-1, 4)) / (size * 2) for boxes in (canvas.text, canvas.faces))
    return LabeledImage(
        np.asarray(Image.open(buffer)),
        {TEXT_MAP: rasterize_boxes(text)},
        faces if all(photo.faces is not None for photo in photos) else None,
        "design" if is_page and len(text) > 2 else None,
    )


class _Canvas:
    """An image being drawn, with the corners of the text blocks and faces on it."""

    def __init__(self, size: Size, photos: Sequence[LabeledImage], rng: Generator) -> None:
        self.photos, self.rng = photos, rng
        self.image = Image.new("RGB", size, self._sample_background())
        self.draw = ImageDraw.Draw(self.image)
        self.text: list[Floats] = []
        self.faces: list[Floats] = []

    def split_box(self, corners: Corners, part_count: int) -> list[Corners]:
        """Split a box into ``part_count`` rows, or into columns if it is wide."""
        left, top, right, bottom = corners
        sizes = self.rng.uniform(1, self.rng.choice([1, 4]), part_count)
        fractions = np.cumsum([0, *sizes]) / sizes.sum()
        if right - left > self.rng.uniform(1.5, 4) * (bottom - top):
            edges = (left + (right - left) * fractions).astype(int).tolist()
            return [(edges[i], top, edges[i + 1], bottom) for i in range(part_count)]
        edges = (top + (bottom - top) * fractions).astype(int).tolist()
        return [(left, edges[i], right, edges[i + 1]) for i in range(part_count)]

    def draw_panel(self, corners: Corners, depth: int) -> None:
        """Fill a box with nested panels, or with one element."""
        rng, (left, top, right, bottom) = self.rng, corners
        short_side = min(right - left, bottom - top)
        if short_side < 16:
            return
        if depth and rng.random() < 0.25:
            outline = self._sample_background() if rng.random() < 0.4 else None
            self.draw.rounded_rectangle(
                corners, int(rng.choice([0, 0, 6])), self._sample_background(), outline
            )
        if not depth or (short_side > 40 and rng.random() < 1.05 - 0.3 * depth):
            for part in self.split_box(corners, int(rng.integers(2, 5))):
                margin = int(rng.integers(0, 10))
                self.draw_panel(tuple(np.add(part, [margin, margin, -margin, -margin])), depth + 1)
            return
        match rng.choice(
            ["text", "photo", "button", "icon", "empty"], p=[0.45, 0.2, 0.1, 0.15, 0.1]
        ):
            case "text":
                self.draw_text(corners, np.exp(rng.uniform(np.log(8), np.log(80))))
            case "photo":
                self.draw_photo(corners)
                if rng.random() < 0.25:
                    self.draw_text(corners, rng.uniform(14, 80))
            case "button":
                corners = (
                    left,
                    top,
                    min(right, left + int(rng.integers(70, 300))),
                    min(bottom, top + int(rng.integers(24, 70))),
                )
                self.draw.rounded_rectangle(
                    corners, int(rng.choice([0, 6, 30])), _to_ink(sample_color(rng))
                )
                self.draw_text(corners, rng.uniform(10, 26))
            case "icon":
                self._draw_icon(
                    (left + right) / 2, (top + bottom) / 2, short_side * rng.uniform(0.15, 0.5)
                )

    def draw_photo(self, corners: Corners) -> None:
        """Fill a box with the central part of a photo."""
        photo = self.photos[int(self.rng.integers(len(self.photos)))]
        origin, size = np.array(corners[:2]), np.subtract(corners[2:], corners[:2])
        scale = (size / photo.size).max()
        offset = np.maximum(photo.size - size / scale, 0) / 2
        source_box = tuple(np.concatenate([offset, photo.size - offset]).tolist())
        part = Image.fromarray(photo.pixels).resize(
            size.tolist(), Image.Resampling.BILINEAR, source_box
        )
        self.image.paste(part, origin.tolist())
        for face in () if photo.faces is None else photo.faces:
            face_corners = (face.reshape(2, 2) * photo.size - offset) * scale
            if (np.abs(face_corners.mean(axis=0) - size / 2) < size / 2).all():
                self.faces.append((face_corners.clip(0, size) + origin).ravel())

    def draw_text(self, corners: Corners, font_size: float, angle: float = 0) -> None:
        """Draw one block of random words within a box, in a color that contrasts with it."""
        rng, (left, top, right, bottom) = self.rng, corners
        font_size = int(min(font_size, (bottom - top) / 1.4, (right - left) / 3.5))
        if font_size < 7:
            return
        line_spacing = rng.uniform(0.05, 0.5) * font_size
        max_line_count = int((bottom - top) / (1.2 * font_size + line_spacing))
        line_count = max(1, min(max_line_count, int(rng.choice([1, 1, 1, 2, 3, 8]))))
        length = max(3, int(min((right - left) / (0.75 * font_size), 70) * rng.uniform(0.35, 1)))
        casing = (str.upper, str.title, str.capitalize, str.capitalize)[rng.integers(4)]
        text = "\n".join(casing(_sample_words(length, rng)) for _ in range(line_count))
        layer = Image.new("L", (right - left, bottom - top))
        ImageDraw.Draw(layer).multiline_text(
            (2, 2),
            text,
            255,
            _load_font(rng.choice(_FONT_NAMES), font_size),
            spacing=line_spacing,
            align=rng.choice(["left", "left", "center"]),
            stroke_width=font_size * rng.choice([0, 0, 0, 0.04]),
        )
        layer = layer.crop(layer.getbbox()).rotate(angle, Image.Resampling.BILINEAR, expand=True)
        slack = np.maximum(np.subtract((right - left, bottom - top), layer.size), 0)
        x, y = ((left, top) + slack * rng.uniform(0.1, 0.9, 2)).astype(int).tolist()
        box = (x, y, x + layer.width, y + layer.height)
        background = np.array(
            self.image.crop(box).resize((1, 1), Image.Resampling.BOX).getpixel((0, 0))
        )
        color = sample_color(rng, background)
        if rng.random() < 0.6:
            color = np.full(3, abs(255 * (background.mean() < 128) - rng.uniform(0, 70)))
        self.image.paste(_to_ink(color), box, layer)
        self.text.append(box + max(3, 0.12 * font_size) * np.array([-1, -1, 1, 1]))

    def _draw_icon(self, x: float, y: float, radius: float) -> None:
        rng = self.rng
        for scale in (1, 0.6, 0.3)[: rng.integers(1, 4)]:
            fill, outline = (_to_ink(sample_color(rng)) for _ in range(2))
            corner_count, rotation = int(rng.choice([3, 4, 4, 6, 30, 30])), rng.choice([0, 45, 90])
            circle = (x, y, scale * radius)
            self.draw.regular_polygon(
                circle, corner_count, float(rotation), fill, outline, int(rng.integers(4))
            )

    def _sample_background(self) -> tuple[int, ...]:
        is_light = self.rng.random() < 0.55
        return _to_ink(
            np.minimum(self.rng.uniform(232, 275) + self.rng.normal(0, 3, 3), 255)
            if is_light
            else sample_color(self.rng)
        )


def _to_ink(color: Floats) -> tuple[int, ...]:
    return tuple(color.astype(int).tolist())


def _sample_words(length: int, rng: Generator) -> str:
    """Return about ``length`` characters of pseudo-words, with some numbers."""
    alphabets = ["0123456789"] * 2 if rng.random() < 0.07 else [_CONSONANTS, _VOWELS]
    draws = rng.random((max(3, round(length * rng.uniform(0.75, 1))), 3))
    letters: list[str] = []
    for index, (space_draw, alphabet_draw, letter_draw) in enumerate(draws):
        alphabet = alphabets[index % 2 if alphabet_draw < 0.8 else 0]
        is_space = index > 1 and space_draw < 0.2 and " " not in letters[-2:]
        letters.append(" " if is_space else alphabet[int(letter_draw * len(alphabet))])
    return "".join(letters)


@cache
def _load_font(name: str, size: int) -> ImageFont.FreeTypeFont | ImageFont.ImageFont:
    if not name:
        return ImageFont.load_default(size)
    return ImageFont.truetype(Path(matplotlib.get_data_path(), "fonts", "ttf", f"{name}.ttf"), size)
