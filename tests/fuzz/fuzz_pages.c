/* Any bytes as a data file, read page by page. Its pages are small, so that a whole tree fits in an
 * input. Bytes 0 to 2 give the last page and the roots of the free tree and the main tree. */
#include <assert.h>
#include <sys/mman.h>
#include <unistd.h>

#include "storage/check/pages.h"

enum { SMALL_PAGE = 128 };

static void take_item(void *context, struct item item) {
    struct amqp_bytes payload;
    (void)context;
    assert(item.key.size > 0 && item.key.size < KEY_SIZE_MAX);
    item_payload(item, &payload);
}

static void take_stray_item(void *context, struct item item, bool doubtful) {
    (void)doubtful;
    take_item(context, item);
}

static void take_fault(void *has_gap, const struct page_fault *fault) {
    *(bool *)has_gap |= fault->hides_items;
}

static void take_progress(void *context, uint64_t done, uint64_t total) {
    (void)context, (void)done, (void)total;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    if (size < 3)
        return 0;
    struct snapshot snapshot = {
        .fd = memfd_create("pages", 0),
        .page_size = SMALL_PAGE,
        .file_size = size,
        .meta = {.last_page = data[0] + 1U, .free_tree.root = data[1], .main_tree.root = data[2]},
    };
    ssize_t written = write(snapshot.fd, data, size);
    assert(written == (ssize_t)size);
    bool has_gap = false;
    struct page_visitor visitor = {take_item, take_stray_item, take_fault, take_progress, &has_gap};
    bool whole = pages_walk(&snapshot, &visitor);
    assert(whole != has_gap);
    close(snapshot.fd);
    return 0;
}
