"""The chart's Eviction webhook, on a cluster that has no Service network."""
import contextlib
import itertools
import socket
import subprocess
import weakref
from pathlib import Path
from threading import Thread
from typing import Callable

import yaml

from .control_plane import ControlPlane, tools
from .objects import Json

CHART = Path(__file__).resolve().parents[2] / "charts/evictd"
KIND = "ValidatingWebhookConfiguration"


def configuration(cluster: ControlPlane, namespace: str, port: int) -> Json:
    """The chart's own, but with a loopback URL in place of the Service."""
    text = subprocess.check_output([
        tools("helm") / "helm", "template", "evictd", CHART, f"--namespace={namespace}",
        f"--kubeconfig={cluster.kubeconfig}", "--kube-version=1.30.0",
        "--set=webhook.enabled=true,image.repository=evictd", "--show-only=templates/webhook.yaml"])
    item: Json = next(item for item in yaml.safe_load_all(text) if item["kind"] == KIND)
    item["webhooks"][0]["clientConfig"] = {"url": f"https://127.0.0.1:{port}/"}
    return item


class Balancer:
    """Stands in for a Service: each connection goes to the next of the endpoints."""

    def __init__(self, endpoints: Callable[[], list[tuple[str, int]]], host: str = "127.0.0.1",
                 port: int = 0) -> None:
        self.endpoints = endpoints
        self._clients: weakref.WeakSet[socket.socket] = weakref.WeakSet()
        self._listener = socket.create_server((host, port), backlog=1024)
        self.port: int = self._listener.getsockname()[1]
        Thread(target=self._accept, daemon=True).start()

    def _accept(self) -> None:
        with contextlib.suppress(OSError):
            for turn in itertools.count():
                Thread(target=self._serve, args=[self._listener.accept()[0], turn],
                       daemon=True).start()

    def _serve(self, client: socket.socket, turn: int) -> None:
        self._clients.add(client)
        with client, contextlib.suppress(OSError, ZeroDivisionError):
            endpoints = self.endpoints()
            with socket.create_connection(endpoints[turn % len(endpoints)]) as server:
                back = Thread(target=_copy, args=[server, client], daemon=True)
                back.start()
                _copy(client, server)
                back.join()

    def cut(self) -> None:
        """Ends the open connections, so that the next request needs a handshake."""
        for client in list(self._clients):
            with contextlib.suppress(OSError):
                client.shutdown(socket.SHUT_RDWR)

    def close(self) -> None:
        self._listener.shutdown(socket.SHUT_RDWR)
        self._listener.close()


def _copy(source: socket.socket, target: socket.socket) -> None:
    with contextlib.suppress(OSError):
        target.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        while data := source.recv(65536):
            target.sendall(data)
    with contextlib.suppress(OSError):
        target.shutdown(socket.SHUT_RDWR)
