#include "config/ledger_format.h"
#include "tests/unit/support.h"

#define DATED(key, time) "{key: " key ", effect: NoExecute, timeAdded: '" time "'}"
#define LIVE SEEN_LIVE
#define LISTED SEEN_IN_LIST

static struct clocks clocks;

static void clean_up(void)
{
    clocks_free(&clocks);
}

TestSuite(clocks, .fini = clean_up);

// Shows the node at second `now`, with its taints last written at second `written`.
static struct taint_clock *see(const char *taints, struct sighting seen, double now, double written)
{
    struct node *node = node_with("n", 1, taints);
    struct clocks ended = {0};
    node->taints_written = moment_at(written).wall;
    clocks_update(&clocks, node, seen, moment_at(now), &ended);
    clocks_free(&ended);
    node_free(node);
    return clocks.items;
}

Test(clocks, the_watch_outranks_time_added)
{
    cr_expect_eq(see(DATED("a", "2020-01-01T00:00:00Z"), LIVE, 5, 5)->start, AT(5));
}

Test(clocks, time_added_counts_in_a_list_but_not_from_the_future)
{
    const struct taint_clock *both = see(
        DATED("a", "2030-01-01T00:00:02Z") "," DATED("b", "2030-01-01T01:00:00Z"), LISTED, 5, 2);
    cr_expect_eq(both[0].start, AT(2));
    cr_expect_eq(both[1].start, AT(5));
}

Test(clocks, a_pasted_time_added_is_no_older_than_the_last_sight_of_the_node)
{
    see("", LISTED, 3, 0);
    cr_expect_eq(see(DATED("a", "2020-01-01T00:00:00Z"), LISTED, 9, 8)->start, AT(3));
}

Test(clocks, only_an_unwatched_write_starts_a_taint_afresh)
{
    see(TAINT("a"), LIVE, 0, 0);
    cr_expect_eq(see(TAINT("a") "," TAINT("b"), LIVE, 3, 3)->start, AT(0));
    cr_expect_eq(see(TAINT("a") "," TAINT("b"), LISTED, 6, 3)->start, AT(0));
    cr_expect_eq(see(TAINT("a"), LISTED, 9, 7)->start, AT(9));
}

Test(clocks, an_outage_carries_over_only_without_a_gap)
{
    see(TAINT(NOT_READY), LIVE, 0, 0);
    cr_expect_eq(see(TAINT(NOT_READY) "," TAINT(UNREACHABLE), LIVE, 3, 3)[1].outage_start, AT(3));
    cr_expect_eq(see(TAINT(UNREACHABLE), LIVE, 4, 4)->outage_start, AT(0));
    cr_expect_eq(see(TAINT(NOT_READY), LIVE, 5, 5)->outage_start, AT(0));
    cr_expect_eq(see(TAINT(UNREACHABLE), LISTED, 8, 7)->outage_start, AT(8));
    see("", LIVE, 9, 9);
    cr_expect_eq(see(TAINT(NOT_READY), LIVE, 10, 10)->outage_start, AT(10));
}

Test(clocks, arrival)
{
    struct pod *pod = pod_with("p", "n", "", "");
    struct pod_clock clock;
    pod->scheduled = moment_at(4).wall;
    pod_clock_update(&clock, NULL, pod, LISTED, moment_at(9));
    cr_expect_eq(clock.arrival, AT(5));
    pod_clock_update(&clock, pod, pod, LIVE, (struct moment){AT(10), moment_at(3600).wall});
    cr_expect_eq(clock.arrival, AT(5), "a step of the wall clock moves nothing");
    pod_clock_update(&clock, NULL, pod, LISTED, moment_at(4.5));
    cr_expect_eq(clock.arrival, AT(4.5));
    pod_free(pod);
}

Test(clocks, a_pod_that_is_deleted_anew_after_a_restore_leaves_anew)
{
    struct pod *pod = pod_with("p", "n", "", "");
    struct pod_clock clock;
    pod->terminating = true;
    pod->deleted = moment_at(4).wall;
    pod_clock_update(&clock, NULL, pod, LISTED, moment_at(9));
    mono_t first = clock.left_at;
    struct pod before = *pod;
    pod->deleted = moment_at(64).wall;
    pod_clock_update(&clock, &before, pod, LISTED, moment_at(70));
    cr_expect_eq(clock.left_at, first + MINUTE);
    pod_free(pod);
}

static void restore(const struct ledger_contents *ledger)
{
    for (size_t i = 0; i < clocks.count; i++)
        ledger_restore(ledger, &(struct node){.uid = "uid-n"}, &clocks.items[i], moment_at(100));
}

static mono_t start_after_ledger(struct sighting seen, double written, double recorded)
{
    clocks_free(&clocks);
    struct taint_clock *clock = see(DATED("a", "2020-01-01T00:00:00Z"), seen, 50, written);
    wall_t start = moment_at(recorded).wall;
    clock_adopt(clock, &(struct ledger_entry){start, start, clock->fingerprint}, moment_at(60));
    return clock->start;
}

Test(clocks, a_taint_that_the_watch_showed_late_takes_the_ledgers_start)
{
    struct sighting late = {.live = true, .lag = 30 * SECOND};
    cr_expect_eq(start_after_ledger(late, 25, 25.5), AT(25.5));
    cr_expect_eq(start_after_ledger(LIVE, 25, 25.5), AT(50), "the watch was not away");
    cr_expect_eq(start_after_ledger(late, 25, 22), AT(50), "the entry is older than the taint");
    cr_expect_eq(start_after_ledger(late, 0, 10), AT(50), "the entry is older than the gap");
    cr_expect_eq(start_after_ledger(late, 25, 55), AT(50));
}

// Every later release must keep reading this file as it is.
Test(clocks, the_stored_ledger_of_version_1_opens)
{
    AUTO_BUFFER text = {0};
    struct error error = {""};
    cr_assert(buffer_read_file(&text, "tests/fixtures/ledger-v1.yaml", 1 << 20, &error), "%s",
              error.text);
    AUTO_JSON stored = json_of("%s", text.data);
    struct ledger_contents ledger;
    cr_assert(ledger_decode(&ledger, stored));
    cr_expect_str_eq(ledger.policy, "{defaults: {maxToleration: 60s}}");

    see("{key: maintenance, value: 'true', effect: NoExecute}," DATED(UNREACHABLE,
                                                                      "2030-01-01T00:00:47Z"),
        LISTED, 100, 47);
    restore(&ledger);
    cr_expect_eq(clocks.items[0].start, T0 + 2118 * MILLISECOND);
    cr_expect_eq(clocks.items[1].start, T0 + 47530 * MILLISECOND);
    cr_expect_eq(clocks.items[1].outage_start, T0 + 11204 * MILLISECOND);
    AUTO_JSON written = ledger_encode(&ledger);
    cr_expect(json_equal(written, json_at(stored, "data")));

    clocks_free(&clocks);
    see("{key: maintenance, value: 'true', effect: NoExecute}," DATED(UNREACHABLE,
                                                                      "2030-01-01T00:01:00Z"),
        LISTED, 100, 60);
    restore(&ledger);
    cr_expect_eq(clocks.items[0].start, AT(100), "void: spec.taints was written since");
    cr_expect_eq(clocks.items[1].start, AT(60), "void: timeAdded has changed");
    ledger_contents_free(&ledger);
}

Test(ledger, a_newer_version_is_refused)
{
    AUTO_JSON stored = json_of("data: {version: '2', starts: ''}");
    struct ledger_contents ledger;
    cr_expect(!ledger_decode(&ledger, stored));
}

Test(ledger, one_without_a_version_is_damaged_and_empty)
{
    static const char *const versions[] = {"", "version: '',", "version: x,", "version: '0',"};
    for (size_t i = 0; i < COUNT(versions); i++) {
        AUTO_JSON stored = json_of("data: {%s starts: '4148ce87f00fe3f0 1 m1'}", versions[i]);
        struct ledger_contents ledger;
        cr_expect(ledger_decode(&ledger, stored) && ledger.damaged && !ledger.count, "%zu", i);
    }
}

Test(ledger, waits_take_only_the_room_that_is_left)
{
    struct ledger_contents ledger = {.policy = xasprintf("%*s", 2 * POLICY_SIZE_LIMIT, "")};
    for (uint64_t id = 0; id < 50000; id++)
        stamps_add(&ledger.waits.force_waits, id, moment_at(1).wall);
    stamps_add(&ledger.waits.node_slots, 7, moment_at(2).wall);
    AUTO_JSON stored = json_pack("{so}", "data", ledger_encode(&ledger));
    ledger_contents_free(&ledger);
    size_t size = 0;
    const char *key;
    json_t *value;
    json_object_foreach(json_object_get(stored, "data"), key, value)
        size += strlen(key) + json_string_length(value);
    cr_expect_leq(size, 1 << 20);
    cr_assert(ledger_decode(&ledger, stored));
    cr_expect_gt(ledger.waits.force_waits.count, 29000);
    cr_expect_eq(stamps_find(&ledger.waits.node_slots, 7)->time.ms, moment_at(2).wall.ms);
    ledger_contents_free(&ledger);
}

Test(ledger, a_full_one_fits_a_config_map)
{
    struct ledger_contents ledger = {0};
    struct taint_clock clock = {
        {"a", "", EFFECT_NO_EXECUTE}, AT(5), AT(0), .fingerprint = {true, 1893456000}};
    for (int i = 0; i < LEDGER_CAPACITY + 10; i++) {
        AUTO_FREE char *uid = xasprintf("%d", i);
        ledger_record(&ledger, &(struct node){.uid = uid}, &clock, moment_at(9));
    }
    AUTO_JSON stored = json_pack("{so}", "data", ledger_encode(&ledger));
    cr_expect_lt(strlen(json_text_at(stored, "data.starts")) + 2 * POLICY_SIZE_LIMIT, 1 << 20);
    ledger_contents_free(&ledger);
    cr_expect(ledger_decode(&ledger, stored) && ledger.count == LEDGER_CAPACITY);
    ledger_contents_free(&ledger);
}
