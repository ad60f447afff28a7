"""Verdicts on replacing first: who serves, who is detached, and how a Deployment ends."""
import base64
import contextlib
import json
from itertools import chain

from cluster import objects
from cluster.api import MERGE, path
from draining import eventually, is_leaving, is_ready, pods, watching

DETACHED, RECORD = "pod-template-hash.evictd/detached", "evictd/detached"


def controller_of(pod):
    return next((owner["kind"] for owner in pod["metadata"].get("ownerReferences", [])
                 if owner.get("controller")), None)


def detached(items):
    """The names of the pods that are out of their ReplicaSet, and not yet evicted."""
    return [pod["metadata"]["name"] for pod in items
            if controller_of(pod) == "Deployment" and not is_leaving(pod)]


def wait_detached(case, count=1):
    return eventually(lambda: len(found := detached(pods(case))) >= count and found,
                      f"{count} detached pods")


def patches(case):
    return [request for resource in ("pods", "pods/status") for request in case.audit.requests(
        0, case.namespace, agent="evictd", verb="patch", resource=resource)]


def admit_patches(case, kind, port, **fields):
    """Sends the case's updates of a pod to a webhook."""
    case.create(objects.resource(kind, None, case.namespace, webhooks=[{
        "name": "pods.example.com", "sideEffects": "None", "admissionReviewVersions": ["v1"],
        "namespaceSelector": {"matchLabels": case.labels},
        "clientConfig": {"url": f"https://127.0.0.1:{port}/",
                         "caBundle": base64.b64encode(case.cluster.ca.read_bytes()).decode()},
        "rules": [{"apiGroups": [""], "apiVersions": ["v1"], "operations": ["UPDATE"],
                   "resources": ["pods"]}], **fields}]))


def try_labels(case, pod, labels):
    """The reply to a dry run of this change of labels."""
    url = path("Pod", case.namespace, f"{pod}?dryRun=All")
    return json.loads(case.api.raw("PATCH", url, {"metadata": {"labels": labels}}, MERGE)[1])


def detach_as_first_release(case, name):
    """Sends the patch of release 0.1, and waits for the ReplicaSet to let the pod go."""
    metadata = case.api.get("Pod", case.namespace, name)["metadata"]
    [owner], template = metadata["ownerReferences"], metadata["labels"]["pod-template-hash"]
    record = {"uid": metadata["uid"], "deployment": owner["name"].removesuffix(f"-{template}"),
              "replicaSetUid": owner["uid"], "since": objects.timestamp(precision="milliseconds"),
              "readyWanted": 1}
    case.api.patch("Pod", case.namespace, f"{name}/status", {"metadata": {
        "labels": {"pod-template-hash": None, RECORD: template},
        "annotations": {RECORD: json.dumps(record, separators=(",", ":"))}}})
    eventually(lambda: not controller_of(case.api.get("Pod", case.namespace, name)), "the release")


def ready_endpoints(slices, app):
    return sum(endpoint["conditions"]["ready"] for endpoint in chain.from_iterable(
        each["endpoints"] or [] for each in slices
        if each["metadata"]["labels"]["kubernetes.io/service-name"] == app))


@contextlib.contextmanager
def serving(case, **replicas):
    """Gives each app a Service. Yields a function for the fewest ready endpoints that an app had.

    Call it after the block.
    """
    for app in replicas:
        case.create(objects.service(case.namespace, app))

    def all_ready():
        slices = case.api.items("EndpointSlice", case.namespace)
        return all(ready_endpoints(slices, app) == count for app, count in replicas.items())

    eventually(all_ready, "the endpoints")
    with watching(case, "EndpointSlice") as history:
        yield lambda app: min(ready_endpoints(slices.values(), app) for _, slices in history)


def assert_settles(case, app, replicas, nodes, stuck=None):
    """The Deployment ends with just its own Ready pods, on these nodes. Returns their names.

    A pod can stay Terminating only on the node `stuck`.
    """
    def faults(pod):
        metadata = pod["metadata"]
        return [fault for fault, found in {
            "has the record": {DETACHED, RECORD} & {*metadata["labels"],
                                                    *metadata.get("annotations", {})},
            "has a wrong owner": controller_of(pod) not in ("ReplicaSet", "StatefulSet"),
            "is on a wrong node": pod["spec"].get("nodeName") not in nodes,
            "is leaving": is_leaving(pod), "is not Ready": not is_ready(pod)}.items() if found]

    def settled():
        seen.clear()
        seen.update({pod["metadata"]["name"]: faults(pod) for pod in pods(case, f"app={app}")
                     if not (is_leaving(pod) and pod["spec"].get("nodeName", "") == stuck)})
        return len(seen) == replicas and not any(seen.values())

    seen = {}
    with contextlib.suppress(TimeoutError):
        eventually(settled, app)
    assert list(seen.values()) == [[]] * replicas, seen
    return list(seen)
