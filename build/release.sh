#!/usr/bin/env bash
# release.sh VERSION REPOSITORY OS/ARCH... writes the files of a release to dist/release.
# Each platform gets the plugin, and each Linux platform an image too.
set -euo pipefail
cd "$(dirname "$0")/.."
version=$1 repository=$2 platforms=("${@:3}")
out=dist/release

refuse() { echo "$*" >&2; exit 2; }

# It must do as a chart's version, an image's tag and a label's value.
number='(0|[1-9][0-9]*)'
[[ $version =~ ^v$number\.$number\.$number(-[0-9A-Za-z]+([.-][0-9A-Za-z]+)*)?$ && ${#version} -le 63 ]] ||
  refuse "VERSION must look like v1.2.3 or v1.2.3-rc.1, not \"$version\"."
[[ $repository =~ ^[a-zA-Z0-9.-]+(:[0-9]+)?(/[a-z0-9._-]+)+$ ]] ||
  refuse "REPOSITORY must look like registry.example.com/lockstep, in lower case and with no tag, not \"$repository\"."
[ ${#platforms[@]} != 0 ] || refuse "PLATFORMS is empty."
for platform in "${platforms[@]}"; do
  grep -qxF "$platform" <<<"$(go tool dist list)" || refuse "Go knows no platform \"$platform\"."
done

helm=$(integration/lab/tools.sh dir)/helm
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
mkdir "$work/out"

stamp="-X $(go list -m)/internal/version.Version=$version"

plugin() {
  local folder=$work/plugin-$1-$2
  CGO_ENABLED=0 GOOS=$1 GOARCH=$2 go build -ldflags="-s -w $stamp" -o "$folder/" ./cmd/kubectl-lockstep
  cp LICENSE "$folder"
  (cd "$folder" && tar -c --owner=0 --group=0 --numeric-owner --mtime=@0 -- *) | gzip -n >"$work/out/kubectl-lockstep_${version}_$1_$2.tar.gz"
}

image() {
  local folder=$work/image-$1
  build/programs.sh "$1" "$folder" "$stamp"
  go run ./build/image -tag "$repository:$version" -version "$version" -arch "$1" \
    -o "$work/out/lockstep-image_${version}_linux_$1.tar" "$folder"/{operator,agent,launcher,supervisor}
}

chart() {
  cp -r charts/lockstep "$work/chart"
  sed -i "s|^  repository: lockstep.local/lockstep\$|  repository: $repository|" "$work/chart/values.yaml"
  "$helm" package "$work/chart" --version "${version#v}" --app-version "$version" --destination "$work/out" >/dev/null
  "$helm" package charts/tenant --version "${version#v}" --destination "$work/out" >/dev/null
}

for platform in "${platforms[@]}"; do
  echo "Building for $platform"
  plugin "${platform%/*}" "${platform#*/}"
  [ "${platform%/*}" != linux ] || image "${platform#*/}"
done
chart
build/manifests.sh "$helm" "$work/out/lockstep-${version#v}.tgz" "$version" "$work/out"
(cd "$work/out" && sha256sum -- *) >"$work/checksums.txt"
mv "$work/checksums.txt" "$work/out"

# Last, so that a build that fails leaves the earlier release whole.
rm -rf $out
mkdir -p dist
mv "$work/out" $out
ls $out
