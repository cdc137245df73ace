"""The upload API. Each route receives images, calls the library and builds the response."""

from collections.abc import Iterable
from typing import Any

from fastapi import APIRouter, Request, Response
from PIL import Image
from pydantic import TypeAdapter, ValidationError

from eyecatch._shared.geometry import parse_box, parse_target_size
from eyecatch._shared.types import Size
from eyecatch.errors import InputError
from eyecatch.io.encode import encode_image
from eyecatch.io.lazy_image import LazyImage
from eyecatch.ops.normalize import to_uint8
from eyecatch.prediction.inference import predict
from eyecatch.prediction.rendering import CONTOURS, HEAT_PALETTE
from eyecatch.prediction.saliency import Saliency
from eyecatch.report import render_report
from eyecatch.service import schema
from eyecatch.service.crops import (
    MEDIA_TYPES,
    count_crop_pixels,
    create_crop_response,
    make_thumbnail,
)
from eyecatch.service.uploads import FormLayout, process_form, process_upload
from eyecatch.thumbnails.planning import choose_crop, predict_for_crop
from eyecatch.zoo.catalog import DEFAULT_MODEL

_WEB_FORMATS = {
    "JPEG": "jpg",
    "MPO": "jpg",
    "HEIF": "jpg",
    "WEBP": "webp",
    "AVIF": "avif",
    "GIF": "gif",
}
_BINARY = {"type": "string", "format": "binary"}
_IMAGE_FORM = {"image": _BINARY}
_REPORT_FORM = {
    "image": {"type": "array", "items": _BINARY, "maxItems": 2},
    "regions": {
        "type": "string",
        "description": "JSON: for each image, a list of named boxes.",
        "examples": ['[[{"name": "Buy", "box": [40, 10, 200, 120]}]]'],
    },
}
_REPORT_LAYOUT = FormLayout(2, frozenset({"regions"}), "one or two image files, and regions")
_REPORT_REGIONS: TypeAdapter[schema.ReportRegions] = TypeAdapter(schema.ReportRegions)

router = APIRouter(
    prefix="/api",
    generate_unique_id_function=lambda route: route.name,
)


def _describe_upload(
    name: str,
    query_class: type[schema.ModelQuery],
    media_types: Iterable[str] = (),
    form: dict[str, Any] = _IMAGE_FORM,
) -> dict[str, Any]:
    """Return the OpenAPI arguments of a POST route."""
    form_schema = {"type": "object", "properties": form, "required": ["image"]}
    request_body = {
        "required": True,
        "description": "The image file: the whole body, or a file of a form.",
        "content": {
            "application/octet-stream": {"schema": _BINARY},
            "multipart/form-data": {"schema": form_schema},
        },
    }
    return {
        "name": name,
        "openapi_extra": {
            "parameters": query_class.describe_parameters(),
            "requestBody": request_body,
        },
        "responses": schema.describe_responses(
            400, 403, 408, 413, 422, 503, media_types=media_types
        ),
        **({"response_class": Response} if media_types else {}),
    }


@router.get("/models", name="models")
async def list_models() -> list[schema.ModelEntry]:
    """The models that can be chosen."""
    return [
        schema.ModelEntry(**info._asdict(), default=info.name == DEFAULT_MODEL)
        for info in schema.SERVED_MODELS
    ]


@router.get("/legend", include_in_schema=False)
async def get_legend() -> dict[str, Any]:
    """Return the CSS colors of the views, for the page."""
    return {
        "heat": [f"#{color.tobytes().hex()}" for color in HEAT_PALETTE[::15]],
        "contours": [
            {"share": share, "color": f"#{bytes(color).hex()}"} for share, color in CONTOURS.items()
        ],
    }


@router.post("/map", **_describe_upload("picture", schema.MapQuery, MEDIA_TYPES.values()))
async def render_map(request: Request) -> Response:
    """The gray map, or another view of it."""
    query = schema.MapQuery.parse_request(request)

    def compute_response(image: LazyImage) -> bytes:
        longer_side = max(image.size)
        size = image.size.with_longer_side(min(query.side or longer_side, longer_side))
        return encode_image(_render_view(image, query, size), query.format, fast=True)

    return Response(
        await process_upload(request, compute_response), media_type=MEDIA_TYPES[query.format]
    )


@router.post("/regions", **_describe_upload("regions", schema.PageQuery))
async def find_regions(request: Request) -> schema.RegionsResponse:
    """The image's size, and its hot spots with the largest share first."""
    query = schema.PageQuery.parse_request(request)

    def compute_response(image: LazyImage) -> schema.RegionsResponse:
        regions = _predict_page(image, query).regions()
        entries = [schema.RegionResponse(**region._asdict()) for region in regions]
        return schema.RegionsResponse(size=image.size, regions=entries)

    return await process_upload(request, compute_response)


@router.post("/share", **_describe_upload("share", schema.ShareQuery))
async def measure_share(request: Request) -> schema.RegionResponse:
    """The share of the whole image's attention in a box."""
    query = schema.ShareQuery.parse_request(request)
    region = await process_upload(
        request, lambda image: _predict_page(image, query).region(query.box)
    )
    return schema.RegionResponse(**region._asdict())


@router.post("/analysis", **_describe_upload("analysis", schema.AnalysisQuery))
async def analyze_image(request: Request) -> schema.AnalysisResponse:
    """Screens, hot spots, faces, text, and each box's share of its own screen."""
    query = schema.AnalysisQuery.parse_request(request)
    return await process_upload(
        request, lambda image: _build_analysis(_predict_page(image, query), query.box)
    )


@router.post("/box", **_describe_upload("box", schema.BoxQuery))
async def find_box(request: Request) -> schema.BoxResponse:
    """Where to crop, without making the crop."""
    query = schema.BoxQuery.parse_request(request)

    def compute_response(image: LazyImage) -> schema.BoxResponse:
        saliency = predict_for_crop(image, query.load_model())
        shape = parse_target_size(query.size) if query.size else str(query.aspect)
        crop = choose_crop(saliency, shape, query.to_options())
        return schema.BoxResponse(**crop.record(), focal_point=saliency.find_focal_point())

    return await process_upload(request, compute_response)


@router.post("/crop", **_describe_upload("crop", schema.CropQuery, MEDIA_TYPES.values()))
async def make_crop(request: Request) -> Response:
    """The crop, at `size` or at full resolution. `X-Crop` holds what `/api/box` gives.

    The default `format` is the upload's own, or JPEG or PNG in place of another.
    """
    query = schema.CropQuery.parse_request(request)

    def compute_response(image: LazyImage) -> Response:
        suffix = query.format or _WEB_FORMATS.get(image.format or "", "png")
        saliency = predict_for_crop(image, query.load_model())
        thumbnail = make_thumbnail(saliency, query, suffix)
        focal_point = saliency.find_focal_point()
        return create_crop_response(thumbnail, image.name, "attachment", focal_point=focal_point)

    return await process_upload(
        request, compute_response, lambda image: count_crop_pixels(image, query)
    )


@router.post("/report", **_describe_upload("report", schema.PageQuery, ["text/html"], _REPORT_FORM))
async def make_report(request: Request) -> Response:
    """The attention report of one image or of two variants, as a self-contained page."""
    query = schema.PageQuery.parse_request(request)

    def compute_response(images: list[LazyImage], fields: dict[str, str]) -> bytes:
        variants = [
            (image.name, image, [(entry.name, parse_box(entry.box)) for entry in entries])
            for image, entries in zip(images, _parse_regions(fields, len(images)), strict=True)
        ]
        return render_report(variants, model=query.load_model(), viewport=query.viewport)

    page = await process_form(request, _REPORT_LAYOUT, compute_response)
    headers = {"Content-Disposition": 'attachment; filename="attention-report.html"'}
    return Response(page, headers=headers, media_type="text/html")


def _predict_page(image: LazyImage, query: schema.PageQuery) -> Saliency:
    return predict(image, query.load_model(), viewport=query.viewport)


def _render_view(image: LazyImage, query: schema.MapQuery, size: Size) -> Image.Image:
    if query.view == "image":
        return image.to_pil(size)
    saliency = _predict_page(image, query)
    if query.view == "map":
        return Image.fromarray(saliency.map_plane(size).apply(to_uint8).concatenate_strips())
    if query.view == "mask":
        return Image.fromarray(saliency.mask(size)).convert("L")
    view: Image.Image = getattr(saliency, query.view)(size)
    return view


def _build_analysis(saliency: Saliency, boxes: list[str]) -> schema.AnalysisResponse:
    def measure_box(box: Iterable[int]) -> schema.ScreenRegion:
        screen = saliency.find_screen(box)
        number = 1 + [other.box for other in saliency.screens].index(screen.box)
        return schema.ScreenRegion(**screen.region(box)._asdict(), screen=number)

    screens = []
    for number, (box, screen_saliency) in enumerate(saliency.screens, 1):
        spots = [spot.box._replace(y=spot.box.y + box.y) for spot in screen_saliency.regions()]
        # Where the last screen overlaps the one before, a hot spot belongs to the earlier one.
        regions = [region for region in map(measure_box, spots) if region.screen == number]
        screens.append(schema.ScreenEntry(box=box, regions=regions))
    return schema.AnalysisResponse(
        size=saliency.size,
        content_type=saliency.content_type,
        viewport=saliency.viewport,
        screens=screens,
        boxes=[measure_box(parse_box(box)) for box in boxes],
        faces=[*saliency.detect_faces()] if saliency.has_detector else [],
        text=[*saliency.detect_text()] if saliency.has_detector else [],
    )


def _parse_regions(fields: dict[str, str], image_count: int) -> schema.ReportRegions:
    if "regions" not in fields:
        return [[]] * image_count
    try:
        regions = _REPORT_REGIONS.validate_json(fields["regions"])
    except ValidationError as error:
        location, message = error.errors()[0]["loc"], error.errors()[0]["msg"]
        raise InputError(f"regions{list(location) or ''}: {message}") from None
    if len(regions) != image_count:
        raise InputError(f"regions has {len(regions)} lists of boxes, for {image_count} images")
    return regions
