"""Stands in for cluster DNS and kube-proxy: a Service's name leads to one of its ready pods."""
import socket
import socketserver
import struct
import threading

from cluster import Api

HEADER = 12
TYPE_A = b"\0\1"


def _ready_addresses(api: Api, labels: list[str]) -> list[str]:
    if labels[2:] != ["svc"]:
        return []
    return [address["ip"]
            for endpoints in api.items("Endpoint", labels[1],
                                       fieldSelector=f"metadata.name={labels[0]}")
            for subset in endpoints.get("subsets", []) for address in subset.get("addresses", [])]


def _answer(api: Api, query: bytes) -> bytes:
    labels, at = [], HEADER
    while length := query[at]:
        labels.append(query[at + 1:at + 1 + length].decode())
        at += 1 + length
    addresses = _ready_addresses(api, labels) if query[at + 1:at + 3] == TYPE_A else []
    # Each record points back at the question's name, and may not be cached.
    records = [struct.pack("!HHHIH", 0xC000 + HEADER, 1, 1, 0, 4) + socket.inet_aton(address)
               for address in addresses]
    header = query[:2] + struct.pack("!5H", 0x8580, 1, len(records), 0, 0)
    return header + query[HEADER:at + 5] + b"".join(records)


def serve_service_names(api: Api, address: str) -> None:
    class Handler(socketserver.DatagramRequestHandler):
        def handle(self) -> None:
            self.wfile.write(_answer(api, self.rfile.read()))

    server = socketserver.UDPServer((address, 53), Handler)
    threading.Thread(target=server.serve_forever, daemon=True).start()
