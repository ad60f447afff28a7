"""The network that all nodes share: one bridge, with the control plane and the pods on it."""
import ipaddress
import os
import subprocess
from contextlib import contextmanager
from typing import Iterator

from cluster import ControlPlane, tools

BRIDGE = "cni0"
PODS = ipaddress.ip_network("10.88.0.0/20")
SERVICES = "10.96.0.0/24"
ADDRESS = "10.88.0.1"
# This address is for a client that picks its own ports, and would use up those of the other.
CLIENT_ADDRESS = "10.88.0.2"
API_SERVICE = "10.96.0.1"
API_PORT = 6443


def _run(*commands: str) -> None:
    for command in commands:
        subprocess.run(command.split(), check=True)


def require_sandbox() -> None:
    if os.environ.get("EVICTD_NODE_SANDBOX") != "inside":
        raise RuntimeError("this would change the machine; run it under hack/node/enter.sh")


def set_up() -> None:
    require_sandbox()
    # A bridge without its own MAC address takes one from a pod's link. When that pod goes, the
    # others keep sending to the old address and can't be reached.
    _run(f"ip link add {BRIDGE} address 02:00:0a:58:00:01 type bridge",
         f"ip address add {ADDRESS}/{PODS.prefixlen} dev {BRIDGE}",
         f"ip address add {CLIENT_ADDRESS}/{PODS.prefixlen} dev {BRIDGE}",
         f"ip link set {BRIDGE} up", f"ip address add {API_SERVICE}/32 dev lo",
         f"iptables -t nat -A PREROUTING -d {API_SERVICE} -p tcp --dport 443"
         f" -j DNAT --to-destination {ADDRESS}:{API_PORT}")


def pod_range(number: int) -> tuple[str, str]:
    """The first and the last address for the pods of a node."""
    return str(PODS[256 * number + 10]), str(PODS[256 * number + 250])


def start_kube_proxy(cluster: ControlPlane, node: str) -> None:
    """One serves all nodes. Programs outside the pods then reach a Service by its cluster IP."""
    require_sandbox()
    _run(f"ip route add {SERVICES} dev {BRIDGE}")
    cluster.sandbox.spawn([
        tools("kubelet") / "kube-proxy", f"--kubeconfig={cluster.write_kubeconfig('kube-proxy')}",
        f"--hostname-override={node}", "--proxy-mode=iptables",
        # Without the first of these, it rewrites a setting of the whole machine.
        "--conntrack-max-per-core=0", "--conntrack-tcp-timeout-established=0",
        "--conntrack-tcp-timeout-close-wait=0", "--iptables-localhost-nodeports=false",
        "--oom-score-adj=0"])


@contextmanager
def cut_off(first: str, last: str) -> Iterator[None]:
    """Meanwhile every packet from these addresses is dropped.

    A packet to them that was dropped on its way out would leave no record of its connection. Its
    retransmission would then be balanced anew, and could reach a live pod.
    """
    rule = f"INPUT -m iprange --src-range {first}-{last} -j DROP"
    _run(f"iptables --wait -I {rule}")
    try:
        yield
    finally:
        _run(f"iptables --wait -D {rule}")
