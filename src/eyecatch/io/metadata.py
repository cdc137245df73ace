"""The metadata that a thumbnail keeps: resolution, timing and rights. All else is private."""

import math
from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import Any, NamedTuple

from PIL import ExifTags, Image

DEFAULT_DPI = (72.0, 72.0)
_NAMESPACES = {
    "x": "adobe:ns:meta/",
    "rdf": "http://www.w3.org/1999/02/22-rdf-syntax-ns#",
    "dc": "http://purl.org/dc/elements/1.1/",
    "photoshop": "http://ns.adobe.com/photoshop/1.0/",
    "xmpRights": "http://ns.adobe.com/xap/1.0/rights/",
}
_MAX_FIELD_LENGTH = 2000  # All fields must fit in one JPEG segment of 64 kB.


class RightsField(NamedTuple):
    """One field, by its name or number in each metadata standard."""

    xmp_name: str
    xmp_container: str | None = None
    iptc_dataset: int | None = None
    exif_tag: int | None = None
    png_keyword: str | None = None


RIGHTS_FIELDS = (
    RightsField("dc:creator", "Seq", 80, ExifTags.Base.Artist, "Author"),
    RightsField("dc:rights", "Alt", 116, ExifTags.Base.Copyright, "Copyright"),
    RightsField("photoshop:Credit", None, 110),
    RightsField("xmpRights:UsageTerms", "Alt"),
    RightsField("xmpRights:WebStatement"),
)
type Rights = Mapping[RightsField, str]


class Metadata(NamedTuple):
    """What is encoded beside the pixels, and the properties of the source that may be lost."""

    profile: bytes | None = None
    dpi: tuple[float, float] | None = None
    rights: Rights | None = None
    durations: Sequence[int] | None = None
    """Milliseconds per frame of an animation. None for a still image or pages."""
    play_count: int = 0
    """How often an animation plays; 0 is forever."""
    bit_depth: int = 8


def read_exif(data: bytes | None, *tags: int) -> dict[int, Any]:
    """Return the values of ``tags`` in an EXIF block. A damaged block has none."""
    with suppress(Exception):
        if data:
            (exif := Image.Exif()).load(data)
            return {tag: exif[tag] for tag in tags if tag in exif}
    return {}


def read_dpi(info: Mapping[Any, Any]) -> tuple[float, float] | None:
    """Return the resolution in a dictionary like Pillow's ``Image.info``, if it is plausible."""
    with suppress(KeyError, TypeError, ValueError, ZeroDivisionError):
        x, y = map(float, info.get("dpi") or _read_exif_dpi(info.get("exif")))
        if math.isfinite(x + y) and min(x, y) > 1 and max(x, y) < 65535:
            # PNG and BMP store whole pixels per meter, so 300 is read as 299.9994.
            return round(x, 1), round(y, 1)
    return None


def _read_exif_dpi(data: bytes | None) -> list[float]:
    sides, unit = (
        (ExifTags.Base.XResolution, ExifTags.Base.YResolution),
        ExifTags.Base.ResolutionUnit,
    )
    tags = read_exif(data, *sides, unit)
    return [
        tags[side] * {2: 1, 3: 2.54}[tags.get(unit, 2)] for side in sides
    ]  # Inch or centimeter.


def read_rights(info: Mapping[Any, Any]) -> Rights:
    """Return the rights in ``info``: from XMP, or else from EXIF, IPTC or PNG text."""
    xmp, iptc = _read_xmp(info.get("xmp")), info.get("iptc", {})
    exif = read_exif(info.get("exif"), ExifTags.Base.Artist, ExifTags.Base.Copyright)
    rights = {}
    for field in RIGHTS_FIELDS:
        candidates = [xmp.get(field), exif.get(field.exif_tag or 0)]
        candidates += [iptc.get((2, field.iptc_dataset)), info.get(field.png_keyword)]
        if text := next(filter(None, map(_normalize_text, filter(None, candidates))), None):
            rights[field] = text[:_MAX_FIELD_LENGTH]
    return rights


def _normalize_text(value: Any) -> str:
    """Return one line of printable text. Pillow decodes EXIF as Latin-1, though most is UTF-8."""
    if isinstance(value, list | tuple):
        return "; ".join(filter(None, map(_normalize_text, value)))
    text = value.decode("latin-1") if isinstance(value, bytes) else str(value)
    with suppress(UnicodeError):
        text = text.encode("latin-1").decode()
    return " ".join("".join(c if c.isprintable() else " " for c in text).split())


def _read_xmp(packet: bytes | str | None) -> dict[RightsField, Any]:
    if not packet:
        return {}
    from xml.etree import ElementTree

    try:
        root = ElementTree.fromstring(packet.rstrip(b"\0") if isinstance(packet, bytes) else packet)
    except ElementTree.ParseError, LookupError, ValueError:
        return {}
    values: dict[RightsField, Any] = {}
    # Nested descriptions are those of other documents, such as placed images.
    path = "rdf:Description" if root.tag.endswith("}RDF") else "rdf:RDF/rdf:Description"
    for description in root.iterfind(path, _NAMESPACES):
        for field in RIGHTS_FIELDS:
            prefix, name = field.xmp_name.split(":")
            if (element := description.find(field.xmp_name, _NAMESPACES)) is not None:
                texts = [text for text in element.itertext() if text.strip()]
                values[field] = texts[:1] if field.xmp_container == "Alt" else texts
            elif text := description.get(f"{{{_NAMESPACES[prefix]}}}{name}"):
                values[field] = text
    return values


def build_xmp(rights: Rights) -> bytes:
    """Return an XMP packet that contains ``rights`` and nothing else."""
    from xml.etree.ElementTree import Element, SubElement, tostring

    root = Element("x:xmpmeta", {f"xmlns:{prefix}": uri for prefix, uri in _NAMESPACES.items()})
    description = SubElement(SubElement(root, "rdf:RDF"), "rdf:Description", {"rdf:about": ""})
    for field, text in rights.items():
        element = SubElement(description, field.xmp_name)
        if field.xmp_container is None:
            element.text = text
            continue
        container = SubElement(element, f"rdf:{field.xmp_container}")
        is_list = field.xmp_container == "Seq"
        for item in text.split("; ")[:100] if is_list else [text]:
            SubElement(
                container, "rdf:li", {} if is_list else {"xml:lang": "x-default"}
            ).text = item
    return tostring(root, "unicode").encode()


def build_exif(rights: Rights, dpi: tuple[float, float] | None) -> Image.Exif:
    """Return an EXIF block that contains ``rights`` and ``dpi`` and nothing else."""
    exif = Image.Exif()
    exif.update({field.exif_tag: text.encode() for field, text in rights.items() if field.exif_tag})
    if dpi:
        exif[ExifTags.Base.XResolution], exif[ExifTags.Base.YResolution] = dpi
        exif[ExifTags.Base.ResolutionUnit] = 2  # Inches.
    return exif
