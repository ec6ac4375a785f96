"""A Ray cluster of two nodes. It prints its address, and ends when its input does."""

import sys

from ray.cluster_utils import Cluster

if __name__ == "__main__":
    node = {"num_cpus": 1, "num_gpus": 0, "node_ip_address": "127.0.0.1"}
    node |= {"object_store_memory": 80 << 20}
    cluster = Cluster()
    try:
        cluster.add_node(include_dashboard=False, **node)
        cluster.add_node(**node)
        print("address", cluster.address, flush=True)
        sys.stdin.read()
    finally:
        cluster.shutdown()
