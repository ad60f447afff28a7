"""Each mishap at each step of replacing first, with evictd running, and while it is down.

Whatever happens, no pod is left detached, and the Deployment ends with the right count. A real
budget, which allows no downtime, stands to the end.
"""
import contextlib
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from cluster import objects
from cluster.api import STRATEGIC
from cluster.objects import UNREACHABLE, toleration
from draining import (MARKS, POLICY, REPLACE, SETTLES, add_spare, allow_new_pods, deploy, edit,
                      eventually, forbid_new_pods, kill_node, pods)
from replacing import (DETACHED, RECORD, admit_patches, assert_settles, detached, patches, serving,
                       try_labels, wait_detached)
from scene import Scene
from servers import closed_port

pytestmark = MARKS

STEPS = ["due", "detached", "replaced", "evicted", "not_given_back"]
MISHAPS = ["nothing", "no_room", "quota", "rollout", "scale_down", "scale_to_zero", "deleted",
           "taint_flips", "deleted_and_untainted", "node_dies", "annotation_removed"]
SWITCHES = ["paused", "dryRun"]
# Long enough for evictd to evict a pod that it should keep.
TEMPTATION = 4


class Life:
    """A Deployment on the first node. Until `finish`, no new pod starts unless a step needs it."""

    def __init__(self, case, step, mishap, stack):
        self.case, self.step, self.mishap, self.stack = case, step, mishap, stack
        self.replicas = 2 if mishap == "scale_down" else 1
        self.old = deploy(case, "web", self.replicas, tolerations=[toleration(UNREACHABLE, 0)])
        case.create(objects.budget(case.namespace, "web", minAvailable=self.replicas))
        self.spare = add_spare(case, stalled=True)
        self.fewest = stack.enter_context(serving(case, web=self.replicas))
        self.tainted, self.dead, self.must_serve = False, None, True

    def set_taint(self, on):
        self.tainted = on
        self.case.taint(*[REPLACE] * on)

    # The steps.

    def due(self):
        """`interrupt` sets the taint, since a running evictd would not rest at this step."""

    def detached(self):
        self.set_taint(True)
        [self.first] = wait_detached(self.case)
        eventually(lambda: self.spare in [pod["spec"].get("nodeName") for pod in pods(self.case)],
                   "a replacement")

    def replaced(self):
        edit(self.case, "PodDisruptionBudget", "web", minAvailable=9)
        self.detached()
        self.start_replacement("blocked")

    def evicted(self):
        self.case.kubelet.stall(self.case.node)
        self.detached()
        self.start_replacement("evicted")

    def start_replacement(self, msg):
        self.case.kubelet.resume(self.spare)
        self.case.wait_log(msg, self.first, timeout=SETTLES)
        self.case.kubelet.stall(self.spare)

    def not_given_back(self):
        """A webhook that can't be called stops the patch that would give the pod back."""
        case = self.case
        self.detached()
        port = self.stack.enter_context(closed_port())
        admit_patches(case, "ValidatingWebhookConfiguration", port,
                      matchConditions=[{"name": "record-goes", "expression": (
                          f"'{DETACHED}' in oldObject.metadata.labels"
                          f" && !('{DETACHED}' in object.metadata.labels)")}])
        eventually(lambda: try_labels(case, self.first, {DETACHED: None}).get("code") == 500,
                   "the webhook")
        self.set_taint(False)
        eventually(lambda: any(request.code == 500 for request in patches(case)),
                   "the patch")

    # The mishaps.

    def nothing(self):
        pass

    paused = nothing  # the next evictd starts with a paused policy

    def no_room(self):
        self.case.api.patch("Node", None, self.spare, {"spec": {"unschedulable": True}})
        self.lose_replacements()

    def quota(self):
        forbid_new_pods(self.case)
        self.lose_replacements()

    def lose_replacements(self):
        self.must_serve = self.step != "evicted"
        for pod in pods(self.case):
            if pod["metadata"]["name"] not in self.old:
                self.case.api.delete("Pod", self.case.namespace, pod["metadata"]["name"])

    def rollout(self):
        edit(self.case, "Deployment", "web", template={"metadata": {"labels": {"version": "2"}}})
        eventually(lambda: pods(self.case, "version=2"), "the rollout")

    def scale_down(self):
        self.replicas -= 1
        self.must_serve = self.replicas > 0
        edit(self.case, "Deployment", "web", replicas=self.replicas)

    scale_to_zero = scale_down

    def deleted(self):
        self.replicas, self.must_serve = 0, False
        self.case.api.delete("Deployment", self.case.namespace, "web")
        eventually(lambda: not self.case.api.items("ReplicaSet", self.case.namespace),
                   "the garbage collector")

    def taint_flips(self):
        self.set_taint(not self.tainted)

    def deleted_and_untainted(self):
        self.deleted()
        self.set_taint(False)

    def annotation_removed(self):
        self.case.api.patch("Pod", self.case.namespace, self.old[0],
                            {"metadata": {"annotations": {RECORD: None}}})

    def node_dies(self):
        self.dead, self.must_serve = self.case.node, False
        kill_node(self.case)

    # The course of a case.

    def reach_step(self):
        getattr(self, self.step)()

    def interrupt(self):
        """The mishap happens, and evictd may go on. A pod that is unwanted needs no leave."""
        if self.step == "due":
            self.set_taint(True)
        getattr(self, self.mishap)()
        if self.replicas:
            edit(self.case, "PodDisruptionBudget", "web", minAvailable=self.replicas)
        self.case.api.delete("ValidatingWebhookConfiguration", None, self.case.namespace)

    def check_switch(self):
        """Under a pause or a dry run, a detached pod goes back, and nothing else happens."""
        self.case.kubelet.resume(self.case.node)
        assert_settles(self.case, "web", 1, self.case.nodes, self.spare)
        assert len(self.case.removals()) == (self.step == "evicted")

    def finish(self):
        """Makes room for new pods, and lets them start."""
        case = self.case
        if self.dead:
            case.removal(self.old[0])  # waiting for a replacement would not help
        elif self.tainted and self.mishap in ("no_room", "quota") and self.step != "evicted":
            assert wait_detached(case) == self.old
        if self.mishap == "taint_flips" and not self.tainted and self.step in ("due", "detached"):
            assert assert_settles(case, "web", 1, [case.node], self.spare) == self.old
        if self.mishap == "no_room":
            case.api.patch("Node", None, self.spare, {"spec": {"unschedulable": False}})
        if self.mishap == "quota":
            allow_new_pods(case)
        for node in case.nodes:
            case.kubelet.resume(node)

    def check(self):
        case = self.case
        if self.mishap == "rollout":
            eventually(lambda: not pods(case, "!version"), "the old version to go")
        assert_settles(case, "web", self.replicas,
                       [self.spare] if self.tainted or self.dead else case.nodes, self.dead)
        self.stack.close()
        assert not self.must_serve or self.fewest("web") >= 1, "the Service had no endpoint"
        removed = [request.name for request in case.removals()]
        assert set(removed) <= set(self.old) and len(set(removed)) == len(removed)
        if not self.tainted and not self.dead and self.replicas and self.step != "evicted":
            assert removed == []


@pytest.mark.parametrize("mishap", MISHAPS[1:])
def test_while_evictd_runs(case, mishap):
    with contextlib.ExitStack() as stack:
        life = Life(case, "detached", mishap, stack)
        life.reach_step()
        life.interrupt()
        time.sleep(TEMPTATION)
        life.finish()
        life.check()
    if mishap == "taint_flips":
        case.wait_log("given back", life.first)
        assert case.evictd.metric("evictd_replacements_total", result="undone") >= 1


@pytest.mark.parametrize("reason", ["EvictionByEvictionAPI", "PreemptionByScheduler"])
def test_a_pod_goes_back_without_the_condition_of_an_aborted_eviction(case, reason):
    """With it, the guard would let the built-in delete the pod at the next taint."""
    with contextlib.ExitStack() as stack:
        life = Life(case, "detached", "taint_flips", stack)
        life.reach_step()
        case.api.patch("Pod", case.namespace, f"{life.first}/status", {"status": {"conditions": [
            {"type": "DisruptionTarget", "status": "True", "reason": reason,
             "lastTransitionTime": objects.timestamp()}]}}, STRATEGIC)
        life.interrupt()
        life.finish()
        life.check()
    eventually(lambda: [each["reason"] for pod in pods(case) for each in pod["status"]["conditions"]
                        if each["type"] == "DisruptionTarget"]
               == [reason] * (reason != "EvictionByEvictionAPI"), "only that one to be cleared")


@pytest.mark.parametrize("parts", [["labels"], ["labels", "annotations"]], ids=str)
@pytest.mark.parametrize("ends", ["drained", "untainted"])
def test_a_tenant_who_takes_the_record_off_strands_no_pod(case, parts, ends):
    with contextlib.ExitStack() as stack:
        life = Life(case, "detached", "nothing", stack)
        life.reach_step()
        case.api.patch("Pod", case.namespace, life.first, {"metadata": {
            part: {DETACHED: None, RECORD: None} for part in parts}})
        case.assert_untouched(life.first, until=time.time() + TEMPTATION)
        life.set_taint(ends == "drained")
        life.finish()
        life.check()


def test_a_switch_gives_the_pod_back_while_evictd_runs(scene):
    evictd = scene.start(policy=POLICY)
    with contextlib.ExitStack() as stack:
        life = Life(scene, "detached", "nothing", stack)
        life.reach_step()
        for count, switch in enumerate(SWITCHES, 1):
            evictd.write_policy(f"{switch}: true\n{POLICY}")
            scene.wait_log("given back", life.first, count=count)
            assert assert_settles(scene, "web", 1, [scene.node], life.spare) == life.old
            time.sleep(1)
            assert detached(pods(scene)) == scene.attempts() == []
            evictd.write_policy(POLICY)
            wait_detached(scene)
        life.finish()
        life.check()


class Crowd:
    """Cases that go through each part of their life together, and so share one restart."""

    def __init__(self, cluster, kubelet, cases, switch):
        self.host, self.lives, self.errors = Scene(cluster), {}, {}
        self.scenes = {}
        try:
            first = self.host.start(policy=POLICY)
            self.scenes = {key: Scene(cluster, first, kubelet) for key in cases}
            self.run(first, switch)
        finally:
            for life in self.lives.values():
                with contextlib.suppress(Exception):  # the case has failed already
                    life.stack.close()
            for each in [*self.scenes.values(), self.host]:
                each.close()

    def each(self, part):
        def play(key):
            try:
                if key not in self.lives:
                    self.lives[key] = Life(self.scenes[key], *key, contextlib.ExitStack())
                part(self.lives[key])
            except Exception as error:
                self.errors[key] = error

        keys = [key for key in self.scenes if key not in self.errors]
        with ThreadPoolExecutor(20) as pool:
            list(pool.map(play, keys))

    def run(self, first, switch):
        self.each(Life.reach_step)
        first.kill()
        self.each(Life.interrupt)
        second = self.host.start(policy=f"{switch}: true\n{POLICY}" if switch else POLICY,
                                 namespace=first.namespace)
        time.sleep(TEMPTATION)
        if switch:
            self.each(Life.check_switch)
            second.write_policy(POLICY)
        self.each(Life.finish)
        self.each(Life.check)

    def verdict(self, key):
        for evictd in self.host.started:
            print(*(line for line in evictd.output().splitlines()
                    if f'"{self.scenes[key].namespace}/' in line), "(evictd ends)", sep="\n")
        if key in self.errors:
            raise self.errors[key]


@pytest.fixture(scope="module")
def crowds():
    """By the switch that evictd comes back with. A policy is for all cases, so each has its own."""
    return {}


@pytest.mark.parametrize("step", STEPS)
@pytest.mark.parametrize("mishap", MISHAPS + ["paused"])
def test_while_evictd_is_down(cluster, kubelet, request, crowds, step, mishap):
    def switch_of(name):
        return name if name in SWITCHES else None

    switch = switch_of(mishap)
    if switch not in crowds:
        chosen = [item.callspec.params for item in request.session.items
                  if item.originalname == request.node.originalname]
        crowds[switch] = Crowd(cluster, kubelet, [(each["step"], each["mishap"]) for each in chosen
                                                  if switch_of(each["mishap"]) == switch], switch)
    crowds[switch].verdict((step, mishap))
