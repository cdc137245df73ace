"""``eyecatch serve``."""

from contextlib import suppress
from pathlib import Path

import click

from eyecatch.cli.options import EXISTING_DIRECTORY

_POSITIVE, _NOT_NEGATIVE = click.IntRange(min=1), click.IntRange(min=0)


@click.command(context_settings={"show_default": True})
@click.option("--host", default="127.0.0.1", help="The address to listen on.")
@click.option("--port", default=8000, type=click.IntRange(0, 65535), help="0 picks a free port.")
@click.option(
    "--root",
    type=EXISTING_DIRECTORY,
    help="Serve crops of the images below this directory, at /images/PATH.",
)
@click.option(
    "--max-age",
    default=86_400,
    type=_NOT_NEGATIVE,
    metavar="SECONDS",
    help="How long caches may keep a crop from --root.",
)
@click.option(
    "--allow-host",
    "allowed_hosts",
    multiple=True,
    metavar="NAME",
    help="A host name to accept, such as a reverse proxy's. Repeatable.",
)
@click.option(
    "--allow-origin",
    "allowed_origins",
    multiple=True,
    metavar="ORIGIN",
    help="An origin whose pages may call the server, like https://example.com, or *. Repeatable.",
)
@click.option("--workers", default=1, type=_POSITIVE, help="Processes. The limits apply to each.")
@click.option("--max-megabytes", default=32, type=_POSITIVE, help="Of one upload or file.")
@click.option("--max-megapixels", default=64, type=_POSITIVE, help="Of all images in progress.")
@click.option("--max-requests", default=16, type=_POSITIVE, help="Uploads in memory at once.")
@click.option(
    "--max-queue",
    default=256,
    type=_NOT_NEGATIVE,
    help="Further requests that wait; more get a 503.",
)
def run_server(
    host: str,
    port: int,
    root: Path | None,
    max_age: int,
    allowed_hosts: tuple[str, ...],
    allowed_origins: tuple[str, ...],
    workers: int,
    max_megabytes: int,
    max_megapixels: int,
    max_requests: int,
    max_queue: int,
) -> None:
    """Serve a page, an HTTP API for maps, shares and crops, and crops of a directory."""
    source = click.get_current_context().get_parameter_source("max_age")
    if root is None and source is not click.core.ParameterSource.DEFAULT:
        raise click.UsageError("--max-age applies to --root only")

    from eyecatch.service import Limits, Server

    limits = Limits(
        upload_bytes=max_megabytes * 10**6,
        pixels=max_megapixels * 10**6,
        requests=max_requests,
        queue=max_queue,
        # With at least two threads, a small image can pass a large one.
        threads=max(2, Limits().threads // workers),
    )
    server = Server(
        host,
        port,
        limits,
        workers=workers,
        root=root,
        max_age=max_age,
        allowed_hosts=allowed_hosts,
        allowed_origins=allowed_origins,
    )
    click.echo(f"Serving on {server.url} (Ctrl+C stops it)")
    if not server.is_local:
        click.echo("Anyone who can reach this address can use it: there is no login.", err=True)
    with suppress(KeyboardInterrupt):
        server.run()
