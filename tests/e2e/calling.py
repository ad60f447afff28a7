"""Replicas of evictd behind its webhook, and other tools that evict."""
import contextlib
import http.client
import json
import ssl
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor

from cluster import objects, wait_for, webhook
from cluster.api import path
from cluster.objects import rule
from support import RULES, unique

WEBHOOK_RULE = rule("list watch patch", "validatingwebhookconfigurations",
                    "admissionregistration.k8s.io")
HELD = "evictd holds this Eviction"


class Webhook:
    """Its replicas stop when the scene ends. They run as `user`, whose role has that name."""

    def __init__(self, scene, *flags, count=2, policy="{}", lease=15):
        self.scene, self.api, self.policy = scene, scene.api, policy
        self.namespace, self.user, self.replicas = unique("ops"), unique("hook"), []
        self.flags = [*flags, "--webhook-address=127.0.0.1:0",
                      f"--leader-elect-lease-duration={lease}s",
                      f"--leader-elect-renew-deadline={lease * 2 / 3:.1f}s",
                      f"--leader-elect-retry-period={lease / 7.5:.1f}s"]
        self.api.add_namespace(self.namespace)
        scene.cluster.add_user(self.user, [*RULES, WEBHOOK_RULE])
        self._endpoints = {}
        self.balancer = scene.enter(contextlib.closing(webhook.Balancer(lambda: [
            address for replica, address in list(self._endpoints.items())
            if replica.process.poll() is None])))
        self.name = scene.create(webhook.configuration(
            scene.cluster, self.namespace, self.balancer.port))["metadata"]["name"]
        for _ in range(count):
            self.add_replica()

    def add_replica(self):
        replica = self.scene.start(
            *self.flags, policy=self.policy, namespace=self.namespace, leader_elect=True,
            wait=False, kubeconfig=self.scene.cluster.write_kubeconfig(self.user),
            env={"POD_NAME": f"evictd-5d8f7-{len(self.replicas):05}"})
        host, port = replica.wait_log("webhook listening")["address"].split(":")
        replica.webhook_address = host, int(port)
        wait_for(lambda: replica.get("/readyz")[0] == 200, "readiness", 60, 0.2)
        self._endpoints[replica] = replica.webhook_address
        self.replicas.append(replica)
        replica.wait_log("webhook active", timeout=60)
        return replica

    def terminate(self, replica):
        """A Service sends no new connection to a pod that is terminating."""
        del self._endpoints[replica]
        replica.stop(hurry=False)

    @property
    def leader(self):
        return wait_for(lambda: [each for each in self.replicas if each.process.poll() is None
                                 and each.metric("leader_election_master_status")], "a leader")[0]

    @property
    def standby(self):
        leader = self.leader
        return next(each for each in self.replicas
                    if each is not leader and each.process.poll() is None)

    def bundle(self):
        return self.api.get(webhook.KIND, None, self.name)["webhooks"][0]["clientConfig"].get(
            "caBundle")

    def set_policy(self, text):
        for replica in self.replicas:
            reloads = replica.metric("evictd_config_reloads_total", result="success")
            replica.write_policy(text)
            replica.wait_metric("evictd_config_reloads_total", reloads + 1, result="success")


def cordon(case, on=True):
    case.api.patch("Node", None, case.node, {"spec": {"unschedulable": on}})


def evict(case, name, query="", namespace=None, **options):
    """Returns the status code and the Status."""
    namespace = namespace or case.namespace
    code, body = case.api.raw("POST", path("Pod", namespace, f"{name}/eviction{query}"), {
        "apiVersion": "policy/v1", "kind": "Eviction", "deleteOptions": options,
        "metadata": {"namespace": namespace, "name": name}})
    return code, json.loads(body)


def is_held(case, name, **options):
    code, status = evict(case, name, **options)
    assert code in (201, 429), status
    return code == 429 and HELD in status["message"]


def evict_like_client_go(case, name):
    for _ in range(10):
        code, status = evict(case, name)
        wait = code == 429 and status.get("details", {}).get("retryAfterSeconds")
        if not wait:
            break
        time.sleep(wait)
    return code


def evict_until_gone(case, names, waits, patience=120):
    """Evicts the pods at once. `waits` gives a caller's sleep after its nth 429, and it gives up at
    any other error. Returns how long it took."""
    def one(name):
        for tries in range(10_000):
            code = evict_like_client_go(case, name)
            if code in (201, 404):
                return
            assert code == 429 and time.monotonic() < began + patience, (name, code)
            time.sleep(waits(tries))

    began = time.monotonic()
    with ThreadPoolExecutor(len(names)) as pool:
        list(pool.map(one, names))
    return time.monotonic() - began


def kubectl_drain(case, *flags):
    """The real one, started in the background."""
    return case.cluster.sandbox.spawn(
        [case.cluster.bin / "kubectl", f"--kubeconfig={case.cluster.kubeconfig}",
         f"--cache-dir={case.cluster.dir}/kubectl-cache", "drain", case.node, *flags],
        case.cluster.dir / f"{case.namespace}-kubectl.log")


def assert_drained(case, process, timeout=100):
    with contextlib.suppress(subprocess.TimeoutExpired):
        process.wait(timeout)
    output = (case.cluster.dir / f"{case.namespace}-kubectl.log").read_text()
    process.kill()
    assert process.returncode == 0, output
    return output


def review_of(namespace, name, **request):
    return json.dumps({"apiVersion": "admission.k8s.io/v1", "kind": "AdmissionReview", "request": {
        "uid": "1", "namespace": namespace, "name": name, "operation": "CREATE",
        "resource": {"resource": "pods"}, "subResource": "eviction",
        "object": objects.resource("Eviction", namespace, name), **request}}).encode()


def connect(replica):
    """As any pod can."""
    connection = http.client.HTTPSConnection(*replica.webhook_address, timeout=30,
                                             context=ssl._create_unverified_context())
    connection.connect()
    return connection


def post(connection, body, route="/"):
    """Returns the status code and, with 200, the review's response."""
    connection.request("POST", route, body)
    reply = connection.getresponse()
    text = reply.read()
    return reply.status, json.loads(text)["response"] if reply.status == 200 else None
