"""Workloads behind Services on two real nodes, and what their clients see as a node goes away."""
import http.client
import time
from collections import Counter, namedtuple
from contextlib import closing, contextmanager
from dataclasses import dataclass

import node
from cluster import FakeKubelet, objects, wait_for
from downtime import NAMESPACE, NO_AUDIT
from load import NEW, TIMEOUT, Load
from support import ROOT, run, unique

IMAGES = [ROOT / f"build/images/{name}.tar" for name in ("sleeper", "server")]
PORT = 8080
BYSTANDERS = 3  # simulated nodes, which make one dead node a minority
# Requests go on for this long after the last change, since kube-proxy syncs once a second.
TAIL = 2
# A race with kube-proxy costs requests for up to a second. A longer pause than this could hide one.
BLIND_AFTER = 0.25
TRIES = 4
KUBELET_CYCLE = 10  # seconds between two renewals of its Lease, and two syncs of its pods' status
PATIENCE = 300

App = namedtuple("App", "kind name replicas")
LONE, TRIO = App("Deployment", "lone", 1), App("Deployment", "trio", 3)
DRAINED = [*(LONE._replace(name=f"lone-{n}") for n in (1, 2, 3)),
           *(TRIO._replace(name=f"trio-{n}") for n in (1, 2)), App("StatefulSet", "set", 3)]


@dataclass
class Outcome:
    """The times of the failures count from the drain's start, or from the node's failure."""
    began: float  # by the calendar, as in evictd's log
    took: float
    sent: dict
    failures: list
    longest_pause: float

    def failed(self, client=NEW, service=None):
        return [each for each in self.failures
                if each.client == client and service in (None, each.service)]

    @property
    def proves_nothing(self):
        return self.longest_pause > BLIND_AFTER and not self.failed()

    def story(self):
        """A line for each stretch of like failures."""
        stretches, latest = [], {}
        for at, *kind in self.failures:
            kind = tuple(kind)
            if kind not in latest or at - latest[kind][-1] > 1:
                latest[kind] = []
                stretches.append((kind, latest[kind]))
            latest[kind].append(at)
        return [f"{times[0]:6.2f} to {times[-1]:6.2f} s ({clock(self.began + times[0])}): "
                f"{len(times)} to {service}, {client}: {why}"
                for (client, service, why), times in stretches]


def clock(moment):
    return objects.timestamp(moment, "milliseconds").partition("T")[2]


def outcome_of(load, began, took):
    return Outcome(began + time.time() - time.monotonic(), took, load.sent,
                   [each._replace(at=each.at - began) for each in load.failures()],
                   load.longest_pause)


def conclusive(play, note=print):
    """Plays again if no request failed but the clients were held up. A loss always counts."""
    for _ in range(TRIES):
        outcome = play()
        if not outcome.proves_nothing:
            return outcome
        note(f"The clients paused for {outcome.longest_pause:.2f} s, so this run does not count.")
    raise TimeoutError(f"the machine was too busy for the clients in {TRIES} runs")


def serves(pod):
    return "deletionTimestamp" not in pod["metadata"] and any(
        (each["type"], each["status"]) == ("Ready", "True")
        for each in pod["status"].get("conditions", []))


def answers(address):
    try:
        with closing(http.client.HTTPConnection(address, timeout=1)) as connection:
            connection.request("GET", "/")
            return connection.getresponse().status == 200
    except (OSError, http.client.HTTPException):
        return False


class Shop:
    """`here` is the machine that goes away next, and `there` the other."""

    def __init__(self, cluster, machines):
        self.cluster, self.api = cluster, cluster.api
        self.here, self.there = machines
        self.apps, self.addresses = [], {}
        self.api.add_namespace(NAMESPACE)

    def _pods(self):
        return self.api.items("Pod", NAMESPACE, resourceVersion="0")

    def _wait_whole(self, on=None):
        """Waits until each workload has just its replicas, all Ready, and all on that machine."""
        def whole():
            pods = self._pods()
            return (all(serves(pod) and (not on or pod["spec"]["nodeName"] == on.name)
                        for pod in pods)
                    and Counter(pod["metadata"]["labels"]["app"] for pod in pods)
                    == {app.name: app.replicas for app in self.apps})

        wait_for(whole, "the workloads to be whole", PATIENCE, 0.5)

    def _taints(self, machine):
        return {taint["key"]
                for taint in self.api.get("Node", None, machine.name)["spec"].get("taints", [])}

    def _wait_untainted(self, machine):
        wait_for(lambda: machine.is_ready() and not self._taints(machine),
                 f"{machine.name} to lose its taints", PATIENCE, 0.25)

    def cordon(self, machine, on=True):
        self.api.patch("Node", None, machine.name, {"spec": {"unschedulable": on}})
        if not on:
            self._wait_untainted(machine)

    def _clear(self):
        for kind in ("Service", "Deployment", "StatefulSet", "ReplicaSet", "Pod"):
            self.api.delete(kind, NAMESPACE)
        self.apps, self.addresses = [], {}
        self._wait_whole()

    def _create(self, app, start_up):
        # A slow probe must not take a pod out of its Service, however busy the machine is.
        probe = {"httpGet": {"port": PORT}, "periodSeconds": 1, "timeoutSeconds": 10}
        self.api.create(objects.workload(
            app.kind, NAMESPACE, app.name, app.replicas, containers=[{
                "name": "app", "image": node.SERVER, "args": [str(start_up)],
                "readinessProbe": probe}]))
        service = self.api.create(objects.resource("Service", NAMESPACE, app.name, spec={
            "selector": {"app": app.name}, "ports": [{"port": 80, "targetPort": PORT}]}))
        self.addresses[app.name] = service["spec"]["clusterIP"]

    @contextmanager
    def _placing(self, apps, away_from):
        """The pods that are made inside go to the other machine, and then there are `apps`."""
        self.cordon(away_from)
        yield
        self.apps = apps
        self._wait_whole()
        self.cordon(away_from, False)

    def _wait_routes(self):
        wait_for(lambda: all(map(answers, self.addresses.values())), "the Services", PATIENCE, 0.25)
        time.sleep(TAIL)

    def stock_for_drains(self, start_up):
        """All pods are here."""
        self._clear()
        with self._placing(DRAINED, away_from=self.there):
            for app in DRAINED:
                self._create(app, start_up)
        self._wait_routes()

    def stock_for_failure(self, start_up):
        """The lone replica and one pod of three are here."""
        self._clear()
        pair = TRIO._replace(replicas=2)
        with self._placing([pair], away_from=self.here):
            self._create(pair, start_up)
        with self._placing([LONE, TRIO], away_from=self.there):
            self._create(LONE, start_up)
            self.api.patch("Deployment", NAMESPACE, TRIO.name, {"spec": {"replicas": 3}})
        self._wait_routes()

    def evictd_command(self, evictd, *words):
        run(*words, self.here.name, f"--kubeconfig={self.cluster.kubeconfig}",
            f"--controller-namespace={evictd.namespace}", timeout=PATIENCE + 30)

    def drain(self, way, evictd):
        """Moves all pods to the other machine, and leaves things ready for the way back."""
        self._wait_whole(on=self.here)
        steps = way(self, evictd)
        with Load(self.cluster, self.addresses) as load:
            began = time.monotonic()
            next(steps)
            self._wait_whole(on=self.there)
            took = time.monotonic() - began
            time.sleep(TAIL)
            wait_for(lambda: not failed_within(load, 1), "requests to succeed again")
        next(steps, None)
        self._wait_untainted(self.here)
        self.here, self.there = self.there, self.here
        return outcome_of(load, began, took)

    def _wait_heartbeat(self):
        events = self.api.watch("Lease", 60, "kube-node-lease", resourceVersion="",
                                fieldSelector=f"metadata.name={self.here.name}")
        with closing(events):
            assert any(event["type"] == "MODIFIED" for event in events), "no Lease was renewed"

    def die(self, phase, cap):
        """This machine dies `phase` seconds after a heartbeat.

        It stays dead until requests succeed again, or until just over `cap` seconds have passed.
        """
        with Load(self.cluster, self.addresses) as load:
            self._wait_heartbeat()
            time.sleep(phase)
            began = time.monotonic()
            with self.here.dead():
                while (took := time.monotonic() - began) < cap + TAIL and (
                        took < TIMEOUT + TAIL or failed_within(load, TIMEOUT + TAIL)):
                    time.sleep(1)
                load.stop()
        self._wait_heartbeat()
        self._wait_untainted(self.here)
        return outcome_of(load, began, took)

    def fall_silent(self, seconds):
        """This kubelet is cut off just after a heartbeat, so its Lease is silent for that long.

        The outcome also has `taints`, the keys of those on the node at the end of the silence.
        """
        with Load(self.cluster, self.addresses) as load:
            self._wait_heartbeat()
            began = time.monotonic()
            with self.here.silent():
                time.sleep(seconds)
                taints = self._taints(self.here)
            time.sleep(KUBELET_CYCLE)
            self._wait_untainted(self.here)
            self._wait_whole()
            took = time.monotonic() - began
            time.sleep(TAIL)
        outcome = outcome_of(load, began, took)
        outcome.taints = taints
        return outcome


def failed_within(load, seconds):
    since = time.monotonic() - seconds
    return any(each.client == NEW and each.at > since for each in load.failures())


@contextmanager
def open_shop():
    with node.cluster_with_services(["node-1", "node-2"], IMAGES,
                                    audit_policy=NO_AUDIT) as (cluster, machines):
        with closing(FakeKubelet(cluster.api, heartbeat=5)) as kubelet:
            for number in range(BYSTANDERS):
                kubelet.add_node(f"bystander-{number}", allocatable={"pods": "0"})
            yield Shop(cluster, machines)


def by_kubectl(shop, _):
    cluster = shop.cluster
    log = cluster.dir / unique("kubectl")
    drain = cluster.sandbox.spawn(
        [cluster.bin / "kubectl", f"--kubeconfig={cluster.kubeconfig}",
         f"--cache-dir={cluster.dir}/kubectl-cache", "drain", shop.here.name,
         f"--timeout={PATIENCE}s"], log)
    assert drain.wait() == 0, log.read_text()
    yield
    shop.cordon(shop.here, False)


def by_rollout(shop, _):
    shop.cordon(shop.here)
    shop.cluster.kubectl("rollout", "restart", "deployments,statefulsets", "-n", NAMESPACE)
    yield
    shop.cordon(shop.here, False)


def by_evictd(shop, evictd):
    shop.evictd_command(evictd, "drain", f"--timeout={PATIENCE}s")
    yield
    shop.evictd_command(evictd, "undrain")


# A way empties the node, yields, and then opens it again. `values` are the chart's, if it is there.
Drain = namedtuple("Drain", "title way values")
DRAINS = {"kubectl": Drain("`kubectl drain`", by_kubectl, None),
          "rollout": Drain("A cordon and a rollout", by_rollout, None),
          "evictd": Drain("`evictd drain`", by_evictd, {}),
          "webhook": Drain("`kubectl drain` with the webhook", by_kubectl,
                           {"webhook": {"enabled": True}})}
