#include "forecast/scheduler/gauge.h"
#include "forecast/scheduler/scheduler.h"
#include "model/placement.h"
#include "tests/unit/support.h"

#define REQUIRED "requiredDuringSchedulingIgnoredDuringExecution"
#define ASKS(requests) "containers: [{resources: {requests: {" requests "}}}]"
#define PORT(fields) "containers: [{ports: [{hostPort: 80, " fields "}]}]"
#define NODE_TERMS(terms)                                                                          \
    "affinity: {nodeAffinity: {" REQUIRED ": {nodeSelectorTerms: [" terms "]}}}"
#define SELECT(app, key) "labelSelector: {matchLabels: {app: " app "}}, topologyKey: " key
#define NEAR(terms) "affinity: {podAffinity: {" REQUIRED ": [" terms "]}}"
#define APART(fields) "affinity: {podAntiAffinity: {" REQUIRED ": [{" fields "}]}}"
#define SPREAD(fields)                                                                             \
    "topologySpreadConstraints: [{maxSkew: 1, " SELECT("web", "zone") ", " fields "}]"
#define MOUNTS "volumes: [{persistentVolumeClaim: {claimName: data}}]"
#define ONE_CPU "cpu: 1, memory: 1Gi, pods: 110"

static struct snapshot snapshot;
static struct scheduler *scheduler;
static struct buffer answer;

static void clear(void)
{
    if (scheduler)
        scheduler_free(scheduler);
    scheduler = NULL;
    snapshot_free(&snapshot);
    buffer_free(&answer);
}

TestSuite(scheduler, .fini = clear);

static void add(enum object_kind kind, json_t *object)
{
    cr_assert(snapshot_add(&snapshot, kind, object));
    json_decref(object);
}

static void node(const char *name, int zone, const char *allocatable, const char *spec)
{
    add(KIND_NODE, json_of("{metadata: {name: %s, labels: {host: %s, zone: '%d'}}, spec: {%s},"
                           " status: {allocatable: {%s}}}",
                           name, name, zone, spec, allocatable));
}

static struct pod *pod(const char *app, const char *node_name, const char *spec)
{
    add(KIND_POD, json_of("{metadata: {name: %s-%zu, namespace: shop, labels: {app: %s}, " OWNER(
                              "ReplicaSet", "%s") "}, spec: {nodeName: '%s', %s}}",
                          app, snapshot.pod_count, app, app, node_name, spec));
    return snapshot.pods[snapshot.pod_count - 1];
}

// Node "old" is being drained. It shares zone 1 with "a"; "b" is in zone 2.
static void three_nodes(void)
{
    clear();
    node("a", 1, ONE_CPU, "");
    node("b", 2, ONE_CPU, "");
    node("old", 1, ONE_CPU, "taints: [" TAINT("drain") "]");
}

static struct scheduler *started(void)
{
    snapshot_sort_nodes(&snapshot);
    return scheduler = scheduler ? scheduler : scheduler_new(&snapshot);
}

// "a b", "a -victim", or the first clause of the reason.
static const char *describe(struct landing landing)
{
    buffer_clear(&answer);
    for (size_t i = 0; i < landing.count; i++)
        buffer_printf(&answer, "%s%s", i ? " " : "", landing.nodes[i]);
    for (size_t i = 0; i < landing.displaced_count; i++)
        buffer_printf(&answer, " -%s", landing.displaced[i]->name);
    buffer_puts(&answer, landing.may_return ? " (returns)" : "");
    if (landing.pending_reason)
        buffer_add(&answer, landing.pending_reason, strcspn(landing.pending_reason, ";"));
    landing_free(&landing);
    return buffer_text(&answer);
}

static const char *move_as(const struct pod *leaving, enum old_pod becomes)
{
    scheduler_remove(started(), leaving, becomes);
    return describe(scheduler_place(scheduler, leaving));
}

static const char *move(const struct pod *leaving)
{
    return move_as(leaving, OLD_POD_GONE);
}

static const char *revised(const struct pod *placed)
{
    struct landing landing = {0};
    scheduler_settle(scheduler);
    return scheduler_revise(scheduler, placed, &landing) ? describe(landing) : "unchanged";
}

static const char *notes(void)
{
    buffer_clear(&answer);
    struct lines lines = {0};
    scheduler_notes(scheduler, &lines);
    for (size_t i = 0; i < lines.count; i++)
        buffer_puts(&answer, lines.items[i]);
    lines_free(&lines);
    return buffer_text(&answer);
}

Test(scheduler, quantities)
{
    static const struct {
        const char *text, *resource;
        double value;
    } good[] = {{"250m", "cpu", 250},      {"0.1", "cpu", 100},     {".5", "cpu", 500},
                {"+2.", "cpu", 2000},      {"1.001", "cpu", 1001},  {"100u", "cpu", 1},
                {"1.5Gi", "", 1610612736}, {"1G", "", 1e9},         {"129e6", "", 129e6},
                {"1E+3", "", 1000},        {"1E", "", 1e18},        {"1500m", "", 2},
                {"1e-999999", "", 1},      {"9e99999", "", 0x1p63}, {"0", "", 0}};
    double value;
    for (size_t i = 0; i < COUNT(good); i++)
        cr_expect(quantity_parse(good[i].text, good[i].resource, &value) && value == good[i].value,
                  "%s", good[i].text);
    const char *bad[] = {"", ".", "Gi", "-1", "1K", "1gi", "1 Gi", "1.2.3", "1e", "0x10", "nan"};
    for (size_t i = 0; i < COUNT(bad); i++)
        cr_expect_not(quantity_parse(bad[i], "memory", &value), "%s", bad[i]);
}

#define INIT(cpu) "{resources: {requests: {cpu: " #cpu "}}}"
#define SIDECAR(cpu) "{restartPolicy: Always, resources: {requests: {cpu: " #cpu "}}}"

Test(scheduler, requests_of_a_whole_pod)
{
    static const struct {
        const char *spec;
        double cpu;
    } examples[] = {
        {"containers: [" INIT(1) ", " INIT(0.5) ", {}]", 1500},
        {"containers: [{resources: {limits: {cpu: 2}}}]", 2000},
        {"containers: [{resources: {limits: {cpu: 2}, requests: {cpu: 0}}}]", 0},
        {ASKS("cpu: 1") ", initContainers: [" INIT(3) ", " INIT(2) "]", 3000},
        {ASKS("cpu: 2") ", initContainers: [" SIDECAR(1) "]", 3000},
        {ASKS("cpu: 1") ", initContainers: [" SIDECAR(1) ", " INIT(3) "]", 4000},
        {ASKS("cpu: 1") ", initContainers: [" INIT(3) ", " SIDECAR(1) "]", 3000},
        {ASKS("cpu: 1") ", resources: {requests: {cpu: 4}}, overhead: {cpu: 250m}", 4250},
        {ASKS("cpu: 1") ", resources: {requests: {memory: 1Gi}}", 1000},
    };
    for (size_t i = 0; i < COUNT(examples); i++)
        cr_expect_eq(amounts_get(&pod("web", "a", examples[i].spec)->placement->requests, "cpu"),
                     examples[i].cpu, "%s", examples[i].spec);
    cr_expect_null(pod_with("p", "a", "", ASKS("cpu: lots")));
    cr_expect_eq(pod("x", "a", ASKS("cpu: 1"))->placement,
                 pod("y", "b", ASKS("cpu: 1000m"))->placement);
}

Test(scheduler, filters)
{
    static const struct {
        const char *spec, *answer;
        const char *app_on_a, *spec_on_a; // another pod, on node "a"
    } examples[] = {
        {"", "a b"},
        {"tolerations: [" TOLERATE("drain", 5) "]", "a b (returns)"},
        {"nodeSelector: {zone: '2'}", "b"},
        {NODE_TERMS("{}"), "2 nodes: node affinity or selector not matched"},
        {NODE_TERMS("{matchExpressions: [{key: zone, operator: NotIn, values: ['1']}]}"), "b"},
        {NODE_TERMS("{matchExpressions: [{key: zone, operator: Lt, values: ['2']}]}"), "a"},
        {NODE_TERMS("{matchExpressions: [{key: rack, operator: DoesNotExist}]}"), "a b"},
        {NODE_TERMS("{}, {matchFields: [{key: metadata.name, operator: In, values: [b]}]}"), "b"},
        {ASKS("cpu: 1001m"), "2 nodes: insufficient cpu"},
        {ASKS("example.com/gpu: 1"), "2 nodes: insufficient example.com/gpu"},
        {ASKS("cpu: 1"), "b", "db", ASKS("cpu: 1m")},
        {ASKS("cpu: 0") ", nodeSelector: {host: a}", "a", "db", ASKS("cpu: 2")},
        {PORT(""), "b", "db", PORT("hostIP: 10.0.0.1")},
        {PORT("hostIP: 10.0.0.1"), "b", "db", PORT("hostIP: 0.0.0.0, protocol: TCP")},
        {PORT("hostIP: 10.0.0.1"), "b a", "db", PORT("hostIP: 10.0.0.2")},
        {PORT("protocol: UDP"), "b a", "db", PORT("")},
        {NEAR("{" SELECT("db", "zone") "}"), "a", "db", ""},
        {NEAR("{" SELECT("db", "zone") "}"), "2 nodes: pod affinity rules not met"},
        {NEAR("{" SELECT("web", "zone") "}"), "a b"},
        {NEAR("{" SELECT("web", "rack") "}"), "2 nodes: pod affinity rules not met"},
        {APART(SELECT("db", "host")), "b", "db", ""},
        {APART(SELECT("db", "rack")), "a b", "db", ""},
        {APART(SELECT("db", "host") ", namespaces: [other]"), "a b", "db", ""},
        {APART(SELECT("db", "host") ", namespaceSelector: {}"), "b", "db", ""},
        {APART("topologyKey: host"), "a b", "db", ""},
        {APART("topologyKey: host, labelSelector: {}"), "b", "db", ""},
        {APART("topologyKey: host, labelSelector: {}, matchLabelKeys: [app]"), "a b", "db", ""},
        {"", "b", "db", APART(SELECT("web", "zone"))},
        {SPREAD(""), "b", "web", ""},
        {SPREAD("whenUnsatisfiable: ScheduleAnyway"), "b a", "web", ""},
        {SPREAD("") ", nodeSelector: {zone: '1'}", "a", "web", ""},
        {SPREAD("nodeAffinityPolicy: Ignore") ", nodeSelector: {zone: '1'}",
         "1 node: topology spread constraints not met", "web", ""},
        {SPREAD("minDomains: 2") ", nodeSelector: {zone: '1'}",
         "1 node: topology spread constraints not met", "web", ""},
        {ASKS("cpu: 1") ", nodeSelector: {host: a}, priority: 1", "a -db-0", "db", ASKS("cpu: 1")},
        {APART(SELECT("db", "host")) ", nodeSelector: {host: a}, priority: 1", "a -db-0", "db", ""},
        {ASKS("cpu: 1") ", nodeSelector: {host: a}, priority: 1, preemptionPolicy: Never",
         "1 node: insufficient cpu", "db", ASKS("cpu: 1")},
        {ASKS("cpu: 1") ", priority: 1, " NEAR("{" SELECT("db", "host") "}"),
         "1 node: pod affinity rules not met", "db", ASKS("cpu: 1")},
    };
    for (size_t i = 0; i < COUNT(examples); i++) {
        three_nodes();
        if (examples[i].app_on_a)
            pod(examples[i].app_on_a, "a", examples[i].spec_on_a);
        const char *got = move(pod("web", "old", examples[i].spec));
        cr_expect_str_eq(got, examples[i].answer, "%s: %s", examples[i].spec, got);
    }
}

Test(scheduler, each_node_gives_the_reason_of_its_first_filter)
{
    three_nodes();
    node("c", 2, ONE_CPU, "unschedulable: true");
    node("d", 2, "cpu: 4, pods: 0", "");
    struct pod *web = pod("web", "old", ASKS("cpu: 2"));
    struct landing landing = scheduler_try(started(), web);
    cr_expect_str_eq(landing.pending_reason, "1 node: too many pods; 2 nodes: insufficient cpu; "
                                             "1 node: untolerated taint drain; 1 node: cordoned");
    landing_free(&landing);
}

Test(scheduler, a_dead_node_takes_no_pod_and_keeps_the_old_one)
{
    node("a", 1, ONE_CPU, "");
    node("dead", 1, ONE_CPU, "taints: [" TAINT(UNREACHABLE) "]");
    struct pod *plain =
        pod("plain", "dead",
            "tolerations: [{key: " UNREACHABLE ", operator: Exists, effect: NoExecute}]");
    struct pod *spread = pod("web", "dead", SPREAD("minDomains: 2"));
    struct pod *alone = pod("alone", "dead", APART(SELECT("alone", "zone")));
    cr_expect_str_eq(move_as(plain, OLD_POD_TERMINATING), "a");
    cr_expect_str_eq(move_as(spread, OLD_POD_TERMINATING), "a");
    cr_expect_str_eq(move_as(alone, OLD_POD_TERMINATING),
                     "1 node: pod anti-affinity rules not met");
    scheduler_remove(scheduler, alone, OLD_POD_GONE);
    cr_expect_str_eq(revised(alone), "a");
}

Test(scheduler, only_placing_takes_room)
{
    three_nodes();
    pod("done", "a", ASKS("cpu: 1"))->phase = PHASE_FINISHED;
    pod("going", "a", ASKS("cpu: 1"))->terminating = true;
    pod("queued", "", ASKS("cpu: 1") ", nodeSelector: {host: b}");
    pod("gated", "", ASKS("cpu: 1") ", schedulingGates: [{name: x}]");
    struct pod *one = pod("web", "old", ASKS("cpu: 1")), *two = pod("web", "old", ASKS("cpu: 1"));
    cr_expect_str_eq(describe(scheduler_try(started(), two)), "a");
    cr_expect_str_eq(move(one), "a");
    cr_expect_str_eq(move(two), "2 nodes: insufficient cpu");
}

Test(scheduler, a_later_pod_changes_an_earlier_landing)
{
    three_nodes();
    struct pod *low = pod("low", "old", ASKS("cpu: 1") ", nodeSelector: {host: a}");
    struct pod *friend = pod("friend", "old", NEAR("{" SELECT("high", "host") "}"));
    struct pod *high = pod("high", "old", ASKS("cpu: 1") ", nodeSelector: {host: a}, priority: 1");
    cr_expect_str_eq(move(low), "a");
    cr_expect_str_eq(move(friend), "2 nodes: pod affinity rules not met");
    cr_expect_str_eq(move(high), "a");
    cr_expect_str_eq(revised(low), "1 node: insufficient cpu");
    cr_expect_str_eq(revised(friend), "a");
    cr_expect_str_eq(revised(high), "unchanged");
}

Test(scheduler, preemption_does_the_least_harm)
{
    for (int budgeted = 0; budgeted < 2; budgeted++) {
        three_nodes();
        pod("mid", "a", ASKS("cpu: 1") ", priority: 5");
        pod("low", "b", ASKS("cpu: 500m") ", priority: 1");
        pod("kept", "b", ASKS("cpu: 500m") ", priority: 6");
        if (budgeted)
            add(KIND_BUDGET, json_of("{metadata: {name: low, namespace: shop},"
                                     " spec: {selector: {matchLabels: {app: low}}}}"));
        cr_expect_str_eq(move(pod("web", "old", ASKS("cpu: 500m") ", priority: 6")),
                         budgeted ? "a -mid-0" : "b -low-1");
        cr_expect(
            strstr(notes(), budgeted ? "replacement: shop/mid-0." : "replacement: shop/low-1."));
    }
}

Test(scheduler, volumes)
{
    static const struct {
        const char *mode, *volume;
        enum old_pod becomes;
        const char *answer;
    } examples[] = {
        {"ReadWriteOnce",
         "{nodeSelectorTerms: [{matchExpressions: [{key: zone, operator: In, values: ['2']}]}]}",
         OLD_POD_TERMINATING, "b"},
        {"ReadWriteOncePod", "null", OLD_POD_GONE, "a b"},
        {"ReadWriteOncePod", "null", OLD_POD_TERMINATING, "2 nodes: ReadWriteOncePod claim in use"},
    };
    for (size_t i = 0; i < COUNT(examples); i++) {
        three_nodes();
        add(KIND_CLAIM, json_of("{metadata: {name: data, namespace: shop},"
                                " spec: {volumeName: v, accessModes: [%s]}}",
                                examples[i].mode));
        add(KIND_VOLUME, json_of("{metadata: {name: v}, spec: {nodeAffinity: {required: %s}}}",
                                 examples[i].volume));
        cr_expect_str_eq(move_as(pod("web", "old", MOUNTS), examples[i].becomes),
                         examples[i].answer);
    }
}

Test(scheduler, a_note_bears_on_a_placed_pod)
{
    static const char *const examples[][2] = {
        {ASKS("cpu: 2"), "autoscaler"},
        {"schedulerName: volcano", "Another scheduler"},
        {"resourceClaims: [{name: gpu}]", "devices"},
        {MOUNTS, "not readable"},
        {"volumes: [{ephemeral: {}}]", "provisioned"},
        {APART(SELECT("db", "host") ", namespaceSelector: {matchLabels: {a: b}}"), "Namespaces"},
        {"nodeSelector: {host: bare}, " ASKS("cpu: 99"), "no allocatable"},
    };
    for (size_t i = 0; i < COUNT(examples); i++) {
        three_nodes();
        if (i == COUNT(examples) - 1)
            node("bare", 1, "", "");
        struct pod *plain = pod("db", "old", "nodeSelector: {host: b}");
        struct pod *odd = pod("web", "old", examples[i][0]);
        move(plain);
        describe(scheduler_try(scheduler, odd));
        cr_expect_str_empty(notes());
        move(odd);
        cr_expect(strstr(notes(), examples[i][1]) && strstr(notes(), ": shop/web-1."), "%s",
                  notes());
        scheduler_omit(scheduler, odd, true);
        cr_expect_str_empty(notes());
    }
}

// More nodes than a sample or a word of a set holds.
Test(scheduler, the_last_room_of_a_large_cluster_is_found)
{
    enum { NODES = 300 };
    for (int i = 0; i < NODES; i++) {
        AUTO_FREE char *name = xasprintf("n%d", i);
        node(name, i % 3, ONE_CPU, "");
    }
    for (int i = 0; i <= 2 * NODES; i++)
        pod("web", "gone", ASKS("cpu: 400m"));
    for (int i = 0; i < 2 * NODES; i++)
        cr_assert_eq(*move(snapshot.pods[i]), 'n');
    cr_expect_str_eq(move(snapshot.pods[2 * NODES]), "300 nodes: insufficient cpu");
}

Test(scheduler, a_gauge_agrees_with_a_scan)
{
    enum { NODES = 150 };
    struct gauge *gauge = gauge_new("cpu", 0, NODES);
    unsigned seed = 1;
    for (int round = 0; round < 2000; round++) {
        gauge_add(gauge, (size_t)rand_r(&seed) % NODES, rand_r(&seed) % 9 - 3);
        double wanted = rand_r(&seed) % 40 - 10;
        AUTO_FREE struct node_set *set = set_new(NODES);
        for (size_t i = 0; i < NODES; i++)
            set_add(set, i);
        gauge_keep_enough(gauge, wanted, set);
        size_t wrong = 0;
        for (size_t i = 0; i < NODES; i++)
            wrong += set_has(set, i) != (gauge_left(gauge, i) >= wanted);
        cr_assert_eq(wrong, 0);
    }
    gauge_free(gauge);
}
