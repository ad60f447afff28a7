#include "base/intern.h"
#include "eviction/state.h"

// A permanent taint can see a new Job every minute, so the least recent owners are let go.
enum { REMOVALS_BEFORE_DAMPING = 3, OWNERS_PER_NODE = 256 };

static struct loop *find_loop(const struct tracked_node *node, const struct pod *pod,
                              const struct taint *taint)
{
    struct loop *loop;
    DL_FOREACH(node->loops, loop) {
        if (streq(loop->owner, pod->owner_uid) && taint_same(&loop->taint, taint))
            break;
    }
    return loop;
}

static void drop_loop(struct tracked_node *node, struct loop *loop)
{
    for (struct tracked_pod *tracked = node->pods; tracked; tracked = tracked->next) {
        if (tracked->loop == loop)
            tracked->loop = NULL;
    }
    DL_DELETE(node->loops, loop);
    node->loop_count--;
    intern_release(loop->owner);
    taint_free(&loop->taint);
    free(loop);
}

void loop_count_removal(struct tracked_node *node, const struct tracked_pod *tracked)
{
    if (!tracked->latecomer || !*tracked->pod->owner_uid ||
        !clocks_find(&node->clocks, &tracked->cause.taint))
        return;
    struct loop *loop = find_loop(node, tracked->pod, &tracked->cause.taint);
    if (loop) {
        DL_DELETE(node->loops, loop);
    } else {
        if (node->loop_count == OWNERS_PER_NODE)
            drop_loop(node, node->loops);
        loop = xcalloc(1, sizeof *loop);
        *loop = (struct loop){intern(tracked->pod->owner_uid), taint_copy(&tracked->cause.taint)};
        node->loop_count++;
    }
    DL_APPEND(node->loops, loop);
    loop->removed++;
}

bool loop_damp(struct tracked_pod *tracked, const struct taint *taint)
{
    if (!tracked->latecomer || tracked->loop)
        return false;
    const struct loop *loop = find_loop(tracked->node, tracked->pod, taint);
    if (!loop || loop->removed < REMOVALS_BEFORE_DAMPING)
        return false;
    tracked->loop = loop;
    tracked->loop_wait =
        span_doubled(5 * SECOND, loop->removed - REMOVALS_BEFORE_DAMPING, 5 * MINUTE);
    return true;
}

void loops_end(struct tracked_node *node, const struct taint *taint)
{
    struct loop *loop, *next;
    DL_FOREACH_SAFE(node->loops, loop, next) {
        if (!taint || taint_same(&loop->taint, taint))
            drop_loop(node, loop);
    }
}

static void drop_absence(struct tracked_node *node, size_t index)
{
    pod_free(node->absences[index].pod);
    cause_free(&node->absences[index].cause);
    node->absences[index] = node->absences[--node->absence_count];
}

void absence_add(struct tracked_node *node, struct tracked_pod *tracked)
{
    for (size_t i = node->absence_count; i--;) {
        if (node->absence_count == OWNERS_PER_NODE ||
            streq(node->absences[i].pod->owner_uid, tracked->pod->owner_uid))
            drop_absence(node, i);
    }
    *APPEND(node->absences, node->absence_count) = (struct absence){tracked->pod, tracked->cause};
    tracked->pod = NULL;
    tracked->cause = (struct cause){0};
}

void absences_review(struct engine *engine, struct tracked_node *node)
{
    for (size_t i = node->absence_count; i--;) {
        const struct absence *absence = &node->absences[i];
        if (!taints_admit(absence->pod, node->node))
            continue;
        if (engine->active)
            engine->hooks.on_notice(
                engine->hooks.context,
                &(struct notice){NOTICE_DAEMON_SET_MAY_RETURN, absence->pod, &absence->cause});
        drop_absence(node, i);
    }
}

void absences_free(struct tracked_node *node)
{
    while (node->absence_count)
        drop_absence(node, 0);
    free(node->absences);
}
