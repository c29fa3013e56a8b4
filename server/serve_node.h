/* A cluster's node, which takes turns at standing by and at running the broker. */
#pragma once

#include "server/server.h"

/* Runs until the server is stopping. Returns false, having logged why, if it could not. */
bool serve_node(struct server *server);
