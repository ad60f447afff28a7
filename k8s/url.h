// Parts of URLs, as strings that the caller frees.
#pragma once

#include <curl/curl.h>

char *url_part(CURLU *url, CURLUPart which);  // "" if missing; the port is the scheme's by default
char *url_escape(const char *text);           // for one path segment or query value
char *url_without_brackets(const char *host); // which an IPv6 address has

// The path of an object, and then `suffix`. Without a `name` it is that of the collection, and
// without a `namespace` that of the whole cluster.
char *url_path(const char *api, const char *namespace, const char *resource, const char *name,
               const char *suffix);
