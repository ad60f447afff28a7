"""The webhook fails open, and anyone may send it anything."""
import base64
import contextlib
import signal
import socket
import ssl
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from calling import (WEBHOOK_RULE, Webhook, assert_drained, connect, cordon, evict,
                     evict_until_gone, is_held, kubectl_drain, post, review_of)
from cluster import objects, webhook
from cluster.api import STRATEGIC
from cluster.objects import taint
from draining import add_spare, deploy, eventually, pods
from replacing import assert_settles, detached, patches, serving, wait_detached
from support import RULES

pytestmark = [pytest.mark.usefixtures("kubelet"), pytest.mark.no_heartbeats,
              pytest.mark.controllers("endpointslice")]
SELF_TEST = "evictd:self-test"


def is_reviewed(scene, hook):
    hook.balancer.cut()
    time.sleep(0.3)
    return evict(scene, SELF_TEST, "?dryRun=All")[0] == 429


def set_bundle(scene, hook, text):
    scene.api.patch(webhook.KIND, None, hook.name, {"webhooks": [
        {"name": "evictions.webhook.evictd", "clientConfig": {"caBundle": text}}]}, STRATEGIC)


def take_right(scene, hook, verb, resource):
    rules = [{**each, "verbs": [one for one in each["verbs"]
                                if one != verb or resource not in each["resources"]] or ["none"]}
             for each in [*RULES, WEBHOOK_RULE]]
    scene.api.patch("ClusterRole", None, hook.user, {"rules": rules})
    time.sleep(1)


@contextlib.contextmanager
def pause(scene, hook, caller):
    """A review fails open if it reaches a frozen replica, or takes a dead one's connection."""
    caller.send_signal(signal.SIGSTOP)
    time.sleep(3)
    try:
        yield
        is_reviewed(scene, hook)
    finally:
        caller.send_signal(signal.SIGCONT)


def test_frozen_or_dead_replicas_hold_nothing_and_the_next_gives_the_pod_back(scene):
    hook = Webhook(scene, lease=4)
    [a], [b], [c] = (deploy(scene, app) for app in "abc")
    spare = add_spare(scene, stalled=True)
    cordon(scene)
    assert all(is_held(scene, name) for name in (a, b, c))
    wait_detached(scene, 3)
    with hook.replicas[0].frozen(), hook.replicas[1].frozen():
        assert evict(scene, a)[0] == 201
    for replica in hook.replicas:
        replica.kill()
    assert evict(scene, b)[0] == 201
    cordon(scene, False)
    hook.add_replica().wait_log("given back")
    scene.kubelet.resume(spare)
    assert assert_settles(scene, "c", 1, scene.nodes) == [c]


def test_leaders_that_stop_freeze_or_die_in_mid_drain_cost_no_downtime(scene):
    hook = Webhook(scene, lease=4)
    [name], _ = deploy(scene, "web"), deploy(scene, "db", 2, kind="StatefulSet")
    spare = add_spare(scene, stalled=True)
    with serving(scene, web=1, db=2) as fewest:
        drain = kubectl_drain(scene)
        wait_detached(scene)
        [replacement] = eventually(lambda: {pod["metadata"]["name"] for pod in pods(
            scene, "app=web")} - {name}, "the replacement")
        time.sleep(2)
        hook.terminate(hook.leader)
        hook.add_replica()
        leader, standby = hook.leader, hook.standby
        with (pause(scene, hook, drain), leader.frozen(),
              contextlib.closing(connect(standby)) as connection):
            while not standby.logs("leading"):
                assert post(connection, review_of(scene.namespace, name))[1]["allowed"] is False
            leader.kill()
        last = hook.add_replica()
        with pause(scene, hook, drain):
            standby.kill()
        last.wait_log("leading")
        scene.kubelet.resume(spare)
        assert_drained(scene, drain)
        assert assert_settles(scene, "web", 1, [spare]) == [replacement]
        assert_settles(scene, "db", 2, [spare])
    assert (fewest("web"), fewest("db")) == (1, 1)


def test_force_after_runs_on_through_a_restart(scene):
    hook = Webhook(scene, count=1, lease=4,
                   policy="rules: [{match: {taints: [evictd/eviction]}, forceAfter: 8s}]")
    [name] = deploy(scene, "web")
    add_spare(scene, stalled=True)
    cordon(scene)
    assert is_held(scene, name)
    ends = time.monotonic() + 8
    hook.leader.stop()
    hook.add_replica()
    time.sleep(max(ends - time.monotonic(), 0))
    assert detached(pods(scene)) == [name] and not is_held(scene, name)


def test_a_pause_and_a_dry_run_hold_nothing_and_give_pods_back(scene):
    hook = Webhook(scene, count=1)
    names = {app: deploy(scene, app.lower())[0] for app in ("paused", "dryRun", "kept")}
    add_spare(scene, stalled=True)
    cordon(scene)
    for key in ("paused", "dryRun"):
        assert is_held(scene, names[key]) and is_held(scene, names["kept"])
        wait_detached(scene, 2)
        hook.set_policy(f"{key}: true")
        eventually(lambda: not detached(pods(scene)), "the pods to go back")
        assert not is_held(scene, names[key])
        hook.set_policy("{}")
        eventually(lambda: sum(1 for pod in pods(scene, "app=kept")
                               if "deletionTimestamp" not in pod["metadata"]) == 1, "the surplus")


def test_a_lost_right_holds_no_drain_up(scene):
    hook = Webhook(scene, count=1)
    lost = {"a": ("patch", "pods"), "b": ("get", "deployments"), "c": ("list", "pods")}
    names = {app: deploy(scene, app) for app in lost}
    add_spare(scene, stalled=True)
    cordon(scene)
    for app, right in lost.items():
        take_right(scene, hook, *right)
        evict_until_gone(scene, names[app], lambda _: 1, patience=15)
    assert not detached(pods(scene))


def test_certificates_are_renewed_with_no_failed_review_and_put_back(scene):
    hook = Webhook(scene, "--webhook-cert-lifetime=12s")
    first = base64.b64decode(hook.bundle()).decode()
    reviews = 0
    while min(len(each.logs("certificate made")) for each in hook.replicas) < 4:
        assert is_reviewed(scene, hook)
        reviews += 1
    blocks = base64.b64decode(hook.bundle()).decode().split("-----END CERTIFICATE-----\n")[:-1]
    assert reviews > 10 and len(blocks) <= 6 and not any(block in first for block in blocks)

    for damage in (None, base64.b64encode(b"garbage").decode()):
        set_bundle(scene, hook, damage)
        eventually(lambda: hook.bundle() != damage and is_reviewed(scene, hook), "the bundle")

    [name] = deploy(scene, "web")
    cordon(scene)
    take_right(scene, hook, "patch", "validatingwebhookconfigurations")
    # A replica's next certificate may be published already, but not the one after it.
    wanted = {each: len(each.logs("certificate made")) + 2 for each in hook.replicas}
    eventually(lambda: all(len(each.logs("certificate made")) >= count
                           for each, count in wanted.items()), "the certificates to expire")
    assert not is_reviewed(scene, hook)
    assert evict(scene, name)[0] == 201
    hook.leader.wait_log("certificate not published")
    hook.leader.wait_metric("evictd_webhook_active", 0, timeout=60)
    take_right(scene, hook, "none", "none")
    hook.leader.wait_metric("evictd_webhook_active", 1, timeout=60)


def test_with_no_drain_it_watches_no_pod(scene):
    hook = Webhook(scene, count=1)
    [name], _ = deploy(scene, "web"), add_spare(scene)
    scene.taint(taint("dedicated", effect="NoSchedule"), node=scene.nodes[1])
    assert evict(scene, name)[0] == 201
    assert hook.leader.metric("evictd_watch_up", resource="pods") == 0
    assert not scene.audit.requests(user=f"system:serviceaccount:default:{hook.user}",
                                    resource="pods", verb="watch")


def test_forged_huge_malformed_and_slow_requests(scene):
    hook = Webhook(scene, count=1)
    replica, namespace = hook.leader, scene.namespace
    [name] = deploy(scene, "web")
    add_spare(scene)

    def send(body, route="/"):
        with contextlib.closing(connect(replica)) as connection:
            return post(connection, body, route)

    silent = scene.enter(socket.create_connection(replica.webhook_address))
    slow = scene.enter(contextlib.closing(connect(replica)))
    slow.sock.sendall(b"POST / HTTP/1.1\r\nHost: a\r\nContent-Length: 60000\r\n\r\n{")
    lie = {"spec": {"nodeName": "cordoned"}, "metadata": {"name": name}}
    for body in (review_of(namespace, name, object=lie, oldObject=lie),
                 review_of(namespace, "../../nodes"), review_of("a/b?c", name),
                 review_of(namespace, name + "\0"), review_of(namespace, "absent")):
        assert send(body) == send(body, "/relayed") == (200, {"uid": "1", "allowed": True})
    for body in (b"", b"{", b"[]", b"\xff" * 100, b'{"request":' + b"[" * 60000, b"{}"):
        assert send(body)[0] == 400
    with contextlib.closing(connect(replica)) as huge:
        huge.request("POST", "/", headers={"Content-Length": str(65537)})
        assert huge.getresponse().status == 413
    with pytest.raises(OSError), contextlib.closing(connect(replica)) as endless:
        post(endless, iter(lambda: b" " * 10000, None))

    def flood(_):
        with contextlib.closing(connect(replica)) as connection:
            while time.time() < due + 1 or 503 not in seen and time.time() < due + 60:
                seen.add(post(connection, review_of(namespace, "absent"))[0])

    seen, other = set(), scene.add_node()
    scene.pod("due", objects.toleration("soon", 3), node=other)
    due = scene.taint(taint("soon"), node=other) + 3
    with ThreadPoolExecutor(8) as pool:
        list(pool.map(flood, range(8)))
    scene.assert_removed("due", due)
    assert seen == {200, 503}

    for each in (silent, slow.sock):
        each.settimeout(30)
        with contextlib.suppress(ssl.SSLError, ConnectionError):
            while each.recv(4096):
                pass
    assert patches(scene) == [] and list(scene.running("web")) == [name]
    assert not replica.logs("standing by")
