"""The scale cases on the real API server. Each returns its title and its rows."""
import functools
import json
import time
from collections import Counter
from contextlib import contextmanager
from statistics import median

import meter
from cluster import objects, wait_for
from contenders import Ours
from fleet import Pod, node_name
from report import duration, mebibytes, say
from shapes import NAMESPACE
from support import run

QUIET_FOR = 60
SAMPLES = 30


@functools.cache
def all_nodes(fleet, scale):
    names = [node_name(number) for number in range(round(5000 * scale))]
    fleet.add_nodes(names)
    return names


@contextmanager
def leading(fleet, options, case):
    fleet.settle()
    evictd = Ours(fleet.cluster, leader_elect=True).ready()
    with meter.profile(fleet.cluster.sandbox, evictd.process, options.profile, case):
        yield evictd
    evictd.stop()


def untainted(fleet, options):
    nodes = all_nodes(fleet, options.scale)
    with leading(fleet, options, "untainted") as evictd:
        say("every fifth node reports its status")
        fleet.report_node_status(nodes[::5])
        fleet.settle(evictd.process)
        memory = meter.peak_memory(evictd.process)
    size = fleet.kilobytes("Node", None, nodes[0])
    return f"{len(nodes):,} nodes of {size:.0f} KB, none tainted", [
        ("Peak memory", mebibytes(memory), "32 MiB", memory <= 32 * 2**20)]


def status(fleet, options):
    nodes = all_nodes(fleet, options.scale)
    kubeconfig = f"--kubeconfig={fleet.cluster.kubeconfig}"
    commands = {"`evictd status`": lambda: run("status", kubeconfig),
                "`kubectl get nodes`": lambda: fleet.cluster.kubectl("get", "nodes")}
    times = {title: [] for title in commands}
    with leading(fleet, options, "status"):
        for node in nodes[::50]:
            fleet.api.set_taints(node, objects.taint("evictd/drain", effect="NoSchedule"))
        fleet.settle()
        for _ in range(5):
            for title, command in commands.items():
                began = time.monotonic()
                command()
                times[title].append(time.monotonic() - began)
        shown = json.loads(run("status", "-ojson", kubeconfig).stdout)["nodes"]
    fleet.taint(nodes[::50])
    assert [node["name"] for node in shown] == nodes[::50]
    ours, theirs = map(median, times.values())
    return f"{len(nodes):,} nodes, of which {len(shown)} are draining", [
        ("`evictd status`, median of 5", duration(ours), "that of kubectl", ours <= theirs),
        ("`kubectl get nodes`, median of 5", duration(theirs), "", None)]


def is_upkeep(request):
    return request.verb == "watch" or request.resource == "leases" or request.uri == "/livez"


def searches(fleet, since):
    return [request for request in fleet.audit.requests(since, agent="evictd", verb="list")
            if "labelSelector=evictd" in request.uri]  # the second list of each


def permanent(fleet, options):
    nodes = all_nodes(fleet, options.scale)[::5]
    pods = [Pod(f"gpu-{node}", node, "gpu", (objects.toleration("gpu"),)) for node in nodes]
    fleet.add_pods(pods)
    fleet.taint(nodes, "gpu")
    began = time.time()
    with leading(fleet, options, "permanent") as evictd:
        evictd.wait_metric("evictd_pods", len(pods), state="staying")
        # A new leader does this twice and never again, so it is no steady cost.
        wait_for(lambda: len(searches(fleet, began)) == 2, "the searches for detached pods", 90, 1)
        say(f"counting requests for {QUIET_FOR} s, while those nodes and pods are updated")
        since, before = time.time(), meter.cpu(evictd.process)
        fleet.report_node_status(nodes)
        fleet.update_pods(pods)
        time.sleep(max(0, since + QUIET_FOR - time.time()))
        seconds, used = time.time() - since, meter.cpu(evictd.process) - before
        requests = fleet.audit.requests(since, agent="evictd")
        memory = meter.peak_memory(evictd.process)
    fleet.taint(nodes)
    assert any(map(is_upkeep, requests)), "the audit log shows nothing of evictd"
    others = Counter(f"{request.verb} {request.resource or request.uri}"
                     for request in requests if not is_upkeep(request))
    return f"{len(nodes):,} nodes with a permanent, tolerated taint", [
        (f"Requests in {seconds:.0f} s beyond watches, probes and Lease",
         ", ".join(f"{count} {what}" for what, count in others.items()) or "0", "0", not others),
        ("CPU in that time, with each node and pod updated once", duration(used), "", None),
        ("Peak memory", mebibytes(memory), "", None)]


def delays(fleet, pods):
    """From taint to removal request, for pods on nodes that are tainted one after another."""
    since = time.time()
    for pod in pods:
        fleet.taint([pod.node], "drain")
        time.sleep(0.5)
    removals, due = fleet.removals(pods, since), fleet.tainted_at(since)
    fleet.check_care(removals, due, since)
    fleet.taint(due)
    return [removal.time - due[pod.node] for pod, removal in removals.items()]


def blocked(fleet, options):
    nodes = all_nodes(fleet, options.scale)
    spare = [node for number, node in enumerate(nodes) if number % 5]  # free of `permanent` pods
    crowded = spare[:len(nodes) // 50]
    # 50 owners, since the pods of one owner would simply take turns.
    guarded = [Pod(f"guarded-{slot}-{node}", node, f"guarded-{slot}", tier="guarded")
               for node in crowded for slot in range(50)]
    free = [Pod(f"free-{node}", node, "free") for node in spare[-2 * SAMPLES:]]
    fleet.add_pods(guarded + free)
    fleet.api.create(objects.resource("PodDisruptionBudget", NAMESPACE, "guard", spec={
        "selector": {"matchLabels": {"tier": "guarded"}}, "maxUnavailable": 0}))
    fleet.api.allow_disruptions(NAMESPACE, "guard", 0)
    with leading(fleet, options, "blocked") as evictd:
        say("timing other pods, first alone and then beside the blocked ones")
        alone = delays(fleet, free[:SAMPLES])
        since = fleet.taint(crowded, "drain")
        evictd.wait_metric("evictd_pods", len(guarded), timeout=60)
        beside = delays(fleet, free[SAMPLES:])
        refusals = fleet.audit.requests(since, agent="evictd", resource="pods/eviction", code=429)
        seconds = time.time() - since
    assert refusals, "the budget refused nothing"
    fleet.removals(free[SAMPLES:], since)  # and so none of the guarded ones
    return f"{len(guarded):,} pods blocked by one budget", [
        *((f"Taint to removal of {SAMPLES} other pods, {title}",
           f"{duration(pick(beside))} (alone: {duration(pick(alone))})",
           f"{duration(slack)} more", pick(beside) <= pick(alone) + slack)
          for title, pick, slack in (("median", median, 0.01), ("slowest", max, 0.25))),
        ("Refused requests a second", f"{len(refusals) / seconds:.0f}", "", None)]
