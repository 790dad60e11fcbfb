#!/bin/sh
# Puts the pinned Bun at FOLDER/bun, using whichever of npm and Bun is installed.
set -eu
version=$1
folder=$2

case "$(uname -s)-$(uname -m)" in
  Linux-x86_64) package=@oven/bun-linux-x64 ;;
  Darwin-arm64) package=@oven/bun-darwin-aarch64 ;;
  *)
    echo "plank builds on Linux x64 and macOS arm64; this is $(uname -s) $(uname -m)."
    exit 1
    ;;
esac

mkdir -p "$folder"
scratch=$(mktemp -d "$folder/fetch.XXXXXX")
trap 'rm -rf "$scratch"' EXIT
cd "$scratch"
echo '{"private":true}' >package.json

echo "Fetching Bun $version"
if command -v npm >/dev/null; then
  npm install --silent --ignore-scripts "$package@$version"
elif command -v bun >/dev/null; then
  bun add --silent --ignore-scripts "$package@$version"
else
  echo "The build needs npm or Bun to fetch its toolchain. Install either one and run make again."
  exit 1
fi
cp "node_modules/$package/bin/bun" bun
chmod +x bun
mv bun "$folder/bun"
