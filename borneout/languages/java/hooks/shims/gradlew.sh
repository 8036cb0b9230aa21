#!/bin/bash -p
. /run/borneout/runners/java/build_tools.sh
run_gradle gradlew "$@"
