#include "eviction/absences.h"

// DaemonSets can come and go under a permanent taint, so the list is bounded.
enum { ABSENCES_PER_NODE = 256 };

struct absence {
    struct pod *pod;
    struct cause cause;
};

static void drop_absence(struct absences *absences, size_t index)
{
    pod_free(absences->items[index].pod);
    cause_free(&absences->items[index].cause);
    absences->items[index] = absences->items[--absences->count];
}

void absences_add(struct absences *absences, struct pod *pod, struct cause cause)
{
    for (size_t i = absences->count; i--;) {
        if (absences->count == ABSENCES_PER_NODE ||
            streq(absences->items[i].pod->owner_uid, pod->owner_uid))
            drop_absence(absences, i);
    }
    *APPEND(absences->items, absences->count) = (struct absence){pod, cause};
}

void absences_update(struct absences *absences, const struct node *node,
                     const struct notice_sink *sink)
{
    for (size_t i = absences->count; i--;) {
        const struct absence *absence = &absences->items[i];
        if (!taints_admit(absence->pod, node))
            continue;
        notice_send(sink, &(struct notice){.kind = NOTICE_DAEMON_SET_MAY_RETURN,
                                           .pod = absence->pod,
                                           .cause = &absence->cause});
        drop_absence(absences, i);
    }
}

void absences_free(struct absences *absences)
{
    while (absences->count)
        drop_absence(absences, 0);
    free(absences->items);
}
