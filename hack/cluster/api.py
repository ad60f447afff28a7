"""A small, thread-safe client of the Kubernetes API."""
import http.client
import json
import ssl
import threading
import time
from pathlib import Path
from typing import Any, Iterator, Optional
from urllib.parse import urlencode

from . import objects
from .objects import Json, Labels

MERGE = "application/merge-patch+json"
STRATEGIC = "application/strategic-merge-patch+json"


class ApiError(Exception):
    def __init__(self, code: int, message: str) -> None:
        super().__init__(f"{code}: {message}")
        self.code = code


def path(kind: str, namespace: Optional[str] = None, name: Optional[str] = None) -> str:
    """The URL path of a collection or an object. `name` may end in a subresource: "web/status"."""
    version = objects.API_VERSIONS.get(kind, "v1")
    plural = f"{kind[:-1]}ies" if kind.endswith("y") else kind + ("es" if kind[-1] == "s" else "s")
    parts = ["/api" if version == "v1" else "/apis", version,
             namespace and f"namespaces/{namespace}", plural.lower(), name]
    return "/".join(part for part in parts if part)


class Api:
    def __init__(self, host: str, port: int, ca: Path, token: str) -> None:
        self._address = (host, port)
        self._tls = ssl.create_default_context(cafile=ca)
        self._headers = {"Authorization": f"Bearer {token}", "User-Agent": "harness"}
        self._local = threading.local()

    def _connect(self) -> http.client.HTTPSConnection:
        return http.client.HTTPSConnection(*self._address, context=self._tls, timeout=120)

    def raw(self, method: str, url: str, body: Any = None,
            content_type: str = "application/json") -> tuple[int, bytes]:
        """Returns status and body. A kept connection that the server closed is replaced once."""
        kept = self._local.__dict__.pop("connection", None)
        connection = kept or self._connect()
        try:
            connection.request(method, url, None if body is None else json.dumps(body).encode(),
                               {**self._headers, "Content-Type": content_type})
            reply = connection.getresponse()
            result = reply.status, reply.read()
        except (OSError, http.client.HTTPException):
            connection.close()
            if kept:
                return self.raw(method, url, body, content_type)
            raise
        self._local.connection = connection
        return result

    def call(self, method: str, url: str, body: Any = None,
             content_type: str = "application/json") -> Json:
        code, text = self.raw(method, url, body, content_type)
        if code >= 300:
            raise ApiError(code, f"{method} {url}: {text[:1000].decode(errors='replace')}")
        return dict(json.loads(text))

    def create(self, item: Json) -> Json:
        return self.call("POST", path(item["kind"], item["metadata"].get("namespace")), item)

    def get(self, kind: str, namespace: Optional[str], name: str) -> Json:
        return self.call("GET", path(kind, namespace, name))

    def items(self, kind: str, namespace: Optional[str] = None, **query: str) -> list[Json]:
        return list(self.call("GET", f"{path(kind, namespace)}?{urlencode(query)}")["items"])

    def patch(self, kind: str, namespace: Optional[str], name: str, change: Any,
              content_type: str = MERGE) -> Json:
        return self.call("PATCH", path(kind, namespace, name), change, content_type)

    def delete(self, kind: str, namespace: Optional[str] = None, name: Optional[str] = None,
               **options: Any) -> None:
        """Deletes an object, or without a name all of them, at once. It need not exist."""
        try:
            self.call("DELETE", path(kind, namespace, name),
                      {"gracePeriodSeconds": 0, "propagationPolicy": "Background", **options})
        except ApiError as error:
            if error.code != 404:
                raise

    def watch(self, kind: str, seconds: int = 60, namespace: Optional[str] = None,
              **options: str) -> Iterator[Json]:
        """Yields an ADDED event for each object, then the changes for that many seconds."""
        connection = self._connect()
        try:
            query = urlencode({"watch": 1, "resourceVersion": 0, "timeoutSeconds": seconds,
                               **options})
            connection.request("GET", f"{path(kind, namespace)}?{query}", headers=self._headers)
            yield from map(json.loads, connection.getresponse())
        finally:
            connection.close()

    def add_namespace(self, name: str, labels: Labels = None) -> None:
        self.create(objects.resource("Namespace", None, name, metadata={"labels": labels}))
        # A controller manager may be first, so a conflict is fine.
        self.raw("POST", path("ServiceAccount", name),
                 objects.resource("ServiceAccount", name, "default"))

    def add_node(self, name: str, labels: Labels = None, allocatable: Labels = None) -> Json:
        """Creates a Ready node, without the not-ready taint that admission gives it."""
        self.create(objects.node(name, labels, allocatable))
        return self.patch("Node", None, name, {"spec": {"taints": None}})

    def set_taints(self, node: str, *taints: Json) -> float:
        """Replaces the node's taints. Returns a time just before they took effect."""
        before = time.time()
        self.patch("Node", None, node, {"spec": {"taints": list(taints) or None}})
        return before

    def set_pod_status(self, namespace: str, name: str, phase: str = "Running",
                       ready: bool = True) -> Json:
        return self.patch("Pod", namespace, f"{name}/status", objects.pod_status(phase, ready),
                          STRATEGIC)

    def add_pod(self, pod: Json, phase: str = "Running", ready: bool = True) -> Json:
        """Creates a pod and sets its status, since a Pending pod bypasses budgets."""
        metadata = self.create(pod)["metadata"]
        return self.set_pod_status(metadata["namespace"], metadata["name"], phase, ready)

    def allow_disruptions(self, namespace: str, budget: str, allowed: int) -> None:
        """Sets a budget's status, in place of the disruption controller."""
        generation = self.get("PodDisruptionBudget", namespace, budget)["metadata"]["generation"]
        self.patch("PodDisruptionBudget", namespace, f"{budget}/status", {"status": {
            "observedGeneration": generation, "disruptionsAllowed": allowed, "desiredHealthy": 1,
            "currentHealthy": 1 + allowed, "expectedPods": 1 + allowed}})
