"""Measures how the CPU of `evictd plan` grows with the leaving pods of one Deployment."""
import argparse
import json
import resource
import subprocess
import tempfile
from pathlib import Path

import plan
import report
import shapes
from cluster import objects
from support import BINARY, environment

SIZES = (500, 5000)
DRAIN = ["--taint", "evictd/drain:NoSchedule", "-l", "pool=old"]
FAILURE = ["--taint", f"{objects.UNREACHABLE}:NoExecute", "-l", "pool=old"]
# Whether other nodes have room, the budget's maxUnavailable, the policy, and plan's flags.
CASES = {
    "A drain": (True, None, None, DRAIN),
    "A drain under a budget of 10%": (True, "10%", None, DRAIN),
    "A drain under a budget of one pod": (True, 1, None, DRAIN),
    "A drain with no room elsewhere": (False, None, None, DRAIN),
    "A failure with `replaceAfter`": (True, None, "defaults: {replaceAfter: 10s}", FAILURE),
}


def filled(item, **words):
    return json.loads(plan.template(item, "json") % words)


def dump(pods, room, max_unavailable):
    nodes = pods // 25
    items = []
    for i in range(nodes * (3 if room else 1)):
        items.append(filled(plan.node(False), NODE=f"node-{i}", ZONE="north-a", UID=f"node-{i}"))
        items[-1]["metadata"]["labels"]["pool"] = "old" if i < nodes else "new"
    text = plan.template(plan.pod(2), "json")
    items += [json.loads(text % {"POD": f"web-{i}", "NODE": f"node-{i % nodes}", "APP": "web",
                                 "UID": f"pod-{i}"}) for i in range(pods)]
    items.append(filled(plan.deployment(2), APP="web", UID="deployment"))
    items[-1]["spec"]["replicas"] = pods
    if max_unavailable:
        allowed = 1 if max_unavailable == 1 else pods // 10
        items.append(objects.budget(shapes.NAMESPACE, "web", maxUnavailable=max_unavailable))
        items[-1]["status"] = {"disruptionsAllowed": allowed, "currentHealthy": pods,
                               "desiredHealthy": pods - allowed, "expectedPods": pods}
    return json.dumps({"apiVersion": "v1", "kind": "List", "items": items})


def cpu_of(command, pods, runs):
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    for _ in range(runs):
        done = subprocess.run(command, capture_output=True, text=True, env=environment())
        assert f"{pods} of {pods} pods" in done.stdout, done.stderr or done.stdout[-2000:]
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    return (after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime) / runs


def run_case(name, folder):
    room, max_unavailable, policy, flags = CASES[name]
    command = [BINARY, "plan", "-f", folder / "dump.json", *flags]
    if policy:
        (folder / "policy.yaml").write_text(policy)
        command += ["--config", folder / "policy.yaml"]
    times = []
    for pods, runs in zip(SIZES, (10, 2)):
        (folder / "dump.json").write_text(dump(pods, room, max_unavailable))
        times.append(cpu_of(command, pods, runs))
    growth = times[1] / times[0]
    return [name, *map(report.duration, times), f"{growth:.1f} times",
            report.verdict(growth <= plan.GROWTH_TARGET)]


def main():
    argparse.ArgumentParser(description=__doc__).parse_args()
    with tempfile.TemporaryDirectory() as folder:
        rows = [run_case(name, Path(folder)) for name in CASES]
    print(f"\n{report.hardware()}. The target: CPU grows at most {plan.GROWTH_TARGET} times.")
    report.table(["Case", *(f"CPU, {pods:,} pods" for pods in SIZES), "Growth", "Result"], rows)


if __name__ == "__main__":
    main()
