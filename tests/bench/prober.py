"""Prints how long each GET of /healthz takes at HOST:PORT, 20 times a second, until one fails.

It is a process of its own, so that it never waits for the replaying server's interpreter lock.
"""
import http.client
import sys
import time

while True:
    began = time.monotonic()
    connection = http.client.HTTPConnection(sys.argv[1], timeout=30)
    connection.request("GET", "/healthz")
    assert connection.getresponse().status == 200
    print(time.monotonic() - began, flush=True)
    connection.close()
    time.sleep(0.05)
