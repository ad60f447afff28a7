"""Just enough of a TLS and HTTP/2 server, on loopback, in a thread of its own."""
import asyncio
import ssl
import threading
from collections import deque
from contextlib import contextmanager

import h2.config
import h2.connection
import h2.events


class Stream:
    """One request, and its reply."""

    def __init__(self, connection, number, headers):
        self.connection, self.number = connection, number
        self.method, self.url = headers[":method"], headers[":path"]
        self.body = b""
        self.unsent = deque()  # None ends the stream

    @property
    def is_open(self):
        return self.number in self.connection.streams

    def begin(self, status=200):
        self.connection.h2.send_headers(
            self.number, [(":status", str(status)), ("content-type", "application/json")])

    def write(self, data):
        self.unsent.append(data and memoryview(data))
        self.connection.flush_soon()

    def reply(self, body, status=200):
        self.begin(status)
        self.write(body)
        self.write(None)


class Connection(asyncio.Protocol):
    def __init__(self, handle):
        self.handle, self.streams, self.flush_due = handle, {}, False
        self.h2 = h2.connection.H2Connection(h2.config.H2Configuration(
            client_side=False, header_encoding="utf-8", validate_inbound_headers=False))

    def connection_made(self, transport):
        self.transport = transport
        self.h2.initiate_connection()  # allows 100 streams, like the strictest API server
        self.flush_soon()

    def connection_lost(self, _):
        self.streams.clear()

    def data_received(self, data):
        complete = []
        for event in self.h2.receive_data(data):
            if isinstance(event, h2.events.RequestReceived):
                self.streams[event.stream_id] = Stream(self, event.stream_id, dict(event.headers))
            elif isinstance(event, h2.events.DataReceived):
                self.streams[event.stream_id].body += event.data
                self.h2.acknowledge_received_data(event.flow_controlled_length, event.stream_id)
            elif isinstance(event, h2.events.StreamEnded):
                complete.append(self.streams[event.stream_id])
            elif isinstance(event, h2.events.StreamReset):
                self.streams.pop(event.stream_id, None)
        for stream in complete:
            if stream.is_open:
                self.handle(stream)
        self.flush_soon()

    def flush_soon(self):
        if not self.flush_due:
            self.flush_due = True
            asyncio.get_running_loop().call_soon(self._flush)

    def _flush(self):
        """Streams take turns, a frame each, as far as flow control allows."""
        self.flush_due = False
        waiting = list(self.streams.values())
        while waiting:
            waiting = [stream for stream in waiting if stream.unsent and self._send_frame(stream)]
        if not self.transport.is_closing():
            self.transport.write(self.h2.data_to_send())

    def _send_frame(self, stream):
        data = stream.unsent[0]
        if data is None:
            self.h2.end_stream(stream.number)
            del self.streams[stream.number]
            return False
        room = min(self.h2.local_flow_control_window(stream.number),
                   self.h2.max_outbound_frame_size)
        if room <= 0:
            return False
        self.h2.send_data(stream.number, bytes(data[:room]))
        stream.unsent.popleft()
        if len(data) > room:
            stream.unsent.appendleft(data[room:])
        return True


@contextmanager
def serve(handle, cert, key):
    """Calls `handle` with each Stream. Yields the URL and the server's event loop."""
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(cert, key)
    tls.set_alpn_protocols(["h2"])
    loop = asyncio.new_event_loop()
    server = loop.run_until_complete(
        loop.create_server(lambda: Connection(handle), "127.0.0.1", 0, ssl=tls))
    thread = threading.Thread(target=loop.run_forever, daemon=True)
    thread.start()
    try:
        yield f"https://127.0.0.1:{server.sockets[0].getsockname()[1]}", loop
    finally:
        loop.call_soon_threadsafe(loop.stop)
        thread.join()
        server.close()
