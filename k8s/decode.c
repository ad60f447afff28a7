#include "k8s/decode.h"

#include "base/intern.h"
#include "base/text.h"
#include "k8s/decode_owner.h"
#include "k8s/decode_placement.h"
#include "k8s/decode_selector.h"
#include "k8s/fields.h"
#include "model/names.h"

#define MIRROR_ANNOTATION "kubernetes.io/config.mirror"
#define HOLD_ANNOTATION "evictd/hold-until"

// clang-format off
static const struct shape node_metadata[] = {
    {"name"}, {"uid"}, {"resourceVersion"}, {"creationTimestamp"}, {"labels", every_member},
    {"annotations", SHAPE({DRAIN_ANNOTATION})},
    {"managedFields", SHAPE({"time"}, {"manager"},
        {"fieldsV1", SHAPE({"f:spec", SHAPE({"f:taints", SHAPE({"."})})})})},
    {NULL}};
static const struct shape node_spec[] = {{"taints"}, {"unschedulable"}, {NULL}};
#define NODE_CONDITIONS {"conditions", SHAPE({"type"}, {"status"}, {"lastTransitionTime"})}
const struct shape node_shape[] = {
    {"metadata", node_metadata}, {"spec", node_spec}, {"status", SHAPE(NODE_CONDITIONS)}, {NULL}};
const struct shape drained_node_shape[] = {
    {"metadata", node_metadata}, {"spec", node_spec},
    {"status", SHAPE(NODE_CONDITIONS, {"volumesAttached", SHAPE({"name"})})}, {NULL}};
const struct shape placed_node_shape[] = {
    {"metadata", node_metadata}, {"spec", node_spec},
    {"status", SHAPE(NODE_CONDITIONS, {"allocatable", every_member},
                     {"nodeInfo", SHAPE({"kubeletVersion"})})}, {NULL}};

#define POD_METADATA {"name"}, {"namespace"}, {"uid"}, {"resourceVersion"}, {"creationTimestamp"}, \
    {"deletionTimestamp"}, {"deletionGracePeriodSeconds"}, {"finalizers"}, \
    {"generateName"}, {"labels", every_member}, \
    {"ownerReferences", SHAPE({"apiVersion"}, {"kind"}, {"name"}, {"uid"}, {"controller"})}
static const struct shape pod_metadata[] = {
    POD_METADATA,
    {"annotations", SHAPE({MIRROR_ANNOTATION}, {HOLD_ANNOTATION}, {OVERLAP_ANNOTATION},
                          {DETACHED_ANNOTATION}, {DO_NOT_DISRUPT_ANNOTATION},
                          {SAFE_TO_EVICT_ANNOTATION}, {DAEMON_SET_POD_ANNOTATION},
                          {ANNOTATED_ANNOTATION})},
    {NULL}};
static const struct shape annotated_pod_metadata[] = {
    POD_METADATA, {"annotations", every_member}, {NULL}};
static const struct shape container_status[] = {
    {"state", SHAPE({"waiting", SHAPE({"reason"})}, {"running"})}, {NULL}};
#define POD_STATUS {"phase"}, \
    {"containerStatuses", container_status}, {"initContainerStatuses", container_status}, \
    {"conditions", SHAPE({"type"}, {"status"}, {"reason"}, {"message"}, {"lastTransitionTime"})}
static const struct shape pod_status[] = {POD_STATUS, {NULL}};
#define POD_SPEC {"nodeName"}, {"priority"}, {"terminationGracePeriodSeconds"}, \
    {"restartPolicy"}, {"nodeSelector", every_member}, {"topologySpreadConstraints"}, \
    {"tolerations", SHAPE({"key"}, {"operator"}, {"value"}, {"effect"}, {"tolerationSeconds"})}
// The inline volumes that are, or may be, a block device that a second node could write to.
static const struct shape read_only[] = {{"readOnly"}, {NULL}};
#define BLOCK_VOLUMES {"iscsi", read_only}, {"fc", read_only}, {"rbd", read_only}, \
    {"awsElasticBlockStore", read_only}, {"gcePersistentDisk", read_only}, \
    {"azureDisk", read_only}, {"cinder", read_only}, {"vsphereVolume", read_only}, \
    {"portworxVolume", read_only}, {"scaleIO", read_only}, {"storageos", read_only}, \
    {"photonPersistentDisk", read_only}, {"flocker", read_only}, {"flexVolume", read_only}
static const struct shape block_volumes[] = {BLOCK_VOLUMES};
#define SHARED_VOLUMES {"persistentVolumeClaim", SHAPE({"claimName"})}, BLOCK_VOLUMES
#define REQUIRED_TERMS "requiredDuringSchedulingIgnoredDuringExecution"
static const struct shape pod_spec[] = {
    POD_SPEC, {"volumes", SHAPE(SHARED_VOLUMES)},
    {"affinity", SHAPE({"nodeAffinity"}, {"podAntiAffinity", SHAPE({REQUIRED_TERMS})})}, {NULL}};
static const struct shape resources[] = {
    {"requests", every_member}, {"limits", every_member}, {NULL}};
static const struct shape container[] = {
    {"resources", resources}, {"restartPolicy"}, {"restartPolicyRules", SHAPE({"action"})},
    {"ports", SHAPE({"hostPort"}, {"hostIP"}, {"protocol"})}, {NULL}};

const struct shape pod_shape[] = {
    {"metadata", pod_metadata}, {"status", pod_status}, {"spec", pod_spec}, {NULL}};
const struct shape annotated_pod_shape[] = {
    {"metadata", annotated_pod_metadata}, {"status", pod_status}, {"spec", pod_spec}, {NULL}};
const struct shape placed_pod_shape[] = {
    {"metadata", annotated_pod_metadata},
    {"status", SHAPE(POD_STATUS, {"nominatedNodeName"},
        {"extendedResourceClaimStatus", SHAPE({"requestMappings", SHAPE({"resourceName"})})})},
    {"spec", SHAPE(POD_SPEC,
        {"volumes", SHAPE({"name"}, SHARED_VOLUMES, {"ephemeral", SHAPE({"."})},
                          {"emptyDir", SHAPE({"medium"})})},
        {"containers", container}, {"initContainers", container}, {"resources", resources},
        {"overhead", every_member}, {"affinity"}, {"schedulerName"}, {"preemptionPolicy"},
        {"priorityClassName"}, {"hostNetwork"}, {"hostUsers"}, {"schedulingGroup"},
        {"schedulingGates", SHAPE({"name"})}, {"resourceClaims", SHAPE({"name"})})},
    {NULL}};
const struct shape budget_shape[] = {
    {"metadata", SHAPE({"name"}, {"namespace"})}, {"spec"},
    {"status", SHAPE({"disruptionsAllowed"}, {"currentHealthy"}, {"desiredHealthy"})}, {NULL}};
const struct shape service_shape[] = {
    {"metadata", SHAPE({"name"}, {"namespace"})},
    {"spec", SHAPE({"type"}, {"selector", every_member})}, {NULL}};
// clang-format on

uint64_t decode_version(const json_t *object)
{
    int64_t version;
    bool ok = text_to_int(json_text_at(object, "metadata.resourceVersion"), &version);
    return ok && version > 0 ? (uint64_t)version : 0;
}

json_t *decode_drain_annotation(const json_t *node)
{
    return json_read_text(json_string_value(
        json_object_get(json_at(node, "metadata.annotations"), DRAIN_ANNOTATION)));
}

const json_t *find_json_taint(const json_t *node, const char *key, const char *effect)
{
    size_t i;
    const json_t *taint, *taints = json_at(node, "spec.taints");
    json_array_foreach(taints, i, taint) {
        if (field_equals(taint, "key", key) && field_equals(taint, "effect", effect))
            return taint;
    }
    return NULL;
}

json_t *decode_recorded_workloads(const json_t *node)
{
    AUTO_JSON record = decode_drain_annotation(node);
    json_t *workloads = json_at(record, "workloads");
    const char *added =
        json_text_at(find_json_taint(node, DRAIN_TAINT_KEY, "NoSchedule"), "timeAdded");
    bool current = json_is_array(workloads) && *added && field_equals(record, "since", added);
    return current ? json_incref(workloads) : NULL;
}

// An entry that can't be read lowers no floor.
static struct drain_record *decode_drain_record(const json_t *node)
{
    AUTO_JSON workloads = decode_recorded_workloads(node);
    struct drain_record *record = workloads ? xcalloc(1, sizeof *record) : NULL;
    size_t i;
    const json_t *each;
    json_array_foreach(workloads, i, each) {
        bool ignored;
        int64_t floor = field_integer(each, "floor", -1, &ignored);
        *APPEND(record->items, record->count) = (struct recorded_workload){
            intern(json_text_at(each, "namespace")), intern(json_text_at(each, "workload")),
            intern(json_text_at(each, "name")), field_count(each, "ready", 0, &ignored),
            floor >= 0 ? floor : INT64_MAX};
    }
    return record;
}

// A status that can't be read leaves the node Ready, so that its taints still count.
static void decode_readiness(struct node *node, const json_t *object)
{
    bool ignored;
    const json_t *ready = field_condition(json_at(object, "status"), "Ready");
    wall_t changed = field_time(ready, "lastTransitionTime", &ignored);
    wall_t created = field_time(json_at(object, "metadata"), "creationTimestamp", &ignored);
    node->unready =
        field_equals(ready, "status", "False") || field_equals(ready, "status", "Unknown");
    node->starting =
        field_equals(ready, "status", "False") && changed.ms && changed.ms <= created.ms;
    if (node->unready || changed.ms > created.ms)
        node->ready_changed = changed;
}

struct node *decode_node(const json_t *object)
{
    bool ok = true;
    const json_t *metadata = field_typed(object, "metadata", JSON_OBJECT, &ok);
    const json_t *spec = field_typed(object, "spec", JSON_OBJECT, &ok);
    struct node *node = xcalloc(1, sizeof *node);
    node->name = field_string(metadata, "name", &ok);
    node->uid = field_string(metadata, "uid", &ok);
    node->version = decode_version(object);
    node->labels = field_labels(metadata, "labels", &ok);
    node->cordoned = json_is_true(field_typed(spec, "unschedulable", JSON_TRUE, &ok));
    node->drain = decode_drain_record(object);
    decode_readiness(node, object);

    size_t i;
    const json_t *each, *taints = field_typed(spec, "taints", JSON_ARRAY, &ok);
    struct table seen = {0};
    json_array_foreach(taints, i, each) {
        struct taint taint = {field_string(each, "key", &ok), field_string(each, "value", &ok),
                              (enum effect)field_choice(each, "effect", effect_names, &ok),
                              field_time(each, "timeAdded", &ok)};
        ok &= is_set(taint.key);
        // Only an edited dump has one twice.
        uintptr_t key[] = {(uintptr_t)taint.key, (uintptr_t)taint.value, taint.effect};
        void **slot = table_slot(&seen, key, sizeof key);
        if (*slot)
            taint_free(&taint);
        else
            *APPEND(node->taints, node->taint_count) = taint;
        *slot = node;
    }
    table_free(&seen, NULL);
    const json_t *managers = field_typed(metadata, "managedFields", JSON_ARRAY, &ok);
    const char *by = "";
    json_array_foreach(managers, i, each) {
        wall_t written = field_time(each, "time", &ok);
        if (json_at(each, "fieldsV1.f:spec.f:taints") && written.ms > node->taints_written.ms) {
            node->taints_written = written;
            by = json_text_at(each, "manager");
        }
    }
    AUTO_JSON record = node->drain ? decode_drain_annotation(object) : NULL;
    by = record ? json_text_at(record, "by") : by;
    // That one rewrites all the taints whenever a node is cordoned, whoever has set them.
    if (*by && node->taint_count && !streq(by, "kube-controller-manager"))
        node->tainted_by = intern_bytes(by, strnlen(by, MESSAGE_LIMIT));
    if (ok && *node->name)
        return node;
    node_free(node);
    return NULL;
}

struct node *decode_placed_node(const json_t *object)
{
    bool ok = true;
    struct node *node = decode_node(object);
    const json_t *status = field_typed(object, "status", JSON_OBJECT, &ok);
    if (node && json_object_size(field_typed(status, "allocatable", JSON_OBJECT, &ok))) {
        node->allocatable = xcalloc(1, sizeof *node->allocatable);
        decode_amounts(node->allocatable, status, "allocatable", &ok);
    }
    if (ok)
        return node;
    node_free(node);
    return NULL;
}

// An init container that waits holds up the others, whose reason only says so.
static const char *decode_waiting(const json_t *status)
{
    static const char *const lists[] = {"initContainerStatuses", "containerStatuses"};
    for (size_t list = 0; list < COUNT(lists); list++) {
        size_t i;
        const json_t *each, *containers = json_object_get(status, lists[list]);
        json_array_foreach(containers, i, each) {
            const char *reason = json_text_at(each, "state.waiting.reason");
            if (*reason)
                return intern_bytes(reason, strnlen(reason, MESSAGE_LIMIT));
        }
    }
    return NULL;
}

static void decode_status(struct pod *pod, const json_t *status, bool *ok)
{
    field_typed(status, "phase", JSON_STRING, ok);
    pod->waiting = decode_waiting(status);
    pod->succeeded = field_equals(status, "phase", "Succeeded");
    if (pod->succeeded || field_equals(status, "phase", "Failed"))
        pod->phase = PHASE_FINISHED;
    else if (*json_text_at(status, "phase") && !field_equals(status, "phase", "Pending"))
        pod->phase = PHASE_RUNNING;
    size_t i;
    const json_t *each, *conditions = field_typed(status, "conditions", JSON_ARRAY, ok);
    json_array_foreach(conditions, i, each) {
        wall_t since = field_time(each, "lastTransitionTime", ok);
        if (field_equals(each, "type", "PodScheduled") && field_equals(each, "status", "False") &&
            !pod->unschedulable) {
            const char *message = json_text_at(each, "message");
            pod->unschedulable = intern_bytes(message, strnlen(message, MESSAGE_LIMIT));
            pod->kept_out = strstr(message, "didn't match pod anti-affinity rules") ||
                            strstr(message, "didn't match pod topology spread constraints") ||
                            strstr(message, "didn't have free ports");
        }
        if (field_equals(each, "type", "Ready"))
            pod->ready_since = since;
        if (!field_equals(each, "status", "True"))
            continue;
        pod->ready |= field_equals(each, "type", "Ready");
        if (field_equals(each, "type", "PodScheduled") && since.ms)
            pod->scheduled = since;
        if (!field_equals(each, "type", "DisruptionTarget"))
            continue;
        pod->disruption =
            field_equals(each, "reason", "EvictionByEvictionAPI")    ? DISRUPTION_EVICTION_API
            : field_equals(each, "reason", "DeletionByTaintManager") ? DISRUPTION_BUILT_IN
            : field_equals(each, "reason", "DeletionByEvictd")       ? DISRUPTION_EVICTD
                                                                     : DISRUPTION_OTHER;
    }
}

// The later of `since` and the containers' last start, or zero if one of them does not run.
static wall_t decode_running_since(const json_t *status, wall_t since, bool *ok)
{
    size_t i;
    const json_t *each, *containers = json_object_get(status, "containerStatuses");
    json_array_foreach(containers, i, each) {
        const json_t *running = json_object_get(json_object_get(each, "state"), "running");
        if (!running)
            return (wall_t){0};
        since.ms = MAX(since.ms, field_time(running, "startedAt", ok).ms);
    }
    return since;
}

// A pod that evictd has set unready is as Ready as its containers are. Kubernetes gives no reason
// when it sets a silent node's pods unready, and leaves their containers as they were.
static void decode_unreadiness(struct pod *pod, const json_t *status, bool *ok)
{
    if (pod->ready)
        return;
    const json_t *ready = field_condition(status, "Ready");
    const json_t *containers = field_condition(status, "ContainersReady");
    if (field_equals(ready, "reason", UNREADY_REASON) &&
        !field_equals(containers, "status", "False")) {
        pod->ready = pod->set_unready = true;
        pod->unready_since = pod->ready_since;
        pod->ready_since =
            containers ? field_time(containers, "lastTransitionTime", ok) : pod->scheduled;
    } else if (pod->ready_since.ms &&
               (*json_text_at(ready, "reason") || !field_equals(containers, "status", "True"))) {
        pod->runs_unready_since = decode_running_since(status, pod->ready_since, ok);
    }
}

static void decode_own_annotation(struct pod *pod, const json_t *annotations)
{
    static const char *const keys[] = {DO_NOT_DISRUPT_ANNOTATION, DAEMON_SET_POD_ANNOTATION};
    pod->annotated = json_object_get(annotations, ANNOTATED_ANNOTATION) ? "" : NULL;
    for (size_t i = 0; i < COUNT(keys); i++) {
        if (field_equals(annotations, ANNOTATED_ANNOTATION, keys[i]) &&
            field_equals(annotations, keys[i], "true"))
            pod->annotated = keys[i];
    }
    pod->has_do_not_disrupt =
        json_object_get(annotations, keys[0]) && !streq(pod->annotated, keys[0]);
    pod->has_daemon_set_pod =
        json_object_get(annotations, keys[1]) && !streq(pod->annotated, keys[1]);
}

// No rule may match the annotation that evictd itself has set.
static struct labels decode_annotations(json_t *annotations, const char *own)
{
    struct label *kept = NULL;
    size_t count = 0;
    const char *key;
    json_t *value;
    json_object_foreach(annotations, key, value) {
        bool ok = true;
        if (json_string_length(value) <= ANNOTATION_VALUE_LIMIT && !streq(key, own))
            *APPEND(kept, count) = (struct label){intern(key), field_scalar(value, &ok)};
    }
    return labels_take(kept, count);
}

static const char **decode_claims(const json_t *spec, bool *ok)
{
    const char **claims = NULL;
    size_t i, count = 0;
    const json_t *each, *volumes = field_typed(spec, "volumes", JSON_ARRAY, ok);
    json_array_foreach(volumes, i, each) {
        const json_t *claim = field_typed(each, "persistentVolumeClaim", JSON_OBJECT, ok);
        // No claim can have any other name, and it must not reach a URL.
        if (claim && name_fits_path(json_text_at(claim, "claimName")))
            *APPEND(claims, count) = field_string(claim, "claimName", ok);
    }
    if (count)
        *APPEND(claims, count) = NULL;
    return claims;
}

static bool writes_block_volume(const json_t *spec)
{
    size_t i;
    const json_t *each, *volumes = json_object_get(spec, "volumes");
    json_array_foreach(volumes, i, each) {
        for (size_t kind = 0; kind < COUNT(block_volumes); kind++) {
            const json_t *source = json_object_get(each, block_volumes[kind].key);
            if (json_is_object(source) && !json_is_true(json_object_get(source, "readOnly")))
                return true;
        }
    }
    return false;
}

static bool repels_in_domain(const json_t *spec, const struct labels *labels)
{
    size_t i;
    bool found = false;
    const json_t *each, *terms = json_at(spec, "affinity.podAntiAffinity." REQUIRED_TERMS);
    json_array_foreach(terms, i, each) {
        bool ok = true;
        const json_t *text = json_object_get(each, "labelSelector");
        if (!json_is_object(text) || field_equals(each, "topologyKey", "kubernetes.io/hostname"))
            continue;
        struct selector selector = decode_label_selector(text, &ok);
        found |= ok && selector_matches(&selector, labels, NULL);
        selector_free(&selector);
    }
    return found;
}

// deletionTimestamp is the end of the grace period.
static void decode_deletion(struct pod *pod, const json_t *metadata, bool *ok)
{
    pod->terminating = field_typed(metadata, "deletionTimestamp", JSON_STRING, ok);
    if (!pod->terminating)
        return;
    pod->grace_seconds =
        field_integer(metadata, "deletionGracePeriodSeconds", pod->grace_seconds, ok);
    int64_t end = field_time(metadata, "deletionTimestamp", ok).ms;
    pod->deleted.ms = MAX(end - span_times(MAX(pod->grace_seconds, 0), SECOND) / MILLISECOND, 0);
    AUTO_BUFFER names = {0};
    size_t i;
    const json_t *each, *finalizers = json_object_get(metadata, "finalizers");
    json_array_foreach(finalizers, i, each) {
        if (json_is_string(each) && names.length < MESSAGE_LIMIT)
            buffer_printf(&names, "%s%.*s", i ? ", " : "", MESSAGE_LIMIT, json_string_value(each));
    }
    pod->finalizers = names.length ? intern(buffer_text(&names)) : NULL;
}

static void decode_tolerations(struct pod *pod, const json_t *spec, bool *ok)
{
    struct toleration *all = NULL;
    size_t i;
    const json_t *each, *tolerations = field_typed(spec, "tolerations", JSON_ARRAY, ok);
    json_array_foreach(tolerations, i, each) {
        struct toleration *added = APPEND(all, pod->toleration_count);
        added->key = field_string(each, "key", ok);
        added->value = field_string(each, "value", ok);
        added->op = (enum comparison)field_choice(each, "operator", comparison_names, ok);
        added->effect = (enum effect)field_choice(each, "effect", effect_names, ok);
        added->timed = field_typed(each, "tolerationSeconds", JSON_INTEGER, ok);
        added->seconds = field_integer(each, "tolerationSeconds", 0, ok);
    }
    pod->tolerations = intern_array(all, pod->toleration_count, sizeof *all);
}

struct pod *decode_pod(const json_t *object)
{
    bool ok = true;
    const json_t *metadata = field_typed(object, "metadata", JSON_OBJECT, &ok);
    const json_t *spec = field_typed(object, "spec", JSON_OBJECT, &ok);
    json_t *annotations = field_typed(metadata, "annotations", JSON_OBJECT, &ok);
    struct pod *pod = xcalloc(1, sizeof *pod);
    pod->namespace = field_string(metadata, "namespace", &ok);
    pod->name = field_string(metadata, "name", &ok);
    pod->uid = field_string(metadata, "uid", &ok);
    pod->node = field_string(spec, "nodeName", &ok);
    pod->version = decode_version(object);
    pod->labels = field_labels(metadata, "labels", &ok);
    decode_own_annotation(pod, annotations);
    pod->annotations = decode_annotations(annotations, pod->annotated);
    pod->claims = decode_claims(spec, &ok);
    pod->scheduled = pod->created = field_time(metadata, "creationTimestamp", &ok);
    pod->mirror = json_object_get(annotations, MIRROR_ANNOTATION);
    if (json_object_get(annotations, HOLD_ANNOTATION))
        pod->hold_until = field_string(annotations, HOLD_ANNOTATION, &ok);
    pod->forbids_overlap = annotation_says(annotations, OVERLAP_ANNOTATION, false);
    pod->writes_block_volume = writes_block_volume(spec);
    pod->repels_in_domain = repels_in_domain(spec, &pod->labels);
    pod->asks_to_finish = (pod->has_do_not_disrupt &&
                           annotation_says(annotations, DO_NOT_DISRUPT_ANNOTATION, true)) ||
                          annotation_says(annotations, SAFE_TO_EVICT_ANNOTATION, false);
    pod->meant_to_end =
        *json_text_at(spec, "restartPolicy") && !field_equals(spec, "restartPolicy", "Always");
    pod->priority = field_integer(spec, "priority", 0, &ok);
    pod->grace_seconds = field_integer(spec, "terminationGracePeriodSeconds", 30, &ok);
    decode_deletion(pod, metadata, &ok);
    decode_pod_owner(pod, metadata, &ok);
    const json_t *status = field_typed(object, "status", JSON_OBJECT, &ok);
    decode_status(pod, status, &ok);
    decode_unreadiness(pod, status, &ok);

    decode_tolerations(pod, spec, &ok);
    if (json_array_size(json_object_get(spec, "topologySpreadConstraints")))
        pod->placement = decode_placement(object, pod);
    if (ok && spec && *pod->name)
        return pod;
    pod_free(pod);
    return NULL;
}

struct pod *decode_placed_pod(const json_t *object)
{
    struct pod *pod = decode_pod(object);
    if (!pod || pod->placement || (pod->placement = decode_placement(object, pod)))
        return pod;
    pod_free(pod);
    return NULL;
}

struct budget *decode_budget(const json_t *object)
{
    bool ok = true;
    const json_t *spec = field_typed(object, "spec", JSON_OBJECT, &ok);
    const json_t *status = field_typed(object, "status", JSON_OBJECT, &ok);
    const json_t *selector = field_typed(spec, "selector", JSON_OBJECT, &ok);
    struct budget *budget = xcalloc(1, sizeof *budget);
    budget->namespace = field_string(json_at(object, "metadata"), "namespace", &ok);
    budget->name = field_string(json_at(object, "metadata"), "name", &ok);
    budget->selects = selector;
    budget->selector = decode_label_selector(selector, &ok);
    budget->allowed = field_integer(status, "disruptionsAllowed", 0, &ok);
    budget->healthy = field_integer(status, "currentHealthy", 0, &ok);
    budget->desired = field_integer(status, "desiredHealthy", 0, &ok);
    budget->lets_unready_go = field_equals(spec, "unhealthyPodEvictionPolicy", "AlwaysAllow");
    if (ok && *budget->name)
        return budget;
    budget_free(budget);
    return NULL;
}

struct service *decode_service(const json_t *object)
{
    bool ok = true;
    const json_t *spec = field_typed(object, "spec", JSON_OBJECT, &ok);
    struct service *service = xcalloc(1, sizeof *service);
    service->namespace = field_string(json_at(object, "metadata"), "namespace", &ok);
    service->load_balancer = field_equals(spec, "type", "LoadBalancer");
    if (!field_equals(spec, "type", "ExternalName"))
        service->selector = decode_label_map(spec, "selector", &ok);
    if (ok && object)
        return service;
    service_free(service);
    return NULL;
}
