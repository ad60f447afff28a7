"""evictd check-config."""
import re

import pytest

from support import ROOT, run
from variants import YAML_VARIANTS, each


@pytest.fixture
def check(tmp_path):
    def check_text(text, code):
        (tmp_path / "p.yaml").write_bytes(text if isinstance(text, bytes) else text.encode())
        return run("check-config", "p.yaml", code=code, cwd=tmp_path).stderr.splitlines()
    return check_text


def aliases(count):
    return "defaults: &d {}\nrules:\n  - match: {taints: [&a k" + ", *a" * count + "]}\n"


@pytest.mark.parametrize("text", [
    "{}", "defaults:\nrules:\npaused: null", "maxEvictionsPerSecond: 0.5",
    "defaults: {gracePeriod: 1h30m, lead: 90, maxHold: '1.5', minToleration: 500ms}",
    "defaults: {forceAfter: never, action: skip}", "rules: [{}]",
    "defaults: {replaceFirst: 0, wave: -1, emptyWithin: never}",
    pytest.param("rules:\n" + "".join(f"  - match: {{taints: [t{n}]}}\n" for n in range(100)),
                 id="100-rules"),
    pytest.param(aliases(100), id="100-aliases"),
    pytest.param("{}\n#".ljust(64 * 1024, "x"), id="64-KiB"),
])
def test_valid(check, text):
    assert check(text, 0) == []


@pytest.mark.parametrize("text, pattern", [
    ("dryrun: true", "dryrun.*dryRun"),
    ("defaults: {gracePeriodSeconds: 1}", "gracePeriodSeconds.*gracePeriod"),
    ("rules: [{match: {namespace: [a]}}]", "namespace.*namespaces"),
    ("rules: [{match: {workloads: [Deploymnet]}}]", "Deploymnet.*Deployment"),
    ("rules: [{action: delete}]", "action.*(evict|skip)"),
    ("paused: maybe", "paused.*true"),
    ("defaults: {gracePeriod: -1s}", "gracePeriod"),
    ("defaults: {gracePeriod: 5 minutes}", "gracePeriod"),
    ("defaults: {gracePeriod: never}", "gracePeriod"),
    ("defaults: {terminationGracePeriod: 0}", "terminationGracePeriod"),
    ("defaults: {minToleration: 2m, maxToleration: 1m}", "minToleration.*maxToleration"),
    ("defaults: {replaceFirst: true}", "replaceFirst.*not a duration"),
    ("defaults: {replaceFirst: never}", "replaceFirst.*not a duration"),
    ("defaults: {emptyWithin: 0s}", "emptyWithin.*never"),
    ("defaults: {wave: 1.5}", "wave.*whole number"),
    ("defaults: {wave: 1000001}", "wave.*1000000"),
    ("defaults: {waves: 1}", "waves.*wave"),
    ("rules: [{match: {ownerKinds: []}}]", "ownerKinds.*empty"),
    ("rules: [{match: {ownerKinds: [apps/Deployment]}}]", "ownerKinds.*a kind alone"),
    ("rules: [{match: {podAnnotations: [a]}}]", "podAnnotations.*map"),
    ("rules: [{match: {podAnnotations: {a: }}}]", "podAnnotations.a.*no value"),
    ("rules: [{match: {podAnnotations: {a: %s}}}]" % ("x" * 257), "podAnnotations.a.*256"),
    ("maxEvictionsPerSecond: -1", "maxEvictionsPerSecond"),
    ("maxEvictionsPerSecond: .nan", "maxEvictionsPerSecond"),
    ("maxNodesPerMinute: 1.5", "maxNodesPerMinute"),
    ("drainTaints: spot", "drainTaints.*list"),
    ("drainTaints: ['spot=true:NoSchedule']", "drainTaints.*key"),
    ("rules: [{name: a}, {name: a}]", "name"),
    ("{paused: true, paused: false}", "paused"),
    ("[paused]", "map"),
    ("\tpaused: true", "."),
])
def test_error(check, text, pattern):
    [line] = check(f"# first\n{text}\n", 1)
    assert re.match(f"p.yaml:2: .*{pattern}", line), line


@each({"plain": str.encode, **YAML_VARIANTS})
def test_every_error_is_reported_with_its_line(check, save):
    data = save("pausd: true\nrules:\n  - name: a\n    lead: soon\n  - action: drop\n")
    first = 3 if data.startswith(b"#") else 1
    assert [int(line.split(":")[1]) - first for line in check(data, 1)] == [0, 3, 4]


@pytest.mark.parametrize("text, limit", [
    ("{}\n#".ljust(64 * 1024 + 1, "x"), "64"),
    ("rules: " + "[" * 30000, "16"),
    (aliases(101), "100"),
    ("rules:\n" + "  - {}\n" * 101, "100"),
    ("a0: &a0 [x]\n" + "".join(f"a{n + 1}: &a{n + 1} [*a{n}, *a{n}]\n" for n in range(49)), ""),
    ("rules: &self [*self]", ""),
], ids=["size", "nesting", "aliases", "rules", "doubling-aliases", "alias-cycle"])
def test_limits(check, text, limit):
    assert limit in check(text, 1)[0]


@pytest.mark.parametrize("file, said", [("absent", "No such file"), (".", "directory"),
                                        ("/dev/zero", "64")])
def test_unreadable_file(tmp_path, file, said):
    assert said in run("check-config", file, code=1, cwd=tmp_path).stderr


@each({"plain": str.encode, **YAML_VARIANTS})
def test_errors_in_helm_values_have_their_lines(check, save):
    data = save("image: {tag: a}\nrules: []\npolicy:\n  # a comment\n  pausd: true\n")
    first = 3 if data.startswith(b"#") else 1
    beside, slip = check(data, 1)
    assert beside.startswith(f"p.yaml:{first + 1}: rules: stands beside the key policy")
    assert slip.startswith(f"p.yaml:{first + 4}: policy.pausd: unknown key")


@pytest.mark.parametrize("text", [
    "policy:\n", (ROOT / "charts/evictd/values.yaml").read_text(),
    re.search(r"```yaml\n(.*?)```", (ROOT / "README.md").read_text(), re.S)[1]],
    ids=["null", "chart", "readme"])
def test_helm_values_are_valid(check, text):
    assert check(text, 0) == []
