"""Compares a story's two timelines. Only the promise's two exceptions excuse more downtime."""
from stories import BRIEF_HOLD, CLEAR, LENGTH, NEVER
from timeline import Node

# This covers one of kubectl's retries, which are 5 s apart, or a busy machine's delays.
MARGIN = 6


def wait_that_the_policy_asks_for(story, workload, ours, _):
    """The first exception: `minToleration` tells evictd to leave a dead pod for longer than the
    built-in controller does. It excuses the time between the two deadlines, and no more.
    """
    if story.policy != "patient":
        return 0
    theirs, own = story.deadlines
    return own - theirs if theirs < story.fault.back else 0


def death_under_a_held_pod(story, workload, ours, theirs):
    """The second exception: a drain was holding a pod that can't be doubled, and its machine
    failed unannounced. `kubectl drain` alone had taken that pod off, at the price of its floor.

    It excuses the downtime from the failure until the machine's pods can serve again.
    """
    drain, fault = story.drain, story.fault
    if not (drain and fault and drain.at < fault.noticed):
        return 0
    moment = max(fault.at, drain.at + CLEAR)
    here, there = ([pod for pod in side.pods(workload, moment) if pod.node == "first"]
                   for side in (ours, theirs))
    held = len(here) > len(there) or (sum(not pod.leaving for pod in here)
                                      > sum(not pod.leaving for pod in there))
    # A quota forbids a double too, for as long as it has no room for one.
    everyone = sum(len(ours.pods(each, moment)) for each in story.workloads)
    no_room = (story.room is not None and len(ours.pods(workload, moment)) <= workload.replicas
               and everyone >= sum(each.replicas for each in story.workloads) + story.room)
    if not held or (workload.kind == "Deployment" and not no_room):
        return 0
    # Pods whose toleration ran out meanwhile have to stop and start again.
    again = fault.lag if fault.back < story.deadlines[1] else workload.stops + workload.starts
    return ours.downtime(workload, fault.at, fault.back + again)


EXCEPTIONS = [wait_that_the_policy_asks_for, death_under_a_held_pod]


def first_time(timeline, condition):
    return next((at for at, node in timeline.states(Node) if at > 0 and condition(node)), NEVER)


def departures(story, timeline):
    """How a side strayed from the story: by doing nothing, or because the machine was too busy."""
    def expect(what, due, condition):
        seen = first_time(timeline, condition)
        if seen != due and not due - 1 <= seen <= due + CLEAR - 2:
            found.append(f"{what} at {seen:.1f} s, and not at {due} s")

    found = [f"a step was {timeline.lateness:.1f} s late"] if timeline.lateness > 2 else []
    noticed = story.fault.noticed if story.fault else NEVER
    expect("the node was marked", story.drain.at if story.drain else NEVER,
           lambda node: node.marked)
    expect("the node was tainted", noticed, lambda node: node.evicting)
    expect("the spare failed", NEVER, lambda node: node.name == "spare" and not node.ready)
    return found


def mistakes(story, ours):
    """What evictd must not do, whatever becomes of the workloads without it."""
    found = [f"This was left behind: {each}" for each in ours.left_behind]
    if any(node.suspect and (node.name == "spare" or not story.fault)
           for _, node in ours.states(Node)):
        found.append("A node that renewed its Lease was suspected")
    if ours.holds and not story.drain.can_wait:
        held = max(each.sent_at for each in ours.holds) - ours.holds[0].answered_at
        if held > BRIEF_HOLD:
            found.append(f"Evictions were held for {held:.1f} s on a machine that can't wait")
    if any(each.pause for each in ours.holds) and story.drain.tool == "Cluster API":
        found.append("Cluster API was told to spend its pass on one pod")
    return found


class Verdict:
    def __init__(self, story, ours, theirs):
        self.story, self.ours, self.theirs = story, ours, theirs
        self.departures = [f"{name}, {each}" for name, side in self._sides()
                           for each in departures(story, side)]
        self.mistakes = mistakes(story, ours)
        self.worse, self.excused, self._lines = [], [], []
        for workload in story.workloads:
            own, other = ours.downtime(workload), theirs.downtime(workload)
            line = f"{workload.name} was down {own:.1f} s with evictd and {other:.1f} s without"
            if workload.stays_up and own:
                self.worse.append(workload.name)
                line += ", but had to stay up: WORSE"
            elif own > other + MARGIN:
                excuses = {each.__name__: seconds for each in EXCEPTIONS
                           if (seconds := each(story, workload, ours, theirs))}
                line += "".join(f"; {name} excuses {seconds:.1f} s"
                                for name, seconds in excuses.items())
                is_worse = own > other + MARGIN + sum(excuses.values())
                (self.worse if is_worse else self.excused).append(workload.name)
                line += ": WORSE" * is_worse
            self._lines.append(line)
        # A move takes a dozen requests in a row, so a starved server alone can use up the margin.
        if self.worse and ours.latency > 1:
            self.departures.append(f"With evictd, a heartbeat took {ours.latency:.1f} s")

    def _sides(self):
        return [("With evictd", self.ours), ("Without evictd", self.theirs)]

    @property
    def work(self):
        """What was seen to be done, as (side, deed)."""
        return {(name, deed) for name, side in self._sides() for deed in side.deeds}

    def summary(self):
        return "\n".join([str(self.story), *self._lines, *self.mistakes, *self.departures,
                          f"Seen: {sorted(self.work)}"])

    def report(self):
        names = self.worse or [workload.name for workload in self.story.workloads]
        return "\n\n".join([self.summary()] + [
            f"{name}, for {LENGTH} s:\n{side.describe(names)}\n{side.output}"
            for name, side in self._sides()])
