"""Runs `drain`, `wait` and `undrain` in the background, with files or a terminal for output."""
import fcntl
import os
import pty
import struct
import subprocess
import termios
from threading import Thread

from cluster import wait_for
from support import BINARY, SANITIZER_REPORT, environment, unique

PATIENCE = 60


class Command:
    """It is killed when the scene ends. With `size`, as (lines, columns), it has a terminal."""

    def __init__(self, scene, *words, kubeconfig=None, size=None):
        self._out, self._err = (scene.cluster.dir / unique(name) for name in ("out", "err"))
        line = [BINARY, *words, f"--kubeconfig={kubeconfig or scene.cluster.kubeconfig}"]
        self._copier = None
        with self._out.open("wb") as out, self._err.open("wb") as err:
            streams = {"stdin": subprocess.DEVNULL, "stdout": out, "stderr": err}
            if size:
                self._terminal, other = pty.openpty()
                fcntl.ioctl(other, termios.TIOCSWINSZ, struct.pack("4H", *size, 0, 0))
                streams = dict.fromkeys(streams, other)
            self.process = subprocess.Popen(line, env=environment({"TERM": "xterm"}), **streams)
        scene.enter(self)
        if size:
            os.close(other)
            self._copier = Thread(target=self._copy, daemon=True)
            self._copier.start()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.process.kill()
        self.process.wait()

    def _copy(self):
        with self._out.open("ab", buffering=0) as out:
            try:
                while out.write(os.read(self._terminal, 65536)):
                    pass
            except OSError:  # the command has closed its side
                os.close(self._terminal)

    @property
    def stdout(self):
        return self._out.read_bytes().decode()

    @property
    def stderr(self):
        return self._err.read_text()

    @property
    def printed_at(self):
        return self._out.stat().st_mtime

    def type(self, text):
        os.write(self._terminal, text.encode())

    def sees(self, text):
        def found():
            ended = self.process.poll() is not None
            assert text in self.stdout or not ended, self.stdout + self.stderr
            return text in self.stdout
        try:
            wait_for(found, repr(text), PATIENCE, 0.1)
        except TimeoutError:
            assert text in self.stdout, self.stdout + self.stderr
        return self

    def goes_on(self, seconds=2):
        try:
            self.process.wait(seconds)
        except subprocess.TimeoutExpired:
            return self
        raise AssertionError(f"it ended:\n{self.stdout}{self.stderr}")

    def ends(self, code=0):
        try:
            self.process.wait(PATIENCE)
        except subprocess.TimeoutExpired:
            raise AssertionError(f"it did not end:\n{self.stdout}{self.stderr}") from None
        if self._copier:
            self._copier.join(PATIENCE)
        both = self.stdout + self.stderr
        assert not SANITIZER_REPORT.search(both), both
        assert self.process.returncode == code, both
        return self


def marks(scene, node=None):
    """Whether the node is cordoned, has the drain taint, and has the record."""
    found = scene.api.get("Node", None, node or scene.node)
    return (found["spec"].get("unschedulable", False),
            any((each["key"], each["effect"]) == ("evictd/drain", "NoSchedule")
                for each in found["spec"].get("taints", [])),
            "evictd/drain" in found["metadata"].get("annotations", {}))


def is_excluded(scene, node=None):
    return EXCLUDE in scene.api.get("Node", None, node or scene.node)["metadata"]["labels"]


EXCLUDE = "node.kubernetes.io/exclude-from-external-load-balancers"
UNMARKED, MARKED = (False,) * 3, (True,) * 3
