#include "workload/counts.h"

bool member_is_leaving(const struct member *member)
{
    return member->request == REQUEST_REMOVING || member->request == REQUEST_DOUBTFUL ||
           member->request == REQUEST_REMOVED || (member->set_unready && !member->node_down);
}

static void count_detached(struct counts *counts, const struct member *member)
{
    const struct candidate *candidate = member->candidate;
    counts->detached++;
    if (!candidate)
        return;
    counts->first_detached_at = MIN(counts->first_detached_at, candidate->detached_at);
    if (member->ready && !member->node_down)
        counts->recorded = MAX(counts->recorded, candidate->available);
}

struct counts count_members(const struct workload_view *workload, mono_t now)
{
    struct counts counts = {
        .first_detached_at = NEVER, .available_since = NEVER, .changes_at = NEVER};
    for (size_t i = 0; i < workload->count; i++) {
        const struct member *member = workload->members[i];
        mono_t available_at = member_available_at(member, workload->owner);
        bool available = available_at <= now;
        if (member->state != MEMBER_ACTIVE)
            continue;
        counts.available_since = MIN(counts.available_since, available_at);
        counts.surge += !member->node_down && !member->set_unready &&
                        (member->detached ? member->request != REQUEST_REMOVED : member->detaching);
        counts.surge_ahead += member->detached && !member->node_down && member->candidate &&
                              member->candidate->awaits_wave;
        counts.attached += !member->detached && member->request != REQUEST_REMOVED;
        counts.removing += available && member->request == REQUEST_REMOVING;
        // One that is in flight is still its own candidate, and waits for the same replacement.
        if (member->detached && member->candidate && member_is_leaving(member))
            counts.first_detached_at =
                MIN(counts.first_detached_at, member->candidate->detached_at);
        if (member_is_leaving(member))
            continue;
        if (member->detached)
            count_detached(&counts, member);
        counts.ready += available_at != NEVER;
        counts.available += available;
        counts.owned += available && !member->detached && !member->detaching;
        counts.lasting += available && (member->detached || !member->landed_on_tainted_node);
        counts.staying +=
            available && !member->detached && !(member->candidate && member->candidate->due);
        if (!available) {
            counts.changes_at = MIN(counts.changes_at, available_at);
            counts.absent = member;
        }
    }
    return counts;
}

bool has_standby(const struct workload_view *workload, const struct counts *counts,
                 const struct member *member, mono_t since)
{
    if (!member->ready || member->node_down || counts->ready > !member_is_leaving(member))
        return false;
    for (size_t i = 0; i < workload->count; i++) {
        const struct member *other = workload->members[i];
        if (other->state == MEMBER_ACTIVE && !other->ready && *other->node && !other->node_down &&
            !other->trouble && other->owner_uid == member->owner_uid &&
            MAX(other->ready_at, other->runs_unready_since) <= since && !member_is_leaving(other))
            return true;
    }
    return false;
}

static int distance(const struct member *member)
{
    return member->unschedulable ? 3 : !*member->node ? 2 : member->trouble != NULL;
}

struct new_pods count_new_pods(const struct workload_view *workload, const struct counts *counts,
                               mono_t since, mono_t now)
{
    struct new_pods found = {0};
    if (workload->owner && workload->complete)
        found.missing = MAX(workload->owner->replicas - counts->attached, 0);
    for (size_t i = 0; i < workload->count; i++) {
        const struct member *member = workload->members[i];
        if (member->state != MEMBER_ACTIVE || member->detached ||
            member->request == REQUEST_REMOVED || member->created_at < since)
            continue;
        if (member_available_at(member, workload->owner) <= now &&
            !member->landed_on_tainted_node && !member_is_leaving(member)) {
            if (!found.newest || member->created_at >= found.newest->created_at)
                found.newest = member;
            continue;
        }
        found.starting += *member->node != '\0';
        found.unscheduled += !*member->node;
        found.kept_out += !*member->node && member->kept_out;
        if (!found.worst || distance(member) > distance(found.worst))
            found.worst = member;
    }
    return found;
}
