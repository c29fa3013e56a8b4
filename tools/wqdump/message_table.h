/* Messages as the rows of a table. */
#pragma once

#include "storage/types.h"
#include "tools/common/grid.h"

struct grid *message_table_new(FILE *stream);
/* `found->message` is not NULL. Prints nothing until the grid is flushed. */
void message_table_add(struct grid *grid, const struct stored_message *found, uint64_t now);
