/* Telling people, scripts and systemd that the broker serves. */
#pragma once

#include "server/run/listeners.h"

/* In the log, at every start. */
void announce_in_log(const struct settings *settings, const struct listener *listeners);

/* A URL a listener on standard output, AMQP first, and READY=1 to systemd. Once only. */
void announce_addresses(const struct listener *listeners);
