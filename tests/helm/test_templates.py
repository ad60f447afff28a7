"""What the chart renders."""
import re

import pytest
import yaml

from chart import CHART, OPTIONS
from support import OWNER_RULES, READ_RULES, ROOT, RULES, STATE_RULES, run

OWN_PODS = {"matchLabels": {"app.kubernetes.io/name": "evictd",
                            "app.kubernetes.io/instance": "evictd"}}


def template_of(objects):
    return objects["Deployment/evictd"]["spec"]["template"]


def rights(rules):
    return {(verb, *rule["apiGroups"], resource, *rule.get("resourceNames", []))
            for rule in rules for verb in rule["verbs"] for resource in rule["resources"]}


def granted(objects):
    return rights(objects["ClusterRole/evictd-ops"]["rules"] + objects["Role/evictd"]["rules"])


def test_lint(helm):
    helm.run("lint", "--strict", CHART, "--set=image.repository=evictd", values=OPTIONS)


def test_versions_are_the_programs():
    chart = yaml.safe_load((CHART / "Chart.yaml").read_text())
    assert chart["version"] == chart["appVersion"]
    assert chart["appVersion"] in run("version").stdout.split()


def test_every_value_is_documented():
    def paths(values, prefix=""):
        for key, value in values.items():
            if key in OPTIONS or key in ("image", "serviceAccount", "podDisruptionBudget"):
                yield from paths(value, f"{key}.")
            else:
                yield prefix + key

    page = (ROOT / "docs/values.md").read_text()
    values = yaml.safe_load((CHART / "values.yaml").read_text())
    assert [path for path in paths(values) if not re.search(f"`{path}[`.]", page)] == []


def test_defaults_are_fit_for_production(helm):
    objects = helm.render()
    pod = template_of(objects)["spec"]
    container, = pod["containers"]
    assert objects["Deployment/evictd"]["spec"]["replicas"] == 2
    assert objects["PodDisruptionBudget/evictd"]["spec"]["maxUnavailable"] == 1
    assert pod["priorityClassName"] == "system-cluster-critical"
    assert all(toleration["key"] for toleration in pod["tolerations"])
    assert container["securityContext"]["readOnlyRootFilesystem"]
    assert container["resources"]["requests"].keys() == {"cpu", "memory"}
    assert container["resources"]["limits"]["memory"]
    assert container["livenessProbe"]["httpGet"]["path"] == "/healthz"
    assert container["readinessProbe"]["httpGet"]["path"] == "/readyz"


def test_argo_cd_and_aks_automatic_have_nothing_to_object_to(helm):
    text = helm.template("--kube-version=1.34.0").stdout
    assert "kind: Lease" not in text and "CriticalAddonsOnly" not in text


def test_rights_are_those_that_the_cluster_tests_run_with(helm):
    assert granted(helm.render("--kube-version=1.30.0", guard={"enabled": False})) == rights(RULES)


@pytest.mark.parametrize("flag", ["--set=policy.dryRun=true", "--set=extraArgs={--dry-run}"])
def test_a_dry_run_cannot_remove_pods(helm, flag):
    assert granted(helm.render(flag)) == rights(READ_RULES + OWNER_RULES + STATE_RULES)


@pytest.mark.parametrize("version", ["1.29.0", "1.30.0"])
@pytest.mark.parametrize("dry_run", [False, True])
def test_the_right_to_patch_pods_comes_only_with_its_policy(helm, version, dry_run):
    objects = helm.render(f"--kube-version={version}", policy={"dryRun": dry_run})
    assert {("patch", "", "pods") in granted(objects),
            "ValidatingAdmissionPolicy/evictd-ops-patches" in objects,
            "ValidatingAdmissionPolicyBinding/evictd-ops-patches" in objects} == {
                version == "1.30.0"}


def test_no_right_to_edit_a_pod_or_a_workload_before_1_30(helm):
    assert {resource for verb, _, resource, *names in granted(helm.render())
            if verb in ("patch", "update", "*") and not names} == {"pods/status"}


def test_familiar_values_reach_the_pod(helm):
    digest = "sha256:" + "a" * 64
    direct = {"imagePullSecrets": [{"name": "pull"}], "priorityClassName": "high",
              "tolerations": [{"key": "infra", "operator": "Exists"}]}
    objects = helm.render(
        "--set=podAnnotations.port=8080,podLabels.team=7,additionalLabels.cost=true", **direct,
        image={"tag": "v1", "digest": digest}, replicaCount=3, nodeSelector={"pool": "a"},
        extraArgs=["-v"], extraEnv=[{"name": "A", "value": "b"}],
        resources={"limits": {"memory": "1Gi"}}, serviceAccount={"create": False, "name": "mine"},
        podDisruptionBudget={"minAvailable": "50%"})
    template = template_of(objects)
    container, = template["spec"]["containers"]
    assert direct.items() <= template["spec"].items()
    assert template["spec"]["nodeSelector"]["pool"] == "a"
    assert template["metadata"]["annotations"] == {"port": "8080"}
    assert {"team": "7", "cost": "true"}.items() <= template["metadata"]["labels"].items()
    assert container["image"] == f"example.com/evictd:v1@{digest}"
    assert (container["args"][-1], container["env"][-1]["name"]) == ("-v", "A")
    assert container["resources"]["limits"] == {"memory": "1Gi"}
    assert objects["Deployment/evictd"]["spec"]["replicas"] == 3
    assert objects["PodDisruptionBudget/evictd"]["spec"].keys() & {
        "minAvailable", "maxUnavailable"} == {"minAvailable"}
    assert template["spec"]["serviceAccountName"] == "mine"
    assert objects["ClusterRoleBinding/evictd-ops"]["subjects"][0]["name"] == "mine"
    assert not any(name.startswith("ServiceAccount/") for name in objects)
    assert all(item["metadata"]["labels"]["cost"] == "true" for item in objects.values())


def test_a_term_without_a_selector_selects_evictd(helm):
    other = {"matchLabels": {"app": "other"}}
    hard = "requiredDuringSchedulingIgnoredDuringExecution"
    pod = template_of(helm.render(affinity={"podAntiAffinity": {hard: [
        {"topologyKey": "a"}, {"topologyKey": "b", "labelSelector": other}]}}))["spec"]
    terms = pod["affinity"]["podAntiAffinity"][hard] + pod["topologySpreadConstraints"]
    assert [term["labelSelector"] for term in terms] == [OWN_PODS, other, OWN_PODS]


def test_releases_in_two_namespaces_share_no_object(helm):
    def identities(namespace):
        return {(name, item["metadata"].get("namespace"))
                for name, item in helm.render(f"--namespace={namespace}", **OPTIONS).items()}

    assert not identities("one") & identities("two")


def test_the_service_monitor_finds_the_service(helm):
    objects = helm.render(serviceMonitor={"enabled": True, "endpointConfig": {"interval": "5s"}})
    monitor, service = objects["ServiceMonitor/evictd"]["spec"], objects["Service/evictd"]
    assert monitor["selector"]["matchLabels"].items() <= service["metadata"]["labels"].items()
    assert monitor["endpoints"] == [
        {"port": service["spec"]["ports"][0]["name"], "path": "/metrics", "interval": "5s"}]


def test_a_narrow_network_policy_admits_the_test_pod(helm):
    peer = {"namespaceSelector": {"matchLabels": {"team": "monitoring"}}}
    objects = helm.render(networkPolicy={"enabled": True, "from": [peer]})
    given, test = objects["NetworkPolicy/evictd"]["spec"]["ingress"][0]["from"]
    labels = objects["Pod/evictd-test"]["metadata"]["labels"].items()
    assert given == peer
    assert test["podSelector"]["matchLabels"].items() <= labels
    assert not OWN_PODS["matchLabels"].items() <= labels


@pytest.mark.parametrize("setting, complaint", [
    ("image.repository=", "set image.repository"), ("replicas=3", "replicas"),
    ("image.digest=abc", "digest"), ("serviceAccount.create=false", "set serviceAccount.name"),
    ("policy.defaults.maxTolerations=60s", "maxTolerations"), ("policy.dryrun=true", "dryrun")])
def test_mistakes_are_named(helm, setting, complaint):
    result = helm.template(f"--set={setting}", check=False)
    assert result.returncode != 0
    assert complaint in result.stderr
