"""Bad input gives one line with the cause and the fix; a server that is down is retried."""
import json
import re
import socket

import pytest

from cluster.objects import rule, taint
from cluster.pki import Authority
from support import READ_RULES, REMOVE_RULES, RULES, STATE_RULES, run, unique


def assert_one_error(evictd, pattern):
    assert evictd.wait_exit(15) == 1
    errors = [line for line in evictd.output().splitlines()
              if not line.startswith("{") or json.loads(line)["level"] != "info"]
    assert len(errors) == 1, errors
    assert re.search(pattern, errors[0]), errors[0]


def kubeconfig_with(cluster, rules):
    user = unique("user")
    cluster.add_user(user, rules)
    return cluster.write_kubeconfig(user)


def test_version_and_help():
    assert re.search(r"\b\d+\.\d+\.\d+", run("version").stdout)
    usage = run("--help").stdout
    assert all(word in usage for word in ("run", "plan", "explain", "check-config", "version"))
    assert "--leader-elect" in run("run", "--help").stdout


@pytest.mark.parametrize("words, pattern", [
    ("run --kubeconfg=x", "--kubeconfg.*(--kubeconfig|--help)"),
    ("run --kube-api-qps=fast", "--kube-api-qps.*number"),
    ("run --logging-format=xml", "--logging-format.*text.*json"),
    ("run --leader-elect=maybe", "--leader-elect.*true"),
    ("run --leader-elect-renew-deadline=1h", "lease-duration longer than the renew deadline"),
    ("run --config", "--config"),
    ("plan -o xml", "json"),
    ("explain", "POD|pod"),
    ("check-config", "FILE|file"),
    ("plna", "plna.*(plan|--help)"),
])
def test_usage_error(words, pattern):
    result = run(*words.split(), code=2)
    [line] = result.stderr.splitlines()
    assert re.search(pattern, line) and result.stdout == ""


def test_no_credentials_at_all():
    [line] = run("run", "--http-address=127.0.0.1:0", code=1).stderr.splitlines()
    assert "--kubeconfig" in line


@pytest.mark.parametrize("content, pattern", [
    (None, "kubeconfig.*No such file.*check the path"),
    ("", "context|cluster"),
    ("clusters: [\n", r"config:\d"),
    ("\0\1\2", "config"),
    ("just words\n", "config"),
    ("current-context: gone\n", "gone.*context"),
    ("{current-context: a, contexts: [{name: a, context: {cluster: gone}}]}", "gone"),
], ids=["missing", "empty", "not-yaml", "binary", "scalar", "no-context", "no-cluster"])
def test_broken_kubeconfig(scene, tmp_path, content, pattern):
    if content is not None:
        (tmp_path / "config").write_text(content)
    assert_one_error(scene.start(kubeconfig=tmp_path / "config", wait=False), pattern)


def test_wrong_ca(scene, tmp_path):
    config = scene.cluster.write_kubeconfig(
        "admin", {"certificate-authority": str(Authority(tmp_path, "other").cert)})
    assert_one_error(scene.start(kubeconfig=config, wait=False), "certificate.*(authority|CA)")


def test_wrong_token(scene, tmp_path):
    (tmp_path / "config").write_text(json.dumps(scene.cluster.config({"token": "not-a-token"})))
    evictd = scene.start(kubeconfig=tmp_path / "config", wait=False)
    assert_one_error(evictd, "(401|Unauthorized).*(token|credentials)")
    assert "not-a-token" not in evictd.output()


@pytest.mark.parametrize("resource", ["nodes", "pods", "leases"])
def test_missing_right_to_read(scene, resource):
    rules = [each for each in RULES if each["resources"] != [resource] or each in REMOVE_RULES]
    evictd = scene.start(kubeconfig=kubeconfig_with(scene.cluster, rules), leader_elect=True,
                         wait=False)
    assert_one_error(evictd, f"{resource}.*(RBAC|[Rr]ole|[Gg]rant)")


def test_missing_right_to_evict_is_said_and_never_forced(scene):
    config = kubeconfig_with(scene.cluster, READ_RULES + STATE_RULES + [rule("delete", "pods")])
    evictd = scene.start(kubeconfig=config, policy="defaults: {forceAfter: 1s}")
    evictd.wait_log(None, level="error")
    [error] = evictd.logs(level="error")
    assert re.search("pods/eviction.*(RBAC|[Rr]ole|[Gg]rant)", str(error))
    scene.pod("pod")
    scene.taint(taint("a"))
    scene.wait_log("removal failed", "pod")
    with pytest.raises(TimeoutError):
        scene.removal("pod", timeout=3)
    assert evictd.metric("evictd_removal_errors_total", reason="forbidden") >= 1
    scene.api.patch("ClusterRole", None, config.name.rsplit("-", 1)[0], {"rules": RULES})
    assert scene.removal("pod").resource == "pods/eviction"


def test_failed_status_patch_does_not_stop_the_delete(scene):
    rules = [each for each in REMOVE_RULES if each["resources"] != ["pods/status"]]
    scene.start(kubeconfig=kubeconfig_with(scene.cluster, READ_RULES + STATE_RULES + rules),
                policy="defaults: {forceAfter: 0s}")
    scene.pod("pod", labels={"app": "web"})
    scene.budget("web")
    assert scene.assert_removed("pod", scene.taint(taint("a"))).verb == "delete"


def test_port_in_use(scene):
    with socket.create_server(("127.0.0.1", 0)) as holder:
        address = f"127.0.0.1:{holder.getsockname()[1]}"
        assert_one_error(scene.start(f"--http-address={address}", wait=False),
                         f"{address}.*in use.*--http-address")


def test_bad_policy_stops_start_up(scene):
    assert_one_error(scene.start(policy="\npausd: true", wait=False),
                     "policy.yaml:2.*pausd.*paused")


def test_api_server_that_is_down_is_retried(scene):
    scene.pod("pod")
    scene.taint(taint("a"))
    config = kubeconfig_with(scene.cluster, RULES)
    scene.cluster.stop_api_server()
    try:
        evictd = scene.start(kubeconfig=config, namespace=scene.namespace, wait=False)
        evictd.wait_log(None, level="warn")
        assert (evictd.get("/healthz")[0], evictd.get("/readyz")[0]) == (200, 503)
    finally:
        scene.cluster.start_api_server()
    scene.removal("pod", timeout=45)
    assert evictd.get("/readyz")[0] == 200
