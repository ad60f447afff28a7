"""A node that runs the chart's pods as local processes, so that no container runtime is needed."""
import subprocess
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

from cluster import ApiError
from cluster.api import path
from support import BINARY, Evictd, environment


class ReplicaNode:
    """Each process has its pod's arguments and service account. One that ends is not restarted."""

    def __init__(self, cluster, namespace):
        self.cluster, self.api, self.namespace = cluster, cluster.api, namespace
        self.name = f"{namespace}-node"
        self.env = {}
        self.image_starts = True
        self.binaries = {}  # by image; any other image has the binary under test
        self.started = {}  # by the pod's name
        self._closed = threading.Event()
        self.api.add_node(self.name, {"kubernetes.io/os": "linux", "runs": namespace})
        self._work = ThreadPoolExecutor(1).submit(self._run)

    def running(self):
        return [each for each in list(self.started.values()) if each.process.poll() is None]

    def _run(self):
        while not self._closed.wait(0.2):
            for pod in self.api.items("Pod", self.namespace,
                                      fieldSelector=f"spec.nodeName={self.name}"):
                with suppress(ApiError):  # Helm removes the pod or its account at any time
                    self._sync(pod)

    def _sync(self, pod):
        name = pod["metadata"]["name"]
        replica = self.started.get(name)
        if "deletionTimestamp" in pod["metadata"]:
            if replica and replica.process.poll() is None:
                replica.process.terminate()
                assert replica.wait_exit() == 0
            self.api.delete("Pod", self.namespace, name)
        elif not self.image_starts:
            return
        elif pod["spec"]["restartPolicy"] == "Never":
            if pod["status"]["phase"] == "Pending":
                self._run_to_end(name, pod["spec"])
        elif not replica:
            self.started[name] = self._start(name, pod["spec"])
        elif pod["status"]["phase"] == "Pending" and replica.logs("synced"):
            self.api.set_pod_status(self.namespace, name)

    def _kubeconfig(self, name, spec):
        account = path("ServiceAccount", self.namespace, spec["serviceAccountName"])
        reply = self.api.call("POST", f"{account}/token", {})
        self.cluster.tokens[name] = reply["status"]["token"]
        return self.cluster.write_kubeconfig(name)

    def _run_to_end(self, name, spec):
        ended = subprocess.run([BINARY, *spec["containers"][0]["args"],
                                f"--kubeconfig={self._kubeconfig(name, spec)}"], env=environment())
        self.api.set_pod_status(self.namespace, name, "Failed" if ended.returncode else "Succeeded",
                                ready=False)

    def _start(self, name, spec):
        command, *flags = spec["containers"][0]["args"]
        assert command == "run"
        return Evictd(self.cluster, *flags, "--http-address=127.0.0.1:0", namespace=self.namespace,
                      kubeconfig=self._kubeconfig(name, spec), leader_elect=True,
                      env={"POD_NAME": name, **self.env},
                      binary=self.binaries.get(spec["containers"][0]["image"], BINARY))

    def close(self):
        self._closed.set()
        try:
            self._work.result()
            for name, replica in self.started.items():
                print(name, replica.output()[-5000:], sep="\n")  # pytest shows it on a failure
                replica.stop()
        finally:
            for replica in self.started.values():
                replica.kill()
            self.api.delete("Node", None, self.name)
            self.api.delete("Pod", self.namespace)
