"""hack/tools.sh, with a local folder laid out as the projects' release downloads are."""
import hashlib
import io
import platform
import re
import subprocess
import sys
import tarfile
from pathlib import Path

import pytest

from cluster import wait_for
from support import ROOT, run

SCRIPT = ROOT / "hack/tools.sh"
ARCH = {"x86_64": "amd64", "aarch64": "arm64"}[platform.machine()]
KUBERNETES = ["kube-apiserver", "kube-controller-manager", "kube-scheduler", "kubectl"]
KUBE_FOLDER = f"v1.29.4/bin/linux/{ARCH}"


def program(name):
    return f"#!/bin/sh\necho {name}\n".encode()


def archive(member):
    packed = io.BytesIO()
    with tarfile.open(fileobj=packed, mode="w:gz") as tar:
        entry, content = tarfile.TarInfo(member), program(Path(member).name)
        entry.size = len(content)
        tar.addfile(entry, io.BytesIO(content))
    return packed.getvalue()


@pytest.fixture
def mirror(tmp_path):
    def publish(name, content, checksums, listed=True):
        file = tmp_path / "mirror" / name
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_bytes(content)
        digest = hashlib.sha256(content).hexdigest()
        file.with_name(checksums).write_text(
            f"{'0' * 64}  other.zip\n{digest}  {file.name}\n" if listed else digest)

    pinned = dict(re.findall(r"^(etcd|actionlint)=(\S+)$", SCRIPT.read_text(), re.M))
    for name in (*KUBERNETES, "kubelet", "kube-proxy"):
        publish(f"{KUBE_FOLDER}/{name}", program(name), f"{name}.sha256", listed=False)
    etcd = f"etcd-v{pinned['etcd']}-linux-{ARCH}"
    publish(f"v{pinned['etcd']}/{etcd}.tar.gz", archive(f"{etcd}/etcd"), "SHA256SUMS")
    helm = f"helm-v4.2.0-linux-{ARCH}.tar.gz"
    publish(helm, archive(f"linux-{ARCH}/helm"), f"{helm}.sha256sum")
    lint = f"actionlint_{pinned['actionlint']}"
    publish(f"v{pinned['actionlint']}/{lint}_linux_{ARCH}.tar.gz", archive("actionlint"),
            f"{lint}_checksums.txt")
    return tmp_path / "mirror"


def tools(mirror, *words, code=0, **env):
    return run(*words, binary=SCRIPT, code=code, env={
        "XDG_CACHE_HOME": mirror.parent / "cache", "TOOLS_SOURCE": "download",
        "KUBE_VERSION": "1.29.4", "HELM_VERSION": "4.2.0", **env,
        **{f"{name}_BASE_URL": mirror.as_uri() for name in ("KUBE", "ETCD", "HELM", "ACTIONLINT")}})


@pytest.mark.parametrize("name", ["cluster", "kubelet", "helm", "actionlint"])
def test_downloads_once(mirror, name):
    folder = tools(mirror, name).stdout.strip()
    for each in [*KUBERNETES, "etcd"] if name == "cluster" else [name]:
        assert run(binary=f"{folder}/{each}").stdout == f"{each}\n"
    again = tools(mirror.with_name("absent"), name)
    assert (again.stdout.strip(), again.stderr) == (folder, "")


@pytest.mark.parametrize("pattern", ["kube-scheduler", "etcd-*.tar.gz"])
def test_wrong_checksum_is_refused_and_not_cached(mirror, pattern):
    [file] = mirror.rglob(pattern)
    good = file.read_bytes()
    file.write_bytes(good + b"\n")
    for _ in range(2):
        result = tools(mirror, code=1)
        assert "does not match its checksum" in result.stderr and result.stdout == ""
    file.write_bytes(good)
    tools(mirror)


def test_missing_download(mirror):
    assert "KUBE_BIN" in tools(mirror, code=1, KUBE_VERSION="1.0.0").stderr


def test_named_folder(mirror):
    folder = Path(tools(mirror).stdout.strip()).rename(mirror.with_name("mine"))
    assert tools(mirror, KUBE_BIN=folder).stdout == f"{folder}\n"
    (folder / "etcd").unlink()
    assert "lacks etcd" in tools(mirror, code=1, KUBE_BIN=folder).stderr


def test_sandbox_is_cleaned_up_when_its_owner_is_killed():
    script = ("from cluster import Sandbox; box = Sandbox();"
              "print(box.dir, box.spawn(['sleep', 60]).pid, flush=True); input()")
    with subprocess.Popen([sys.executable, "-c", script], cwd=ROOT / "hack", text=True,
                          stdin=subprocess.PIPE, stdout=subprocess.PIPE) as owner:
        folder, child = owner.stdout.readline().split()
        command_line = Path(f"/proc/{child}/cmdline")
        assert Path(folder).is_dir() and command_line.exists()
        owner.kill()
    wait_for(lambda: not Path(folder).exists(), "the folder to go")
    assert not command_line.exists() or command_line.read_text() == ""
