// Decoding a skimmed object gives what decoding jansson's whole tree gives. Dumps never crash.
#include "base/yaml.h"
#include "forecast/scheduler/scheduler.h"
#include "k8s/decode.h"
#include "model/names.h"
#include "tests/dump_text.h"
#include "tests/fuzz/fuzz.h"

// Strings are interned, so equal ones have equal addresses.
#define SAME(field) REQUIRE(a->field == b->field)

static void compare_pods(struct pod *a, struct pod *b)
{
    REQUIRE(!a == !b);
    if (a) {
        SAME(uid);
        SAME(node);
        SAME(owner_uid);
        SAME(owner_name);
        SAME(hold_until);
        REQUIRE(strlen(a->owner_name) <= NAME_LIMIT && pod_is_detached(a) == pod_is_detached(b));
        SAME(workload);
        SAME(phase);
        SAME(terminating);
        SAME(mirror);
        SAME(disruption);
        SAME(grace_seconds);
        SAME(scheduled.ms);
        SAME(labels.count);
        SAME(placement);
        SAME(toleration_count);
    }
    for (size_t i = 0; a && i < a->toleration_count; i++) {
        SAME(tolerations[i].key);
        SAME(tolerations[i].value);
        SAME(tolerations[i].op);
        SAME(tolerations[i].effect);
        SAME(tolerations[i].timed);
        SAME(tolerations[i].seconds);
    }
    pod_free(a);
    pod_free(b);
}

static void compare_nodes(struct node *a, struct node *b)
{
    REQUIRE(!a == !b);
    if (a) {
        SAME(uid);
        SAME(version);
        SAME(taints_written.ms);
        SAME(taint_count);
    }
    for (size_t i = 0; a && i < a->taint_count; i++) {
        REQUIRE(taint_same(&a->taints[i], &b->taints[i]));
        SAME(taints[i].added.ms);
    }
    node_free(a);
    node_free(b);
}

// A YAML dump reaches the decoders as JSON text, which must say what the tree does.
static void check_yaml(const struct buffer *input)
{
    struct yaml_limits limits = {.depth = 50, .aliases = 10, .nodes = 10000};
    AUTO_YAML documents = yaml_parse(input, limits, &(struct error){0});
    AUTO_BUFFER text = {0};
    if (!documents || !yaml_write_json(&text, documents, 1 << 20))
        return;
    AUTO_JSON written = json_read(&text);
    AUTO_JSON built = yaml_to_json(documents);
    REQUIRE(json_equal(written, built));
}

static void check(const struct buffer *input)
{
    check_yaml(input);
    AUTO_FREE char *bytes = exact_copy(input->data, input->length);
    struct slice text = {bytes, input->length};
    AUTO_JSON pod = skim(text, placed_pod_shape);
    AUTO_JSON node = skim(text, node_shape);
    AUTO_JSON full = full_parse(bytes, input->length);
    REQUIRE(!full || (pod && node));
    compare_pods(decode_placed_pod(pod), decode_placed_pod(full ? full : pod));
    compare_nodes(decode_node(node), decode_node(full ? full : node));

    struct snapshot snapshot = {0};
    struct error error;
    if (dump_read_text(&snapshot, input, &error)) {
        snapshot_sort_nodes(&snapshot);
        struct scheduler *scheduler = scheduler_new(&snapshot);
        for (size_t i = 0; i < snapshot.pod_count; i++) {
            if (i % 3 != 2) // The others are replaced first.
                scheduler_remove(scheduler, snapshot.pods[i], (enum old_pod)(i % 3));
            struct landing landing = scheduler_place(scheduler, snapshot.pods[i]);
            landing_free(&landing);
        }
        scheduler_settle(scheduler);
        scheduler_free(scheduler);
    }
    snapshot_free(&snapshot);
}
