#include "cli/suspect_taints.h"

#include "drain/answer.h"
#include "eviction/rules/failures.h"
#include "forecast/snapshot/fetch.h"
#include "k8s/node_calls.h"

// A patch fails if the node's taints have just changed.
enum { ROUNDS = 3 };

// Counts the nodes that are left with the taint. `why` says why the last of them is.
static bool run_round(struct client *client, size_t *left, struct error *why)
{
    __attribute__((cleanup(snapshot_free))) struct snapshot snapshot = {0};
    if (snapshot_list(&snapshot, client, KIND_NODE, NULL, why) != READ_OK)
        return false;
    *left = 0;
    for (size_t i = 0; i < snapshot.node_count; i++) {
        if (!node_is_suspect(snapshot.nodes[i]))
            continue;
        struct answer answer;
        call_remove_suspect_taint(client, call_for(&answer), snapshot.nodes[i]);
        wait_for(&answer);
        if (answer.status / 100 == 2 || answer.status == 404)
            continue;
        ++*left;
        fail(why, "node %s keeps the taint evictd/suspect: %.700s", snapshot.nodes[i]->name,
             answer.description.text);
    }
    return true;
}

bool clear_suspect_nodes(struct client *client, struct error *error)
{
    struct error why = {0};
    size_t left = 1;
    for (int round = 0; left && round < ROUNDS && run_round(client, &left, &why); round++)
        continue;
    return !left || fail(error, "%s", why.text);
}
