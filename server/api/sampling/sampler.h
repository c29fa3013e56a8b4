/* Takes a round of samples every few seconds while there is traffic, a few hundred objects in a
 * step. An idle broker takes one when it starts, and then one a minute only while it holds delayed
 * or unacked messages, which can become ready with no traffic. */
#pragma once

#include "server/api/sampling/series.h"

struct event_base;
struct sampler;

/* What the rounds have found. */
struct findings {
    struct rates *message_rates, *client_rates;
    struct trends trends;
    struct timelines *node, *vhosts, *queues;
};

struct sampler_options {
    struct event_base *base;
    const struct node *node;
    void (*set_time)(void *context); /* gives the broker the time */
    void *context;
};

struct sampler *sampler_new(struct sampler_options options);
void sampler_free(struct sampler *sampler);
/* Starts the rounds if traffic has begun. Cheap enough for every turn of the event loop. */
void sampler_notice_traffic(struct sampler *sampler);
const struct findings *sampler_findings(const struct sampler *sampler);
