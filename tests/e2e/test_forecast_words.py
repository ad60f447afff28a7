"""What `plan` calls a danger, and what it does not, in clusters that are written down."""
import json
import time

import pytest

from cluster import objects
from cluster.objects import UNREACHABLE, taint, timestamp
from planning import by_name, pick
from test_forecast import OFF, PREVIEW, having, node, pod, rows, say
from variants import YAML_VARIANTS, each

DRAIN = "a", "--taint=evictd/drain:NoSchedule"
ACCEPT = "evictd/accept"


def workload(kind, name, replicas=1, annotations=None, **spec):
    item = objects.workload(kind, "shop", name, replicas)
    item["metadata"].update(uid=name, annotations=annotations)
    item["spec"].update(spec)
    return item


def terminating(item, ago=5):
    item["metadata"].update(deletionTimestamp=timestamp(time.time() - ago + 30),
                            deletionGracePeriodSeconds=30)
    return item


@pytest.mark.parametrize("on_pods, on_owner, code", [
    (["downtime", "downtime"], None, 0), ([None, None], " lost ,downtime\n", 0),
    ([None, None], "any", 0), (["downtime", None], None, 3), (["pending"] * 2, "Downtime", 3)])
def test_fail_on_passes_what_an_annotation_accepts(on_pods, on_owner, code):
    items = [workload("Deployment", "web", 2, on_owner and {ACCEPT: on_owner}),
             *(pod(f"web-{n}", annotations=text and {ACCEPT: text})
               for n, text in enumerate(on_pods))]
    text = say(items, *PREVIEW, "--fail-on=any", code=code)
    assert ("DOWNTIME (accepted by the annotation evictd/accept)" in text) == (code == 0)
    assert ('"Downtime", which is no danger' in text) == (on_owner == "Downtime")
    assert pick(rows(items)["web-1"], "dangers", "accepted") == (
        ["downtime"], ["downtime"] if code == 0 else [])


@pytest.mark.parametrize("replicas", [2, 3])
@pytest.mark.parametrize("stage", ["terminating", "missing", "starting"])
def test_a_stateful_set_in_mid_drain_is_in_no_danger(replicas, stage):
    moved = {"terminating": [terminating(pod("db-0", kind="StatefulSet"))], "missing": [],
             "starting": [pod("db-0", kind="StatefulSet", on="spare", ready=False, age=9)]}[stage]
    found = rows([workload("StatefulSet", "db", replicas), *moved,
                  *(pod(f"db-{n}", kind="StatefulSet") for n in range(1, replicas))], *DRAIN)
    assert [item["dangers"] for item in found.values() if item["dangers"]] == []
    assert found["db-1"]["stateText"] == (
        f"waits for {'db-0' if moved else 'another pod to be Ready'} "
        f"({replicas - 1} of {replicas} must stay up)")


@pytest.mark.parametrize("rule, key, age, fails", [
    ("gracePeriod: 1h", "t", 0, False), ("gracePeriod: 1h", "t", 3700, True),
    ("gracePeriod: 10s", "t", 0, True), ("gracePeriod: 1h, emptyWithin: 1m", "t", 0, True),
    ("gracePeriod: 1m, match: {workloads: [Job]}", "t", 0, False),
    ("gracePeriod: 1h", UNREACHABLE, 0, True)])
def test_a_job_with_time_to_finish(rule, key, age, fails):
    items = [node("a", taint(key, added=time.time() - age)),
             workload("Job", "report", backoffLimit=0),
             pod("report-1", kind="Job", restartPolicy="Never", age=9000)]
    plan = json.loads(say(items, "a", "-ojson", policy=f"{OFF}rules: [{{{rule}}}]"))
    assert pick(plan["items"][0], "dangers", "laterDangers") == (
        (["job-fails"], []) if fails else ([], ["job-fails"]))
    assert any("has time to finish" in note for note in plan["notes"]) != fails


@pytest.mark.parametrize("replaced", [False, True])
def test_an_operators_pod_on_a_dead_node(replaced):
    items = [node("a", taint(UNREACHABLE, added=time.time() - 400)),
             terminating(pod("kafka-0", kind="StrimziPodSet", ready=False), 100),
             pod("kafka-1", kind="StrimziPodSet", on="spare", age=50 if replaced else 3600)]
    assert having("stuck", items, "a") == ([] if replaced else ["kafka-0"])


def requesting(name, requests, **options):
    return pod(name, containers=[{"name": "app", "resources": {"requests": requests}}], **options)


@pytest.mark.parametrize("from_class", [True, False])
def test_an_extended_resource_from_a_device_class(from_class):
    item = requesting("web-1", {"example.com/gpu": "1"})
    if from_class:
        item["status"]["extendedResourceClaimStatus"] = {"requestMappings": [
            {"containerName": "app", "resourceName": "example.com/gpu", "requestName": "r"}]}
    output = say([item], *DRAIN, "-ojson")
    assert by_name(output)["web-1"]["dangers"] == ([] if from_class else ["pending", "downtime"])
    assert ("A DeviceClass is not modelled" in output) == from_class


@pytest.mark.parametrize("version, best", [("v1.34.3", "even"), ("v1.36.1-eks-5", "skewed"),
                                           ("v1.37.0", "skewed")])
def test_the_balance_score_is_the_releases(version, best):
    """The two nodes are as full. One ends up better balanced, and the other gains more balance."""
    nodes = [node(name) for name in ("a", "even", "skewed")] + [node("spare", taint("full"))]
    for item in nodes:
        item["status"]["nodeInfo"] = {"kubeletVersion": version}
    output = say([*nodes, requesting("web-1", {"cpu": "8", "memory": "0"}),
                  requesting("one-1", {"cpu": "16", "memory": "64Gi"}, on="even"),
                  requesting("two-1", {"cpu": "0", "memory": "128Gi"}, on="skewed")],
                 *PREVIEW, "-ojson")
    assert by_name(output)["web-1"]["landsOn"][0] == best
    assert ("1.36 stands in" in output) == ("1.37" in version)


@pytest.mark.parametrize("spec, note", [
    ({"hostNetwork": True, "hostUsers": False}, "features that nodes declare"),
    ({"containers": [{"name": "app", "restartPolicyRules": [{"action": "RestartAllContainers"}]}]},
     "features that nodes declare"),
    ({"schedulingGroup": {"podGroupName": "all"}}, "Scheduling groups")])
def test_a_note_for_what_is_not_modelled(spec, note):
    assert note in say([pod("web-1", **spec)], *PREVIEW)
    assert note not in say([pod("web-1")], *PREVIEW)


@each({"plain": str.encode, **YAML_VARIANTS})
def test_a_plan_takes_helm_values(tmp_path, save):
    (tmp_path / "values.yaml").write_bytes(save(
        "webhook:\n  enabled: true  # on\npolicy:\n  rules:\n    - name: slow\n"
        "      gracePeriod: 1h\n"))
    found = rows([pod("web-1")], *PREVIEW, f"--config={tmp_path}/values.yaml")["web-1"]
    assert pick(found, "rule", "secondsLeft") == ("slow", 3600)
