#!/bin/sh
# The image's entry point: thawdb itself, except that `serve` first runs the init scripts if there is no data yet.
set -eu

data=${THAWDB_DATA:-thawdb-data}
init_folder=${THAWDB_INIT_FOLDER:-/docker-entrypoint-initdb.d}

fail() {
  printf 'thawdb: %s\n' "$*" >&2
  exit 1
}

# The first process of a container ignores every signal for which it has no handler.
stop_scripts() {
  kill "$!" 2>/dev/null || true
  wait
  exit "$1"
}

# The scripts fill a draft, which becomes the data folder only when all have succeeded. So a start that fails or is
# stopped leaves nothing half made for the next one to serve.
run_scripts() {
  if [ ! -d "$init_folder" ] || [ ! -r "$init_folder" ] || [ ! -x "$init_folder" ]; then
    fail "Cannot read the folder of init scripts, $init_folder, as user $(id -u)."
  fi
  set -- "$init_folder"/*.sql
  [ -e "$1" ] || [ -L "$1" ] || return 0

  draft=$(mktemp --directory "${data%/}.draft-XXXXXX")
  trap 'rm -rf "$draft"' EXIT
  trap 'stop_scripts 130' INT
  trap 'stop_scripts 143' TERM
  THAWDB_FILES=${THAWDB_FILES:+$THAWDB_FILES,}$init_folder thawdb run --data "$draft" -- "$@" >&2 &
  wait "$!" || fail "The init scripts failed, and their data is discarded. They run again at the next start."
  mv --no-target-directory "$draft" "$data"
  sync "$(dirname "$data")"
}

case "$*" in
  serve) ;;
  "serve --help" | "serve -h") exec thawdb "$@" ;;
  "serve "*) fail "Give the server's flags as variables, such as THAWDB_TEST_CLOCK=1 for --test-clock," \
    "so that the init scripts and the health check see them too." ;;
  *) exec thawdb "$@" ;;
esac

[ -n "${THAWDB_PASSWORD:-}${THAWDB_PASSWORD_FILE:-}" ] ||
  fail "Set THAWDB_PASSWORD, or THAWDB_PASSWORD_FILE, to choose the password of user ADMIN."

if [ -e "$data/format-version" ]; then
  printf 'thawdb: %s exists, so no init script runs.\n' "$data" >&2
else
  run_scripts
fi
exec thawdb serve
