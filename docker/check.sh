#!/usr/bin/env bash
# Build the real Dockerfile and run the compose services' commands in it, with no Docker engine.
#
# Run as root on Debian, with buildah, debootstrap, curl and docker-compose on PATH.
# ROOTFS may name a root file system that debootstrap has already made.
set -euo pipefail
cd "$(dirname "$0")/.."

work=$(mktemp -d)
port=${PORT:-18000}
export BUILDAH_ISOLATION=chroot STORAGE_DRIVER=vfs
buildah() { command buildah --root "$work/storage" --runroot "$work/run" "$@"; }
trap 'if [ -s "$work/tmp/pid" ]; then kill "$(cat "$work/tmp/pid")"; fi; wait; rm -rf "$work"' EXIT

echo "== The compose file"
docker-compose --profile cluster --profile postgres --profile bucket config --quiet

echo "== The image"
rootfs=${ROOTFS:-$work/rootfs}
[ -d "$rootfs" ] ||
  debootstrap --variant=minbase --include=python3,python3-venv,ca-certificates bookworm "$rootfs"
base=$(buildah from scratch)
buildah add --quiet "$base" "$rootfs" /
buildah config --env PATH=/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin "$base"
buildah commit --quiet --rm "$base" votary-base
buildah build --format docker --build-arg BASE=localhost/votary-base \
  --volume /etc/ssl/certs:/etc/ssl/certs:ro --tag votary .
container=$(buildah from localhost/votary)

# As under compose, only /tmp and /models can be written: the image's user owns nothing else.
install --directory --owner 10001 "$work/models" "$work/tmp"
install --directory "$work/data"
install --mode 644 app/votary/training/demos/penguins.csv "$work/data/birds.csv"
in_image() {
  local models=$1
  shift
  buildah run --volume "$work/models:/models:$models" --volume "$work/tmp:/tmp" \
    --volume "$work/data:/data:ro" --env VOTARY_HOST=127.0.0.1 --env VOTARY_PORT="$port" \
    --env VOTARY_MODEL=moons "$container" -- entrypoint.sh "$@"
}
[ "$(in_image ro id -u)" = 10001 ]

echo "== The trainer, on the demos and on a file of the user's"
in_image rw votary demo --no-serve
in_image rw votary train /data/birds.csv --target species --members classic >/dev/null

echo "== The API"
rm -rf "$work/tmp/kernels"
in_image ro sh -c 'echo $$ >/tmp/pid; exec votary serve' &
request() { curl --silent --show-error --fail-with-body "127.0.0.1:$port$1" "${@:2}" && echo; }
request /health/ready --retry 120 --retry-delay 1 --retry-all-errors 2>/dev/null
in_image ro python /opt/votary/bin/healthcheck.py
request '/predict?combiner=dempster_shafer' --data '{"instances": [[0.5, 0.1]]}'
request /explain --data '{"instances": [[0.5, 0.1]]}'
request '/predict?model=birds' --data '{"instances": [["Dream", 39, 18, 181, 3750, null, 2008]]}'
request '/impurity/tree?target=species' --header 'Content-Type: text/csv' \
  --data-binary @"$work/data/birds.csv" --output /dev/null
for page in / /docs /static/swagger/swagger-ui-bundle.js /models/moons/report; do
  request "$page" --output /dev/null
done

echo "== No kernel was compiled at run time, and the cluster's command is there"
in_image ro diff --recursive /opt/votary/kernels /tmp/kernels
in_image ro dask scheduler --help >/dev/null
echo "All passed."
