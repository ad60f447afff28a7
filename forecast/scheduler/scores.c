#include "forecast/scheduler/scores.h"

#include <math.h>

// Each plugin gives up to 100, times its weight.
enum { TOP = 100, TAINT_WEIGHT = 3, AFFINITY_WEIGHT = 2, SPREAD_WEIGHT = 2 };

// A replicated pod that has no constraints of its own is spread by these.
static const struct pod_term default_spread[] = {
    {"kubernetes.io/hostname", .kind = TERM_PREFERRED_SPREAD, .honors_affinity = true,
     .max_skew = 3},
    {"topology.kubernetes.io/zone", .kind = TERM_PREFERRED_SPREAD, .honors_affinity = true,
     .max_skew = 5}};

// One plugin's figures for the sampled nodes, before they are scaled.
struct raw {
    double of[SAMPLE_SIZE];
    bool unscored[SAMPLE_SIZE];
    double least, most;
};

static void find_range(struct raw *raw, size_t count)
{
    raw->least = INFINITY;
    raw->most = -INFINITY;
    for (size_t i = 0; i < count; i++) {
        if (raw->unscored[i])
            continue;
        raw->least = MIN(raw->least, raw->of[i]);
        raw->most = MAX(raw->most, raw->of[i]);
    }
}

static double used_part(double used, double allocatable)
{
    return used < allocatable ? used / allocatable : 1;
}

// The scheduler's division is of whole numbers.
static double percent_left(double used, double allocatable)
{
    if (used >= allocatable)
        return 0;
    return isinf(allocatable) ? TOP : floor((allocatable - used) * TOP / allocatable);
}

static double balance_of(const struct host *host, struct load added)
{
    double uneven =
        fabs(used_part(host->requested.cpu + added.cpu, host->allocatable.cpu) -
             used_part(host->requested.memory + added.memory, host->allocatable.memory));
    return floor((1 - uneven / 2) * TOP);
}

// From 1.36 on, what counts is how much the pod improves the node's balance.
static double score_balance(const struct host *host, struct load own, int release)
{
    double with = balance_of(host, own), half = TOP / 2.0;
    return release < 36 ? with
                        : half + floor((half + with - balance_of(host, (struct load){0})) / 2);
}

// The emptier a node, and the more evenly its cpu and memory are used, the better.
static void score_resources(struct ranking *ranking, const struct attempt *attempt)
{
    const struct placement *placement = attempt->resident->pod->placement;
    struct load own = {amounts_get(&placement->requests, "cpu"),
                       amounts_get(&placement->requests, "memory")};
    for (size_t i = 0; i < ranking->count; i++) {
        const struct host *host = &attempt->cluster->hosts[ranking->items[i].node];
        struct load has = host->allocatable;
        double left = percent_left(host->scored.cpu + placement->scored_cpu, has.cpu) +
                      percent_left(host->scored.memory + placement->scored_memory, has.memory);
        ranking->items[i].score += floor(left / 2);
        if (own.cpu > 0 || own.memory > 0)
            ranking->items[i].score +=
                score_balance(host, own, attempt->cluster->snapshot->release);
    }
}

static void score_node_affinity(struct ranking *ranking, const struct attempt *attempt)
{
    const struct node_terms *terms = &attempt->resident->pod->placement->preferred_nodes;
    struct raw raw = {0};
    for (size_t t = 0; t < terms->count; t++) {
        AUTO_FREE struct node_set *nodes = node_index_select_any(
            &attempt->cluster->index, &(struct node_terms){&terms->items[t], 1});
        for (size_t i = 0; i < ranking->count; i++)
            raw.of[i] += (double)(set_has(nodes, ranking->items[i].node) * terms->items[t].weight);
    }
    find_range(&raw, terms->count ? ranking->count : 0);
    for (size_t i = 0; i < ranking->count && raw.most > 0; i++)
        ranking->items[i].score += AFFINITY_WEIGHT * floor(TOP * raw.of[i] / raw.most);
}

static void add_affinity(struct raw *raw, const struct ranking *ranking, struct cluster *cluster,
                         const struct tally *tally, const struct pod_term *term)
{
    struct topology *topology = node_index_topology(&cluster->index, term->topology_key);
    int64_t weight = term->kind == TERM_AFFINITY ? 1 : term->weight;
    tally_by_domain(&(struct counting){tally, topology});
    for (size_t i = 0; i < ranking->count; i++) {
        const struct domain *domain = topology->domain_of[ranking->items[i].node];
        raw->of[i] += domain ? (double)(weight * domain->pods) : 0;
    }
}

// The pod's own preferences count, and so do those of other pods for it.
static void score_pod_affinity(struct ranking *ranking, const struct attempt *attempt)
{
    struct cluster *cluster = attempt->cluster;
    const struct placement *placement = attempt->resident->pod->placement;
    const struct membership *membership = attempt->resident->membership;
    struct raw raw = {0};
    for (size_t i = 0; i < placement->term_count; i++) {
        const struct pod_term *term = &placement->terms[i];
        if (term->kind == TERM_PREFERRED_AFFINITY)
            add_affinity(&raw, ranking, cluster, tallies_matching(&cluster->tallies, term, 1),
                         term);
    }
    for (size_t i = 0; i < membership->count; i++) {
        for (size_t j = 0; j < membership->tallies[i]->held_count; j++) {
            const struct held_term *held = &membership->tallies[i]->held[j];
            if (held->term->kind != TERM_ANTI_AFFINITY)
                add_affinity(&raw, ranking, cluster, held->holders, held->term);
        }
    }
    find_range(&raw, ranking->count);
    for (size_t i = 0; i < ranking->count && raw.most > raw.least; i++)
        ranking->items[i].score +=
            AFFINITY_WEIGHT * floor(TOP * (raw.of[i] - raw.least) / (raw.most - raw.least));
}

// A pod weighs more the more domains there are to choose from.
static void add_spread(struct raw *raw, const struct ranking *ranking,
                       const struct attempt *attempt, const struct tally *tally,
                       const struct pod_term *term)
{
    struct cluster *cluster = attempt->cluster;
    struct topology *topology = node_index_topology(&cluster->index, term->topology_key);
    AUTO_FREE struct node_set *counted = attempt_spread_nodes(attempt, term);
    AUTO_FREE struct node_set *seen = set_new(cluster->snapshot->node_count);
    size_t domain_count = 0;
    for (size_t i = 0; i < ranking->count; i++) {
        const struct domain *domain = topology->domain_of[ranking->items[i].node];
        if (domain && !set_has(seen, domain->first)) {
            set_add(seen, domain->first);
            domain_count++;
        }
    }
    double weight = log((double)domain_count + 2);
    tally_by_domain(&(struct counting){tally, topology, counted, .live_only = true});
    for (size_t i = 0; i < ranking->count; i++) {
        const struct domain *domain = topology->domain_of[ranking->items[i].node];
        if (domain)
            raw->of[i] += (double)domain->pods * weight + (double)term->max_skew - 1;
        else if (term->namespace_count) // the default constraints forgive a missing label
            raw->unscored[i] = true;
    }
}

static void score_spread(struct ranking *ranking, const struct attempt *attempt)
{
    struct tallies *tallies = &attempt->cluster->tallies;
    const struct pod *pod = attempt->resident->pod;
    bool by_default = pod->workload <= WORKLOAD_STATEFUL_SET;
    struct raw raw = {0};
    for (size_t i = 0; i < pod->placement->term_count; i++) {
        const struct pod_term *term = &pod->placement->terms[i];
        by_default &= term->kind < TERM_SPREAD;
        if (term->kind == TERM_PREFERRED_SPREAD)
            add_spread(&raw, ranking, attempt, tallies_matching(tallies, term, 1), term);
    }
    for (size_t i = 0; i < COUNT(default_spread) && by_default; i++)
        add_spread(&raw, ranking, attempt, tallies_owned_by(tallies, pod->owner_uid),
                   &default_spread[i]);
    for (size_t i = 0; i < ranking->count; i++)
        raw.of[i] = floor(raw.of[i] + 0.5);
    find_range(&raw, ranking->count);
    for (size_t i = 0; i < ranking->count; i++) {
        double score =
            raw.most > 0 ? floor(TOP * (raw.most + raw.least - raw.of[i]) / raw.most) : TOP;
        ranking->items[i].score += raw.unscored[i] ? 0 : SPREAD_WEIGHT * score;
    }
}

// The scheduler breaks a tie at random. Here the first name wins, so that a plan can be repeated.
static bool is_better(struct ranked_node a, struct ranked_node b)
{
    return a.score != b.score ? a.score > b.score : a.node < b.node;
}

static void bring_forward(struct ranking *ranking, size_t wanted)
{
    for (size_t i = 1; i < ranking->count; i++) {
        struct ranked_node item = ranking->items[i];
        size_t at = MIN(i, wanted);
        ranking->items[i] = ranking->items[at];
        for (; at && is_better(item, ranking->items[at - 1]); at--)
            ranking->items[at] = ranking->items[at - 1];
        ranking->items[at] = item;
    }
}

void rank_nodes(struct ranking *ranking, const struct attempt *attempt, size_t *cursor,
                size_t wanted)
{
    AUTO_FREE struct node_set *rest = set_copy(attempt->feasible);
    size_t node;
    ranking->count = 0;
    while (ranking->count < SAMPLE_SIZE && (node = set_take(rest, cursor)) != NO_NODE) {
        bool reluctant = set_has(attempt->admission->reluctant, node);
        ranking->items[ranking->count++] =
            (struct ranked_node){node, reluctant ? 0 : TAINT_WEIGHT * TOP};
    }
    if (ranking->count < 2)
        return;
    score_resources(ranking, attempt);
    score_node_affinity(ranking, attempt);
    score_pod_affinity(ranking, attempt);
    score_spread(ranking, attempt);
    bring_forward(ranking, wanted);
}
