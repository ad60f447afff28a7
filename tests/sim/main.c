// Usage: sim COUNT [FIRST_SEED]. A single seed is traced.
#include "base/text.h"
#include "tests/sim/sim.h"

#include <inttypes.h>
#include <stdio.h>
#include <unistd.h>

static uint64_t next_random(struct sim *sim)
{
    uint64_t z = sim->random += 0x9e3779b97f4a7c15U; // SplitMix64
    z = (z ^ z >> 30) * 0xbf58476d1ce4e5b9U;
    z = (z ^ z >> 27) * 0x94d049bb133111ebU;
    return z ^ z >> 31;
}

unsigned roll(struct sim *sim, unsigned sides)
{
    return (unsigned)(next_random(sim) % sides);
}

span_t roll_span(struct sim *sim, span_t most)
{
    return (span_t)(next_random(sim) % (uint64_t)most);
}

static void print_line(const struct sim *sim, const char *format, va_list args) PRINTF(2, 0);
static void print_line(const struct sim *sim, const char *format, va_list args)
{
    printf("%10.3f ", span_seconds(sim->now - 2 * HOUR));
    vprintf(format, args);
    putchar('\n');
}

void trace(const struct sim *sim, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    if (sim->trace)
        print_line(sim, format, args);
    va_end(args);
}

void violated(const struct sim *sim, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    print_line(sim, format, args);
    va_end(args);
    printf("seed %" PRIu64 " broke an invariant; replay it with: make sim SEED=%" PRIu64 "\n",
           sim->seed, sim->seed);
    fflush(stdout);
    _exit(1);
}

int main(int argc, char **argv)
{
    int64_t count, first = 1;
    if (argc < 2 || !text_to_int(argv[1], &count) || (argc > 2 && !text_to_int(argv[2], &first))) {
        text_complain("usage: sim COUNT [FIRST_SEED]");
        return 2;
    }
    struct tally tally = {0};
    AUTO_FREE struct sim *sim = xcalloc(1, sizeof *sim);
    for (int64_t seed = first; seed < first + count; seed++) {
        memset(sim, 0, sizeof *sim);
        sim->seed = sim->random = (uint64_t)seed;
        sim->trace = count == 1;
        sim->tally = &tally;
        driver_run(sim);
    }
    printf("simulation: %" PRId64 " seeds held, through %" PRIu64 " Evictions, %" PRIu64
           " refusals, %" PRIu64 " DELETEs and %" PRIu64 " crashes\n",
           count, tally.evictions, tally.refusals, tally.deletes, tally.crashes);
    // Invariants hold trivially in a world where nothing happens.
    return count >= 100 && !(tally.evictions && tally.refusals && tally.deletes && tally.crashes);
}
