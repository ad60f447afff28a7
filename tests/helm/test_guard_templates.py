"""What the chart renders for the guard, and for the policy's source."""
import pytest

from chart import WITH_GUARD
from test_templates import granted, template_of

POLICY = "ValidatingAdmissionPolicy/evictd-ops"
GUARD_OBJECTS = {POLICY, "ValidatingAdmissionPolicyBinding/evictd-ops",
                 "ServiceAccount/evictd-guard"}
EXPIRY_RIGHT = ("patch", "", "serviceaccounts", "evictd-guard")


def arguments(objects):
    return template_of(objects)["spec"]["containers"][0]["args"]


def test_the_guard_adds_three_objects_one_flag_one_right_and_one_alert(helm):
    def alerts(*flags):
        return {rule["alert"] for rule in helm.rules(*flags)["groups"][0]["rules"]}

    off = helm.render("--set=guard.enabled=false", "--kube-version=1.30.0")
    on = helm.render(*WITH_GUARD)
    assert on.keys() - off.keys() == GUARD_OBJECTS
    assert set(arguments(on)) - set(arguments(off)) == {"--guard"}
    assert granted(on) - granted(off) == {EXPIRY_RIGHT}
    assert alerts(*WITH_GUARD) - alerts() == {"EvictdGuardInactive"}
    assert on["ServiceAccount/evictd-guard"]["automountServiceAccountToken"] is False


@pytest.mark.parametrize("flags, on", [
    (["--kube-version=1.30.0"], True), (["--kube-version=1.30.0", "--set=guard=null"], True),
    (["--kube-version=1.30.0", "--set=guard.enabled=false"], False), ([], False)])
def test_it_is_on_by_default_wherever_it_can_be(helm, flags, on):
    assert (POLICY in helm.render(*flags)) == on


def test_a_dry_run_may_still_end_the_guard(helm):
    assert EXPIRY_RIGHT in granted(helm.render(*WITH_GUARD, policy={"dryRun": True}))


def test_values_from_before_the_guard_still_render(helm):
    assert helm.render("--set=guard=null") == helm.render()


@pytest.mark.parametrize("version", ["1.29.0", "v1.29.15-eks-4096722"])
def test_the_guard_is_refused_before_1_30(helm, version):
    result = helm.template(*WITH_GUARD, f"--kube-version={version}", check=False)
    assert result.returncode != 0
    assert "ValidatingAdmissionPolicy, which came with Kubernetes 1.30" in result.stderr


@pytest.mark.parametrize("version", ["v1.30.0-eks-036c24b", "v1.31.1-gke.1678000", "v1.30.4+k3s1"])
def test_vendors_versions_pass(helm, version):
    assert POLICY in helm.render(*WITH_GUARD, f"--kube-version={version}")


def test_evictd_cannot_run_as_the_parameter(helm):
    result = helm.template(*WITH_GUARD, "--set=fullnameOverride=evictd-guard", check=False)
    assert result.returncode != 0
    assert "set serviceAccount.name" in result.stderr


@pytest.mark.parametrize("flags, expected", [
    ([], "--config-map=evictd-policy"),
    (["--set=rbac.create=false"], "--config=/etc/evictd/policy.yaml"),
    (["--set=rbac.create=false", "--kube-version=1.30.0"], "--config=/etc/evictd/policy.yaml"),
    (["--set=rbac.create=false", *WITH_GUARD], "--config-map=evictd-policy"),
    (["--set=extraArgs={-v,--config=/mine.yaml}"], "--config=/mine.yaml"),
    (["--set=extraArgs={--config,/mine.yaml}"], "--config"),
    (["--set=rbac.create=false,extraArgs={--config-map=mine}"], "--config-map=mine")])
def test_one_flag_names_the_policy(helm, flags, expected):
    assert [word for word in arguments(helm.render(*flags)) if "--config" in word] == [expected]
