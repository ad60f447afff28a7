"""Where waiting for a replacement can't help, the plan says so, and nothing waits."""
import time

import pytest

from calling import assert_drained, cordon, is_held, kubectl_drain
from cluster import objects, wait_for
from cluster.api import STRATEGIC
from commanding import Command
from draining import SETTLES, add_spare, create, delays, deploy, edit, eventually, pods
from mishaps import (MARKS, downtime, evicted, name_of, real_patches, report_pods, staying,
                     wait_replacements)
from placing import ZONE, apart, asks, host_port, term
from planning import plan
from replacing import admit_patches, assert_settles, try_labels
from scene import SLACK
from servers import webhook
from test_floor import counting, fewest

pytestmark = MARKS
DAY = 86400
# This is far less than replaceFirst and forceAfter, and enough for a few of kubectl's tries.
PROMPTLY = 30


def dangers(case):
    items = plan(case, case.node, "--taint=evictd/drain:NoSchedule").values()
    return {danger for item in items for danger in item["dangers"]}


def deploy_leader_and_standby(case):
    """Only the leader is Ready, and all has been as it is for a day. Returns both pods."""
    [leader] = deploy(case, "web")
    add_spare(case, stalled=True)
    case.taint(objects.taint("cordon", effect="NoSchedule"))
    edit(case, "Deployment", "web", replicas=2)
    [standby] = wait_replacements(case, [leader])
    case.taint()
    since = objects.timestamp(time.time() - DAY)
    for node in case.nodes:
        case.api.patch("Node", None, f"{node}/status", {"status": {"conditions": [
            {**objects.node_ready(), "lastTransitionTime": since}]}})
    for name, ready in ((leader, True), (standby, False)):
        case.api.patch("Pod", case.namespace, f"{name}/status", {"status": {
            "phase": "Running", "startTime": since,
            "conditions": [{"type": "PodScheduled", "status": "True", "lastTransitionTime": since},
                           {"type": "Ready", "status": str(ready), "lastTransitionTime": since}],
            "containerStatuses": [{
                "name": "app", "image": "app", "imageID": "", "ready": ready, "restartCount": 0,
                "state": {"running": {"startedAt": since}}}]}}, STRATEGIC)
    return leader, standby


def hand_over(case, leader, standby):
    """Once the leader has gone, the standby leads, and the new pod stands by."""
    wait_for(lambda: leader not in staying(case), "the leader to go", PROMPTLY, 0.5)
    report_pods(case, wait_replacements(case, [leader, standby]), False)
    report_pods(case, [standby], True)


def test_a_leader_with_a_standby_is_downtime_and_its_drain_ends_once_that_is_accepted(case):
    leader, standby = deploy_leader_and_standby(case)
    assert "downtime" in dangers(case)
    assert "DOWNTIME" in Command(case, "drain", case.node).ends(3).stderr
    drain = Command(case, "drain", case.node, "--accept=downtime")
    hand_over(case, leader, standby)
    drain.ends(0)
    assert evicted(case) == [leader] and real_patches(case) == []


def container_in(**state):
    return {"containerStatuses": [{"name": "app", "image": "app", "imageID": "", "ready": False,
                                   "restartCount": 0, "state": {"running": None, **state}}]}


@pytest.mark.parametrize("status", [
    pytest.param(lambda: container_in(running={"startedAt": objects.timestamp()}),
                 id="after-a-slow-pull"),
    pytest.param(lambda: container_in(terminated={"exitCode": 1}), id="just-crashed"),
    pytest.param(lambda: {"conditions": [{"type": "ContainersReady", "status": "True"}]},
                 id="not-reported-since-its-nodes-outage")])
def test_a_sibling_is_no_standby_only_because_it_has_long_been_unready(case, status):
    leader, sibling = deploy_leader_and_standby(case)
    case.api.patch("Pod", case.namespace, f"{sibling}/status", {"status": status()}, STRATEGIC)
    cordon(case)
    assert is_held(case, leader)


def test_the_webhook_does_not_hold_a_leader_with_a_standby(case):
    leader, standby = deploy_leader_and_standby(case)
    drain = kubectl_drain(case)
    hand_over(case, leader, standby)
    assert_drained(case, drain)
    assert standby in staying(case)


def test_the_webhook_does_not_hold_a_lone_replica_that_keeps_its_successor_out_of_the_zone(case):
    _, spare = (case.add_node(**{ZONE: case.namespace}) for _ in range(2))
    case.api.set_taints(spare, objects.taint("cordon", effect="NoSchedule"))
    deploy(case, "web", annotations=delays(starts=3), **apart(term("web", ZONE)))
    case.api.set_taints(spare)
    with counting(case) as counts:
        assert_drained(case, kubectl_drain(case), PROMPTLY)
        assert_settles(case, "web", 1, [spare])
    assert downtime(counts("web")) < 3 + 2 * SLACK


def test_a_host_port_on_every_node_is_pending_and_then_done_in_seconds(case):
    nodes = [case.add_node() for _ in range(3)]
    create(case, "web", 3, **asks(ports=host_port(8080)))
    case.wait_running("web", nodes, SETTLES)
    assert dangers(case) == {"pending"}
    with counting(case) as counts:
        Command(case, "drain", case.node, "--accept=pending", f"--timeout={PROMPTLY}s").ends(0)
    assert fewest(counts("web")) == 2


@pytest.mark.parametrize("replicas", [1, 3])
def test_pods_whose_patches_admission_denies_go_within_their_floor(case, replicas):
    deploy(case, "web", replicas, annotations=delays(starts=1))
    spare = add_spare(case)
    admit_patches(case, "ValidatingWebhookConfiguration",
                  case.enter(webhook(case.cluster, lambda _: False)))
    eventually(lambda: try_labels(case, name_of(pods(case)[0]), {"a": "b"})["kind"] == "Status",
               "the webhook")
    assert dangers(case) == ({"downtime"} if replicas == 1 else set())
    if replicas == 1:
        assert "not now" in " ".join(Command(case, "drain", case.node).ends(3).stdout.split())
    with counting(case) as counts:
        Command(case, "drain", case.node, "--accept=downtime", f"--timeout={PROMPTLY}s").ends(0)
    assert fewest(counts("web")) == replicas - 1
    assert_settles(case, "web", replicas, [spare])
