"""The two controllers behind one face. Neither elects a leader."""
from cluster import stop
from support import Evictd

NO_RATE_LIMIT = ("--kube-api-qps=100000", "--kube-api-burst=100000")


class BuiltIn:
    name = "built-in"

    def __init__(self, cluster, *flags):
        # Alone, it misses new taints: it needs the DaemonSet controller's index of pods by node.
        self.process = cluster.start_controller_manager(
            *flags, controllers="taint-eviction-controller,daemonset-controller")

    def stop(self):
        stop(self.process)


class Ours(Evictd):
    name = "evictd"

    def __init__(self, cluster, *flags, **options):
        super().__init__(cluster, *flags, namespace="default", **options)
