"""values.schema.json and `evictd check-config` agree on what a policy is."""
import json
import re
import subprocess

import pytest
import yaml

from chart import CHART
from support import BINARY

DEFINITIONS = json.loads((CHART / "values.schema.json").read_text())["definitions"]
MATCH = DEFINITIONS["rule"]["properties"]["match"]["properties"]
SETTINGS = DEFINITIONS["settings"]["properties"]


def defaults(**settings):
    return {"defaults": settings}


def rule(**fields):
    return {"rules": [fields]}


def match(**fields):
    return rule(match=fields)


DURATIONS = dict.fromkeys(SETTINGS.keys() - {"action", "wave", "maxUnavailable"}, "1h30m")
GOOD = [
    {}, {"defaults": None, "rules": None, "paused": None},
    {"dryRun": True, "paused": False, "maxEvictionsPerSecond": 0.5, "maxNodesPerMinute": 2000000,
     "drainTaints": ["example.com/drain"]},
    defaults(action="skip", **DURATIONS), rule(name="n" * 63, action="evict", **DURATIONS),
    match(taints=["spot"], namespaces=["shop"], workloads=MATCH["workloads"]["items"]["enum"],
          podLabels={"tier": "web", "version": 2, "canary": True}, nodeLabels={"pool": "a"}),
    {"maxEvictionsPerSecond": "0.5"},  # --set makes a string of a fraction
    *(defaults(lead=value) for value in (0, 90, 1.5, 31536000, "90", "1.5", "0s", "1.5h", "250ms")),
    defaults(forceAfter="never", replaceAfter="never"), defaults(terminationGracePeriod="1s"),
    {"rules": [{}] * 100},
    *(defaults(maxUnavailable=value) for value in (0, 3, "3", "25%", "100%", "auto")),
    defaults(replaceFirst=0, wave=-1000000, emptyWithin="never"), rule(wave=1000000),
    match(ownerKinds=["StrimziPodSet"],
          podAnnotations={"karpenter.sh/do-not-disrupt": True, "note": "free text: " + "x" * 245}),
    *(defaults(minToleration=least, maxToleration=most) for least, most in (
        ("0.1h", "6m"), ("6m", ".1h"), (90, "1m30s"), ("999ms", 1), ("9s", "10"), (0, 0),
        ("1h", None), ("1000µs", "1ms"), ("1.s", 31536000))),
    {**defaults(minToleration="1m"), **rule(minToleration=0, maxToleration="1s")},
]
BAD = [
    {"dryrun": True}, defaults(maxTolerations="1s"), defaults(name="a"), defaults(match={}),
    rule(graceperiod="1s"), match(taint=["spot"]), {"maxToleration": "1s"},
    {"dryRun": "maybe"}, {"paused": 2}, {"maxEvictionsPerSecond": -1},
    {"maxEvictionsPerSecond": "fast"}, {"maxNodesPerMinute": 1.5}, {"maxNodesPerMinute": -1},
    {"drainTaints": {"a": "b"}}, {"drainTaints": [""]}, {"defaults": ["a"]}, {"rules": {"a": "b"}},
    {"rules": ["a"]}, {"rules": [{}] * 101}, rule(name="n" * 64), rule(action="delete"),
    rule(match=None), match(namespaces=None), match(podLabels=None), match(taints=[]),
    match(workloads=[]), match(taints=["spot=true:NoExecute"]), match(namespaces=["shop-*"]),
    match(workloads=["deployment"]), match(podLabels=["a"]), match(nodeLabels={"a": ["b"]}),
    *(defaults(lead=value) for value in (-1, "-1s", "1d", "1m30", "s", "", "never", True, [1])),
    *(defaults(terminationGracePeriod=value) for value in (0, "0", "0s", "0m0s")),
    *(defaults(maxUnavailable=value) for value in (-1, 1.5, "101%", "all", True)),
    defaults(replaceFirst=True), defaults(replaceFirst="never"), defaults(emptyWithin=0),
    defaults(emptyWithin="0s"), defaults(wave=1.5), defaults(wave="last"), rule(wave=1000001),
    match(ownerKinds=[]), match(ownerKinds=["apps/Deployment"]), match(podAnnotations=None),
    match(podAnnotations={"note": "x" * 257}),
]


def check_config(folder, text):
    (folder / "policy.yaml").write_text(text)
    return subprocess.run([BINARY, "check-config", folder / "policy.yaml"], capture_output=True,
                          text=True)


def brief(policy):
    return json.dumps(policy)[:60]


@pytest.mark.parametrize("policy", GOOD, ids=brief)
def test_both_accept(helm, tmp_path, policy):
    text = helm.render(policy=policy)["ConfigMap/evictd-policy"]["data"]["policy.yaml"]
    result = check_config(tmp_path, text)
    assert result.returncode == 0, result.stderr


@pytest.mark.parametrize("policy", BAD, ids=brief)
def test_both_reject(helm, tmp_path, policy):
    assert check_config(tmp_path, yaml.safe_dump(policy)).returncode == 1
    result = helm.template(policy=policy, check=False)
    assert result.returncode != 0
    assert "specifications of the schema" in result.stderr


@pytest.mark.parametrize("values, hint", [
    ({"policy": defaults(maxToleration="1d")}, "maxToleration.*a duration such as 90s.*24h"),
    ({"policy": rule(replaceFirst=True)}, "replaceFirst.*a duration such as"),
    ({"policy": rule(forceAfter="5 min")}, "forceAfter.*a duration such as.*or never"),
    ({"policy": defaults(terminationGracePeriod=0)}, "terminationGracePeriod.*above zero"),
    ({"policy": defaults(emptyWithin="0s")}, "emptyWithin.*above zero.*or never"),
    ({"prometheusRule": {"pausedFor": "1.5h"}}, "pausedFor.*a duration in whole units"),
], ids=brief)
def test_wrong_duration_gets_a_hint(helm, values, hint):
    message = helm.template(check=False, **values).stderr
    assert re.search(hint, message) and "[0-9]" not in message


@pytest.mark.parametrize("policy, place", [
    *((defaults(minToleration=least, maxToleration=most), "defaults") for least, most in (
        ("2m", "90s"), (61, "1m"), ("1h1ns", "60m"), ("10", "9"), (0.5, "499ms"), ("1s", 0))),
    ({**defaults(maxToleration="1m"), "rules": [{}, {"minToleration": "2m"}]}, "rules[1]"),
    ({**defaults(minToleration="1m"), **rule(minToleration=None, maxToleration=0)}, "rules[0]"),
], ids=brief)
def test_both_reject_min_toleration_above_max(helm, tmp_path, policy, place):
    assert "is above maxToleration" in check_config(tmp_path, yaml.safe_dump(policy)).stderr
    result = helm.template(policy=policy, check=False)
    assert result.returncode != 0
    assert re.search(rf"policy\.{re.escape(place)}: minToleration .* is above maxToleration",
                     result.stderr)


def test_bounds_from_set_are_compared(helm):
    """--set makes integers, where a file makes floats."""
    flag = "--set=policy.defaults.minToleration={},policy.defaults.maxToleration=60"
    helm.template(flag.format(60))
    assert "(61) is above maxToleration (60)" in helm.template(flag.format(61), check=False).stderr


@pytest.mark.parametrize("place, keys", [
    (dict, DEFINITIONS["policy"]["properties"]),
    (defaults, DEFINITIONS["policy"]["properties"]["defaults"]["propertyNames"]["enum"]),
    (rule, DEFINITIONS["rule"]["propertyNames"]["enum"]), (match, MATCH),
], ids=["top", "defaults", "rule", "match"])
def test_both_know_the_same_keys(tmp_path, place, keys):
    """Every word in the program is tried as a key, so a new one can't be missed here."""
    words = {word.decode() for word in re.findall(rb"([a-z][A-Za-z]{2,30})\0", BINARY.read_bytes())}
    known = words - {"policy", "image"} | set(keys)  # Either makes the file one of Helm values.
    tried = sorted(known)
    for start in range(0, len(tried), 100):  # check-config stops listing errors at some point
        text = yaml.safe_dump(place(**dict.fromkeys(tried[start:start + 100])))
        known -= set(re.findall(r"(\w+): unknown key", check_config(tmp_path, text).stderr))
    assert known == set(keys)
