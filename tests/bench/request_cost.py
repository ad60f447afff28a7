"""Measures what each kind of request that evictd sends costs the API server and etcd, in CPU time.

The requests have evictd's shapes and its service account, under the chart's confining policy. No
controller runs, so the work that a request causes elsewhere is not counted.
"""
import argparse
import subprocess
from collections import defaultdict
from statistics import median

import fleet as fleets
import meter
import report
import shapes
from cluster import Api, ControlPlane, objects, tools, wait_for
from cluster.api import STRATEGIC, path
from support import ROOT, RULES, environment

NAMESPACE, NODE = shapes.NAMESPACE, fleets.node_name(0)
BATCH = 50
NO_AUDIT = {**fleets.AUDIT_POLICY, "rules": [{"level": "None"}]}


def confine(cluster):
    manifest = cluster.dir / "confinement.yaml"
    manifest.write_bytes(subprocess.check_output(
        [tools("helm") / "helm", "template", "evictd", ROOT / "charts/evictd",
         "--namespace=default", "--kube-version=1.30.0", "--set=image.repository=evictd",
         "--show-only=templates/confinement.yaml"],
        env=environment({"KUBECONFIG": cluster.kubeconfig})))
    cluster.kubectl("create", f"--filename={manifest}")


def add_app(api, app):
    """A Deployment with one pod, which has the Deployment's name."""
    api.create(objects.workload("Deployment", NAMESPACE, app))
    api.create(shapes.pod(app, NODE, app))
    api.patch("Pod", NAMESPACE, f"{app}/status", shapes.running(app), STRATEGIC)


def detach(api, app):
    old = objects.owner("ReplicaSet", f"{app}-7d9c6b5f48")["uid"]
    api.patch("Pod", NAMESPACE, app, {"metadata": {
        "labels": {"pod-template-hash.evictd/detached": old},
        "annotations": {"evictd/detached": "{}"},
        "ownerReferences": [objects.owner("Deployment", app), {"uid": old, "$patch": "delete"}]}},
        STRATEGIC)


def evict(api, app):
    api.call("POST", path("Pod", NAMESPACE, f"{app}/eviction"),
             {"apiVersion": "policy/v1", "kind": "Eviction", "metadata": {"name": app}})


def post_event(api, app):
    api.create(objects.resource(
        "Event", NAMESPACE, app, reason="TaintManagerEviction", message="x" * 200,
        involvedObject={"kind": "Pod", "namespace": NAMESPACE, "name": app}))


def list_pods(api, **selector):
    api.items("Pod", NAMESPACE, resourceVersion="1", resourceVersionMatch="NotOlderThan",
              **selector)


def play(cluster, rounds):
    """For each kind of request, the CPU time of one in each round."""
    ours = Api(cluster.address, cluster.port, cluster.ca, cluster.add_user("evictd", RULES))
    kinds = {
        "Read of a node": lambda _: ours.get("Node", None, NODE),
        "Read of an owner": lambda app: ours.get("Deployment", NAMESPACE, app),
        "List of a workload's pods": lambda app: list_pods(ours, labelSelector=f"app={app}"),
        "Patch that detaches a pod": lambda app: detach(ours, app),
        "The same, with no confining policy": lambda app: detach(cluster.api, f"{app}-b"),
        "Eviction": lambda app: evict(ours, app),
        "Event": lambda app: post_event(ours, app)}
    fleets.each(lambda number: add_app(cluster.api, f"other-{number}"), range(1000))
    wait_for(lambda: ours.raw("PATCH", path("Pod", NAMESPACE, "other-0") + "?dryRun=All",
                              {"metadata": {"labels": {"a": "b"}}}, STRATEGIC)[0] == 422,
             "the confining policy")
    samples = defaultdict(list)
    for number in range(rounds):
        apps = [f"web-{number}-{each}" for each in range(BATCH)]
        fleets.each(lambda app: add_app(cluster.api, app), apps + [f"{app}-b" for app in apps])
        for kind, send in kinds.items():
            before = meter.cpu(cluster.api_server) + meter.cpu(cluster.etcd)
            fleets.each(send, apps)
            spent = meter.cpu(cluster.api_server) + meter.cpu(cluster.etcd) - before
            samples[kind].append(spent / BATCH)
    return samples


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=5, help=f"of {BATCH} requests of each kind")
    rounds = parser.parse_args().rounds
    with ControlPlane(audit_policy=NO_AUDIT) as cluster:
        cluster.api.add_namespace(NAMESPACE)
        cluster.api.create(shapes.node(NODE))
        confine(cluster)
        samples = play(cluster, rounds)
        print(f"\nThe median of {rounds} rounds; {report.machine(cluster)}.")
    report.table(["Request", "CPU of the API server and etcd"],
                 [[kind, report.duration(median(times))] for kind, times in samples.items()])


if __name__ == "__main__":
    main()
