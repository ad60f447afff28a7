// Says what is wrong with an object of a dump. Both return false; the error starts with "LINE: ".
#pragma once

#include "forecast/snapshot/object_kinds.h"

// For text, starting on `line`, that could not be skimmed.
bool dump_fail_syntax(struct error *error, struct slice text, size_t line);

// For an object that could not be decoded, from `size` bytes of text. It is taken apart.
bool dump_fail_field(struct error *error, enum object_kind kind, json_t *object, size_t size,
                     size_t line);
