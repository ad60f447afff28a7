"""The built-in controller and evictd get the same random taints and tolerations, in turn.

DIFFERENTIAL_SEED chooses other ones.
"""
import contextlib
import os
import random
import time

from cluster import stop, wait_for
from cluster.objects import taint, toleration
from scene import Scene, sleep_until

SEED = int(os.environ.get("DIFFERENTIAL_SEED", 1))
# Tolerations are multiples of STEP, so a removal's time tells which one ran out.
STEP, CHANGE_AT, END = 6, 4, 17
STAYS = None
# The pod's toleration, its options, and when the built-in and evictd remove it.
DIFFERENCES = {
    "succeeded": (0, {"phase": "Succeeded"}, 0, STAYS),
    "failed": (0, {"phase": "Failed"}, 0, STAYS),
    "mirror": (0, {"annotations": {"kubernetes.io/config.mirror": "1"}}, 0, STAYS),
    "huge": (18446744074, {}, 0, STAYS),
    "budget": (0, {"labels": {"app": "guarded"}}, 0, STAYS),
    "raised": (STEP, {}, STEP, 2 * STEP),
    "lowered": (3600, {}, STAYS, STEP),
}
EDITS = {"raised": 2 * STEP, "lowered": STEP}


def random_toleration(dice):
    key = dice.choice(["a", "a", "b", "b", "A", None])
    effect = dice.choice(["NoExecute"] * 4 + [None, "NoSchedule"])
    seconds = dice.choice([None, -1, 0, STEP, STEP, 2 * STEP, 2 * STEP, 3600])
    return toleration(key, seconds if effect == "NoExecute" else None,
                      dice.choice([None, None, "", "x", "y"]) if key else None, effect)


def random_node(dice, number):
    """Its taints, whether they are lifted at CHANGE_AT, and the tolerations of its pods."""
    taints = [taint(key, dice.choice([None, "x", "y"]),
                    dice.choice(["NoExecute"] * 6 + ["NoSchedule", "PreferNoSchedule"]))
              for key in dice.sample(["a", "b", "A"], dice.choice([1, 1, 2, 2, 3]))]
    return taints, dice.random() < 0.15, {
        f"pod-{number}-{index}": [random_toleration(dice) for _ in range(dice.randrange(7))]
        for index in range(6)}


def play(scene, agent, nodes):
    """Returns, for each pod, the toleration that ran out, or STAYS."""
    scene.pod("canary")
    scene.taint(taint("a"))
    wait_for(lambda: scene.audit.removals(scene.namespace, "canary", agent), f"{agent} to work", 60)

    special = scene.add_node()
    homes = dict.fromkeys(DIFFERENCES, special)
    specs = {name: scene.pod(name, toleration("a", seconds), node=special, **options)["spec"]
             for name, (seconds, options, _, _) in DIFFERENCES.items()}
    scene.budget("guarded")
    plan = {special: ([taint("a")], False)}
    for taints, lifted, pods in nodes:
        node = scene.add_node()
        plan[node] = taints, lifted
        for name, tolerations in pods.items():
            scene.pod(name, *tolerations, node=node)
            homes[name] = node
    time.sleep(2)

    starts = {node: scene.taint(*taints, node=node) for node, (taints, _) in plan.items()}
    sleep_until(starts[special] + CHANGE_AT)
    for name, seconds in EDITS.items():
        specs[name]["tolerations"][0]["tolerationSeconds"] = seconds
        scene.api.patch("Pod", scene.namespace, name,
                        {"spec": {"tolerations": specs[name]["tolerations"]}})
    for node, (_, lifted) in plan.items():
        if lifted:
            sleep_until(starts[node] + CHANGE_AT)
            scene.taint(node=node)
    sleep_until(max(starts.values()) + END)

    def outcome(name):
        removals = scene.audit.removals(scene.namespace, name, agent)
        if not removals:
            return STAYS
        return (removals[0].time + 0.002 - starts[homes[name]]) // STEP * STEP
    return {name: outcome(name) for name in homes}


def test_agrees_with_the_built_in_but_for_the_listed_differences(scene):
    dice = random.Random(SEED)
    nodes = [random_node(dice, number) for number in range(30)]

    # The built-in needs a pod index that one of the others makes, depending on the version.
    manager = scene.cluster.start_controller_manager(
        "--kube-api-qps=500", "--kube-api-burst=1000", "--node-monitor-grace-period=1h",
        controllers="taint-eviction-controller,daemonset-controller,node-lifecycle-controller")
    try:
        with contextlib.closing(Scene(scene.cluster)) as other:
            built_in = play(other, "kube-controller-manager", nodes)
    finally:
        stop(manager)
    scene.start()
    ours = play(scene, "evictd", nodes)

    assert {name: (built_in[name], ours[name]) for name in ours if built_in[name] != ours[name]} \
        == {name: difference[2:] for name, difference in DIFFERENCES.items()}, f"seed {SEED}"
    assert {ours[name] for name in ours if name not in DIFFERENCES} == {0, STEP, 2 * STEP, STAYS}
