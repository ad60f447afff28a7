#include "drain/balancers.h"

#include "drain/answer.h"
#include "drain/record.h"
#include "k8s/decode.h"
#include "k8s/listing.h"

struct search {
    bool found, whole;
    struct error *error;
};

static bool on_service(void *context, const json_t *item)
{
    struct service *service = decode_service(item);
    ((struct search *)context)->found |= service && service->load_balancer;
    service_free(service);
    return item;
}

static void on_end(void *context, const struct list_result *result)
{
    struct search *search = context;
    search->whole = result->ok && !result->undecodable;
    *search->error = list_describe(result);
}

enum balancers find_balancers(struct client *client, struct error *error)
{
    struct search search = {.error = error};
    struct listing listing = {client, service_shape, on_service, on_end, &search};
    AUTO_FREE char *path = listing_path("/api/v1", NULL, "services", NULL, NULL);
    listing_start(&listing, path);
    while (listing.request && !search.found)
        serve_loop(SECOND);
    listing_stop(&listing);
    return search.found ? BALANCERS_FOUND : search.whole ? BALANCERS_NONE : BALANCERS_UNKNOWN;
}

// A manager's time is that of its last write, in whole seconds, so the label is no younger.
span_t exclusion_age(const json_t *node, wall_t now)
{
    span_t age = 0;
    size_t i;
    const json_t *each, *managers = json_at(node, "metadata.managedFields");
    json_array_foreach(managers, i, each) {
        wall_t written;
        if (json_object_get(json_at(each, "fieldsV1.f:metadata.f:labels"), "f:" EXCLUDE_LABEL) &&
            wall_parse(json_text_at(each, "time"), &written))
            age = MAX(age, span_times(now.ms - written.ms - 1000, MILLISECOND));
    }
    return age;
}
