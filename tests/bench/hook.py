"""What the Eviction webhook costs a caller, and what a caller can cost evictd."""
import statistics
import time
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import meter
import report
from calling import evict, is_held
from cluster import ControlPlane, FakeKubelet, objects, stop, wait_for, webhook
from contenders import Ours, with_webhook
from downtime import NO_AUDIT
from report import duration, mebibytes

NAMESPACE = "shop"
PAIRS, BATCH = 10, 30
MOST_ADDED, MOST_MEMORY, MOST_CPU = 0.005, 3 << 20, 0.05
CALLERS, RETRYING_FOR = 20, 20


def median_times(api):
    """Of Evictions from a node with no mark, in two namespaces of which one has the webhook."""
    times = {NAMESPACE: [], "plain": []}
    for batch in range(PAIRS):
        for namespace, taken in times.items():
            names = [f"p-{batch}-{n}" for n in range(BATCH)]
            for name in names:
                api.add_pod(objects.pod(namespace, name, "open",
                                        owned_by=objects.owner("StatefulSet", "p")))
            for name in names:
                time.sleep(0.01)
                began = time.perf_counter()
                assert evict(SimpleNamespace(api=api, namespace=namespace), name)[0] == 201
                taken.append(time.perf_counter() - began)
    return [statistics.median(taken) for taken in times.values()]


def retry_with_no_delay(cluster, evictd):
    """Returns the requests a second, and evictd's share of a core."""
    def retry(_):
        count = 0
        while time.monotonic() < began + RETRYING_FOR:
            assert is_held(SimpleNamespace(api=api, namespace=NAMESPACE), pod["metadata"]["name"])
            count += 1
        return count

    api = cluster.api
    cluster.start_scheduler()
    cluster.start_controller_manager(controllers="deployment-controller,replicaset-controller")
    FakeKubelet(api, heartbeat=3600).add_node("old", {"pool": "web"})
    api.create(objects.workload("Deployment", NAMESPACE, "web", nodeSelector={"pool": "web"}))
    [pod] = wait_for(lambda: api.items("Pod", NAMESPACE, labelSelector="app=web",
                                       fieldSelector="status.phase=Running"), "the pod", 120)
    cluster.kubectl("cordon", "old")
    began, before = time.monotonic(), meter.cpu(evictd.process)
    with ThreadPoolExecutor(CALLERS) as pool:
        count = sum(pool.map(retry, range(CALLERS)))
    took = time.monotonic() - began
    return count / took, (meter.cpu(evictd.process) - before) / took


def main():
    with ControlPlane(audit_policy=NO_AUDIT) as cluster:
        api = cluster.api
        api.add_node("open")
        api.add_namespace(NAMESPACE, {"hooked": "true"})
        api.add_namespace("plain")
        evictd = with_webhook(cluster)
        others = {"key": "kubernetes.io/metadata.name", "operator": "NotIn", "values": ["plain"]}
        api.patch(webhook.KIND, None, "evictd-webhook-default", [
            {"op": "add", "path": "/webhooks/0/namespaceSelector",
             "value": {"matchExpressions": [others]}}],
            "application/json-patch+json")
        without = Ours(cluster, "--dry-run").ready()
        hooked, plain = median_times(api)
        added = meter.peak_memory(evictd.process) - meter.peak_memory(without.process)
        watches = evictd.metric("evictd_watch_up", resource="pods")
        stop(without.process)
        rate, cpu = retry_with_no_delay(cluster, evictd)
        print(f"\n{report.machine(cluster)}.")
    report.table(["Measure", "evictd", "Target", "Result"], [
        ["Added to an Eviction that is not held, median",
         f"{duration(hooked - plain)} (to {duration(plain)})", duration(MOST_ADDED),
         report.verdict(hooked - plain <= MOST_ADDED)],
        ["Memory added, with no drain", mebibytes(added), mebibytes(MOST_MEMORY),
         report.verdict(added <= MOST_MEMORY)],
        ["Pod watches, with no drain", f"{watches:g}", "0", report.verdict(not watches)],
        [f"CPU under {CALLERS} callers that retry with no delay",
         f"{cpu:.1%} of a core ({rate:.0f} requests a second)", f"{MOST_CPU:.0%}",
         report.verdict(cpu <= MOST_CPU)]])


if __name__ == "__main__":
    main()
