#!/bin/sh
# Starts wqd with the files and defaults of RabbitMQ's image, or runs any other command as it is.
# Also installed as rabbitmq-server.
set -eu

[ "${0##*/}" != rabbitmq-server ] || set -- wqd "$@"
case ${1-wqd} in
wqd | rabbitmq-server) [ $# -eq 0 ] || shift ;;
-*) ;;
*) exec "$@" ;;
esac

if [ "${1-}" = -detached ]; then
    shift
    docker-entrypoint.sh wqd "$@" &
    exit
fi

# Docker makes a missing host folder as root, so root hands it over and steps down.
if [ "$(id -u)" = 0 ]; then
    data=${WQD_DATA_DIR:-/var/lib/rabbitmq/wqd}
    [ -d "$data" ] || { mkdir -p "$data" && chmod 700 "$data"; }
    case $data in /var/lib/rabbitmq/*) chown 999:999 /var/lib/rabbitmq || true ;; esac
    find "$data/" -xdev ! -user 999 -exec chown -h 999:999 {} + || true
    exec start-stop-daemon -S -p /dev/null -c 999:999 -x /usr/bin/docker-entrypoint.sh -- wqd "$@"
fi
[ "${1-}" != run ] || exec wqd "$@"

export WQD_CONFIG="${WQD_CONFIG:-/etc/wqd/wqd.conf}"

# is_set KEY: whether a variable or wqd's own configuration file sets KEY.
is_set() {
    variable=WQD_$(echo "$1" | tr '[:lower:]' '[:upper:]')
    value=$(eval "printf %s \"\${$variable-}\"")
    # Kubernetes sets tcp:// addresses for a service named wqd.
    case $value in "" | tcp://*) ;; *) return 0 ;; esac
    grep -qsiE "^[^#;[:alnum:]]*$(echo "$1" | sed 's/_/[-_]/g')[[:space:]]*[=:]" "$WQD_CONFIG"
}

# pass_on KEY VALUE: RabbitMQ's variables beat rabbitmq.conf, but not wqd's own settings.
pass_on() {
    [ -z "$2" ] || is_set "$1" || export "$variable=$2"
}

conf=${WQD_RABBITMQ_CONF:-${RABBITMQ_CONFIG_FILE:-/etc/rabbitmq/rabbitmq.conf}}
[ -e "$conf" ] || [ ! -e "$conf.conf" ] || conf=$conf.conf
more=${RABBITMQ_CONFIG_FILES:-/etc/rabbitmq/conf.d}
more=${more%/\*.conf}
check-rabbitmq-files "$conf"

rabbitmq_sets() {
    grep -qsE "^[[:space:]]*$1[[:space:]]*=" "$conf" "$more"/*.conf
}

defaults() {
    echo 'prometheus.tcp.port = 15692'
    if [ -n "${RABBITMQ_NODE_PORT-}" ] && ! rabbitmq_sets 'management\.(ssl|listener)\.port'; then
        echo 'management.tcp.port = 15672'
    fi
    if is_set default_user; then user=${WQD_DEFAULT_USER-}; else user=guest; fi
    [ "$user" != guest ] || echo 'loopback_users.guest = false'
}

pass_on port "${RABBITMQ_NODE_PORT-}"
pass_on amqp_bind "${RABBITMQ_NODE_IP_ADDRESS-}"
pass_on default_user "${RABBITMQ_DEFAULT_USER-}"
pass_on default_password "${RABBITMQ_DEFAULT_PASS-}"
pass_on default_vhost "${RABBITMQ_DEFAULT_VHOST-}"

[ ! -e "$more" ] || set -- --rabbitmq-conf "$more" "$@"
# A file that was named and is missing must stop the start.
if [ -e "$conf" ] || [ -n "${WQD_RABBITMQ_CONF-}${RABBITMQ_CONFIG_FILE-}" ]; then
    set -- --rabbitmq-conf "$conf" "$@"
fi
exec wqd --rabbitmq-conf /proc/self/fd/3 "$@" 3<<END
$(defaults)
END
