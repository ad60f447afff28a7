// `evictd hand-back`: makes the built-in controller look again at the pods that the guard held,
// and gives detached pods back to their ReplicaSets.
#include "base/text.h"
#include "cli/commands.h"
#include "cli/connection.h"
#include "cli/give_back.h"
#include "cli/question.h"
#include "cli/render.h"
#include "cli/suspect_taints.h"
#include "drain/answer.h"
#include "eviction/rules/failures.h"
#include "forecast/dropped.h"
#include "forecast/guard_status.h"

#include <stdio.h>
#include <unistd.h>

enum { PODS_SHOWN = 20, TRIES = 4 };

// The self-test is the surer witness. The leader's record serves where that can't be sent.
static bool guard_is_active(struct client *client, const struct dropped *dropped)
{
    for (size_t i = 0, tries = 0; i < dropped->count && tries < TRIES; i++) {
        const struct pod *pod = dropped->pods[i].pod;
        if (!pod_suits_self_test(pod))
            continue;
        struct answer answer;
        call_self_test(client, call_for(&answer), pod->namespace, pod->name);
        wait_for(&answer);
        if (answer.self_test == SELF_TEST_REFUSED || answer.self_test == SELF_TEST_PASSED)
            return answer.self_test == SELF_TEST_REFUSED;
        tries++;
    }
    return guard_status_fetch(client, NULL) == GUARD_STATUS_ACTIVE;
}

static bool check_guard(struct client *client, const struct dropped *dropped, struct error *error)
{
    return !guard_is_active(client, dropped) ||
           fail(error, "the guard is active, so the built-in controller would be refused again; "
                       "uninstall evictd, or stop it and wait a minute for the guard to expire");
}

static void show(const struct dropped *dropped)
{
    struct screen screen = {.sink = stdout};
    screen_print(&screen, PLAIN,
                 "The built-in controller will delete %zu pod%s, whatever the disruption budgets:",
                 dropped->count, plural(dropped->count));
    screen_newline(&screen);
    for (size_t i = 0; i < MIN(dropped->count, (size_t)PODS_SHOWN); i++) {
        const struct dropped_pod *each = &dropped->pods[i];
        screen_print(&screen, PLAIN, "  %s/%s on %s: %s%s%s", each->pod->namespace, each->pod->name,
                     each->pod->node, each->wait ? "within " : "", countdown(each->wait, 0).text,
                     each->pod->workload == WORKLOAD_NONE ? "; nothing recreates it" : "");
        screen_newline(&screen);
    }
    if (dropped->count > PODS_SHOWN)
        buffer_printf(&screen.text, "  and %zu more\n", dropped->count - PODS_SHOWN);
    screen_flush(&screen);
}

static bool confirm(struct error *error)
{
    if (!isatty(STDIN_FILENO))
        return fail(error, "nothing was changed, as there is no terminal to ask on; add --yes");
    return user_agrees("Hand back?") || fail(error, "nothing was changed");
}

static struct answer hand_back_pod(struct client *client, const struct pod *pod)
{
    for (unsigned tries = 1;; tries++) {
        struct answer answer;
        call_hand_back(client, call_for(&answer), pod);
        wait_for(&answer);
        bool may_pass = answer.status == 409 || status_is_transient(answer.status);
        // With Retry-After, the client has used up its own retries.
        if (tries == TRIES || answer.retry_after || !may_pass)
            return answer;
        ev_sleep(span_seconds(reply_backoff(NULL, tries)));
    }
}

// Its name is free, or belongs to a new pod, which the built-in controller saw arrive.
static bool pod_is_gone(const struct answer *answer)
{
    return answer->status == 404 ||
           (answer->status == 422 && strstr(answer->description.text, "metadata.uid"));
}

static bool hand_back_all(struct client *client, const struct dropped *dropped, struct error *error)
{
    size_t handed = 0, gone = 0;
    for (size_t i = 0; i < dropped->count; i++) {
        const struct pod *pod = dropped->pods[i].pod;
        struct answer answer = hand_back_pod(client, pod);
        if (answer.status / 100 == 2)
            handed++;
        else if (pod_is_gone(&answer))
            gone++;
        else
            text_complain("evictd: %s/%s: %s", pod->namespace, pod->name, answer.description.text);
        if (!answer.status || answer.status == 401) // the other pods would fare no better
            break;
    }
    printf("Handed back %zu pod%s.", handed, plural(handed));
    if (gone)
        printf(" %zu had gone already.", gone);
    puts("");
    size_t left = dropped->count - handed - gone;
    return !left ||
           fail(error, "%zu pod%s could not be handed back; mend the cause and run it again", left,
                plural(left));
}

static bool hand_back(struct client *client, bool confirmed, struct error *error)
{
    __attribute__((cleanup(dropped_free))) struct dropped dropped;
    size_t detached, suspect = 0;
    if (!dropped_find(&dropped, client, error) || !check_guard(client, &dropped, error) ||
        !count_detached_pods(client, &detached, error))
        return false;
    for (size_t i = 0; i < dropped.snapshot.node_count; i++)
        suspect += node_is_suspect(dropped.snapshot.nodes[i]);
    if (!dropped.count && !detached && !suspect)
        return puts("Nothing to hand back: no pod is detached, or has to leave a node with a "
                    "NoExecute taint.") >= 0;
    if (detached)
        printf("Detached pods to give back to their ReplicaSets, which delete any surplus: %zu\n",
               detached);
    if (suspect)
        printf("Nodes to take the taint evictd/suspect off: %zu\n", suspect);
    if (dropped.count)
        show(&dropped);
    fflush(stdout);
    // evictd may have come back while the question stood.
    if (!confirmed && !(confirm(error) && check_guard(client, &dropped, error)))
        return false;
    size_t given_back = 0;
    bool ok = !detached || give_back_detached_pods(client, &given_back, error);
    if (detached && ok)
        printf("Gave back %zu detached pod%s.\n", given_back, plural(given_back));
    // Only now, since the taint shows that a detached pod which looks Ready may be dead.
    bool cleared = suspect && clear_suspect_nodes(client, error);
    if (cleared)
        printf("Took the taint evictd/suspect off %zu node%s.\n", suspect, plural(suspect));
    ok &= cleared || !suspect;
    return (!dropped.count || hand_back_all(client, &dropped, error)) && ok;
}

bool command_hand_back(const struct options *options, struct error *error)
{
    AUTO_CONNECTION connection;
    return connection_open(&connection, options, error) &&
           hand_back(&connection.client, options->yes, error);
}
