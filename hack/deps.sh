#!/bin/bash
# Installs the Debian packages that the named groups need and that are missing.
set -euo pipefail

packages_of() {
  case $1 in
    build) echo gcc libc6-dev pkg-config libcurl4-openssl-dev libev-dev libjansson-dev \
      libyaml-dev libmicrohttpd-dev libgnutls28-dev uthash-dev libssl-dev ;;
    cluster) echo python3 python3-yaml openssl curl ca-certificates ;;
    test) echo libcriterion-dev python3-pytest python3-pytest-xdist python3-h2 libfaketime ;;
    fuzz) echo clang libclang-rt-dev ;;
    lint) echo clang-format clang-tidy shellcheck flake8 mypy python3-typeshed ;;
    node) echo buildah containerd runc containernetworking-plugins iproute2 iptables ;;
    helm) echo prometheus mmdebstrap "$(packages_of node)" ;;
    deb) echo dpkg-dev ;;
    debian-root) echo mmdebstrap ;;
    *)
      echo "usage: $0 {build|cluster|test|fuzz|lint|node|helm|deb|debian-root}..." >&2
      return 2
      ;;
  esac
}

missing=()
for group in "${@:-}"; do
  packages=$(packages_of "$group")
  for package in $packages; do
    dpkg-query -W -f '${db:Status-Status}\n' "$package" 2>/dev/null | grep -qx installed ||
      missing+=("$package")
  done
done
((${#missing[@]})) || exit 0

if ! command -v apt-get >/dev/null; then
  echo "This is not Debian, so nothing is installed. Needed, by Debian's names: ${missing[*]}" >&2
  exit 0
fi

echo "Installing Debian packages: ${missing[*]}" >&2
root=(env DEBIAN_FRONTEND=noninteractive)
((EUID == 0)) || root=(sudo "${root[@]}")

# Debian starts a daemon as soon as it is installed, unless policy-rc.d exits with 101.
policy=/usr/sbin/policy-rc.d
if [[ ! -e $policy ]]; then
  trap '"${root[@]}" rm -f "$policy"' EXIT
  printf '#!/bin/sh\nexit 101\n' | "${root[@]}" install -m 755 /dev/stdin "$policy"
fi
"${root[@]}" apt-get -qq update >&2
"${root[@]}" apt-get -qq -o DPkg::Lock::Timeout=300 install --no-install-recommends \
  "${missing[@]}" >/dev/null

# Nor should the daemons that only the tests wanted start at the next boot.
for package in "${missing[@]}"; do
  if [[ $package =~ ^(prometheus|containerd)$ && -d /run/systemd/system ]]; then
    "${root[@]}" systemctl --quiet disable "$package"
  fi
done
