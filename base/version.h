/* WQD_VERSION comes from the build. */
#pragma once

/* The release of RabbitMQ whose API wqd has, for tools that choose their requests by it. */
#define RABBITMQ_VERSION "4.2.0"
