#!/bin/sh
# tally COMMAND FILE: counts things in a text file. Each command is a script in commands/.
set -eu
exec sh "$(dirname "$0")/commands/$1.sh" "$2"
