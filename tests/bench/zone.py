"""The scale cases on the replaying server: a zone fails, at full size and at a tenth."""
import functools
import itertools
import sys
import time
from collections import Counter
from pathlib import Path
from types import SimpleNamespace

import h2server
import meter
from cluster import stop
from contenders import Ours
from replay import Replay, capture
from report import duration, mebibytes, say

RATE = 500  # removals a second
TOLERATED_FOR = 10
WINDOW = 5
RENEW_DEADLINE = 10
ABOUT_TEN, FOR_ONE_WORKLOAD = 11, 13


def tolerations(zone, pod_count, first):
    """Each node has a pod that stays. Of the others, 2% are due only once the rest have gone,
    since a pod that waits in a queue could hardly be early."""
    last = first + round(1.05 * pod_count / RATE)
    return [None] * zone + [first if number % 50 else last for number in range(pod_count)]


def rates(times):
    """Requests a second in each whole window of the backlog, after the opening burst."""
    counts = Counter((moment - times[0] - 1) // WINDOW for moment in times)
    return [counts[window] / WINDOW for window in range(int(max(counts, default=0)))]


def await_removals(replay, pod_count):
    end = time.monotonic() + TOLERATED_FOR + 4 * pod_count / RATE + 30
    for second in itertools.count(1):
        all_removed, events = len(replay.removed) == pod_count, len(replay.announced)
        time.sleep(1)
        finished = all_removed and len(replay.announced) == events
        if finished or time.monotonic() > end:
            return
        if second % 15 == 0:
            say(f"  removed {len(replay.removed):,} of {pod_count:,}")


def await_recoveries(evictd, pod_count):
    """Returns how many pods evictd has seen replaced."""
    end = time.monotonic() + pod_count / RATE + 30
    while (count := evictd.metric("evictd_recovery_seconds_count")) < pod_count \
            and time.monotonic() < end:
        time.sleep(1)
    return int(count)


@functools.cache
def fail_zone(fleet, scale, profile, replace_after=False, one_workload=False):
    node_count, zone, pod_count = (round(count * scale) for count in (5000, 1700, 50000))
    cluster = fleet.cluster
    # With replaceAfter, every pod is detached before the first is due.
    first = TOLERATED_FOR + round(1.1 * pod_count / RATE) * replace_after
    policy = f"maxEvictionsPerSecond: {RATE}" + "\ndefaults: {replaceAfter: 5s}" * replace_after
    replay = Replay(capture(fleet), node_count, zone, tolerations(zone, pod_count, first),
                    zone + pod_count if one_workload else 20)
    say(f"replaying server: {zone:,} of {node_count:,} nodes fail, with {pod_count:,} pods due")
    with h2server.serve(replay.handle, cluster.cert, cluster.key) as (url, loop):
        evictd = Ours(cluster, policy=policy, leader_elect=True,
                      kubeconfig=cluster.write_kubeconfig("evictd", {"server": url})).ready()
        prober = cluster.sandbox.spawn(
            [sys.executable, Path(__file__).with_name("prober.py"), evictd.address],
            evictd.dir / "probes")
        at_rest, cpu_at_rest = meter.peak_memory(evictd.process), meter.cpu(evictd.process)
        with meter.profile(cluster.sandbox, evictd.process, profile, f"zone-{pod_count}"):
            loop.call_soon_threadsafe(replay.fail_zone)
            await_removals(replay, pod_count)
            loop.call_soon_threadsafe(replay.make_room, 4 * RATE)
            recovered = await_recoveries(evictd, pod_count)
        result = SimpleNamespace(
            zone=zone, pod_count=pod_count, at_rest=at_rest, detached=len(replay.detached),
            rates=rates(replay.detached) + rates(
                [pod.changed_at for pod in replay.removed if pod.tolerates == first]),
            memory=meter.peak_memory(evictd.process), cpu=meter.cpu(evictd.process) - cpu_at_rest,
            forgotten=pod_count - len(replay.removed), events=len(replay.announced),
            recovered=recovered, owner_reads=replay.owner_reads,
            lease_gap=max(later - earlier for earlier, later in
                          zip(replay.renewals, replay.renewals[1:] + [time.time()])),
            terms=len(evictd.logs("leading")))
        assert prober.poll() is None, "/healthz failed"
        stop(prober)
        result.probes = [float(line) for line in (evictd.dir / "probes").read_text().split()]
        evictd.stop()
    assert not replay.faults, f"{len(replay.faults)} faults, such as {replay.faults[:5]}"
    assert not result.forgotten, f"{result.forgotten} pods were forgotten"
    return result


def zone_fails_over(fleet, options):
    run = fail_zone(fleet, options.scale, options.profile, True)
    return "The same, with `replaceAfter`", [
        ("Pods detached", f"{run.detached:,}", "all", run.detached == run.pod_count),
        *rows_of(run, 160)]


def zone_fails(fleet, options):
    run = fail_zone(fleet, options.scale, options.profile)
    return f"A zone fails: {run.zone:,} nodes, {run.pod_count:,} pods", rows_of(run, 96)


def rows_of(run, most_mebibytes):
    low, high = min(run.rates, default=0), max(run.rates, default=0)
    return [
        ("Peak memory", mebibytes(run.memory), f"{most_mebibytes} MiB",
         run.memory <= most_mebibytes * 2**20),
        ("Pods removed, none early", f"{run.pod_count - run.forgotten:,}", "all",
         not run.forgotten),
        ("Events for them", f"{run.events:,}", "all", run.events == run.pod_count),
        ("Replacements followed until Ready", f"{run.recovered:,}", "all",
         run.recovered == run.pod_count),
        ("Reads of their owners", f"{run.owner_reads:,}", "", None),
        (f"Removals a second, in every {WINDOW} s", f"{low:.0f} to {high:.0f}", f"{RATE} ± 5%",
         0.95 * RATE <= low and high <= 1.05 * RATE),
        ("Longest gap between Lease renewals", duration(run.lease_gap),
         f"{RENEW_DEADLINE} s, never lost", run.lease_gap < RENEW_DEADLINE and run.terms == 1),
        (f"Slowest of {len(run.probes):,} `/healthz` replies", duration(max(run.probes)), "100 ms",
         max(run.probes) <= 0.1)]


def ten_times(fleet, options):
    small, large = (fail_zone(fleet, scale, options.profile)
                    for scale in (options.scale / 10, options.scale))

    def row(title, show, cost):
        ratio = cost(large) / cost(small)
        return (title, f"{ratio:.1f} times ({show(cost(small))} to {show(cost(large))})",
                f"{ABOUT_TEN} times", ratio <= ABOUT_TEN)
    return f"Ten times the work: {small.pod_count:,} to {large.pod_count:,} pods", [
        row("CPU", duration, lambda run: run.cpu),
        row("Peak memory", mebibytes, lambda run: run.memory),
        row("Memory that the failure adds", mebibytes, lambda run: run.memory - run.at_rest)]


def one_workload(fleet, options):
    small, large = (fail_zone(fleet, options.scale / part, options.profile, True, True)
                    for part in (100, 10))
    ratio = large.cpu / small.cpu
    return f"One workload fails over: {small.pod_count:,} to {large.pod_count:,} pods", [
        ("CPU", f"{ratio:.1f} times ({duration(small.cpu)} to {duration(large.cpu)})",
         f"{FOR_ONE_WORKLOAD} times", ratio <= FOR_ONE_WORKLOAD)]
