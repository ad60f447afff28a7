#include "workload/downtime.h"

#include "base/mem.h"

struct downtime downtime_from(mono_t now)
{
    return (struct downtime){.stopped_at = LONG_AGO, .counted_until = now, .suspected_at = NEVER};
}

void downtime_note_stop(struct downtime *downtime, mono_t at, bool node_failed)
{
    if (!downtime->down && at >= downtime->stopped_at) {
        downtime->stopped_at = at;
        downtime->node_failed = node_failed;
    }
    // A dead node's pods stop being Ready just before it is tainted.
    downtime->node_failed |= node_failed && at >= downtime->stopped_at - 2 * SECOND;
}

unsigned downtime_step(struct downtime *downtime, mono_t available_since, bool checked,
                       bool wants_pods, mono_t now)
{
    bool serves = available_since <= now;
    if (downtime->served && !serves)
        downtime_note_stop(downtime, now,
                           downtime->node_failed &&
                               downtime->stopped_at >= downtime->counted_until);
    downtime->served = serves;
    bool has_gap = downtime->down ||
                   (downtime->stopped_at != LONG_AGO && available_since > downtime->stopped_at &&
                    available_since > downtime->counted_until);
    if (has_gap)
        downtime->suspected_at = MIN(downtime->suspected_at, now);
    if (has_gap && !downtime->down && !checked)
        return 0;
    // The API's times are whole seconds, so a shorter gap that was never seen may be none.
    has_gap &= wants_pods &&
               (downtime->down || !serves || available_since > downtime->stopped_at + SECOND);
    unsigned news = (has_gap && !downtime->down ? DOWNTIME_BEGAN : 0) |
                    (has_gap && serves ? DOWNTIME_ENDED : 0);
    downtime->down = has_gap && !serves;
    if (!downtime->down)
        downtime->suspected_at = NEVER;
    if (serves)
        downtime->counted_until = now;
    else if (!has_gap)
        downtime->stopped_at = LONG_AGO;
    return news;
}
