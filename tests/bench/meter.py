"""What a process costs, as the kernel counts it."""
import os
import re
import signal
import time
from contextlib import contextmanager
from pathlib import Path

from report import say


def cpu(process):
    """Seconds on a CPU, over all threads. /proc/PID/stat would count in steps of 10 ms."""
    return sum(int(file.read_text().split()[0])
               for file in Path(f"/proc/{process.pid}/task").glob("*/schedstat")) / 1e9


def peak_memory(process):
    status = Path(f"/proc/{process.pid}/status").read_text()
    return int(re.search(r"VmHWM:\s*(\d+) kB", status)[1]) * 1024


def settle(*processes):
    """Waits until these use under 15% of a core, so that one step's work isn't billed to the next.

    An idle API server takes a few percent, and a collection of its garbage a whole core.
    """
    for _ in range(20):
        before = sum(map(cpu, processes))
        time.sleep(0.5)
        if sum(map(cpu, processes)) - before < 0.075:
            return


@contextmanager
def profile(sandbox, process, folder, name):
    """Records the process with perf as <folder>/<name>.data, if there is a folder."""
    if not folder:
        yield
        return
    folder.mkdir(parents=True, exist_ok=True)
    file = folder / f"{name}.data"
    perf = sandbox.spawn(["perf", "record", "--freq=5000", f"--pid={process.pid}", "-o", file])
    time.sleep(1)
    yield
    perf.send_signal(signal.SIGINT)
    perf.wait()
    say(f"  perf report -i {file}")


def machine_cpu():
    """Seconds for which any core has been busy, summed over the cores."""
    user, nice, system, _, _, irq, soft_irq = map(
        int, Path("/proc/stat").read_text().split()[1:8])
    return (user + nice + system + irq + soft_irq) / os.sysconf("SC_CLK_TCK")
