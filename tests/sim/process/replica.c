// What cli/run.c does for the real process.
#include "controller/controller.h"
#include "tests/sim/model/model.h"

enum { STEPS_AT_ONE_TIME = 1000 };

struct deployment deployment;

// Kept out of the header, so that the model can't look inside.
static struct controller *controllers[REPLICAS];
static struct reloader reloaders[REPLICAS];

static void free_policy(struct policy_file *file)
{
    if (file)
        policy_file_free(file);
    free(file);
}

static void load_policy(struct replica *replica)
{
    AUTO_BUFFER text = {0};
    struct error error;
    struct policy_file *old = reloaders[replica->index].current;
    render_policy(&text, &cluster.policy);
    trace("evictd-%d loads %s", replica->index, buffer_text(&text));
    reloaders[replica->index].current = xcalloc(1, sizeof *old);
    reloaders[replica->index].successes++;
    if (!policy_file_parse(reloaders[replica->index].current, "policy", &text, &error))
        violated("policy", "%s", error.text);
    struct true_policy before = replica->policy;
    replica->policy = cluster.policy;
    replica->reload_pending = false;
    if (old) {
        model_note_reload(replica, &before);
        controller_policy_changed(controllers[replica->index]);
    }
    free_policy(old);
}

static void start(struct replica *replica)
{
    trace("evictd-%d starts", replica->index);
    *replica = (struct replica){.index = replica->index,
                                .running = true,
                                .started_at = sim.now,
                                .client.waiting_since = NEVER};
    reloaders[replica->index] = (struct reloader){0};
    load_policy(replica);
    model_note_start(replica);
    health_init(&replica->client.health, sim.now);
    // Half of the fast ones have the default, which is no limit.
    bool unlimited = deployment.qps >= 100 && sim.seed % 2;
    bucket_configure(&replica->client.rate, unlimited ? 0 : deployment.qps, deployment.burst,
                     sim.now);
    controllers[replica->index] = xcalloc(1, sizeof(struct controller));
    controller_init(controllers[replica->index],
                    (struct controller_options){.namespace = namespace_names[OWN_NAMESPACE],
                                                .pod_name = "pod-0",
                                                .in_cluster = true,
                                                .webhook = callers.on,
                                                .leader_elect = deployment.elect,
                                                .lease = {15 * SECOND, RENEW_DEADLINE, 2 * SECOND}},
                    &replica->client, &reloaders[replica->index]);
}

void replica_crash(struct replica *replica, span_t restart_after)
{
    if (!replica->running)
        return;
    trace("evictd-%d %s", replica->index, replica->stopping ? "exits" : "crashes");
    model_note_exit(replica);
    replica->running = false;
    replica->starts_at = sim.now + restart_after;
    replica->frozen_until = 0;
    controller_free(controllers[replica->index]);
    free(controllers[replica->index]);
    network_orphan(replica);
    free_policy(reloaders[replica->index].current);
}

void replica_stop(struct replica *replica, span_t restart_after)
{
    if (!replica->running || replica->stopping || sim.now < replica->frozen_until)
        return;
    trace("evictd-%d gets SIGTERM", replica->index);
    replica->stopping = true;
    replica->restart_after = restart_after;
    replica->wake = sim.now;
    controller_stop(controllers[replica->index]);
}

// On a thaw, either the timers or the waiting replies come first.
void replica_freeze(struct replica *replica, span_t length)
{
    if (!replica->running || sim.now < replica->frozen_until)
        return;
    trace("evictd-%d freezes for %.1f s", replica->index, span_seconds(length));
    replica->frozen_until = sim.now + length;
    replica->wake = replica->frozen_until + roll(2);
    model_note_freeze(replica, length);
}

void replica_silence(struct replica *replica)
{
    trace("the connection of evictd-%d goes silent", replica->index);
    replica->silent = true;
    model_note_fault(0);
}

bool replica_review(struct replica *replica, const char *review,
                    void (*on_answer)(void *, const json_t *), void *context)
{
    struct eviction_review parsed;
    if (!replica->running || sim.now < replica->frozen_until)
        return false;
    eviction_review_parse(&parsed, (struct slice){review, strlen(review)});
    reviews_add(&controllers[replica->index]->reviews, parsed, false, on_answer, context);
    replica->wake = sim.now;
    return true;
}

void replicas_begin(void)
{
    for (int i = 0; i < REPLICAS; i++)
        deployment.replicas[i] =
            (struct replica){.index = i, .starts_at = sim.now + i * roll_span(SECOND)};
}

void replicas_reload(void)
{
    model_note_policy_change();
    for (int i = 0; i < deployment.count; i++) {
        struct replica *replica = &deployment.replicas[i];
        replica->reload_pending = true;
        replica->wake = MIN(replica->wake, sim.now);
    }
}

void replicas_tick(void)
{
    for (int i = 0; i < deployment.count; i++) {
        if (deployment.replicas[i].running && deployment.replicas[i].silent)
            model_note_fault(0);
    }
}

mono_t replica_due_at(const struct replica *replica)
{
    return replica->running ? MAX(replica->wake, replica->frozen_until) : replica->starts_at;
}

struct replica *replicas_next(void)
{
    struct replica *first = &deployment.replicas[0];
    for (int i = 1; i < deployment.count; i++) {
        if (replica_due_at(&deployment.replicas[i]) < replica_due_at(first))
            first = &deployment.replicas[i];
    }
    return first;
}

void replica_run(struct replica *replica)
{
    if (!replica->running)
        start(replica);
    if (replica->reload_pending)
        load_policy(replica);
    model_before_step(replica);
    for (int steps = 0; steps == 0 || replica->wake <= sim.now; steps++) {
        replica->wake = controller_step(controllers[replica->index]);
        if (controllers[replica->index]->phase == CONTROLLER_STOPPED) {
            if (!replica->stopping)
                violated("exit", "evictd gives up: %s", controllers[replica->index]->fatal.text);
            replica_crash(replica, replica->restart_after);
            return;
        }
        if (steps == STEPS_AT_ONE_TIME) {
            violated("rest", "evictd never comes to rest");
            replica->wake = sim.now + SECOND;
        }
    }
    model_after_step(replica);
}

void replicas_end(void)
{
    for (int i = 0; i < deployment.count; i++)
        replica_crash(&deployment.replicas[i], 0);
}
