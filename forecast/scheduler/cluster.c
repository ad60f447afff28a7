#include "forecast/scheduler/cluster.h"

#include "base/intern.h"

#include <math.h>

// Each gauge costs memory, and time at every move. There are more only with scores of priorities.
enum { GAUGE_LIMIT = 256 };

// A kubelet always reports a limit on pods, so a node without one was written by hand.
static double allocatable(const struct node *node, const char *resource)
{
    if (!node->allocatable || (streq(resource, "pods") && !amounts_have(node->allocatable, "pods")))
        return INFINITY;
    return amounts_get(node->allocatable, resource);
}

// Devices are not modelled, so a DeviceClass is taken to have enough on every node.
static double capacity(const struct snapshot *snapshot, size_t node, const char *resource)
{
    return snapshot_leaves_to_device_class(snapshot, snapshot->nodes[node], resource)
               ? INFINITY
               : allocatable(snapshot->nodes[node], resource);
}

void cluster_start(struct cluster *cluster, const struct snapshot *snapshot)
{
    *cluster = (struct cluster){snapshot, .lowest_priority = INT64_MAX};
    cluster->all_addresses = intern("");
    node_index_start(&cluster->index, snapshot);
    tallies_start(&cluster->tallies, snapshot);
    cluster->hosts = xcalloc(snapshot->node_count, sizeof *cluster->hosts);
    for (size_t i = 0; i < snapshot->node_count; i++)
        cluster->hosts[i].allocatable = (struct load){allocatable(snapshot->nodes[i], "cpu"),
                                                      allocatable(snapshot->nodes[i], "memory")};
}

static void drop_gauges(struct cluster *cluster)
{
    while (cluster->gauge_count)
        gauge_free(cluster->gauges[--cluster->gauge_count]);
}

void cluster_free(struct cluster *cluster)
{
    for (size_t i = 0; i < cluster->snapshot->node_count; i++)
        free(cluster->hosts[i].residents);
    free(cluster->hosts);
    drop_gauges(cluster);
    free(cluster->gauges);
    tallies_free(&cluster->tallies);
    node_index_free(&cluster->index);
    intern_release(cluster->all_addresses);
}

size_t cluster_find_node(const struct cluster *cluster, const char *name)
{
    const struct domain *domain = table_get(&cluster->index.by_name->by_value, name, strlen(name));
    return domain ? domain->first : NO_NODE;
}

static void charge(struct gauge *gauge, const struct resident *resident, int sign)
{
    if (resident->pod->priority >= gauge->priority)
        gauge_add(gauge, resident->node,
                  -sign * amounts_get(&resident->pod->placement->requests, gauge->resource));
}

struct gauge *cluster_gauge(struct cluster *cluster, const char *resource, int64_t priority)
{
    for (size_t i = 0; i < cluster->gauge_count; i++) {
        if (cluster->gauges[i]->resource == resource && cluster->gauges[i]->priority == priority)
            return cluster->gauges[i];
    }
    if (cluster->gauge_count == GAUGE_LIMIT)
        drop_gauges(cluster);
    struct gauge *gauge = gauge_new(resource, priority, cluster->snapshot->node_count);
    for (size_t i = 0; i < gauge->node_count; i++) {
        gauge_add(gauge, i, capacity(cluster->snapshot, i, resource));
        for (size_t j = 0; j < cluster->hosts[i].resident_count; j++)
            charge(gauge, cluster->hosts[i].residents[j], 1);
    }
    return *APPEND(cluster->gauges, cluster->gauge_count) = gauge;
}

static void account(struct cluster *cluster, const struct resident *resident, int sign)
{
    const struct placement *placement = resident->pod->placement;
    struct host *host = &cluster->hosts[resident->node];
    host->requested.cpu += sign * amounts_get(&placement->requests, "cpu");
    host->requested.memory += sign * amounts_get(&placement->requests, "memory");
    host->scored.cpu += sign * placement->scored_cpu;
    host->scored.memory += sign * placement->scored_memory;
    for (size_t i = 0; i < cluster->gauge_count; i++)
        charge(cluster->gauges[i], resident, sign);
    for (size_t i = 0; i < resident->membership->count; i++)
        tally_add(resident->membership->tallies[i], resident->node, sign,
                  resident->terminating ? 0 : sign);
}

static bool outranks(const struct resident *a, const struct resident *b)
{
    return a->pod->priority != b->pod->priority ? a->pod->priority > b->pod->priority
                                                : a->started < b->started;
}

void cluster_bind(struct cluster *cluster, struct resident *resident, size_t node)
{
    struct host *host = &cluster->hosts[node];
    size_t at = host->resident_count;
    resident->started = resident->is_replacement ? INT64_MAX / 2 + cluster->replacements++
                                                 : resident->pod->scheduled.ms;
    (void)APPEND(host->residents, host->resident_count);
    for (; at && outranks(resident, host->residents[at - 1]); at--)
        host->residents[at] = host->residents[at - 1];
    host->residents[at] = resident;
    resident->node = node;
    cluster->lowest_priority = MIN(cluster->lowest_priority, resident->pod->priority);
    account(cluster, resident, 1);
}

void cluster_unbind(struct cluster *cluster, struct resident *resident)
{
    if (resident->node == NO_NODE)
        return;
    struct host *host = &cluster->hosts[resident->node];
    size_t at = 0;
    while (host->residents[at] != resident)
        at++;
    host->resident_count--;
    memmove(&host->residents[at], &host->residents[at + 1],
            (host->resident_count - at) * sizeof *host->residents);
    account(cluster, resident, -1);
    resident->node = NO_NODE;
}
