"""What users feel when the built-in, kubectl drain, a rollout or evictd empties nodes."""
import argparse
import os
import re
import statistics
import time
from collections import Counter, defaultdict
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from threading import Thread

import failure
import meter
import report
from cluster import ControlPlane, FakeKubelet, objects, wait_for
from cluster.kubelet import STARTS_IN
from contenders import NO_RATE_LIMIT, BuiltIn, Ours, with_webhook
from fleet import each
from report import duration, say

NAMESPACE = "shop"
OVER_ROLLOUT, REQUESTS_A_POD = 0.9, 3.5  # the targets for a zone
OVER_START_UP = 6  # seconds, for kubectl drain with the webhook
# Longer than any retry or start-up, so whatever is left by then stays.
STUCK_AFTER = 30
# It reads every pod under its rate limit before it changes the first.
BUILT_IN_STUCK_AFTER = 120
NO_AUDIT = {"apiVersion": "audit.k8s.io/v1", "kind": "Policy", "rules": [{"level": "None"}]}


@dataclass(frozen=True)
class App:
    name: str
    replicas: int
    budget: dict = None


@dataclass(frozen=True)
class Case:
    title: str
    nodes: int
    apps: list

    @property
    def pods(self):
        return sum(app.replicas for app in self.apps)


def apps_of(count, replicas, budget):
    """Every second one has the budget."""
    return [App(f"of-{replicas}-{n}", replicas, budget if n % 2 else None) for n in range(count)]


CASES = {
    "node": Case("One node, 6 pods", 1, apps_of(6, 1, {"minAvailable": 1})),
    "zone": Case("20 nodes, 1,000 pods", 20, [*apps_of(100, 1, {"minAvailable": 1}),
                                              *apps_of(100, 3, {"maxUnavailable": 1}),
                                              *apps_of(30, 20, {"maxUnavailable": "25%"})]),
}


class Witness:
    """Follows the pods by a watch. A pod serves while it is Ready and not terminating."""

    def __init__(self, api, case, old_nodes):
        self.wanted = {app.name: app.replicas for app in case.apps}
        self.old_nodes = set(old_nodes)
        self.pods, self.serving, self.moved = {}, Counter(), Counter()
        self.left, self.down_since, self.downtime = 0, {}, 0
        self.began = self.empty_at = self.recovered_at = self.cpu_before = self.cpu = None
        self.changed_at, self.closed = time.time(), False
        Thread(target=self._watch, args=[api], daemon=True).start()

    def _watch(self, api):
        version = "0"
        while not self.closed:  # the server ends a watch that falls behind
            for event in api.watch("Pod", 60, NAMESPACE, resourceVersion=version):
                version = event["object"]["metadata"]["resourceVersion"]
                self._note(event["object"], event["type"] != "DELETED", time.time())

    def _count(self, app, old, serves, sign):
        self.left += sign * old
        self.serving[app] += sign * serves
        self.moved[app] += sign * (serves and not old)

    def _note(self, pod, exists, now):
        metadata = pod["metadata"]
        app, uid = metadata["labels"]["app"], metadata["uid"]
        if uid in self.pods:
            self._count(app, *self.pods.pop(uid), -1)
        if exists:
            self.pods[uid] = (
                pod["spec"].get("nodeName") in self.old_nodes,
                "deletionTimestamp" not in metadata and any(
                    (one["type"], one["status"]) == ("Ready", "True")
                    for one in pod["status"].get("conditions", [])))
            self._count(app, *self.pods[uid], +1)
        self.changed_at = now
        if not self.began:
            return
        if self.serving[app]:
            self.downtime += now - self.down_since.pop(app, now)
        else:
            self.down_since.setdefault(app, now)
        if not self.left and not self.empty_at:
            self.empty_at, self.cpu = now, meter.machine_cpu() - self.cpu_before
        if self.moved[app] >= self.wanted[app] and self._all(self.moved):
            self.recovered_at = self.recovered_at or now

    def _all(self, counts):
        return all(counts[app] >= replicas for app, replicas in self.wanted.items())

    def all_serve(self):
        return self._all(self.serving)

    @property
    def took(self):
        return self.empty_at - self.began

    def has_ended(self, stuck_after):
        return (self.empty_at and self.recovered_at
                or time.time() - max(self.changed_at, self.began) > stuck_after)


class Kubelets(FakeKubelet):
    """Each node does its own work. With one thread for all, a pod would be noticed, and so be
    started, only after the deletions that other nodes have to confirm."""

    def __init__(self, api):
        self._workers = defaultdict(lambda: ThreadPoolExecutor(1))
        super().__init__(api, heartbeat=3600)

    def _run_pod(self, pod):
        self._workers[pod["spec"]["nodeName"]].submit(super()._run_pod, pod)


class Bystander:
    """Another client, which reads a ConfigMap and writes it ten times a second."""

    def __init__(self, api):
        self.times, self.closed = [], False
        api.create({"apiVersion": "v1", "kind": "ConfigMap",
                    "metadata": {"namespace": NAMESPACE, "name": "bystander"}})
        Thread(target=self._ask, args=[api], daemon=True).start()

    def _ask(self, api):
        while not self.closed:
            began = time.time()
            api.get("ConfigMap", NAMESPACE, "bystander")
            api.patch("ConfigMap", NAMESPACE, "bystander", {"data": {"at": str(began)}})
            self.times.append(time.time() - began)
            time.sleep(0.1)


def set_taint(cluster, nodes, taint):
    each(lambda node: cluster.api.patch(
        "Node", None, node, {"spec": {"unschedulable": True, "taints": [taint]}}), nodes)


def by_built_in(cluster, nodes):
    api, process = cluster.api, BuiltIn(cluster).process
    # It tells nobody when it has synced, so it must delete a pod first.
    api.add_node("canary")
    api.add_namespace("canary")
    api.add_pod(objects.pod("canary", "canary", "canary"))
    api.set_taints("canary", objects.taint("maintenance"))
    wait_for(lambda: "deletionTimestamp" in api.get("Pod", "canary", "canary")["metadata"],
             "the built-in to be at work", 120, 0.5)
    yield process
    set_taint(cluster, nodes, objects.taint("maintenance"))


def by_kubectl(cluster, nodes):
    """One kubectl for each node. With -l it would take them one by one."""
    yield cluster.api_server
    cluster.kubectl("cordon", *nodes)
    for node in nodes:
        cluster.sandbox.spawn([cluster.bin / "kubectl", f"--kubeconfig={cluster.kubeconfig}",
                               f"--cache-dir={cluster.dir}/kubectl-cache", "drain", node])


def by_kubectl_with_webhook(cluster, nodes):
    with_webhook(cluster)
    yield from by_kubectl(cluster, nodes)


def by_rollout(cluster, nodes):
    """The patch of `kubectl rollout restart`, without kubectl's own rate limit."""
    api = cluster.api
    names = [item["metadata"]["name"] for item in api.items("Deployment", NAMESPACE)]
    each(lambda name: api.patch("Deployment", NAMESPACE, name, {"spec": {"strategy": {
        "rollingUpdate": {"maxUnavailable": 0}}}}), names)
    yield cluster.api_server
    each(lambda node: api.patch("Node", None, node, {"spec": {"unschedulable": True}}), nodes)
    each(lambda name: api.patch("Deployment", NAMESPACE, name, {"spec": {"template": {"metadata": {
        "annotations": {"kubectl.kubernetes.io/restartedAt": objects.timestamp()}}}}}), names)


def by_evictd(cluster, nodes):
    def requests():
        return evictd.metric("rest_client_requests_total")

    evictd = Ours(cluster, *["-v"] * bool(os.environ.get("VERBOSE"))).ready()
    yield evictd.process
    before = requests()
    set_taint(cluster, nodes, objects.taint("evictd/drain", effect="NoSchedule"))
    yield
    time.sleep(10)  # for the Events
    say_requests(evictd)
    yield requests() - before


def say_requests(evictd):
    kinds = Counter(
        f"{line['method']} "
        + re.sub(r"namespaces/\w+/|/(old|of)-[^/]*|(?<=Selector)=.*", "", line["path"])
        for line in evictd.logs("request"))
    for kind, count in kinds.most_common(10):
        say(f"  {count} {kind}")


# Each gets ready, yields its process, and then begins. evictd's at last yields its requests.
CONTENDERS = {"built-in": by_built_in, "kubectl": by_kubectl, "webhook": by_kubectl_with_webhook,
              "rollout": by_rollout, "evictd": by_evictd}


def deploy(api, app, start_up):
    item = objects.workload("Deployment", NAMESPACE, app.name, app.replicas)
    item["spec"]["template"]["metadata"]["annotations"] = {STARTS_IN: str(start_up)}
    api.create(item)
    if app.budget:
        api.create(objects.budget(NAMESPACE, app.name, **app.budget))


def play(cluster, case, contender, start_up):
    api = cluster.api
    helpers = [cluster.start_scheduler(*NO_RATE_LIMIT), cluster.start_controller_manager(
        *NO_RATE_LIMIT,
        controllers="deployment-controller,replicaset-controller,disruption-controller")]
    kubelet = Kubelets(api)
    old, new = ([f"{zone}-{n}" for n in range(case.nodes)] for zone in ("old", "new"))
    api.add_namespace(NAMESPACE)
    each(kubelet.add_node, old)
    witness = Witness(api, case, old)
    each(lambda app: deploy(api, app, start_up), case.apps)
    wait_for(witness.all_serve, "the pods to start", 120, 0.5)
    each(kubelet.add_node, new)
    steps = CONTENDERS[contender](cluster, old)
    meter.settle(cluster.api_server, next(steps), *helpers)
    bystander = Bystander(api)
    witness.cpu_before, witness.began = meter.machine_cpu(), time.time()
    next(steps, None)
    stuck_after = BUILT_IN_STUCK_AFTER if contender == "built-in" else STUCK_AFTER
    wait_for(lambda: witness.has_ended(stuck_after), "the drain to end", 1800, 0.5)
    bystander.closed, witness.others_waited = True, bystander.times
    witness.requests = next(steps, None)
    kubelet.close()
    witness.closed = True
    assert witness.changed_at > witness.began, f"{contender} did nothing"
    assert not witness.down_since, f"{list(witness.down_since)} never came back"
    return witness


def verdicts(case, contender, witness, start_up):
    whole = bool(witness.empty_at) and not witness.downtime
    if contender == "webhook" and case.nodes == 1:
        return report.verdict(whole and witness.took <= start_up + OVER_START_UP)
    if contender != "evictd":
        return ""
    return report.verdict(whole)


def race(runs, start_up):
    """A zone is emptied by a rollout and by evictd in turn, each time on a new control plane."""
    case, played = CASES["zone"], {"rollout": [], "evictd": []}
    for contender in [*played] * runs:
        with ControlPlane(audit_policy=NO_AUDIT) as cluster:
            machine = report.machine(cluster)
            witness = play(cluster, case, contender, start_up)
        assert witness.empty_at and not witness.downtime, f"{contender} did not move all pods whole"
        played[contender].append(witness)
        say(f"{contender}: {duration(witness.took)}")
    took = {name: statistics.median(one.took for one in all) for name, all in played.items()}
    rows = []
    for name, witnesses in played.items():
        waits = statistics.quantiles([t for one in witnesses for t in one.others_waited], n=100)
        cpu = statistics.median(one.cpu for one in witnesses)
        rows.append([name, *map(duration, (took[name], cpu, waits[49], waits[98]))])
    print(f"\n{case.title}, the median of {runs} runs; {machine}.")
    report.table(["By", "Nodes empty", "CPU of the whole machine", "Another client: median",
                  "99th percentile"], rows)
    ratio = took["evictd"] / took["rollout"]
    requests = statistics.median(one.requests for one in played["evictd"]) / case.pods
    print(f"{ratio:.2f} times the rollout: {report.verdict(ratio <= OVER_ROLLOUT)}; "
          f"{requests:.2f} requests a pod: {report.verdict(requests <= REQUESTS_A_POD)}")


def cells(witness):
    def took(moment):
        return duration(moment - witness.began) if moment else "never"

    return [f"{witness.downtime:,.1f} s",
            took(witness.empty_at) + f" ({witness.left} pods left)" * bool(witness.left),
            took(witness.recovered_at)]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--cases", nargs="+", choices=[*CASES, "race", "failure"],
                        default=[*CASES, "race", "failure"])
    parser.add_argument("--runs", type=int, default=5, help="of each side in the race (5)")
    parser.add_argument("--only", nargs="+", choices=CONTENDERS, default=CONTENDERS)
    parser.add_argument("--start-up", type=float, default=5, help="of a pod, in seconds (5)")
    options = parser.parse_args()
    rows = []
    for case in filter(None, map(CASES.get, options.cases)):
        witnesses = {}
        for contender in options.only:
            with ControlPlane(audit_policy=NO_AUDIT) as cluster:
                machine = report.machine(cluster)
                witnesses[contender] = play(cluster, case, contender, options.start_up)
            rows.append([case.title * (len(witnesses) == 1), contender,
                         *cells(witnesses[contender]),
                         verdicts(case, contender, witnesses[contender], options.start_up)])
            say(f"{case.title}: {', '.join(rows[-1][1:])}")
    if rows:
        print(f"\nPods need {options.start_up:g} s to start; {machine}.")
        report.table(["Case", "By", "Downtime", "Nodes empty", "All Ready elsewhere", "Targets"],
                     rows)
    if "race" in options.cases:
        race(options.runs, options.start_up)
    if "failure" in options.cases:
        failure.show(options.start_up)


if __name__ == "__main__":
    main()
