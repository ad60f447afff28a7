"""Runs evictd as a black box: its command line, JSON logs, metrics and exit."""
import contextlib
import itertools
import json
import os
import re
import signal
import subprocess
import time
import urllib.error
import urllib.request
from pathlib import Path

from cluster import wait_for
from cluster.objects import rule

ROOT = Path(__file__).resolve().parents[2]
BINARY = Path(os.environ.get("EVICTD", ROOT / "build/asan/evictd")).resolve()
SANITIZER_REPORT = re.compile(r"(Address|Leak|UndefinedBehavior)Sanitizer|runtime error:")

READ_RULES = [rule("get list watch", "nodes"), rule("list watch", "pods")]
STATE_RULES = [rule("get update create", "leases", "coordination.k8s.io", ["evictd"]),
               rule("get watch update patch create", "configmaps", "", ["evictd-ledger"]),
               rule("list watch", "configmaps", "", ["evictd-policy"])]
REMOVE_RULES = [rule("delete", "pods"), rule("create", "pods/eviction events"),
                rule("patch", "pods pods/status"), rule("patch", "replicasets/status", "apps")]
OWNER_RULES = [rule("get", "deployments replicasets statefulsets", "apps"),
               rule("get", "jobs", "batch"), rule("get", "persistentvolumeclaims"),
               rule("list", "services"), rule("list", "poddisruptionbudgets", "policy")]
SUSPECT_RULES = [rule("patch", "nodes"), rule("get list watch", "leases", "coordination.k8s.io")]
RULES = READ_RULES + OWNER_RULES + STATE_RULES + REMOVE_RULES

_numbers = itertools.count(1)
_http = urllib.request.build_opener(urllib.request.ProxyHandler({}))


def unique(prefix):
    return f"{prefix}-{next(_numbers)}"


def environment(extra=None):
    """Nothing of the user's own, so that no test can find their cluster or proxy."""
    return {"PATH": os.environ["PATH"], "HOME": "/nonexistent", "LANG": "C.UTF-8",
            "UBSAN_OPTIONS": "print_stacktrace=1",
            **{key: str(value) for key, value in (extra or {}).items()}}


def run(*words, env=None, code=0, binary=BINARY, stdin=b"", timeout=30, **options):
    """Runs a command of evictd to its end, and checks its exit code unless that is None."""
    result = subprocess.run([binary, *map(str, words)], env=environment(env), input=stdin,
                            capture_output=True, timeout=timeout, **options)
    result.stdout, result.stderr = result.stdout.decode(), result.stderr.decode()
    assert not SANITIZER_REPORT.search(result.stderr), result.stderr
    assert code in (None, result.returncode), result.stderr + result.stdout
    return result


class Evictd:
    """One `evictd run`, by default with the least rights and a new namespace of its own.

    `policy` is the text of its policy file. `flags` come last, and so override the usual ones.
    `kubeconfig` is a file, or a function that makes one for the cluster.
    """

    def __init__(self, cluster, *flags, policy=None, kubeconfig=None, namespace=None, env=None,
                 leader_elect=False, binary=BINARY, **options):
        kubeconfig = kubeconfig(cluster) if callable(kubeconfig) else kubeconfig
        self.dir = cluster.dir / unique("evictd")
        self.dir.mkdir()
        self.namespace = namespace or self.dir.name
        if not namespace:
            cluster.api.add_namespace(self.namespace)
        if not kubeconfig and "evictd" not in cluster.tokens:
            cluster.add_user("evictd", RULES)
        self.log_path = self.dir / "log"
        self.policy_path = self.dir / "policy.yaml"
        if policy is not None:
            self.write_policy(policy)
            flags = (f"--config={self.policy_path}", *flags)
        self._ended_by_test = False
        self.process = cluster.sandbox.spawn(
            [binary, "run", f"--kubeconfig={kubeconfig or cluster.write_kubeconfig('evictd')}",
             f"--namespace={self.namespace}", "--http-address=127.0.0.1:0", "--logging-format=json",
             f"--leader-elect={str(leader_elect).lower()}", *flags],
            self.log_path, env=environment(env), **options)

    def write_policy(self, text):
        """Replaces the policy file in one step."""
        draft = self.dir / "draft"
        draft.write_bytes(text if isinstance(text, bytes) else text.encode())
        draft.replace(self.policy_path)

    def output(self):
        return self.log_path.read_text(errors="replace")

    def logs(self, msg=None, **fields):
        """The log lines so far that have these fields."""
        wanted = {**fields, **({"msg": msg} if msg else {})}
        # Most lines are passed over unparsed, since many tests poll one log.
        lines = [json.loads(line) for line in self.output().split("\n")[:-1]
                 if line.startswith("{") and (msg or "") in line]
        return [line for line in lines if wanted.items() <= line.items()]

    def wait_log(self, msg, count=1, timeout=30, **fields):
        """Returns the count-th such line."""
        def lines():
            ended = self.process.poll() is not None
            found = self.logs(msg, **fields)[count - 1:]
            assert found or not ended, f"evictd ended:\n{self.output()[-4000:]}"
            return found
        return wait_for(lines, f"the log line {msg!r} {fields or ''}", timeout)[0]

    def ready(self):
        """Waits until it is synced and may act."""
        self.wait_log("synced")
        self.wait_log("leading")
        return self

    @property
    def address(self):
        return self.wait_log("listening")["address"]

    def get(self, route):
        """Returns status and body."""
        try:
            with _http.open(f"http://{self.address}{route}", timeout=10) as reply:
                return reply.status, reply.read().decode()
        except urllib.error.HTTPError as error:
            return error.code, error.read().decode()

    def metric(self, name, **labels):
        """The sum of the series that have these labels. There must be one."""
        series = re.findall(rf"^{name}(\{{.*\}})? (\S+)$", self.get("/metrics")[1], re.M)
        values = [float(value) for have, value in series
                  if labels.items() <= dict(re.findall(r'(\w+)="([^"]*)"', have)).items()]
        assert values, f"no series {name} {labels}"
        return sum(values)

    def wait_metric(self, name, value, timeout=15, **labels):
        wait_for(lambda: self.metric(name, **labels) == value, f"{name} {labels} to be {value}",
                 timeout, interval=0.2)

    @contextlib.contextmanager
    def frozen(self):
        self.process.send_signal(signal.SIGSTOP)
        try:
            yield
        finally:
            self.process.send_signal(signal.SIGCONT)

    def kill(self):
        self._ended_by_test = True
        self.process.kill()
        self.process.wait()

    def wait_exit(self, timeout=30):
        """For a test that expects evictd to end by itself. Returns the exit code."""
        code = self.process.wait(timeout)
        self._ended_by_test = True
        return code

    def stop(self, hurry=True):
        """Sends SIGTERM. Fails on a sanitizer report, an early death or an unclean exit.

        A second one ends the time for which a webhook lingers.
        """
        problem = None
        if not self._ended_by_test:
            if self.process.poll() is not None:
                problem = f"ended by itself with {self.process.returncode}"
            self.process.send_signal(signal.SIGCONT)
            self.process.terminate()
            if hurry and self.logs("webhook listening"):
                time.sleep(0.5)
                self.process.terminate()
            try:
                if self.process.wait(20) != 0:
                    problem = problem or f"exited with {self.process.returncode} on SIGTERM"
            except subprocess.TimeoutExpired:
                problem = "ignored SIGTERM"
            self.kill()
        report = SANITIZER_REPORT.search(self.output())
        assert not report, self.output()[max(0, report.start() - 200):][:8000]
        assert not problem, f"evictd {problem}:\n{self.output()[-4000:]}"
