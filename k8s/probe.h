// Finds a silent connection, which libcurl would wait on for ever, and replaces it.
#pragma once

#include "k8s/client.h"

struct probe {
    struct client *client;
    struct request *request;
    mono_t sent_at;
    bool struggling; // the last probe had no answer either
    uint64_t resets;
};

// Like every *_step, it does what is due and returns when to call it again at the latest.
mono_t probe_step(struct probe *probe, mono_t now);
