"""etcd and kube-apiserver, and on request kube-controller-manager and kube-scheduler."""
import functools
import json
import os
import secrets
import subprocess
from pathlib import Path
from typing import Any, Optional, Sequence

from . import audit, objects
from .api import Api, path
from .etcd import Etcd
from .objects import Json
from .pki import Authority
from .processes import Process, Sandbox, stop, wait_for

ADMINS = ("admin", "controller-manager", "scheduler")
WITHOUT_BUILT_IN = "*,-taint-eviction-controller"


@functools.cache
def tools(name: str = "cluster") -> Path:
    """The folder of a set of programs; see tools.sh."""
    script = Path(__file__).parent.parent / "tools.sh"
    return Path(subprocess.check_output([script, name], text=True).strip())


class ControlPlane:
    """Starts in `with`. `flags` go to kube-apiserver, after the usual ones, and so override them.

    `users` get static tokens in `tokens`, with every right. `add_user` makes one with fewer.
    """

    def __init__(self, flags: Sequence[str] = (), *, users: Sequence[str] = (),
                 address: str = "127.0.0.1", port: Optional[int] = None,
                 alt_names: Sequence[str] = (), audit_policy: Json = audit.POLICY) -> None:
        self.bin = tools()
        self.sandbox = Sandbox()
        self.dir = self.sandbox.dir
        self.address, self.port = address, port or self.sandbox.reserve_port()
        self.server = f"https://{address}:{self.port}"
        self.authority = Authority(self.dir)
        self.ca = self.authority.cert
        self.cert, self.key = self.authority.issue(
            "server", "/CN=kube-apiserver", f"IP:{address}", "DNS:kubernetes.default.svc",
            *alt_names)
        self.tokens = {user: secrets.token_hex(16) for user in (*ADMINS, *users)}
        self.api = Api(address, self.port, self.ca, self.tokens["admin"])
        self.audit = audit.AuditLog(self.dir / "audit.log")
        self.kubeconfig = self.write_kubeconfig("admin")
        self.etcd_url = f"http://127.0.0.1:{self.sandbox.reserve_port()}"
        self.store = Etcd(self.etcd_url)
        self._flags = flags
        (self.dir / "audit.json").write_text(json.dumps(audit_policy))
        (self.dir / "tokens.csv").write_text("".join(
            f"{token},{user},{user},system:masters\n" for user, token in self.tokens.items()))

    def __enter__(self) -> "ControlPlane":
        try:
            peer = f"http://127.0.0.1:{self.sandbox.reserve_port()}"
            self.etcd = self.sandbox.spawn([
                self.bin / "etcd", f"--data-dir={self.dir}/etcd",
                f"--listen-client-urls={self.etcd_url}", f"--advertise-client-urls={self.etcd_url}",
                f"--listen-peer-urls={peer}", f"--initial-advertise-peer-urls={peer}",
                f"--initial-cluster=default={peer}", "--quota-backend-bytes=8000000000",
            ], env={**os.environ, "ETCD_UNSUPPORTED_ARCH": "arm64"})
            self.start_api_server()
        except BaseException:
            self.sandbox.close()
            raise
        return self

    def __exit__(self, *_: object) -> None:
        self.sandbox.close()

    def start_api_server(self, *flags: str) -> None:
        """Also brings it back after `stop_api_server`, on the same port and with the same data."""
        signing_key = self.authority.key
        self.api_server = self.sandbox.spawn([
            self.bin / "kube-apiserver", f"--etcd-servers={self.etcd_url}",
            f"--bind-address={self.address}", f"--advertise-address={self.address}",
            f"--secure-port={self.port}", f"--tls-cert-file={self.cert}",
            f"--tls-private-key-file={self.key}", f"--client-ca-file={self.ca}",
            f"--token-auth-file={self.dir}/tokens.csv", "--authorization-mode=RBAC",
            f"--service-account-key-file={self.ca}",
            f"--service-account-signing-key-file={signing_key}",
            "--service-account-issuer=https://kubernetes.default.svc",
            "--service-cluster-ip-range=10.96.0.0/24",
            "--endpoint-reconciler-type=none",  # the default one refuses a loopback address
            f"--audit-policy-file={self.dir}/audit.json", f"--audit-log-path={self.audit.path}",
            "--audit-log-maxsize=100000", *self._flags, *flags])
        wait_for(self._ready, "kube-apiserver to be ready", timeout=120, interval=0.2)

    def stop_api_server(self) -> None:
        stop(self.api_server)

    def _ready(self) -> bool:
        for name, process in (("etcd", self.etcd), ("kube-apiserver", self.api_server)):
            if process.poll() is not None:
                raise RuntimeError(f"{name} ended:\n"
                                   + (self.dir / f"{name}.log").read_text()[-2000:])
        try:
            return all(self.api.raw("GET", url)[0] == 200
                       for url in ("/readyz", path("Namespace", None, "default")))
        except OSError:
            return False

    def _start_component(self, name: str, *flags: str) -> Process:
        return self.sandbox.spawn([
            self.bin / f"kube-{name}", f"--kubeconfig={self.write_kubeconfig(name)}",
            "--leader-elect=false", "--secure-port=0", *flags])

    def start_controller_manager(self, *flags: str, controllers: str = WITHOUT_BUILT_IN) -> Process:
        return self._start_component(
            "controller-manager", f"--controllers={controllers}", f"--root-ca-file={self.ca}",
            f"--service-account-private-key-file={self.authority.key}",
            f"--flex-volume-plugin-dir={self.dir}/flex", *flags)

    def start_scheduler(self, *flags: str) -> Process:
        return self._start_component("scheduler", *flags)

    def add_user(self, name: str, rules: Sequence[Json]) -> str:
        """Makes the service account default/<name>, with these rules. Returns its token."""
        account = objects.resource("ServiceAccount", "default", name)
        self.api.create(account)
        self.api.create(objects.resource("ClusterRole", None, name, rules=list(rules)))
        self.api.create(objects.resource(
            "ClusterRoleBinding", None, name, roleRef={"kind": "ClusterRole", "name": name},
            subjects=[{"kind": "ServiceAccount", **account["metadata"]}]))
        reply = self.api.call("POST", path("ServiceAccount", "default", f"{name}/token"),
                              {"spec": {"expirationSeconds": 86400}})
        self.tokens[name] = reply["status"]["token"]
        return self.tokens[name]

    def config(self, user: Json, cluster: Optional[Json] = None) -> Json:
        """A kubeconfig. `cluster` overrides fields such as "server"; None removes one."""
        fields: dict[str, Any] = {"server": self.server, "certificate-authority": str(self.ca),
                                  **(cluster or {})}
        return {"apiVersion": "v1", "kind": "Config", "current-context": "local",
                "clusters": [{"name": "local", "cluster": objects.present(**fields)}],
                "users": [{"name": "local", "user": user}],
                "contexts": [{"name": "local", "context": {"cluster": "local", "user": "local"}}]}

    def write_kubeconfig(self, user: str, cluster: Optional[Json] = None) -> Path:
        """Writes a new kubeconfig for one of `tokens`."""
        file = self.dir / f"{user}-{secrets.token_hex(3)}.kubeconfig"
        file.touch(0o600)
        file.write_text(json.dumps(self.config({"token": self.tokens[user]}, cluster)))
        return file

    def kubectl(self, *words: str) -> str:
        return subprocess.check_output(
            [str(self.bin / "kubectl"), f"--kubeconfig={self.kubeconfig}",
             f"--cache-dir={self.dir}/kubectl-cache", *words], text=True)
