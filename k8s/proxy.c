#include "k8s/proxy.h"

#include "k8s/url.h"

#include <arpa/inet.h>

// An IPv4 address is kept in its IPv6 form, so that one comparison serves both.
static bool parse_address(const char *text, struct in6_addr *address)
{
    *address = (struct in6_addr){.s6_addr = {[10] = 0xff, [11] = 0xff}};
    return inet_pton(AF_INET, text, &address->s6_addr[12]) == 1 ||
           inet_pton(AF_INET6, text, address) == 1;
}

static bool is_in_range(const char *host, const char *base, int64_t bits)
{
    struct in6_addr a, b;
    if (!parse_address(host, &a) || !parse_address(base, &b) ||
        IN6_IS_ADDR_V4MAPPED(&a) != IN6_IS_ADDR_V4MAPPED(&b))
        return false;
    int64_t length = strchr(base, ':') ? 128 : 32;
    if (bits < 0 || bits > length)
        return false;
    for (int64_t bit = 0; bit < 128 - length + bits; bit++) {
        if ((a.s6_addr[bit / 8] ^ b.s6_addr[bit / 8]) & (0x80 >> bit % 8))
            return false;
    }
    return true;
}

// "example.com" covers itself and its subdomains. ".example.com" and "*.example.com" cover only
// those.
static bool is_in_domain(const char *host, const char *domain)
{
    domain += strncmp(domain, "*.", 2) == 0;
    size_t length = strlen(domain), host_length = strlen(host);
    if (!length || length > host_length)
        return false;
    const char *end = host + host_length - length;
    return strcasecmp(end, domain) == 0 && (*domain == '.' || end == host || end[-1] == '.');
}

// It cuts up `entry`.
static bool covers(char *entry, const char *host, const char *port)
{
    char *slash = strchr(entry, '/'), *colon = strrchr(entry, ':');
    int64_t bits;
    if (streq(entry, "*"))
        return true;
    if (slash) {
        *slash = '\0';
        return text_to_int(slash + 1, &bits) && is_in_range(host, entry, bits);
    }
    if (colon && (colon == strchr(entry, ':') || colon[-1] == ']')) {
        *colon = '\0';
        if (colon[1] && !streq(colon + 1, port))
            return false;
    }
    AUTO_FREE char *name = url_without_brackets(entry);
    if (parse_address(host, &(struct in6_addr){0}))
        return is_in_range(host, name, strchr(name, ':') ? 128 : 32);
    return is_in_domain(host, name);
}

bool proxy_is_bypassed(const char *list, const char *host, const char *port)
{
    AUTO_FREE char *name = url_without_brackets(host);
    AUTO_FREE char *entries = xasprintf("127.0.0.0/8,::1,%s", list);
    for (char *rest = entries, *entry; (entry = strsep(&rest, ","));) {
        entry += strspn(entry, " \t\r\n");
        for (size_t end = strlen(entry); end && strchr(" \t\r\n", entry[end - 1]);)
            entry[--end] = '\0';
        if (covers(entry, name, port))
            return true;
    }
    return streq(name, "localhost");
}

static bool parse(struct proxy *proxy, const char *text, const char *setting, struct error *error)
{
    AUTO_FREE char *whole = xasprintf("%s%s", strstr(text, "://") ? "" : "http://", text);
    CURLU *url = curl_url();
    bool ok = curl_url_set(url, CURLUPART_URL, whole, CURLU_NON_SUPPORT_SCHEME) == CURLUE_OK;
    AUTO_FREE char *scheme = url_part(url, CURLUPART_SCHEME), *host = url_part(url, CURLUPART_HOST),
                   *port = url_part(url, CURLUPART_PORT), *user = url_part(url, CURLUPART_USER),
                   *password = url_part(url, CURLUPART_PASSWORD),
                   *path = url_part(url, CURLUPART_PATH);
    curl_url_cleanup(url);
    bool socks = streq(scheme, "socks5") || streq(scheme, "socks5h");
    // The URL is not quoted, since it may hold a password. A bare slash in one makes it the path.
    if (!ok || !(socks || streq(scheme, "http") || streq(scheme, "https")) || strchr(path, '@'))
        return fail(error,
                    "%s is not a proxy's URL; write it as http://HOST:PORT, or with https or "
                    "socks5",
                    setting);
    AUTO_FREE char *address = xasprintf("%s:%s", host, *port ? port : "1080");
    AUTO_FREE char *login = *user ? xasprintf("%s:%s@", user, password) : xstrdup("");
    // With socks5h the proxy resolves the server's name, which may be unknown on this side of it.
    proxy->url = xasprintf("%s://%s%s", socks ? "socks5h" : scheme, login, address);
    proxy->name = xasprintf("%s://%s of %s", scheme, address, setting);
    return true;
}

static const char *first_set(const char *upper, const char *lower)
{
    return is_set(getenv(upper)) ? upper : lower;
}

bool proxy_choose(struct proxy *proxy, const struct kube_config *config, bool secure,
                  const char *host, const char *port, struct error *error)
{
    *proxy = (struct proxy){0};
    if (config->proxy)
        return parse(proxy, config->proxy, "proxy-url", error) ||
               fail_within(error, "%s", config->source);
    const char *variable =
        secure ? first_set("HTTPS_PROXY", "https_proxy") : first_set("HTTP_PROXY", "http_proxy");
    const char *url = getenv(variable), *list = getenv(first_set("NO_PROXY", "no_proxy"));
    return !is_set(url) || proxy_is_bypassed(list ? list : "", host, port) ||
           parse(proxy, url, variable, error);
}

void proxy_free(struct proxy *proxy)
{
    free(proxy->url);
    free(proxy->name);
}
