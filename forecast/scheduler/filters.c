#include "forecast/scheduler/filters.h"

#include "forecast/scheduler/volumes.h"

#define OWN_SPREAD "topology spread constraints not met"
#define OWN_PORT "host port in use"
#define OWN_ANTI_AFFINITY "pod anti-affinity rules not met"

static void record(struct attempt *attempt, const struct node_set *kept, const char *reason,
                   const char *subject)
{
    AUTO_FREE struct node_set *refused = set_copy(attempt->feasible);
    set_remove_all(refused, kept);
    size_t count = set_size(refused);
    struct refusal *last =
        attempt->refusal_count ? &attempt->refusals[attempt->refusal_count - 1] : NULL;
    if (last && streq(last->reason, reason) && streq(last->subject, subject))
        last->node_count += count;
    else if (count)
        *APPEND(attempt->refusals, attempt->refusal_count) =
            (struct refusal){reason, subject, count};
}

// For a filter that no preemption satisfies.
static void require(struct attempt *attempt, const struct node_set *kept, const char *reason,
                    const char *subject)
{
    record(attempt, kept, reason, subject);
    set_keep(attempt->feasible, kept);
    set_keep(attempt->hopeful, kept);
}

static void forbid(struct attempt *attempt, const struct node_set *refused, const char *reason,
                   const char *subject)
{
    AUTO_FREE struct node_set *kept = set_copy(attempt->cluster->index.all);
    set_remove_all(kept, refused);
    require(attempt, kept, reason, subject);
}

// Refuses the domains that hold too many of the pods that tally_by_domain has just counted. Only a
// node that holds one of them can be freed by preemption.
static void refuse_crowded(struct attempt *attempt, struct counting counting, int64_t most,
                           const char *reason)
{
    const struct topology *topology = counting.topology;
    AUTO_FREE struct node_set *kept = set_copy(attempt->cluster->index.all);
    for (size_t i = 0; i < topology->occupied_count; i++) {
        if (topology->occupied[i]->pods > most)
            set_remove_domain(kept, topology->occupied[i]);
    }
    record(attempt, kept, reason, NULL);
    set_keep(attempt->feasible, kept);
    for (size_t i = 0; i < counting.tally->share_count; i++) {
        const struct share *share = &counting.tally->shares[i];
        const struct domain *domain = topology->domain_of[share->node];
        if (domain && domain->pods - share->pods <= most)
            set_add(kept, share->node);
    }
    set_keep(attempt->hopeful, kept);
    *APPEND(attempt->checks, attempt->check_count) = (struct check){counting, most};
}

static void refuse_occupied(struct attempt *attempt, const struct tally *tally,
                            struct topology *topology, const char *reason)
{
    struct counting counting = {tally, topology};
    tally_by_domain(&counting);
    if (topology->occupied_count)
        refuse_crowded(attempt, counting, 0, reason);
}

static void filter_ports(struct attempt *attempt, const struct placement *placement)
{
    struct cluster *cluster = attempt->cluster;
    for (size_t i = 0; i < placement->port_count; i++) {
        struct host_port port = placement->ports[i];
        // A port on one address conflicts with the same on that address, or on all.
        const char *rivals[] = {*port.address ? port.address : NULL, cluster->all_addresses};
        for (size_t j = 0; j < COUNT(rivals); j++) {
            port.address = rivals[j];
            refuse_occupied(attempt, tallies_listening(&cluster->tallies, port),
                            cluster->index.by_name, OWN_PORT);
        }
    }
}

// A node counts once for each resource that it lacks, as in the scheduler's message.
static void filter_resources(struct attempt *attempt, const struct amounts *requests)
{
    AUTO_FREE struct node_set *roomy = set_copy(attempt->feasible);
    for (size_t i = 0; i < requests->count; i++) {
        const struct amount *request = &requests->items[i];
        if (request->value == 0)
            continue;
        AUTO_FREE struct node_set *kept = set_copy(attempt->feasible);
        gauge_keep_enough(cluster_gauge(attempt->cluster, request->resource, ANY_PRIORITY),
                          request->value, kept);
        if (streq(request->resource, "pods"))
            record(attempt, kept, "too many pods", NULL);
        else
            record(attempt, kept, "insufficient", request->resource);
        set_keep(roomy, kept);
    }
    set_keep(attempt->feasible, roomy);
}

static void filter_volumes(struct attempt *attempt, const struct pod *pod)
{
    struct cluster *cluster = attempt->cluster;
    for (const char **name = pod->claims; name && *name; name++) {
        struct claim claim = claim_find(cluster->snapshot, pod->namespace, *name);
        if (claim.state == CLAIM_IS_DELETING) {
            // A StatefulSet makes a new claim.
            if (pod->workload != WORKLOAD_STATEFUL_SET)
                forbid(attempt, cluster->index.all, "claim is being deleted:", *name);
            continue;
        }
        if (claim.single_pod)
            refuse_occupied(attempt, tallies_claiming(&cluster->tallies, pod->namespace, *name),
                            cluster->index.whole, "ReadWriteOncePod claim in use");
        AUTO_FREE struct node_set *kept = set_copy(cluster->index.all);
        volume_keep_nodes(&cluster->index, claim.volume, kept);
        require(attempt, kept, "volume node affinity conflict", NULL);
    }
}

struct node_set *attempt_spread_nodes(const struct attempt *attempt, const struct pod_term *term)
{
    struct node_index *index = &attempt->cluster->index;
    struct node_set *nodes = set_copy(term->honors_affinity ? attempt->affine : index->all);
    if (term->honors_taints) {
        set_remove_all(nodes, attempt->admission->tainted);
        set_remove_all(nodes, attempt->admission->cordoned);
    }
    set_keep(nodes, term->kind == TERM_SPREAD ? attempt->hard_labelled : attempt->soft_labelled);
    return nodes;
}

static void filter_spread(struct attempt *attempt, const struct pod_term *term)
{
    struct cluster *cluster = attempt->cluster;
    struct topology *topology = node_index_topology(&cluster->index, term->topology_key);
    struct counting counting = {tallies_matching(&cluster->tallies, term, 1), topology,
                                attempt_spread_nodes(attempt, term), .live_only = true};
    require(attempt, topology->labelled, "topology spread needs label", term->topology_key);
    tally_by_domain(&counting);
    // The emptiest domain holds none if any is unoccupied, or if there are too few domains.
    size_t occupied = topology->occupied_count;
    int64_t fewest = 0;
    if (occupied && (int64_t)occupied >= term->min_domains &&
        topology_count_domains(topology, counting.nodes, occupied + 1) == occupied) {
        fewest = INT64_MAX;
        for (size_t i = 0; i < occupied; i++)
            fewest = MIN(fewest, topology->occupied[i]->pods);
    }
    bool counts_itself = membership_has(attempt->resident->membership, counting.tally);
    refuse_crowded(attempt, counting, fewest + term->max_skew - counts_itself, OWN_SPREAD);
}

// Only a pod that matches all the terms counts. The first of a group that is drawn to itself may go
// anywhere.
static void filter_affinity(struct attempt *attempt, const struct pod_term *terms, size_t count)
{
    struct cluster *cluster = attempt->cluster;
    const struct tally *tally = tallies_matching(&cluster->tallies, terms, count);
    bool first = membership_has(attempt->resident->membership, tally);
    for (size_t i = 0; i < count && first; i++) {
        struct counting counting = {tally,
                                    node_index_topology(&cluster->index, terms[i].topology_key)};
        tally_by_domain(&counting);
        first = !counting.topology->occupied_count;
    }
    for (size_t i = 0; i < count; i++) {
        struct topology *topology = node_index_topology(&cluster->index, terms[i].topology_key);
        struct counting counting = {tally, topology};
        AUTO_FREE struct node_set *near = set_new(cluster->snapshot->node_count);
        tally_by_domain(&counting);
        for (size_t j = 0; j < topology->occupied_count; j++)
            set_add_domain(near, topology->occupied[j]);
        require(attempt, first ? topology->labelled : near, "pod affinity rules not met", NULL);
        if (!first)
            *APPEND(attempt->checks, attempt->check_count) = (struct check){counting, INT64_MAX, 1};
    }
}

static void filter_anti_affinity(struct attempt *attempt, const struct placement *placement)
{
    struct cluster *cluster = attempt->cluster;
    for (size_t i = 0; i < placement->term_count; i++) {
        const struct pod_term *term = &placement->terms[i];
        if (term->kind == TERM_ANTI_AFFINITY)
            refuse_occupied(attempt, tallies_matching(&cluster->tallies, term, 1),
                            node_index_topology(&cluster->index, term->topology_key),
                            OWN_ANTI_AFFINITY);
    }
    const struct membership *membership = attempt->resident->membership;
    for (size_t i = 0; i < membership->count; i++) {
        for (size_t j = 0; j < membership->tallies[i]->held_count; j++) {
            const struct held_term *held = &membership->tallies[i]->held[j];
            if (held->term->kind == TERM_ANTI_AFFINITY)
                refuse_occupied(attempt, held->holders,
                                node_index_topology(&cluster->index, held->term->topology_key),
                                "existing pods' anti-affinity rules not met");
        }
    }
}

static struct node_set *labelled_for(struct node_index *index, const struct placement *placement,
                                     unsigned kind)
{
    struct node_set *nodes = set_copy(index->all);
    for (size_t i = 0; i < placement->term_count; i++) {
        if (placement->terms[i].kind == kind)
            set_keep(nodes, node_index_topology(index, placement->terms[i].topology_key)->labelled);
    }
    return nodes;
}

// In the scheduler's order, which decides the reason that a node gives.
struct attempt attempt_filter(struct cluster *cluster, const struct resident *resident)
{
    const struct placement *placement = resident->pod->placement;
    struct node_index *index = &cluster->index;
    struct attempt attempt = {cluster,
                              resident,
                              node_index_admission(index, resident->pod),
                              node_index_select(index, &placement->node_selector),
                              set_copy(index->all),
                              set_copy(index->all),
                              labelled_for(index, placement, TERM_SPREAD),
                              labelled_for(index, placement, TERM_PREFERRED_SPREAD)};
    AUTO_FREE struct node_set *required = node_index_select_any(index, &placement->required_nodes);
    set_keep(attempt.affine, required);
    forbid(&attempt, attempt.admission->cordoned, "cordoned", NULL);
    forbid(&attempt, attempt.admission->tainted, "untolerated taint", attempt.admission->taint_key);
    require(&attempt, attempt.affine, "node affinity or selector not matched", NULL);
    filter_ports(&attempt, placement);
    filter_resources(&attempt, &placement->requests);
    filter_volumes(&attempt, resident->pod);
    for (size_t i = 0; i < placement->term_count; i++) {
        if (placement->terms[i].kind == TERM_SPREAD)
            filter_spread(&attempt, &placement->terms[i]);
    }
    if (affinity_term_count(placement))
        filter_affinity(&attempt, placement->terms, affinity_term_count(placement));
    filter_anti_affinity(&attempt, placement);
    return attempt;
}

void attempt_free(struct attempt *attempt)
{
    for (size_t i = 0; i < attempt->check_count; i++)
        free(attempt->checks[i].counting.nodes);
    free(attempt->checks);
    free(attempt->refusals);
    free(attempt->affine);
    free(attempt->feasible);
    free(attempt->hopeful);
    free(attempt->hard_labelled);
    free(attempt->soft_labelled);
}

// The nodes that passed the most filters come first, since they tell what is lacking.
char *attempt_describe(const struct attempt *attempt)
{
    AUTO_BUFFER text = {0};
    for (size_t i = attempt->refusal_count; i--;) {
        const struct refusal *each = &attempt->refusals[i];
        buffer_printf(&text, "%s%zu node%s: %s%s%s", text.length ? "; " : "", each->node_count,
                      each->node_count == 1 ? "" : "s", each->reason, each->subject ? " " : "",
                      each->subject ? each->subject : "");
    }
    return xstrdup(text.length ? text.data : "there are no nodes");
}

bool attempt_is_kept_out(const struct attempt *attempt)
{
    for (size_t i = 0; i < attempt->refusal_count; i++) {
        const char *reason = attempt->refusals[i].reason;
        if (streq(reason, OWN_SPREAD) || streq(reason, OWN_ANTI_AFFINITY) ||
            streq(reason, OWN_PORT))
            return true;
    }
    return false;
}
