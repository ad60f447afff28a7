#include "controller/outage_reads.h"

#include "base/text.h"
#include "k8s/workloads.h"
#include "model/kinds.h"

// The pause between rounds is a twentieth of the youngest outage's age, up to this.
#define LONGEST_PAUSE MINUTE

static void read_next(struct outage_reads *reads);

static void on_read(void *context, const struct reply *reply)
{
    struct outage_reads *reads = context;
    AUTO_JSON owner = reply_object(reply);
    json_t *outage = json_array_get(reads->waiting, 0);
    reads->request = NULL;
    if (reply->status == 404 ||
        (owner && (json_integer_value(json_at(owner, "status.availableReplicas")) ||
                   !json_integer_value(json_at(owner, "spec.replicas")))))
        history_end_outage(reads->history, outage, reads->rounds == 1 ? ENDED_EARLIER : ENDED_NOW);
    json_array_remove(reads->waiting, 0);
    read_next(reads);
}

static void read_next(struct outage_reads *reads)
{
    while (!reads->request && json_array_size(reads->waiting)) {
        json_t *outage = json_array_get(reads->waiting, 0);
        AUTO_FREE char *text = xstrdup(json_text_at(outage, "workload"));
        char *name = text;
        int index = text_index(strsep(&name, "/"), workload_names);
        enum workload kind = index < 0 ? WORKLOAD_OTHER : (enum workload)index;
        if (!name || !workload_kinds[kind].resource) {
            history_end_outage(reads->history, outage, ENDED_UNSEEN);
            json_array_remove(reads->waiting, 0);
            continue;
        }
        struct call call = {
            .timeout = 10 * SECOND, .unmetered = true, .on_reply = on_read, .context = reads};
        reads->request =
            call_get_owner(reads->client, call, kind, json_text_at(outage, "namespace"), name);
    }
}

void outage_reads_offer(struct outage_reads *reads, json_t *outages, mono_t now)
{
    if (reads->request || now < reads->next_round_at || !json_array_size(outages))
        return;
    span_t pause = LONGEST_PAUSE;
    size_t i;
    const json_t *outage;
    json_array_foreach(outages, i, outage) {
        wall_t began = json_time_at(outage, "began");
        pause = MIN(pause, (now - mono_from_wall(began, moment_now())) / 20);
    }
    reads->next_round_at = now + pause;
    reads->rounds++;
    replace_json(&reads->waiting, json_copy(outages));
    read_next(reads);
}

void outage_reads_stop(struct outage_reads *reads)
{
    client_cancel(&reads->request);
    json_decref(reads->waiting);
    *reads = (struct outage_reads){reads->client, reads->history};
}
