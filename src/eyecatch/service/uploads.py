"""Receive uploaded images into memory, and process them within the server's limits."""

import asyncio
import math
from collections.abc import Callable
from pathlib import PureWindowsPath
from typing import NamedTuple

from starlette.datastructures import UploadFile
from starlette.exceptions import HTTPException
from starlette.formparsers import MultiPartException, MultiPartParser
from starlette.requests import Request

from eyecatch.errors import InputError
from eyecatch.io.images import open_named_bytes
from eyecatch.io.lazy_image import LazyImage
from eyecatch.service.capacity import BODY_LIMIT_MESSAGE, Capacity

_MAX_NAME_LENGTH = 200


class FormLayout(NamedTuple):
    """What a route accepts in a form, and how its error message says so."""

    max_files: int = 1
    field_names: frozenset[str] = frozenset()
    description: str = "one image file and no other field"


async def process_upload[T](
    request: Request,
    process: Callable[[LazyImage], T],
    count_pixels: Callable[[LazyImage], int] = lambda image: math.prod(image.size),
) -> T:
    """Receive the request's one image, and call ``process`` on it in a thread."""
    return await process_form(
        request, FormLayout(), lambda images, _: process(*images), count_pixels
    )


async def process_form[T](
    request: Request,
    layout: FormLayout,
    process: Callable[[list[LazyImage], dict[str, str]], T],
    count_pixels: Callable[[LazyImage], int] = lambda image: math.prod(image.size),
) -> T:
    """Receive images and form fields, and call ``process`` once their pixels fit the budget."""
    capacity: Capacity = request.app.state.capacity
    limits = capacity.limits

    def run_job(files: list[tuple[bytes, str]], fields: dict[str, str]) -> T:
        images = [open_named_bytes(data, name or "image") for data, name in files]
        with capacity.budget.reserve_pixels(sum(map(count_pixels, images))):
            return process(images, fields)

    with capacity.admit_request():
        async with capacity.acquire_upload_slot():
            try:
                async with asyncio.timeout(limits.upload_seconds):
                    files, fields = await _receive_body(request, layout)
            except TimeoutError:
                message = f"the upload took over {limits.upload_seconds:g} s"
                raise HTTPException(408, message) from None
            except HTTPException:  # Starlette's body limit, which does not name its value.
                message = BODY_LIMIT_MESSAGE.format(limits.upload_bytes / 1e6)
                raise HTTPException(413, message) from None
            return await capacity.run_job(request, lambda: run_job(files, fields))


async def _receive_body(
    request: Request, layout: FormLayout
) -> tuple[list[tuple[bytes, str]], dict[str, str]]:
    """Return the content and name of each file, and the fields. A plain body is one file."""
    if not request.headers.get("content-type", "").lower().startswith("multipart/form-data"):
        return [(await request.body(), "")], {}
    parser = MultiPartParser(
        request.headers,
        request.stream(),
        max_files=layout.max_files,
        max_fields=len(layout.field_names),
    )
    parser.spool_max_size = 0  # Never roll over to disk.
    message = f"a form holds {layout.description}; options go in the query string"
    try:
        form = await parser.parse()
    except MultiPartException as error:
        raise InputError(f"{message} ({error})") from None
    files, fields = [], {}
    for key, value in form.multi_items():
        if isinstance(value, UploadFile):
            # Windows paths split at both kinds of slash.
            name = PureWindowsPath(value.filename or "").name[-_MAX_NAME_LENGTH:]
            with value.file:
                files.append((value.file.read(), name))
        else:
            fields[key] = value
    if not files or not fields.keys() <= layout.field_names:
        raise InputError(message)
    return files, fields
