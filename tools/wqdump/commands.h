/* What wqdump does. Each returns false after it has said why it failed. None prints a result while
 * it has the store open, because output can block, and an open view grows the broker's file. */
#pragma once

#include "tools/wqdump/options.h"

bool list_queues(const struct options *options);
bool list_messages(const struct options *options);
bool print_definitions(const struct options *options);
bool verify_store(const struct options *options);
bool back_up_store(const struct options *options);
bool salvage_store(const struct options *options);
