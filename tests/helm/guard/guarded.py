"""A release of the chart with its guard, and verdicts on the built-in controller."""
import json

from chart import CHART
from cluster import objects, wait_for
from replicas import ReplicaNode
from scene import Scene
from support import run, unique

KUBELET = "system:node:simulated"
BUILT_IN = "system:serviceaccount:kube-system:node-controller"
TAINT = objects.taint("maintenance")


class GuardScene(Scene):
    def deletes_by_built_in(self, name=None):
        return [request for request in self.audit.removals(self.namespace, name, agent=None)
                if request.user == BUILT_IN]

    def deletes_past_the_guard(self):
        """The guard passes a pod that an Eviction has marked, which is leaving anyway."""
        return [delete for delete in self.deletes_by_built_in()
                if not any(own.time < delete.time for own in self.removals(delete.name))]

    def exists(self, name):
        return bool(self.api.items("Pod", self.namespace, fieldSelector=f"metadata.name={name}"))

    def assert_restrained(self, name):
        """The built-in controller tries to remove the pod until it gives up, and is refused."""
        def tries():
            return self.audit.requests(0, self.namespace, user=BUILT_IN, name=name, verb="patch")

        wait_for(lambda: len(tries()) >= 5 or any(request.ok for request in tries()),
                 f"the built-in controller to try {name}")
        assert {request.code for request in tries()} == {422}
        assert not self.deletes_by_built_in(name)

    def assert_built_in_deletes(self, name):
        return wait_for(lambda: self.deletes_by_built_in(name), f"the deletion of {name}")[0]

    def taint_new_pod(self):
        """A pod that evictd skips, on a node of its own. Returns its name."""
        name, node = unique("pod"), self.add_node()
        self.pod(name, node=node, labels={"rule": "skip"})
        self.taint(TAINT, node=node)
        return name

    def evictd_command(self, *words, **options):
        return run(*words, f"--kubeconfig={self.cluster.kubeconfig}", **options)

    def guard_in_plan(self):
        return json.loads(self.evictd_command("plan", "-ojson").stdout)["guard"]


class GuardedRelease:
    POLICY = {"rules": [
        {"name": "skip", "match": {"podLabels": {"rule": "skip"}}, "action": "skip"},
        {"name": "grace", "match": {"podLabels": {"rule": "grace"}}, "gracePeriod": "5s"},
        {"name": "hold", "match": {"podLabels": {"rule": "hold"}}, "maxHold": "1h"}]}

    def __init__(self, cluster, helm):
        self.cluster, self.api, self._helm = cluster, cluster.api, helm
        self.namespace = unique("ops")
        self.cluster_name = f"evictd-{self.namespace}"
        self.account = f"system:serviceaccount:{self.namespace}:evictd"
        self.api.add_namespace(self.namespace)
        self.node = ReplicaNode(cluster, self.namespace)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        try:
            self.helm("uninstall", "evictd", "--ignore-not-found", "--no-hooks")
        finally:
            self.node.close()

    def helm(self, *words, **options):
        return self._helm.run(*words, f"--namespace={self.namespace}",
                              kubeconfig=self.cluster.kubeconfig, **options)

    def kubectl(self, *words):
        return self.cluster.kubectl(f"--namespace={self.namespace}", *words)

    def install(self, guard=True):
        self.helm("install", "evictd", CHART, values={
            "image": {"repository": "evictd"}, "nodeSelector": {"runs": self.namespace},
            "guard": {"enabled": guard}, "policy": self.POLICY})
        self.wait_rollout()
        if guard:
            self.wait_guard(1)

    def upgrade(self, setting):
        self.helm("upgrade", "evictd", CHART, "--reuse-values", f"--set={setting}")

    def uninstall(self):
        self.helm("uninstall", "evictd")
        wait_for(lambda: not self.node.running(), "the replicas to end", 60)

    def leftovers(self):
        kinds = "validatingadmissionpolicies,validatingadmissionpolicybindings,clusterroles," \
            "clusterrolebindings,roles,rolebindings,serviceaccounts,leases,configmaps,jobs"
        return [name for name in self.kubectl("get", kinds, "--output=name").split()
                if "evictd" in name]

    def wait_rollout(self):
        self.kubectl("rollout", "status", "deployment/evictd", "--timeout=90s")
        wait_for(lambda: len(self.node.running()) == 2, "the old replicas to end")
        return self.leader()

    def leader(self):
        return wait_for(lambda: [replica for replica in self.node.running()
                                 if replica.logs("leading")], "a leader", 60)[0]

    def wait_guard(self, value, timeout=30):
        """Every replica reports this value."""
        replicas = self.node.running()
        assert replicas
        wait_for(lambda: all(each.metric("evictd_guard_active") == value for each in replicas),
                 f"evictd_guard_active to be {value}", timeout, 0.3)

    def expiry(self):
        """None without one."""
        parameter = self.api.get("ServiceAccount", self.namespace, "evictd-guard")
        text = parameter["metadata"]["annotations"].get("evictd/guard-until")
        return text and objects.epoch(text)
