#include "tests/dump_text.h"
#include "tests/unit/support.h"

#define SUBJECT "logs for container app of pod shop/web ====\n"
#define NODE(name) "{\"kind\": \"Node\", \"metadata\": {\"name\": \"" name "\"}}"

// The file is read 64 KiB at a time, and the last KiB of each read waits for the next.
Test(dump, text_may_be_cut_anywhere)
{
    const char *text = NODE("a\\\"}") "\n==== START " SUBJECT NODE(
        "logged") "==== END " SUBJECT "{\"items\" : [" NODE("b") " , " NODE("c") "]}";
    for (size_t cut = 63 << 10; cut <= 64 << 10; cut += 1 << 10) {
        for (size_t shift = 0; shift <= strlen(text); shift++) {
            AUTO_BUFFER file = {0};
            buffer_printf(&file, "{\"kind\":\"Other\"}%*s%s%*s", (int)(cut - shift) - 16, "", text,
                          2048, "");
            struct snapshot snapshot = {0};
            struct error error = {""};
            cr_assert(dump_read_text(&snapshot, &file, &error), "%s", error.text);
            cr_assert_eq(snapshot.node_count, 3);
            cr_assert_str_eq(snapshot.nodes[0]->name, "a\"}");
            cr_assert_str_eq(snapshot.nodes[2]->name, "c");
            snapshot_free(&snapshot);
        }
    }
}

Test(dump, empty_list_shows_that_its_kind_was_read)
{
    AUTO_BUFFER file = {0};
    buffer_puts(&file, NODE("a") "{\"apiVersion\": \"apps/v1\", \"items\": null, "
                                 "\"kind\": \"DaemonSetList\"}");
    struct snapshot snapshot = {0};
    cr_assert(dump_read_text(&snapshot, &file, &(struct error){0}));
    cr_assert(snapshot.has[KIND_DAEMON_SET] && !snapshot.has[KIND_JOB]);
    snapshot_free(&snapshot);
}
