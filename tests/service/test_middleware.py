"""Host and origin checks. Only headers vary: every request goes to the test's own server."""

import pytest

from eyecatch.errors import InputError
from eyecatch.service import Limits, create_app


def test_foreign_origins_and_unknown_hosts_return_403(serve, jpeg):
    client = serve(allowed_hosts=["Crops.test"])
    port = client.base_url.port
    cases = [
        ({"origin": f"http://127.0.0.1:{port}"}, 200),
        ({"host": f"localhost:{port}", "origin": f"http://localhost:{port}"}, 200),
        ({"host": "crops.test"}, 200),
        ({"origin": "https://crops.test"}, 200),
        ({"origin": "http://other.test"}, 403),
        ({"origin": f"http://127.0.0.1:{port + 1}"}, 403),
        ({"origin": "null"}, 403),
        ({"host": f"other.test:{port}", "origin": f"http://other.test:{port}"}, 403),
        ({"host": "localhost.other.test"}, 403),
        ({"host": "["}, 403),
    ]
    for headers, status in cases:
        assert client.post("/api/regions", content=jpeg, headers=headers).status_code == status


def test_allowed_origin_gets_cors_headers_on_results_and_errors(serve, jpeg):
    client = serve(Limits(upload_bytes=50_000), allowed_origins=["HTTPS://Shop.test:443/"])
    origin = {"origin": "https://shop.test"}
    cases = [("size=8x8", jpeg, 200), ("size=0", jpeg, 422), ("size=8x8", bytes(60_000), 413)]
    for query, content, status in cases:
        response = client.post(f"/api/crop?{query}", content=content, headers=origin)
        assert response.status_code == status
        assert response.headers["access-control-allow-origin"] == "https://shop.test"
        assert "X-Crop" in response.headers["access-control-expose-headers"]
    preflight = {"access-control-request-method": "POST"}
    assert client.options("/api/crop", headers=origin | preflight).status_code == 200
    for other in ("http://shop.test", "https://shop.test:8443", "https://shop.test.other.test"):
        response = client.options("/api/crop", headers={"origin": other} | preflight)
        assert response.status_code == 403
        assert "access-control-allow-origin" not in response.headers


def test_any_origin_does_not_disable_the_host_check(serve):
    client, origin = serve(allowed_origins=["*"]), {"origin": "https://shop.test"}
    assert client.get("/healthz", headers=origin).headers["access-control-allow-origin"] == "*"
    assert client.get("/healthz", headers=origin | {"host": "shop.test"}).status_code == 403


@pytest.mark.parametrize(
    "options",
    [
        {"allowed_origins": ["shop.test"]},
        {"allowed_origins": ["https://shop.test/page"]},
        {"allowed_origins": ["https://*.shop.test"]},
        {"allowed_hosts": ["https://shop.test"]},
        {"allowed_hosts": ["shop.test:8000"]},
        {"root": "missing"},
    ],
)
def test_option_that_could_never_match_raises(options):
    with pytest.raises(InputError):
        create_app(**options)
