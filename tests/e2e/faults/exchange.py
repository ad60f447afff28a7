"""The server's side of HTTP/1.1 and HTTP/2, reduced to requests with replies that can go wrong."""
import asyncio
import time

import h2.config
import h2.connection
import h2.errors
import h2.events
from hyperframe.frame import GoAwayFrame


class Exchange:
    """A request. Subclasses reply with start(), send(), and then end() or abort()."""

    def __init__(self, method, target, headers):
        self.method, self.target, self.headers = method, target, headers
        self.body = b""
        self.time = time.time()
        self.started = False
        self.task = None
        self.flowing = asyncio.Event()  # clear while the reply is held back
        self.flowing.set()

    def __str__(self):
        return f"{self.method} {self.target}"


class Http1Exchange(Exchange):
    def __init__(self, writer, *request):
        super().__init__(*request)
        self._writer = writer

    def start(self, status, headers):
        self.started = True
        fields = "".join(f"{name}: {value}\r\n" for name, value in headers.items())
        self._writer.write(
            f"HTTP/1.1 {status} -\r\n{fields}transfer-encoding: chunked\r\n\r\n".encode())

    def send(self, data):
        if data:
            self._writer.write(b"%x\r\n%s\r\n" % (len(data), data))

    def end(self):
        self._writer.write(b"0\r\n\r\n")

    def abort(self):
        self._writer.close()


async def serve_http1(reader, writer, handle):
    exchange = None
    try:
        while True:
            first, *fields = (await reader.readuntil(b"\r\n\r\n")).decode().strip().split("\r\n")
            headers = {name.lower(): value.strip()
                       for name, value in (field.split(":", 1) for field in fields)}
            exchange = Http1Exchange(writer, *first.split()[:2], headers)
            exchange.body = await reader.readexactly(int(headers.get("content-length", 0)))
            handle(exchange)
    finally:
        if exchange and exchange.task:
            exchange.task.cancel()


class Http2Exchange(Exchange):
    def __init__(self, connection, stream, headers):
        super().__init__(headers[":method"], headers[":path"], headers)
        self._connection, self._stream = connection, stream
        self.unsent = b""
        self.last_frame = None  # sends it, once `unsent` is empty

    def start(self, status, headers):
        self.started = True
        self._connection.h2.send_headers(self._stream, [(":status", str(status)), *headers.items()])
        self._connection.flush()

    def send(self, data):
        self.unsent += data
        self._connection.flush()

    def end(self):
        self.last_frame = lambda: self._connection.h2.end_stream(self._stream)
        self._connection.flush()

    def abort(self):
        self.last_frame = lambda: self._connection.h2.reset_stream(
            self._stream, h2.errors.ErrorCodes.INTERNAL_ERROR)
        self._connection.flush()


class Http2Connection:
    """Allows 100 streams, as a frugal API server does."""

    def __init__(self, writer):
        self.h2 = h2.connection.H2Connection(
            h2.config.H2Configuration(client_side=False, header_encoding="utf-8"))
        self._writer = writer
        self._streams = {}
        self._leaving = False

    def flush(self):
        for stream, exchange in list(self._streams.items()):
            while size := min(len(exchange.unsent), self.h2.max_outbound_frame_size,
                              self.h2.local_flow_control_window(stream)):
                self.h2.send_data(stream, exchange.unsent[:size])
                exchange.unsent = exchange.unsent[size:]
            if exchange.last_frame and not exchange.unsent:
                exchange.last_frame()
                del self._streams[stream]
        if not self._writer.is_closing():
            self._writer.write(self.h2.data_to_send())

    def go_away(self):
        """The open streams carry on. h2's own GOAWAY would end them, so this one is by hand."""
        if not self._leaving:
            self._leaving = True
            self._writer.write(
                GoAwayFrame(last_stream_id=self.h2.highest_inbound_stream_id).serialize())

    def _drop(self, stream):
        exchange = self._streams.pop(stream, None)
        if exchange and exchange.task:
            exchange.task.cancel()

    async def serve(self, reader, handle):
        self.h2.initiate_connection()
        try:
            while data := await reader.read(65536):
                for event in self.h2.receive_data(data):
                    stream = getattr(event, "stream_id", None)
                    if isinstance(event, h2.events.ConnectionTerminated):
                        return
                    if isinstance(event, h2.events.RequestReceived) and not self._leaving:
                        self._streams[stream] = Http2Exchange(self, stream, dict(event.headers))
                    elif stream not in self._streams:
                        continue
                    elif isinstance(event, h2.events.DataReceived):
                        self._streams[stream].body += event.data
                        self.h2.acknowledge_received_data(event.flow_controlled_length, stream)
                    elif isinstance(event, h2.events.StreamEnded):
                        handle(self._streams[stream])
                    elif isinstance(event, h2.events.StreamReset):
                        self._drop(stream)
                self.flush()
        finally:
            for stream in list(self._streams):
                self._drop(stream)
