// The managed workload's Service and budget, and the kubelet that undoes a patch of readiness.
#include "tests/sim/model/model.h"

static struct true_workload *const web = &cluster.web;

// The disruption controller takes a moment to see that a pod has been set unready.
static int count_healthy(void)
{
    int healthy = 0;
    for (int slot = 0; slot < cluster.slot_count; slot++) {
        const struct true_pod *pod = cluster.slots[slot];
        healthy += is_managed(pod) && is_alive(pod) && pod->ready &&
                   (!pod->set_unready || sim.now < pod->unready_at + web->budget_lag);
    }
    return healthy;
}

// As the Eviction API does it: a pod that is not Ready spends nothing, and goes while the budget is
// met.
bool budget_allows(const struct true_pod *pod)
{
    return !is_managed(pod) || !is_alive(pod) ||
           count_healthy() - is_ready_in_api(pod) >= web->min_available;
}

static void begin_list(struct request *request)
{
    server_reply(request, ACCEPTED, 200, "{\"metadata\":{\"resourceVersion\":\"1\"},\"items\":[");
}

// Without a Service of its own, the workload has a neighbour's beside it.
void serve_services(struct request *request)
{
    begin_list(request);
    if (web->sync_period && request->namespace == SHOP)
        buffer_printf(&request->reply.body,
                      "{\"metadata\":{\"name\":\"web\",\"namespace\":\"shop\"},"
                      "\"spec\":{\"selector\":{\"app\":\"%s\"}}}",
                      web->has_service ? "web" : "other");
    buffer_puts(&request->reply.body, "]}");
}

void serve_budgets(struct request *request)
{
    int healthy = count_healthy();
    begin_list(request);
    if (web->min_available && request->namespace == SHOP)
        buffer_printf(&request->reply.body,
                      "{\"metadata\":{\"name\":\"web\",\"namespace\":\"shop\"},"
                      "\"spec\":{\"selector\":{\"matchLabels\":{\"app\":\"web\"}}},\"status\":{"
                      "\"disruptionsAllowed\":%d,\"currentHealthy\":%d,\"desiredHealthy\":%d}}",
                      MAX(healthy - web->min_available, 0), healthy, web->min_available);
    buffer_puts(&request->reply.body, "]}");
}

void serve_unready_patch(struct request *request)
{
    if (faults.unready_patches_refused) {
        server_refuse(request, REFUSED, 400, "admission webhook denied the request", "");
        return;
    }
    if (request->route == SET_UNREADY)
        unready_check_patch_landing(request);
    struct true_pod *pod = cluster_edit_pod(request->slot);
    pod->set_unready = true;
    pod->unready_at = sim.now;
    trace("pod %d is set unready", pod->uid);
    server_reply(request, ACCEPTED, 200, render_pod(pod));
}

// Each pod's syncs have a phase of their own. The kubelet writes the condition that it remembers,
// so the time of its last change is the old one.
void kubelets_tick(void)
{
    for (int slot = 0; web->sync_period && faults.api == API_UP && slot < cluster.slot_count;
         slot++) {
        const struct true_pod *pod = cluster.slots[slot];
        span_t phase = (pod->uid / 2) * 3700 * MILLISECOND;
        if (pod->set_unready && is_alive(pod) && !cluster.nodes[pod->node]->unready &&
            (sim.now + phase) / web->sync_period > (pod->unready_at + phase) / web->sync_period) {
            cluster_edit_pod(slot)->set_unready = false;
            trace("the kubelet sets pod %d Ready again", pod->uid);
        }
    }
}
