#include "k8s/url.h"

#include "base/mem.h"

char *url_part(CURLU *url, CURLUPart which)
{
    char *part = NULL;
    curl_url_get(url, which, &part, CURLU_DEFAULT_PORT);
    char *copy = xstrdup(part ? part : "");
    curl_free(part);
    return copy;
}

char *url_escape(const char *text)
{
    char *escaped = curl_easy_escape(NULL, text, 0);
    char *copy = xstrdup(escaped ? escaped : "");
    curl_free(escaped);
    return copy;
}

char *url_without_brackets(const char *host)
{
    return *host == '[' ? xstrndup(host + 1, strcspn(host + 1, "]")) : xstrdup(host);
}

char *url_path(const char *api, const char *namespace, const char *resource, const char *name,
               const char *suffix)
{
    AUTO_FREE char *scope = url_escape(namespace ? namespace : "");
    AUTO_FREE char *escaped = url_escape(name ? name : "");
    return xasprintf("%s%s%s/%s%s%s%s", api, namespace ? "/namespaces/" : "", scope, resource,
                     name ? "/" : "", escaped, suffix);
}
