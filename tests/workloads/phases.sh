#!/bin/bash
# phases.sh PORT LOCK_FILE [STATE MS]...: as phases.c, with a new process for most waits.
set -eu
port=$1 file=$2
shift 2
while (($# > 0)); do
    case $1 in
    running)
        until=$((${EPOCHREALTIME/[.,]/} + $2 * 1000))
        while ((${EPOCHREALTIME/[.,]/} < until)); do :; done
        ;;
    sleep) sleep "$2e-3" | cat ;;
    network) curl --silent --noproxy '*' "http://127.0.0.1:$port/$2" | cat >/dev/null ;;
    pipe) echo "pipe $2" && head -n 1 >/dev/null ;;
    lock) echo "lock $2" && read -r && flock "$file" true ;;
    esac
    shift 2
done
