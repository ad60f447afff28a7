// Where one pod stands in its workload, and the answers that step.c's rules choose between.
// Only workload/ uses it.
#pragma once

#include "workload/counts.h"

// What one step has counted.
struct scene {
    const struct workload_view *workload;
    struct counts counts;
    struct new_pods replacements; // of the detached pods
    bool has_replaced_pod; // whose Eviction only the limits hold up, which is no lack of progress
    mono_t now;
};

// One pod in it.
struct standing {
    const struct scene *scene;
    const struct member *member;
    const struct candidate *pod;
    bool has_floor;
    const char *overlap_obstacle;
    int64_t floor;
    int64_t others, lasting_others; // that are available
    bool spares_floor;              // it stands without this pod
    bool has_standby;
    bool on_dead_node; // its node is down, and is no longer taken to be blinking
    span_t patience;   // replaceFirst, where that applies
    mono_t waiting_since, replacing_since; // as in struct wait_starts
};

struct scene scene_of(const struct workload_view *workload, mono_t now);
struct standing standing_of(const struct scene *scene, const struct member *member);

span_t replace_first_of(const struct candidate *candidate); // 0 for a kind that can't overlap

// Until when a pod that seems to serve nobody keeps its floor, as it may serve again.
mono_t blip_ends_at(const struct member *member, const struct candidate *pod);
bool quota_has_refused(const struct scene *scene);
bool is_known(const struct standing *s); // its owner, its siblings and its claims have been read
bool is_no_longer_wanted(const struct standing *s); // after a scale-down or a deletion
bool is_replaced(const struct standing *s);
bool time_is_up(const struct standing *s); // replaceFirst has passed
bool has_room_to_surge(const struct standing *s);

// Whether it may go ahead of a replacement that needs it gone. Without a floor, nothing says so.
bool may_make_way(const struct standing *s);
mono_t goes_back_at(const struct standing *s); // NEVER while that would cost its workload a pod
bool may_go_back(const struct standing *s);

struct pod_step make_step(const struct standing *s, enum pod_action action, enum step_reason reason,
                          const char *obstacle);
struct pod_step keep_for(const struct standing *s, enum step_reason reason);
struct pod_step keep_until(const struct standing *s, enum step_reason reason, mono_t until);
struct pod_step release_as_replaced(const struct standing *s);

// The pod goes with no replacement if the floor allows, and else waits for the floor.
struct pod_step release_within_floor(const struct standing *s, enum step_reason reason,
                                     const char *obstacle);
