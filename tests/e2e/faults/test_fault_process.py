"""The process's own surroundings: scrapers, the log's reader, and the clock."""
import contextlib
import fcntl
import os
import signal
import socket
import time

import pytest

from cluster import wait_for
from cluster.objects import epoch, taint, toleration
from scene import sleep_until


def assert_keeps_up(rig):
    """One node's taint is lifted in time, and the other's pod goes when it is due."""
    kept, lifted = rig.add_node(), rig.add_node()
    rig.pod("pod", toleration("a", 5), node=kept)
    rig.pod("spared", toleration("a", 5), node=lifted)
    rig.taint(taint("a"), node=lifted)
    due = rig.taint(taint("a"), node=kept) + 5
    sleep_until(due - 3)
    rig.taint(node=lifted)
    rig.assert_removed("pod", due)
    rig.assert_untouched("spared", until=due + 2)


def test_slow_scrapers_delay_nothing(rig):
    evictd = rig.start(leader_elect=True)
    host, port = evictd.address.split(":")
    scrape = b"GET /metrics HTTP/1.1\r\nHost: evictd\r\n\r\n"
    with contextlib.ExitStack() as stack:
        # They say nothing, stop halfway, or ask for more than the sockets hold and never read.
        for request in [b"", scrape[:10]] * 5 + [scrape * 500] * 2:
            scraper = stack.enter_context(socket.socket())
            scraper.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 1024)
            scraper.connect((host, int(port)))
            scraper.sendall(request)
        assert_keeps_up(rig)
        assert evictd.get("/healthz")[0] == 200


@pytest.mark.parametrize("reader", ["stalled", "gone"])
def test_log_reader_delays_nothing(rig, reader):
    source, sink = os.pipe()
    fcntl.fcntl(sink, fcntl.F_SETPIPE_SZ, 4096)
    with open(source, "rb") as log, open(sink, "wb"):
        evictd = rig.start("-v", leader_elect=True, wait=False, stderr=sink)
        if reader == "gone":
            log.close()
        noisy = rig.add_node()
        for number in range(20):
            rig.pod(f"noise-{number}")
        rig.taint(taint("a"), node=noisy)
        wait_for(lambda: len(rig.removals()) == 20, "more log lines than the pipe holds")
        assert_keeps_up(rig)
        evictd.stop()
        if reader == "stalled":
            assert log.read1().count(b'"evicted"') < 20, "the pipe never filled"


def test_freeze_without_election_is_caught_up_before_acting(rig):
    evictd = rig.start()
    _, lifted = rig.add_node(), rig.add_node()
    rig.pod("raised", toleration("a", 4))
    rig.pod("spared", toleration("a", 4), node=lifted)
    rig.taint(taint("a"), node=lifted)
    due = rig.schedule(4)
    evictd.process.send_signal(signal.SIGSTOP)
    rig.taint(node=lifted)
    rig.tolerate("raised", 3600)
    sleep_until(due + 10)
    woken = time.time()
    evictd.process.send_signal(signal.SIGCONT)
    rig.assert_removed("pod", woken)
    rig.assert_untouched("raised", "spared", until=woken + 4)


def start_with_clock(rig):
    """Returns a function that sets how many seconds evictd's wall clock is off."""
    offset = rig.cluster.dir / f"{rig.namespace}.clock"

    def step(seconds):
        draft = offset.with_suffix(".draft")
        draft.write_text(f"{seconds:+d}\n")
        draft.replace(offset)

    step(0)
    rig.start(leader_elect=True, env={
        "LD_PRELOAD": "/usr/$LIB/faketime/libfaketime.so.1", "FAKETIME_TIMESTAMP_FILE": offset,
        "FAKETIME_NO_CACHE": 1, "FAKETIME_DONT_FAKE_MONOTONIC": 1,
        "ASAN_OPTIONS": "verify_asan_link_order=0"})
    return step


@pytest.mark.parametrize("seconds", [3600, -3600], ids=["forward", "back"])
def test_step_of_the_wall_clock_moves_no_deadline(rig, seconds):
    step = start_with_clock(rig)
    due = rig.schedule(8)
    sleep_until(due - 5)
    step(seconds)
    # Both make evictd work the deadline out again.
    rig.api.patch("Pod", rig.namespace, "pod", {"metadata": {"labels": {"edited": "yes"}}})
    rig.evictd.process.send_signal(signal.SIGHUP)
    arrival = time.time()
    rig.pod("later", toleration("a", 8))
    rig.assert_removed("pod", due)
    rig.assert_removed("later", arrival + 8)
    logged = epoch(rig.wait_log("evicted", "later")["ts"])
    assert logged - time.time() == pytest.approx(seconds, abs=60), "the clock did not step"
    assert len(rig.evictd.logs("leading")) == 1
