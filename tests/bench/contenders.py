"""The two controllers behind one face. Neither elects a leader."""
from calling import WEBHOOK_RULE
from cluster import stop, webhook
from support import RULES, Evictd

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


def with_webhook(cluster):
    """One replica, which the API server calls directly."""
    cluster.add_user("evictd", [*RULES, WEBHOOK_RULE])
    evictd = Ours(cluster, "--webhook-address=127.0.0.1:0")
    port = int(evictd.wait_log("webhook listening")["address"].split(":")[1])
    cluster.api.create(webhook.configuration(cluster, "default", port))
    evictd.wait_log("webhook active")
    return evictd
