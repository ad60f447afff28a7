"""Drains two nodes of a local cluster and taints a third, and shows what evictd does about it."""
import argparse
import contextlib
import json
import os
import pty
import re
import shlex
import signal
import subprocess
import sys
import termios
import time
from pathlib import Path

from cluster import ControlPlane, FakeKubelet, objects, tools, wait_for, webhook
from cluster.kubelet import STARTS_IN

CHART = Path(__file__).resolve().parents[1] / "charts/evictd"
NAMESPACE = "shop"
# The workloads start on the first node of their pool, and the second has room for them.
POOLS = {"web": ("node-1", "node-2"), "data": ("node-3", "node-4")}
DRAINED, TAINTED = POOLS["web"][0], POOLS["data"][0]
TAINT = "maintenance=true:NoExecute"
BUILT_IN = "system:serviceaccount:kube-system:node-controller"
START_SECONDS = 5
DATABASE_PODS = 3
READING_SECONDS = 4


def styled(text: str, style: int) -> str:
    plain = os.environ.get("NO_COLOR") or not sys.stdout.isatty()
    return text if plain else f"\033[{style}m{text}\033[0m"


def say(text: str) -> None:
    print("\n" + styled(f"== {text}", 1), flush=True)


def let_read() -> None:
    time.sleep(READING_SECONDS if sys.stdout.isatty() else 0)


class Demo:
    def __init__(self, cluster: ControlPlane, binary: Path) -> None:
        self.cluster, self.api = cluster, cluster.api
        self.folders = f"{binary.parent}:{cluster.bin}"
        self.env = {**os.environ, "KUBECONFIG": str(cluster.kubeconfig),
                    "KUBECACHEDIR": str(cluster.dir / "kubectl-cache"),
                    "PATH": f"{self.folders}:{os.environ['PATH']}"}
        self.policy = cluster.dir / "policy.yaml"
        self.log = cluster.dir / "evictd.log"
        self.log.touch()
        self.noted: set[str] = set()

    def show(self, command: str) -> None:
        print(styled(f"$ {command}", 36), flush=True)
        subprocess.run(shlex.split(command), env=self.env, check=True, timeout=120)

    def capture(self, command: str) -> str:
        """What the command would print here, with this terminal's width and colours."""
        if not sys.stdout.isatty():
            return subprocess.check_output(command.split(), env=self.env, text=True)
        ours, theirs = pty.openpty()
        termios.tcsetwinsize(theirs, termios.tcgetwinsize(sys.stdout))
        text = b""
        with subprocess.Popen(command.split(), env=self.env, stdout=theirs) as process:
            os.close(theirs)
            with contextlib.suppress(OSError):  # the command has ended
                while piece := os.read(ours, 65536):
                    text += piece
        os.close(ours)
        if process.returncode:
            raise subprocess.CalledProcessError(process.returncode, command)
        return text.decode().replace("\r\n", "\n")

    def notes_of(self, plan: str) -> set[str]:
        return set(json.loads(subprocess.check_output([*plan.split(), "-o", "json"],
                                                      env=self.env))["notes"])

    def show_plan(self, plan: str) -> None:
        """Leaves out the notes that are printed elsewhere."""
        print(styled(f"$ {plan}", 36), flush=True)
        text = self.capture(plan)
        gap = r"(?:\s|\033\[\d*m)"
        for note in self.noted:
            words = f"{gap}+".join(map(re.escape, note.split()))
            text = re.sub(f"(?m)^.*{words}.*\n", "", text)
        self.noted |= self.notes_of(plan)
        print(text.rstrip(), flush=True)

    def show_pods(self, selector: str = "") -> None:
        self.show(f"kubectl get pods -n {NAMESPACE} {selector}"
                  "-o custom-columns=POD:.metadata.name,NODE:.spec.nodeName")

    def running(self, app: str) -> list[str]:
        """The node of each of the app's running pods."""
        return [pod["spec"]["nodeName"]
                for pod in self.api.items("Pod", NAMESPACE, labelSelector=f"app={app}",
                                          fieldSelector="status.phase=Running")
                if "deletionTimestamp" not in pod["metadata"]]

    def start_evictd(self) -> None:
        self.api.add_namespace("evictd")
        guard = self.cluster.dir / "guard.yaml"
        guard.write_bytes(subprocess.check_output([
            tools("helm") / "helm", "template", "evictd", CHART, "--namespace=evictd",
            "--kube-version=1.30.0", "--set=guard.enabled=true,image.repository=evictd",
            "--show-only=templates/guard.yaml"], env=self.env))
        self.cluster.kubectl("create", "-f", str(guard))
        self.policy.write_text("{}\n")
        self.cluster.sandbox.spawn(
            ["evictd", "run", "--guard", "--namespace=evictd", f"--config={self.policy}",
             "--http-address=127.0.0.1:0", "--webhook-address=127.0.0.1:0"], self.log, env=self.env)
        found = wait_for(lambda: re.search(r"webhook listening.*:(\d+)", self.log.read_text()),
                         "the webhook")
        self.api.create(webhook.configuration(self.cluster, "evictd", int(found[1])))

    def deploy(self, kind: str, app: str, replicas: int, pool: str) -> None:
        item = objects.workload(kind, NAMESPACE, app, replicas, nodeSelector={"pool": pool})
        item["spec"]["template"]["metadata"]["annotations"] = {STARTS_IN: str(START_SECONDS)}
        self.api.create(item)

    def start(self) -> None:
        self.cluster.start_controller_manager("--use-service-account-credentials",
                                              "--kube-api-qps=200", controllers="*")
        self.cluster.start_scheduler()
        kubelet = FakeKubelet(self.api)
        for pool, (first, _) in POOLS.items():
            kubelet.add_node(first, {"pool": pool})
        self.api.add_namespace(NAMESPACE)
        self.api.create(objects.workload("DaemonSet", NAMESPACE, "log-agent"))
        self.deploy("Deployment", "web", 1, "web")
        self.deploy("Deployment", "cart", 1, "web")
        self.deploy("StatefulSet", "db", DATABASE_PODS, "web")
        self.deploy("StatefulSet", "queue", 1, "data")
        for app in ("web", "queue"):
            self.api.create(objects.budget(NAMESPACE, app, minAvailable=1))
        wait_for(lambda: self.running("log-agent"), "the first pod", timeout=90)
        self.start_evictd()
        wait_for(lambda: all(map(self.running, ("web", "cart", "queue"))), "the pods", timeout=60)
        wait_for(lambda: len(self.running("db")) == DATABASE_PODS, "the StatefulSet", timeout=90)
        for pool, (_, second) in POOLS.items():
            kubelet.add_node(second, {"pool": pool})
        wait_for(lambda: len(self.running("log-agent")) == 2 * len(POOLS), "the DaemonSet")
        wait_for(lambda: "guard active" in self.log.read_text(), "the guard", timeout=60)
        wait_for(lambda: "webhook active" in self.log.read_text(), "the webhook", timeout=60)

    def play_drain(self) -> None:
        say(f"Each pod needs {START_SECONDS} s to start. Only web and queue have budgets")
        self.show_pods()
        # `drain` prints its own plan, with these notes.
        self.noted = self.notes_of(f"evictd plan {DRAINED} --taint evictd/drain:NoSchedule")

        say(f"What would a NoExecute taint do to {DRAINED}?")
        self.show_plan(f"evictd plan {DRAINED} --taint {TAINT}")
        let_read()

        say("Drain it instead: lone replicas are replaced first, and db goes one pod at a time")
        self.show(f"evictd drain {DRAINED}")
        let_read()

        say("Each pod of db went only once the last was Ready again")
        self.show(f"kubectl get pods -n {NAMESPACE} -l app=db "
                  "--sort-by=.metadata.creationTimestamp -o custom-columns=POD:.metadata.name,"
                  "NODE:.spec.nodeName,CREATED:.metadata.creationTimestamp")
        let_read()
        self.show(f"evictd undrain {DRAINED}")

    def play_kubectl(self) -> None:
        other = POOLS["web"][1]
        say("Other tools get the same, through the webhook. Here kubectl drains the pods back")
        self.show(f"kubectl drain {other} --ignore-daemonsets")
        wait_for(lambda: self.running("db") == [DRAINED] * DATABASE_PODS, "the StatefulSet")
        down = re.findall(r"workload down.*", self.log.read_text())
        say(f"evictd held {self.log.read_text().count(' eviction held ')} of its Evictions, and "
            f"saw {len(down)} workloads go down")
        self.show(f"kubectl uncordon {other}")
        let_read()

    def play_taint(self) -> None:
        say(f"Now taint {TAINTED}. The built-in controller would delete queue-0 at once")
        self.show(f"kubectl taint node {TAINTED} {TAINT}")
        wait_for(lambda: self.cluster.audit.requests(0, NAMESPACE, user=BUILT_IN, name="queue-0",
                                                     code=422), "the built-in controller to try")
        wait_for(lambda: f"blocked pod={NAMESPACE}/queue-0" in self.log.read_text(),
                 "the budget to refuse")
        wait_for(lambda: len(self.api.items("Pod", NAMESPACE, labelSelector="app=log-agent"))
                 < 2 * len(POOLS), "the DaemonSet's pod to go")

        say("It has tried, and the guard has refused it. The budget holds the pod")
        self.show_plan(f"evictd plan {TAINTED}")
        let_read()

        say("Let the pod go, and wait until its workload is Ready again")
        self.show(f"kubectl delete pdb -n {NAMESPACE} queue")
        self.show(f"evictd wait {TAINTED}")
        let_read()

        say(f"The drain left the DaemonSet's pod on {DRAINED}. On {TAINTED} it stays gone")
        self.show_pods("-l app=log-agent ")

    def play_status(self) -> None:
        say("Is evictd healthy, and what has happened?")
        wait_for(lambda: "was down for" in self.capture("evictd status"), "the history")
        self.show("evictd status")

    def keep(self) -> None:
        say("The cluster stays up until Ctrl-C. In another terminal:")
        print(f'export KUBECONFIG={self.cluster.kubeconfig} PATH="{self.folders}:$PATH"\n'
              f"evictd drain {POOLS['web'][1]}\n"
              f"kubectl taint node {TAINTED} {TAINT}-\n"
              f"evictd plan --watch\n"
              f"tail -f {self.log}\n"
              f"$EDITOR {self.policy}    # evictd reloads it", flush=True)
        signal.pause()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("evictd", type=Path, help="the binary")
    parser.add_argument("--keep", action="store_true", help="leave the cluster up until Ctrl-C")
    options = parser.parse_args()
    say("Starting a real control plane, built-in eviction and all, and simulated nodes")
    with ControlPlane() as cluster:
        demo = Demo(cluster, options.evictd.resolve())
        try:
            demo.start()
            demo.play_drain()
            demo.play_kubectl()
            demo.play_taint()
            demo.play_status()
        except (TimeoutError, subprocess.SubprocessError) as error:
            sys.exit(f"The demo failed: {error}. evictd's log:\n{demo.log.read_text()}")
        if options.keep:
            demo.keep()
    say("Done, and cleaned up. `make demo KEEP=1` leaves the cluster up to play with")


if __name__ == "__main__":
    try:
        main()
    except KeyboardInterrupt:
        say("Stopped, and cleaned up")
