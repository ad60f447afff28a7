"""The chart, and the Helm programs that HELMS names the folders of."""
import json
import os
import subprocess
import tempfile
from pathlib import Path

import yaml

from support import ROOT, environment

CHART = ROOT / "charts/evictd"
DASHBOARD = json.loads((CHART / "files/dashboard.json").read_text())
OPTIONS = {name: {"enabled": True} for name in (
    "serviceMonitor", "prometheusRule", "grafanaDashboard", "networkPolicy", "flowSchema",
    "resourceQuota")}

WITH_GUARD = ("--set=guard.enabled=true", "--kube-version=1.30.0")
WITH_WEBHOOK = ("--set=webhook.enabled=true", "--kube-version=1.30.0")


class Helm:
    def __init__(self, folder):
        self.program = Path(folder) / "helm"
        self.version = self.run("version", "--template={{.Version}}").stdout

    def run(self, *words, values=None, kubeconfig=os.devnull, check=True):
        with tempfile.TemporaryDirectory() as home:
            result = subprocess.run(
                [self.program, *map(str, words), *(["--values=-"] if values else [])],
                input=json.dumps(values), capture_output=True, text=True,
                env=environment({"HOME": home, "KUBECONFIG": kubeconfig}))
        assert not check or result.returncode == 0, result.stdout + result.stderr
        return result

    def template(self, *flags, check=True, **values):
        return self.run("template", "evictd", CHART, "--namespace=ops", "--kube-version=1.29.0",
                        "--set=image.repository=example.com/evictd", *flags, values=values,
                        check=check)

    def render(self, *flags, **values):
        """The objects, by "Kind/name"."""
        return {f"{item['kind']}/{item['metadata']['name']}": item
                for item in yaml.safe_load_all(self.template(*flags, **values).stdout) if item}

    def rules(self, *flags, **config):
        """The chart's alerts, as a rule file of Prometheus."""
        objects = self.render(*flags, prometheusRule={"enabled": True, **config})
        return objects["PrometheusRule/evictd"]["spec"]


HELMS = [Helm(folder) for folder in os.environ["HELMS"].splitlines()]
