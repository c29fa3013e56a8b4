/* The web page's files, which the build embeds from this folder. */
#pragma once

#include <stddef.h>

struct page_file {
    const char *name; /* Such as "index.html" or "lib/api.js". */
    const unsigned char *data;
    size_t size;
};

/* Ends with a NULL name. */
extern const struct page_file page_files[];
