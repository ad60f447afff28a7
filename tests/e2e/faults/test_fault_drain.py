"""`drain` and `wait` when a watch is lost, a reply is lost, or someone else writes."""
import json

from cluster import objects, wait_for
from cluster.objects import owner, taint
from commanding import MARKED, UNMARKED, Command, marks
from relay import POD_LIST, POD_WATCH, answer, hold_request, lose_reply, status

NODE_PATCH = r"PATCH /api/v1/nodes/(?!.*dryRun)"


def command(rig, relay, *words):
    wait_for(lambda: rig.api.items("ConfigMap", rig.namespace), "the ledger")
    flags = [] if words[0] == "undrain" else [f"--controller-namespace={rig.namespace}"]
    return Command(rig, *words, rig.node, *flags,
                   kubeconfig=rig.cluster.write_kubeconfig("admin", {"server": relay.url}))


def test_a_lost_watch_misses_no_loss(rig):
    rig.start(policy=rig.policy(paused=True))
    relay = rig.relay()
    made = rig.create(objects.workload("ReplicaSet", rig.namespace, "web"))
    web = {"owned_by": owner("ReplicaSet", "web", made["metadata"]["uid"])}
    rig.pod("old", **web)
    spare = rig.add_node()
    drain = command(rig, relay, "drain", "--yes").sees("waits until the pause ends").goes_on(3)
    lists = len(relay.requests(POD_LIST))
    assert lists == 2, "one for the plan, and one to watch from"

    relay.stall(POD_WATCH)
    rig.api.delete("Pod", rig.namespace, "old")
    rig.pod("new", node=spare, ready=False, **web)
    expired = {"type": "ERROR", "object": status(410, "Expired")}
    relay.inject(POD_WATCH, json.dumps(expired).encode() + b"\n", "end")
    drain.sees("1 of 1 pod gone").sees("a new pod is starting").goes_on()
    relay.inject(POD_WATCH, b"", "abort")
    rig.api.set_pod_status(rig.namespace, "new")
    drain.ends(0)
    assert len(relay.requests(POD_LIST)) == lists + 1


def test_a_taint_that_is_written_meanwhile_is_kept(rig):
    rig.start()
    relay = rig.relay()
    for verb, after in (("drain", MARKED), ("undrain", UNMARKED)):
        held = relay.on(NODE_PATCH, hold_request, times=1)
        running = command(rig, relay, verb)
        held.wait()
        relay.wait_held(NODE_PATCH)
        theirs = taint(f"during-{verb}", effect="PreferNoSchedule")
        rig.taint(*rig.api.get("Node", None, rig.node)["spec"].get("taints", []), theirs)
        relay.release(NODE_PATCH)
        running.ends(0)
        assert marks(rig) == after
        assert theirs in rig.api.get("Node", None, rig.node)["spec"]["taints"]


def test_the_cordon_is_remembered_though_the_reply_is_lost(rig):
    rig.start()
    relay = rig.relay()
    lost = relay.on(NODE_PATCH, lose_reply, times=1)
    assert "is cordoned and tainted" in command(rig, relay, "drain").ends(0).stdout
    assert lost.hits
    command(rig, relay, "undrain").ends(0)
    assert marks(rig) == UNMARKED


def test_a_dry_run_is_refused(rig):
    rig.start("--dry-run")
    assert "is in a dry run" in command(rig, rig.relay(), "drain", "--yes").ends(1).stderr
    assert marks(rig) == UNMARKED


def test_no_node_is_tainted_until_all_are_cordoned(rig):
    rig.start()
    relay, first, second = rig.relay(), rig.node, rig.add_node()
    relay.on(rf"PATCH /api/v1/nodes/{second}\?(?!.*dryRun)", answer(403))
    drain = command(rig, relay, "drain", second).ends(1)
    assert "0 of 2 nodes tainted" in drain.stderr and "To undo:" in drain.stderr
    assert [marks(rig, first), marks(rig, second)] == [(True, False, True), UNMARKED]
    command(rig, relay, "undrain", second).ends(0)
    assert marks(rig, first) == UNMARKED
