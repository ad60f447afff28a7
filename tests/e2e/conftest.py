"""One evictd acts on the whole cluster, so a test takes one of two fixtures:

`scene`  The test runs alone, and starts its own evictd with `scene.start()`.
`case`   The tests of one class or module run side by side, in threads, under one evictd. Its
         policy comes from the `policy` mark. Their other arguments can only be parameters.
         Modules that have the same `together` mark, and the same policy, run as one.
         With the `webhook` mark there are two replicas, behind the Eviction webhook.

With the fixture `kubelet`, a module also gets the real scheduler and workload controllers, and
those that its `controllers` mark names.

Under pytest-xdist each worker has a control plane. A module goes to one worker, and so do all the
tests that run side by side with its own.
"""
from concurrent.futures import ThreadPoolExecutor

import pytest

pytest.register_assert_rewrite("calling", "draining", "replacing", "scene", "support")

from calling import Webhook  # noqa: E402
from cluster import ControlPlane, FakeKubelet, stop  # noqa: E402
from scene import NAMESPACED, Scene, wait_for_calm  # noqa: E402

OUTCOME = pytest.StashKey()
# Their tests run one after the other, and take longer than those of any other such module.
LONG_MODULES = ("test_pacing", "test_refusals", "test_status", "test_tuning")


@pytest.fixture(scope="session")
def control_plane():
    with ControlPlane() as started:
        yield started


@pytest.fixture(scope="module")
def cluster(control_plane):
    """Has no workloads or pods of earlier modules. A garbage collector seldom runs, and evictd and
    its commands see every namespace."""
    api = control_plane.api
    for kind in NAMESPACED:
        for namespace in {item["metadata"]["namespace"] for item in api.items(kind)}:
            api.delete(kind, namespace)
    return control_plane


@pytest.fixture(scope="module")
def kubelet(cluster, request):
    fast = ["--kube-api-qps=200", "--kube-api-burst=400"]
    controllers = ["deployment", "replicaset", "statefulset", "daemonset", "job", "disruption",
                   "node-lifecycle"]
    controllers += [name for mark in request.node.iter_markers("controllers") for name in mark.args]
    # A busy machine can't renew a hundred Leases in time, and healthy nodes would fail.
    ignored = request.node.get_closest_marker("no_heartbeats")
    grace = 3600 if ignored else 12
    processes = [
        cluster.start_scheduler(*fast),
        cluster.start_controller_manager(
            *fast, "--node-monitor-period=1s", f"--node-monitor-grace-period={grace}s",
            "--node-eviction-rate=10",
            controllers=",".join(f"{name}-controller" for name in controllers))]
    fake = FakeKubelet(cluster.api, heartbeat=ignored.kwargs.get("every", 600) if ignored else 2)
    yield fake
    fake.close()
    stop(*processes)


@pytest.fixture
def scene(cluster, request):
    simulated = "kubelet" in request.fixturenames
    made = Scene(cluster, kubelet=request.getfixturevalue("kubelet") if simulated else None)
    yield made
    for evictd in made.started:
        print(evictd.output()[-6000:])  # pytest shows it if the test failed
    made.close()


@pytest.fixture
def case(cluster):
    """A placeholder: run_side_by_side makes each test's Scene."""


def run_side_by_side(items, cluster, kubelet):
    def run(item, its_scene):
        item.obj(case=its_scene, **(item.callspec.params if hasattr(item, "callspec") else {}))

    policy = items[0].get_closest_marker("policy")
    together = items[0].get_closest_marker("together")
    gap = together.kwargs["gap"] if together else 0.2
    host = Scene(cluster)
    scenes = [host]
    try:
        hooked = items[0].get_closest_marker("webhook")
        webhook = hooked and Webhook(host, policy=policy.args[0])
        evictd = webhook.leader if hooked else host.start(policy=policy and policy.args[0],
                                                          **(policy.kwargs if policy else {}))
        with ThreadPoolExecutor(len(items)) as pool:
            for item in items:
                scenes.append(Scene(cluster, evictd, kubelet))
                scenes[-1].webhook = webhook
                item.stash[OUTCOME] = pool.submit(run, item, scenes[-1]), scenes[-1]
                wait_for_calm(cluster, gap)
    finally:
        for made in scenes[1:]:
            made.close()
        host.close()


def group_of(item):
    mark = item.get_closest_marker("together")
    return mark.args if mark else item.parent


def share_of(item):
    if together := item.get_closest_marker("together"):
        return together.args[0]
    return "faults" if "rig" in item.fixturenames else item.path.stem


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """The longest shares begin first."""
    items.sort(key=lambda item: (share_of(item) != "faults",
                                 not item.get_closest_marker("together"),
                                 share_of(item) not in LONG_MODULES))
    for item in items:
        item.add_marker(pytest.mark.xdist_group(share_of(item)))


@pytest.hookimpl(tryfirst=True)
def pytest_pyfunc_call(pyfuncitem):
    if "case" not in pyfuncitem.fixturenames:
        return None
    if OUTCOME not in pyfuncitem.stash:
        group = group_of(pyfuncitem)
        run_side_by_side([item for item in pyfuncitem.session.items
                          if group_of(item) == group and "case" in item.fixturenames],
                         pyfuncitem.funcargs["cluster"], pyfuncitem.funcargs.get("kubelet"))
    outcome, its_scene = pyfuncitem.stash[OUTCOME]
    print(*(line for line in its_scene.evictd.output().splitlines()
            if f'"{its_scene.namespace}/' in line), sep="\n")
    outcome.result()
    return True
