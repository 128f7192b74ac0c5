#!/bin/sh
# Succeeds if the server answers on its HTTP port, which it does only after the init scripts.
set -eu

address=${THAWDB_HTTP:-127.0.0.1:8765}
case $address in
  0.0.0.0:*) address=127.0.0.1:${address##*:} ;;
  '[::]':*) address="[::1]:${address##*:}" ;;
esac

# A certificate names the server as its clients know it, so it is not checked here. Docker reserves exit status 2.
curl --disable --fail --silent --show-error --max-time 4 --noproxy '*' --insecure \
  "http${THAWDB_TLS_CERT:+s}://$address/health" || exit 1
