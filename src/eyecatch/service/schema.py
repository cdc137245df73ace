"""The query parameters and response bodies of the API."""

from collections.abc import Callable, Iterable
from functools import cache, lru_cache
from typing import Annotated, Any, Literal, Self, cast, get_origin

from pydantic import AfterValidator, BaseModel, ConfigDict, Field, ValidationError, model_validator
from starlette.datastructures import QueryParams
from starlette.exceptions import HTTPException
from starlette.requests import Request

from eyecatch._shared import geometry
from eyecatch.thumbnails import CropOptions
from eyecatch.zoo.catalog import CATALOG, DEFAULT_MODEL
from eyecatch.zoo.model import Model
from eyecatch.zoo.registry import get_model

SERVED_MODELS = tuple(info for info in CATALOG if info.name != "gaze-large")
"""Every built-in model but the one that downloads a backbone and takes seconds an image."""

_MODEL_NAMES = tuple(info.name for info in SERVED_MODELS)
_MAX_BOX_COUNT = 100


def _validate_with(parse: Callable[[str], object]) -> AfterValidator:
    def validate(text: str) -> str:
        parse(text)
        return text

    return AfterValidator(validate)


def _check_size(text: str) -> None:
    if ":" in text or "/" in text:
        raise ValueError(f"{text!r} is an aspect; pass it as aspect, or give a size like 320x180")
    geometry.parse_target_size(text)


@cache
def _load_model(name: str, content_type: Literal["auto", "photo", "design"]) -> Model:
    model = get_model(name)
    return model if content_type == "auto" else model.for_content_type(content_type)


BoxText = Annotated[str, _validate_with(geometry.parse_box), Field(examples=["40,10,200,120"])]
BoxNumbers = Annotated[tuple[int, int, int, int], Field(description="x, y, width, height")]


class ModelQuery(BaseModel):
    # A misspelled option is an error, not a default. Requests share cached instances.
    model_config = ConfigDict(extra="forbid", frozen=True)

    # Listed names only: the library takes any other string for a weights file or a function.
    model: Literal[_MODEL_NAMES] = DEFAULT_MODEL  # type: ignore[valid-type]
    content_type: Literal["auto", "photo", "design"] = Field("auto", description="For `gaze`.")

    @model_validator(mode="after")
    def _check_content_type(self) -> Self:
        if self.content_type != "auto" and self.model != "gaze":
            raise ValueError(f"content_type applies to gaze, not to {self.model}")
        return self

    @classmethod
    def parse_request(cls, request: Request) -> Self:
        """Return the request's options, or raise a 422.

        FastAPI's own parsing takes the last of a repeated option, and cannot be cached.
        """
        return cast("Self", _parse_query(cls, request.scope["query_string"]))

    @classmethod
    def describe_parameters(cls) -> list[dict[str, Any]]:
        """Return the options as OpenAPI parameters."""
        json_schema = cls.model_json_schema()
        required = json_schema.get("required", [])
        return [
            {"name": name, "in": "query", "required": name in required, "schema": value_schema}
            for name, value_schema in json_schema["properties"].items()
        ]

    def load_model(self) -> Model:
        """Return the model, with ``content_type`` applied."""
        return _load_model(self.model, self.content_type)


class PageQuery(ModelQuery):
    viewport: Annotated[str, _validate_with(geometry.parse_size)] | None = Field(
        None, examples=["1440x900"], description="Analyze the image one such screen at a time."
    )


class MapQuery(PageQuery):
    view: Literal["map", "overlay", "fog", "contours", "mask", "image"] = "map"
    side: int | None = Field(None, ge=1, description="Shrink to at most this longer side.")
    format: Literal["png", "jpg", "webp"] = "png"


class ShareQuery(PageQuery):
    box: BoxText = Field(description="x,y,width,height in pixels of the displayed image.")


class AnalysisQuery(PageQuery):
    box: list[BoxText] = Field([], max_length=_MAX_BOX_COUNT, description="Boxes to measure.")


class BoxQuery(ModelQuery):
    size: Annotated[str, _validate_with(_check_size)] | None = Field(
        None, examples=["320x180", "640x"]
    )
    aspect: Annotated[str, _validate_with(geometry.parse_aspect)] | None = Field(
        None, examples=["16:9"]
    )
    keep: list[BoxText] = Field([], max_length=_MAX_BOX_COUNT, description="Boxes to keep in.")
    focus: Annotated[str, _validate_with(geometry.parse_point)] | None = Field(
        None, description="x,y"
    )
    zoom: float = Field(1, ge=1, le=geometry.MAX_ZOOM, description="The largest zoom factor.")
    pad: float | None = Field(None, ge=0, le=1, description="Pad rather than keep a lower share.")

    @model_validator(mode="after")
    def _check_shape(self) -> Self:
        if (self.size is None) == (self.aspect is None):
            raise ValueError("give either size or aspect")
        return self

    def to_options(self) -> CropOptions:
        """Return the library's options."""
        return CropOptions(keep=self.keep, focus=self.focus, zoom=self.zoom, pad=self.pad)


class CropQuery(BoxQuery):
    format: Literal["jpg", "png", "webp", "avif", "gif"] | None = None
    quality: int | None = Field(None, ge=1, le=100)
    upscale: bool = Field(True, description="If false, a small image gives a smaller result.")


@lru_cache(maxsize=128)
def _parse_query(query_class: type[ModelQuery], query_string: bytes) -> ModelQuery:
    parameters, values = QueryParams(query_string), dict[str, Any]()
    for name in parameters:
        texts, field = parameters.getlist(name), query_class.model_fields.get(name)
        is_list = field is not None and get_origin(field.annotation) is list
        if field and not is_list and len(texts) > 1:
            raise HTTPException(422, f"{name}: takes one value, but is given {len(texts)} times")
        values[name] = texts if is_list else texts[0]
    try:
        return query_class.model_validate(values)
    except ValidationError as error:
        messages = (
            ": ".join([*map(str, entry["loc"][:1]), entry["msg"].removeprefix("Value error, ")])
            for entry in error.errors()
        )
        raise HTTPException(422, "; ".join(messages)) from None


class NamedBox(BaseModel, extra="forbid"):
    name: str = Field(min_length=1, max_length=200)
    box: BoxNumbers


type ReportRegions = list[Annotated[list[NamedBox], Field(max_length=_MAX_BOX_COUNT)]]
"""The named boxes of each image of a report."""


class ModelEntry(BaseModel):
    name: str
    summary: str
    paper: str
    fidelity: str
    default: bool


class RegionResponse(BaseModel, title="RegionAnswer"):
    __qualname__ = "RegionAnswer"  # The name in OpenAPI, and so in generated clients.
    box: BoxNumbers
    share: float = Field(description="The share of all attention in the box, from 0 to 1.")
    lift: float = Field(description="The share over the box's share of the area.")


class RegionsResponse(BaseModel, title="RegionsAnswer"):
    __qualname__ = "RegionsAnswer"
    size: tuple[int, int] = Field(description="The width and height as displayed.")
    regions: list[RegionResponse]


class ScreenRegion(BaseModel):
    box: BoxNumbers
    screen: int = Field(description="The screen that holds most of the box, counted from 1.")
    share: float = Field(description="The share of that screen's attention, from 0 to 1.")
    lift: float = Field(description="The share over the box's share of that screen's area.")


class ScreenEntry(BaseModel):
    box: BoxNumbers
    regions: list[ScreenRegion] = Field(description="Its hot spots, the largest share first.")


class AnalysisResponse(BaseModel):
    size: tuple[int, int] = Field(description="The width and height as displayed.")
    content_type: Literal["photo", "design"]
    viewport: tuple[int, int] | None = Field(description="One screen of a long page, in pixels.")
    screens: list[ScreenEntry] = Field(description="One entry, unless the image is a long page.")
    boxes: list[ScreenRegion] = Field(description="One entry for each `box` of the query.")
    faces: list[BoxNumbers]
    text: list[BoxNumbers]


class BoxResponse(BaseModel, title="BoxAnswer"):
    __qualname__ = "BoxAnswer"
    box: BoxNumbers
    kept: float = Field(description="The share of attention in the box.")
    object_position: str = Field(description="The CSS value for `object-fit: cover`.")
    padded: bool = Field(description="Whether the box has another aspect, and is to be padded.")
    focal_point: tuple[int, int] = Field(description="x, y: one point that serves every aspect.")


class ErrorResponse(BaseModel, title="Refusal"):
    __qualname__ = "Refusal"
    detail: str = Field(description="The cause.")


def describe_responses(
    *error_statuses: int, media_types: Iterable[str] = ()
) -> dict[int | str, dict[str, Any]]:
    """Return the OpenAPI responses of a route, whose 200 is JSON unless it has ``media_types``."""
    responses: dict[int | str, dict[str, Any]] = {
        status: {"model": ErrorResponse} for status in error_statuses
    }
    if media_types:
        responses[200] = {"content": {name: {} for name in media_types}}
    return responses
