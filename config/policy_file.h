// The policy file's format. It is parsed whole before anything uses it.
#pragma once

#include "base/buffer.h"
#include "base/text.h"
#include "eviction/rules/policy.h"

enum { POLICY_SIZE_LIMIT = 64 << 10 };

struct policy_file {
    struct policy policy;
    char *compact;         // the same YAML on one line, for the log and the ledger
    bool blank;            // nothing but space and comments
    struct lines problems; // each "FILE:LINE: key: what is wrong; the fix"
    struct lines warnings; // in the same form, of a file without problems
};

// `error` gets the first problem. Free the file even after a failure.
bool policy_file_parse(struct policy_file *file, const char *name, const struct buffer *text,
                       struct error *error);

// For the commands. It also takes the chart's values, if they have the key `policy`.
bool policy_file_load(struct policy_file *file, const char *path, struct error *error);
void policy_file_free(struct policy_file *file);
