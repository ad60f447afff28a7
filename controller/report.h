// Turns the engine's notices into log lines, Events, counters and the history.
#pragma once

#include "config/reload.h"
#include "controller/counters.h"
#include "controller/events.h"
#include "controller/history.h"

struct reporter {
    const struct reloader *policy;
    struct events *events;
    struct counters counters;
    struct history history;
    mono_t limited_at[LIMIT_COUNT]; // when each limit last held a pod back
};

void reporter_init(struct reporter *reporter, const struct reloader *policy, struct events *events);
void report_notice(void *reporter, const struct notice *notice);
void report_taint_ended(void *reporter, const struct taint *taint, span_t lasted);
void report_limits(struct reporter *reporter, const struct engine *engine, mono_t now);
