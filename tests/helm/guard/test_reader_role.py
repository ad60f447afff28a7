"""The chart's reader role gives the same plan as an administrator's rights."""
import json

from cluster import objects
from support import unique


def test_a_reader_sees_what_an_administrator_sees(scene, release):
    release.install()
    for kind in ("Deployment", "DaemonSet", "Job"):
        scene.deploy(kind, kind.lower())
    scene.pod("with-claim", owned_by=objects.owner("Store", "store"),
              volumes=[{"name": "data", "persistentVolumeClaim": {"claimName": "data"}}])
    reader = unique("reader")
    scene.create(objects.resource(
        "ClusterRoleBinding", None, reader, subjects=[{"kind": "User", "name": reader}],
        roleRef={"kind": "ClusterRole", "name": f"{release.cluster_name}-reader"}))

    def plan(*flags):
        output = json.loads(scene.evictd_command(
            "plan", scene.node, "--taint=a:NoExecute", "-ojson", *flags).stdout)
        return output["guard"], output["notes"], [item["dangers"] for item in output["items"]]

    assert plan(f"--as={reader}") == plan()
    assert plan()[0] == "active"

    def status(*flags):
        report = json.loads(scene.evictd_command("status", "-ojson", *flags, code=None).stdout)
        return report["leader"], report["guard"], report["replicas"]

    assert status(f"--as={reader}") == status()
    assert all(status())
