"""Builders of Kubernetes objects. Extra keyword arguments go into the (pod's) spec."""
import time
from datetime import datetime, timezone
from typing import Any, Optional, Sequence

Json = dict[str, Any]
Labels = Optional[dict[str, str]]

NOT_READY = "node.kubernetes.io/not-ready"
UNREACHABLE = "node.kubernetes.io/unreachable"
OUT_OF_SERVICE = "node.kubernetes.io/out-of-service"

API_VERSIONS = {
    "Deployment": "apps/v1", "ReplicaSet": "apps/v1", "StatefulSet": "apps/v1",
    "DaemonSet": "apps/v1", "Job": "batch/v1", "PodDisruptionBudget": "policy/v1",
    "EndpointSlice": "discovery.k8s.io/v1", "RuntimeClass": "node.k8s.io/v1",
    "VolumeAttachment": "storage.k8s.io/v1", "SubjectAccessReview": "authorization.k8s.io/v1",
    "Lease": "coordination.k8s.io/v1", "PriorityClass": "scheduling.k8s.io/v1",
    "ValidatingWebhookConfiguration": "admissionregistration.k8s.io/v1",
    "MutatingWebhookConfiguration": "admissionregistration.k8s.io/v1",
    "ValidatingAdmissionPolicy": "admissionregistration.k8s.io/v1",
    "ValidatingAdmissionPolicyBinding": "admissionregistration.k8s.io/v1",
    **dict.fromkeys(["Role", "RoleBinding", "ClusterRole", "ClusterRoleBinding"],
                    "rbac.authorization.k8s.io/v1"),
    **dict.fromkeys(["FlowSchema", "PriorityLevelConfiguration"],
                    "flowcontrol.apiserver.k8s.io/v1"),
}


def timestamp(seconds: Optional[float] = None, precision: str = "seconds") -> str:
    moment = datetime.fromtimestamp(time.time() if seconds is None else seconds, timezone.utc)
    return moment.isoformat(timespec=precision).replace("+00:00", "Z")


def epoch(text: str) -> float:
    return datetime.fromisoformat(text).timestamp()


def present(**fields: Any) -> Json:
    return {key: value for key, value in fields.items() if value is not None}


def resource(kind: str, namespace: Optional[str], name: str, /, **fields: Any) -> Json:
    metadata = present(name=name, namespace=namespace, **fields.pop("metadata", {}))
    return {"apiVersion": API_VERSIONS.get(kind, "v1"), "kind": kind, "metadata": metadata,
            **fields}


def taint(key: str, value: Optional[str] = None, effect: str = "NoExecute",
          added: Optional[float] = None) -> Json:
    return present(key=key, value=value, effect=effect,
                   timeAdded=None if added is None else timestamp(added))


def toleration(key: Optional[str] = None, seconds: Optional[int] = None,
               value: Optional[str] = None, effect: Optional[str] = "NoExecute") -> Json:
    """Without a value it is `Exists`; without a key, a wildcard."""
    return present(key=key, operator="Exists" if value is None else "Equal", value=value,
                   effect=effect, tolerationSeconds=seconds)


def owner(kind: str, name: str, uid: Optional[str] = None) -> Json:
    """A controller reference. The garbage collector, if it runs, wants a real owner's UID."""
    return {"apiVersion": API_VERSIONS.get(kind, "example.com/v1"), "kind": kind, "name": name,
            "uid": uid or f"{kind}-{name}", "controller": True}


def node_ready() -> Json:
    now = timestamp()
    return {"type": "Ready", "status": "True", "reason": "KubeletReady",
            "lastHeartbeatTime": now, "lastTransitionTime": now}


def node(name: str, labels: Labels = None, allocatable: Labels = None) -> Json:
    room = {"cpu": "64", "memory": "256Gi", "pods": "250", **(allocatable or {})}
    return resource("Node", None, name,
                    metadata={"labels": {"kubernetes.io/hostname": name, **(labels or {})}},
                    status={"capacity": room, "allocatable": room, "conditions": [node_ready()]})


def pod_spec(**spec: Any) -> Json:
    return {"containers": [{"name": "app", "image": "app"}],
            "automountServiceAccountToken": False, **spec}


def pod(namespace: str, name: str, node_name: Optional[str], tolerations: Sequence[Json] = (), *,
        labels: Labels = None, annotations: Labels = None, owned_by: Optional[Json] = None,
        **spec: Any) -> Json:
    return resource("Pod", namespace, name,
                    metadata={"labels": labels, "annotations": annotations,
                              "ownerReferences": owned_by and [owned_by]},
                    spec=pod_spec(nodeName=node_name, tolerations=list(tolerations), **spec))


def pod_status(phase: str = "Running", ready: bool = True) -> Json:
    """A strategic merge patch."""
    return {"status": {"phase": phase, "conditions": [
        {"type": "Ready", "status": str(ready), "lastTransitionTime": timestamp()}]}}


def workload(kind: str, namespace: str, name: str, replicas: int = 1, **spec: Any) -> Json:
    """A Deployment, ReplicaSet, StatefulSet, DaemonSet or Job whose pods have app=<name>."""
    labels = {"app": name}
    outer: Json = {"selector": {"matchLabels": labels}}
    if kind == "Job":
        outer, spec = {"parallelism": replicas}, {"restartPolicy": "Never", **spec}
    elif kind != "DaemonSet":
        outer["replicas"] = replicas
    outer["template"] = {"metadata": {"labels": labels}, "spec": pod_spec(**spec)}
    return resource(kind, namespace, name, spec=outer)


def budget(namespace: str, name: str, app: Optional[str] = None, **spec: Any) -> Json:
    """A disruption budget for the pods with app=<app, else name>."""
    return resource("PodDisruptionBudget", namespace, name,
                    spec={"selector": {"matchLabels": {"app": app or name}},
                          **(spec or {"minAvailable": 1})})


def rule(verbs: str, resources: str, group: str = "", names: Optional[list[str]] = None) -> Json:
    """An RBAC rule, from words separated by spaces."""
    return present(verbs=verbs.split(), resources=resources.split(), apiGroups=[group],
                   resourceNames=names)


def service(namespace: str, app: str, **spec: Any) -> Json:
    """For the pods with app=<app>. It is headless unless given a type, and so takes no address."""
    return resource("Service", namespace, app, spec={
        "selector": {"app": app}, "ports": [{"port": 80}],
        **({} if "type" in spec else {"clusterIP": "None"}), **spec})
