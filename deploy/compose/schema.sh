#!/bin/sh
# Make Temporal's two databases, or bring them up to this image's version.
set -eu

tool() {
    temporal-sql-tool --plugin postgres12 --endpoint postgres --port 5432 --user temporal --database "$@"
}

prepare() {
    versions="/etc/temporal/schema/postgresql/v12/$2/versioned"
    # Updating fails on a database that has no version yet.
    tool "$1" update-schema --schema-dir "$versions" && return
    tool "$1" create
    tool "$1" setup-schema --version 0.0
    tool "$1" update-schema --schema-dir "$versions"
}

prepare temporal temporal
prepare temporal_visibility visibility
