"""Two control planes, one with evictd and one without, that play the same stories at once.

The stories in which evictd itself is in trouble have a third, so that they spoil no others.
"""
import contextlib
import json
import signal
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from threading import Lock

from callers import TOOLS, Caller
from calling import Webhook
from cluster import ControlPlane, objects, stop, wait_for, webhook
from cluster.objects import NOT_READY, UNREACHABLE, epoch
from commanding import Command
from draining import delays
from link import Link
from machines import STUCK, Machines
from scene import Scene, sleep_until
from stories import GRACE, LENGTH, MIN_TOLERATION, REPLACE_AFTER, SUSPECT_AFTER, TROUBLES
from support import RULES, SANITIZER_REPORT, SUSPECT_RULES
from timeline import Timeline, Watch

POLICY = f"""
suspectAfter: {SUSPECT_AFTER}s
rules:
  - name: failover
    match: {{taints: [{NOT_READY}, {UNREACHABLE}], podLabels: {{policy: failover}}}}
    replaceAfter: {REPLACE_AFTER}s
  - name: patient
    match: {{taints: [{NOT_READY}, {UNREACHABLE}], podLabels: {{policy: patient}}}}
    minToleration: {MIN_TOLERATION}s
"""
FAST = ["--kube-api-qps=200", "--kube-api-burst=400"]
CONTROLLER_FLAGS = [
    *FAST, "--node-monitor-period=500ms", f"--node-monitor-grace-period={GRACE}s",
    # No story's taint waits for another's, however many nodes have failed.
    "--node-eviction-rate=100", "--secondary-node-eviction-rate=100",
    "--large-cluster-size-threshold=0", "--unhealthy-zone-threshold=1",
    # Only this sync frees the quota of a pod that is terminating on a dead node.
    "--resource-quota-sync-period=1s"]
# The built-in controller needs the DaemonSet controller's index of pods.
CONTROLLERS = ["deployment", "replicaset", "statefulset", "daemonset", "disruption",
               "resourcequota", "garbage-collector", "node-lifecycle"]
NO_AUDIT = {"apiVersion": "audit.k8s.io/v1", "kind": "Policy", "rules": [{"level": "None"}]}
SET_UP, CLEAN_UP = 90, 30
# Stories with different troubles begin this far apart, so that each has evictd's work to spoil.
TROUBLES_APART = 45


def kind_of(workload):
    return "StatefulSet" if workload.kind == "StatefulSet" else "Deployment"


def manifest(story, workload):
    """It has only the pods of the first node."""
    item = objects.workload(
        kind_of(workload), story.namespace, workload.name, workload.replicas - workload.on_spare,
        nodeSelector={"story": story.namespace}, terminationGracePeriodSeconds=workload.stops + 1,
        tolerations=[objects.toleration(key, story.toleration) for key in (NOT_READY, UNREACHABLE)])
    item["spec"]["template"]["metadata"] = {
        "labels": {"app": workload.name, "policy": story.policy},
        "annotations": delays(workload.starts, workload.stops)}
    if workload.kind == "Recreate":
        item["spec"]["strategy"] = {"type": "Recreate"}
    return item


class Side:
    """Kubernetes alone: the built-in controller and `kubectl drain`."""
    controllers = [*CONTROLLERS, "taint-eviction"]

    def __init__(self, stories):
        self.stories = stories
        self.timelines = {story.namespace: Timeline(story) for story in stories}
        self.exits = contextlib.ExitStack()
        self._drains, self._callers = {}, {}

    def set_up(self):
        self.cluster = self.exits.enter_context(ControlPlane(
            ["--enable-priority-and-fairness=false"], audit_policy=NO_AUDIT))
        self.api = self.cluster.api
        self.cluster.start_scheduler(*FAST)
        self.cluster.start_controller_manager(*CONTROLLER_FLAGS, controllers=",".join(
            f"{name}-controller" for name in self.controllers))
        self.machines = Machines(self.api)
        self.exits.callback(self.machines.close)
        self._watches = [Watch(self.api, "Pod", self._hear_of_pod),
                         Watch(self.api, "Node", self._hear_of_node)]
        # evictd suspects no node while half of them are silent.
        self.machines.add_node("bystander")
        self.install()
        # This fills kubectl's cache, so that the first drain is as quick as the others.
        self.cluster.kubectl("api-resources")
        for step in (self._fill_first_node, self._fill_spare, self._restrain, self._settle):
            for story in self.stories:
                step(story)
        self.machines.in_a_hurry = False

    def install(self):
        pass

    def _hear_of_pod(self, pod, gone):
        self.timelines[pod["metadata"]["namespace"]].note_pod(pod, gone)
        self.machines.hear(pod, gone)

    def _hear_of_node(self, node, _):
        if story := node["metadata"].get("labels", {}).get("story"):
            self.timelines[story].note_node(node)

    def _check_watches(self):
        for watch in self._watches:
            watch.check()

    def _wait_for_pods(self, story, count):
        def ready():
            self._check_watches()
            return all(sum(pod.ready for pod in self.timelines[story.namespace].pods(each))
                       == count(each) for each in story.workloads)

        wait_for(ready, f"{story.namespace}'s pods", SET_UP, 0.3)

    def _fill_first_node(self, story):
        self.api.add_namespace(story.namespace, {"webhook": str(story.webhook)})
        self.machines.add_node(story.first, {
            "story": story.namespace,
            "karpenter.sh/capacity-type": "spot" if story.drain and story.drain.spot else "other"})
        # This outweighs the scheduler's other scores, so pods go to the spare once there is one.
        self.api.set_taints(story.first, objects.taint("first", effect="PreferNoSchedule"))
        for workload in story.workloads:
            self.api.create(manifest(story, workload))
            if workload.service:
                self.api.create(objects.service(story.namespace, workload.name))

    def _fill_spare(self, story):
        self._wait_for_pods(story, lambda each: each.replicas - each.on_spare)
        self.machines.add_node(story.spare, {"story": story.namespace})

    def _restrain(self, story):
        for workload in story.workloads:
            if workload.on_spare:
                self._edit(story, workload, replicas=workload.replicas)
            if workload.budget:
                self.api.create(objects.budget(story.namespace, workload.name, **workload.budget))
        if story.room is not None:
            pods = sum(workload.replicas for workload in story.workloads) + story.room
            self.api.create(objects.resource("ResourceQuota", story.namespace, "pods",
                                             spec={"hard": {"pods": str(pods)}}))

    def _settle(self, story):
        def counted():
            return all(
                each["status"]["currentHealthy"] == replicas[each["metadata"]["name"]]
                for each in self.api.items("PodDisruptionBudget", story.namespace)) and all(
                each["status"].get("used") == {"pods": str(sum(replicas.values()))}
                for each in self.api.items("ResourceQuota", story.namespace))

        replicas = {workload.name: workload.replicas for workload in story.workloads}
        self._wait_for_pods(story, lambda each: each.replicas)
        wait_for(counted, f"{story.namespace}'s budgets and quota", SET_UP, 0.5)
        for workload in story.workloads:
            pods = self.timelines[story.namespace].pods(workload)
            assert sum(pod.node == "spare" for pod in pods) == workload.on_spare, pods

    def _edit(self, story, workload, **spec):
        self.api.patch(kind_of(workload), story.namespace, workload.name, {"spec": spec})

    def change(self, story, change):
        workload = next(each for each in story.workloads if each.name == change.workload)
        if change.what == "scale":
            return self._edit(story, workload, replicas=change.replicas)
        image = f"{STUCK if change.what == 'stuck release' else 'good'}-{change.at}"
        self._edit(story, workload,
                   template={"spec": {"containers": [{"name": "app", "image": image}]}})

    def _kubectl_log(self, story):
        return self.cluster.dir / f"{story.namespace}-kubectl.log"

    def drain(self, story):
        if story.drain.tool in TOOLS:
            self._callers[story.seed] = Caller(self.api, story, self.timelines[story.namespace])
            self.exits.callback(self._callers[story.seed].stop)
            return
        self._drains[story.seed] = self.cluster.sandbox.spawn(
            [self.cluster.bin / "kubectl", f"--kubeconfig={self.cluster.kubeconfig}",
             f"--cache-dir={self.cluster.dir}/kubectl-cache", "drain", story.first,
             "--skip-wait-for-delete-timeout=5"], self._kubectl_log(story))

    def give_up(self, story):
        if story.drain.tool in TOOLS:
            return self._callers[story.seed].give_up()
        stop(self._drains[story.seed])
        self.api.patch("Node", None, story.first, {"spec": {"unschedulable": None}})

    def timetable(self, story):
        steps = [(change.at, str(change), partial(self.change, story, change))
                 for change in story.changes]
        if drain := story.drain:
            steps += [(drain.at, "the drain begins", partial(self.drain, story)),
                      (drain.given_up, "the drain is given up", partial(self.give_up, story))]
        if fault := story.fault:
            steps += [(at, name, partial(step, story.first, fault)) for at, name, step in [
                (fault.at, "the machine fails", self.machines.fail),
                (fault.back, "the machine is back", self.machines.recover)]]
            if fault.grace > GRACE and not fault.serves:
                steps.append((fault.noticed - GRACE, "the grace period nears its end",
                              partial(self.machines.stop_excusing, story.first, fault)))
        return steps

    def play(self, story, start):
        timeline = self.timelines[story.namespace]
        timeline.start = start
        for at, name, step in sorted(self.timetable(story), key=lambda each: each[0]):
            if at < LENGTH:
                sleep_until(start + at)
                timeline.note("step", name)
                step()
                timeline.lateness = max(timeline.lateness, time.time() - start - at)
        sleep_until(start + LENGTH)
        timeline.latency = max(took for began, took in self.machines.renewals if began >= start)

    def finish(self):
        self._check_watches()
        for story in self.stories:
            if story.seed in self._drains:
                lines = dict.fromkeys(self._kubectl_log(story).read_text().splitlines(True))
                self.timelines[story.namespace].output += "".join(lines)


class SideWithEvictd(Side):
    controllers = CONTROLLERS

    def install(self):
        self._commands = {story.namespace: [] for story in self.stories}
        self.host = Scene(self.cluster)
        self.exits.callback(self.host.close)
        self.start_evictd()

    def start_evictd(self):
        hook = Webhook(self.host, count=1)
        for rule in SUSPECT_RULES:
            self._add("ClusterRole", hook.user, "/rules/-", rule)
        hook.set_policy(POLICY)
        # evictd's self-test is in its own namespace, which has no label.
        self._add(webhook.KIND, hook.name, "/webhooks/0/namespaceSelector", {"matchExpressions": [
            {"key": "webhook", "operator": "NotIn", "values": ["False"]}]})

    def _add(self, kind, name, pointer, value):
        self.api.patch(kind, None, name, [{"op": "add", "path": pointer, "value": value}],
                       "application/json-patch+json")

    def _run(self, story, *words):
        self._commands[story.namespace].append(Command(self.host, *words, story.first))

    def drain(self, story):
        if story.drain.tool != "evictd":
            return super().drain(story)
        self._run(story, "drain", "--yes")

    def give_up(self, story):
        if story.drain.tool != "evictd":
            return super().give_up(story)
        self._run(story, "undrain")

    def finish(self):
        """Stops evictd and its commands. A crash or a sanitizer's report fails every story."""
        with contextlib.suppress(TimeoutError):
            wait_for(lambda: not any(each.leftovers() for each in self.timelines.values()),
                     "evictd to clean up", CLEAN_UP, 0.5)
        for timeline in self.timelines.values():
            timeline.left_behind = timeline.leftovers()
        super().finish()
        for namespace, commands in self._commands.items():
            timeline = self.timelines[namespace]
            for command in commands:
                command.process.send_signal(signal.SIGINT)
                with contextlib.suppress(subprocess.TimeoutExpired):
                    command.process.wait(20)
                output = command.stdout + command.stderr
                assert command.process.returncode in (0, 1, 130), output
                assert not SANITIZER_REPORT.search(output), output
                timeline.output += output
        self.host.evictd.stop()
        for line in [line for evictd in self.host.started for line in evictd.logs()]:
            at, text = epoch(line.pop("ts")), json.dumps(line)
            for namespace, timeline in self.timelines.items():
                if any(f'"{namespace}{after}' in text for after in '"/-'):
                    timeline.output += f"{at - timeline.start:6.1f}  {text}\n"


class SideInTrouble(SideWithEvictd):
    """It has no webhook and no election, so that a new process goes on at once."""

    def start_evictd(self):
        self._link = self.exits.enter_context(contextlib.closing(Link(self.cluster)))
        self._restarting = Lock()
        self.cluster.add_user("evictd", RULES + SUSPECT_RULES)
        self._start = partial(
            self.host.start, policy=POLICY, namespace=self.host.namespace,
            kubeconfig=self.cluster.write_kubeconfig("evictd", {"server": self._link.url}))
        self._start()

    def timetable(self, story):
        trouble, troubles = story.trouble, self._link.troubles
        return super().timetable(story) + [
            (trouble.at, f"evictd's trouble begins: {trouble.what}",
             partial(troubles.append, trouble)),
            (trouble.until, "evictd's trouble ends", partial(troubles.remove, trouble))]

    def _kill_at_each_step(self, timeline):
        done = set()
        while time.time() < timeline.start + LENGTH:
            if (deeds := timeline.deeds) - done:
                with self._restarting:
                    self.host.evictd.kill()
                    self._start(wait=False)
                timeline.kills += 1
                timeline.note("step", f"evictd is killed after: {', '.join(deeds - done)}")
                done = deeds
            time.sleep(0.05)

    def play(self, story, start):
        timeline = self.timelines[story.namespace]
        timeline.start = start
        with ThreadPoolExecutor(1) as pool:
            playing = pool.submit(super().play, story, start)
            if story.trouble.what == "kills":
                sleep_until(start)
                self._kill_at_each_step(timeline)
            playing.result()


def play(stories, gap):
    """Begins them `gap` s apart. Returns each story's timelines: with evictd, and without."""
    calm = [story for story in stories if not story.trouble]
    troubled = [story for story in stories if story.trouble]
    begins = {story.seed: place * gap for place, story in enumerate(calm)} | {
        story.seed: TROUBLES.index(story.trouble.what) * TROUBLES_APART for story in troubled}
    sides = [side for side in (SideWithEvictd(calm), SideInTrouble(troubled), Side(stories))
             if side.stories]
    with contextlib.ExitStack() as exits, ThreadPoolExecutor(2 * len(stories) + 1) as pool:
        for side in sides:
            exits.enter_context(side.exits)
        for future in [pool.submit(side.set_up) for side in sides]:
            future.result()
        start = time.time() + 3 - min(begins.values())
        for future in [pool.submit(side.play, story, start + begins[story.seed])
                       for side in sides for story in side.stories]:
            future.result()
        for side in sides:
            side.finish()
    return [[side.timelines[story.namespace] for side in sides if story in side.stories]
            for story in stories]
