"""Seeded random drains, judged from the API server by code that shares nothing with the product.

DRAIN_SEEDS is how many of each kind run, from seed 0 on. Run it with `-s` to see the figures.
"""
import contextlib
import http.client
import json
import os
import random
import re
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from cluster import ApiError, objects, wait_for
from cluster.objects import epoch
from commanding import MARKED, Command, is_excluded, marks
from draining import attach, create, delays, edit, is_leaving, is_ready, pods, watching
from placing import apart, term
from scene import Scene, wait_for_calm

pytestmark = [pytest.mark.usefixtures("kubelet"), pytest.mark.no_heartbeats,
              pytest.mark.controllers("garbage-collector")]
SEEDS = range(int(os.environ.get("DRAIN_SEEDS", 12)))
POLICY = "rules: [{match: {taints: [evictd/drain]}, replaceFirst: 3s}]"


def available(items, app):
    return sum(is_ready(pod) and not is_leaving(pod) for pod in items
               if pod["metadata"].get("labels", {}).get("app") == app)


@contextlib.contextmanager
def scenes_of(scene):
    made = [Scene(scene.cluster, None, scene.kubelet) for _ in SEEDS]
    try:
        yield made
    finally:
        for each in made:
            each.close()


def patiently(action):
    """Through a restart of the API server."""
    def attempt():
        with contextlib.suppress(OSError, http.client.HTTPException, ApiError):
            return [action()]
    return wait_for(attempt, "the API server", 120, 0.5)[0]


# ---- Exit 0 under chaos

class Chaos:
    def __init__(self, case, seed):
        self.case, self.random = case, random.Random(f"chaos {seed}")
        self.replicas = {"web": self.random.randint(1, 3), "db": self.random.randint(1, 3)}
        self.scaled_up_at, self.drains = 0, []
        node = case.node
        for app, kind in (("web", "Deployment"), ("db", "StatefulSet")):
            create(case, app, self.replicas[app], kind,
                   delays(self.random.randint(1, 3), self.random.randint(0, 2)))
        for app, count in self.replicas.items():
            case.wait_running(app, [node] * count, 120)
        self.detach = attach(case, "data", "data")
        self.before_at, self.before = time.time(), pods(case)
        case.add_node()

    def start_drain(self):
        self.drains.append(Command(self.case, "drain", self.case.node, "--yes"))

    def roll_out(self):
        edit(self.case, "Deployment", "web", template={"metadata": {"annotations": {
            "version": str(self.random.random())}}})

    def scale(self):
        count = self.random.randint(1, 3)
        edit(self.case, "Deployment", "web", replicas=count)
        if count > self.replicas["web"]:
            self.scaled_up_at = time.time()
        self.replicas["web"] = count

    def undrain(self):
        """Each drain that had marked the node before, and is not done after, must fail."""
        marked = re.compile(rf"^{self.case.node} (is|was) ", re.M)
        begun = [each for each in self.drains if marked.search(each.stdout)]
        if Command(self.case, "undrain", self.case.node).process.wait() == 0:
            time.sleep(0.3)
            # The sanitizers keep a process for a while after its last word.
            done = [each for each in self.drains if "Done in" in each.stdout]
            for each in {*begun, *done}:
                each.ends(0 if each in done else 1)
        self.drains = [each for each in self.drains if each.process.poll() is None]
        self.before_at, self.before = time.time(), patiently(lambda: pods(self.case))

    def owed(self):
        """A drain answers only for the workloads that served from its node when it began."""
        case = self.case
        [added] = [each["timeAdded"] for each in case.api.get("Node", None, case.node)["spec"][
            "taints"] if each["key"] == "evictd/drain"]
        # That time has whole seconds, and so has the server's clock that it came from.
        rolled = {each.name for each in case.audit.removals(
            case.namespace, agent="kube-controller-manager") if each.time < epoch(added) + 2}
        here = [pod for pod in self.before if pod["spec"].get("nodeName") == case.node
                and pod["metadata"]["name"] not in rolled]
        return [app for app in self.replicas if available(here, app)]

    def excused(self, app, items):
        """How many of its pods left without having been Ready, and have no Ready namesake."""
        removed = {each.name for each in self.case.audit.removals(
            self.case.namespace, agent=None, since=self.before_at) if each.agent != "harness"}
        ready = {pod["metadata"]["name"] for pod in self.before + items if available([pod], app)}
        return sum(name.startswith(app) for name in removed - ready)

    def accepted_as_pending(self, app):
        """A drain that begins while a StatefulSet is short of a pod can show `pending`. --yes
        accepts that, and so many replacements are then not waited for."""
        node = self.case.api.get("Node", None, self.case.node)
        record = json.loads(node["metadata"]["annotations"]["evictd/drain"])
        return sum(each.get("pending", 0) for each in record.get("workloads", [])
                   if each["name"] == app)

    def assert_may_be_switched_off(self, drain):
        case = self.case
        items = pods(case)
        assert marks(case) == MARKED and is_excluded(case)
        assert [pod for pod in items if pod["spec"].get("nodeName") == case.node] == []
        assert [each for each in case.api.items("VolumeAttachment")
                if each["spec"]["nodeName"] == case.node] == []
        # A scale-up that came as the command ended can't have been seen.
        unseen = drain.printed_at < self.scaled_up_at + 2
        wanted = {**self.replicas, **({"web": 1} if unseen else {})}
        wanted["db"] -= self.accepted_as_pending("db")
        short = {app: (available(items, app), wanted[app]) for app in self.owed()
                 if available(items, app) < wanted[app] - self.excused(app, items)}
        assert not short, drain.stdout + drain.stderr

    def judge_for(self, seconds):
        """Returns whether a drain has exited 0. One that has failed is run again."""
        end = time.time() + seconds
        while time.time() < end:
            codes = [each.process.poll() for each in self.drains]
            if 0 in codes:
                patiently(lambda: self.assert_may_be_switched_off(self.drains[codes.index(0)]))
                return True
            for each in [each for each, code in zip(self.drains, codes) if code]:
                self.drains.remove(each.ends(1))
            if not self.drains:
                self.start_drain()
                time.sleep(1)
            time.sleep(0.05)
        return False

    def play(self):
        actions = self.random.choices([self.undrain, self.start_drain, self.roll_out, self.scale],
                                      k=4)
        actions.insert(self.random.randint(0, 4), self.detach)
        for action in actions:
            if self.judge_for(self.random.uniform(0.5, 4)):
                return
            patiently(action)
        assert self.judge_for(240), [each.stdout + each.stderr for each in self.drains]


def test_at_every_exit_0_the_machine_may_be_switched_off(scene):
    def restart():
        scene.evictd.kill()
        scene.start(policy=POLICY, namespace=scene.evictd.namespace)

    scene.start(policy=POLICY)
    with scenes_of(scene) as cases, ThreadPoolExecutor(len(SEEDS)) as pool:
        runs = [pool.submit(each.play) for each in list(pool.map(Chaos, cases, SEEDS))]
        time.sleep(4)
        restart()
        time.sleep(4)
        scene.cluster.stop_api_server()
        scene.cluster.start_api_server()
        time.sleep(3)
        restart()
        for run in runs:
            run.result()


# ---- The plan against the real drain

def build(case, chance):
    """Returns each workload's floor, by its name."""
    nodes = [case.add_node() for _ in range(chance.randint(2, 3))]
    floors = {}
    for app in "abcd"[:chance.randint(2, 4)]:
        kind = chance.choice(["Deployment", "Deployment", "StatefulSet"])
        spread, replicas = chance.random() < 0.4, chance.randint(1, 4)
        replicas = min(replicas, len(nodes)) if spread else replicas
        surge, gone = chance.choice([(1, 0), (1, 0), (0, 1), (1, 2), (None, None)])
        outer = {"strategy": {"type": "Recreate"} if surge is None else {
            "rollingUpdate": {"maxSurge": surge, "maxUnavailable": gone}}}
        if kind == "StatefulSet":
            surge, gone = 0, 1
            outer = {"podManagementPolicy": chance.choice(["OrderedReady", "Parallel"])}
        create(case, app, replicas, kind, delays(starts=1), outer=outer,
               **apart(term(app)) if spread else {})
        if chance.random() < 0.25:
            case.create(objects.budget(case.namespace, app, maxUnavailable=1))
        floors[app] = max(replicas - max(gone or 1, 1), 1)
        wait_for(lambda: available(pods(case), app) == replicas, app, 120, 0.5)
    items = sorted(pods(case), key=lambda pod: (pod["metadata"]["labels"]["app"],
                                                pod["spec"]["nodeName"]))
    if chance.random() < 0.4:
        case.api.patch("Pod", case.namespace, f"{chance.choice(items)['metadata']['name']}/status",
                       {"status": {"conditions": [{"type": "Ready", "status": "False"}]}})
    for node in nodes[1:]:
        used = sum(pod["spec"]["nodeName"] == node for pod in items)
        case.api.patch("Node", None, f"{node}/status", {"status": {"allocatable": {
            "pods": str(used + chance.choice([0, 1, 2, 50]))}}})
    time.sleep(2)
    return floors


def compare(case, seed):
    """For each workload, whether the plan warned, and whether the drain then hurt it."""
    floors = build(case, random.Random(f"plan {seed}"))
    wait_for_calm(case.cluster, 0)
    plan = Command(case, "plan", case.node, "--taint=evictd/drain:NoSchedule", "-ojson").ends()
    warned = {item["owner"].split("/")[1] for item in json.loads(plan.stdout)["items"]
              if {"downtime", "degraded"} & set(item["dangers"])}
    with watching(case, "Pod") as history:
        assert Command(case, "drain", case.node, "--yes", "--timeout=25s").process.wait() in (0, 1)
    counts = {app: [available(present.values(), app) for _, present in history] for app in floors}
    return {(seed, app): (app in warned, min(counts[app]) < min(floor, counts[app][0]))
            for app, floor in floors.items()}


def test_no_workload_goes_below_its_floor_without_a_danger(scene):
    scene.start(policy=POLICY)
    with scenes_of(scene) as cases, ThreadPoolExecutor(12) as pool:
        results = {key: value for each in pool.map(compare, cases, SEEDS)
                   for key, value in each.items()}
    missed, false, true = ([key for key, value in results.items() if value == wanted]
                           for wanted in ((False, True), (True, False), (True, True)))
    print(f"\n{len(results)} workloads: {len(true)} hurt as the plan showed, {len(missed)} with no "
          f"danger, and {len(false)} false alarms {false}")
    assert missed == [] and true
