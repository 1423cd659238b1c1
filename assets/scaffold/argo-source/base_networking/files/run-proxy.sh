#!/bin/sh
# Runs nginx, and has it take each new tenant map that passes its own test.
#
#   run-proxy.sh NGINX_CONF TENANT_MAP WORK_FOLDER POLL_SECONDS [RESOLVER]
#
# nginx reads only copies in WORK_FOLDER, so a map can't change between its test and its use.
set -eu

config=$1 map=$2 live=$3/live trial=$3/trial poll_seconds=$4 resolver=${5-}

log() { echo "run-proxy: $*" >&2; }

trial_passes() { nginx -t -q -e stderr -p "$trial" -c "$trial/nginx.conf"; }

take_new_map() {
    # The trial keeps the last map seen, so a refused one is reported once.
    if cmp -s "$map" "$trial/tenants.conf" || ! cp -f "$map" "$trial/tenants.conf"; then
        return 0
    fi
    if trial_passes; then
        cp -f "$trial/tenants.conf" "$live/tenants.next"
        mv -f "$live/tenants.next" "$live/tenants.conf"
        kill -HUP "$nginx_pid"
        log "took a new tenant map"
    else
        log "refused the new tenant map, and kept the last good one: see the error above"
    fi
}

if [ -z "$resolver" ]; then
    resolver=$(awk '$1 == "nameserver" { print ($2 ~ /:/ ? "[" $2 "]" : $2); exit }' /etc/resolv.conf)
fi

mkdir -p "$live" "$trial"
cp -f "$config" "$trial/nginx.conf"
cp -f "$map" "$trial/tenants.conf"
echo "resolver $resolver valid=10s ipv6=off;" >"$trial/resolver.conf"
trial_passes
cp -f "$trial"/*.conf "$live"

# The image's stop signal is QUIT; other runtimes send TERM.
stopping=''
trap 'stopping=yes' TERM INT QUIT

nginx -e stderr -p "$live" -c "$live/nginx.conf" &
nginx_pid=$!

while [ -z "$stopping" ] && kill -0 "$nginx_pid" 2>/dev/null; do
    sleep "$poll_seconds"
    take_new_map
done

if [ -n "$stopping" ]; then
    # A second signal must not end the wait below.
    trap '' TERM INT QUIT
    log "stopping once the open requests are answered"
    kill -QUIT "$nginx_pid"
fi
wait "$nginx_pid"
