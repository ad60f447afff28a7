"""Another's mutating webhook adds a label to each patch, which evictd's confinement refuses."""
import base64
import json

from commanding import Command
from draining import add_spare, delays, deploy, eventually, pods
from planning import plan
from replacing import admit_patches, assert_settles, try_labels
from servers import Quiet, serve, server_tls
from test_floor import counting, fewest


class AddsLabel(Quiet):
    def do_POST(self):
        review = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        patch = [{"op": "add", "path": "/metadata/labels/team", "value": "shop"}]
        review["response"] = {"uid": review.pop("request")["uid"], "allowed": True,
                              "patchType": "JSONPatch",
                              "patch": base64.b64encode(json.dumps(patch).encode()).decode()}
        self.send_response(200)
        self.send_header("Content-Type", "application/json")
        self.end_headers()
        self.wfile.write(json.dumps(review).encode())


def test_the_plan_names_the_downtime_and_the_drain_ends_once_that_is_accepted(scene, release):
    release.install(guard=False)
    [lone] = deploy(scene, "lone")
    several = deploy(scene, "several", 3, annotations=delays(starts=1))
    [labelled] = deploy(scene, "labelled", labels={"team": "shop"})
    spare = add_spare(scene)
    admit_patches(scene, "MutatingWebhookConfiguration",
                  scene.enter(serve(AddsLabel, server_tls(scene.cluster))))
    eventually(lambda: "team" in try_labels(scene, lone, {})["metadata"]["labels"], "the webhook")

    # The webhook changes nothing in a pod that has its label, so that one is replaced first.
    items = plan(scene, scene.node, "--taint=evictd/drain:NoSchedule")
    assert {name: (item["replacedFirst"], item["dangers"]) for name, item in items.items()} == {
        lone: (False, ["downtime"]), labelled: (True, []), **dict.fromkeys(several, (False, []))}
    said = Command(scene, "drain", scene.node).ends(3).stdout
    assert "DOWNTIME" in said and "admission" in said.lower()
    assert not any("team" in pod["metadata"]["labels"] for pod in pods(scene, "app!=labelled"))

    with counting(scene) as counts:
        Command(scene, "drain", scene.node, "--accept=downtime", "--timeout=45s").ends(0)
    for app, replicas in {"lone": 1, "several": 3, "labelled": 1}.items():
        assert_settles(scene, app, replicas, [spare])
    assert (fewest(counts("several")), fewest(counts("labelled"))) == (2, 1)
    assert {patch.name for patch in scene.audit.requests(
        0, scene.namespace, user=release.account, verb="patch", resource="pods", ok=True)} == {
        labelled}
