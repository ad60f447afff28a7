// Small conveniences over jansson.
#pragma once

#include "base/buffer.h"
#include "base/times.h"

#include <jansson.h>

#define AUTO_JSON json_auto_t *

// Follows a dotted path such as "metadata.name". NULL where a step is missing.
json_t *json_at(const json_t *root, const char *path);
const char *json_text_at(const json_t *root, const char *path); // "" unless a string is there
wall_t json_time_at(const json_t *root, const char *path); // unset unless an RFC 3339 time is there

// Releases *slot and stores `owned` there.
void replace_json(json_t **slot, json_t *owned);

// A value can take 3 bytes of text and 260 of memory, so the count has a limit of its own. The API
// server stores at most 2 MiB in an object, and no value takes less than 2 bytes there.
enum { JSON_VALUE_LIMIT = 1100000 };
#define JSON_VALUE_LIMIT_TEXT "the limit of 1,100,000 values"

size_t json_count_values(const char *text, size_t length); // without parsing it

// Both give NULL past the limit. The first takes only an object or an array.
json_t *json_read(const struct buffer *text);
json_t *json_read_text(const char *text); // which may be NULL
void json_write(struct buffer *out, const json_t *value);

// Whether a float stands for an integer, as 2e+09 does.
bool json_whole_number(double value, int64_t *number);

// At most about `limit` bytes of any text, with what is not printable UTF-8 escaped.
json_t *json_safe_string(const char *text, size_t limit);
