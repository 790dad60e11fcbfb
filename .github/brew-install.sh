#!/bin/sh
# Installs plank with the README's commands, from the tap named TAP at ADDRESS, and checks the result.
set -eux
tap=$1
address=$2

brew update --quiet
brew trust "$address"
brew tap "$tap" "$address"
brew install "$tap/plank-ts"

# A runner has developer tools, so an install that needed them would have passed too.
grep '"poured_from_bottle": true' "$(brew --prefix)/opt/plank-ts/INSTALL_RECEIPT.json"
codesign --verify "$(brew --prefix)/opt/plank-ts/bin/plank"
brew test "$tap/plank-ts"
plank doctor --backend cpu
