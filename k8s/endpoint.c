#include "k8s/endpoint.h"

#include <fcntl.h>
#include <sys/socket.h>

bool endpoint_init(struct endpoint *endpoint, const struct kube_config *config, struct error *error)
{
    CURLU *url = curl_url();
    bool ok = curl_url_set(url, CURLUPART_URL, config->server, 0) == CURLUE_OK;
    AUTO_FREE char *scheme = url_part(url, CURLUPART_SCHEME), *host = url_part(url, CURLUPART_HOST);
    AUTO_FREE char *port = url_part(url, CURLUPART_PORT), *path = url_part(url, CURLUPART_PATH);
    curl_url_cleanup(url);
    *endpoint = (struct endpoint){.config = config, .secure = streq(scheme, "https")};
    if (!ok || !(endpoint->secure || streq(scheme, "http")))
        return fail(error, "%s: the server is not a URL; write it as https://HOST:PORT",
                    config->source);
    for (size_t end = strlen(path); end && path[end - 1] == '/';)
        path[--end] = '\0';
    endpoint->host = xasprintf("%s:%s", host, port);
    // libcurl verifies the URL's name, so tls-server-name goes there and the address goes aside.
    const char *name = endpoint->secure && config->tls_server_name ? config->tls_server_name : host;
    endpoint->base = xasprintf("%s://%s:%s%s", scheme, name, port, path);
    if (name != host) {
        AUTO_FREE char *rule = xasprintf("::%s", endpoint->host);
        endpoint->connect_to = curl_slist_append(NULL, rule);
    }
    if (!config->direct &&
        !proxy_choose(&endpoint->proxy, config, endpoint->secure, host, port, error))
        return false;
    endpoint->route = endpoint->proxy.url ? xasprintf("%s through the proxy %s", endpoint->host,
                                                      endpoint->proxy.name)
                                          : xstrdup(endpoint->host);
    return true;
}

static void set_blob(CURL *easy, CURLoption option, const struct secret *secret)
{
    struct curl_blob blob = {secret->bytes.data, secret->bytes.length, CURL_BLOB_COPY};
    if (blob.len)
        curl_easy_setopt(easy, option, &blob);
}

static void set_proxy(const struct endpoint *endpoint, CURL *easy)
{
    const struct kube_config *config = endpoint->config;
    // Empty strings keep libcurl from reading the environment.
    curl_easy_setopt(easy, CURLOPT_PROXY, endpoint->proxy.url ? endpoint->proxy.url : "");
    curl_easy_setopt(easy, CURLOPT_NOPROXY, "");
    if (!endpoint->proxy.url)
        return;
    // kubectl checks an https proxy as it checks the server.
    set_blob(easy, CURLOPT_PROXY_CAINFO_BLOB, &config->ca);
    curl_easy_setopt(easy, CURLOPT_PROXY_SSL_VERIFYPEER, (long)!config->insecure);
    curl_easy_setopt(easy, CURLOPT_PROXY_SSL_VERIFYHOST, config->insecure ? 0L : 2L);
}

static int configure_socket(void *context, curl_socket_t fd, curlsocktype purpose)
{
    (void)context, (void)purpose;
    // A removal still unsent when a silent connection is closed must not arrive after it heals.
    setsockopt(fd, SOL_SOCKET, SO_LINGER, &(struct linger){1, 0}, sizeof(struct linger));
    fcntl(fd, F_SETFD, FD_CLOEXEC);
    return CURL_SOCKOPT_OK;
}

static struct curl_slist *add_header(struct curl_slist *headers, const char *start,
                                     const char *rest)
{
    AUTO_FREE char *line = xasprintf("%s%s", start, rest);
    return curl_slist_append(headers, line);
}

struct curl_slist *endpoint_apply(const struct endpoint *endpoint, CURL *easy, const char *path)
{
    const struct kube_config *config = endpoint->config;
    AUTO_FREE char *url = xasprintf("%s%s", endpoint->base, path);
    curl_easy_setopt(easy, CURLOPT_URL, url);
    curl_easy_setopt(easy, CURLOPT_PATH_AS_IS, 1L);
    curl_easy_setopt(easy, CURLOPT_USERAGENT, "evictd/" EVICTD_VERSION);
    curl_easy_setopt(easy, CURLOPT_NOSIGNAL, 1L);
    curl_easy_setopt(easy, CURLOPT_QUICK_EXIT, 1L); // never wait for a name lookup's thread
    curl_easy_setopt(easy, CURLOPT_PIPEWAIT, (long)endpoint->secure);
    curl_easy_setopt(easy, CURLOPT_CONNECTTIMEOUT, 15L);
    curl_easy_setopt(easy, CURLOPT_SOCKOPTFUNCTION, configure_socket);
    curl_easy_setopt(easy, CURLOPT_SUPPRESS_CONNECT_HEADERS, 1L);
    set_proxy(endpoint, easy);
    struct curl_slist *headers = curl_slist_append(NULL, "Accept: application/json");
    headers = curl_slist_append(headers, "Expect:");
    for (size_t i = 0; i < config->headers.count; i++)
        headers = curl_slist_append(headers, config->headers.items[i]);
    if (!endpoint->secure) // like kubectl, send no credentials in the clear
        return headers;

    curl_easy_setopt(easy, CURLOPT_SSLVERSION, (long)CURL_SSLVERSION_TLSv1_2);
    curl_easy_setopt(easy, CURLOPT_SSL_VERIFYPEER, (long)!config->insecure);
    curl_easy_setopt(easy, CURLOPT_SSL_VERIFYHOST, config->insecure ? 0L : 2L);
    if (config->ca.bytes.length || config->insecure) {
        curl_easy_setopt(easy, CURLOPT_CAINFO, NULL);
        curl_easy_setopt(easy, CURLOPT_CAPATH, NULL);
    } else if (is_set(getenv("SSL_CERT_FILE"))) { // kubectl reads it, and libcurl does not
        curl_easy_setopt(easy, CURLOPT_CAINFO, getenv("SSL_CERT_FILE"));
    }
    set_blob(easy, CURLOPT_CAINFO_BLOB, &config->ca);
    set_blob(easy, CURLOPT_SSLCERT_BLOB, &config->cert);
    set_blob(easy, CURLOPT_SSLKEY_BLOB, &config->key);
    if (endpoint->connect_to) {
        curl_easy_setopt(easy, CURLOPT_CONNECT_TO, endpoint->connect_to);
        headers = add_header(headers, "Host: ", endpoint->host);
    }
    if (config->token.bytes.length)
        return add_header(headers, "Authorization: Bearer ", config->token.bytes.data);
    curl_easy_setopt(easy, CURLOPT_USERNAME, config->username);
    curl_easy_setopt(easy, CURLOPT_PASSWORD, config->password);
    return headers;
}

bool endpoint_explain(const struct endpoint *endpoint, CURLcode code, const char *detail,
                      struct error *error)
{
    const char *source = endpoint->config->source;
    if (!*detail)
        detail = curl_easy_strerror(code);
    switch (code) {
    case CURLE_PEER_FAILED_VERIFICATION:
    case CURLE_SSL_CACERT_BADFILE:
        fail(error,
             "can't verify the TLS certificate of %s (%s); give the cluster's CA as "
             "certificate-authority, or its name as tls-server-name, in %s",
             endpoint->route, detail,
             endpoint->config->origin == FROM_FLAGS ? "a kubeconfig, or set SSL_CERT_FILE"
                                                    : source);
        return true;
    case CURLE_SSL_CERTPROBLEM:
        fail(error,
             "can't use the client certificate (%s); check client-certificate and "
             "client-key in %s",
             detail, source);
        return true;
    case CURLE_URL_MALFORMAT:
    case CURLE_UNSUPPORTED_PROTOCOL:
        fail(error, "can't use the address (%s); check server, tls-server-name and proxy-url in %s",
             curl_easy_strerror(code), source);
        return true;
    default:
        return fail(error, "no reply from %s (%s); check that %s up and reachable", endpoint->route,
                    detail, endpoint->proxy.url ? "both are" : "the API server is");
    }
}

void endpoint_free(struct endpoint *endpoint)
{
    free(endpoint->base);
    free(endpoint->host);
    free(endpoint->route);
    proxy_free(&endpoint->proxy);
    curl_slist_free_all(endpoint->connect_to);
}
