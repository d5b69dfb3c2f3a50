#!/bin/sh
# Playwright runs this in place of its Node.js, which would get our keys and write on our terminal.
# $1 is .../driver/package/cli.js, and Node.js lies in that driver folder unless the user has named one.
node=${DEXTER_DRIVER_NODE:-${1%/package/cli.js}/node}
exec /usr/bin/env -i PATH="$PATH" HOME="$HOME" TMPDIR="${TMPDIR:-/tmp}" "$node" "$@" 2>/dev/null
