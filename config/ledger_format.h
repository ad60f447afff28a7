// The ledger's format, which docs/formats.md describes.
#pragma once

#include "base/json.h"
#include "eviction/rules/clocks.h"
#include "eviction/rules/stamps.h"

#define LEDGER_NAME "evictd-ledger"
#define LEDGER_VERSION 1

// With the largest policy, this many of the longest lines stay under a ConfigMap's 1 MiB.
enum { LEDGER_CAPACITY = 15000 };

struct ledger_line {
    uint64_t taint;
    struct ledger_entry entry;
};

// A zeroed struct is an empty ledger.
struct ledger_contents {
    struct ledger_line *lines;
    size_t count;
    char *policy; // NULL if there is none
    bool dry_run;
    bool cannot_detach; // the controller may not patch pods
    struct saved_waits waits;
    json_t *status, *history; // only to encode; each may be NULL
    bool damaged;             // it has data but no version, and is read as empty
};

// Reads a ConfigMap. False, with empty contents, if its version is newer.
bool ledger_decode(struct ledger_contents *contents, const json_t *config_map);
json_t *ledger_encode(struct ledger_contents *contents); // the ConfigMap's data

// Its "status" or its "history", which are large and seldom needed. NULL if it has none to read.
json_t *ledger_read_json(const json_t *config_map, const char *key);
// A text as those two keep it: safe, and not too long. NULL stays NULL.
json_t *ledger_text(const char *text);

void ledger_record(struct ledger_contents *contents, const struct node *node,
                   const struct taint_clock *clock, struct moment now);

// The taint's line in decoded contents, or NULL.
const struct ledger_line *ledger_find_line(const struct ledger_contents *contents,
                                           const struct node *node, const struct taint *taint);

// Gives the clock its recorded start, if decoded contents hold one that is still good.
void ledger_restore(const struct ledger_contents *contents, const struct node *node,
                    struct taint_clock *clock, struct moment now);

// For a node from a dump, which kubectl writes without managedFields: takes the ledger's word for
// when its taints were written. The controller must not, as that time is what voids an entry.
void ledger_assume_current(const struct ledger_contents *contents, struct node *node);
void ledger_contents_free(struct ledger_contents *contents);
