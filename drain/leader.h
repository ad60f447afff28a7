// Whether a controller is at work, as its Lease shows.
#pragma once

#include "k8s/client.h"

enum leader {
    LEADER_LIVE,
    LEADER_LAPSED,  // its Lease was released, or is not being renewed
    LEADER_NONE,    // no Lease was ever held, as under --leader-elect=false
    LEADER_UNKNOWN, // the Lease can't be read
};

// Looks in `namespace`, or in all if that is NULL. A Lease that seems to have lapsed is given 3 s.
// `holder` may be NULL. Else it gets a live leader's identity, which the caller frees.
enum leader leader_find(struct client *client, const char *namespace, char **holder);

// How long after its last renewal the Lease lapses. 0 if it was never held.
span_t lease_lasts(const json_t *lease);
