/* LMDB knows a reader by its process id, which a process in another container can have too. */
#pragma once

#include <stdbool.h>

/* Whether another process reads the store under this one's id, so that opening it would fail. Not
 * for a store that this process has open, which would lose its locks. */
bool reader_id_is_taken(const char *directory);
