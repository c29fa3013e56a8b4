#include <inttypes.h>
#include <stdlib.h>

#include "base/memory.h"
#include "storage/check/verify_internal.h"

bool check_next(struct check *check, const struct key *prefix, struct item *item) {
    struct db *db = &check->view->db;
    bool found = item->key.size == 0 ? db_seek(db, prefix, prefix, item)
                                     : db_seek_after(db, prefix, item->key, item);
    check->done += found;
    audit_progress(&check->audit, "records checked:", check->done, check->total);
    return found;
}

void check_note_damage(struct check *check, struct item item) {
    audit_problem(&check->audit, "%s: is damaged", audit_key_label(&check->audit, item.key).text);
}

void check_claim(struct check *check, uint64_t body_id) {
    check->claims =
        array_grow(check->claims, check->claim_count, &check->claim_capacity, sizeof body_id);
    check->claims[check->claim_count++] = body_id;
}

bool check_is_dead(struct check *check, struct key prefix) {
    struct key marker = key_join(key_area(AREA_DEAD_PREFIX), key_bytes(&prefix));
    struct amqp_bytes payload;
    return db_get_checksummed(&check->view->db, &marker, &payload) == LOOKUP_FOUND;
}

static void check_definitions(struct check *check) {
    struct audit *audit = &check->audit;
    struct key area = key_area(AREA_DEFINITION);
    for (struct item item = {0}; check_next(check, &area, &item);) {
        struct definition definition;
        if (definition_read(item, &definition))
            audit_define(audit, &definition);
        else
            check_note_damage(check, item);
    }
    audit_index_names(audit);
    for (size_t i = 0; i < audit->count; i++) {
        const struct definition *definition = &audit->definitions[i];
        const char *missing = audit_missing_referent(audit, definition);
        if (missing != NULL)
            audit_problem(audit, "%s: its %s is missing", audit_label(audit, definition->id).text,
                          missing);
        if (audit_is_superseded(audit, definition))
            audit_problem(audit, "%s is defined twice", audit_label(audit, definition->id).text);
        audit->findings->queues += definition->kind == DEFINITION_QUEUE;
    }
}

/* The areas of single checksummed records: the boot record, markers and what was set aside. */
static void check_marker(struct check *check, struct item item) {
    struct cursor key = cursor_over(item.key);
    uint8_t area = take_u8(&key);
    uint64_t id = take_u64(&key);
    struct amqp_bytes payload;
    if (!item_payload(item, &payload)) {
        check->claims_are_partial = true;
        if (area != AREA_META || item.key.size > 1) /* That one is the view's fault. */
            check_note_damage(check, item);
    } else if (area == AREA_STAGED) {
        check_claim(check, id);
    } else if (area == AREA_SET_ASIDE) {
        struct subqueue_id subqueue = {id, take_u16(&key)};
        check->claims_are_partial = true;
        audit_damaged_message(&check->audit, subqueue, take_u64(&key), record_claimed_id(payload),
                              "was damaged, and has been set aside");
    }
}

static void check_markers(struct check *check) {
    for (unsigned area = 0; area <= UINT8_MAX; area++) {
        if (area == AREA_BODY || area == AREA_DEFINITION || area == AREA_OWNER)
            continue;
        struct key prefix = key_area((enum area)area);
        for (struct item item = {0}; check_next(check, &prefix, &item);)
            check_marker(check, item);
    }
}

static int by_value(const void *left, const void *right) {
    uint64_t a = *(const uint64_t *)left;
    uint64_t b = *(const uint64_t *)right;
    return (a > b) - (a < b);
}

static void check_references(struct check *check, uint64_t body_id, uint64_t claims) {
    struct key key = key_chunk(body_id, 0);
    struct item item = {.key = key_bytes(&key)};
    uint64_t stored = 0;
    bool is_dead = check_is_dead(check, key_id(AREA_BODY, body_id));
    struct label label = audit_key_label(&check->audit, item.key);
    if (db_get(&check->view->db, &key, &item.value) && !item_number(item, &stored))
        audit_problem(&check->audit, "%s: its count of references is damaged", label.text);
    else if (stored < claims || (stored > claims && !check->claims_are_partial))
        audit_problem(&check->audit, "%s: counts %" PRIu64 " references, but has %" PRIu64,
                      label.text, stored, claims);
    else if (is_dead != (stored == 0))
        audit_problem(&check->audit, "%s: %s", label.text,
                      is_dead ? "is in use, but marked for deletion" : "belongs to nothing");
}

/* The chunks were read along with their messages. */
static void check_bodies(struct check *check) {
    if (check->claim_count > 0)
        qsort(check->claims, check->claim_count, sizeof *check->claims, by_value);
    for (size_t start = 0, end = 0; start < check->claim_count; start = end) {
        while (end < check->claim_count && check->claims[end] == check->claims[start])
            end++;
        check_references(check, check->claims[start], end - start);
    }
    struct key area = key_area(AREA_BODY);
    uint64_t previous = 0;
    size_t claim = 0;
    for (struct item item = {0}; check_next(check, &area, &item);) {
        struct cursor key = cursor_over(item.key);
        take_u8(&key);
        uint64_t body_id = take_u64(&key);
        take_u32(&key);
        while (claim < check->claim_count && check->claims[claim] < body_id)
            claim++;
        if (!cursor_done(&key))
            check_note_damage(check, item);
        else if (body_id != previous &&
                 (claim == check->claim_count || check->claims[claim] != body_id))
            check_references(check, body_id, 0);
        previous = body_id;
    }
}

bool view_verify(struct view *view, struct findings *findings) {
    uint64_t problems_before = findings->problems;
    struct check check = {.audit.findings = findings, .view = view};
    MDB_stat stat;
    if (view->db.status == 0 && mdb_stat(view->db.txn, view->db.dbi, &stat) == 0)
        check.total = stat.ms_entries;
    check_definitions(&check);
    check_owners(&check);
    check_markers(&check);
    check_bodies(&check);
    if (view_fault(view) != NULL)
        audit_problem(&check.audit, "%s", view_fault(view));
    audit_free(&check.audit);
    free(check.claims);
    return findings->problems == problems_before;
}

static void note_definition(void *audit, struct item item) {
    audit_note_definition(audit, item);
}

static void note_fault(void *audit, const struct page_fault *fault) {
    audit_page_fault(audit, fault);
}

static void note_progress(void *audit, uint64_t done, uint64_t total) {
    audit_progress(audit, "pages checked:", done, total);
}

bool store_verify(const char *directory, struct findings *findings, struct store_error *error) {
    struct snapshot snapshot;
    struct audit audit = {.findings = findings};
    struct page_visitor visitor = {
        .item = note_definition, .fault = note_fault, .progress = note_progress, .context = &audit};
    bool checked = snapshot_open(&snapshot, directory, error);
    if (checked && pages_walk(&snapshot, &visitor)) {
        struct view *view = snapshot_view(&snapshot, error);
        checked = view != NULL;
        if (checked)
            view_verify(view, findings);
    }
    audit_free(&audit);
    snapshot_close(&snapshot);
    return checked;
}
