"""Small loopback servers that stand beside the API server."""
import base64
import contextlib
import json
import select
import socket
import ssl
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from cluster import objects, wait_for
from cluster.api import path


class Quiet(BaseHTTPRequestHandler):
    def log_message(self, *_):
        pass


@contextlib.contextmanager
def serve(handler, tls=None):
    with ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        if tls:
            server.socket = tls.wrap_socket(server.socket, server_side=True)
        threading.Thread(target=server.serve_forever, args=(0.1,), daemon=True).start()
        try:
            yield server.server_port
        finally:
            server.shutdown()


@contextlib.contextmanager
def closed_port():
    """A port that refuses connections, and that nothing else can take meanwhile."""
    with socket.socket() as holder:
        holder.bind(("127.0.0.1", 0))
        yield holder.getsockname()[1]


def denying_webhook(cluster, denying):
    """Denies every request while the threading.Event `denying` is set."""
    class Handler(Quiet):
        def do_POST(self):
            review = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            review["response"] = {"uid": review.pop("request")["uid"],
                                  "allowed": not denying.is_set(), "status": {"message": "not now"}}
            self.send_response(200)
            self.send_header("Content-Type", "application/json")
            self.end_headers()
            self.wfile.write(json.dumps(review).encode())

    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(cluster.cert, cluster.key)
    return serve(Handler, tls)


def guard_evictions(scene, port, pod):
    """Sends the scene's evictions to a webhook, and waits until that stops one of `pod`."""
    scene.create(objects.resource(
        "ValidatingWebhookConfiguration", None, scene.namespace, webhooks=[{
            "name": "guard.example.com", "sideEffects": "None", "admissionReviewVersions": ["v1"],
            "namespaceSelector": {"matchLabels": scene.labels},
            "clientConfig": {"url": f"https://127.0.0.1:{port}/",
                             "caBundle": base64.b64encode(scene.cluster.ca.read_bytes()).decode()},
            "rules": [{"apiGroups": [""], "apiVersions": ["v1"], "operations": ["CREATE"],
                       "resources": ["pods/eviction"]}]}]))
    url = path("Pod", scene.namespace, f"{pod}/eviction?dryRun=All")
    eviction = {"apiVersion": "policy/v1", "kind": "Eviction", "metadata": {"name": pod}}
    wait_for(lambda: b"guard.example.com" in scene.api.raw("POST", url, eviction)[1], "the webhook")


def proxy_to(cluster, asked):
    """An HTTP proxy that notes the target in `asked`, and always connects to the API server."""
    class Handler(Quiet):
        def do_CONNECT(self):
            asked.append(self.path)
            self.send_response(200)
            self.end_headers()
            with socket.create_connection((cluster.address, cluster.port)) as upstream, \
                    contextlib.suppress(ConnectionError):
                peers = {upstream: self.connection, self.connection: upstream}
                while data := (source := select.select(peers, [], [])[0][0]).recv(65536):
                    peers[source].sendall(data)

    return serve(Handler)
