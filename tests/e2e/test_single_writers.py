"""evictd never runs a second pod beside one that may not overlap."""
import pytest

from draining import SETTLES, add_spare, create, eventually, kill_node, pods
from mishaps import FAILS_OVER, MARKS, TEMPTATION, emptying, evicted, real_patches
from planning import plan
from replacing import wait_detached
from scene import sleep_until

pytestmark = MARKS
# No volume is ever mounted, since the kubelet is simulated.
ISCSI = {"targetPortal": "127.0.0.1:3260", "lun": 0}
WRITERS = {"iscsi": {"iscsi": {**ISCSI, "iqn": "iqn.2001-04.com.example:written"}},
           "rbd": {"rbd": {"monitors": ["127.0.0.1:6789"], "image": "data"}},
           "fc": {"fc": {"wwids": ["3600508b400105e210000900000490000"]}}}
READER = {"iscsi": {**ISCSI, "iqn": "iqn.2001-04.com.example:read", "readOnly": True}}


@pytest.mark.parametrize("by", ["drain", "caller", "failover"])
@pytest.mark.parametrize("what", ["volumes", "annotation"])
def test_a_block_volume_or_the_deployments_annotation_forbids_a_second_pod(case, what, by):
    """A pod that only reads its volume stands beside them, and shows that evictd has acted."""
    node, writers = case.node, list(WRITERS) if what == "volumes" else ["annotated"]
    create(case, "reader", labels=FAILS_OVER, volumes=[{"name": "data", **READER}])
    for app in writers:
        create(case, app, labels=FAILS_OVER,
               volumes=[{"name": "data", **WRITERS[app]}] if app in WRITERS else None)
    if what == "annotation":
        case.api.patch("Deployment", case.namespace, "annotated",
                       {"metadata": {"annotations": {"evictd/overlap": "false"}}})
    reader, *old = [name for app in ["reader", *writers]
                    for name in case.wait_running(app, [node], SETTLES)]
    add_spare(case, stalled=True)
    items = plan(case, node, "--taint=evictd/drain:NoSchedule")

    if by == "failover":
        kill_node(case)
        wait_detached(case)
        sleep_until(eventually(lambda: real_patches(case), "the patch")[0].time + TEMPTATION)
        assert len(pods(case, "app!=reader")) == len(old)
    else:
        with emptying(case, by, [reader, *old]):
            eventually(lambda: len({*evicted(case), *(each.name for each in real_patches(case))})
                       > len(old), "a step for each pod")
        assert sorted(evicted(case)) == sorted(old)
    assert {patch.name for patch in real_patches(case)} == {reader}
    assert {name: (item["replacedFirst"], "downtime" in item["dangers"])
            for name, item in items.items()} == {reader: (True, False),
                                                 **dict.fromkeys(old, (False, True))}
