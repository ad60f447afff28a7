#include "drain/leader.h"

#include "drain/answer.h"
#include "k8s/lease.h"
#include "k8s/listing.h"

// A leader renews every 2 s, and a standby takes a released Lease as soon.
#define PATIENCE (3 * SECOND)

span_t lease_lasts(const json_t *lease)
{
    json_int_t seconds = json_integer_value(json_at(lease, "spec.leaseDurationSeconds"));
    return span_times(MAX(seconds, 0), SECOND);
}

// A change since `earlier` shows a leader whatever its clock says.
static enum leader judge(const json_t *leases, const json_t *earlier, wall_t now, char **holder)
{
    enum leader best = LEADER_NONE;
    size_t i;
    const json_t *lease;
    json_array_foreach(leases, i, lease) {
        wall_t renewed;
        if (!wall_parse(json_text_at(lease, "spec.renewTime"), &renewed))
            continue;
        bool fresh = llabs(now.ms - renewed.ms) < lease_lasts(lease) / MILLISECOND;
        bool changed = earlier && !json_equal(lease, json_array_get(earlier, i));
        const char *identity = json_text_at(lease, "spec.holderIdentity");
        if (*identity && (fresh || changed)) {
            if (holder)
                *holder = xstrdup(identity);
            return LEADER_LIVE;
        }
        best = LEADER_LAPSED;
    }
    return best;
}

enum leader leader_find(struct client *client, const char *namespace, char **holder)
{
    AUTO_FREE char *path = listing_path("/apis/coordination.k8s.io/v1", namespace, "leases",
                                        "metadata.name", LEASE_NAME);
    AUTO_JSON earlier = NULL;
    for (mono_t until = mono_now() + PATIENCE;; serve_loop_for(SECOND / 2)) {
        AUTO_ANSWER list = exchange(client, path, NULL);
        if (!list.body)
            return LEADER_UNKNOWN;
        json_t *leases = json_at(list.body, "items");
        enum leader leader = judge(leases, earlier, client_server_time(client), holder);
        if (leader != LEADER_LAPSED || mono_now() >= until)
            return leader;
        replace_json(&earlier, json_incref(leases));
    }
}
