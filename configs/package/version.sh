#!/bin/sh
# Prints the checkout's version, or nothing outside one: v1.2.0 on that tag,
# v1.2.0+5.g1a2b3c4 five commits later, and v0.0.0+5.g1a2b3c4 before any tag.
# dpkg and rpm sort these in the order of the commits.
set -eu
[ -e .git ] || exit 0

tag=$(git describe --tags --abbrev=0 --match 'v[0-9]*' 2>/dev/null) || tag=
commits=$(git rev-list --count "${tag:+$tag..}HEAD")
dirty=$(git --no-optional-locks status --porcelain --untracked-files=no)
if [ "$commits" = 0 ] && [ -z "$dirty" ]; then
    echo "$tag"
else
    echo "${tag:-v0.0.0}+$commits.g$(git rev-parse --short=7 HEAD)${dirty:+.dirty}"
fi
