"""No valid pod or node, however large or odd, is missed or misread."""
import functools
import sys
import time

import pytest

from cluster import objects
from cluster.objects import taint, toleration

DEPTH = 2500  # past jansson's limit of 2,048
sys.setrecursionlimit(4 * DEPTH)

DEEP = {"managedFields": [{
    "manager": "deep", "operation": "Update", "apiVersion": "v1", "fieldsType": "FieldsV1",
    "fieldsV1": functools.reduce(lambda inner, _: {"f:x": inner}, range(DEPTH), {})}]}
ODD_METADATA = {
    "nul": {"annotations": {"note": "a\0b"}},
    "escapes": {"annotations": {"a": "\\", "b": '\\"}]\n{', "c": "\U0001f600\u2028\x7f"}},
    "deep": DEEP,
    "field-names": {"annotations": {"deletionTimestamp": "2020-01-01T00:00:00Z", "uid": "0",
                                    "type": "DELETED", "phase": "Succeeded", "name": "other",
                                    "resourceVersion": "1", "taints": "[]", "spec": "{}"}},
}
ODD_SPECS = {
    "megabyte": {"containers": [{"name": "app", "image": "app", "args": ["x" * 1_100_000]}]},
    "many-tolerations": {"tolerations": [toleration(f"k{number}") for number in range(2000)]},
}


def create(case, item, metadata):
    item["metadata"].update(metadata)
    stored = case.api.create(item)["metadata"]
    assert metadata is not DEEP or str(stored["managedFields"]).count("f:x") == DEPTH


@pytest.mark.parametrize("oddity", [*ODD_METADATA, *ODD_SPECS])
def test_odd_pod(case, oddity):
    def add(name, *tolerations):
        pod = objects.pod(case.namespace, name, case.node)
        pod["spec"].update(ODD_SPECS.get(oddity, {}))
        pod["spec"]["tolerations"] = [*pod["spec"]["tolerations"], *tolerations]
        create(case, pod, ODD_METADATA.get(oddity, {}))

    add("listed")
    add("tolerant", toleration("a"))
    case.taint(taint("a"))
    case.removal("listed")
    add("watched")
    case.removal("watched")
    case.assert_untouched("tolerant", until=time.time() + 1)


@pytest.mark.parametrize("oddity", [*ODD_METADATA, "megabyte", "many-taints"])
def test_odd_node(case, oddity):
    node = objects.node(case.namespace)
    if oddity == "megabyte":
        node["status"]["images"] = [{"names": ["x" * 1000], "sizeBytes": 1}] * 1100
    case.nodes.append(case.namespace)
    create(case, node, ODD_METADATA.get(oddity, {}))
    case.pod("pod", toleration("k"), toleration("a", 2))
    others = [taint(f"k{number}", effect="NoSchedule") for number in range(500)]
    start = case.taint(*others * (oddity == "many-taints"), taint("k"), taint("a"))
    assert case.removal("pod").time >= start + 2


def test_text_that_imitates_the_node_name(case):
    tainted, clean = case.add_node(), case.add_node()

    def add_pair(suffix):
        for name, node, claimed in (("due", tainted, clean), ("safe", clean, tainted)):
            case.pod(f"{name}-{suffix}", node=node, labels={"nodeName": claimed}, annotations={
                "nodeName": claimed, "last": f'"spec":{{"nodeName":"{claimed}"}}'},
                nodeSelector={"nodeName": claimed})
        case.taint(taint("a"), node=tainted)
        case.removal(f"due-{suffix}")

    add_pair("listed")
    add_pair("watched")
    case.assert_untouched("safe-listed", "safe-watched", until=time.time() + 2)


def test_longest_names(case):
    name, key = "p" * 253, f"{'d' * 253}/{'k' * 63}"
    case.nodes.append(case.namespace.ljust(253, "n"))
    case.api.create(objects.resource("Node", None, case.node))
    case.pod(name)
    case.taint(taint(key, "v" * 63))
    case.removal(name)
    assert case.wait_log("evicted", name)["taint"] == f"{key}={'v' * 63}:NoExecute"
    case.wait_event(name, "TaintManagerEviction")


def test_pod_that_is_bound_to_a_node_that_is_tainted_already(case):
    case.api.create(objects.pod(case.namespace, "pod", None, [toleration("a", 3)]))
    case.taint(taint("a"))
    time.sleep(3)
    bound = time.time()
    case.api.call("POST", f"/api/v1/namespaces/{case.namespace}/pods/pod/binding",
                  {"metadata": {"name": "pod"}, "target": {"name": case.node}})
    case.assert_removed("pod", bound + 3)
