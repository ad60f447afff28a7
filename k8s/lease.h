// Leader election on a Lease, by client-go's rules: a candidate never compares renewTime with its
// own clock, but takes over once the record has not changed for a whole duration.
#pragma once

#include "k8s/client.h"

#define LEASE_NAME "evictd"

struct lease_timing {
    span_t duration, renew_deadline, retry_period;
};

struct lease {
    struct client *client;
    struct lease_timing timing;
    void (*on_failure)(void *context, const struct reply *reply, unsigned failures);
    void *context;

    char *path, *identity;
    const char *webhook_address; // to announce while it leads; borrowed, and may be NULL
    json_t *owner;
    json_t *record;     // as last read or written
    mono_t observed_at; // when its spec last changed
    mono_t held_until;  // the start of the last good renewal, plus the renew deadline
    mono_t next_at;
    struct request *request;
    unsigned failures;
    bool record_is_ours, releasing, released;
};

// Set the first four fields, then init.
void lease_init(struct lease *lease, const char *namespace);
// `owner` may be NULL. Else it is an owner reference, with which the Lease is deleted.
mono_t lease_step(struct lease *lease, json_t *owner, mono_t now);
const char *lease_holder(const struct lease *lease);
const char *lease_webhook_address(const struct lease *lease); // of another holder; else empty
void lease_release(struct lease *lease);                      // step on until `released`
void lease_free(struct lease *lease);
