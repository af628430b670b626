"""A real Ray cluster on loopback, made with Ray's own tool for that."""

import contextlib
import os
import secrets
import tempfile
from unittest import mock

# Ray keeps to loopback only when it is told that there will be no other machines.
_ENVIRONMENT = {"RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0", "RAY_USAGE_STATS_ENABLED": "0"}
_ENVIRONMENT |= {"RAY_AUTH_MODE": "token", "RAY_AUTH_TOKEN": secrets.token_hex()}
_ENVIRONMENT |= {"RAY_worker_niceness": "0"}  # At Ray's usual 15, its workers get almost no time beside other tests.
_NODE = {"num_cpus": 1, "object_store_memory": 80_000_000}  # The smallest store that Ray allows, in bytes.
_NOTICES_DEATH_SOON = {"health_check_period_ms": 500, "health_check_initial_delay_ms": 0}


@contextlib.contextmanager
def ray_cluster(cores):
    """Start a node of one CPU on each set of `cores`. The first is the head, and each has its NODE_NUMBER."""
    own_cores = os.sched_getaffinity(0)
    with (
        tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder,
        mock.patch.dict(os.environ, _ENVIRONMENT, RAY_TMPDIR=folder),
    ):
        from ray.cluster_utils import Cluster  # It reads the environment as it is imported.

        cluster = Cluster(shutdown_at_exit=False)
        head = {"include_dashboard": False, "_system_config": _NOTICES_DEATH_SOON}
        try:
            for number, node_cores in enumerate(cores):
                os.sched_setaffinity(0, node_cores)
                with mock.patch.dict(os.environ, NODE_NUMBER=str(number)):
                    cluster.add_node(**_NODE, **({} if number else head))
            os.sched_setaffinity(0, own_cores)
            yield cluster
        finally:
            os.sched_setaffinity(0, own_cores)
            cluster.shutdown()
