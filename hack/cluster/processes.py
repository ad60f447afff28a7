"""Child processes and a scratch folder that never outlive this process."""
import socket
import subprocess
import tempfile
import time
from pathlib import Path
from typing import Any, Callable, Optional, Sequence, TypeVar

T = TypeVar("T")
Process = subprocess.Popen[bytes]

# Its input closes when this process ends, even by SIGKILL.
JANITOR = 'trap "" HUP INT TERM; read -r _; kill -s KILL -- "-$1"; sleep 0.2; rm -rf "$2"'


class Sandbox:
    """A folder in memory, since etcd waits for the disk on each write, and a process group."""

    def __init__(self) -> None:
        self.dir = Path(tempfile.mkdtemp(prefix="evictd-", dir="/dev/shm"))
        self._leader = subprocess.Popen(["sleep", "infinity"], process_group=0)
        self._children = [self._leader]
        self._ports: list[socket.socket] = []
        self._janitor = subprocess.Popen(
            ["sh", "-c", JANITOR, "janitor", str(self._leader.pid), self.dir],
            stdin=subprocess.PIPE, process_group=0)

    def spawn(self, command: Sequence[object], log: Optional[Path] = None,
              **options: Any) -> Process:
        """Starts a program. Its output is added to `log`, by default <dir>/<program>.log."""
        words = [str(word) for word in command]
        with open(log or self.dir / f"{Path(words[0]).name}.log", "ab") as output:
            options = {"stdin": subprocess.DEVNULL, "stdout": output, "stderr": output, **options}
            child: Process = subprocess.Popen(words, process_group=self._leader.pid, **options)
        self._children.append(child)
        return child

    def reserve_port(self) -> int:
        """A port that the kernel gives to nobody else, even while its server is not running.

        The server must set SO_REUSEADDR, as evictd and all Go programs do.
        """
        holder = socket.socket()
        self._ports.append(holder)
        holder.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        holder.bind(("127.0.0.1", 0))
        return int(holder.getsockname()[1])

    def close(self) -> None:
        self._janitor.communicate()
        for child in self._children:
            child.wait()
        for holder in self._ports:
            holder.close()


def stop(*processes: Process) -> None:
    for process in processes:
        process.kill()
        process.wait()


def wait_for(condition: Callable[[], Optional[T]], what: str, timeout: float = 30,
             interval: float = 0.1) -> T:
    """Returns the first true result of `condition`."""
    end = time.monotonic() + timeout
    while not (result := condition()):
        if time.monotonic() > end:
            raise TimeoutError(f"waited {timeout:.0f} s for {what}")
        time.sleep(interval)
    return result
