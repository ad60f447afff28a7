"""What the image holds."""
import json
import re
import tarfile

import pytest

from release import IMAGES


@pytest.fixture(scope="module")
def image():
    """Its configuration, and its files by path."""
    with tarfile.open(IMAGES / "evictd.tar") as archive:
        manifest, = json.load(archive.extractfile("manifest.json"))
        files = {}
        for name in manifest["Layers"]:
            with tarfile.open(fileobj=archive.extractfile(name)) as layer:
                files.update({item.name: layer.extractfile(item).read()
                              for item in layer if not item.isdir()})
        return json.load(archive.extractfile(manifest["Config"]))["config"], files


def test_it_is_at_most_30_mb_unpacked():
    assert (IMAGES / "evictd.tar").stat().st_size <= 30_000_000


def test_the_user_is_numeric_and_not_root(image):
    assert re.fullmatch(r"[1-9]\d*:[1-9]\d*", image[0]["User"])


def test_it_holds_only_evictd_and_what_that_loads(image):
    code = {path: data for path, data in image[1].items() if data.startswith((b"\x7fELF", b"#!"))}
    unused = [path for path in code if not any(
        path.rpartition("/")[2].encode() + b"\0" in data and ".so" in path
        for other, data in code.items() if other != path)]
    assert unused == ["usr/bin/evictd"]


def test_scanners_find_the_packages(image):
    files = image[1]
    assert b"ID=debian" in files["etc/os-release"]
    for package in ("libc6", "libcurl4", "libssl3", "libmicrohttpd12", "libjansson4"):
        record = files[f"var/lib/dpkg/status.d/{package}"].decode()
        assert record.startswith(f"Package: {package}\n") and "\nVersion: " in record
        assert files[f"usr/share/doc/{package}/copyright"]
