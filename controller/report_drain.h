// Log lines, Events and counters about nodes, replacements and downtime.
#pragma once

#include "controller/report.h"

// For a struct notice_sink whose context is the reporter.
void report_node(void *reporter, const struct node_notice *notice);
void report_recovery(void *context, const struct recovery_notice *notice);
void report_workload_down(void *context, const struct downtime_notice *notice);
void report_suspect(struct reporter *reporter, const struct node *node, bool suspect);

// Why a pod that has left has no replacement yet. The caller frees the second.
const char *explain_unrecovered(enum unrecovered reason);
char *explain_stuck(const char *node, bool pins_volume);
