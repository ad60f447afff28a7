"""Each filter: `plan` says where a replacement goes, and the real scheduler puts it there."""
import pytest

from cluster import objects, wait_for
from cluster.objects import UNREACHABLE, taint, toleration
from placing import (HOST, PATIENCE, REQUIRED, ZONE, Site, apart, app_of, asks, container,
                     host_port, in_zones, near, spread, term)

pytestmark = [pytest.mark.usefixtures("kubelet"), pytest.mark.no_heartbeats]


def compare(site, source, expected):
    """`expected` gives each leaving app's node, or a part of the reason why it has none.

    The first filters refuse other tests' nodes too, so their parts have no count.
    """
    plan, replacements = site.drain(source)
    check(plan, replacements, expected)
    return {item["name"]: item for item in plan["items"]}, replacements


def check(plan, replacements, expected):
    planned = {item["name"].rpartition("-")[0]: item for item in plan["items"]}
    real = {app_of(pod): pod["spec"].get("nodeName") for pod in replacements}
    assert set(planned) == set(expected)
    for app, outcome in expected.items():
        item = planned[app]
        assert "loop" not in item["dangers"], app
        if ":" in outcome:
            assert any(part.endswith(outcome) for part in item["pendingReason"].split("; ")), app
            assert ("pending" in item["dangers"], item["landsOn"], real[app]) == (True, [], None)
        else:
            assert (item["landsOn"], item["pendingReason"], real[app]) == ([outcome], None, outcome)


def test_taints_cordons_selectors_and_node_affinity(case):
    site = Site(case)
    source, reserved = site.node("a"), site.node("b", [taint("team", "x", "NoSchedule")])
    cordoned, plain = site.node("c"), site.node("d")
    case.api.patch("Node", None, cordoned, {"spec": {"unschedulable": True}})
    site.run("plain", source)
    site.run("team", source, tolerations=[toleration("team", effect=None)],
             affinity={"nodeAffinity": {REQUIRED: in_zones("b", "c")}})
    site.run("pinned", source, nodeSelector={ZONE: "c"})
    compare(site, source, {"plain": plain, "team": reserved, "pinned": ": cordoned"})


def test_requests(case):
    site = Site(case)
    source, target = site.node(gpu="2"), site.node(cpu="1", memory="1Gi", gpu="1")
    case.create(objects.resource("RuntimeClass", None, case.namespace, handler="sandbox",
                                 overhead={"podFixed": {"cpu": "600m"}}))
    sidecar = {**container("proxy", cpu="600m"), "restartPolicy": "Always"}
    site.run("resident", target, **asks(memory="512Mi"))
    site.run("cpu", source, **asks(cpu="1001m"))
    site.run("memory", source, **asks(memory="513Mi"))
    site.run("gpu", source, **asks(gpu="2"))
    site.run("init", source, initContainers=[container("setup", cpu="2")])
    site.run("sidecar", source, initContainers=[sidecar], **asks(cpu="500m"))
    site.run("after-sidecar", source, initContainers=[sidecar, container("setup", cpu="500m")])
    site.run("overhead", source, runtimeClassName=case.namespace, **asks(cpu="500m"))
    site.run("pod-level", source, resources={"requests": {"cpu": "2"}}, **asks(cpu="100m"))
    site.run("exact", source, initContainers=[container("setup", cpu="1"), sidecar],
             **asks(cpu="400m", memory="0.5Gi", gpu="1"))
    compare(site, source, {
        "exact": target, "memory": "1 node: insufficient memory",
        "gpu": "1 node: insufficient example.com/gpu",
        **dict.fromkeys(["cpu", "init", "sidecar", "after-sidecar", "overhead", "pod-level"],
                        "1 node: insufficient cpu")})


def test_pod_count(case):
    site = Site(case)
    source, full = site.node(), site.node(pods="1")
    site.run("resident", full)
    site.run("web", source)
    compare(site, source, {"web": "1 node: too many pods"})


def test_host_ports(case):
    site = Site(case)
    source, target = site.node(), site.node()
    site.run("resident", target, **asks(ports=host_port(80, hostIP="10.0.0.1")))
    site.run("any", source, **asks(ports=host_port(80)))
    site.run("udp", source, **asks(ports=host_port(80, protocol="UDP")))
    site.run("beside", source, **asks(ports=host_port(80, hostIP="10.0.0.2")))
    compare(site, source, {"any": "1 node: host port in use", "udp": target, "beside": target})


def test_pod_affinity(case):
    site = Site(case)
    source, first, second = site.node("a"), site.node("b"), site.node("c")
    site.run("db", first)
    site.run("cache", first)
    site.run("web", source, **near(term("db", ZONE)))
    site.run("both", source, **near(term("db"), term("cache")))
    site.run("first", source, nodeSelector={ZONE: "c"}, **near(term("first")))
    site.run("follower", source, **near(term("leader")))
    site.run("leader", source, nodeSelector={ZONE: "c"})
    compare(site, source, {"web": first, "both": "2 nodes: pod affinity rules not met",
                           "first": second, "follower": second, "leader": second})


def test_pod_anti_affinity(case):
    site = Site(case)
    source, first, second = site.node("a"), site.node("b"), site.node("c")
    site.run("web", source, first, second, **apart(term("web")))
    site.run("guard", first, labels={"track": "old"}, **apart(term("shunned", ZONE)))
    site.run("shunned", source)
    site.run("selecting", source, **apart(
        term("guard", namespaceSelector={"matchLabels": case.labels})))
    site.run("keyed", source, labels={"track": "new"}, nodeSelector={ZONE: "b"},
             **apart(term("guard", matchLabelKeys=["track"])))
    compare(site, source, {"web": "2 nodes: pod anti-affinity rules not met", "shunned": second,
                           "selecting": second, "keyed": first})


def test_topology_spread(case):
    site = Site(case)
    source, first, second, _ = site.node("a"), site.node("b"), site.node("c"), site.node()
    site.run("web", source, first, second, **spread("web"))
    site.run("honor", source, first, first, second, **spread("honor", nodeTaintsPolicy="Honor"))
    site.run("few", source, first, second,
             **spread("few", nodeTaintsPolicy="Honor", minDomains=3))
    unmet = "2 nodes: topology spread constraints not met"
    compare(site, source, {"web": unmet, "honor": second, "few": unmet})


def test_volumes(case):
    site = Site(case)
    source, first, second = site.node("a"), site.node("b"), site.node("c")
    site.run("zonal", source, **site.volume("zonal", nodeAffinity={"required": in_zones("a")}))
    site.run("regional", source,
             **site.volume("regional", nodeAffinity={"required": in_zones("a", "b")}))
    site.run("labelled", source, **site.volume("labelled", labels={ZONE: "a__c"}))
    compare(site, source, {"zonal": "2 nodes: volume node affinity conflict", "regional": first,
                           "labelled": second})


def test_preemption(case):
    site = Site(case)
    source, first, second = site.node(), site.node(cpu="1"), site.node(cpu="1")
    site.run("low", first, **asks(cpu="500m"))
    site.run("peer", first, **asks(cpu="500m"), **site.priority(100))
    site.run("mid", second, **asks(cpu="1"), **site.priority(50))
    site.run("high", source, **asks(cpu="500m"), **site.priority(100))
    site.run("polite", source, **asks(cpu="600m"), **site.priority(90, preemptionPolicy="Never"))
    items, replacements = compare(
        site, source, {"high": first, "polite": "2 nodes: insufficient cpu"})
    assert items["high-0"]["displaces"] == [f"{case.namespace}/low-0"]
    assert sorted(map(app_of, replacements)) == ["high", "low", "polite"]


def test_a_dead_node_takes_no_replacement_and_keeps_its_pods(case):
    site = Site(case)
    source, neighbour = site.node("a"), site.node("a")
    brief = {"tolerations": [toleration(UNREACHABLE, 1)]}
    site.run("web", source, **brief)
    site.run("alone", source, **brief, **apart(term("alone", ZONE)))
    site.run("single", source, **brief, **site.volume("data", "ReadWriteOncePod"))
    site.run("pinned", source, **brief, nodeSelector={HOST: source})
    plan = site.plan([source], [taint(UNREACHABLE)])
    case.kubelet.silence(source)
    case.api.patch("Node", None, f"{source}/status", {"status": {"conditions": [
        {**objects.node_ready(), "status": "Unknown"}]}})
    wait_for(lambda: len(case.api.get("Node", None, source)["spec"].get("taints", [])) == 2,
             "the node lifecycle controller to set both taints", PATIENCE)
    check(plan, site.settle([source], stranded=True), {
        "web": neighbour, "alone": "1 node: pod anti-affinity rules not met",
        "single": "1 node: ReadWriteOncePod claim in use",
        "pinned": ": node affinity or selector not matched"})
