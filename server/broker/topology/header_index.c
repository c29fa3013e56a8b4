/* A binding that needs any of its conditions is listed under each. One that needs all is listed
 * under the rarest alone. The lists only name candidates, which are then checked in full. */
#include "server/broker/topology/header_index.h"

#include <stdlib.h>
#include <sys/queue.h>
#include <xxhash.h>

#include "base/memory.h"
#include "protocol/table.h"

/* Larger headers are sorted once, instead of being searched from the start for each condition. */
enum { UNSORTED_SIZE_MAX = 512 };

/* The bucket of the bindings that have no condition. */
static const uint64_t always = 0;

struct bucket {
    struct name_entry entry;
    uint64_t hash;
    uint64_t search; /* the last that came here */
    size_t count;
    TAILQ_HEAD(, place) places;
};

struct place {
    struct header_places *owner;
    struct bucket *bucket;
    TAILQ_ENTRY(place) link;
};

struct header_places {
    struct binding *binding;
    struct amqp_bytes arguments;
    bool any, with_x;
    uint64_t search; /* the last that checked it */
    size_t count;
    struct place items[];
};

struct search {
    struct header_index *index;
    struct amqp_bytes headers;
    struct amqp_field *sorted; /* NULL for small headers */
    size_t count;
    header_match_visitor *visit;
    void *context;
};

static bool next_condition(const struct header_places *places, struct cursor *arguments,
                           struct amqp_field *wanted) {
    while (table_next(arguments, wanted))
        if (places->with_x ? !bytes_are(wanted->name, "x-match")
                           : !bytes_start_with(wanted->name, bytes_of("x-")))
            return true;
    return false;
}

static uint64_t hash_name(struct amqp_bytes name) {
    return XXH3_64bits(name.data, name.size);
}

/* Values that match have the same hash. Those of the rarer types all have their name's. */
static uint64_t hash_field(struct amqp_field field) {
    uint64_t name = hash_name(field.name);
    struct amqp_bytes text;
    int64_t number;
    if (value_to_text(field.value, &text))
        return XXH3_64bits_withSeed(text.data, text.size, name);
    if (value_to_integer(field.value, &number))
        return XXH3_64bits_withSeed(&number, sizeof number, name);
    return name;
}

static struct bucket *find_bucket(const struct header_index *index, uint64_t hash) {
    return name_index_find(&index->buckets,
                           (struct amqp_bytes){(const uint8_t *)&hash, sizeof hash});
}

static void add_place(struct header_index *index, struct header_places *places, uint64_t hash) {
    struct bucket *bucket = find_bucket(index, hash);
    if (bucket == NULL) {
        bucket = must_calloc(1, sizeof *bucket);
        bucket->hash = hash;
        TAILQ_INIT(&bucket->places);
        name_index_add(&index->buckets, &bucket->entry,
                       (struct amqp_bytes){(const uint8_t *)&bucket->hash, sizeof hash});
    }
    struct place *place = &places->items[places->count++];
    *place = (struct place){.owner = places, .bucket = bucket};
    TAILQ_INSERT_TAIL(&bucket->places, place, link);
    bucket->count++;
}

static uint64_t rarest_condition(const struct header_index *index,
                                 const struct header_places *places) {
    uint64_t rarest = always;
    size_t fewest = SIZE_MAX;
    struct amqp_field wanted;
    for (struct cursor rest = cursor_over(places->arguments);
         fewest > 0 && next_condition(places, &rest, &wanted);) {
        uint64_t hash = hash_field(wanted);
        const struct bucket *bucket = find_bucket(index, hash);
        size_t count = bucket != NULL ? bucket->count : 0;
        if (count < fewest) {
            rarest = hash;
            fewest = count;
        }
    }
    return rarest;
}

struct header_places *header_index_add(struct header_index *index, struct binding *binding,
                                       struct amqp_bytes arguments) {
    struct amqp_bytes mode = table_text(arguments, "x-match");
    struct header_places rule = {.binding = binding,
                                 .arguments = arguments,
                                 .any = bytes_start_with(mode, bytes_of("any")),
                                 .with_x = mode.size > strlen("any")};
    struct amqp_field wanted;
    size_t count = !rule.any;
    for (struct cursor rest = cursor_over(arguments);
         rule.any && next_condition(&rule, &rest, &wanted);)
        count++;
    struct header_places *places = must_malloc(sizeof *places + count * sizeof *places->items);
    *places = rule;
    if (!rule.any)
        add_place(index, places, rarest_condition(index, places));
    for (struct cursor rest = cursor_over(arguments);
         places->count < count && next_condition(places, &rest, &wanted);)
        add_place(index, places, hash_field(wanted));
    return places;
}

void header_index_remove(struct header_index *index, struct header_places *places) {
    for (size_t i = 0; i < places->count; i++) {
        struct bucket *bucket = places->items[i].bucket;
        TAILQ_REMOVE(&bucket->places, &places->items[i], link);
        if (--bucket->count == 0) {
            name_index_remove(&index->buckets, &bucket->entry);
            free(bucket);
        }
    }
    free(places);
}

/* Of several with one name, the first counts. */
static bool find_header(const struct search *search, struct amqp_bytes name,
                        struct amqp_value *value) {
    if (search->sorted == NULL)
        return table_find_bytes(search->headers, name, value);
    size_t low = 0;
    for (size_t high = search->count; low < high;) {
        size_t middle = low + (high - low) / 2;
        if (bytes_compare(search->sorted[middle].name, name) < 0)
            low = middle + 1;
        else
            high = middle;
    }
    if (low == search->count || !bytes_equal(search->sorted[low].name, name))
        return false;
    *value = search->sorted[low].value;
    return true;
}

static bool matches(const struct search *search, const struct header_places *places) {
    struct amqp_field wanted;
    for (struct cursor rest = cursor_over(places->arguments);
         next_condition(places, &rest, &wanted);) {
        struct amqp_value value;
        bool is_met = find_header(search, wanted.name, &value) &&
                      (wanted.value.type == 'V' || value_equivalent(wanted.value, value));
        if (is_met == places->any)
            return places->any;
    }
    return !places->any;
}

static void search_bucket(const struct search *search, uint64_t hash) {
    uint64_t number = search->index->searches;
    struct bucket *bucket = find_bucket(search->index, hash);
    if (bucket == NULL || bucket->search == number)
        return;
    bucket->search = number;
    const struct place *place;
    TAILQ_FOREACH (place, &bucket->places, link) {
        struct header_places *candidate = place->owner;
        if (candidate->search != number && matches(search, candidate))
            search->visit(search->context, candidate->binding);
        candidate->search = number;
    }
}

void header_index_match(struct header_index *index, struct amqp_bytes headers,
                        header_match_visitor *visit, void *context) {
    struct search search = {index, headers, .visit = visit, .context = context};
    index->searches++;
    if (headers.size > UNSORTED_SIZE_MAX)
        search.count = table_sort_fields(headers, &search.sorted);
    search_bucket(&search, always);
    struct amqp_field field;
    for (struct cursor rest = cursor_over(headers); table_next(&rest, &field);) {
        search_bucket(&search, hash_field(field));
        search_bucket(&search, hash_name(field.name));
    }
    free(search.sorted);
}
