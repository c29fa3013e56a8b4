/* `wqctl import --from`: one queue of any AMQP broker. */
#pragma once

#include "tools/wqctl/transfer/sink.h"

/* Returns whether all that was ready at the start is imported. Fills in `sink`, for its counts. */
bool import_queue(const struct call *call, struct sink *sink);
