#!/bin/sh
# Numba reads compiled kernels only from a folder that it can also write to, and the root file
# system is read-only. On a processor unlike the builder's, it compiles them again into the copy.
set -eu
mkdir -p "$NUMBA_CACHE_DIR" && cp -R /opt/votary/kernels/. "$NUMBA_CACHE_DIR" ||
  echo "The compiled kernels could not be copied, so they will be compiled again." >&2
# Records that wait for PostgreSQL must outlast the container, which its home in /tmp does not.
if [ -w /records ]; then export VOTARY_SPOOL="${VOTARY_SPOOL:-/records/spool}"; fi
exec "$@"
