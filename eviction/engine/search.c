#include "eviction/engine/search.h"

#include "eviction/timing.h"

bool next_search(struct engine *engine, const struct bucket *api, mono_t now, struct action *action,
                 mono_t *wake)
{
    struct detached_search *search = &engine->search;
    mono_t search_at = search->in_flight ? NEVER : search->at;
    if (search_at > now) {
        *wake = MIN(*wake, search_at);
    } else if (may_send(engine, api, 0, now, wake)) {
        search->at = now < search->until ? search->until : NEVER;
        search->in_flight = true;
        engine->side_requests++;
        *action = (struct action){ACTION_LIST_DETACHED, search};
        return true;
    }
    return false;
}

void search_again(struct engine *engine, mono_t now)
{
    if (!engine->sink.leading)
        return;
    engine->search.at = MIN(engine->search.at, now + SEARCH_AGAIN_AFTER);
    engine->search.until = MAX(engine->search.until, now + SEARCH_AGAIN_AFTER);
}

void restart_search(struct engine *engine, mono_t now)
{
    if (engine->search.in_flight)
        engine->hooks.abort_request(engine->hooks.context, &engine->search);
    engine->side_requests -= engine->search.in_flight;
    engine->search =
        (struct detached_search){engine->sink.leading ? now : NEVER, now + REQUEST_LANDS_WITHIN};
}

void engine_detached_pods_listed(struct engine *engine, struct pod_list list, span_t retry_after,
                                 mono_t now)
{
    struct detached_search *search = &engine->search;
    for (size_t i = 0; i < list.count; i++) {
        struct cached_node *node = cache_find_node(engine, list.pods[i]->node);
        if (pod_awaits_give_back(list.pods[i]) && !node) {
            search_again(engine, now);
        } else if (pod_awaits_give_back(list.pods[i])) {
            node->list_after = MAX(node->list_after, now);
            mark_node_dirty(engine, node, now);
        }
        pod_free(list.pods[i]);
    }
    search->in_flight = false;
    engine->side_requests--;
    span_t wait = span_doubled(SECOND, search->failures, MINUTE);
    search->failures = list.version ? 0 : search->failures + 1;
    if (!list.version)
        search->at = now + MAX(wait, retry_after);
}
