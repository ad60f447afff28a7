"""Dumps and policy files, however they were saved, give the plan of the live cluster."""
import json

import pytest
import yaml

from cluster.objects import owner, taint, toleration
from planning import by_name, plan
from scene import Scene
from support import run
from variants import ENCODINGS, YAML_VARIANTS, each

PREVIEW = ["-l", "pool=a", "--taint=maintenance=true:NoExecute"]
POLICY = """\
rules:
  - &web
    name: web
    match:
      podLabels:
        app: web
      workloads: &kinds
        - ReplicaSet
    gracePeriod: 40s  # a comment
  - <<: *web
    name: rest
    match: {workloads: *kinds}
    maxToleration: 1m
"""


def timeless(items):
    return {name: {**item, "deadline": None,
                   "secondsLeft": item["secondsLeft"] and round(item["secondsLeft"], -1)}
            for name, item in items.items()}


def offline(*words, **options):
    return timeless(by_name(run("plan", "-o", "json", *PREVIEW, *words, **options).stdout))


@pytest.fixture(scope="module")
def recorded(cluster):
    """The live plan, and kubectl's dump by format."""
    scene = Scene(cluster)
    scene.add_node(pool="a"), scene.add_node(spot="true"), scene.add_node()
    scene.taint(taint("spare", "007", "NoSchedule"), node=scene.nodes[2])
    scene.pod("web", labels={"app": "web"}, owned_by=owner("ReplicaSet", "web"),
              nodeSelector={"spot": "true"}, annotations={"note": "caf\u00e9 \U0001f600\0\nmore"})
    scene.pod("timed", toleration("maintenance", 90), toleration("spare", None, "007", None),
              owned_by=owner("ReplicaSet", "timed"))
    scene.pod("endless", toleration("maintenance", value="true"))
    scene.budget("web")
    live = timeless(plan(scene, *PREVIEW))
    dumps = {form: cluster.kubectl("get", "nodes,pods,pdb", "-A", "-o", form)
             for form in ("json", "yaml")}
    scene.close()
    assert [live[name]["secondsLeft"] for name in ("web", "timed", "endless")] == [0, 90, None]
    return live, dumps


@each({"plain": str.encode, **ENCODINGS})
def test_json_dump(recorded, save):
    live, dumps = recorded
    assert offline("-f", "-", stdin=save(dumps["json"])) == live


@each({"plain": str.encode, **YAML_VARIANTS})
def test_yaml_dump(recorded, tmp_path, save):
    live, dumps = recorded
    (tmp_path / "dump").write_bytes(save(dumps["yaml"]))
    assert offline("-f", tmp_path / "dump") == live


def test_dump_with_anchors(recorded):
    live, dumps = recorded
    seen = {}
    shared = json.loads(dumps["json"],
                        object_hook=lambda value: seen.setdefault(json.dumps(value), value))
    text = yaml.safe_dump(shared)
    assert "*id0" in text
    assert offline("-f", "-", stdin=text.encode()) == live


def test_explain_from_a_dump(recorded):
    live, dumps = recorded
    text = run("explain", "-f", "-", "-n", live["web"]["namespace"], "web",
               stdin=dumps["yaml"].encode()).stdout
    assert live["web"]["node"] in text


def test_unknown_operator_keeps_the_pod(recorded):
    text = recorded[1]["json"].replace('"Exists"', '"Matches"')
    assert offline("-f", "-", stdin=text.encode())["timed"]["verdict"] == "stay"


@pytest.mark.parametrize("text", ["", "words", '{"items": [{"kind": "Pod", ', "\0\1"])
def test_file_that_is_no_dump(text):
    result = run("plan", "-f", "-", stdin=text.encode(), code=1)
    assert len(result.stderr.splitlines()) == 1 and result.stdout == ""


@each({"plain": str.encode, **YAML_VARIANTS})
def test_policy_with_anchors(recorded, tmp_path, save):
    (tmp_path / "policy").write_bytes(save(POLICY))
    items = offline("-f", "-", "--config", tmp_path / "policy", stdin=recorded[1]["json"].encode())
    assert [(items[name]["rule"], items[name]["secondsLeft"]) for name in ("web", "timed")] == [
        ("web", 40), ("rest", 60)]
