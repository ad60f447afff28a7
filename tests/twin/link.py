"""The network between evictd and its API server, which can be slow or cut."""
import contextlib
import socket
import time
from queue import SimpleQueue
from threading import Thread


class Link:
    """Listens on loopback. A cut link loses nothing, as TCP sends it all again once it can."""

    def __init__(self, cluster):
        self.troubles = []
        self._server = cluster.address, cluster.port
        self._listener = socket.create_server(("127.0.0.1", 0))
        self.url = f"https://127.0.0.1:{self._listener.getsockname()[1]}"
        _start(self._accept)

    def close(self):
        self.troubles.clear()
        self._listener.shutdown(socket.SHUT_RDWR)
        self._listener.close()

    def _accept(self):
        with contextlib.suppress(OSError):
            while True:
                _start(self._serve, self._listener.accept()[0])

    def _serve(self, client):
        with client, contextlib.suppress(OSError), socket.create_connection(self._server) as server:
            back = _start(self._copy, server, client)
            self._copy(client, server)
            back.join()

    def _copy(self, source, target):
        chunks = SimpleQueue()
        _start(_receive, source, chunks)
        with contextlib.suppress(OSError):
            target.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            for at, data in iter(chunks.get, None):
                while time.monotonic() < at + max([0] + [each.delay for each in self.troubles]):
                    time.sleep(0.05)
                target.sendall(data)
        with contextlib.suppress(OSError):
            target.shutdown(socket.SHUT_RDWR)


def _receive(source, chunks):
    with contextlib.suppress(OSError):
        while data := source.recv(65536):
            chunks.put((time.monotonic(), data))
    chunks.put(None)


def _start(work, *args):
    thread = Thread(target=work, args=args, daemon=True)
    thread.start()
    return thread
