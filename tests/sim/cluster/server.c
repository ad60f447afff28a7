// Serves what has got past the faults, and keeps the Lease and the ledger.
#include "tests/sim/model/model.h"

#include <inttypes.h>

#define WEBHOOK_TIMEOUT (30 * SECOND)

// Its version is 0 while it does not exist.
static struct stored {
    const char *name, *key;
    uint64_t version;
    char *content;
} lease, ledger;

static const struct replica *holder;
static mono_t lease_written_at;
static struct ledger_change ledger_change;

static void store(struct stored *object, const char *content)
{
    cluster.version++;
    object->version = content ? cluster.version : 0;
    replace_string(&object->content, xstrdup(content));
    if (object == &ledger) {
        ledger_change = (struct ledger_change){cluster.version, sim.now, content != NULL};
        watches_wake(WATCH_LEDGER);
    }
}

void server_begin(void)
{
    lease = (struct stored){"evictd", "spec"};
    ledger = (struct stored){"evictd-ledger", "data"};
    holder = NULL;
    lease_written_at = 0;
    ledger_change = (struct ledger_change){0};
    if (faults.ledger == LEDGER_NEWER)
        store(&ledger, "{\"version\":\"2\"}");
}

void server_reply(struct request *request, enum answer answer, long status, const char *body)
{
    request->answer = answer;
    request->reply.status = status;
    buffer_clear(&request->reply.body);
    buffer_puts(&request->reply.body, body);
}

void server_refuse(struct request *request, enum answer answer, long status, const char *message,
                   const char *details)
{
    server_reply(request, answer, status, "");
    buffer_printf(&request->reply.body,
                  "{\"kind\":\"Status\",\"message\":\"%s\",\"details\":{%s},\"code\":%ld}", message,
                  details, status);
}

static void serve_stored(struct request *request, const struct stored *object)
{
    if (!object->version) {
        server_refuse(request, NOT_FOUND, 404, "not found", "");
        return;
    }
    server_reply(request, ACCEPTED, 200, "");
    buffer_printf(&request->reply.body,
                  "{\"metadata\":{\"name\":\"%s\",\"resourceVersion\":\"%" PRIu64 "\"},\"%s\":%s}",
                  object->name, object->version, object->key, object->content);
}

// An apply has no version. It conflicts with the fields of another writer only.
static bool update(struct request *request, struct stored *object)
{
    bool applies = streq(request->call.method, "PATCH") && !request->version;
    if (!object->version && request->version) {
        server_refuse(request, NOT_FOUND, 404, "not found", "");
        return false;
    }
    if (applies ? faults.ledger == LEDGER_NEWER : request->version != object->version) {
        server_refuse(request, FAILED, 409, "the object has been modified", "");
        return false;
    }
    store(object, request->content);
    serve_stored(request, object);
    return true;
}

void server_damage_ledger(void)
{
    static const char *const damaged[] = {NULL, NULL, "{\"starts\":\"x\"}", "{\"version\":\"x\"}"};
    if (faults.ledger != LEDGER_WORKS || !ledger.version)
        return;
    store(&ledger, damaged[roll(COUNT(damaged))]);
    trace("the ledger becomes %s", ledger.content ? ledger.content : "absent");
    model_note_ledger_damaged();
}

struct ledger_change server_last_ledger_change(void)
{
    return ledger_change;
}

const struct replica *server_lease_holder(void)
{
    return holder;
}

mono_t server_lease_written_at(void)
{
    return lease_written_at;
}

static bool take_seat(struct request *request)
{
    int taken = 0;
    for (const struct request *each = network_requests; each; each = each->next)
        taken += each->seated && each->stage == IN_ADMISSION && !each->cancelled;
    return request->seated = taken < faults.seats;
}

span_t server_admit(struct request *request)
{
    if (request->route == READ_NODE && faults.unreadable[request->node] && faults.reads_hang)
        return MINUTE;
    if (request->route == LIST_PODS && faults.lists_take[request->node]) {
        model_note_fault(faults.lists_take[request->node]); // the first list runs alone
        return faults.lists_take[request->node];
    }
    if (is_removal(request->route) && faults.seats)
        return take_seat(request) ? faults.seat_time : 0;
    if (((request->route == EVICT || request->route == DRY_RUN) &&
         !faults.webhook_skips_evictions) ||
        request->route == DELETE_POD || request->route == DETACH)
        return MIN(faults.webhook_takes[request->namespace], WEBHOOK_TIMEOUT);
    return 0;
}

static void serve_node(struct request *request)
{
    const struct true_node *node = cluster.nodes[request->node];
    if (faults.unreadable[request->node]) {
        server_refuse(request, FAILED, 500, "Internal error occurred", "");
    } else if (!node->exists) {
        server_refuse(request, NOT_FOUND, 404, "not found", "\"kind\":\"nodes\"");
    } else {
        request->nodes[request->node] = node;
        server_reply(request, ACCEPTED, 200, render_node(node));
    }
}

static void serve_lease_write(struct request *request)
{
    if (!update(request, &lease))
        return;
    holder = request->names_holder ? request->replica : NULL;
    lease_written_at = sim.now;
}

static void serve_ledger(struct request *request)
{
    if (faults.ledger == LEDGER_FORBIDDEN ||
        (request->route == WATCH_LEDGER && faults.ledger_watch_forbidden)) {
        server_refuse(request, FORBIDDEN, 403, "User cannot get resource \\\"configmaps\\\"", "");
    } else if (request->route == WATCH_LEDGER) {
        // From any version, a watch shows what exists and no earlier deletion.
        if (!request->version && !ledger.version)
            request->version = cluster.version;
        serve_watch(request);
    } else if (request->route == READ_LEDGER) {
        serve_stored(request, &ledger);
        model_note_ledger_read(request);
    } else if (update(request, &ledger)) {
        trace("the ledger holds %s", ledger.content);
        model_note_ledger_written(request);
    }
}

void server_serve(struct request *request)
{
    switch (request->route) {
    case LIST_NODES:
        serve_node_list(request);
        break;
    case LIST_PODS:
    case LIST_SIBLINGS:
    case LIST_DETACHED:
    case LIST_BUDGET_PODS:
    case FIND_POD:
        serve_pod_list(request);
        break;
    case READ_OWNER:
        serve_owner(request);
        break;
    case WAKE_SET:
        serve_wake(request);
        break;
    case READ_CLAIM:
        serve_claim(request);
        break;
    case LIST_SERVICES:
        serve_services(request);
        break;
    case LIST_BUDGETS:
        serve_budgets(request);
        break;
    case WATCH_NODES:
    case WATCH_PODS:
        serve_watch(request);
        break;
    case READ_NODE:
        serve_node(request);
        break;
    case DRY_RUN:
    case SET_UNREADY:
    case EVICT:
    case PATCH_POD:
    case DELETE_POD:
    case DETACH:
    case GIVE_BACK:
    case CLEAR_DISRUPTION:
    case UNREADY_TO_GO_BACK:
    case ANNOTATE:
        serve_removal(request);
        break;
    case READ_LEASE:
        serve_stored(request, &lease);
        break;
    case WRITE_LEASE:
        serve_lease_write(request);
        break;
    case READ_LEDGER:
    case WRITE_LEDGER:
    case WATCH_LEDGER:
        serve_ledger(request);
        break;
    case REVIEW_ACCESS:
        server_reply(request, ACCEPTED, 201, "{\"status\":{\"allowed\":true}}");
        break;
    default:
        server_reply(request, ACCEPTED, 200, "{}");
    }
}

void server_end(void)
{
    free(lease.content);
    free(ledger.content);
}
