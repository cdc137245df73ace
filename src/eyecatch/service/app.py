"""The ASGI application."""

import os
from collections.abc import Sequence
from pathlib import Path

from fastapi import FastAPI, Request, Response
from fastapi.responses import JSONResponse
from fastapi.staticfiles import StaticFiles
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect

from eyecatch._shared.version import __version__
from eyecatch.errors import EyecatchError
from eyecatch.io.limits import ImageTooLargeError
from eyecatch.service import middleware, monitoring, origin, routes
from eyecatch.service.capacity import Capacity, Limits


def create_app(
    limits: Limits | None = None,
    *,
    root: str | os.PathLike[str] | None = None,
    max_age: int = 86_400,
    allowed_hosts: Sequence[str] = (),
    allowed_origins: Sequence[str] = (),
) -> FastAPI:
    """Create the ASGI application that serves the page and the HTTP API.

    Parameters
    ----------
    limits
        Bounds on uploads and concurrent work. By default ``Limits()``.
    root
        A directory whose images ``GET /images/{path}`` crops. By default there is no such route.
    max_age
        The seconds for which caches may keep a response of ``/images``.
    allowed_hosts
        Host names to accept besides ``localhost`` and IP addresses. ``"*"`` accepts any.
    allowed_origins
        Origins whose pages may call the server (CORS). ``"*"`` accepts any.

    Returns
    -------
    fastapi.FastAPI
        An application to run on one event loop, or to mount in another application.

    Raises
    ------
    InputError
        If ``root`` is not a directory, or a host or an origin is malformed.

    Examples
    --------
    >>> from eyecatch.service import create_app
    >>> app = create_app(root="photos", allowed_origins=["https://example.com"])
    >>> "/images/{path}" in app.openapi()["paths"]
    True
    """
    limits = limits or Limits()
    hosts = [middleware.parse_host(host) for host in allowed_hosts]
    origins = [middleware.parse_origin(text) for text in allowed_origins]
    app = FastAPI(
        title="eyecatch",
        summary="Predict where people look in an image. Nothing is stored.",
        version=__version__,
        docs_url=None,  # Swagger UI and ReDoc load their scripts from a CDN.
        redoc_url=None,
        exception_handlers={
            ClientDisconnect: _handle_disconnect,
            EyecatchError: _handle_error,
            HTTPException: _handle_error,
        },
    )
    app.state.metrics = monitoring.Metrics()
    app.state.capacity = Capacity(limits, app.state.metrics)
    if root is not None:
        app.include_router(origin.create_router(Path(root), max_age))
    app.include_router(routes.router)
    app.include_router(monitoring.router)
    app.mount("/", StaticFiles(directory=Path(__file__).with_name("page"), html=True))
    # Innermost first.
    app.add_middleware(middleware.BodyLimitMiddleware, limits.upload_bytes)
    app.add_middleware(middleware.AccessMiddleware, hosts, origins)
    app.add_middleware(monitoring.MetricsMiddleware, app.state.metrics)
    app.add_middleware(middleware.DrainBodyMiddleware)
    return app


async def _handle_disconnect(_request: Request, _error: ClientDisconnect) -> Response:
    return Response(status_code=499)  # Only the metrics see it. The code is nginx's convention.


async def _handle_error(_request: Request, error: EyecatchError | HTTPException) -> Response:
    # A traceback is part of a reference cycle that would hold the image until a full collection.
    error.__traceback__ = error.__cause__ = error.__context__ = None
    if isinstance(error, HTTPException):
        return JSONResponse({"detail": error.detail}, error.status_code, error.headers)
    return JSONResponse(
        {"detail": str(error)}, 413 if isinstance(error, ImageTooLargeError) else 400
    )
