#include "tests/sim/model/model.h"

#define TICK (250 * MILLISECOND)
#define SETTLING (12 * SECOND) // so that each run ends with a stretch under the tight bounds
#define PATIENCE (30 * MINUTE) // for the last due pod, whatever is in its way

static struct {
    mono_t act_at, last_at, tick_at, calm_at;
    bool calm;
} run;

static void tick(void)
{
    run.tick_at = sim.now + TICK;
    cluster_tick();
    kubelets_tick();
    if (controllers_tick())
        model_note_change();
    if (callers_tick())
        model_note_change();
    faults_tick();
    replicas_tick();
    model_tick();
}

static void act(void)
{
    if (sim.now < run.calm_at && cluster_has_room()) {
        run.act_at = sim.now + 1 + sim.world->act();
    } else {
        trace("all is calm");
        run.calm = true;
        run.calm_at = sim.now;
        run.act_at = NEVER;
        world_calm_down();
    }
    model_note_change();
}

static void act_for_good(void)
{
    run.last_at = sim.now + 1 + sim.world->last();
    model_note_change();
}

static bool is_over(void)
{
    if (!run.calm || sim.now < MAX(run.calm_at, callers.give_up_at) + SETTLING)
        return false;
    const struct true_pod *pod = model_find_removable();
    if (pod && sim.now > SIM_START + PATIENCE)
        violated("forgotten", "pod %d is due and still there", pod->uid);
    bool late = sim.now > SIM_START + PATIENCE;
    return (!pod && model_workload_is_whole(late)) || late;
}

void run_seed(void)
{
    trace("the world is %s", sim.world->name);
    model_begin();
    world_begin();
    run.calm = false;
    run.calm_at = sim.now + sim.world->length;
    run.act_at = run.tick_at = sim.now + roll_span(2 * SECOND);
    run.last_at = sim.world->last ? run.act_at : NEVER;
    for (;;) {
        struct request *request = network_next();
        struct replica *replica = replicas_next();
        mono_t request_at = request ? network_due_at(request) : NEVER;
        mono_t replica_at = replica ? replica_due_at(replica) : NEVER;
        mono_t world_at = MIN(MIN(run.act_at, run.last_at), run.tick_at);
        sim.now = MAX(sim.now, MIN(MIN(request_at, replica_at), world_at));
        if (replica_at <= sim.now) {
            replica_run(replica);
        } else if (request_at <= sim.now) {
            network_advance(request);
        } else if (run.act_at <= sim.now) {
            act();
        } else if (run.last_at <= sim.now) {
            act_for_good();
        } else {
            tick();
            if (is_over())
                break;
        }
    }
    replicas_end();
    network_end();
    server_end();
    cluster_end();
}
