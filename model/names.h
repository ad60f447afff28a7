// What Kubernetes accepts as a name.
#pragma once

#include <stdbool.h>

enum { NAME_LIMIT = 253 };

bool name_is_namespace(const char *text);
bool name_is_subdomain(const char *text); // as a ConfigMap's name is
bool name_is_label_key(const char *text); // taint keys follow the same rule
bool name_is_label_value(const char *text);
bool name_is_kind(const char *text);
bool name_fits_path(const char *text); // it is short, and means nothing else in a URL
bool name_is_uid(const char *text);
