"""Input past a limit, or pasted from a web page, gets a message that names the cause."""
import json
import resource

import pytest

from servers import Quiet, serve
from support import ROOT, run
from test_dumps import (BUDGET, NODES, PODS, WHOLE, as_json, as_yaml, bare, listed, notes, outcome,
                        pod, refusal, save_all)

NBSP = "\u00a0"
LIMIT = "limit of 1,100,000 values"
POLICY = "defaults:\n  gracePeriod: 30s\nrules:\n  - name: a\n    match: {taints: [a, b]}\n"
KUBECONFIG = "current-context: a\nclusters:\n  - name: a\n    cluster:\n      server: x\n"
PASTED = {
    "indented": (lambda text: text.replace("  ", NBSP * 2), "no-break space"),
    "indented-once": (lambda text: text.replace("\n  ", f"\n {NBSP}", 1), "no-break space"),
    "after-a-colon": (lambda text: text.replace(": ", f":{NBSP}", 1), "no-break space"),
    "after-each-colon": (lambda text: text.replace(": ", f":{NBSP}"), "no-break space"),
    "em-spaces": (lambda text: text.replace("  ", "\u2003"), "em space"),
    "fenced": (lambda text: f"```yaml\n{text}```\n", "Markdown fence"),
    "tildes": (lambda text: f"~~~\n{text}~~~\n", "Markdown fence"),
    "last-fence": (lambda text: f"{text}```", "Markdown fence"),
    "fenced-on-windows": (lambda text: f"\ufeff```\n{text}```".replace("\n", "\r\n"), "fence")}
READERS = {"policy": (POLICY, ["check-config", "f"]),
           "kubeconfig": (KUBECONFIG, ["plan", "--kubeconfig=f"]),
           "yaml-dump": (as_yaml(WHOLE), ["plan", "-f", "f"]),
           "json-dump": (as_json(WHOLE), ["plan", "-f", "f"])}


@pytest.mark.parametrize("reader", READERS)
@pytest.mark.parametrize("how", PASTED)
def test_pasted_text(tmp_path, reader, how):
    (text, words), (paste, cause) = READERS[reader], PASTED[how]
    (tmp_path / "f").write_bytes(paste(text).encode())
    assert cause in run(*words, code=1, cwd=tmp_path).stderr


@pytest.mark.parametrize("old, new, line", [
    ("30s", f"30s{NBSP}", 2), (" 30s", f" {NBSP}30s", 2), ("30s", f"30s{NBSP}# why", 2),
    ("- name", f"-{NBSP}name", 4), ("a, b", f"a,{NBSP}b", 5)])
def test_a_no_break_space_in_a_policy_is_named_with_its_line(tmp_path, old, new, line):
    (tmp_path / "f").write_text(POLICY.replace(old, new))
    said = run("check-config", "f", code=1, cwd=tmp_path).stderr
    assert said.startswith(f"f:{line}: ") and "no-break space" in said


def test_a_no_break_space_that_is_meant(tmp_path):
    (tmp_path / "f").write_text(
        f"# a{NBSP}:{NBSP}b\nrules: [{{match: {{podAnnotations: {{a: '{NBSP}', b: x{NBSP}y}}}}}}]")
    run("check-config", "f", cwd=tmp_path)
    text = as_yaml(WHOLE).replace("phase: Running", f"phase: Running\n    message: a{NBSP}:{NBSP}")
    assert outcome(text) == outcome(as_json(WHOLE))


def with_many(item, count):
    """The text of the item, with that many empty objects in place of each "MANY"."""
    return json.dumps(item).replace('"MANY"', "[" + ",".join(["{}"] * count) + "]")


def capped(*words, **options):
    """The sanitizers need more address space than the cap allows."""
    return run(*words, binary=ROOT / "build/evictd", timeout=120, **options,
               preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_AS, (500_000_000,) * 2))


TOLERANT = {**pod("web"), "spec": {"nodeName": "a", "tolerations": "MANY"}}


@pytest.mark.parametrize("item, start, limit", [
    (TOLERANT, "", LIMIT), (listed(TOLERANT), "", LIMIT),
    ({**pod("web"), "spec": {"affinity": {"nodeAffinity": "MANY"}}}, "", LIMIT),
    (TOLERANT, "# YAML\n", "limit of 2000000 values")], ids=["pod", "nested", "kept-whole", "yaml"])
def test_too_many_values_in_a_dump(item, start, limit):
    text = start + with_many(listed(*NODES, item), 5_000_000)
    assert limit in capped("plan", "-f", "-", stdin=text.encode(), code=1).stderr


@pytest.mark.parametrize("start", ["", "# YAML\n"], ids=["json", "yaml"])
def test_as_many_values_as_a_server_can_store(start):
    text = start + with_many(listed(*NODES, TOLERANT), 1 << 20)
    assert "shop/web" in capped("plan", "-f", "-", stdin=text.encode()).stdout


def test_too_many_values_in_a_record():
    node = {**NODES[0], "metadata": {"name": "a", "annotations": {
        "evictd/drain": with_many({"workloads": "MANY"}, 5_000_000)}}}
    dump = as_json(listed(node, *PODS)).encode()
    assert "shop/web" in capped("plan", "-f", "-", stdin=dump).stdout


def test_the_limit_is_not_on_a_list_within_a_list():
    many = {**TOLERANT, "status": {"conditions": "MANY"}, "spec": {"nodeName": "a"}}
    text = with_many([listed(*NODES), listed(many, many)], 600_000)
    assert "shop/web" in capped("plan", "-f", "-", stdin=text.encode()).stdout


@pytest.mark.parametrize("code, body, said", [
    (200, {"metadata": {"resourceVersion": "1"},
           "items": [{"metadata": {"name": "a"}, "spec": {"taints": "MANY"}}]}, LIMIT),
    (400, {"kind": "Status", "details": {"causes": "MANY"}}, "400")], ids=["object", "status"])
def test_too_many_values_in_a_reply(code, body, said):
    text = with_many(body, 5_000_000).encode()

    class Handler(Quiet):
        def do_GET(self):
            self.send_response(code)
            self.end_headers()
            self.wfile.write(text)

    with serve(Handler) as port:
        assert said in capped("plan", f"--server=http://127.0.0.1:{port}", code=1).stderr


def test_too_many_values_in_a_kubeconfig(tmp_path):
    (tmp_path / "f").write_text(with_many({"clusters": "MANY"}, 5_000_000))
    refused = capped("plan", "--kubeconfig=f", code=1, cwd=tmp_path)
    assert "limit of 1000000 values" in refused.stderr


def test_an_openshift_insights_archive(tmp_path):
    other = {"metadata": {"name": "dns"}, "spec": {}}
    save_all(tmp_path / "insights/config", {
        **{f"node/{item['metadata']['name']}.json": item for item in bare(NODES)},
        **{f"pod/shop/{item['metadata']['name']}.json": item for item in bare(PODS)},
        "pdbs/shop/web.json": bare([BUDGET])[0], "clusteroperator/dns.json": other,
        "version.json": other, "pod/shop/logs/web/app_current.log": "text"})
    for folder in (tmp_path, tmp_path / "insights/config"):
        assert outcome(folder) == outcome(as_json(WHOLE))
        assert "holds only some pods" in notes(folder) and "skipped" not in notes(folder)
    save_all(tmp_path, {"insights/config/node/b.json": "{"})
    assert "node/b.json" in refusal(tmp_path)
