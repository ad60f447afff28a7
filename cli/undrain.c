// The command `undrain`.
#include "base/text.h"
#include "cli/commands.h"
#include "cli/render.h"
#include "cli/wait.h"
#include "drain/node_edit.h"
#include "drain/round.h"

#define KEEPS_FENCE                                                                                \
    "keeps the taint node.kubernetes.io/out-of-service, which drain did not set; take it off "     \
    "with kubectl taint"

static const char *describe_undrain(const struct node_edit *edit)
{
    bool uncordoned = edit->was_cordoned && edit->cordon_was_ours;
    if (edit->deleted)
        return "has been deleted";
    if (edit->was_fenced && !edit->fence_was_ours)
        return edit->was_tainted ? "is no longer drained, but " KEEPS_FENCE : KEEPS_FENCE;
    if (!edit->was_tainted && !edit->was_fenced)
        return uncordoned ? "is uncordoned" : "is not being drained";
    return uncordoned           ? "is untainted and uncordoned"
           : edit->was_cordoned ? "is untainted, and keeps a cordon that drain did not set"
                                : "is untainted";
}

static bool undrain_nodes(struct targets *targets, struct error *error)
{
    size_t failed = 0;
    for (size_t i = 0; i < targets->count; i++) {
        struct node_edit edit = {EDIT_UNDRAIN, targets->names[i]};
        struct error why;
        bool ok = node_edit_apply(&edit, targets->client, &why);
        json_array_append_new(json_at(targets->summary, "nodes"),
                              json_pack("{ss ss}", "name", edit.node, "state",
                                        !ok            ? "unchanged"
                                        : edit.deleted ? "deleted"
                                                       : "undrained"));
        if (ok) {
            screen_say("%s %s.", edit.node, describe_undrain(&edit));
        } else {
            text_complain("evictd: %s", why.text);
            failed++;
        }
    }
    return !failed ||
           fail(error, "%zu of %zu nodes are as they were; mend the cause and run it again", failed,
                targets->count);
}

bool command_undrain(struct targets *targets, struct error *error)
{
    if (!targets->options->wait)
        return undrain_nodes(targets, error);
    AUTO_WAITING waiting;
    if (!waiting_start(&waiting, targets, error))
        return fail_within(error, "nothing was changed");
    round_run(&waiting.progress); // It reads the records, which go next.
    progress_expect_return(&waiting.progress);
    if (!undrain_nodes(targets, error))
        return false;
    waiting_catch_signals(&waiting);
    return waiting_follow(&waiting, error);
}
