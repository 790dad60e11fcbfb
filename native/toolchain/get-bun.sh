#!/bin/sh
# Puts the pinned Bun at FOLDER/bun: through npm or Bun if either is installed, or else from Bun's GitHub release.
# Bun's npm packages hold the executables of that release unchanged, so one hash checks every route.
set -eu
version=$1
folder=$2
releases=${BUN_RELEASES:-https://github.com/oven-sh/bun/releases/download}

fail() {
  echo "$1"
  exit 1
}

has() {
  command -v "$1" >/dev/null
}

from_package() {
  echo '{"private":true}' >package.json
  "$@" --silent --ignore-scripts "@oven/$name@$version" || fail "$1 could not fetch @oven/$name $version."
  cp "node_modules/@oven/$name/bin/bun" bun
}

from_release() {
  address=${releases%/}/bun-v$version/$name.zip
  curl --fail --location --silent --show-error --retry 2 --output bun.zip --url "$address" ||
    fail "Cannot download $address"
  unzip -p bun.zip "$name/bun" >bun || fail "$address is not a zip file that holds $name/bun."
}

sha256() {
  if has sha256sum; then sha256sum; else shasum -a 256; fi
}

case "$(uname -s)-$(uname -m)" in
  Linux-x86_64) name=bun-linux-x64 ;;
  Darwin-arm64) name=bun-darwin-aarch64 ;;
  *) fail "plank builds on Linux x64 and macOS arm64; this is $(uname -s) $(uname -m)." ;;
esac

pins=$(dirname "$0")/bun.sha256
pin=$(grep -F "  bun-v$version/$name/bun" "$pins") || fail "$pins has no hash for $name $version."

mkdir -p "$folder"
folder=$(cd "$folder" && pwd)
scratch=$(mktemp -d "$folder/fetch.XXXXXX")
trap 'rm -rf "$scratch"' EXIT
trap 'exit 1' HUP INT TERM
cd "$scratch"

echo "Fetching Bun $version"
if has npm; then
  from_package npm install
elif has bun; then
  from_package bun add
elif has curl && has unzip; then
  from_release
else
  fail "To fetch its toolchain the build needs curl and unzip, or npm, or Bun. Install them and run make again."
fi

found=$(sha256 <bun)
[ "${found%% *}" = "${pin%% *}" ] ||
  fail "The Bun that was fetched has the SHA-256 ${found%% *}, not the pinned ${pin%% *}. It was not installed."
chmod +x bun
mv bun "$folder/bun"
