#include "forecast/guard_status.h"

#include "k8s/guard_calls.h"
#include "k8s/listing.h"

const char *const guard_status_names[] = {[GUARD_STATUS_UNKNOWN] = "unknown",
                                          [GUARD_STATUS_OFF] = "off",
                                          [GUARD_STATUS_INACTIVE] = "inactive",
                                          [GUARD_STATUS_ACTIVE] = "active"};

struct search {
    struct client *client;
    enum guard_status status;
};

// One active guard restrains the built-in controller in the whole cluster.
static bool on_parameter(void *context, const json_t *item)
{
    struct search *search = context;
    struct guard_record record = decode_guard_record(item);
    if (record.active && record.until.ms > client_server_time(search->client).ms)
        search->status = GUARD_STATUS_ACTIVE;
    else if (search->status != GUARD_STATUS_ACTIVE)
        search->status = GUARD_STATUS_INACTIVE;
    return true;
}

static void on_end(void *context, const struct list_result *result)
{
    struct search *search = context;
    if (!result->ok || result->undecodable)
        search->status = GUARD_STATUS_UNKNOWN;
}

enum guard_status guard_status_fetch(struct client *client, const char *namespace)
{
    struct search search = {client, GUARD_STATUS_OFF};
    struct listing listing = {client, guard_parameter_shape, on_parameter, on_end, &search};
    AUTO_FREE char *path =
        listing_path("/api/v1", namespace, "serviceaccounts", "metadata.name", GUARD_PARAMETER);
    listing_start(&listing, path);
    while (listing.request)
        ev_run(EV_DEFAULT, EVRUN_ONCE);
    return search.status;
}
