// Keeps this replica's certificate in the caBundle of the webhook's configuration. Each replica has
// its own, so no key is ever stored, and the bundle also tells a standby whom it may relay to.
#pragma once

#include "base/certificate.h"
#include "k8s/reflector.h"

struct ca_bundle {
    struct client *client;
    span_t lifetime;

    char *name; // of the ValidatingWebhookConfiguration
    struct reflector watch;
    char *webhook, *host; // its first webhook's name and host; NULL while there is none
    char *version;
    struct buffer bundle;

    struct certificate serving, next;
    char *certified_host, *certified_ip; // what the newest of those is for
    wall_t renew_at;                     // by the API server's clock, which checks them
    mono_t published_at;                 // since when the bundle has had the newest, or NEVER
    struct request *request;
    mono_t retry_at;
    unsigned failures;
};

// Set the first two fields, then init.
void ca_bundle_init(struct ca_bundle *bundle, const char *namespace);
mono_t ca_bundle_step(struct ca_bundle *bundle, const char *own_ip, mono_t now);
void ca_bundle_free(struct ca_bundle *bundle);
