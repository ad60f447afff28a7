"""Usage: python3 -m node.relay PORT

Passes a kubelet's connections on to the API server. While this process is stopped, they hang.
"""
import signal
import sys

from cluster.webhook import Balancer

from .network import ADDRESS, API_PORT

if __name__ == "__main__":
    Balancer(lambda: [(ADDRESS, API_PORT)], ADDRESS, int(sys.argv[1]))
    signal.pause()
