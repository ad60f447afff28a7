"""The scale case for suspectAfter: what the watch of the nodes' Leases costs."""
import asyncio
import time
from types import SimpleNamespace

import h2server
import meter
from cluster import wait_for
from contenders import Ours
from replay import RENEWED_EVERY, Heartbeats, capture
from report import duration, mebibytes, say

SUSPECT_AFTER = 20
WINDOW = 3 * RENEWED_EVERY
MOST_CPU, MOST_MEBIBYTES = 0.03, 4


def measure(evictd, replay):
    """Returns the share of a core that evictd uses, and the renewals that it gets in a second."""
    began, cpu, sent = time.monotonic(), meter.cpu(evictd.process), replay.sent
    time.sleep(WINDOW)
    took = time.monotonic() - began
    return (meter.cpu(evictd.process) - cpu) / took, (replay.sent - sent) / took


def run(fleet, node_count, suspects, profile=None):
    cluster, replay = fleet.cluster, Heartbeats(capture(fleet), node_count)
    policy = f"suspectAfter: {SUSPECT_AFTER}s" if suspects else "{}"
    say(f"replaying server: {node_count:,} nodes renew their Leases, under the policy {policy}")
    result = SimpleNamespace(lease_size=len(replay.texts["lease"] % replay.first.fields))
    with h2server.serve(replay.handle, cluster.cert, cluster.key) as (url, loop):
        renewing = asyncio.run_coroutine_threadsafe(replay.renew(), loop)
        evictd = Ours(cluster, policy=policy, leader_elect=True,
                      kubeconfig=cluster.write_kubeconfig("evictd", {"server": url})).ready()
        time.sleep(RENEWED_EVERY)
        with meter.profile(cluster.sandbox, evictd.process, profile, "leases"):
            result.cpu, result.rate = measure(evictd, replay)
        # Only an evictd that keeps up with the watch marks this node in time. From then on it
        # looks at all nodes several times a second.
        if suspects:
            replay.dead = True
            result.marked_after = wait_for(lambda: replay.marked_after, "the taint evictd/suspect",
                                           2 * SUSPECT_AFTER, 0.5)
            result.cpu_with_suspect, _ = measure(evictd, replay)
        result.memory = meter.peak_memory(evictd.process)
        assert renewing.cancel(), renewing.exception()
        evictd.stop()
    assert not replay.faults, f"{len(replay.faults)} faults, such as {replay.faults[:5]}"
    return result


def watched(fleet, options):
    node_count = round(5000 * options.scale)
    without, keyed = run(fleet, node_count, False), run(fleet, node_count, True, options.profile)
    rate, memory = node_count / RENEWED_EVERY, keyed.memory - without.memory

    def cpu_row(title, cpu):
        return (title, f"{cpu - without.cpu:.2%} of a core ({without.cpu:.2%} to {cpu:.2%})",
                f"{MOST_CPU:.0%}", cpu - without.cpu <= MOST_CPU)
    return f"`suspectAfter`: {node_count:,} Leases of {keyed.lease_size} bytes", [
        ("Renewals a second", f"{keyed.rate:.0f}", f"{rate:.0f} ± 5%",
         abs(keyed.rate - rate) <= 0.05 * rate),
        cpu_row("CPU that the key adds", keyed.cpu),
        cpu_row("The same, while one node is suspect", keyed.cpu_with_suspect),
        ("Peak memory that the key adds",
         f"{mebibytes(memory)} ({mebibytes(without.memory)} to {mebibytes(keyed.memory)})",
         f"{MOST_MEBIBYTES} MiB", memory <= MOST_MEBIBYTES * 2**20),
        ("Last renewal to taint, and no other node marked", duration(keyed.marked_after),
         f"{SUSPECT_AFTER} to {SUSPECT_AFTER + 1} s", 0 <= keyed.marked_after - SUSPECT_AFTER <= 1)]
