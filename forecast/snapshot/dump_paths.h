// What the place of a file in a bundle says about it.
#pragma once

#include "forecast/snapshot/dump_objects.h"

bool dump_path_is_read(const char *name); // within a folder

// The kind of object that the file should hold. It may be OTHER_KIND or NO_KIND.
int dump_path_kind(const char *path);

// The essential kind that the file says a troubleshoot bundle failed to collect, or NO_KIND.
int dump_path_failed_kind(const char *name);

bool dump_path_is_in_insights(const char *path); // as a node, a pod or a budget
