"""A small Ray cluster that talks to nothing but this machine's loopback address."""

import os
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from unittest.mock import patch

_SETTINGS = {
    "RAY_USAGE_STATS_ENABLED": "0",
    "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",  # On any system, this makes Ray use loopback.
    "RAY_DATA_DISABLE_PROGRESS_BARS": "1",
}


@contextmanager
def loopback_cluster(nodes: int = 2) -> Iterator[None]:
    """Connect to ``nodes`` new nodes of one core each. Ray must not have been imported yet."""
    with (
        # Ray's sockets need a short path. It keeps its access token in the home directory.
        tempfile.TemporaryDirectory(dir="/tmp") as directory,
        patch.dict(os.environ, _SETTINGS, RAY_TMPDIR=directory, HOME=directory, TMPDIR=directory),
    ):
        import ray
        from ray._private import ray_constants
        from ray._private.node import Node
        from ray.cluster_utils import Cluster

        assert not ray_constants.ENABLE_RAY_CLUSTER, "Ray was imported before it was confined"
        cluster = Cluster()
        try:
            # The API server asks cloud metadata services where it is, even with statistics off.
            with patch.object(Node, "start_api_server"):
                options = {"include_dashboard": False, "no_monitor": True}
                for _ in range(nodes):
                    cluster.add_node(num_cpus=1, node_ip_address="127.0.0.1", **options)
            ray.init(cluster.address, logging_level="error", log_to_driver=False)
            yield
        finally:
            ray.shutdown()
            cluster.shutdown()
