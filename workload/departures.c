#include "workload/departures.h"

#include "model/kinds.h"

static bool is_new(const struct workload_view *workload, const struct member *member)
{
    return (member->state == MEMBER_ACTIVE || member->state == MEMBER_SUCCEEDED) &&
           !member->detached && !member->matched_as_replacement &&
           member->created_at >= workload->new_since;
}

static bool has_started(const struct member *member)
{
    return member->ready || member->state == MEMBER_SUCCEEDED;
}

static bool is_wanted(const struct workload_view *workload, const struct departure *departure)
{
    const struct owner *owner = workload->owner;
    int64_t ordinal = pod_ordinal(departure->name);
    if (!owner || workload->read_at < departure->left_at)
        return true;
    if (workload_kinds[workload->kind].keeps_names && ordinal >= 0)
        return ordinal >= owner->first_ordinal && ordinal - owner->first_ordinal < owner->replicas;
    return owner->replicas;
}

static struct member *find_namesake(const struct workload_view *workload, const char *name)
{
    for (size_t i = 0; i < workload->count; i++) {
        struct member *member = workload->members[i];
        if (member->state == MEMBER_ACTIVE && streq(member->name, name))
            return member;
    }
    return NULL;
}

// How many more pods have left than the workload lacks: their replacements came first, or it has
// been scaled down.
static int64_t count_made_up_for(const struct workload_view *workload, const struct counts *counts)
{
    if (!workload->owner || !workload->complete)
        return 0;
    int64_t lacking = MAX(workload->owner->replicas - counts->attached, 0) - counts->detached;
    for (size_t i = 0; i < workload->count; i++)
        lacking += is_new(workload, workload->members[i]) && !has_started(workload->members[i]);
    int64_t departures = 0;
    for (const struct departure *each = workload->departures; each; each = each->next)
        departures++;
    return departures - MAX(lacking, 0);
}

// The next new pod from `*cursor` on: one that has started since then, or with NEVER one that has
// not.
static struct member *take(const struct workload_view *workload, size_t *cursor, mono_t since)
{
    while (*cursor < workload->count) {
        struct member *member = workload->members[(*cursor)++];
        if (is_new(workload, member) && has_started(member) == (since != NEVER) &&
            (since == NEVER || member->ready_at >= since || member->state == MEMBER_SUCCEEDED)) {
            member->matched_as_replacement = true;
            return member;
        }
    }
    return NULL;
}

void match_departures(const struct workload_view *workload, const struct counts *counts)
{
    int64_t made_up_for = count_made_up_for(workload, counts);
    size_t started_since = 0, started = 0, starting = 0;
    for (struct departure *each = workload->departures; each; each = each->next) {
        bool wanted = is_wanted(workload, each);
        if (workload_kinds[workload->kind].keeps_names) {
            each->replacement = find_namesake(workload, each->name);
        } else {
            bool whole = made_up_for-- > 0;
            // A sibling that was created just before the pod left can pass for a new pod.
            each->replacement =
                whole && each->was_detached ? NULL : take(workload, &started_since, each->left_at);
            if (!each->replacement && whole)
                each->replacement = take(workload, &started, LONG_AGO);
            // An owner that was read earlier may have been scaled up since.
            wanted &= !whole || workload->read_at < each->left_at;
            if (!each->replacement && wanted)
                each->replacement = take(workload, &starting, NEVER);
        }
        each->state = each->replacement && has_started(each->replacement) ? DEPARTURE_RECOVERED
                      : wanted                                            ? DEPARTURE_LACKING
                                                                          : DEPARTURE_UNWANTED;
    }
}
