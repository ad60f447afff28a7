"""What `plan` and `explain` say of clusters that are written down, with no server."""
import fcntl
import hashlib
import json
import os
import pty
import re
import struct
import subprocess
import termios
import time

import pytest

from cluster import objects
from cluster.objects import OUT_OF_SERVICE, UNREACHABLE, epoch, owner, taint, timestamp, toleration
from planning import by_name, pick
from support import BINARY, environment, run

PREVIEW = "a", "--taint=t:NoExecute"
OFF = "builtinIsOff: true\n"


def node(name, *taints):
    item = objects.node(name)
    item["metadata"]["uid"] = name
    return {**item, "spec": {"taints": list(taints)}}


def pod(name, *tolerations, on="a", kind="Deployment", ready=True, start_up=5, age=3600,
        namespace="shop", labels=None, **options):
    """Its app and its owner are named as it is, up to the dash."""
    app, born = name.split("-")[0], time.time() - age
    item = objects.pod(
        namespace, name, on, tolerations, labels={
            "app": app, "pod-template-hash": "h", **(labels or {})},
        owned_by=owner("ReplicaSet", f"{app}-h") if kind == "Deployment" else kind and owner(
            kind, app), **options)
    item["metadata"].update(uid=name, creationTimestamp=timestamp(born))
    return {**item, "status": {"phase": "Running", "conditions": [
        {"type": "Ready", "status": str(ready), "lastTransitionTime": timestamp(born + start_up)}]}}


def budget(name, healthy, desired, selector=None):
    item = objects.budget("shop", name)
    item["spec"]["selector"] = item["spec"]["selector"] if selector is None else selector
    return {**item, "status": {"currentHealthy": healthy, "desiredHealthy": desired,
                               "disruptionsAllowed": max(healthy - desired, 0)}}


def ledger(policy, **data):
    return objects.resource("ConfigMap", "evictd", "evictd-ledger",
                            data={"version": "1", "policy.yaml": policy, **data})


def stamp(text, ago):
    return f"{hashlib.sha256(text.encode()).hexdigest()[:16]} {int((time.time() - ago) * 1000)}\n"


def dump(items, policy):
    given = {(item["kind"], item["metadata"]["name"]) for item in items}
    usual = [item for item in (node("a"), node("spare"), ledger(policy))
             if (item["kind"], item["metadata"]["name"]) not in given]
    return json.dumps({"kind": "List", "items": [*items, *usual]}).encode()


def say(items, *words, policy=OFF, command="plan", **options):
    return run(command, "-f", "-", *words, stdin=dump(items, policy), **options).stdout


def rows(items, *words, **options):
    return by_name(say(items, "-ojson", *(words or PREVIEW), **options))


def having(danger, items, *words, **options):
    return sorted(name for name, item in rows(items, *words, **options).items()
                  if danger in item["dangers"])


def in_seconds(text):
    return text and epoch(text) - time.time()


@pytest.mark.parametrize("items, words, down", [
    ([pod("web-1"), pod("web-2", on="spare")], (), []),
    ([pod("web-1"), pod("web-2", on="spare", ready=False)], (), ["web-1"]),
    ([pod("web-1"), pod("web-2", on="b"), node("b", taint("other"))], (), ["web-1"]),
    ([pod("web-1"), pod("web-2", toleration("t", 120))], (), []),
    ([pod("web-1", start_up=300), pod("web-2", toleration("t", 120))], (), ["web-1", "web-2"]),
    ([pod("web-1", nodeSelector={"x": "y"}), pod("web-2", toleration("t", 120))], (),
     ["web-1", "web-2"]),
    ([pod("web-1"), pod("api-1"), budget("all", 2, 1, {})], (), ["api-1", "web-1"]),
    ([pod("web-1", toleration(UNREACHABLE, 5)), pod("web-2", toleration(UNREACHABLE, 300))],
     ("a", f"--taint={UNREACHABLE}:NoExecute"), ["web-1", "web-2"]),
    ([pod("web-1", toleration(UNREACHABLE))], ("a", f"--taint={UNREACHABLE}:NoExecute"), ["web-1"]),
    ([pod("db-0", kind="StatefulSet", terminationGracePeriodSeconds=600),
      pod("db-1", toleration("t", 120), kind="StatefulSet")], (), ["db-0", "db-1"]),
    ([pod("db-0", kind="StatefulSet", nodeSelector={"x": "y"}), pod("db-1", kind="StatefulSet"),
      pod("db-2", toleration("t", 120), kind="StatefulSet")], (), ["db-0", "db-1", "db-2"]),
    ([pod("job-1", kind="Job"), pod("agent-1", kind="DaemonSet"), pod("bare", kind=None)], (), []),
], ids=["one-elsewhere", "other-not-ready", "other-leaves-too", "staggered", "slow-start",
        "first-is-pending", "shared-budget", "node-dies", "stays-on-a-dead-node",
        "slow-end", "ordered", "no-service"])
def test_downtime(items, words, down):
    assert having("downtime", items, *words) == down


def test_no_downtime_where_a_replacement_is_starting():
    assert having("downtime", [pod("web-1"), pod("web-2", on="spare", ready=False, age=2),
                               budget("web", 1, 1)]) == []


def test_a_budget_refills_only_with_replacements_that_run():
    items = [pod("web-1"), pod("web-2", nodeSelector={"x": "y"}), pod("web-3"), budget("web", 3, 2)]
    assert [item["budget"]["effect"] for item in rows(items).values()] == [
        "allows", "waits", "blocks"]
    under_way = [pod("web-1"), budget("web", 1, 1)]
    assert having("blocked", [*under_way, pod("web-2", on="spare", ready=False, age=2)]) == []
    assert having("blocked", [*under_way, pod("web-2", on="spare", ready=False)]) == ["web-1"]


@pytest.mark.parametrize("selector, covers", [
    ({}, True), ({"matchLabels": {"app": "web", "tier": "x"}}, False),
    *(({"matchExpressions": [{"key": "app", "operator": op, "values": values}]}, covers)
      for op, values, covers in [("In", ["db", "web", "web"], True), ("Exists", [], True),
                                 ("NotIn", ["db"], True), ("NotIn", ["web"], False),
                                 ("DoesNotExist", [], False)])])
def test_budget_selectors(selector, covers):
    found = rows([pod("web-1"), pod("web-2", namespace="other"), budget("b", 1, 1, selector)])
    assert found["web-1"]["budget"] == ({"names": ["b"], "effect": "blocks"} if covers else None)
    assert found["web-2"]["budget"] is None


def test_a_slow_drain_is_forced_at_its_hard_end():
    items = [*(pod(f"web-{n}", start_up=20) for n in range(5)), budget("web", 5, 4)]
    assert having("forced", items) == []
    found = rows(items, policy=OFF + "defaults: {emptyWithin: 110s}")
    assert [in_seconds(item["forceAt"]) for item in found.values()] == [
        None, None, None, *[pytest.approx(110 - 33, abs=5)] * 2]


def cpus(count):
    return {"containers": [{"name": "app", "resources": {"requests": {"cpu": str(count)}}}]}


def small_spare(cpu):
    return {**node("spare"), "status": {"allocatable": {"cpu": str(cpu), "pods": "99"}}}


@pytest.mark.parametrize("others, policy, pending", [
    ([budget("api", 3, 2)], "", ["api-2", "api-3"]),
    ([budget("api", 3, 3)], "defaults: {forceAfter: never}", [])], ids=["in-turn", "never"])
def test_a_pod_that_waits_takes_no_room_meanwhile(others, policy, pending):
    items = [*(pod(f"api-{n}", **cpus(1)) for n in (1, 2, 3)), pod("web-1", **cpus(3)),
             small_spare(4), *others]
    assert having("pending", items, policy=OFF + policy) == pending


def test_a_displaced_pod_counts_for_its_own_workload():
    items = [pod("web-1", priority=9, **cpus(1)), pod("web-2", on="b"), node("b", taint(
        "t", effect="NoSchedule")), pod("db-0", on="spare", **cpus(1)), small_spare(1)]
    assert "shop/db: 1 Ready pod, 1 displaced by other pods: DOWNTIME" in say(
        items, *PREVIEW, "--fail-on=downtime", code=3)


def test_a_terminating_statefulset_pod_still_needs_room():
    going = pod("db-0", kind="StatefulSet", **cpus(1))
    going["metadata"]["deletionTimestamp"] = timestamp()
    assert having("pending", [going, pod("web-1", **cpus(1)), small_spare(1)]) == ["web-1"]


def test_max_surge_can_use_up_the_time_before_a_hard_end():
    def forced(surge):
        deployment = objects.resource("Deployment", "shop", "web", metadata={"uid": "web"}, spec={
            "replicas": 3, "strategy": {"rollingUpdate": {"maxSurge": surge}}})
        items = [*(pod(f"web-{n}", start_up=40) for n in range(3)), budget("web", 3, 3), deployment]
        return having("forced", items,
                      policy=OFF + "defaults: {replaceFirst: 2m, emptyWithin: 110}")

    assert (forced(3), forced(1)) == ([], ["web-1", "web-2"])


def test_a_replacement_with_a_deadline_does_not_count():
    items = [pod("web-1", toleration("u", 60)), node("spare", taint("u"))]
    assert having("downtime", items, policy=OFF + "defaults: {replaceFirst: 2m}") == ["web-1"]


def test_a_daemonset_loops_only_if_its_template_has_a_deadline():
    def loops(*tolerations):
        return having("loop", [pod("agent-1", kind="DaemonSet"), objects.workload(
            "DaemonSet", "shop", "agent", tolerations=list(tolerations))])

    assert (loops(toleration("t")), loops(toleration("t", 5))) == ([], ["agent-1"])


def test_the_built_in_overflows_on_a_toleration_of_centuries():
    items = [pod("web-1", toleration("t", 18446744074))]
    assert having("built-in", items, policy="{}") == ["web-1"]


def test_the_table_allows_for_waits_after_the_deadline():
    items = [pod("api-1", toleration("t", 30)), pod("web-1", toleration("t", 30), on="b"),
             node("b")]
    text = say(items, "b", *PREVIEW, policy=OFF + "maxNodesPerMinute: 1")
    assert re.search("api-1 .* in 30s .*web-1 .* in about 1m30s ", text, re.S)
    assert "shpo has no pod" in say(items, *PREVIEW, "-n", "shpo")


def test_a_budget_on_a_failed_node_is_overridden_but_not_forced():
    item = rows([pod("db-0", kind="StatefulSet"), budget("db", 1, 1)], "a",
                f"--taint={OUT_OF_SERVICE}:NoExecute")["db-0"]
    assert (item["budget"]["effect"], item["dangers"]) == ("overridden", ["downtime"])


def test_data_loss():
    assert having("data-loss", [
        pod("disk-1", volumes=[{"name": "v", "emptyDir": {}}]),
        pod("memory-1", volumes=[{"name": "v", "emptyDir": {"medium": "Memory"}}]),
        pod("stays-1", toleration("t"), volumes=[{"name": "v", "emptyDir": {}}])]) == ["disk-1"]


def test_each_eviction_counts_against_the_backoff_limit():
    job = objects.resource("Job", "shop", "job", spec={"backoffLimit": 2}, status={"failed": 1})
    items = [pod(f"job-{n}", kind="Job") for n in range(2)]
    assert having("job-fails", [*items, job]) == ["job-1"]
    assert "Jobs were not read" in say(items, *PREVIEW)


@pytest.mark.parametrize("policy, sooner", [
    ("{}", ["db-1"]), (OFF + "paused: true", []), ("paused: true", ["db-1", "timed-1", "web-1"]),
    ("defaults: {minToleration: 2m}", ["db-1", "timed-1"]),
    ("defaults: {maxToleration: 5s, gracePeriod: 5s}", ["db-1", "web-1"]),
    ("dryRun: true", ["db-1", "timed-1", "web-1"]),
    ("defaults: {action: skip}", ["db-1", "timed-1", "web-1"])])
def test_built_in(policy, sooner):
    items = [pod("web-1"), pod("timed-1", toleration("t", 60)), pod("stays-1", toleration("t")),
             pod("db-1"), budget("db", 1, 1)]
    assert having("built-in", items, policy=policy) == sooner


def test_a_claim_that_one_node_mounts_rules_out_replacing_first():
    items = [pod(f"{mode}-1", volumes=[{"name": "v", "persistentVolumeClaim": {"claimName": mode}}])
             for mode in ("ReadWriteOnce", "ReadWriteMany", "unread")]
    items += [objects.resource("PersistentVolumeClaim", "shop", mode, spec={"accessModes": [mode]})
              for mode in ("ReadWriteOnce", "ReadWriteMany")]
    assert having("downtime", items, policy=OFF + "defaults: {replaceFirst: 2m}") == [
        "ReadWriteOnce-1", "unread-1"]


DRAINING = node("a", taint("t", added=time.time() - 3000))


def draining_since(ago):
    """The ledger's line for the taint of DRAINING."""
    added = int(epoch(DRAINING["spec"]["taints"][0]["timeAdded"]))
    return f"{stamp('a/t=:NoExecute', ago).rstrip()} a{added}\n"


def test_the_row_counts_down_to_a_forced_delete():
    items = [DRAINING, pod("db-1"), budget("db", 1, 1),
             ledger(OFF, starts=draining_since(3000), forceWaits=stamp("db-1/t=:NoExecute", 271))]
    assert re.search(r"db-1 .* forced in 2\ds .* blocks for 2\ds", say(items))
    assert re.search(r"is blocked by budget db, and is forced in 2\ds",
                     say(items, "db-1", command="explain"))


@pytest.mark.parametrize("ago", [None, 100])
def test_a_wait_from_before_the_taint_does_not_count(ago):
    starts = draining_since(ago) if ago else ""
    items = [DRAINING, pod("db-1"), budget("db", 1, 1),
             ledger(OFF, starts=starts, forceWaits=stamp("db-1/t=:NoExecute", 271))]
    assert re.search(r"db-1 .* forced in 5m00s ", say(items))


@pytest.mark.parametrize("policy, data, others, state, ends, said", [
    ("", {}, [], "due", None, "leaves now"),
    ("paused: true", {}, [], "paused", None, "until the pause ends"),
    ("", {"dryRun": "true"}, [], "dry-run", None, "dry run"),
    ("defaults: {forceAfter: never}", {}, [budget("web", 1, 1)], "budget", None, "no time limit"),
    ("maxNodesPerMinute: 1", {"nodeSlots": 15}, [], "limit", 45, "maxNodesPerMinute"),
    ("maxEvictionsPerSecond: 0.02", {}, [pod("api-1")], "limit", 50, "maxEvictionsPerSecond"),
    ("defaults: {replaceFirst: 90s}", {}, [], "replacement", 90, "replacement .* 1m30s"),
    ("rules: [{match: {podLabels: {app: web}}, wave: 1, forceAfter: never}]", {}, [pod("api-1")],
     "wave", None, "shop/api-1 to leave first"),
], ids=lambda value: value if isinstance(value, str) and " " not in value else "")
def test_what_a_due_pod_waits_for(policy, data, others, state, ends, said):
    data = {key: stamp("b", value) if key == "nodeSlots" else value for key, value in data.items()}
    items = [DRAINING, pod("web-1"), *others, ledger(OFF + policy, **data)]
    item = rows(items, "a")["web-1"]
    assert pick(item, "state", "owner", "ready") == (state, "Deployment/web", True)
    assert in_seconds(item["waitEnds"]) == (ends and pytest.approx(ends, abs=5))
    headline = say(items, "web-1", command="explain").splitlines()[0]
    assert re.search(said, headline) and ("leaves now" in headline) == (state == "due")


def test_a_node_that_has_begun_is_past_the_limit():
    past = ledger(OFF + "maxNodesPerMinute: 1", nodeSlots=stamp("a", 15),
                  draining=stamp("a/t=:NoExecute", 15))
    assert rows([DRAINING, pod("web-1"), past], "a")["web-1"]["state"] == "due"


def test_the_wait_after_an_outage_is_taken_from_the_ledger():
    items = [node("a", taint(UNREACHABLE, added=time.time() - 600)), pod("web-1"),
             ledger(OFF, regainedAt=str(int(time.time() - 30) * 1000))]
    assert rows(items, "a")["web-1"]["secondsLeft"] == pytest.approx(60, abs=5)


def test_fail_on():
    items = [pod("bare", kind=None)]
    assert "bare" in say(items, *PREVIEW, "--fail-on=downtime,pending")
    assert "bare" in say(items, *PREVIEW, "--fail-on=pending,lost", code=3)
    assert json.loads(say(items, *PREVIEW, "--fail-on=any", "-ojson", code=3))["items"]
    assert "bare" in say(items, "a", "--fail-on=any")
    assert "did you mean data-loss?" in run("plan", "--fail-on=dataloss", code=2).stderr


def test_hints_name_only_flags_of_the_command():
    assert "--taint" not in run("plan", "--wait", code=2).stderr
    assert "--watch" in run("plan", "--wach", code=2).stderr
    assert "--dry-run" not in run("plan", "--dryrun", code=2).stderr


CROWD = [*(pod(f"web-{n}") for n in range(3)), pod("web-3", on="spare"), pod("queue-1"),
         pod("queue-2"), pod("stays-1", toleration("t")),
         pod(f"{'long' * 12}-1", nodeSelector={"x": "y"}), budget("web", 4, 1)]


def test_workloads_come_first_and_like_rows_are_folded():
    text = say(CROWD, *PREVIEW)
    assert text.split("\n\n")[1].splitlines() == [
        f"shop/{'long' * 12}: 1 of 1 Ready pod leaves: DOWNTIME, PENDING",
        "shop/queue: 2 of 2 Ready pods leave: DOWNTIME", "shop/web: 3 of 4 Ready pods leave"]
    assert "shop/web (3 pods)" in text and "web-1" not in text
    assert not re.search("stays-1.*reschedules", text)
    wide = say(CROWD, *PREVIEW, "-owide")
    assert all(re.search(f"shop/web-{n} .* Deployment/web +yes", wide) for n in range(3))


@pytest.mark.parametrize("columns", [60, 80, 120, 200])
@pytest.mark.parametrize("words", [("plan", "a"), ("explain", "deploy/queue")])
def test_it_fits_the_terminal(columns, words):
    master, slave = pty.openpty()
    fcntl.ioctl(slave, termios.TIOCSWINSZ, struct.pack("4H", 24, columns, 0, 0))
    with subprocess.Popen([BINARY, *words, "-f-", PREVIEW[1]], stdin=subprocess.PIPE, stdout=slave,
                          env=environment({"TERM": "xterm"})) as process:
        os.close(slave)
        process.stdin.write(dump(CROWD, OFF)), process.stdin.close()
        shown = b""
        with pytest.raises(OSError):  # EIO, once the command has ended
            while True:
                shown += os.read(master, 65536)
    os.close(master)
    lines = re.sub(r"\x1b\[\d+m", "", shown.decode()).splitlines()
    assert process.returncode == 0 and max(map(len, lines)) <= columns
    assert "DOWNTIME" in "".join(lines)
    if words[0] == "plan":
        assert " ".join(" ".join(lines).split()).count("doesn't tolerate t") == 3


STEPS = OFF + """
defaults: {lead: 10s}
rules:
  - {name: failover, match: {podLabels: {app: long}}, maxToleration: 1m}
  - {name: patient, match: {podLabels: {app: held}}, maxHold: 1h, minToleration: 2m}
"""


@pytest.mark.parametrize("name, seconds, hold, said", [
    ("long-1", 6000, None, r"6000s, cut to 1m by rule failover \(maxToleration\), brought forward "
                           r"to 50s by the defaults \(lead\)"),
    ("held-1", 5, None, "5s, raised to 2m by rule patient"),
    ("long-1", 5, "2099-01-01T00:00:00Z", "hold-until is 2099.*ignored.*no maxHold"),
    ("held-1", 5, "2099-01-01T00:00:00Z", r"hold-until is 2099.*cut to 1h by rule patient"),
    ("held-1", 5, "tomorrow", "hold-until is tomorrow, ignored")])
def test_explain_shows_each_step(name, seconds, hold, said):
    item = pod(name, toleration("t", seconds), annotations=hold and {"evictd/hold-until": hold})
    assert re.search(said, say([item], name, PREVIEW[1], command="explain", policy=STEPS))


@pytest.mark.parametrize("subject, names", [
    ("deploy/web", ["web-1", "web-2"]), ("deployment.apps/web", ["web-1", "web-2"]),
    ("sts/db", ["db-0"]), ("pod/web-1", ["web-1"]), ("shop/web-2", ["web-2"]),
    ("job/api-1", ["api-1"])])
def test_what_explain_takes(subject, names):
    items = [pod("web-1"), pod("web-2", on="spare"), pod("db-0", kind="StatefulSet"),
             pod("api-1", namespace="job")]
    assert sorted(rows(items, subject, command="explain")) == names
