// A client with the operator's credentials, for a command that runs to its end.
#pragma once

#include "cli/options.h"

struct connection {
    struct kube_config config;
    struct client client;
    bool has_client;
};
#define AUTO_CONNECTION __attribute__((cleanup(connection_close))) struct connection

// Connects as the flags say. A credential plugin may use the terminal, and a request that the
// server puts off is sent again.
bool connection_open(struct connection *connection, const struct options *options,
                     struct error *error);
void connection_close(struct connection *connection); // also after a failure to open it
