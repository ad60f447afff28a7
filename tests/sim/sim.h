// A deterministic simulation: the real controller on a virtual clock, seen only through its HTTP
// requests. A seed picks a world and decides all that happens in it.
//   worlds.c  what happens: changes, faults, restarts
//   run.c     the loop that runs one seed
//   cluster/  the true state, and the API server that serves it
//   process/  the replicas, with stand-ins for k8s/client.c, base/clock.c and base/log.c
//   model/    the checks, which share no code with the product
#pragma once

#include "base/times.h"

#define SIM_START (2 * HOUR)

struct tally {
    uint64_t evictions, refusals, deletes, aborts, unsent, takeovers, timed;
    uint64_t detachments, replaced, returns, floored, waves, held, blinks, wakes;
    uint64_t unready, routed;
};

// The product's clock takes no context, so the simulation's state is global too.
extern struct sim {
    uint64_t seed, random;
    bool trace;
    mono_t now;
    span_t skew, least_skew, most_skew; // of evictd's wall clock
    const struct world *world;
    struct tally *tally;
} sim;

struct world {
    const char *name;
    unsigned weight;      // its share of the seeds
    span_t length;        // of the changes; then the run goes on until no pod is left to remove
    void (*set_up)(void); // after the defaults, before evictd starts
    span_t (*act)(void);  // makes one change, and returns the time until the next
    span_t (*last)(void); // the same for what goes on for good; may be NULL
};

// main.c
uint64_t roll_bits(void);
int roll(int sides);
bool one_in(int sides);
span_t roll_span(span_t most);
void trace(const char *format, ...) PRINTF(1, 2);
// Ends the program, unless the options say to ignore this check or to keep going.
void violated(const char *check, const char *format, ...) PRINTF(2, 3);

// worlds.c
const struct world *world_for_seed(uint64_t seed);
void world_begin(void);
void world_calm_down(void); // ends the faults that don't last

// run.c
void run_seed(void);
