"""The health check and Prometheus metrics."""

import os
import time
from dataclasses import dataclass

from fastapi import APIRouter, Request, Response
from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram
from prometheus_client.exposition import CONTENT_TYPE_PLAIN_0_0_4, generate_latest
from prometheus_client.multiprocess import MultiProcessCollector
from starlette.types import ASGIApp, Message, Receive, Scope, Send

METRICS_DIRECTORY_VARIABLE = "PROMETHEUS_MULTIPROC_DIR"
"""The environment variable that names the directory in which processes share their values."""

router = APIRouter()


class Metrics:
    """The metrics of one application, in a registry of their own."""

    def __init__(self) -> None:
        self.registry = CollectorRegistry()
        self.requests = Counter(
            "eyecatch_requests_total",
            "Finished requests. Status 499 means that the client disconnected first.",
            ["route", "status"],
            registry=self.registry,
        )
        self.duration = Histogram(
            "eyecatch_request_duration_seconds",
            "Time from a request's header to its response, including the queue.",
            ["route"],
            registry=self.registry,
        )
        self.in_progress = Gauge(
            "eyecatch_requests_in_progress",
            "Image requests that are queued, uploading or being processed.",
            registry=self.registry,
            multiprocess_mode="livesum",
        )
        if METRICS_DIRECTORY_VARIABLE in os.environ:
            self.registry = CollectorRegistry()
            MultiProcessCollector(self.registry)  # type: ignore[no-untyped-call]


@dataclass
class MetricsMiddleware:
    """Count and time every request, labeled by its route's template and never by its URL."""

    app: ASGIApp
    metrics: Metrics

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        start_time, is_recorded = time.perf_counter(), False

        def record_response(status: int) -> None:
            route = getattr(scope.get("route"), "path", "") or "other"
            self.metrics.requests.labels(route, status).inc()
            self.metrics.duration.labels(route).observe(time.perf_counter() - start_time)

        async def send_response(message: Message) -> None:
            nonlocal is_recorded
            if message["type"] == "http.response.start":
                is_recorded = True
                record_response(message["status"])
            await send(message)

        try:
            await self.app(scope, receive, send_response)
        finally:
            if scope["type"] == "http" and not is_recorded:
                record_response(500)


@router.head("/healthz", include_in_schema=False)
@router.get("/healthz", operation_id="health")
async def check_health() -> dict[str, str]:
    """For a load balancer. It does not wait in the queue."""
    return {"status": "ok"}


@router.get("/metrics", operation_id="metrics", response_class=Response)
async def export_metrics(request: Request) -> Response:
    """Prometheus text, summed over the worker processes."""
    text = generate_latest(request.app.state.metrics.registry)
    return Response(text, media_type=CONTENT_TYPE_PLAIN_0_0_4)
