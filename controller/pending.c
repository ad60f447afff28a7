#include "controller/pending.h"

#include "base/intern.h"

#include <utlist.h>

struct pending_request *pending_add(struct requests *requests, const struct action *action)
{
    struct pending_request *pending = xcalloc(1, sizeof *pending);
    *pending = (struct pending_request){.requests = requests,
                                        .ticket = action->ticket,
                                        .kind = action->kind,
                                        .node = intern(action->node)};
    DL_APPEND(requests->pending, pending);
    return pending;
}

void pending_finish(struct pending_request *pending)
{
    DL_DELETE(pending->requests->pending, pending);
    listing_stop(&pending->listing);
    intern_release(pending->node);
    while (pending->listed.count)
        pod_free(pending->listed.pods[--pending->listed.count]);
    free(pending->listed.pods);
    service_list_free(&pending->services);
    budget_list_free(&pending->budgets);
    free(pending);
}
