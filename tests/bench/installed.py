"""The chart's objects, with one local process in place of its pods."""
import json
import subprocess
from contextlib import contextmanager

import yaml

from cluster import tools, webhook
from cluster.api import path
from support import Evictd, environment, unique


class Refused(Exception):
    """The chart does not take these values."""


def render(cluster, namespace, values):
    version = cluster.api.call("GET", "/version")["gitVersion"]
    result = subprocess.run(
        [tools("helm") / "helm", "template", "evictd", webhook.CHART, f"--namespace={namespace}",
         f"--kubeconfig={cluster.kubeconfig}", f"--kube-version={version}", "--no-hooks",
         "--set=image.repository=evictd", "--values=-"],
        input=json.dumps(values), capture_output=True, text=True, env=environment())
    if result.returncode:
        raise Refused(" ".join(result.stderr.split()))
    return [item for item in yaml.safe_load_all(result.stdout) if item]


@contextmanager
def installed(cluster, values, *flags):
    """Yields evictd, with the arguments and the service account of its pod.

    Each call has a new namespace, so that no ledger carries over. Values of None install nothing.
    """
    if values is None:
        yield None
        return
    namespace, port = unique("ops"), cluster.sandbox.reserve_port()
    items = render(cluster, namespace, values)
    [deployment] = [item for item in items if item["kind"] == "Deployment"]
    items.remove(deployment)
    hooks = [item["webhooks"][0] for item in items if item["kind"] == webhook.KIND]
    for hook in hooks:
        hook["clientConfig"] = {"url": f"https://127.0.0.1:{port}/"}
        flags = (f"--webhook-address=127.0.0.1:{port}", *flags)
    manifest = cluster.dir / f"{namespace}.json"
    manifest.write_text(json.dumps({"apiVersion": "v1", "kind": "List", "items": items}))
    cluster.api.add_namespace(namespace)
    cluster.kubectl("create", f"--filename={manifest}")

    pod = deployment["spec"]["template"]["spec"]
    account = path("ServiceAccount", namespace, f"{pod['serviceAccountName']}/token")
    reply = cluster.api.call("POST", account, {"spec": {"expirationSeconds": 86400}})
    cluster.tokens[namespace] = reply["status"]["token"]
    evictd = Evictd(cluster, *pod["containers"][0]["args"][1:], "--http-address=127.0.0.1:0",
                    "--logging-format=json", *flags, namespace=namespace, leader_elect=True,
                    kubeconfig=cluster.write_kubeconfig(namespace))
    try:
        evictd.ready()
        if hooks:
            evictd.wait_log("webhook active", timeout=60)
        yield evictd
    finally:
        evictd.stop()
        cluster.kubectl("delete", f"--filename={manifest}", "--wait=false")
        cluster.api.delete("Namespace", None, namespace)
