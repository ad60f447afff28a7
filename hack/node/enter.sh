#!/bin/bash
# Usage: enter.sh COMMAND...
# Runs COMMAND, as root, where a kubelet can do no harm: in network, mount and process namespaces
# of its own. No packet leaves them, and everything in them ends with COMMAND.
set -euo pipefail
if [[ $$ != 1 || ${EVICTD_NODE_SANDBOX:-} != entering ]]; then
  EVICTD_NODE_SANDBOX=entering exec unshare --net --mount --pid --fork --mount-proc --kill-child \
    "$0" "$@"
fi

for folder in /run /var/lib /var/log /opt; do
  mount -t tmpfs tmpfs "$folder"
done

# A kubelet rewrites these settings for the whole machine, unless it reads the values it wants.
for setting in vm/overcommit_memory=1 vm/panic_on_oom=0 kernel/panic=10 kernel/panic_on_oops=1 \
  kernel/keys/root_maxkeys=1000000 kernel/keys/root_maxbytes=25000000; do
  file=$(mktemp -p /run)
  echo "${setting#*=}" >"$file"
  mount --bind "$file" "/proc/sys/${setting%=*}"
done
mount --make-rshared /
ip link set lo up

# No exec: this shell stays as process 1, to reap the containers' orphans.
EVICTD_NODE_SANDBOX=inside "$@"
