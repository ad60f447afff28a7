#!/bin/bash
# Usage: rootfs.sh PROGRAM ROOT
# Fills ROOT with PROGRAM, the libraries it loads, and their licences and package records.
set -euo pipefail
program=$1 root=$2

install -D -m 755 "$program" "$root/usr/bin/evictd"
# Scanners take the distribution from these two, and the packages from status.d.
install -D -m 644 -t "$root/etc" /etc/os-release /etc/debian_version
mkdir -p "$root/var/lib/dpkg/status.d"

libraries=$(ldd "$program" | grep -o '/[^ ]*')
for library in $libraries; do
  install -D -m 755 "$library" "$root$library"
  # dpkg knows a library under /lib or under /usr/lib; the pattern fits both.
  package=$(dpkg-query --search "*${library#/usr}" | cut -d: -f1)
  dpkg-query --status "$package" >"$root/var/lib/dpkg/status.d/$package"
  install -D -m 644 -t "$root/usr/share/doc/$package" "/usr/share/doc/$package/copyright"
done
