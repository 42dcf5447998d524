#!/bin/sh
# Installs the programs that tests start: PostgreSQL with pgvector, Chromium and Node.js.
set -eu

apt_install() {
    [ "$(id -u)" = 0 ] && command -v apt-get >/dev/null || return 1
    apt-get update -qq && DEBIAN_FRONTEND=noninteractive apt-get install -qq -y --no-install-recommends "$@" >/dev/null
}

if [ ! -x .tools/postgres/bin/initdb ]; then
    if command -v micromamba >/dev/null; then
        micromamba create -q -y -p "$PWD/.tools/postgres" -c conda-forge postgresql pgvector
    elif ! ls /usr/lib/postgresql/*/bin/initdb >/dev/null 2>&1 && ! command -v initdb >/dev/null; then
        apt_install postgresql || echo "Install micromamba or PostgreSQL to run the PostgreSQL tests." >&2
    fi
fi

command -v chromium >/dev/null || apt_install chromium fonts-dejavu-core || echo "Install Chromium to run the viewer's tests." >&2
command -v node >/dev/null || apt_install nodejs || echo "Install Node.js to run the plugins' tests." >&2
