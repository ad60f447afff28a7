// Log lines, Events and counters about nodes, replacements and downtime.
#pragma once

#include "controller/report.h"

void report_node(struct reporter *reporter, const struct node_notice *notice);
void report_recovery(struct reporter *reporter, const struct recovery_notice *notice);
void report_workload_down(struct reporter *reporter, const struct downtime_notice *notice);
