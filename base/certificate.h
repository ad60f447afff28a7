// Self-signed serving certificates, and the bundle of them that clients trust.
#pragma once

#include "base/buffer.h"
#include "base/times.h"

// Both parts are PEM. A zeroed struct is none.
struct certificate {
    struct buffer chain, key;
    wall_t until;
};

// `hosts` are DNS names or IP addresses, and end with NULL.
bool certificate_make(struct certificate *certificate, const char *const *hosts, wall_t from,
                      wall_t until);
void certificate_free(struct certificate *certificate);

// Appends the bundle's certificates that have not expired, and at most the last `most` of them.
void bundle_prune(struct buffer *out, const struct buffer *bundle, size_t most, wall_t now);
