#!/usr/bin/env bash
# Installs the clients that requirements.txt cannot: Debian's, npm's, one crate, and Python packages whose pins clash
# with it. Does nothing if all are there.
set -euo pipefail
cd "$(dirname "$0")"

tools=${XDG_CACHE_HOME:-$HOME/.cache}/thawdb/clients
sqllogictest_version=0.29.1
mkdir -p "$tools"

debian=(
  chromium
  libpostgresql-jdbc-java
  odbc-postgresql
  postgresql # psql, and a peer in bench/
  unixodbc
)
command -v javac >/dev/null || debian+=(default-jdk-headless)
command -v npm >/dev/null || debian+=(nodejs npm)

missing=()
for package in "${debian[@]}"; do
  [[ $(dpkg-query --show --showformat '${db:Status-Status}' "$package" 2>/dev/null) == installed ]] ||
    missing+=("$package")
done
if ((${#missing[@]})); then
  root=()
  ((EUID == 0)) || root=(sudo)
  "${root[@]}" apt-get update
  "${root[@]}" env DEBIAN_FRONTEND=noninteractive apt-get install --yes --no-install-recommends "${missing[@]}"
fi

if ! cmp -s package.json "$tools/installed.json"; then
  cp package.json "$tools/"
  npm install --prefix "$tools" --no-package-lock --no-audit --no-fund --ignore-scripts
  cp package.json "$tools/installed.json"
fi

for name in connector5 snowflake-tools; do
  if ! cmp -s "requirements-$name.txt" "$tools/$name/requirements.txt"; then
    python3 -m venv --clear "$tools/$name"
    "$tools/$name/bin/pip" install --quiet --requirement "requirements-$name.txt"
    cp "requirements-$name.txt" "$tools/$name/requirements.txt"
  fi
done

if [[ $("$tools/bin/sqllogictest" --version 2>/dev/null) != *" $sqllogictest_version" ]]; then
  env -u CARGO_TARGET_DIR cargo install --locked --debug --root "$tools" "sqllogictest-bin@$sqllogictest_version"
fi
