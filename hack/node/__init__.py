"""A control plane with real nodes: kubelet, containerd and runc. Run it under enter.sh."""
from contextlib import contextmanager
from pathlib import Path
from typing import Any, Iterator, Sequence

from cluster import ControlPlane, Json, wait_for
from cluster.control_plane import WITHOUT_BUILT_IN

from . import network
from .dns import serve_service_names
from .machine import SLEEPER, Machine

__all__ = ["NAME", "SERVER", "SLEEPER", "Machine", "cluster_with_node", "cluster_with_services"]

NAME = "real"
SERVER = "localhost/server:test"


def _control_plane(**options: Any) -> ControlPlane:
    network.set_up()
    return ControlPlane(["--kubelet-preferred-address-types=InternalIP"],
                        users=["kubelet", "kube-proxy"], address=network.ADDRESS,
                        port=network.API_PORT, alt_names=[f"IP:{network.API_SERVICE}"], **options)


def _start_machines(cluster: ControlPlane, names: Sequence[str], images: Sequence[Path],
                    settings: Json) -> list[Machine]:
    machines = [Machine(cluster, name, number, images, settings)
                for number, name in enumerate(names)]
    for machine in machines:
        wait_for(machine.is_ready, f"{machine.name} to be ready", timeout=120, interval=0.5)
        cluster.api.set_taints(machine.name)
    return machines


@contextmanager
def cluster_with_node(images: Sequence[Path]) -> Iterator[ControlPlane]:
    """`images` are archives, one of them of SLEEPER. Only its caller taints the cluster's nodes."""
    with _control_plane() as cluster:
        cluster.start_controller_manager(
            "--kube-api-qps=200", controllers=f"{WITHOUT_BUILT_IN},-node-lifecycle-controller")
        cluster.start_scheduler()
        serve_service_names(cluster.api, network.ADDRESS)
        _start_machines(cluster, [NAME], images, {"syncFrequency": "2s"})
        yield cluster


@contextmanager
def cluster_with_services(names: Sequence[str], images: Sequence[Path],
                          **options: Any) -> Iterator[tuple[ControlPlane, list[Machine]]]:
    """A cluster like a managed one: kube-proxy and every controller run, with default timings.

    It has a real node for each name. `options` go to ControlPlane.
    """
    with _control_plane(**options) as cluster:
        cluster.start_controller_manager("--use-service-account-credentials", controllers="*")
        cluster.start_scheduler()
        machines = _start_machines(cluster, names, images, {})
        network.start_kube_proxy(cluster, names[0])
        yield cluster, machines
