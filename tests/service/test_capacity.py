import select
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from http.client import HTTPConnection

import pytest

from eyecatch.service import Limits, routes
from eyecatch.service.capacity import PixelBudget


def start_upload(client, length):
    """Return a connection that has sent the headers of an upload, and nothing more."""
    connection = HTTPConnection(client.base_url.host, client.base_url.port, timeout=10)
    connection.putrequest("POST", "/api/regions")
    connection.putheader("Content-Length", length)
    connection.putheader("Expect", "100-continue")
    connection.endheaders()
    select.select([connection.sock], [], [], 10)  # Until the server has accepted or rejected it.
    return closing(connection)


@pytest.fixture
def blocked_predictions(monkeypatch):
    """Make predictions wait for the yielded event. Its `sizes` lists the images that began."""
    release, predict = threading.Event(), routes.predict
    release.sizes = []

    def predict_when_released(image, *args, **options):
        release.sizes.append(image.size)
        release.wait(60)
        return predict(image, *args, **options)

    monkeypatch.setattr(routes, "predict", predict_when_released)
    yield release
    release.set()


def test_pixels_in_progress_never_exceed_the_budget():
    budget, running, totals = PixelBudget(10), [], []

    def run_task(pixel_count):
        with budget.reserve_pixels(pixel_count):
            running.append(pixel_count)
            totals.append(sum(running.copy()))
            time.sleep(0.001)
            running.remove(pixel_count)

    with ThreadPoolExecutor(6) as pool:
        list(pool.map(run_task, [4, 4, 10, 1, 2, 9] * 10))
    assert (len(totals), max(totals)) == (60, 10)


def test_content_length_over_limit_is_rejected_before_the_body(serve):
    with start_upload(serve(), 10**10) as connection:
        assert b"limit of 32 MB" in connection.getresponse().read()


def test_full_server_returns_503_until_stalled_upload_times_out(serve, jpeg):
    client = serve(Limits(requests=1, queue=0, upload_seconds=1))
    with start_upload(client, 100) as connection:
        rejection = client.post("/api/regions", content=jpeg)
        assert (rejection.status_code, rejection.headers["retry-after"]) == (503, "1")
        assert connection.getresponse().status == 408
    assert client.post("/api/regions", content=jpeg).status_code == 200


def test_burst_waits_in_the_queue_up_to_its_bound(
    serve, jpeg, blocked_predictions, read_metric, wait_until
):
    client = serve(Limits(requests=2, queue=4))
    with ThreadPoolExecutor(6) as pool:
        futures = [pool.submit(client.post, "/api/regions", content=jpeg) for _ in range(6)]
        wait_until(lambda: read_metric(client.get("/metrics").text, "requests_in_progress") == 6)
        assert client.post("/api/regions", content=jpeg).status_code == 503
        assert client.get("/healthz").json() == {"status": "ok"}
        blocked_predictions.set()
    assert [future.result().status_code for future in futures] == [200] * 6


def test_queued_work_is_dropped_when_its_client_disconnects(
    serve, jpeg, blocked_predictions, read_metric, wait_until
):
    client = serve(Limits(threads=1))

    def get_metric(name, **labels):
        return read_metric(client.get("/metrics").text, name, **labels)

    connections = [HTTPConnection(client.base_url.host, client.base_url.port) for _ in range(5)]
    for connection in connections:
        connection.request("POST", "/api/regions", jpeg)
    wait_until(lambda: get_metric("requests_in_progress") == 5 and blocked_predictions.sizes)
    for connection in connections:
        connection.close()
    wait_until(lambda: get_metric("requests_total", status="499") == 5)
    assert get_metric("requests_in_progress") == 0
    blocked_predictions.set()
    assert client.post("/api/regions", content=jpeg).status_code == 200
    assert len(blocked_predictions.sizes) == 2  # The one that had begun, and the last.
