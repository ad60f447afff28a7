"""What the tests of the fourth promise share: no workload is worse off with evictd than without."""
import contextlib
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from calling import cordon, evict
from cluster import objects
from cluster.objects import NOT_READY, UNREACHABLE, taint
from draining import SETTLES, create, edit, eventually, is_leaving, pods

REPLACE_AFTER = 3
POLICY = f"""
rules:
  - name: failover
    match: {{taints: [{NOT_READY}, {UNREACHABLE}], podLabels: {{rule: failover}}}}
    replaceAfter: {REPLACE_AFTER}s
"""
FAILS_OVER = {"rule": "failover"}
DRAIN = taint("evictd/drain", effect="NoSchedule")
MARKS = [pytest.mark.usefixtures("kubelet"), pytest.mark.together("mishaps", gap=1),
         pytest.mark.policy(POLICY), pytest.mark.webhook, pytest.mark.no_heartbeats,
         pytest.mark.controllers("garbage-collector", "resourcequota")]
# This is long enough for evictd to take a step that it should not.
TEMPTATION = 6


def name_of(pod):
    return pod["metadata"]["name"]


def staying(case, selector=""):
    """The names of the pods that are not terminating."""
    return {name_of(pod) for pod in pods(case, selector) if not is_leaving(pod)}


def deploy_lone(case, apps, **options):
    """Runs one replica of each app on the first node. Returns the names of the pods."""
    node = case.node
    for app in apps:
        create(case, app, **options)
    return [name for app in apps for name in case.wait_running(app, [node], SETTLES)]


def wait_replacements(case, old, count=1):
    """Returns the names of the new pods, once that many have a node."""
    def placed():
        return {name_of(pod) for pod in pods(case) if pod["spec"].get("nodeName")} - set(old)

    return eventually(lambda: len(new := placed()) >= count and new, f"{count} replacements")


def push_release(case, app, version):
    edit(case, "Deployment", app, template={"metadata": {"labels": {"version": version}}})


def report_node(case, ready):
    """Sets the first node's Ready condition and no pod's. Returns a time just before that."""
    before = time.time()
    (case.kubelet.revive if ready == "True" else case.kubelet.silence)(case.node)
    case.api.patch("Node", None, f"{case.node}/status",
                   {"status": {"conditions": [{**objects.node_ready(), "status": ready}]}})
    return before


def wait_failure_taints(case, count):
    """Kubernetes gives a node that has failed one taint of each effect."""
    eventually(lambda: count == sum(
        each["key"] in (NOT_READY, UNREACHABLE)
        for each in case.api.get("Node", None, case.node)["spec"].get("taints", [])),
        f"{count} failure taints")


def report_pods(case, names, ready):
    for name in names:
        case.api.set_pod_status(case.namespace, name, ready=ready)


@contextlib.contextmanager
def emptying(case, by, names):
    """The first node is emptied by a "drain", or by a "caller" that tries these pods each second.

    The caller stops at the end of the block, and leaves its cordon.
    """
    def call():
        left = list(names)
        while left and not ended.is_set():
            left = [name for name in left if evict(case, name)[0] not in (201, 404)]
            ended.wait(1)

    if by == "drain":
        case.taint(DRAIN)
        yield
        return
    cordon(case)
    ended = threading.Event()
    with ThreadPoolExecutor(1) as pool:
        caller = pool.submit(call)
        try:
            yield
        finally:
            ended.set()
    caller.result()


def evicted(case):
    """The names of the pods that anyone has evicted, in order."""
    return [request.name for request in case.audit.removals(case.namespace, agent=None)
            if request.resource == "pods/eviction" and "dryRun" not in request.uri]


def real_patches(case):
    """evictd's patches of pods, without the dry runs of `plan` and `drain`."""
    return [request for request in case.audit.requests(
        0, case.namespace, agent="evictd", verb="patch", resource="pods")
        if "dryRun" not in request.uri]


def downtime(counts):
    """The seconds with no Ready pod, in a history that ends with one."""
    assert counts[-1][1], "the workload is still down"
    return sum(end - start for (start, count), (end, _) in zip(counts, counts[1:]) if not count)
