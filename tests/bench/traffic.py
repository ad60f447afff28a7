"""Failed requests as a node is drained, dies or falls silent, on real kubelets with kube-proxy.

Each Service gets 50 new connections a second. Five keep-alive connections send it 25 requests a
second more, which are counted apart. They reconnect when they are closed, and nothing is retried.
A request fails if it is refused, cut off or not answered in 5 s. The servers stop listening at
SIGTERM. evictd runs as one local process, with the chart's objects and service account.

drain    Three lone replicas, two Deployments of three and a StatefulSet of three are all on one
         node, and move to the other. The next run moves them back.
failure  A machine dies under a lone replica and one pod of three, at Kubernetes' default timings.
silence  Its kubelet's connections hang for 45 s from a heartbeat on, while those pods serve.

A run with no failure is played again if the clients were held up for over 0.25 s.
VERBOSE=1 shows when and why requests failed, and evictd's log of each run in which some did.
"""
import argparse
import os
import statistics
import sys
from collections import namedtuple

import report
from cluster import objects
from installed import Refused, installed
from load import KEPT, NEW
from report import duration, say
from shop import DRAINS, LONE, TRIO, conclusive, open_shop

VERBOSE = bool(os.environ.get("VERBOSE"))
SILENCE = 45
SUSPECT_TAINT = "evictd/suspect"
TARGETS = {LONE: 27, TRIO: 23}  # seconds of failed requests with suspectAfter


def failover(replace_after, **policy):
    return {"policy": {**policy, "rules": [{
        "name": "failover", "match": {"taints": [objects.NOT_READY, objects.UNREACHABLE]},
        "replaceAfter": replace_after}]}}


Failover = namedtuple("Failover", "title values")
FAILOVERS = {
    "built-in": Failover("The built-in", None),
    "replace": Failover("evictd, `replaceAfter: 10s`", failover("10s")),
    "suspect": Failover("evictd, `suspectAfter: 20s` and `replaceAfter: 0s`",
                        failover("0s", suspectAfter="20s"))}


def tell(name, outcome, evictd):
    say(f"{name}: " + "; ".join(f"{len(outcome.failed(client)):,} of {outcome.sent[client]:,} "
                                f"failed, {client}" for client in (NEW, KEPT))
        + f"; {duration(outcome.took)}; longest pause {duration(outcome.longest_pause)}")
    if not VERBOSE:
        return
    lines = outcome.story()
    if evictd and outcome.failed():
        lines += [" ".join(f"{key}={value}" for key, value in line.items())
                  for line in evictd.logs() if objects.epoch(line["ts"]) >= outcome.began]
    for line in lines:
        print(f"    {line}", file=sys.stderr)


def span(numbers, form=","):
    least, most = (format(pick(numbers), form) for pick in (min, max))
    return least if least == most else f"{least} to {most}"


def losses(outcomes, client):
    counts = [len(each.failed(client)) for each in outcomes]
    return f"{span(counts)} ({sum(counts):,} of {sum(each.sent[client] for each in outcomes):,})"


def drain_row(shop, name, options):
    title, way, values = DRAINS[name]
    outcomes = []
    with installed(shop.cluster, values) as evictd:
        for number in range(1, options.runs + 1):
            outcomes.append(conclusive(lambda: shop.drain(way, evictd), say))
            tell(f"{name} {number}", outcomes[-1], evictd)
    met = not any(each.failed() for each in outcomes)
    return [title, losses(outcomes, NEW), losses(outcomes, KEPT),
            duration(statistics.median(each.took for each in outcomes)),
            report.verdict(met) * bool(evictd)]


def on_new_stock(shop, name, options, label, play):
    """Each run has new pods and a new evictd, which would otherwise take the node for flapping."""
    with installed(shop.cluster, FAILOVERS[name].values) as evictd:
        shop.stock_for_failure(options.start_up)
        outcome = play()
        tell(f"{name}, {label}", outcome, evictd)
    return outcome


def failing_for(outcome, app):
    failed = outcome.failed(service=app.name)
    assert failed, f"{app.name} did not notice the death"
    return failed[-1].at


def failure_row(shop, name, options):
    outcomes = [on_new_stock(shop, name, options, f"death at {phase:g} s",
                             lambda: shop.die(phase, options.cap)) for phase in options.phases]
    seconds = {app: [failing_for(each, app) for each in outcomes] for app in TARGETS}
    met = all(max(seconds[app]) <= min(most, options.cap) for app, most in TARGETS.items())
    return [FAILOVERS[name].title,
            *(", ".join(f"over {options.cap:g}" if each > options.cap else f"{each:.1f}"
                        for each in seconds[app]) for app in TARGETS),
            report.verdict(met) * (name == "suspect")]


def silence_row(shop, name, options):
    outcome = conclusive(lambda: on_new_stock(shop, name, options, "silence",
                                              lambda: shop.fall_silent(SILENCE)), say)
    # With suspectAfter, a run in which evictd suspected nothing would show nothing.
    met = not outcome.failed() and (name != "suspect" or SUSPECT_TAINT in outcome.taints)
    return [FAILOVERS[name].title,
            *(f"{len(outcome.failed(client)):,} of {outcome.sent[client]:,}"
              for client in (NEW, KEPT)),
            ", ".join(sorted(outcome.taints)) or "none", report.verdict(met) * (name != "built-in")]


def show(shop, options, contenders, row_of, caption, header):
    """Prints a table. Returns whether every contender could be run."""
    rows, complete = [], True
    for name in filter(options.only.__contains__, contenders):
        try:
            rows.append(row_of(shop, name, options))
        except Refused as error:
            say(f"{name}: {error}")
            rows.append([contenders[name].title, "not run", *[""] * (len(header) - 2)])
            complete = False
    if rows:
        print(f"\n{caption}; {report.machine(shop.cluster)}.")
        report.table(header, rows)
    return complete


def show_drains(shop, options):
    if DRAINS.keys() & options.only:
        shop.stock_for_drains(options.drain_start_up)
    return show(shop, options, DRAINS, drain_row,
                f"Failed requests in each of {options.runs} runs (and in all), with pods that need "
                f"{options.drain_start_up:g} s to start",
                ["The node is emptied by", "New connections", "Keep-alive", "Median time",
                 "No new connection fails"])


def show_failures(shop, options):
    return show(shop, options, FAILOVERS, failure_row,
                "Seconds from a machine's death to the last failed request, for deaths "
                f"{', '.join(f'{phase:g}' for phase in options.phases)} s after a heartbeat. Pods "
                f"need {options.start_up:g} s to start. A run is cut off after {options.cap:g} s, "
                "and the built-in waits out a toleration of 300 s",
                ["By", "A lone replica", "One pod of three",
                 f"Within {TARGETS[LONE]} s and {TARGETS[TRIO]} s"])


def show_silences(shop, options):
    return show(shop, options, FAILOVERS, silence_row,
                f"Failed requests as a kubelet is silent for {SILENCE} s while its pods serve",
                ["By", "New connections", "Keep-alive", "The node's taints",
                 "No new connection fails"])


CASES = {"drain": show_drains, "failure": show_failures, "silence": show_silences}


def main():
    parser = argparse.ArgumentParser(description=__doc__,
                                     formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--cases", nargs="+", choices=CASES, default=[*CASES])
    parser.add_argument("--only", nargs="+", choices=[*DRAINS, *FAILOVERS],
                        default=[*DRAINS, *FAILOVERS],
                        help="the first four drain, and the others meet a failure or a silence")
    parser.add_argument("--runs", type=int, default=3, help="of each drain (3)")
    parser.add_argument("--phases", nargs="+", type=float, default=[0, 4.5, 9], metavar="SECONDS",
                        help="from a heartbeat to the death, with a run for each (0 4.5 9)")
    parser.add_argument("--cap", type=float, default=80, metavar="SECONDS",
                        help="after a death, at which a run is cut off (80)")
    parser.add_argument("--start-up", type=float, default=3, metavar="SECONDS",
                        help="of a pod, in a failure or a silence (3)")
    parser.add_argument("--drain-start-up", type=float, default=1, metavar="SECONDS",
                        help="of a pod, in a drain (1)")
    options = parser.parse_args()
    if options.runs < 1:
        parser.error("--runs must be at least 1")
    with open_shop() as shop:
        say("The cluster is ready.")
        complete = [CASES[case](shop, options) for case in options.cases]
    sys.exit(not all(complete))


if __name__ == "__main__":
    main()
