"""The real kubectl drains the real node, through the Service and two replicas."""
import contextlib
import subprocess
from types import SimpleNamespace

import node
from calling import HELD, assert_drained, kubectl_drain
from cluster import objects, wait_for
from cluster.webhook import Balancer
from draining import eventually, pods
from replacing import assert_settles, serving


def test_kubectl_drain_moves_a_real_container_with_no_downtime(release):
    def endpoints():
        return [(each["addresses"][0], found["ports"][0]["port"]) for found in api.items(
            "EndpointSlice", release.namespace,
            labelSelector="kubernetes.io/service-name=evictd-webhook")
            for each in found["endpoints"] or [] if each["conditions"]["ready"]]

    def run_by_hand():
        """No kubelet runs the pods of the other node."""
        [pod] = eventually(lambda: [pod for pod in pods(case)
                                    if pod["spec"].get("nodeName") == "web"], "a pod")
        name = pod["metadata"]["name"]
        api.patch("Pod", release.apps, f"{name}/status", {"status": {"podIP": "10.244.0.1"}})
        api.set_pod_status(release.apps, name)
        return name

    release.install("webhook.enabled=true")
    api = release.api
    case = SimpleNamespace(api=api, create=api.create, cluster=release.cluster,
                           namespace=release.apps, node=node.NAME)
    first = release.add_lone_replica("web")
    release.kubectl("cordon", "web")
    api.delete("Pod", release.apps, first)
    [real] = assert_settles(case, "web", 1, [node.NAME])
    release.kubectl("uncordon", "web")
    api.create(objects.budget(release.apps, "web", minAvailable=1))

    # There is no kube-proxy, so the Service's address is this network namespace's own.
    address = api.get("Service", release.namespace, "evictd-webhook")["spec"]["clusterIP"]
    subprocess.run(["ip", "address", "add", f"{address}/32", "dev", "lo"], check=True)
    with contextlib.closing(Balancer(endpoints, address, 443)) as balancer, \
            serving(case, web=1) as fewest:
        wait_for(lambda: len(endpoints()) == 2 and len(release.logs("webhook active")) == 2,
                 "both replicas' self-tests", 60, 1)
        # Only the standby is left in the Service, so every review is relayed.
        leader = api.get("Pod", release.namespace, release.leader())["status"]["podIP"]
        balancer.endpoints = lambda: [each for each in endpoints() if each[0] != leader]
        balancer.cut()
        try:
            drain = kubectl_drain(case, "--pod-selector=app=web")
            release.wait_log("eviction held", pod=f"{release.apps}/{real}")
            last = run_by_hand()
            assert HELD in assert_drained(case, drain)
        finally:
            release.kubectl("uncordon", node.NAME)
        assert assert_settles(case, "web", 1, ["web"]) == [last]
    assert fewest("web") == 1 and release.cluster.audit.attempts(release.apps) == []
    assert release.logs("eviction let through", result="replaced")
    assert not release.cluster.audit.requests(user=release.account, code=403)
