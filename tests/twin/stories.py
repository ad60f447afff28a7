"""Turns a seed into a story: some workloads on a node, and what happens to them when.

A story must have one outcome under Kubernetes alone, or there is nothing to compare with. So:

- Only the first node fails or is drained, and each new pod goes to the spare.
- No node fails after a drain was given up. Pods that evictd kept there would be hit by luck alone.
- Events stay some seconds clear of the moments at which their order would decide the outcome.
- Under a quota nothing is released or scaled up, since chance would pick who gets the room.
- No workload changes under a suspicion or an imitated tool, whose steps have no fixed times.

Times are seconds from the story's start.
"""
import math
import random
from dataclasses import dataclass, field

# The webhook holds an Eviction this long where the machine can't wait, or waiting can't help. Any
# other hold may last 10 minutes, but here it ends sooner, when the pod that it waits for is Ready.
BRIEF_HOLD = 90
# A story outlasts that, so that downtime which is only put off still counts.
LENGTH = 135
# The node lifecycle controller's grace period, and its default, which a suspicion has to beat.
GRACE, USUAL_GRACE = 10, 50
SUSPECT_AFTER = 15
REPLACE_AFTER = 3
MIN_TOLERATION = 35
CLEAR = 5
NEVER = math.inf


@dataclass
class Workload:
    name: str
    kind: str  # Deployment, Recreate or StatefulSet
    replicas: int
    on_spare: int  # how many of them begin on the spare node
    starts: int
    stops: int
    budget: dict | None
    service: bool = False  # whether one selects its pods
    stays_up: bool = False  # with evictd, whatever it does without

    def __str__(self):
        return (f"{self.name}: {self.kind} of {self.replicas} ({self.on_spare} on the spare), "
                f"starts in {self.starts} s, stops in {self.stops} s, budget {self.budget}, "
                f"Service {self.service}")


@dataclass
class Drain:
    at: int
    tool: str  # one of callers.py; or else kubectl, for which evictd's side may have evictd
    given_up: float = NEVER
    mark_stays: bool = False  # as when the tool is restarted
    spot: bool = False

    @property
    def can_wait(self):
        return not self.spot and self.tool != "cluster-autoscaler"


@dataclass
class Fault:
    """The machine goes silent or, in a flicker, reports that it is not Ready."""
    at: int
    back: float = NEVER
    lag: float = 0  # from the node's return until its pods are reported Ready
    flicker: bool = False
    reboot: bool = False
    grace: int = GRACE  # for which Kubernetes bears the silence
    serves: bool = False  # only its kubelet is cut off, and is back before Kubernetes notices

    @property
    def noticed(self):
        return NEVER if self.serves else self.at + (0 if self.flicker else self.grace)

    def stops_pods(self, moment):
        return not self.flicker and not self.serves and self.at <= moment < self.back


@dataclass
class Trouble:
    """What befalls evictd itself: it is killed at each step, or its packets are delayed."""
    what: str  # one of TROUBLES
    at: int = 0
    until: float = NEVER
    delay: float = 0  # each way


TROUBLES = ["slow API server", "kills", "partition"]


@dataclass
class Change:
    at: int
    workload: str
    what: str  # release, stuck release or scale
    replicas: int | None = None


@dataclass
class Story:
    seed: int
    plot: str
    toleration: int
    policy: str  # the rule for failed nodes: default, failover or patient
    webhook: bool
    room: int | None = None  # how many more pods the quota admits
    drain: Drain | None = None
    fault: Fault | None = None
    trouble: Trouble | None = None
    steady: bool = False  # its workloads get no changes
    workloads: list[Workload] = field(default_factory=list)
    changes: list[Change] = field(default_factory=list)

    @property
    def namespace(self):
        return f"seed-{self.seed}"

    @property
    def first(self):
        return f"{self.namespace}-first"

    @property
    def spare(self):
        return f"{self.namespace}-spare"

    @property
    def deadlines(self):
        """When the built-in controller, and then evictd, would remove the failed node's pods."""
        least = MIN_TOLERATION if self.policy == "patient" else 0
        return [self.fault.noticed + wait
                for wait in (self.toleration, max(self.toleration, least))]

    def __str__(self):
        return "\n".join(map(str, [
            f"Seed {self.seed}, {self.plot}: toleration {self.toleration} s, policy {self.policy}, "
            f"webhook {self.webhook}, room in the quota {self.room}",
            *self.workloads, *filter(None, [self.drain, self.fault, self.trouble]),
            *self.changes]))


def _drain(dice, story, at):
    story.drain = Drain(at, dice.choice(["evictd", "kubectl"]))
    if story.drain.tool == "kubectl":
        story.webhook = dice.random() < 0.9


def _outage(dice, at):
    return Fault(at, at + GRACE + dice.randint(8, 30), dice.choice([1, 5, 5, 5, NEVER]),
                 reboot=dice.random() < 0.7)


def _flicker(dice, at):
    return Fault(at, at + 3, dice.choice([1, 5]), flicker=True)


def _any_fault(dice, at):
    return dice.choice([Fault(at), _outage(dice, at), _flicker(dice, at)])


def _add(story, starts, replicas=1, budget=None, **more):
    """A Deployment that the plot needs. It gets no changes but the plot's own."""
    story.workloads.append(Workload(f"app{len(story.workloads)}", "Deployment", replicas, 0,
                                    starts, 1, budget, **more))
    return story.workloads[-1].name


def drain(dice, story):
    _drain(dice, story, 10)


def drain_given_up(dice, story):
    drain(dice, story)
    story.drain.given_up = story.drain.at + dice.randint(6, 30)


def death_in_a_drain(dice, story):
    drain(dice, story)
    story.fault = Fault(story.drain.at + dice.randint(6, 15))


def death_of_a_crowded_node(dice, story):
    """Kubernetes sets a dead node's pods unready one by one, so the last stay Ready a while."""
    story.drain, story.webhook = Drain(10, dice.choice(["kubectl", "kubectl", "evictd"])), True
    story.fault = Fault(story.drain.at + dice.randint(6, 10))
    _add(story, starts=40, replicas=12)
    for _ in range(6):
        _add(story, starts=dice.choice([30, 40]))


def releases_in_a_drain(dice, story):
    """The second release scales down a ReplicaSet whose only pod is detached."""
    _drain(dice, story, 10)
    name = _add(story, starts=40, budget=dice.choice([{"minAvailable": 1}] * 3 + [None]))
    second = story.drain.at + dice.randint(6, 15)
    story.changes += [Change(2, name, "stuck release"),
                      Change(second, name, dice.choice(["release", "stuck release"]))]
    story.drain.given_up = dice.choice([second + 6, second + 15, NEVER])


def blip_in_a_drain(dice, story):
    drain(dice, story)
    story.fault = dice.choice([_flicker, _outage])(dice, story.drain.at + dice.randint(6, 15))
    if dice.random() < 0.3:
        story.drain.given_up = story.fault.noticed + dice.randint(CLEAR, 30)


def drain_of_a_failed_node(dice, story):
    story.fault = dice.choice([Fault(5), Fault(5), _outage(dice, 5)])
    _drain(dice, story, dice.randint(10, 40))
    if dice.random() < 0.2:
        story.drain.given_up = max(story.drain.at, story.fault.noticed) + dice.randint(6, 20)


def death(dice, story):
    story.fault = Fault(10)
    story.policy = dice.choice(["failover", "failover", "default", "patient"])


def blip(dice, story):
    """The node is back before the slow replacement is Ready."""
    story.fault = _outage(dice, 10)
    story.policy, story.toleration = "failover", dice.choice([25, 50, 300, 300])
    _add(story, starts=60)


def drain_under_a_quota(dice, story):
    drain(dice, story)
    story.room = dice.choice([0, 0, 1])
    if dice.random() < 0.25:
        story.fault = _any_fault(dice, story.drain.at + dice.randint(6, 20))
    elif dice.random() < 0.2:
        story.drain.given_up = story.drain.at + dice.randint(6, 30)


def held_under_a_full_quota(dice, story):
    story.drain, story.webhook, story.room = Drain(10, "kubectl"), True, 0
    _add(story, starts=dice.choice([2, 10]))


def failover_under_a_quota(dice, story):
    story.fault = dice.choice([Fault(5), Fault(5), _outage(dice, 5)])
    story.policy, story.room = "failover", dice.choice([0, 0, 1])
    story.toleration = dice.choice([25, 50, 50])
    _add(story, starts=dice.choice([2, 10]))


def _silence(dice, story, **fault):
    story.fault = Fault(5, grace=USUAL_GRACE, **fault)
    story.policy, story.steady = "failover", True
    _add(story, starts=dice.choice([2, 5]), service=True)
    story.workloads.append(Workload("app1", "StatefulSet", 2, 1, 2, 1, None, service=True))


def false_suspicion(dice, story):
    """A kubelet with a broken connection can be silent for 45 s while its pods serve."""
    _silence(dice, story, back=5 + dice.randint(35, 45), serves=True)
    _add(story, starts=60)


def true_suspicion(dice, story):
    _silence(dice, story, back=dice.choice([NEVER, 70, 90]), lag=5, reboot=True)


def suspicion_with_a_slow_api_server(dice, story):
    false_suspicion(dice, story)
    story.trouble = Trouble("slow API server", 2, 50, dice.choice([0.2, 0.4, 1]))


def suspicion_with_kills(dice, story):
    false_suspicion(dice, story)
    story.trouble = Trouble("kills")


def suspicion_with_a_partition(dice, story):
    """evictd is cut off before it has marked the node or after, until the kubelet is back."""
    false_suspicion(dice, story)
    story.trouble = Trouble("partition", story.fault.at + SUSPECT_AFTER + dice.choice([-5, 5, 15]),
                            story.fault.back + 10, NEVER)


def _call(story, tool, **more):
    """Each tool gives up in the end, after which no pod may keep evictd's annotations."""
    story.drain, story.webhook, story.steady = Drain(5, tool, 125, **more), True, True


def karpenter(_, story):
    """A pod that takes longer to start than the brief hold lasts is still replaced first."""
    _call(story, "Karpenter")
    _add(story, starts=BRIEF_HOLD + 15, stays_up=True)


def karpenter_restarted(dice, story):
    """It leaves its taint, and never asks again for a pod that still has the annotation."""
    karpenter(dice, story)
    story.drain.given_up, story.drain.mark_stays = dice.randint(15, 60), True


def karpenter_on_a_spot_node(_, story):
    _call(story, "Karpenter", spot=True)
    _add(story, starts=LENGTH)


def cluster_autoscaler(dice, story):
    _call(story, "cluster-autoscaler")
    _add(story, starts=dice.choice([40, LENGTH]))


def cluster_api(dice, story):
    _call(story, "Cluster API")
    for _ in range(3):
        _add(story, starts=dice.choice([10, 40]), stays_up=True)


def slow_caller(dice, story):
    _call(story, "a slow caller")
    _add(story, starts=dice.choice([10, 60]), stays_up=True)


# Seeds take the plots in turn, so that a few seeds have them all.
PLOTS = [drain, drain_given_up, death_in_a_drain, death_of_a_crowded_node, releases_in_a_drain,
         blip_in_a_drain, drain_of_a_failed_node, death, blip, drain_under_a_quota,
         held_under_a_full_quota, failover_under_a_quota, false_suspicion, true_suspicion,
         suspicion_with_a_slow_api_server, suspicion_with_kills, suspicion_with_a_partition,
         karpenter, karpenter_restarted, karpenter_on_a_spot_node, cluster_autoscaler, cluster_api,
         slow_caller]


def _has_race(story):
    if not (fault := story.fault):
        return False
    pairs = [(fault.back, deadline) for deadline in story.deadlines]
    if story.drain:
        pairs += [(one, other) for one in (story.drain.at, story.drain.given_up)
                  for other in (fault.at, fault.noticed, fault.back, fault.back + fault.lag,
                                *story.deadlines)]
    return any(abs(one - other) < CLEAR for one, other in pairs if one != NEVER)


def _workload(dice, story):
    kind, replicas = dice.choice([
        ("Deployment", 1), ("Deployment", 1), ("Deployment", 1), ("Deployment", dice.randint(2, 4)),
        ("Recreate", dice.randint(1, 2)), ("StatefulSet", dice.randint(1, 3))])
    return Workload(
        f"app{len(story.workloads)}", kind, replicas,
        on_spare=int(replicas > 1 and dice.random() < 0.25),
        starts=dice.choice([2, 10, 20, 40]), stops=dice.randint(0, 2 if story.room is None else 1),
        budget=dice.choice([None, None, None, {"minAvailable": 1}, {"minAvailable": 1},
                            {"maxUnavailable": 1}]))


def _turning_points(story, workload):
    """When a pod of the workload may come, go, or change its readiness, on either side."""
    begins = [change.at for change in story.changes if change.workload == workload.name]
    others = []
    if story.drain:
        begins.append(story.drain.at)
        others.append(story.drain.given_up)
    if fault := story.fault:
        begins += [fault.noticed + REPLACE_AFTER, *story.deadlines]
        others += [fault.at, fault.noticed, fault.back, fault.back + fault.lag]
    return others + begins + [moment + workload.starts for moment in begins]


def _add_changes(dice, story, workload):
    # Of pods on two nodes, a ReplicaSet may pick by UID which one to delete.
    fewer = [] if workload.on_spare else [workload.replicas - 1]
    scripts = [[]] * 4 + [[("scale", count)] for count in fewer]
    if story.room is None:
        good, stuck = ("release", None), ("stuck release", None)
        scripts += [[good], [("scale", workload.replicas + 1)],
                    [("scale", 0), ("scale", workload.replicas)]]
        # A stuck release leaves the other kinds down on both sides, which shows little.
        scripts += ([[stuck], [stuck, good], [stuck, stuck]] if workload.kind == "Deployment" else
                    [[stuck, good]])
    earliest = 0
    for what, replicas in dice.choice(scripts):
        # What happens to a pod comes up to a few seconds after its cause, and never before.
        points = _turning_points(story, workload)
        free = [at for at in range(earliest, earliest + 30)
                if not any(point - CLEAR < at < point + CLEAR + 1 for point in points)]
        if not free:
            return
        earliest = dice.choice(free)
        story.changes.append(Change(earliest, workload.name, what, replicas))


def story_of(seed):
    dice = random.Random(seed)
    plot = PLOTS[seed % len(PLOTS)]
    while True:
        story = Story(seed, plot.__name__.replace("_", " "), dice.choice([10, 25, 50, 300]),
                      dice.choice(["default", "failover"]), dice.random() < 0.5)
        plot(dice, story)
        if not _has_race(story):
            break
    for _ in range(dice.randint(1, 3) if story.workloads else dice.randint(3, 5)):
        story.workloads.append(_workload(dice, story))
        if not story.steady:
            _add_changes(dice, story, story.workloads[-1])
    for workload in story.workloads:
        workload.service |= dice.random() < 0.8
        workload.stays_up |= bool(story.fault and story.fault.serves)
    story.changes.sort(key=lambda change: change.at)
    return story
