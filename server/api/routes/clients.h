/* What clients.c knows of consumers, for the routes of queues. */
#pragma once

#include "server/api/request.h"

json_t *consumers_of_queue(struct request *request, struct queue *queue);
