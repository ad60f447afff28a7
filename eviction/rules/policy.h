// The policy, and the settings that it gives one pod under one taint.
#pragma once

#include "base/text.h"
#include "workload/floor.h"

// The settings that are durations.
enum setting {
    SETTING_GRACE_PERIOD,
    SETTING_MIN_TOLERATION,
    SETTING_MAX_TOLERATION,
    SETTING_LEAD,
    SETTING_TERMINATION_GRACE_PERIOD,
    SETTING_FORCE_AFTER,
    SETTING_MAX_HOLD,
    SETTING_REPLACE_FIRST,
    SETTING_REPLACE_AFTER,
    SETTING_EMPTY_WITHIN,
    SETTING_UNREADY_FOR,
    SETTING_COUNT,
};
#define SETTING_NAMES                                                                              \
    "gracePeriod", "minToleration", "maxToleration", "lead", "terminationGracePeriod",             \
        "forceAfter", "maxHold", "replaceFirst", "replaceAfter", "emptyWithin", "unreadyFor"
extern const char *const setting_names[SETTING_COUNT];

enum rule_action { RULE_UNSET, RULE_EVICT, RULE_SKIP };

// A zeroed struct sets nothing.
struct settings {
    enum rule_action action;
    bool set[SETTING_COUNT];
    span_t value[SETTING_COUNT];
    bool wave_is_set, max_unavailable_is_set;
    int wave;
    struct max_unavailable max_unavailable;
};

// What a rule leaves empty matches everything.
struct rule {
    char *name;
    struct lines taints, namespaces, owner_kinds;
    unsigned workloads; // a bit for each enum workload
    struct selector pod_labels, pod_annotations, node_labels;
    struct settings settings;
};

// A zeroed struct is the default policy.
struct policy {
    bool dry_run, paused;
    bool builtin_is_off;   // only forecasts read it
    bool previews_callers; // only they set it: evictd/eviction stands for another tool's drain
    span_t suspect_after;  // 0 is never
    double max_evictions_per_second;
    unsigned max_nodes_per_minute;
    struct lines drain_taints;
    struct settings defaults;
    struct rule *rules;
    size_t rule_count;
};

// How long another tool's Eviction is held.
struct hold_limits {
    span_t longest;
    span_t in_vain; // where waiting can't help
    bool flat;      // a sibling's move does not start it again
    bool shared;    // it counts from the first held Eviction on the node
};

struct effective_settings {
    const char *rule; // "defaults" if none matched
    bool skip;
    bool lets_finish; // the pod is left until it ends by itself
    span_t value[SETTING_COUNT];
    int wave;
    bool default_hold;           // under evictd/eviction, no rule has set forceAfter
    bool replaced_ahead_of_wave; // its replacement starts while the lower waves leave
    struct max_unavailable max_unavailable;
};

enum taint_kind { TAINT_NOT_READY, TAINT_UNREACHABLE, TAINT_OUT_OF_SERVICE, TAINT_OTHER };
extern const char *const taint_keys[TAINT_OTHER];

enum taint_kind taint_kind(const struct taint *taint); // only NoExecute taints are special
bool node_has_failed(const struct node *node);         // it has one of those three

// Whether it is not-ready or unreachable; if so, `other` becomes the other of the two.
bool taint_outage_twin(const struct taint *taint, struct taint *other);

// The taint of `evictd drain`. It evicts under every policy, and has defaults of its own.
bool taint_is_own_drain(const struct taint *taint);

// No node has this one. Rules see a pod under it while someone else's Eviction of the pod is held.
extern const struct taint eviction_taint;

bool policy_evicts_for(const struct policy *policy, const struct taint *taint);
bool policy_drains_node(const struct policy *policy, const struct node *node); // for any taint
struct effective_settings policy_settings_for(const struct policy *policy, const struct node *node,
                                              const struct pod *pod, const struct taint *taint);
struct hold_limits hold_limits_of(const struct effective_settings *settings,
                                  const struct node *node);

// Whether the pod is taken out of its Services while its node is suspect.
bool policy_sets_suspect_unready(const struct policy *policy, const struct node *node,
                                 const struct pod *pod);
int policy_lowest_wave(const struct policy *policy);
bool policy_reads_annotation(const struct policy *policy, const char *key); // NULL is any
void policy_free(struct policy *policy); // leaves the default policy
