#!/usr/bin/env bash
# The lab: a real Kubernetes that needs no Docker and no image registry.
# It lives in its own network, mount, PID and cgroup namespaces, has no route out,
# and ends with its first process. Your kubeconfig is neither read nor written.
#
#   cluster.sh up | down
#   cluster.sh install         load dist/lockstep-image.tar and install the chart
#   cluster.sh exec CMD...     run CMD on the node, with kubectl, helm and mc on PATH
#   cluster.sh run CMD...      up, install, exec CMD, down
#   cluster.sh volumes N [CLASS]   add N empty PersistentVolumes
#
# It starts with one node, node-0. Further ones take only pods that tolerate lab.local/further:
#   cluster.sh poweron N | poweroff N   start node-N (1 to 200); end all its processes at once
#   cluster.sh unplug N | plug N        pull its network cable; put it back
#   cluster.sh disks N COUNT            give it volumes on disk, of the class "local"
#
# LAB names the cluster (default: test). LAB_IP=6 gives pods IPv6 addresses, dual both kinds.
# LAB_KEEP=1 makes "run" leave the cluster up. Its logs are in /var/lib/lockstep-lab/$LAB/log.
# LAB_KUBERNETES names another release, such as 1.30.3, and LAB_MINIO another binary for the lab's image of MinIO.
# LAB_TOOLS is where the programs are kept (default: ~/.cache/lockstep/tools).
# Further nodes need LAB_IP=4, and keep their unsynced writes through a power cut.
set -euo pipefail
here=$(dirname "$(realpath "$0")")
# shellcheck source=integration/lab/settings.sh
. "$here/settings.sh"

on_node() (
  # Shares the node's weight, or else a busy host would starve the tests' clients.
  for group in $(cat "$LAB_DIR/cgroups" 2>/dev/null); do
    [ ! -e "$group/cpu.shares" ] || echo $BASHPID >"$group/cgroup.procs"
    [ ! -d "$group/node" ] || echo $BASHPID >"$group/node/cgroup.procs"
  done
  exec nsenter -t "$(cat "$LAB_DIR/pid")" -n -m -p -u -i --wd="$PWD" "$@"
)

is_up() { grep -qsa "lab/node.sh" "/proc/$(cat "$LAB_DIR/pid" 2>/dev/null || echo none)/cmdline"; }

# image NAME ROOT ARG... loads the folder ROOT as an image with that entrypoint.
image() {
  local name=$1 root=$2 work=$LAB_DIR/image; shift 2
  mkdir -p "$work"
  tar -C "$root" -cf "$work/layer.tar" .
  jq -n --arg id "sha256:$(openssl sha256 -r "$work/layer.tar" | cut -d' ' -f1)" --arg arch "$(dpkg --print-architecture)" \
    '{architecture: $arch, os: "linux", config: {Entrypoint: $ARGS.positional, Env: ["PATH=/usr/bin:/bin"]},
      rootfs: {type: "layers", diff_ids: [$id]}}' --args -- "$@" >"$work/config.json"
  jq -n --arg name "$name" '[{Config: "config.json", RepoTags: [$name], Layers: ["layer.tar"]}]' >"$work/manifest.json"
  tar -C "$work" -c config.json manifest.json layer.tar | on_node ctr -n k8s.io images import - >/dev/null
  rm -r "$work"
}

base_images() {
  local root=$LAB_DIR/rootfs applet
  mkdir -p "$root"/{bin,usr/bin,tmp} && chmod 1777 "$root/tmp"
  cp "$LAB_BIN/busybox" "$root/bin/"
  for applet in $(busybox --list | grep -vx busybox); do echo "$root/bin/$applet"; done | xargs -n1 ln -s busybox
  image lab.local/pause:1 "$root" /bin/sh -c 'trap exit TERM; sleep inf & wait'
  cp "${LAB_MINIO:-$LAB_BIN/minio}" "$root/usr/bin/minio"
  image lab.local/minio:RELEASE.2025-01-20T14-49-07Z "$root" /usr/bin/minio
  rm -r "$root"
}

volumes() {
  on_node bash -ec 'for _ in $(seq "$1"); do
    path=$(mktemp -d "$LAB_DIR/ram/volumes/XXXXXXXX"); chmod 777 "$path"
    echo "---
{apiVersion: v1, kind: PersistentVolume, metadata: {generateName: local-}, spec: {storageClassName: \"$2\",
 capacity: {storage: 10Ti}, accessModes: [ReadWriteOnce], hostPath: {path: $path}}}"
  done | kubectl create -f - >/dev/null' volumes "$1" "${2-}"
}

up() {
  "$here/tools.sh" cluster
  down
  mkdir -p "$LAB_DIR"/{log,ram} && chmod 700 "$LAB_DIR"
  setsid unshare --net --mount --pid --fork --kill-child --mount-proc --uts --ipc \
    "$here/node.sh" </dev/null >"$LAB_DIR/log/node.log" 2>&1 &
  retry pgrep -P $!
  pgrep -P $! >"$LAB_DIR/pid"
  retry on_node ctr version
  base_images
  retry on_node kubectl wait --for=condition=Ready node/node-0 --timeout=5s
  retry on_node kubectl get serviceaccount default
}

down() {
  local pid group
  if is_up; then
    pid=$(cat "$LAB_DIR/pid")
    # A frozen process cannot die under cgroup v1.
    on_node find /sys/fs/cgroup/freezer -name freezer.state -exec sh -c 'for f; do echo THAWED >"$f"; done' thaw {} + 2>/dev/null || true
    kill -9 "$pid"
    retry test ! -e "/proc/$pid"
  fi
  for group in $(cat "$LAB_DIR/cgroups" 2>/dev/null); do
    [ ! -d "$group" ] || retry find "$group" -depth -type d -exec rmdir {} +
  done
  rm -rf "$LAB_DIR"
}

install() {
  on_node ctr -n k8s.io images import "$here/../../dist/lockstep-image.tar" >/dev/null
  on_node helm upgrade --install lockstep "$here/../../charts/lockstep" --namespace lockstep-system --create-namespace \
    --set image.repository=lockstep.local/lockstep --set image.tag=dev --set replicaCount=1 --wait --timeout 2m >/dev/null
}

run() {
  [ -n "${LAB_KEEP-}" ] || trap down EXIT
  up
  install
  on_node "$@"
}

case ${1-} in
  need-root) need_root ;;
  up | down | run) need_root; "$@" ;;
  install | volumes | exec | poweron | poweroff | unplug | plug | disks)
    need_root
    is_up || { echo "The lab \"$LAB\" is not running. Start it with: LAB=$LAB $0 up" >&2; exit 1; }
    case $1 in
      exec) on_node "${@:2}" ;;
      install | volumes) "$@" ;;
      *) on_node "$here/nodes.sh" "$@" ;;
    esac
    ;;
  *) sed -n '2,21s/^# \?//p' "$0"; exit 2 ;;
esac
