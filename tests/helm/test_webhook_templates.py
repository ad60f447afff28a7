"""The chart's Eviction webhook."""
from calling import WEBHOOK_RULE
from chart import WITH_WEBHOOK
from support import RULES
from test_templates import granted, rights, template_of

CONFIGURATION = "ValidatingWebhookConfiguration/evictd-webhook-ops"


def test_it_is_off_by_default(helm):
    text = helm.template("--kube-version=1.34.0", prometheusRule={"enabled": True}).stdout
    assert "webhook-address" not in text and "alidatingWebhook" not in text
    assert "EvictdWebhookInactive" not in text


def test_it_fails_open_and_renders_the_same_each_time(helm):
    objects = helm.render(*WITH_WEBHOOK)
    [webhook] = objects[CONFIGURATION]["webhooks"]
    assert (webhook["failurePolicy"], webhook["timeoutSeconds"]) == ("Ignore", 5)
    assert webhook["clientConfig"] == {
        "service": {"name": "evictd-webhook", "namespace": "ops", "port": 443}}
    assert "Service/evictd-webhook" in objects and objects == helm.render(*WITH_WEBHOOK)
    assert "--webhook-address=:10250" in template_of(objects)["spec"]["containers"][0]["args"]


def test_its_right_is_on_its_own_configuration_alone(helm):
    own = {**WEBHOOK_RULE, "resourceNames": ["evictd-webhook-ops"]}
    assert granted(helm.render(*WITH_WEBHOOK, guard={"enabled": False})) == rights([*RULES, own])


def test_the_network_policy_lets_reviews_and_relays_through(helm):
    spec = helm.render(*WITH_WEBHOOK, networkPolicy={"enabled": True, "from": [
        {"podSelector": {}}]})["NetworkPolicy/evictd"]["spec"]
    ports = [{"port": 10250, "protocol": "TCP"}]
    assert {"ports": ports} in spec["ingress"]
    assert {"ports": ports, "to": [{"podSelector": spec["podSelector"]}]} in spec["egress"]


def test_it_needs_admission_policies(helm):
    assert "Kubernetes 1.30" in helm.template(webhook={"enabled": True}, check=False).stderr


def test_the_ports_and_the_hosts_network(helm):
    def deployment(*flags):
        spec = helm.render(*WITH_WEBHOOK, *flags)["Deployment/evictd"]["spec"]
        pod = spec["template"]["spec"]
        return (sorted(port["containerPort"] for port in pod["containers"][0]["ports"]),
                pod.get("hostNetwork", False), spec["strategy"]["rollingUpdate"]["maxUnavailable"])

    assert deployment() == ([8080, 10250], False, 0)
    assert deployment("--set=webhook.port=9443") == ([8080, 9443], False, 0)
    assert deployment("--set=hostNetwork=true") == ([10261, 10262], True, 1)
    assert "are the same" in helm.template(*WITH_WEBHOOK, "--set=webhook.port=8080",
                                           check=False).stderr


def test_only_suspect_after_brings_the_right_to_patch_nodes(helm):
    def may_patch_nodes(**policy):
        rules = helm.render(*WITH_WEBHOOK, policy=policy)["ClusterRole/evictd-ops"]["rules"]
        return any("nodes" in rule["resources"] and "patch" in rule["verbs"] for rule in rules)

    assert may_patch_nodes(suspectAfter="20s")
    assert not may_patch_nodes() and not may_patch_nodes(suspectAfter="never")
