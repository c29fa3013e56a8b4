/* Policies and operator policies, which differ only in their path and in who may change them. */
#include "server/api/listing.h"
#include "server/api/principal.h"
#include "server/api/routes/table.h"
#include "server/definitions/specs.h"

static enum policy_kind kind_of(const struct request *request) {
    return strstr(request->pattern, "operator") != NULL ? POLICY_OPERATOR : POLICY_ORDINARY;
}

static const struct policy_spec *policy_of(const struct request *request) {
    return vhost_policy_named(request->vhost, kind_of(request),
                              request_variable(request, "policy"));
}

static void add_policy(void *context, const struct policy_spec *policy) {
    struct listing *listing = context;
    write_policy(&listing->table, policy);
    listing_add_here(listing, policy->name);
}

static void add_policies(struct listing *listing) {
    vhost_each_policy(listing->vhost, kind_of(listing->request), add_policy, listing);
}

static bool list_policies(struct request *request) {
    struct listing *listing = listing_new(request, NULL);
    listing_add_vhosts(listing, add_policies);
    return listing_reply(listing);
}

static bool get_policy(struct request *request) {
    struct listing *listing = listing_new(request, NULL);
    listing->vhost = request->vhost;
    if (policy_of(request) != NULL)
        add_policy(listing, policy_of(request));
    return listing_reply_one(listing);
}

static bool read_body(struct request *request, struct policy_spec *spec) {
    *spec =
        (struct policy_spec){.name = request_variable(request, "policy"), .kind = kind_of(request)};
    return read_policy(&request->body, spec);
}

static bool put_policy(struct request *request) {
    struct editor editor = principal_editor(request);
    bool existed = policy_of(request) != NULL;
    struct policy_spec spec;
    return read_body(request, &spec) &&
           editor_put_policy(&editor, request->vhost, &spec, &request->error) &&
           reply_when_stored(request, created_unless(existed), NULL);
}

static bool delete_policy(struct request *request) {
    struct editor editor = principal_editor(request);
    if (!editor_delete_policy(&editor, request->vhost, kind_of(request),
                              request_variable(request, "policy")))
        return reply_not_found(request);
    return reply_when_stored(request, STATUS_NO_CONTENT, NULL);
}

static void add_change(void *context, const struct policy_change *change) {
    struct listing *listing = context;
    table_put_text(&listing->table, "kind", bytes_of(change->of_exchange ? "exchange" : "queue"));
    table_put_text(&listing->table, "name", change->name);
    write_policy_name(&listing->table, "before", change->before);
    write_policy_name(&listing->table, "after", change->after);
    listing_add(listing, listing->request->vhost_name, change->name);
}

static void preview_queue(void *context, struct queue *queue) {
    const struct listing *listing = context;
    policy_preview_queue(listing->notes, queue);
}

static void preview_exchange(void *context, struct exchange *exchange) {
    const struct listing *listing = context;
    policy_preview_exchange(listing->notes, exchange);
}

static void free_preview(void *preview) {
    policy_preview_free(preview);
}

static bool preview_policy(struct request *request) {
    struct policy_spec spec;
    if (!read_body(request, &spec))
        return false;
    struct listing *listing = listing_new(request, NULL);
    listing->notes = policy_preview_new(&spec, add_change, listing, &request->error);
    listing->free_notes = free_preview;
    listing_walk(listing, (struct walk_plan){.queue = preview_queue, .exchange = preview_exchange});
    return listing->notes != NULL && listing_reply(listing);
}

const struct api_route policies_routes[] = {
    {GET, API("policies", list_policies)},
    {GET, API("policies/:vhost", list_policies)},
    {GET, API("policies/:vhost/:policy", get_policy)},
    {PUT, API("policies/:vhost/:policy", put_policy), POLICYMAKER},
    {DELETE, API("policies/:vhost/:policy", delete_policy), POLICYMAKER},
    {POST, API("policies/:vhost/:policy/preview", preview_policy), POLICYMAKER, .json = true},
    {GET, API("operator-policies", list_policies)},
    {GET, API("operator-policies/:vhost", list_policies)},
    {GET, API("operator-policies/:vhost/:policy", get_policy)},
    {PUT, API("operator-policies/:vhost/:policy", put_policy), ADMINISTRATOR},
    {DELETE, API("operator-policies/:vhost/:policy", delete_policy), ADMINISTRATOR},
    {POST, API("operator-policies/:vhost/:policy/preview", preview_policy), ADMINISTRATOR,
     .json = true},
    {.pattern = NULL},
};
