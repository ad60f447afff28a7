#include "base/text.h"
#include "tests/sim/sim.h"

#include <inttypes.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

enum { MOST_JOBS = 64 };

static const char usage[] = "usage: sim [-j JOBS] [-w WORLD] [-c CHECK] [-k] COUNT [FIRST_SEED]\n"
                            "  -w  run only the seeds of this world\n"
                            "  -c  ignore all other checks\n"
                            "  -k  keep going after a check fails\n"
                            "A single seed is traced.\n";

struct sim sim;

static struct {
    int64_t jobs, count, first;
    const char *world, *check;
    bool keep_going;
} options = {.jobs = 1, .first = 1};

// Shared by the jobs.
static struct results {
    _Atomic bool failed;
    _Atomic uint64_t seeds;
    uint64_t last_seeds[MOST_JOBS];
    struct tally tallies[MOST_JOBS];
} * results;

static const char *failed_checks[32]; // in this seed
static size_t failed_check_count;

uint64_t roll_bits(void)
{
    uint64_t z = sim.random += 0x9e3779b97f4a7c15U; // SplitMix64
    z = (z ^ z >> 30) * 0xbf58476d1ce4e5b9U;
    z = (z ^ z >> 27) * 0x94d049bb133111ebU;
    return z ^ z >> 31;
}

int roll(int sides)
{
    return (int)(roll_bits() % (uint64_t)sides);
}

bool one_in(int sides)
{
    return roll(sides) == 0;
}

span_t roll_span(span_t most)
{
    return (span_t)(roll_bits() % (uint64_t)most);
}

void trace(const char *format, ...)
{
    if (!sim.trace)
        return;
    va_list args;
    va_start(args, format);
    printf("%10.3f ", span_seconds(sim.now - SIM_START));
    vprintf(format, args);
    putchar('\n');
    va_end(args);
}

void violated(const char *check, const char *format, ...)
{
    if (options.check && !streq(check, options.check))
        return;
    for (size_t i = 0; i < failed_check_count; i++) {
        if (streq(failed_checks[i], check))
            return;
    }
    failed_checks[failed_check_count++] = check;
    va_list args;
    va_start(args, format);
    AUTO_FREE char *what = xvasprintf(format, args);
    va_end(args);
    printf("FAILED %s: %s (world %s, at %.3f; make sim SEED=%" PRIu64 ")\n", check, what,
           sim.world->name, span_seconds(sim.now - SIM_START), sim.seed);
    results->failed = true;
    if (!options.keep_going)
        _exit(0); // `results` has the failure
}

static void run_job(int64_t job)
{
    for (int64_t i = job; i < options.count; i += options.jobs) {
        uint64_t seed = (uint64_t)(options.first + i);
        sim = (struct sim){.seed = seed,
                           .random = seed,
                           .trace = options.count == 1,
                           .now = SIM_START,
                           .world = world_for_seed(seed),
                           .tally = &results->tallies[job]};
        if (results->failed && !options.keep_going)
            return;
        if (options.world && !streq(options.world, sim.world->name))
            continue;
        failed_check_count = 0;
        results->last_seeds[job] = seed;
        run_seed();
        results->seeds++;
    }
}

// Each job is a process, so that its seed can be named after a crash or a sanitizer's report.
static bool run_jobs(void)
{
    pid_t children[MOST_JOBS];
    for (int64_t job = 0; job < options.jobs; job++) {
        children[job] = fork();
        if (children[job] < 0)
            return false;
        if (children[job] == 0) {
            run_job(job);
            exit(0);
        }
    }
    bool ok = true;
    for (int64_t job = 0; job < options.jobs; job++) {
        int status;
        if (waitpid(children[job], &status, 0) > 0 && status == 0)
            continue;
        printf("FAILED crash: the last seed was %" PRIu64 "\n", results->last_seeds[job]);
        ok = false;
    }
    return ok;
}

static bool parse_options(int argc, char **argv)
{
    for (int option; (option = getopt(argc, argv, "j:w:c:k")) != -1;) {
        if (option == 'w')
            options.world = optarg;
        else if (option == 'c')
            options.check = optarg;
        else if (option == 'k')
            options.keep_going = true;
        else if (option != 'j' || !text_to_int(optarg, &options.jobs) || options.jobs < 1)
            return false;
    }
    options.jobs = MIN(options.jobs, MOST_JOBS);
    return optind < argc && text_to_int(argv[optind], &options.count) &&
           (optind + 1 == argc || text_to_int(argv[optind + 1], &options.first));
}

static bool report(void)
{
    struct tally sum = {0};
    for (const struct tally *each = results->tallies; each < results->tallies + MOST_JOBS; each++) {
        sum.evictions += each->evictions;
        sum.refusals += each->refusals;
        sum.deletes += each->deletes;
        sum.aborts += each->aborts;
        sum.unsent += each->unsent;
        sum.takeovers += each->takeovers;
        sum.timed += each->timed;
        sum.detachments += each->detachments;
        sum.replaced += each->replaced;
        sum.returns += each->returns;
        sum.floored += each->floored;
        sum.waves += each->waves;
        sum.held += each->held;
        sum.blinks += each->blinks;
        sum.wakes += each->wakes;
        sum.unready += each->unready;
        sum.routed += each->routed;
    }
    printf("simulation: %" PRIu64 " seeds held, through %" PRIu64 " Evictions (%" PRIu64
           " under the tight bound), %" PRIu64 " refusals, %" PRIu64 " DELETEs, %" PRIu64
           " aborted and %" PRIu64 " unsent requests, and %" PRIu64 " takeovers\n",
           (uint64_t)results->seeds, sum.evictions, sum.timed, sum.refusals, sum.deletes,
           sum.aborts, sum.unsent, sum.takeovers);
    printf("draining: %" PRIu64 " detachments, %" PRIu64
           " Evictions held to an available replacement, %" PRIu64
           " patches that give back, %" PRIu64 " removals held to a floor, %" PRIu64
           " waits for a wave, %" PRIu64 " Evictions by others held, %" PRIu64
           " removals in a blink, and %" PRIu64 " patches that wake a ReplicaSet\n",
           sum.detachments, sum.replaced, sum.returns, sum.floored, sum.waves, sum.held, sum.blinks,
           sum.wakes);
    printf("services: %" PRIu64 " patches that set a pod unready, and %" PRIu64
           " Evictions held to unreadyFor\n",
           sum.unready, sum.routed);
    // Checks hold trivially in a world where nothing happens.
    bool busy = sum.timed && sum.refusals && sum.deletes && sum.aborts && sum.unsent &&
                sum.takeovers && sum.detachments && sum.replaced && sum.returns && sum.floored &&
                sum.waves && sum.held && sum.wakes && sum.unready && sum.routed;
    return options.world ? results->seeds > 0 : busy || options.count < 500;
}

int main(int argc, char **argv)
{
    if (!parse_options(argc, argv)) {
        fputs(usage, stderr);
        return 2;
    }
    setvbuf(stdout, NULL, _IOLBF, 0); // a crash must not cut the trace short
    results =
        mmap(NULL, sizeof *results, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    return !(results != MAP_FAILED && run_jobs() && !results->failed && report());
}
