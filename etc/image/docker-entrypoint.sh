#!/bin/sh
# Starts wqd with the defaults of RabbitMQ's image, or runs any other command as it is.
set -eu

case ${1-wqd} in
wqd | rabbitmq-server) [ $# -eq 0 ] || shift ;;
-*) ;;
*) exec "$@" ;;
esac
[ "${1-}" != run ] || exec wqd "$@"

export WQD_CONFIG="${WQD_CONFIG:-/etc/wqd/wqd.conf}"

# default KEY VALUE: unless a variable or the configuration file has set KEY.
default() {
    variable=WQD_$(echo "$1" | tr '[:lower:]' '[:upper:]')
    pattern="^[^#;[:alnum:]]*$(echo "$1" | sed 's/_/[-_]/g')[[:space:]]*[=:]"
    value=$(eval "printf %s \"\${$variable-}\"")
    # Kubernetes sets tcp:// addresses for a service named wqd.
    case $value in "" | tcp://*) ;; *) return ;; esac
    grep -qsiE "$pattern" "$WQD_CONFIG" || export "$variable=$2"
}

if [ -e /proc/net/if_inet6 ]; then default bind ::; else default bind 0.0.0.0; fi
default metrics_port 15692
default default_user "${RABBITMQ_DEFAULT_USER:-guest}"
default default_password "${RABBITMQ_DEFAULT_PASS:-guest}"
default default_vhost "${RABBITMQ_DEFAULT_VHOST:-/}"
[ "${WQD_DEFAULT_USER-}" != guest ] || default guest_from_anywhere true

exec wqd "$@"
