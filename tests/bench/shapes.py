"""Nodes and pods with the fields, and so the size, that they have in a production cluster."""
import hashlib
import time

from cluster import objects

NAMESPACE = "shop"
REGISTRY = "registry.example.com/platform"
IMAGES = 50  # the most that a kubelet reports by default


def digest(text):
    return hashlib.sha256(text.encode()).hexdigest()


def condition(kind, status="True", **fields):
    return {"type": kind, "status": status,
            "lastTransitionTime": objects.timestamp(time.time() - 3600), **fields}


def node(name):
    item = objects.node(name, {
        "kubernetes.io/arch": "amd64", "kubernetes.io/os": "linux",
        "node.kubernetes.io/instance-type": "standard-64", "example.com/pool": "general",
        "topology.kubernetes.io/region": "north", "topology.kubernetes.io/zone": "north-a"})
    item["metadata"]["annotations"] = {
        "node.alpha.kubernetes.io/ttl": "0",
        "volumes.kubernetes.io/controller-managed-attach-detach": "true"}
    item["spec"] = {"providerID": f"example://north-a/{name}"}
    item["status"]["conditions"] += [
        condition(f"{what}Pressure", "False", reason=f"KubeletHasNo{what}Pressure",
                  message=f"kubelet has no {what} pressure", lastHeartbeatTime=objects.timestamp())
        for what in ("Memory", "Disk", "PID")]
    item["status"].update(
        addresses=[{"type": "InternalIP", "address": "192.0.2.1"},
                   {"type": "Hostname", "address": name}],
        nodeInfo={"machineID": digest(name)[:32], "bootID": digest(name)[32:],
                  "kernelVersion": "6.1.0", "osImage": "Debian GNU/Linux 12 (bookworm)",
                  "containerRuntimeVersion": "containerd://1.7.24", "kubeletVersion": "v1.34.3",
                  "operatingSystem": "linux", "architecture": "amd64"},
        images=[{"names": [f"{REGISTRY}/service-{i}@sha256:{digest(str(i))}",
                           f"{REGISTRY}/service-{i}:v1.{i}.0"], "sizeBytes": 90_000_000 + i}
                for i in range(IMAGES)])
    return item


def lease(its_node):
    """The Lease that a kubelet renews."""
    name, uid = its_node["metadata"]["name"], its_node["metadata"]["uid"]
    return objects.resource(
        "Lease", "kube-node-lease", name,
        metadata={"ownerReferences": [
            {"apiVersion": "v1", "kind": "Node", "name": name, "uid": uid}]},
        spec={"holderIdentity": name, "leaseDurationSeconds": 40,
              "renewTime": objects.timestamp(precision="microseconds")})


def pod(name, node_name, app, tolerations=(), namespace=NAMESPACE, tier="web"):
    """A pod of the Deployment `app`."""
    probe = {"httpGet": {"path": "/healthz", "port": 8080}}
    return objects.pod(
        namespace, name, node_name, tolerations,
        labels={"app": app, "tier": tier, "pod-template-hash": "7d9c6b5f48"},
        annotations={"prometheus.io/scrape": "true", "prometheus.io/port": "8080",
                     "prometheus.io/path": "/metrics"},
        owned_by=objects.owner("ReplicaSet", f"{app}-7d9c6b5f48"),
        automountServiceAccountToken=True,
        containers=[{
            "name": "app", "image": f"{REGISTRY}/service:v1.2.3", "readinessProbe": probe,
            "livenessProbe": probe, "ports": [{"name": "http", "containerPort": 8080}],
            "env": [{"name": "LOG_LEVEL", "value": "info"}, {"name": "REGION", "value": "north"}],
            "resources": {"requests": {"cpu": "100m", "memory": "128Mi"}}}])


def running(name):
    """The status patch that a kubelet sends once the pod runs."""
    return {"status": {
        "phase": "Running", "hostIP": "192.0.2.1", "podIP": "198.51.100.1",
        "conditions": [condition(kind) for kind in
                       ("Initialized", "Ready", "ContainersReady", "PodScheduled")],
        "containerStatuses": [{
            "name": "app", "ready": True, "restartCount": 0,
            "image": f"{REGISTRY}/service:v1.2.3", "containerID": f"containerd://{digest(name)}",
            "state": {"running": {"startedAt": objects.timestamp()}}}]}}


def unschedulable():
    """The status patch that the scheduler sends for a pod that fits nowhere."""
    return {"status": {"conditions": [condition(
        "PodScheduled", "False", reason="Unschedulable",
        message="0/5000 nodes are available: 1700 node(s) had untolerated taint "
                "{node.kubernetes.io/unreachable: }, 3300 Insufficient cpu. preemption: 0/5000 "
                "nodes are available: 1700 Preemption is not helpful for scheduling, 3300 No "
                "preemption victims found for incoming pod.")]}}
