/* One check of a snapshot's records. Internal to storage/check/. */
#pragma once

#include "storage/check/audit.h"
#include "storage/record.h"

struct check {
    struct audit audit;
    struct view *view;
    uint64_t done, total; /* records */
    uint64_t *claims;     /* a body's id, for each reference to it */
    size_t claim_count, claim_capacity;
    bool claims_are_partial; /* damage hides some */
};

/* Steps through the items under `prefix`. Start with an item that has no key. */
bool check_next(struct check *check, const struct key *prefix, struct item *item);
void check_note_damage(struct check *check, struct item item);
void check_claim(struct check *check, uint64_t body_id);
/* Whether everything under `prefix` awaits the reclaimer. */
bool check_is_dead(struct check *check, struct key prefix);

/* Checks AREA_OWNER, once the definitions are known. */
void check_owners(struct check *check);

/* verify_groups.c */

struct grouped_counts {
    uint64_t members, backoffs;
};

void check_group_member(struct check *check, uint32_t key_space, struct subqueue_id subqueue,
                        uint64_t sequence, const struct record *record);
/* `counts` are those of the owner's messages, or NULL if damage hides some. */
void check_groups(struct check *check, uint32_t key_space, uint64_t owner,
                  const struct grouped_counts *counts);
