"""The alerts, as the chart renders them."""
import json
import re
import subprocess
from pathlib import Path

import yaml

from chart import WITH_WEBHOOK
from support import ROOT

CASES = Path(__file__).with_name("alerts_test.yaml").read_text().replace(
    "$own", 'job="evictd", namespace="ops"')


def alerts(helm, **config):
    rules = helm.rules(*WITH_WEBHOOK, **config)["groups"][0]["rules"]
    return {rule["alert"]: rule for rule in rules}


def test_alerts_fire_when_they_should(helm, tmp_path):
    (tmp_path / "rules.yaml").write_text(json.dumps(helm.rules(*WITH_WEBHOOK)))
    (tmp_path / "cases.yaml").write_text(json.dumps(yaml.safe_load(CASES)))
    subprocess.run(["promtool", "check", "rules", "rules.yaml"], cwd=tmp_path, check=True)
    subprocess.run(["promtool", "test", "rules", "cases.yaml"], cwd=tmp_path, check=True)


def test_each_alert_has_cases_and_a_runbook_entry(helm):
    entries = re.findall(r"^### (Evictd\w+)$", (ROOT / "docs/runbook.md").read_text(), re.M)
    assert set(alerts(helm)) == set(entries) == set(re.findall(r"alertname: (\w+)", CASES))


def test_alerts_can_be_tuned(helm):
    tuned = alerts(helm, selector='app="mine"', disabled=["EvictdForcedDeletes"], pausedFor="5m",
                   blockedSeconds=77, alertLabels={"tier": 1}, runbookUrl="https://example.com/r")
    assert alerts(helm).keys() - tuned.keys() == {"EvictdForcedDeletes"}
    assert tuned["EvictdPaused"]["for"] == "5m"
    assert '{app="mine"} > 77' in tuned["EvictdEvictionBlocked"]["expr"]
    assert tuned["EvictdPaused"]["labels"]["tier"] == "1"
    assert tuned["EvictdPaused"]["annotations"]["runbook_url"] == \
        "https://example.com/r#evictdpaused"
