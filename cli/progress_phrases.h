// What the views of a drain say of a node or a workload. The caller frees each phrase.
#pragma once

#include "cli/phrases.h"
#include "drain/state.h"

char *name_workload(const struct drained_workload *workload);     // "shop/web"
bool workload_is_moving(const struct drained_workload *workload); // it is being replaced first
const char *stage_word(const struct drained_workload *workload);
const char *
excuse_word(const struct drained_workload *workload); // NULL unless it is not waited for
char *describe_attached_volumes(const struct drained_node *node); // NULL without any
char *describe_node_progress(const struct drained_node *node);
char *describe_workload_progress(const struct drained_workload *workload, mono_t now);

// What its replacements are doing; empty if there is nothing to tell yet. It holds no countdown.
char *describe_replacements(const struct drained_workload *workload);

struct time_text describe_span(span_t span); // "0.4s", "12s", "4m05s"
