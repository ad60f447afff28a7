#include "k8s/decode_placement.h"

#include "base/intern.h"
#include "k8s/decode_selector.h"
#include "k8s/fields.h"

#define REQUIRED "requiredDuringSchedulingIgnoredDuringExecution"
#define PREFERRED "preferredDuringSchedulingIgnoredDuringExecution"

// When it scores nodes, the scheduler takes a container without requests to ask for this much.
enum { DEFAULT_CPU = 100, DEFAULT_MEMORY = 200 << 20 };

bool decode_quantity(const json_t *value, const char *resource, double *amount)
{
    // In YAML a quantity may be a bare number.
    AUTO_FREE char *number =
        json_is_number(value) ? xasprintf("%.15g", json_number_value(value)) : NULL;
    const char *text = number ? number : json_string_value(value);
    return text && quantity_parse(text, resource, amount);
}

void decode_amounts(struct amounts *amounts, const json_t *parent, const char *name, bool *ok)
{
    const char *resource;
    json_t *value, *map = field_typed(parent, name, JSON_OBJECT, ok);
    json_object_foreach(map, resource, value)
        *ok &= decode_quantity(value, resource, amounts_slot(amounts, resource));
}

struct demand {
    struct amounts requests;
    double scored_cpu, scored_memory;
    struct amounts limits;
};

// A limit stands for a missing request. The API server fills that in; a hand-written dump may not.
static struct demand container_demand(const json_t *container, bool *ok)
{
    struct amounts requests = {0}, limits = {0};
    const json_t *resources = field_typed(container, "resources", JSON_OBJECT, ok);
    decode_amounts(&limits, resources, "limits", ok);
    amounts_add(&requests, &limits);
    decode_amounts(&requests, resources, "requests", ok);
    return (struct demand){
        requests, amounts_have(&requests, "cpu") ? amounts_get(&requests, "cpu") : DEFAULT_CPU,
        amounts_have(&requests, "memory") ? amounts_get(&requests, "memory") : DEFAULT_MEMORY,
        limits};
}

static void demand_free(struct demand *demand)
{
    amounts_free(&demand->requests);
    amounts_free(&demand->limits);
}

static void demand_add(struct demand *sum, const struct demand *more)
{
    amounts_add(&sum->requests, &more->requests);
    amounts_add(&sum->limits, &more->limits);
    sum->scored_cpu += more->scored_cpu;
    sum->scored_memory += more->scored_memory;
}

static void demand_raise(struct demand *most, const struct demand *other)
{
    amounts_raise(&most->requests, &other->requests);
    amounts_raise(&most->limits, &other->limits);
    most->scored_cpu = MAX(most->scored_cpu, other->scored_cpu);
    most->scored_memory = MAX(most->scored_memory, other->scored_memory);
}

static void decode_ports(struct placement *placement, const json_t *container, bool *ok)
{
    size_t i;
    const json_t *each, *ports = field_typed(container, "ports", JSON_ARRAY, ok);
    json_array_foreach(ports, i, each) {
        int64_t number = field_integer(each, "hostPort", 0, ok);
        const char *protocol = json_text_at(each, "protocol");
        const char *address = json_text_at(each, "hostIP");
        if (number > 0)
            *APPEND(placement->ports, placement->port_count) =
                (struct host_port){intern(*protocol ? protocol : "TCP"),
                                   intern(streq(address, "0.0.0.0") ? "" : address), number};
    }
}

// An init container runs beside the sidecars before it, and the containers beside all sidecars.
static struct demand decode_containers(struct placement *placement, const json_t *spec, bool *ok)
{
    struct demand running = {0}, starting = {0};
    size_t i;
    const json_t *each, *inits = field_typed(spec, "initContainers", JSON_ARRAY, ok);
    json_array_foreach(inits, i, each) {
        struct demand own = container_demand(each, ok);
        if (field_equals(each, "restartPolicy", "Always")) {
            demand_add(&running, &own);
            decode_ports(placement, each, ok);
        } else {
            // What only the sidecars need is counted with the containers.
            amounts_add_shared(&own.requests, &running.requests);
            amounts_add_shared(&own.limits, &running.limits);
            own.scored_cpu += running.scored_cpu;
            own.scored_memory += running.scored_memory;
            demand_raise(&starting, &own);
        }
        demand_free(&own);
    }
    const json_t *containers = field_typed(spec, "containers", JSON_ARRAY, ok);
    json_array_foreach(containers, i, each) {
        struct demand own = container_demand(each, ok);
        demand_add(&running, &own);
        decode_ports(placement, each, ok);
        demand_free(&own);
    }
    demand_raise(&running, &starting);
    demand_free(&starting);
    return running;
}

static void decode_requests(struct placement *placement, const json_t *spec, bool *ok)
{
    struct demand demand = decode_containers(placement, spec, ok);
    struct amounts whole = {0}, overhead = {0};
    decode_amounts(&whole, field_typed(spec, "resources", JSON_OBJECT, ok), "requests", ok);
    for (size_t i = 0; i < whole.count; i++)
        *amounts_slot(&demand.requests, whole.items[i].resource) = whole.items[i].value;
    if (amounts_have(&whole, "cpu"))
        demand.scored_cpu = amounts_get(&whole, "cpu");
    if (amounts_have(&whole, "memory"))
        demand.scored_memory = amounts_get(&whole, "memory");
    decode_amounts(&overhead, spec, "overhead", ok);
    demand_add(&demand, &(struct demand){overhead, amounts_get(&overhead, "cpu"),
                                         amounts_get(&overhead, "memory")});
    *amounts_slot(&demand.requests, "pods") = 1;
    placement->requests = demand.requests;
    placement->limits = demand.limits;
    placement->scored_cpu = demand.scored_cpu;
    placement->scored_memory = demand.scored_memory;
    amounts_free(&whole);
    amounts_free(&overhead);
}

static void decode_node_affinity(struct placement *placement, const json_t *affinity, bool *ok)
{
    placement->required_nodes =
        decode_node_selector(field_typed(affinity, REQUIRED, JSON_OBJECT, ok), ok);
    size_t i;
    const json_t *each, *preferred = field_typed(affinity, PREFERRED, JSON_ARRAY, ok);
    json_array_foreach(preferred, i, each) {
        *APPEND(placement->preferred_nodes.items, placement->preferred_nodes.count) =
            (struct node_term){
                decode_node_term(field_typed(each, "preference", JSON_OBJECT, ok), ok),
                field_count(each, "weight", 1, ok)};
    }
}

// The API server merges matchLabelKeys into the selector when it creates the pod; for a spread
// constraint, only since 1.34. A key that the selector has is therefore left as it is.
static void merge_label_keys(struct pod_term *term, const json_t *keys, enum comparison op,
                             const struct pod *pod)
{
    size_t i;
    const json_t *each;
    json_array_foreach(keys, i, each) {
        const char *key = json_string_value(each);
        const char *value = labels_get(&pod->labels, key);
        for (size_t j = 0; j < term->selector.count; j++) {
            if (term->selector.items[j].op == op && streq(term->selector.items[j].key, key))
                value = NULL;
        }
        if (value && term->selects)
            requirement_add_value(selector_add(&term->selector, key, op), value);
    }
}

static struct pod_term *add_term(struct placement *placement, enum term_kind kind,
                                 const json_t *object, const struct pod *pod, bool *ok)
{
    const json_t *selector = field_typed(object, "labelSelector", JSON_OBJECT, ok);
    const json_t *namespace_selector = field_typed(object, "namespaceSelector", JSON_OBJECT, ok);
    struct pod_term *term = APPEND(placement->terms, placement->term_count);
    *term = (struct pod_term){.kind = kind,
                              .topology_key = field_string(object, "topologyKey", ok),
                              .selects = selector,
                              .selector = decode_label_selector(selector, ok),
                              .selects_namespaces = namespace_selector,
                              .namespace_selector = decode_label_selector(namespace_selector, ok)};
    merge_label_keys(term, field_typed(object, "matchLabelKeys", JSON_ARRAY, ok), OP_IN, pod);
    merge_label_keys(term, field_typed(object, "mismatchLabelKeys", JSON_ARRAY, ok), OP_NOT_IN,
                     pod);
    size_t i;
    const json_t *each, *namespaces = field_typed(object, "namespaces", JSON_ARRAY, ok);
    json_array_foreach(namespaces, i, each)
        *APPEND(term->namespaces, term->namespace_count) = field_scalar(each, ok);
    if (!term->namespace_count && !namespace_selector)
        *APPEND(term->namespaces, term->namespace_count) = intern(pod->namespace);
    return term;
}

static void decode_pod_affinity(struct placement *placement, enum term_kind kind,
                                const json_t *affinity, const struct pod *pod, bool *ok)
{
    size_t i;
    const json_t *each, *required = field_typed(affinity, REQUIRED, JSON_ARRAY, ok),
                        *preferred = field_typed(affinity, PREFERRED, JSON_ARRAY, ok);
    json_array_foreach(required, i, each)
        add_term(placement, kind, each, pod, ok);
    json_array_foreach(preferred, i, each) {
        const json_t *term = field_typed(each, "podAffinityTerm", JSON_OBJECT, ok);
        int64_t weight = field_count(each, "weight", 1, ok);
        add_term(placement, TERM_PREFERRED_AFFINITY, term, pod, ok)->weight =
            kind == TERM_AFFINITY ? weight : -weight;
    }
}

static void decode_spread(struct placement *placement, const json_t *spec, const struct pod *pod,
                          bool *ok)
{
    size_t i;
    const json_t *each, *list = field_typed(spec, "topologySpreadConstraints", JSON_ARRAY, ok);
    json_array_foreach(list, i, each) {
        bool soft = field_equals(each, "whenUnsatisfiable", "ScheduleAnyway");
        struct pod_term *term =
            add_term(placement, soft ? TERM_PREFERRED_SPREAD : TERM_SPREAD, each, pod, ok);
        term->selects &= term->selector.count > 0; // here an empty selector counts no pod
        term->max_skew = field_count(each, "maxSkew", 1, ok);
        term->min_domains = field_count(each, "minDomains", 1, ok);
        term->honors_affinity = !field_equals(each, "nodeAffinityPolicy", "Ignore");
        term->honors_taints = field_equals(each, "nodeTaintsPolicy", "Honor");
    }
}

static bool is_scratch_space(const json_t *annotations, const char *volume)
{
    AUTO_FREE char *names = xstrdup(
        json_string_value(json_object_get(annotations, SAFE_TO_EVICT_ANNOTATION "-local-volumes")));
    for (char *rest = names, *name; (name = strsep(&rest, ", "));) {
        if (*name && streq(name, volume))
            return true;
    }
    return annotation_says(annotations, SAFE_TO_EVICT_ANNOTATION, true);
}

static bool restarts_all_containers(const json_t *containers)
{
    size_t i, j;
    const json_t *container, *rule;
    json_array_foreach(containers, i, container) {
        const json_t *rules = json_object_get(container, "restartPolicyRules");
        json_array_foreach(rules, j, rule) {
            if (field_equals(rule, "action", "RestartAllContainers"))
                return true;
        }
    }
    return false;
}

static bool needs_node_feature(const json_t *spec)
{
    return restarts_all_containers(json_object_get(spec, "containers")) ||
           restarts_all_containers(json_object_get(spec, "initContainers")) ||
           (json_is_true(json_object_get(spec, "hostNetwork")) &&
            json_is_false(json_object_get(spec, "hostUsers")));
}

struct placement *decode_placement(const json_t *object, const struct pod *pod)
{
    bool ok = true;
    const json_t *spec = json_object_get(object, "spec");
    const json_t *affinity = field_typed(spec, "affinity", JSON_OBJECT, &ok);
    const char *scheduler = json_text_at(spec, "schedulerName");
    struct placement *placement = xcalloc(1, sizeof *placement);
    placement->node_selector = decode_label_map(spec, "nodeSelector", &ok);
    decode_node_affinity(placement, field_typed(affinity, "nodeAffinity", JSON_OBJECT, &ok), &ok);
    decode_pod_affinity(placement, TERM_AFFINITY,
                        field_typed(affinity, "podAffinity", JSON_OBJECT, &ok), pod, &ok);
    decode_pod_affinity(placement, TERM_ANTI_AFFINITY,
                        field_typed(affinity, "podAntiAffinity", JSON_OBJECT, &ok), pod, &ok);
    decode_spread(placement, spec, pod, &ok);
    decode_requests(placement, spec, &ok);
    placement->scheduler = intern(streq(scheduler, "default-scheduler") ? "" : scheduler);
    placement->priority_class = intern(json_text_at(spec, "priorityClassName"));
    placement->nominated_node =
        intern(*pod->node ? "" : json_text_at(object, "status.nominatedNodeName"));
    placement->never_preempts = field_equals(spec, "preemptionPolicy", "Never");
    placement->gated = json_array_size(json_object_get(spec, "schedulingGates"));
    placement->needs_node_feature = needs_node_feature(spec);
    placement->in_group = json_is_object(json_object_get(spec, "schedulingGroup"));
    placement->claims_devices = json_array_size(json_object_get(spec, "resourceClaims"));
    size_t i;
    const json_t *each, *volumes = json_object_get(spec, "volumes");
    json_array_foreach(volumes, i, each) {
        placement->has_ephemeral_claim |= json_is_object(json_at(each, "ephemeral"));
        placement->has_disk_empty_dir |=
            json_is_object(json_at(each, "emptyDir")) && !*json_text_at(each, "emptyDir.medium") &&
            !is_scratch_space(json_at(object, "metadata.annotations"), json_text_at(each, "name"));
    }
    placement = placement_share(placement);
    if (ok)
        return placement;
    placement_release(placement);
    return NULL;
}
