/* The web page's files, which the build embeds from this folder. */
#pragma once

#include <stddef.h>

struct page_file {
    const char *name; /* Without a folder: "index.html". */
    const unsigned char *data;
    size_t size;
};

/* Ends with a NULL name. */
extern const struct page_file page_files[];
