#include "drain/node_edit.h"

#include "drain/answer.h"
#include "drain/balancers.h"
#include "drain/record.h"
#include "k8s/calls.h"
#include "k8s/decode.h"

enum { CONFLICTS = 30, FAULTS = 3 };

static json_t *patch_for(const struct node_edit *edit, const json_t *node, struct client *client)
{
    struct time_text now = wall_format(client_server_time(client), 0);
    switch (edit->kind) {
    case EDIT_CORDON:
        return patch_to_cordon(node);
    case EDIT_FENCE:
        return edit->is_ready ? NULL : patch_to_fence(node, now.text);
    case EDIT_RECORD:
        return patch_to_record(node, edit->workloads);
    case EDIT_EXCLUDE:
        return patch_to_exclude(node);
    case EDIT_UNDRAIN:
        return patch_to_undrain(node);
    default:
        return patch_to_drain(node, edit->workloads, now.text, edit->by);
    }
}

// `first` is false after a patch that may have taken effect, so that the findings still hold.
static struct answer try_once(struct node_edit *edit, struct client *client, bool first)
{
    AUTO_FREE char *path = node_path(edit->node);
    struct answer read = exchange(client, path, NULL);
    if (!read.body)
        return read;
    bool tainted = find_drain_taint(read.body);
    bool cordoned = json_is_true(json_at(read.body, "spec.unschedulable"));
    if (first || !edit->version) {
        edit->was_tainted = tainted;
        edit->was_cordoned = cordoned;
        edit->cordon_was_ours = node_was_cordoned_by_drain(read.body);
        edit->was_fenced = find_fence(read.body);
        edit->fence_was_ours = node_was_fenced_by_drain(read.body);
    }
    edit->is_ready = node_is_ready(read.body);
    edit->version = decode_version(read.body);
    edit->undrained = (edit->needs_taint && !tainted) || (edit->needs_cordon && !cordoned);
    AUTO_JSON patch = edit->undrained ? NULL : patch_for(edit, read.body, client);
    if (!patch)
        return read;
    answer_free(&read);
    AUTO_FREE char *target = xasprintf("%s?fieldManager=evictd-drain%s", path,
                                       edit->kind == EDIT_TRY_DRAIN ? "&dryRun=All" : "");
    return exchange(client, target, patch);
}

bool node_edit_apply(struct node_edit *edit, struct client *client, struct error *error)
{
    for (unsigned conflicts = 0, faults = 0;;) {
        AUTO_ANSWER last = try_once(edit, client, !faults);
        edit->deleted = last.status == 404;
        if (last.body) {
            edit->version = decode_version(last.body);
            edit->excluded_for = exclusion_age(last.body, client_server_time(client));
        }
        if (last.body || edit->deleted)
            return true;
        // The client does not repeat a write that may have taken effect. This one is safe to
        // repeat.
        bool passing = !last.status || last.status >= 500;
        if (last.status == 409 && ++conflicts < CONFLICTS)
            serve_loop_for(jitter(conflicts * 10 * MILLISECOND));
        else if (passing && ++faults < FAULTS)
            serve_loop_for(reply_backoff(NULL, faults));
        else
            return fail(error, "can't change node %s: %.700s", edit->node, last.description.text);
    }
}
