"""The image origin: cacheable crops of the files below a root directory."""

import errno
import hashlib
import os
import re
import stat
from contextlib import suppress
from functools import lru_cache, partial
from pathlib import Path
from typing import NamedTuple

from fastapi import APIRouter, Request, Response
from starlette.exceptions import HTTPException

from eyecatch._shared.version import __version__
from eyecatch.errors import InputError
from eyecatch.io.images import open_named_bytes
from eyecatch.io.lazy_image import LazyImage
from eyecatch.service import schema
from eyecatch.service.capacity import BODY_LIMIT_MESSAGE, Capacity
from eyecatch.service.crops import (
    MEDIA_TYPES,
    compute_max_output_size,
    count_crop_pixels,
    create_crop_response,
    make_thumbnail,
)

_ACCEPT_ENTRY = re.compile(r"\s*([^;\s]+)(?:.*;\s*q=([01](?:\.\d*)?))?")
_NOT_FOUND_ERRORS = {errno.EACCES, errno.EISDIR, errno.ELOOP, errno.ENOENT, errno.ENOTDIR}
_WEBP_MAX_SIDE = 16_383
# One message for every cause, so that a response does not reveal what lies outside the root.
_NOT_FOUND_MESSAGE = "no such image below the root"


class _File(NamedTuple):
    root: Path
    parts: tuple[str, ...]
    """The path from ``root``, free of symbolic links."""
    status: os.stat_result


def create_router(root: Path, max_age: int) -> APIRouter:
    """Create the router of ``GET /images/{path}``, whose responses are fresh for ``max_age`` s."""
    if not root.is_dir():
        raise InputError(f"the root {root} is not a directory")
    root = root.absolute()  # Resolved for each request, as a deployment may repoint a link.
    router = APIRouter()
    responses = schema.describe_responses(
        400, 403, 404, 413, 422, 503, media_types=MEDIA_TYPES.values()
    )

    @router.head("/images/{path:path}", include_in_schema=False)
    @router.get(
        "/images/{path:path}",
        name="image",
        operation_id="image",
        response_class=Response,
        responses=responses,
        openapi_extra={"parameters": schema.CropQuery.describe_parameters()},
    )
    async def get_image(request: Request, path: str) -> Response:
        """A crop of the file at `path` below the root. Without `format`, `Accept` decides."""
        query = schema.CropQuery.parse_request(request)
        capacity: Capacity = request.app.state.capacity
        file = _find_file(root, path)
        if file.status.st_size > (max_bytes := capacity.limits.upload_bytes):
            raise HTTPException(413, BODY_LIMIT_MESSAGE.format(max_bytes / 1e6))
        suffix = query.format or _negotiate_format(",".join(request.headers.getlist("accept")))
        key = (__version__, file.parts, file.status.st_mtime_ns, file.status.st_size, suffix)
        digest = hashlib.sha256(f"{key!r}{query.model_dump_json()}".encode()).hexdigest()
        headers = {"ETag": f'"{digest[:32]}"', "Cache-Control": f"public, max-age={max_age}"}
        if not query.format:
            headers["Vary"] = "Accept"
        if _matches_etag(",".join(request.headers.getlist("if-none-match")), headers["ETag"]):
            return Response(status_code=304, headers=headers)

        def crop_file() -> Response:
            image = open_named_bytes(_read_file(file), path)
            with capacity.budget.reserve_pixels(count_crop_pixels(image, query)):
                output_suffix = query.format or _choose_format(image, query, suffix)
                thumbnail = make_thumbnail(image, query, output_suffix)
            return create_crop_response(thumbnail, path, "inline")

        with capacity.admit_request():
            response = await capacity.run_job(request, crop_file)
        response.headers.update(headers)
        return response

    return router


def _find_file(root: Path, path: str) -> _File:
    """Resolve ``path`` to a regular file below ``root`` with no hidden part, or raise a 404."""
    url_parts = path.split("/")
    # On Windows a backslash or a drive would make the join below leave the root.
    if all(_is_visible(part) and Path(part).name == part for part in url_parts):
        with suppress(OSError, ValueError):
            root = root.resolve(strict=True)
            target = root.joinpath(*url_parts).resolve(strict=True)
            parts, status = target.relative_to(root).parts, target.stat()
            if stat.S_ISREG(status.st_mode) and all(map(_is_visible, parts)):
                return _File(root, parts, status)
    raise HTTPException(404, _NOT_FOUND_MESSAGE)


def _is_visible(name: str) -> bool:
    return bool(name) and not name.startswith(".")


def _read_file(file: _File) -> bytes:
    """Read ``file``, unless a part of its path has become a link since it was resolved."""
    opener = partial(_open_without_links, file) if os.open in os.supports_dir_fd else None
    try:
        with open(file.root.joinpath(*file.parts), "rb", opener=opener) as stream:
            return stream.read()
    except OSError as error:
        if error.errno not in _NOT_FOUND_ERRORS:  # A failing disk must not be cached as a 404.
            raise
        raise HTTPException(404, _NOT_FOUND_MESSAGE) from error


def _open_without_links(file: _File, _path: str, flags: int) -> int:
    descriptor = os.open(file.root, flags)
    for part in file.parts:
        parent = descriptor
        try:
            descriptor = os.open(part, flags | os.O_NOFOLLOW | os.O_NONBLOCK, dir_fd=parent)
        finally:
            os.close(parent)
    return descriptor


def _matches_etag(if_none_match: str, etag: str) -> bool:
    return any(tag.strip().removeprefix("W/") in (etag, "*") for tag in if_none_match.split(","))


@lru_cache(maxsize=64)
def _negotiate_format(accept: str) -> str | None:
    """Return the suffix that ``accept`` prefers, or None where JPEG and PNG would do equally.

    A wildcard never selects WebP or AVIF. WebP wins a tie, as AVIF is far slower to encode.
    """
    matches = filter(None, map(_ACCEPT_ENTRY.match, accept.lower().split(",")))
    weights = {match[1]: float(match[2] or 1) for match in matches}
    wildcard = weights.get("image/*", weights.get("*/*", 0))
    defaults = {"webp": 0, "avif": 0, "jpg": wildcard, "png": wildcard}
    scores = {suffix: weights.get(MEDIA_TYPES[suffix], value) for suffix, value in defaults.items()}
    best = max(scores, key=scores.__getitem__)
    is_undecided = not scores[best] or (best == "jpg" and scores["png"] == scores["jpg"])
    return None if is_undecided else best


def _choose_format(image: LazyImage, query: schema.CropQuery, negotiated_suffix: str | None) -> str:
    """Return the negotiated format if it can hold the result, or one that every client shows."""
    if negotiated_suffix and max(compute_max_output_size(image, query)) <= _WEBP_MAX_SIDE:
        return negotiated_suffix
    if image.format == "GIF":
        return "gif"
    return "png" if image.format == "PNG" or image.has_alpha or image.is_animated else "jpg"
