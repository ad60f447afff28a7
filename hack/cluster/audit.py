"""The API server's audit log: a witness that does not depend on evictd."""
import json
import threading
from dataclasses import dataclass
from pathlib import Path
from typing import Optional

from .objects import Json, epoch

POLICY = {
    "apiVersion": "audit.k8s.io/v1", "kind": "Policy", "omitStages": ["RequestReceived"],
    "rules": [
        {"level": "None", "users": ["system:apiserver"]},
        {"level": "Metadata", "users": ["admin"]},
        {"level": "Request", "verbs": ["create", "patch"],
         "resources": [{"resources": ["pods/eviction", "pods/status"]}]},
        {"level": "Request", "verbs": ["delete"], "resources": [{"resources": ["pods"]}]},
        {"level": "Metadata"},
    ],
}


@dataclass(frozen=True)
class Request:
    time: float  # when the server received it, as time.time() counts
    finished: float
    stage: str  # a watch is logged twice: ResponseStarted and ResponseComplete
    user: str
    agent: str  # the User-Agent up to its first slash: evictd, kube-controller-manager, harness
    verb: str
    resource: str  # with the subresource: pods/eviction
    namespace: str
    name: str
    uri: str
    code: int
    body: Optional[Json]  # of evictions, pod deletes and pod status patches, but not the admin's
    impersonated: Optional[Json]  # username, and perhaps groups, uid and extra

    @property
    def is_removal(self) -> bool:
        return "dryRun=All" not in self.uri and (self.verb, self.resource) in (
            ("create", "pods/eviction"), ("delete", "pods"))

    @property
    def ok(self) -> bool:
        return 200 <= self.code < 300


def _parse(line: bytes) -> Request:
    entry = json.loads(line)
    target = entry.get("objectRef", {})
    return Request(
        epoch(entry["requestReceivedTimestamp"]), epoch(entry["stageTimestamp"]), entry["stage"],
        entry["user"].get("username", ""), entry.get("userAgent", "").split("/")[0], entry["verb"],
        "/".join(target[key] for key in ("resource", "subresource") if key in target),
        target.get("namespace", ""), target.get("name", ""), entry["requestURI"],
        entry.get("responseStatus", {}).get("code", 0), entry.get("requestObject"),
        entry.get("impersonatedUser"))


class AuditLog:
    def __init__(self, path: Path) -> None:
        self.path = path
        self._offset = 0
        self._lock = threading.Lock()
        self._by_namespace: dict[Optional[str], list[Request]] = {None: []}

    def _read(self) -> None:
        with self._lock, open(self.path, "rb") as log:
            log.seek(self._offset)
            for line in log:
                if not line.endswith(b"\n"):
                    break
                self._offset += len(line)
                request = _parse(line)
                self._by_namespace[None].append(request)
                self._by_namespace.setdefault(request.namespace, []).append(request)

    def requests(self, since: float = 0, namespace: Optional[str] = None,
                 **fields: object) -> list[Request]:
        """The requests with these fields (None matches all), in the order of their arrival."""
        self._read()
        wanted = [(key, value) for key, value in fields.items() if value is not None]
        return sorted((request for request in self._by_namespace.get(namespace, [])
                       if request.time >= since
                       and all(getattr(request, key) == value for key, value in wanted)),
                      key=lambda request: request.time)

    def attempts(self, namespace: Optional[str] = None, name: Optional[str] = None,
                 agent: Optional[str] = "evictd", since: float = 0) -> list[Request]:
        """Evictions and deletes of pods, whatever the reply."""
        return self.requests(since, namespace, name=name, agent=agent, is_removal=True)

    def removals(self, namespace: Optional[str] = None, name: Optional[str] = None,
                 agent: Optional[str] = "evictd", since: float = 0) -> list[Request]:
        """The attempts that succeeded."""
        return [request for request in self.attempts(namespace, name, agent, since) if request.ok]
