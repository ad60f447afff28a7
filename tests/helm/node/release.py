"""One release of the chart on the real node, with pods for it to evict."""
import json

import node
from chart import CHART
from cluster import objects, wait_for
from support import ROOT, unique

IMAGES = ROOT / "build/images"
CONTROL_PLANE = objects.taint("node-role.kubernetes.io/control-plane", effect="NoSchedule")
TAINT = objects.taint("maintenance")
SELECTOR = "app.kubernetes.io/name=evictd"


class Release:
    def __init__(self, cluster, helm):
        self.cluster, self.api, self._helm = cluster, cluster.api, helm
        self.namespace, self.apps = unique("ops"), unique("apps")
        self.account = f"system:serviceaccount:{self.namespace}:evictd"
        self.api.add_namespace(self.namespace, {"pod-security.kubernetes.io/enforce": "restricted"})
        self.api.add_namespace(self.apps)
        self.api.set_taints(node.NAME, CONTROL_PLANE)

    def helm(self, *words, **options):
        return self._helm.run(*words, f"--namespace={self.namespace}",
                              kubeconfig=self.cluster.kubeconfig, **options)

    def kubectl(self, *words):
        return self.cluster.kubectl(f"--namespace={self.namespace}", *words)

    def install(self, *settings, wait=True, **values):
        """Returns the notes."""
        result = self.helm(
            "install", "evictd", CHART, "--set=image.repository=localhost/evictd,image.tag=test",
            *(f"--set={setting}" for setting in settings),
            *(["--wait", "--timeout=2m"] if wait else []), values=values)
        if wait:
            self.leader()
        return result.stdout

    def upgrade(self, setting):
        self.helm("upgrade", "evictd", CHART, "--reuse-values", f"--set={setting}")

    def pods(self):
        return self.api.items("Pod", self.namespace, labelSelector=SELECTOR)

    def processes(self):
        """Changes if a pod is replaced or its container restarts."""
        return {pod["status"]["containerStatuses"][0]["containerID"] for pod in self.pods()}

    def logs(self, msg, replica=None, **fields):
        """Lines of `kubectl logs`, which must all be JSON."""
        text = self.kubectl("logs", "--tail=-1", replica or f"--selector={SELECTOR}")
        wanted = {"msg": msg, **fields}.items()
        return [line for line in map(json.loads, text.splitlines()) if wanted <= line.items()]

    def wait_log(self, msg, **fields):
        return wait_for(lambda: self.logs(msg, **fields), f"{msg} {fields}", 60, 0.5)[0]

    def leader(self):
        def leaders():
            return [pod["metadata"]["name"] for pod in self.pods()
                    if pod["status"]["phase"] == "Running"
                    and self.logs("leading", replica=pod["metadata"]["name"])]
        return wait_for(leaders, "a leader", 60, 0.5)[0]

    def add_victim(self, name, seconds=None, **fields):
        """A pod on a node of its own, and of the same name. No kubelet finishes such a pod."""
        self.api.add_node(name)
        tolerations = [] if seconds is None else [objects.toleration(TAINT["key"], seconds)]
        self.api.add_pod(objects.pod(self.apps, name, name, tolerations, **fields))
        return f"{self.apps}/{name}"

    def add_lone_replica(self, name):
        """A Deployment whose pod is on a node like a victim's, and whose next runs on the real one.

        Returns the first pod's name.
        """
        def on(*names):
            return {"matchExpressions": [
                {"key": "kubernetes.io/hostname", "operator": "In", "values": names}]}

        self.api.add_node(name)
        self.api.create(objects.workload(
            "Deployment", self.apps, name, terminationGracePeriodSeconds=1,
            containers=[{"name": "app", "image": node.SLEEPER}],
            tolerations=[objects.toleration(CONTROL_PLANE["key"], effect="NoSchedule")],
            affinity={"nodeAffinity": {
                "requiredDuringSchedulingIgnoredDuringExecution": {
                    "nodeSelectorTerms": [on(name, node.NAME)]},
                "preferredDuringSchedulingIgnoredDuringExecution": [
                    {"weight": 100, "preference": on(name)}]}}))
        [pod] = wait_for(lambda: self.api.items("Pod", self.apps,
                                                fieldSelector=f"spec.nodeName={name}"), "its pod")
        self.api.set_pod_status(self.apps, pod["metadata"]["name"])
        return pod["metadata"]["name"]

    def wait_removal(self, name, timeout=60):
        """The request that removed a pod, which evictd's own service account must have sent."""
        removal = wait_for(lambda: self.cluster.audit.removals(self.apps, name),
                           f"the removal of {name}", timeout)[0]
        assert removal.user == self.account
        return removal

    def uninstall(self):
        """Fails if anything of the release stays."""
        self.helm("uninstall", "evictd")
        self.wait_until_empty()
        kinds = "clusterroles,clusterrolebindings,flowschemas"
        assert "evictd" not in self.kubectl("get", kinds, "--output=name")

    def wait_until_empty(self):
        kinds = set(self.kubectl("api-resources", "--namespaced", "--verbs=list", "-oname").split())
        kinds = ",".join(kinds - {"events", "events.events.k8s.io"})
        wait_for(lambda: not self.pods(), "the pods to end", 60, 0.5)
        wait_for(lambda: set(self.kubectl("get", kinds, "--output=name").split())
                 == {"configmap/kube-root-ca.crt", "serviceaccount/default"},
                 "the namespace to empty", 30, 1)

    def close(self):
        print(self.kubectl("get", "pods,events"))  # pytest shows these if the test failed
        for name in ("containerd", "kubelet"):
            print((self.cluster.dir / f"{name}.log").read_text(errors="replace")[-4000:])
        for pod in self.pods():
            if pod["status"]["phase"] == "Running":
                print(self.api.raw("GET", f"/api/v1/namespaces/{self.namespace}/pods/"
                                          f"{pod['metadata']['name']}/log")[1].decode()[-4000:])
        self.helm("uninstall", "evictd", "--ignore-not-found", "--no-hooks")
        self.api.delete("Deployment", self.apps)
        for namespace in (self.namespace, self.apps):
            self.api.delete("Pod", namespace)
        self.kubectl("delete", "nodes", f"--field-selector=metadata.name!={node.NAME}")
