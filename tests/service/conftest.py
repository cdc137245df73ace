import io
import threading
import time
from contextlib import ExitStack

import httpx
import pytest
from prometheus_client.parser import text_string_to_metric_families

from eyecatch.service import Limits, Server


@pytest.fixture
def serve():
    """`serve(limits, **options)` starts a server on a free loopback port and returns a client."""
    with ExitStack() as stack:

        def start_server(limits=None, **options):
            server = Server("127.0.0.1", 0, limits or Limits(), **options)
            thread = threading.Thread(target=server.run)
            thread.start()
            stack.callback(thread.join)
            stack.callback(server.stop)
            client = httpx.Client(base_url=server.url, trust_env=False, verify=False, timeout=30)
            return stack.enter_context(client)

        yield start_server


@pytest.fixture(scope="session")
def jpeg(scene):
    file = io.BytesIO()
    scene().save(file, "JPEG")
    return file.getvalue()


@pytest.fixture(scope="session")
def read_metric():
    """`read_metric(text, name, **labels)` sums the matching samples of Prometheus text."""

    def sum_samples(text, name, **labels):
        return sum(
            sample.value
            for family in text_string_to_metric_families(text)
            for sample in family.samples
            if sample.name == f"eyecatch_{name}" and labels.items() <= sample.labels.items()
        )

    return sum_samples


@pytest.fixture(scope="session")
def wait_until():
    """`wait_until(predicate)` polls until it is true, and fails after 60 s."""

    def poll_predicate(predicate):
        deadline = time.monotonic() + 60
        while not predicate():
            assert time.monotonic() < deadline, "timed out"
            time.sleep(0.02)

    return poll_predicate
