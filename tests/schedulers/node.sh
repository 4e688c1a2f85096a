#!/bin/bash
# node.sh SCHEDULER FOLDER PATH...: a one-node cluster that lasts until standard input closes.
# Run it as the first process of new network, UTS, mount and PID namespaces. Every user can reach each PATH there.
set -euo pipefail
scheduler=$1 folder=$2
shift 2
[ $$ = 1 ] || { echo "node.sh changes the host's name and mounts, so it needs namespaces of its own" >&2; exit 2; }

wait_for() {
    local deadline=$((SECONDS + 90))
    until "$@" >/dev/null 2>&1; do
        ((SECONDS < deadline)) || { echo "gave up waiting for: $*" >&2; exit 1; }
        sleep 0.1
    done
}

# Python or the checkout may lie in a private home. Cover that with an open folder that holds nothing else.
open_paths() {
    local paths=("$@") n above
    for n in "${!paths[@]}"; do
        mkdir -p "$folder/kept/$n"
        mount --bind "${paths[n]}" "$folder/kept/$n"
    done
    for n in "${!paths[@]}"; do
        above=${paths[n]}
        while above=$(dirname "$above"); [ "$above" != / ]; do
            [ -z "$(find "$above" -maxdepth 0 ! -perm -o=x 2>/dev/null)" ] || mount -t tmpfs -o mode=755 tmpfs "$above"
        done
    done
    for n in "${!paths[@]}"; do
        mkdir -p "${paths[n]}"
        mount --move "$folder/kept/$n" "${paths[n]}"
    done
}

umask 022
open_paths "$@"
mount -t tmpfs -o mode=755 tmpfs /usr/local/bin # a job's PATH has this
ln -s "$(command -v gpuwarden)" /usr/local/bin
cd "$folder"
cp -r /etc/default default
mount --bind default /etc/default
mount -t tmpfs -o mode=755 tmpfs /run
# The hooks get no environment from their scheduler.
printf 'GPUWARDEN_SIMULATE=%q\n' "$GPUWARDEN_SIMULATE" | tee default/gpuwarden-health >default/gpuwarden-hook
printf 'PYTHON=%q\n' "$(command -v python)" >>default/gpuwarden-hook
mkdir -m 1777 jobs
ip link set lo up
ip address add 127.0.0.2/8 dev lo # getaddrinfo wants an address besides 127.0.0.1
hostname node1
printf '127.0.0.1 node1.cluster.test node1 localhost\n127.0.0.2 node1-fast.cluster.test\n' >hosts
mount --bind hosts /etc/hosts

source "$(dirname "$0")/$scheduler.sh" >&2
echo ready
read -r _ || true
