"""`plan` against the real kube-scheduler, on seeded random clusters.

PLACEMENT_SEEDS is how many clusters of each kind are built, from PLACEMENT_FIRST_SEED on. Run it
with `-s` to see the figures.

Workloads leave a second apart, so that their replacements reach the scheduler in the order of the
plan. With PLACEMENT_AT_ONCE=1 all leave together, and that order is a race.
"""
import os
import random
from concurrent.futures import ThreadPoolExecutor

import pytest

from cluster.objects import taint, toleration
from placing import (HOST, PREFERRED, REQUIRED, ZONE, Site, apart, app_of, container, host_port,
                     in_zones, near, pending_in, spread, term)
from scene import Scene

pytestmark = [pytest.mark.usefixtures("kubelet"), pytest.mark.no_heartbeats]

FIRST = int(os.environ.get("PLACEMENT_FIRST_SEED", 0))
SEEDS = range(FIRST, FIRST + int(os.environ.get("PLACEMENT_SEEDS", 40)))
AT_ONCE = os.environ.get("PLACEMENT_AT_ONCE") == "1"
SIDE_BY_SIDE = 20
ZONES = ["a", "b", "c"]


class RandomCluster:
    """A few nodes in three zones, with workloads that have random demands."""

    def __init__(self, site, seed):
        self.site, self.random = site, random.Random(seed)
        self.left, self.zones, self.apps = {}, {}, []
        self.sources, self.leaving = set(), 0

    def chance(self, probability):
        return self.random.random() < probability

    def add_node(self, leaves):
        pick = self.random.choice
        room = {"cpu": pick([2000, 4000, 4000, 8000]), "memory": pick([4096, 8192, 16384]),
                "gpu": pick([0, 0, 1, 2]), "pods": pick([5, 110, 110, 110])}
        zone = ZONES[len(self.left)] if len(self.left) < len(ZONES) else pick(ZONES)
        reserved = not leaves and self.chance(0.15)
        name = self.site.node(
            zone, [taint("team", "x", pick(["NoSchedule", "PreferNoSchedule"]))] * reserved,
            {"disk": pick(["ssd", "ssd", "hdd"])}, cpu=f"{room['cpu']}m",
            memory=f"{room['memory']}Mi", gpu=str(room["gpu"]), pods=str(room["pods"]))
        if not leaves and self.chance(0.07):
            self.site.api.patch("Node", None, name, {"spec": {"unschedulable": True}})
        self.left[name], self.zones[name] = room, zone
        if leaves:
            self.sources.add(name)
        return name

    def containers(self):
        """Part of a spec, and no less than what it requests."""
        pick = self.random.choice
        need = {"cpu": pick([100, 250, 500, 750, 1000, 1500]), "pods": 1,
                "memory": pick([128, 512, 1024, 2048, 3072]), "gpu": int(self.chance(0.08))}
        spec = {"containers": [container(
            cpu=f"{need['cpu']}m", memory=f"{need['memory']}Mi",
            ports=host_port(pick([8080, 9090])) if self.chance(0.12) else None,
            **({"gpu": "1"} if need["gpu"] else {}))]}
        if self.chance(0.2):
            spec["initContainers"] = [{**container("proxy", cpu="200m"), "restartPolicy": "Always"},
                                      container("setup", cpu="0.8")]
            need["cpu"] = max(need["cpu"], 800) + 200
        elif self.chance(0.1):
            need["cpu"] += 300
            spec["resources"] = {"requests": {"cpu": f"{need['cpu']}m"}}
        return spec, need

    def constraints(self, app):
        pick = self.random.choice
        other, key = pick(self.apps or [app]), pick([HOST, ZONE])
        zones = in_zones(*self.random.sample(ZONES, 2))
        spec = pick([
            {}, {}, {}, {}, apart(term(app)), apart(term(app, key)), apart(term(other, key)),
            near(term(other, key)), {"affinity": {"nodeAffinity": {REQUIRED: zones}}},
            {"affinity": {"podAntiAffinity": {PREFERRED: [
                {"weight": 100, "podAffinityTerm": term(app, key)}]}}}])
        if self.chance(0.3):
            spec.update(spread(
                app, pick([HOST, ZONE, ZONE]), maxSkew=pick([1, 1, 2]),
                nodeTaintsPolicy=pick(["Honor", "Ignore"]),
                **pick([{}, {}, {"minDomains": 3}, {"whenUnsatisfiable": "ScheduleAnyway"}])))
        if self.chance(0.1):
            spec["nodeSelector"] = {"disk": "ssd"}
        if self.chance(0.3):
            spec["tolerations"] = [toleration("team", value="x", effect=None)]
        if self.chance(0.25):
            spec.update(self.site.priority(
                pick([100, 1000]), **pick([{}, {}, {"preemptionPolicy": "Never"}])))
        return spec

    def add_workload(self, nodes, first=None):
        """Its pods go where there is room, the first one on `first` in any case."""
        app = f"app{len(self.apps)}"
        spec, need = self.containers()
        spec.update(self.constraints(app))
        chosen = [first] if first else []
        for _ in range(self.random.randint(1, 4) - len(chosen)):
            roomy = [node for node in nodes
                     if all(self.left[node][key] >= need[key] for key in need)]
            # Replicas mostly run on different nodes.
            if roomy := [node for node in roomy if node not in chosen] or roomy:
                chosen.append(self.random.choice(roomy))
                for key in need:
                    self.left[chosen[-1]][key] -= need[key]
        if len(chosen) == 1 and self.chance(0.3):
            spec.update(self.site.volume(
                app, nodeAffinity={"required": in_zones(self.zones[chosen[0]])}))
        if self.sources.intersection(chosen) and not AT_ONCE:
            spec.setdefault("tolerations", []).append(toleration("maintenance", self.leaving))
            self.leaving += 1
        if chosen:
            self.apps.append(app)
            self.site.run(app, *chosen, **spec)
        return app


def one_pod_moves(site, seed):
    """Whether the plan leaves it Pending, and whether the scheduler does."""
    cluster = RandomCluster(site, f"one {seed}")
    source = cluster.add_node(leaves=True)
    others = [cluster.add_node(leaves=False) for _ in range(cluster.random.randint(2, 4))]
    for _ in range(cluster.random.randint(3, 7)):
        cluster.add_workload(others)
    app = cluster.add_workload(others, first=source)
    plan, replacements = site.drain(source)
    [item] = plan["items"]
    [node] = [pod["spec"].get("nodeName") for pod in replacements if app_of(pod) == app]
    # Of several nodes that preemption would free, the plan names one.
    assert not node or not item["landsOn"] or item["displaces"] or node in item["landsOn"], seed
    return int("pending" in item["dangers"]), int(not node), describe(plan, replacements)


def many_pods_move(site, seed):
    """How many pods the plan leaves Pending, and how many the scheduler does."""
    cluster = RandomCluster(site, f"many {seed}")
    sources = [cluster.add_node(leaves=True) for _ in range(cluster.random.randint(1, 2))]
    nodes = sources + [cluster.add_node(leaves=False) for _ in range(cluster.random.randint(3, 6))]
    for number in range(cluster.random.randint(4, 9)):
        cluster.add_workload(nodes, first=sources[number % len(sources)] if number < 3 else None)
    plan, replacements = site.drain(*sources)
    pending = sum("nodeName" not in pod["spec"] for pod in replacements)
    return pending_in(plan), pending, describe(plan, replacements)


def describe(plan, replacements):
    lines = [f"plan: {item['name']} {item['pendingReason'] or item['landsOn']} {item['displaces']}"
             for item in plan["items"]]
    lines += [f"real: {app_of(pod)} priority {pod['spec']['priority']} "
              f"{pod['spec'].get('nodeName') or pod['status']['conditions'][0]['message']}"
              for pod in replacements]
    return "\n".join(lines)


def disagreements(scene, build):
    def compare(seed):
        own = Scene(scene.cluster, scene.evictd, scene.kubelet)
        try:
            return build(Site(own), seed)
        finally:
            own.close()

    scene.start()
    with ThreadPoolExecutor(SIDE_BY_SIDE) as pool:
        results = dict(zip(SEEDS, pool.map(compare, SEEDS)))
    wrong = [seed for seed, (planned, real, _) in results.items() if planned != real]
    for seed in wrong:
        print("\nseed {}: {} Pending in the plan, {} in fact\n{}".format(seed, *results[seed]))
    with_pending = sum(real > 0 for _, real, _ in results.values())
    print(f"\n{build.__name__}: {len(SEEDS) - len(wrong)} of {len(SEEDS)} clusters agree; "
          f"{with_pending} have Pending pods")
    assert 0 < with_pending < len(SEEDS), "the clusters are too alike to prove anything"
    return wrong


def test_where_one_pod_moves_they_always_agree(scene):
    assert disagreements(scene, one_pod_moves) == []


def test_where_many_compete_nine_clusters_of_ten_agree(scene):
    assert len(disagreements(scene, many_pods_move)) <= len(SEEDS) // 10
