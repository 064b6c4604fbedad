#!/usr/bin/env bash
# Runs the cluster's fault test with the server and each worker in a network namespace of its own.
# Needs root and iproute2. Nothing outside the namespaces is changed.
set -euo pipefail
cd "$(dirname "$0")/../.."
cargo test --locked --test crash --no-run

prefix=freshet$$-
trap 'for name in server a b; do ip netns delete "$prefix$name"; done' EXIT
for name in server a b; do
    ip netns add "$prefix$name"
    ip -n "$prefix$name" link set lo up
done
ip -n "${prefix}server" link add switch type bridge
ip -n "${prefix}server" address add 192.0.2.1/24 dev switch
ip -n "${prefix}server" link set switch up
host=2
for name in a b; do
    ip -n "${prefix}server" link add "to-$name" type veth peer name eth0 netns "$prefix$name"
    ip -n "${prefix}server" link set "to-$name" master switch up
    ip -n "$prefix$name" address add "192.0.2.$((host++))/24" dev eth0
    ip -n "$prefix$name" link set eth0 up
done

FRESHET_NAMESPACES=$prefix ip netns exec "${prefix}server" \
    cargo test --locked --offline --test crash cluster::
