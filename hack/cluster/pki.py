"""A throwaway certificate authority."""
import subprocess
from pathlib import Path


class Authority:
    def __init__(self, folder: Path, name: str = "ca") -> None:
        self._folder = folder
        self.cert, self.key = self._create(name, f"/CN={name}",
                                           "-addext", "keyUsage=critical,keyCertSign")

    def issue(self, name: str, subject: str, *alt_names: str) -> tuple[Path, Path]:
        """Returns a certificate and its key. `alt_names` look like IP:127.0.0.1 or DNS:name."""
        names = ["-addext", "subjectAltName=" + ",".join(alt_names)] if alt_names else []
        return self._create(name, subject, "-CA", str(self.cert), "-CAkey", str(self.key),
                            "-addext", "basicConstraints=CA:FALSE", *names)

    def _create(self, name: str, subject: str, *options: str) -> tuple[Path, Path]:
        cert, key = self._folder / f"{name}.crt", self._folder / f"{name}.key"
        subprocess.run(["openssl", "req", "-x509", "-newkey", "ec", "-pkeyopt",
                        "ec_paramgen_curve:P-256", "-nodes", "-days", "30", "-subj", subject,
                        "-out", str(cert), "-keyout", str(key), *options],
                       check=True, capture_output=True)
        return cert, key
