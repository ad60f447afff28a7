"""Taints a node of a local cluster, and shows what evictd does about it."""
import argparse
import os
import signal
import subprocess
import sys
import time
from pathlib import Path

from cluster import ControlPlane, FakeKubelet, objects, wait_for

NODES = ["node-1", "node-2", "node-3"]
NODE = NODES[-1]
TAINT = "maintenance=true:NoExecute"
REPLICAS = 6
GRACE_SECONDS = 9


def styled(text: str, style: int) -> str:
    plain = os.environ.get("NO_COLOR") or not sys.stdout.isatty()
    return text if plain else f"\033[{style}m{text}\033[0m"


def say(text: str) -> None:
    print("\n" + styled(f"== {text}", 1), flush=True)


class Demo:
    def __init__(self, cluster: ControlPlane, binary: Path) -> None:
        self.cluster = cluster
        self.folders = f"{binary.parent}:{cluster.bin}"
        self.env = {**os.environ, "KUBECONFIG": str(cluster.kubeconfig),
                    "KUBECACHEDIR": str(cluster.dir / "kubectl-cache"),
                    "PATH": f"{self.folders}:{os.environ['PATH']}"}
        self.policy = cluster.dir / "policy.yaml"
        self.log = cluster.dir / "evictd.log"
        self.lines_shown = 0

    def show(self, command: str) -> None:
        print(styled(f"$ {command}", 36), flush=True)
        subprocess.run(command.split(), env=self.env, check=True)

    def show_pods(self) -> None:
        self.show("kubectl get pods --sort-by=.spec.nodeName "
                  "-o custom-columns=POD:.metadata.name,NODE:.spec.nodeName,STATUS:.status.phase")

    def show_log(self, awaited: str, count: int = 1) -> None:
        """Prints evictd's new log lines, once `awaited` is among them."""
        wait_for(lambda: self.log.read_text().count(awaited) >= count, f"evictd to log {awaited!r}")
        lines = self.log.read_text().splitlines()
        print("\n".join(lines[self.lines_shown:]), flush=True)
        self.lines_shown = len(lines)

    def running(self, app: str) -> list[str]:
        """The node of each of the app's running pods."""
        return [pod["spec"]["nodeName"]
                for pod in self.cluster.api.items("Pod", "default", labelSelector=f"app={app}",
                                                  fieldSelector="status.phase=Running")
                if "deletionTimestamp" not in pod["metadata"]]

    def start(self) -> None:
        api = self.cluster.api
        self.cluster.start_controller_manager()
        self.cluster.start_scheduler()
        kubelet = FakeKubelet(api)
        for node in NODES:
            kubelet.add_node(node)
        api.create(objects.workload("DaemonSet", "default", "log-agent"))
        api.create(objects.workload(
            "Deployment", "default", "web", REPLICAS, topologySpreadConstraints=[{
                "maxSkew": 1, "topologyKey": "kubernetes.io/hostname", "nodeTaintsPolicy": "Honor",
                "whenUnsatisfiable": "DoNotSchedule",
                "labelSelector": {"matchLabels": {"app": "web"}}}]))
        api.create(objects.budget("default", "web", maxUnavailable=1))
        self.policy.write_text(f"defaults: {{gracePeriod: {GRACE_SECONDS}s}}\n")
        self.cluster.sandbox.spawn(
            ["evictd", "run", f"--config={self.policy}", "--http-address=127.0.0.1:0"],
            self.log, env=self.env)
        wait_for(lambda: len(self.running("web") + self.running("log-agent"))
                 == REPLICAS + len(NODES), "the pods to run", timeout=60)
        self.show_log("leading")

    def play(self) -> None:
        say("A Deployment whose budget lets one pod go at a time, and a DaemonSet")
        self.show_pods()
        leaving = self.running("web").count(NODE)

        say(f"What would a taint do? The policy gives pods {GRACE_SECONDS} s")
        self.show(f"evictd plan {NODE} --taint {TAINT}")

        say("Set the taint, and follow the countdown")
        self.show(f"kubectl taint node {NODE} {TAINT}")
        for pause in (1, 3, 3):
            time.sleep(pause)
            self.show(f"evictd plan {NODE}")

        say("evictd's log")
        self.show_log(" evicted pod=default/web-", leaving)
        wait_for(lambda: len(nodes := self.running("web")) == REPLICAS and NODE not in nodes,
                 "the replacements to run")

        say(f"The Deployment's pods have moved, and the DaemonSet's pod on {NODE} is gone")
        self.show_pods()

        say("Lift the taint: the DaemonSet's pod is back")
        self.show(f"kubectl taint node {NODE} {TAINT}-")
        wait_for(lambda: NODE in self.running("log-agent"), "the DaemonSet's pod to return")
        self.show_pods()

        say("evictd's removal requests, from the API server's audit log")
        for request in self.cluster.audit.attempts("default"):
            print(objects.timestamp(request.time, "milliseconds"), request.verb, request.resource,
                  request.name, request.code)

    def keep(self) -> None:
        say("The cluster stays up until Ctrl-C. In another terminal:")
        print(f'export KUBECONFIG={self.cluster.kubeconfig} PATH="{self.folders}:$PATH"\n'
              f"evictd plan {NODES[0]} --taint {TAINT}\n"
              f"kubectl taint node {NODES[0]} {TAINT}\n"
              f"evictd plan --watch\n"
              f"tail -f {self.log}\n"
              f"$EDITOR {self.policy}    # evictd reloads it", flush=True)
        signal.pause()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("evictd", type=Path, help="the binary")
    parser.add_argument("--keep", action="store_true", help="leave the cluster up until Ctrl-C")
    options = parser.parse_args()
    say("Starting a real control plane, with its own taint eviction off, and three simulated nodes")
    with ControlPlane() as cluster:
        demo = Demo(cluster, options.evictd.resolve())
        try:
            demo.start()
            demo.play()
        except (TimeoutError, subprocess.CalledProcessError) as error:
            sys.exit(f"The demo failed: {error}. evictd's log:\n{demo.log.read_text()}")
        if options.keep:
            demo.keep()
    say("Done, and cleaned up. `make demo KEEP=1` leaves the cluster up to play with")


if __name__ == "__main__":
    try:
        main()
    except KeyboardInterrupt:
        say("Stopped, and cleaned up")
