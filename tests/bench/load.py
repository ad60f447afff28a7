"""Clients of Services, in a process of their own. None of them retries a request.

A machine that starves this process can't make it invent a failure: it runs at a high priority,
reads what has arrived before it gives up on a reply, and stops the clock of its timeouts while it
is held up. It could miss a failure then, so it reports its longest pause.
"""
import contextlib
import errno
import json
import os
import select
import socket
import subprocess
import sys
import time
from collections import Counter, namedtuple

from node import network
from support import unique

NEW, KEPT = "new", "keep-alive"
RATE = 50  # new connections a second, to each Service
KEPT_CONNECTIONS, KEPT_EVERY = 5, 2  # they take turns, at every second new connection
TIMEOUT = 5
# A port comes round again only after conntrack has forgotten which pod it led to.
PORTS = range(1024, 65536)
REQUESTS = {NEW: b"GET / HTTP/1.1\r\nHost: shop\r\nConnection: close\r\n\r\n",
            KEPT: b"GET / HTTP/1.1\r\nHost: shop\r\n\r\n"}

# `at` is when the request began, by time.monotonic().
Failure = namedtuple("Failure", "at client service why")


class Load:
    """Sends requests inside `with`. After that it has `sent`, by client, and `longest_pause`."""
    _ports_used = 0

    def __init__(self, cluster, addresses):
        self._log = cluster.dir / unique("load")
        self._process = cluster.sandbox.spawn(
            [sys.executable, "-B", __file__, json.dumps(addresses), Load._ports_used], self._log,
            stdin=subprocess.PIPE, env={**os.environ, "PYTHONPATH": os.pathsep.join(sys.path)})

    def __enter__(self):
        while not self._records("connected"):
            time.sleep(0.1)
        return self

    def __exit__(self, *_):
        self.stop()

    def stop(self):
        self._process.stdin.close()
        self._process.wait()
        [(self.sent, self.longest_pause, Load._ports_used)] = self._records("summary")

    def _records(self, kind):
        code, text = self._process.poll(), self._log.read_text()
        assert not code, f"the clients ended with {code}:\n{text[-2000:]}"
        return [json.loads(line.removeprefix(kind)) for line in text.split("\n")[:-1]
                if line.startswith(kind)]

    def failures(self):
        return sorted(Failure(*fields) for fields in self._records("failure"))


class Connection(socket.socket):
    def __init__(self, client, service):
        super().__init__(type=socket.SOCK_STREAM | socket.SOCK_NONBLOCK)
        self.client, self.service = client, service
        self.connected, self.reply = False, b""


class Clients:
    def __init__(self, addresses, ports_used):
        self.addresses, self.ports_used = addresses, ports_used
        self.poller = select.epoll()
        self.open = {}  # by file descriptor
        self.kept = {}  # by Service and turn
        self.waiting = {}  # when each connection's request began, and in which tick; oldest first
        self.sent, self.ticks = Counter(), 0

    def bind(self, connection):
        """Takes the next free port."""
        while True:
            self.ports_used += 1
            try:
                return connection.bind((network.CLIENT_ADDRESS,
                                        PORTS[self.ports_used % len(PORTS)]))
            except OSError as error:
                if error.errno != errno.EADDRINUSE:
                    raise

    def connect(self, client, service):
        connection = Connection(client, service)
        self.bind(connection)
        self.open[connection.fileno()] = connection
        self.poller.register(connection, select.EPOLLOUT)
        self.begin(connection)
        code = connection.connect_ex((self.addresses[service], 80))
        if code not in (0, errno.EINPROGRESS):
            self.close(connection, os.strerror(code))
        return connection

    def begin(self, connection):
        self.sent[connection.client] += 1
        self.waiting[connection] = time.monotonic(), self.ticks

    def close(self, connection, why=None):
        """It is a failure only if a request is under way."""
        if began := self.waiting.pop(connection, None):
            record("failure", Failure(began[0], connection.client, connection.service, why))
        del self.open[connection.fileno()]
        connection.close()

    def send(self, connection):
        try:
            connection.send(REQUESTS[connection.client])
        except OSError as error:
            self.close(connection, error.strerror)

    def receive(self, connection):
        try:
            data = connection.recv(4096)
        except OSError as error:
            return self.close(connection, error.strerror)
        if not data:
            return self.close(connection, "Closed with no reply")
        connection.reply += data
        if connection.reply.endswith(b"\r\n\r\n"):
            reply, connection.reply = connection.reply, b""
            if not reply.startswith(b"HTTP/1.1 200 "):
                return self.close(connection, reply.splitlines()[0].decode())
            del self.waiting[connection]
            if b"Connection: close" in reply:
                self.close(connection)

    def handle_events(self, timeout):
        for descriptor, _ in self.poller.poll(timeout, len(self.open) + 1):
            connection = self.open[descriptor]
            if connection.connected:
                self.receive(connection)
            elif code := connection.getsockopt(socket.SOL_SOCKET, socket.SO_ERROR):
                self.close(connection, os.strerror(code))
            else:
                connection.connected = True
                self.poller.modify(connection, select.EPOLLIN)
                self.send(connection)

    def ask_on_kept(self, service, turn):
        self.handle_events(0)  # the server may just have closed it
        connection = self.kept.get((service, turn))
        if connection is None or connection.fileno() < 0:
            self.kept[service, turn] = self.connect(KEPT, service)
        elif connection not in self.waiting:
            self.begin(connection)
            self.send(connection)

    def ask_all(self):
        for service in self.addresses:
            self.connect(NEW, service)
            if self.ticks % KEPT_EVERY == 0:
                self.ask_on_kept(service, self.ticks // KEPT_EVERY % KEPT_CONNECTIONS)

    def give_up(self):
        for connection, (_, tick) in list(self.waiting.items()):
            if self.ticks - tick < TIMEOUT * RATE:
                break
            self.close(connection, f"No reply in {TIMEOUT} s")

    def run(self):
        """Asks until standard input closes, and then waits for the last replies."""
        asking, longest_pause = True, 0
        due = last = time.monotonic()
        while asking or self.waiting:
            now = time.monotonic()
            if asking:
                longest_pause, last = max(longest_pause, now - last), now
                self.ask_all()
                asking = not select.select([sys.stdin], [], [], 0)[0]
            self.ticks += 1
            if self.ticks == KEPT_EVERY * KEPT_CONNECTIONS:
                record("connected", True)
            # Ticks that were missed are left out, since a burst would count one moment many times.
            due = max(due + 1 / RATE, now + 0.5 / RATE)
            while (left := due - time.monotonic()) > 0:
                self.handle_events(left)
            self.handle_events(0)
            self.give_up()
        record("summary", [self.sent, longest_pause, self.ports_used])


def record(kind, value):
    print(kind, json.dumps(value), flush=True)


if __name__ == "__main__":
    network.require_sandbox()
    with contextlib.suppress(PermissionError):
        os.nice(-15)
    Clients(json.loads(sys.argv[1]), int(sys.argv[2])).run()
