#!/usr/bin/env bash
# from-git.sh REF FOLDER MAKE-ARG... runs make in a fresh clone of this repository
# at REF, outside the checkout, and moves the clone's dist/ to FOLDER.
set -euo pipefail
cd "$(dirname "$0")/.."
commit=$(git rev-parse --verify --quiet "$1^{commit}") ||
  { echo "This clone has no commit \"$1\". If it is shallow, run: git fetch --unshallow --tags" >&2; exit 2; }
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
git init --quiet "$work"
git -C "$work" fetch --quiet --depth 1 "file://$PWD" "$commit"
git -C "$work" checkout --quiet --detach FETCH_HEAD
# Variables of the calling make, such as VERSION, must not reach another commit's Makefile.
MAKEFLAGS='' make -C "$work" --no-print-directory "${@:3}"
rm -rf "$2"
mkdir -p "$(dirname "$2")"
mv "$work/dist" "$2"
