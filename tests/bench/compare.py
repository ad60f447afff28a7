"""Runs the built-in controller and evictd in turn on one real API server, and compares them.

Both get the same pods, the same kind of credentials and no leader election. Times come from the
audit log, and a taint counts from when the server received it.

  memory      the highest VmHWM of the controller's processes
  start       from launch to the removal request for a pod that is already due
  updates     CPU from /proc/PID/task/*/schedstat, while pods get a new annotation
  reaction    21 nodes are tainted one at a time, and one pod on each is due at once
  lateness    the same, but that pod tolerates the taint for 2 s, which are subtracted
  drain       from the first taint to the reply to the last removal
  unlimited   the same with no rate limit, beside bare Eviction calls from 8 threads
"""
import argparse
from collections import defaultdict
from pathlib import Path
from statistics import median

import fleet as fleets
import measures
import meter
import report
import shapes
from contenders import NO_RATE_LIMIT, BuiltIn, Ours
from report import duration, mebibytes, say
from support import ROOT

# For each measure, its title and the highest ratio that meets the target.
MEASURES = {
    "memory": ("Peak memory", 1 / 20),
    "start": ("Start to first eviction", 1 / 10),
    "updates": ("CPU for {updated:,} pod updates, no node tainted", 1 / 100),
    "updates-tainted": ("The same, while another node is tainted", 1 / 4),
    "updates-wide": ("The same, while two other nodes are tainted", 1 / 4),
    "reaction": ("Taint to removal request, median", 0.75),
    "lateness": ("Lateness after a timed toleration, median", 0.5),
    "drain": ("{small_drain:,} pods drained, default settings", 1 / 10),
    "unlimited": ("{large_drain:,} pods drained, no rate limit", 1.15),
}
STEPS = {
    "updates": lambda run: run.update_cpu(tainted=0),
    "updates-tainted": lambda run: run.update_cpu(tainted=1),
    "updates-wide": lambda run: run.update_cpu(tainted=2),
    "reaction": lambda run: run.reaction(),
    "lateness": lambda run: run.lateness(),
    "drain": lambda run: run.drain(run.layout.small_drain),
}


def parse_options():
    parser = argparse.ArgumentParser(description=__doc__,
                                     formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--measures", nargs="+", choices=MEASURES, default=list(MEASURES),
                        metavar="NAME", help=f"some of: {' '.join(MEASURES)}")
    parser.add_argument("--nodes", type=int, default=200,
                        help="at least 10, with 50 pods each; the work shrinks with it (200)")
    parser.add_argument("--rounds", type=int, default=3,
                        help="take the median of this many starts and unlimited drains (3)")
    parser.add_argument("--only", choices=[BuiltIn.name, Ours.name], help="run one controller")
    parser.add_argument("--reuse", action="store_true",
                        help="keep the filled cluster's data in build/bench, and start from it")
    parser.add_argument("--profile", type=Path, metavar="FOLDER",
                        help="record evictd with perf, one file a measure; this slows it")
    options = parser.parse_args()
    if options.nodes < 10 or options.rounds < 1:
        parser.error("--nodes must be at least 10, and --rounds at least 1")
    return options


class Comparison:
    def __init__(self, fleet, layout, options):
        self.fleet, self.layout, self.options = fleet, layout, options
        self.samples = defaultdict(list)

    def record(self, who, measure, value):
        self.samples[who, measure].append(value)
        if measure in self.options.measures:
            say(f"{who}, {measure}: {(mebibytes if measure == 'memory' else duration)(value)}")

    def run(self, contender, steps, *flags):
        with measures.running(self.fleet, self.layout, contender, *flags) as run:
            if not flags:
                self.record(contender.name, "start", run.start_time)
            for name, step in steps.items():
                run.settle()
                with meter.profile(self.fleet.cluster.sandbox, run.controller.process,
                                   contender is Ours and self.options.profile, name):
                    self.record(contender.name, name, step(run))
        self.record(contender.name, "memory", run.peak_memory)

    def measure(self):
        wanted, rounds = self.options.measures, self.options.rounds
        contenders = [one for one in (BuiltIn, Ours) if self.options.only in (None, one.name)]
        for contender in contenders if wanted != ["unlimited"] else []:
            for _ in range(rounds - 1 if "start" in wanted else 0):
                self.run(contender, {})
            self.run(contender, {name: step for name, step in STEPS.items() if name in wanted})
        pods = self.layout.large_drain
        for number in range(rounds if "unlimited" in wanted else 0):
            # The target compares evictd with the floor, so those two alternate.
            self.record("floor", "unlimited", measures.floor(self.fleet, pods))
            for contender in contenders:
                if contender is Ours or number == 0:
                    self.run(contender, {"unlimited": lambda run: run.drain(pods)}, *NO_RATE_LIMIT)

    def row(self, measure):
        title, target = MEASURES[measure]
        show, pick = (mebibytes, max) if measure == "memory" else (duration, median)
        values = {who: pick(samples) for (who, name), samples in self.samples.items()
                  if name == measure}
        base, ours = values.get("floor", values.get(BuiltIn.name)), values.get(Ours.name)
        both = None not in (base, ours)
        sizes = {key: len(getattr(self.layout, key))
                 for key in ("updated", "small_drain", "large_drain")}
        return [title.format(**sizes),
                *(show(values[one.name]) if one.name in values else "" for one in (BuiltIn, Ours)),
                f"{ours / base:.3g}" + (f" of the floor ({show(base)})" * ("floor" in values))
                if both else "",
                f"{target:g}", report.verdict(ours / base <= target) if both else ""]


def main():
    options = parse_options()
    layout = measures.Layout(options.nodes)
    # Data of other shapes must not be reused.
    recipe = shapes.digest(Path(shapes.__file__).read_text() + repr(layout.pods))[:8]
    saved = ROOT / f"build/bench/etcd-{options.nodes}-{recipe}"
    reused = options.reuse and saved.exists()
    with fleets.start(saved if reused else None) as fleet:
        if not reused:
            fleet.add_nodes(layout.nodes)
            fleet.add_pods(layout.pods)
            if options.reuse:
                fleet.save(saved)
        setting = (f"{len(layout.nodes):,} nodes and {len(layout.pods):,} pods of "
                   f"{fleet.kilobytes('Pod', shapes.NAMESPACE, layout.pods[1].name):.1f} KB; "
                   f"{report.machine(fleet.cluster)}.")
        say(setting)
        comparison = Comparison(fleet, layout, options)
        comparison.measure()
    say("done")
    print(f"\n{setting}")
    report.table(["Measure", "Built-in", "evictd", "Ratio", "Target", "Result"],
                 [comparison.row(name) for name in MEASURES if name in options.measures])


if __name__ == "__main__":
    main()
