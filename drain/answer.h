// One request that a command waits for.
#pragma once

#include "k8s/guard_calls.h"

// What a command needs of a reply, after the reply is gone.
struct answer {
    bool done;
    long status;
    span_t retry_after;
    enum self_test_result self_test;
    struct error description;
    json_t *body; // only from `exchange`, and NULL unless it succeeded
};
#define AUTO_ANSWER __attribute__((cleanup(answer_free))) struct answer

struct call call_for(struct answer *answer);
void wait_for(const struct answer *answer);

// Runs the loop until the reply is in. With a `patch` it is a merge patch, and else a GET.
struct answer exchange(struct client *client, const char *path, const json_t *patch);
void answer_free(struct answer *answer);

// The user that the API server takes the caller for, or NULL. The caller frees.
char *ask_own_name(struct client *client);

// Serves the loop until something happens, but for no longer than `span`.
void serve_loop(span_t span);
void serve_loop_for(span_t span);
