"""Connections go silent, break or are sent away, and credentials change under them."""
import json
import shutil
import time

import pytest

from cluster import wait_for
from cluster.objects import taint, toleration
from cluster.pki import Authority
from relay import NODE_LIST, NODE_WATCH, POD_WATCH
from rig import RECOVERY, both_protocols
from scene import SLACK, sleep_until

with_and_without_election = pytest.mark.parametrize(
    "leader_elect", [False, True], ids=["alone", "elected"])


@with_and_without_election
def test_idle_connection_that_goes_silent_is_replaced_within_20_seconds(rig, leader_elect):
    wire = rig.wire()
    evictd = rig.start(via=wire, leader_elect=leader_elect)
    rig.pod("pod")
    time.sleep(1)
    silent = wire.silence()
    rig.taint(taint("a"))
    rig.assert_removed("pod", silent, 20)
    assert evictd.metric("evictd_connection_resets_total") == 1
    assert len(evictd.logs("connection replaced")) == 1


@with_and_without_election
@pytest.mark.parametrize("change", ["taint-lifted", "toleration-raised"])
def test_change_during_silence_saves_the_pod(rig, leader_elect, change):
    wire = rig.wire()
    rig.start(via=wire, leader_elect=leader_elect)
    rig.schedule(4)
    wire.silence()
    if change == "taint-lifted":
        rig.taint()
    else:
        rig.tolerate("pod", 3600)
    rig.assert_works(20)
    rig.assert_untouched("pod", until=time.time() + 3)


def test_healthy_idle_connection_is_kept(rig):
    relay = rig.relay()
    evictd = rig.start(via=relay)
    time.sleep(25)
    assert len(relay.accepted) == len(relay.requests(NODE_WATCH)) == 1
    assert evictd.metric("evictd_watch_stale_seconds", resource="nodes") < 15


def test_repeated_cuts_move_no_deadline(rig):
    wire = rig.wire()
    rig.start(via=wire, leader_elect=True)
    due = rig.schedule(16)
    while time.time() < due - 8:
        wire.cut()
        time.sleep(1)
    rig.assert_removed("pod", due)
    assert len(wire.accepted) > 2


@both_protocols
def test_taint_replaced_during_a_cut_starts_afresh(rig, protocol):
    relay = rig.relay(protocol)
    rig.start(via=relay)
    due = rig.schedule(8)
    relay.cut(stay_down=True)
    sleep_until(due - 4)
    rig.taint()
    again = rig.taint(taint("a"))
    relay.restore()
    rig.assert_removed("pod", again + 8, RECOVERY)


@pytest.mark.parametrize("then", ["streams-go-on", "closed", "silent"])
def test_goaway(rig, then):
    relay = rig.relay()
    rig.start(via=relay, leader_elect=True)
    due = rig.schedule(6)
    relay.wait_open(POD_WATCH)
    relay.go_away()
    if then == "closed":
        relay.cut()
    elif then == "silent":
        relay.stall("watch=")  # while probes succeed on the new connection
    rig.assert_works(20 if then == "silent" else SLACK + 1)
    rig.assert_removed("pod", due, 20 if then == "silent" else SLACK)
    assert len(relay.accepted) > 1
    assert len(relay.requests(NODE_LIST)) == 1


def test_real_server_sends_goaway(scene):
    """With this flag, it does so after one request in fifty."""
    def restart(*flags):
        scene.cluster.stop_api_server()
        scene.cluster.start_api_server(*flags)

    restart("--goaway-chance=0.02")
    try:
        evictd = scene.start(leader_elect=True)
        names = [f"pod-{number}" for number in range(150)]
        for name in names:
            scene.pod(name, toleration("a", 2))
        due = scene.taint(taint("a")) + 2
        for name in names:
            scene.assert_removed(name, due, RECOVERY)
        assert {request.resource for request in scene.attempts()} == {"pods/eviction"}
        assert len(evictd.logs("leading")) == 1
    finally:
        restart()


def start_with_files(rig, server):
    """Returns the token's file, the CA's file and the token's service account."""
    folder = rig.cluster.dir / rig.namespace
    folder.mkdir()
    token, ca, kubeconfig = folder / "token", folder / "trusted.crt", folder / "kubeconfig"
    account = rig.add_user()
    token.write_text(rig.cluster.tokens[account])
    shutil.copy(rig.cluster.ca, ca)
    kubeconfig.write_text(json.dumps(rig.cluster.config(
        {"tokenFile": str(token)}, {"server": server, "certificate-authority": str(ca)})))
    rig.start(kubeconfig=kubeconfig, leader_elect=True)
    return token, ca, account


@pytest.mark.long
def test_token_is_read_again_every_minute(rig):
    token, _, _ = start_with_files(rig, rig.cluster.server)
    successor = rig.add_user()
    token.write_text(rig.cluster.tokens[successor])
    wait_for(lambda: rig.audit.requests(0, rig.namespace,
                                        user=f"system:serviceaccount:default:{successor}"),
             "the new token", 60 + 2 + SLACK, 1)
    assert rig.assert_works(SLACK).user.endswith(successor)


def test_revoked_token_is_read_again_at_once(rig):
    token, _, account = start_with_files(rig, rig.cluster.server)
    rig.api.delete("ServiceAccount", "default", account)
    # The API server remembers a good token for 10 s.
    wait_for(lambda: 'code="401"' in rig.evictd.get("/metrics")[1], "a 401", interval=0.5)
    successor = rig.add_user()
    token.write_text(rig.cluster.tokens[successor])
    assert rig.assert_works().user.endswith(successor)
    assert not any(rig.cluster.tokens[name] in rig.evictd.output() for name in (account, successor))


def test_ca_rotation(rig):
    relay = rig.relay()
    _, ca, _ = start_with_files(rig, relay.url)
    due = rig.schedule(4)
    authority = Authority(ca.parent, "next-ca")
    relay.tls.load_cert_chain(*authority.issue("server", "/CN=kube-apiserver", "IP:127.0.0.1"))
    cut = relay.cut()
    rig.assert_untouched("pod", until=due + 3)
    assert not relay.requests("", cut), "evictd talked to a server that it can't verify"
    trusted = time.time()
    shutil.copy(authority.cert, ca)
    rig.assert_removed("pod", trusted, RECOVERY)
