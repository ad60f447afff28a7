// Evictions, status patches and DELETEs, with the replies that a real API server gives.
#include "tests/sim/model/model.h"

static void refuse(struct request *request, enum stance stance)
{
    request->by_budget = stance == BUDGET_REFUSES;
    if (stance == BUDGET_REFUSES)
        server_refuse(request, REFUSED, 429,
                      "Cannot evict pod as it would violate the pod's disruption budget.",
                      "\"causes\":[{\"reason\":\"DisruptionBudget\",\"message\":\"needs 1\"}]");
    else if (stance == BUDGETS_OVERLAP)
        server_refuse(request, REFUSED, 500, "This pod has more than one PodDisruptionBudget", "");
    else if (stance == ADMISSION_DENIES)
        server_refuse(request, REFUSED, 400, "admission webhook denied the request", "");
    else
        server_refuse(request, REFUSED, 500, "Internal error occurred: failed calling webhook", "");
}

// Whether it was turned away before the pod was looked up.
static bool turn_away(struct request *request)
{
    enum namespace_phase phase = cluster.phases[request->namespace];
    if (faults.seats && !request->seated) {
        server_reply(request, THROTTLED, 429, "Too many requests, please try again later.");
        request->reply.retry_after = SECOND;
    } else if ((request->route == DELETE_POD && faults.deletes_forbidden) ||
               ((request->route == PATCH_POD || request->route == DETACH ||
                 request->route == SET_UNREADY || request->route == UNREADY_TO_GO_BACK) &&
                faults.patches_forbidden)) {
        server_refuse(request, FORBIDDEN, 403, "User cannot delete resource \\\"pods\\\"", "");
    } else if (request->route == EVICT && phase == NAMESPACE_TERMINATING) {
        server_refuse(request, REFUSED_FOR_NAMESPACE, 403, "the namespace is being terminated",
                      "\"causes\":[{\"reason\":\"NamespaceTerminating\"}]");
    } else if (request->route == EVICT && phase == NAMESPACE_VANISHED) {
        server_refuse(request, REFUSED_FOR_NAMESPACE, 404, "namespaces not found",
                      "\"kind\":\"namespaces\"");
    }
    return request->answer != NO_ANSWER;
}

// ALLOWS if nothing refuses it.
static enum stance stance_on(const struct request *request, const struct true_pod *pod)
{
    enum stance stance = cluster.stances[pod->namespace][pod->owner];
    if (request->route == DRY_RUN && faults.dry_runs_skip_admission && stance == ADMISSION_DENIES)
        stance = ALLOWS;
    if (request->route != EVICT && request->route != DRY_RUN)
        return request->route == DELETE_POD && stance == ADMISSION_DENIES &&
                       faults.admission_denies_deletes
                   ? stance
                   : ALLOWS;
    if (stance == BUDGET_REFUSES && faults.budgets_relent && one_in(6))
        stance = ALLOWS;
    return stance == ALLOWS && !budget_allows(pod) ? BUDGET_REFUSES : stance;
}

static void annotate(const struct request *request, struct true_pod *pod)
{
    if (!request->annotates && !request->drops_annotation)
        return;
    pod->annotated = request->annotates;
    trace("pod %d %s its annotation", pod->uid, pod->annotated ? "gets" : "loses");
}

static void patch_version(struct request *request, const struct true_pod *old)
{
    bool detaches = request->route == DETACH;
    if (request->version && request->version != old->version) {
        server_refuse(request, FAILED, 409, "the object has been modified", "");
        return;
    }
    if (request->route == SET_UNREADY || request->route == UNREADY_TO_GO_BACK) {
        serve_unready_patch(request);
        return;
    }
    if (request->route == GIVE_BACK && faults.give_backs_refused) {
        server_refuse(request, REFUSED, 400, "admission webhook denied the request", "");
        return;
    }
    if (request->route == CLEAR_DISRUPTION) {
        cluster_edit_pod(old->slot)->disruption = NULL;
    } else if (request->route == ANNOTATE) {
        annotate(request, cluster_edit_pod(old->slot));
    } else if (!detaches || !faults.owners_stay) {
        struct true_pod *pod = cluster_edit_pod(old->slot);
        pod->detached = detaches;
        annotate(request, pod);
        pod->record = detaches ? xstrdup(request->content) : NULL;
        if (detaches)
            cluster.records[cluster.record_count++] = (char *)pod->record;
        trace("pod %d is %s", pod->uid, detaches ? "detached" : "given back");
        request->changed_owner = true;
        model_note_owner_change(request);
    }
    server_reply(request, ACCEPTED, 200, render_pod(cluster.slots[old->slot]));
}

void serve_removal(struct request *request)
{
    const struct true_pod *pod = cluster.slots[request->slot];
    enum stance stance = stance_on(request, pod);
    bool evicts = request->route == EVICT;
    if (turn_away(request))
        return;
    if (!pod->exists) {
        server_refuse(request, NOT_FOUND, 404, "not found", "\"kind\":\"pods\"");
    } else if (pod->uid != request->uid) {
        server_refuse(request, NOT_FOUND, 409, "Precondition failed: UID in precondition", "");
    } else if (!pod->terminating && stance != ALLOWS) {
        refuse(request, stance);
    } else if (request->route == DRY_RUN) {
        server_reply(request, ACCEPTED, 201, "{}");
    } else if (only_prepares(request->route) || is_return(request->route)) {
        patch_version(request, pod);
    } else if (request->version && request->version != pod->version) {
        server_refuse(request, FAILED, 409,
                      "Precondition failed: ResourceVersion in precondition does not match", "");
    } else {
        server_reply(request, ACCEPTED, evicts ? 201 : 200, "{}");
        if (evicts && !pod->terminating)
            unready_check_eviction_landing(request);
        if (request->route != PATCH_POD && !pod->terminating)
            floor_check_landing(request);
        if (request->route == PATCH_POD && !pod->disruption)
            cluster_edit_pod(pod->slot)->disruption = "DeletionByEvictd";
        else if (request->route != PATCH_POD && !pod->terminating)
            cluster_terminate(pod->slot, evicts ? "EvictionByEvictionAPI" : NULL);
    }
}
