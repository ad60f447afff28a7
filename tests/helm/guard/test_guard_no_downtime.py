"""Beside the built-in controller, the guard gives evictd the time to replace a pod first."""
import pytest

from cluster import objects
from draining import SETTLES, add_spare, create, delays, eventually
from guarded import BUILT_IN, TAINT
from replacing import assert_settles, serving


@pytest.mark.parametrize("apps", [{f"app-{number}": 1 for number in range(6)}, {"web": 4}],
                         ids=["six-lone-replicas", "several-replicas"])
def test_a_service_has_its_endpoints_throughout(scene, release, apps):
    release.install()
    leader, node = release.leader(), scene.node
    release.upgrade("policy.defaults.replaceFirst=10m")
    leader.wait_log("policy loaded", 2)
    for app, replicas in apps.items():
        create(scene, app, replicas, annotations=delays(starts=5))
    for app in list(apps)[:3]:
        scene.create(objects.budget(scene.namespace, app, minAvailable=apps[app]))
    old = [name for app, replicas in apps.items()
           for name in scene.wait_running(app, [node] * replicas, SETTLES)]
    spare = add_spare(scene)
    with serving(scene, **apps) as fewest:
        scene.taint(TAINT)
        for app, replicas in apps.items():
            assert_settles(scene, app, replicas, [spare])
    assert {app: fewest(app) for app in apps} == apps

    eventually(lambda: len(scene.removals()) == len(old), "the audit log")
    assert {(request.name, request.resource, request.user) for request in scene.removals()} == {
        (name, "pods/eviction", release.account) for name in old}
    assert scene.audit.requests(0, scene.namespace, user=BUILT_IN, code=422)
    assert scene.deletes_by_built_in() == []
    assert not scene.audit.requests(user=release.account, code=403)
