"""One real node: a kubelet and a containerd, in a mount namespace of their own."""
import json
import signal
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path
from typing import Iterator, Sequence

from cluster import ControlPlane, Json, stop, tools, wait_for
from cluster.processes import Process

from . import network
from .network import ADDRESS, API_SERVICE

SLEEPER = "localhost/sleeper:test"
SOCKET = "/run/containerd/containerd.sock"
OWN_FOLDERS = """set -e
    for folder in /run /var/lib /var/log /opt; do mount -t tmpfs tmpfs "$folder"; done
    mount --make-rshared /
    touch "$0"
    exec sleep infinity"""


class Machine:
    """`number` sets its ports and its pods' addresses. `settings` go to its kubelet."""

    def __init__(self, cluster: ControlPlane, name: str, number: int, images: Sequence[Path],
                 settings: Json) -> None:
        self.cluster, self.name = cluster, name
        self._pod_range = network.pod_range(number)
        self._dir = cluster.dir / name
        self._dir.mkdir()
        self._kubelet_log = cluster.dir / "kubelet.log"
        port = network.API_PORT + 1 + number
        self._relay = cluster.sandbox.spawn([sys.executable, "-B", "-m", "node.relay", port],
                                            cwd=Path(__file__).parents[1])
        self._kubeconfig = cluster.write_kubeconfig(
            "kubelet", {"server": f"https://{ADDRESS}:{port}"})
        mounted = self._dir / "mounted"
        self._holder = cluster.sandbox.spawn(
            ["unshare", "--mount", "sh", "-c", OWN_FOLDERS, mounted])
        wait_for(mounted.exists, f"the folders of {name}")
        self._start_containerd(images)
        self._configure_kubelet(number, settings)
        self._kubelet = self._start_kubelet()

    def _inside(self, *command: object) -> list[str]:
        return ["nsenter", "--mount", f"--target={self._holder.pid}", *map(str, command)]

    def _start_containerd(self, images: Sequence[Path]) -> None:
        networks = self._dir / "cni"
        networks.mkdir()
        first, last = self._pod_range
        (networks / "pods.conflist").write_text(json.dumps({
            "cniVersion": "1.0.0", "name": "pods", "plugins": [{
                "type": "bridge", "bridge": network.BRIDGE,
                "ipam": {"type": "host-local", "subnet": str(network.PODS), "gateway": ADDRESS,
                         "rangeStart": first, "rangeEnd": last,
                         "routes": [{"dst": f"{API_SERVICE}/32", "gw": ADDRESS}]}}]}))
        config = self._dir / "containerd.toml"
        config.write_text(f"""version = 2
            [plugins."io.containerd.grpc.v1.cri"]
            sandbox_image = "{SLEEPER}"
            restrict_oom_score_adj = true
            disable_apparmor = true
            cni = {{bin_dir = "/usr/lib/cni", conf_dir = "{networks}"}}
            """)
        self.cluster.sandbox.spawn(self._inside("containerd", f"--config={config}"),
                                   self.cluster.dir / "containerd.log")
        wait_for(Path(f"/proc/{self._holder.pid}/root{SOCKET}").exists, "containerd")
        for image in images:
            with image.open("rb") as archive:
                subprocess.run(self._inside("ctr", "-n", "k8s.io", "images", "import", "-"),
                               stdin=archive, stdout=subprocess.DEVNULL, check=True)

    def _configure_kubelet(self, number: int, settings: Json) -> None:
        (self._dir / "kubelet.json").write_text(json.dumps({
            "apiVersion": "kubelet.config.k8s.io/v1beta1", "kind": "KubeletConfiguration",
            "port": 10250 + 100 * number, "healthzPort": 10248 + 100 * number,
            "containerRuntimeEndpoint": f"unix://{SOCKET}", "cgroupDriver": "cgroupfs",
            "cgroupsPerQOS": False, "enforceNodeAllocatable": [], "failSwapOn": False,
            "makeIPTablesUtilChains": False, "resolvConf": "", "clusterDNS": [ADDRESS],
            "evictionHard": {}, "imageGCHighThresholdPercent": 100,
            # Without pod cgroups, 1.34's resize code now and then crashes the kubelet.
            "featureGates": {"InPlacePodVerticalScaling": False},
            "volumePluginDir": "/var/lib/kubelet/volume-plugins",
            "authentication": {"anonymous": {"enabled": True}, "webhook": {"enabled": False}},
            "authorization": {"mode": "AlwaysAllow"}, **settings}))

    def _start_kubelet(self) -> Process:
        return self.cluster.sandbox.spawn(self._inside(
            tools("kubelet") / "kubelet", f"--config={self._dir}/kubelet.json",
            f"--hostname-override={self.name}", f"--node-ip={ADDRESS}",
            f"--kubeconfig={self._kubeconfig}"), self._kubelet_log)

    def is_ready(self) -> bool:
        if self._kubelet.poll() is not None:
            raise RuntimeError(f"the kubelet of {self.name} ended:\n"
                               + self._kubelet_log.read_text()[-2000:])
        nodes = self.cluster.api.items("Node", fieldSelector=f"metadata.name={self.name}")
        return any((condition["type"], condition["status"]) == ("Ready", "True")
                   for node in nodes for condition in node["status"].get("conditions", []))

    @contextmanager
    def dead(self) -> Iterator[None]:
        """Meanwhile neither its kubelet nor its pods are heard from."""
        with network.cut_off(*self._pod_range):
            stop(self._kubelet)
            try:
                yield
            finally:
                self._kubelet = self._start_kubelet()

    @contextmanager
    def silent(self) -> Iterator[None]:
        """Meanwhile its kubelet's connections to the API server hang, and its pods go on serving.

        The kubelet itself runs on. If it were stopped for over 30 s, it would wake up to report
        that its container runtime is down, and Kubernetes would set its pods unready.
        """
        self._relay.send_signal(signal.SIGSTOP)
        try:
            yield
        finally:
            self._relay.send_signal(signal.SIGCONT)
