// What came of a request.
#pragma once

#include "base/times.h"
#include "k8s/skim.h"

// The controller paces its own retries, and has the chart's roles. A command has neither.
enum caller { CALLER_CONTROLLER, CALLER_COMMAND };

struct reply {
    long status;         // 0 unless a whole reply arrived
    struct buffer body;  // empty where a 2xx body was streamed
    span_t retry_after;  // 0 without the header
    mono_t began;        // no later than the server got the request
    const char *failure; // why the status is 0
    bool unsent;         // `not_after` passed first
    bool misconfigured;  // TLS or the credential plugin failed, which waiting seldom cures
    enum caller caller;
};

// The server did not answer, or could not serve the request just then.
static inline bool status_is_transient(long status)
{
    return !status || status == 429 || status >= 500;
}

static inline bool reply_ok(const struct reply *reply)
{
    return reply->status >= 200 && reply->status < 300;
}

// The body of a 2xx reply, or else NULL. The second keeps only what `shape` names.
json_t *reply_object(const struct reply *reply);
json_t *reply_skim(const struct reply *reply, const struct shape *shape);

// Whether the cause lies with evictd's credentials or rights rather than with the server.
bool reply_denied(const struct reply *reply);

// The entry of a Status's details.causes with this reason, or NULL.
const json_t *status_cause(const json_t *status, const char *reason);

// Whether the server has yet to reach the version that was asked for. Load balancers and time-outs
// send 504 too, so the status alone does not tell.
bool reply_version_too_large(const struct reply *reply);

// The cause and, where it is known, the fix.
struct error reply_describe(const struct reply *reply);

// The back-off after `failures` failures in a row. `reply` may be NULL.
span_t reply_backoff(const struct reply *reply, unsigned failures);
