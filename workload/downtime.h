// Finds the times in which a workload has no available pod.
#pragma once

#include "base/times.h"

struct downtime {
    mono_t stopped_at;    // when its last pod stopped serving, as far as is known; or LONG_AGO
    mono_t counted_until; // a downtime that ended before this is no news
    mono_t suspected_at;  // since when it seems to have had one, or NEVER
    bool node_failed;     // that last pod's
    bool served;          // at the last step
    bool down;            // and that has been said
};

enum downtime_news { DOWNTIME_BEGAN = 1, DOWNTIME_ENDED = 2 };

struct downtime downtime_from(mono_t now);
void downtime_note_stop(struct downtime *downtime, mono_t at, bool node_failed);

// `available_since` is as in struct workload_status. It counts for the whole workload only if that
// was `checked` after `suspected_at`. Returns a bit for each piece of news.
unsigned downtime_step(struct downtime *downtime, mono_t available_since, bool checked,
                       bool wants_pods, mono_t now);
