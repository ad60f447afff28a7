"""Measures evictd, with leader election, in a cluster of 5,000 nodes that list 50 images each.

  zone        1,700 nodes become unreachable at once. Most pods tolerate that for 10 s, 2% until
              the others have gone, and one more on each node for ever. They belong to Deployments
              of 20, and stay Terminating. Half of the replacements are Ready after 5 s, and the
              others once the last pod has gone. /healthz is probed 20 times a second.
  failover    the same with replaceAfter: 5s, and every pod is detached before the first is due
  ten-times   zone, beside a run a tenth its size; CPU counts from the failure on
  growth      failover, with 500 and then 5,000 pods that all belong to one Deployment
  leases      what suspectAfter adds, while each node renews its Lease every 10 s; then one dies
  untainted   peak memory after the first list and 1,000 node status updates
  status      the time of `evictd status`, beside that of `kubectl get nodes`
  permanent   one pod on each tainted node; counting begins once a new leader has made its lists
  blocked     50 owners on 100 nodes, while two other nodes a second are tainted
"""
import argparse
from pathlib import Path

import crowd
import fleet as fleets
import leases
import report
import zone
from report import say

# The replays come first, while the real server is empty and takes no CPU from them.
CASES = {"zone": (zone.zone_fails, "replaying"), "failover": (zone.zone_fails_over, "replaying"),
         "ten-times": (zone.ten_times, "replaying"),
         "growth": (zone.one_workload, "replaying"), "leases": (leases.watched, "replaying"),
         "untainted": (crowd.untainted, "real"), "status": (crowd.status, "real"),
         "permanent": (crowd.permanent, "real"), "blocked": (crowd.blocked, "real")}


def main():
    parser = argparse.ArgumentParser(description=__doc__,
                                     formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--cases", nargs="+", choices=CASES, default=list(CASES), metavar="NAME",
                        help=f"some of: {' '.join(CASES)}")
    parser.add_argument("--scale", type=float, default=1,
                        help="multiplies the numbers of nodes and pods; at least 0.1 (1)")
    parser.add_argument("--profile", type=Path, metavar="FOLDER",
                        help="record evictd with perf, one file a case; this slows it")
    options = parser.parse_args()
    if options.scale < 0.1:
        parser.error("--scale must be at least 0.1")
    rows = []
    with fleets.start() as fleet:
        setting = report.machine(fleet.cluster)
        for name, (case, server) in CASES.items():
            if name in options.cases:
                say(f"case {name}, on the {server} server")
                title, results = case(fleet, options)
                for measure, value, target, met in results:
                    say(f"{name}: {measure}: {value}")
                    rows.append([title, server if title else "", measure, value, target,
                                 "" if met is None else report.verdict(met)])
                    title = ""
    say("done")
    print(f"\n{setting}.")
    report.table(["Case", "Server", "Measure", "evictd", "Target", "Result"], rows)


if __name__ == "__main__":
    main()
