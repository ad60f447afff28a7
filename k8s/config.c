// Finding credentials: --kubeconfig, KUBECONFIG, the home folder, --server, then the pod's service
// account.
#include "k8s/config.h"

#include <ctype.h>
#include <unistd.h>

#define SERVICE_ACCOUNT "/var/run/secrets/kubernetes.io/serviceaccount/"

enum { FILE_LIMIT = 16 << 20 };

static char *trimmed(const struct buffer *text)
{
    const char *start = buffer_text(text), *end = start + text->length;
    start += strspn(start, " \t\r\n");
    while (end > start && isspace((unsigned char)end[-1]))
        end--;
    return xstrndup(start, (size_t)(end - start));
}

static bool load_in_cluster(struct kube_config *config, const char *host, struct kube_flags flags,
                            struct error *error)
{
    const char *port = getenv("KUBERNETES_SERVICE_PORT");
    bool ipv6 = strchr(host, ':');
    AUTO_FREE char *server = xasprintf("https://%s%s%s:%s", ipv6 ? "[" : "", host, ipv6 ? "]" : "",
                                       is_set(port) ? port : "443");
    config->origin = FROM_SERVICE_ACCOUNT;
    config->source = xstrdup("the pod's service account");
    flags.server = server;
    if (!kube_config_merge(config, NULL, 0, &flags, error))
        return false;
    config->ca.path = xstrdup(SERVICE_ACCOUNT "ca.crt");
    AUTO_BUFFER namespace = {0};
    if (buffer_read_file(&namespace, SERVICE_ACCOUNT "namespace", FILE_LIMIT, error))
        config->namespace = trimmed(&namespace);
    if (is_set(flags.token))
        return true;
    config->token.path = xstrdup(SERVICE_ACCOUNT "token");
    if (access(config->token.path, F_OK) != 0)
        return fail(error, "this pod has no service account token; set "
                           "automountServiceAccountToken: true, or pass --kubeconfig");
    return true;
}

static bool load_flags(struct kube_config *config, const struct kube_flags *flags,
                       struct error *error)
{
    config->origin = FROM_FLAGS;
    replace_string(&config->source, xstrdup("the command line"));
    return kube_config_merge(config, NULL, 0, flags, error);
}

static bool add_file(struct kube_file **files, size_t *count, const char *path, struct error *error)
{
    AUTO_BUFFER text = {0};
    if (!buffer_read_file(&text, path, FILE_LIMIT, error))
        return fail_within(error, "kubeconfig");
    struct kube_file *file = APPEND(*files, *count);
    file->path = xstrdup(path);
    return kube_file_parse(file, &text, error);
}

// `paths` is a list if it came from KUBECONFIG, where missing files are passed over.
static bool load_files(struct kube_config *config, const char *paths, bool list,
                       const struct kube_flags *flags, struct error *error)
{
    AUTO_FREE struct kube_file *files = NULL;
    AUTO_FREE char *words = xstrdup(paths);
    size_t count = 0;
    bool ok = true;
    config->source = xasprintf("kubeconfig %s", paths);
    for (char *rest = words, *path; ok && (path = strsep(&rest, list ? ":" : ""));) {
        if (!list || access(path, F_OK) == 0)
            ok = add_file(&files, &count, path, error);
    }
    if (ok && !count && is_set(flags->server))
        ok = load_flags(config, flags, error);
    else if (ok && !count)
        ok = fail(error, "no kubeconfig exists at KUBECONFIG=%s; correct it, or pass --kubeconfig",
                  paths);
    else if (ok && !kube_config_merge(config, files, count, flags, error))
        ok = fail_within(error, "%s", config->source);
    for (size_t i = 0; i < count; i++) {
        free(files[i].path);
        yaml_release(files[i].documents);
    }
    return ok;
}

bool kube_config_load(struct kube_config *config, const struct kube_flags *flags,
                      struct error *error)
{
    *config = (struct kube_config){0};
    const char *list = getenv("KUBECONFIG"), *host = getenv("KUBERNETES_SERVICE_HOST");
    AUTO_FREE char *home = xasprintf("%s/.kube/config", getenv("HOME") ? getenv("HOME") : "");
    bool ok;
    if (is_set(flags->kubeconfig))
        ok = load_files(config, flags->kubeconfig, false, flags, error);
    else if (is_set(list))
        ok = load_files(config, list, true, flags, error);
    else if (access(home, F_OK) == 0)
        ok = load_files(config, home, false, flags, error);
    else if (is_set(flags->server)) // the service account's token is not for another server
        ok = load_flags(config, flags, error);
    else if (is_set(host) && !is_set(flags->context))
        ok = load_in_cluster(config, host, *flags, error);
    else
        ok = fail(error,
                  "no kubeconfig at %s, and not in a cluster; pass --kubeconfig or set "
                  "KUBECONFIG",
                  home);
    return ok && (kube_config_refresh(config, error) || fail_within(error, "%s", config->source));
}

static bool reread(struct secret *secret, struct error *error)
{
    AUTO_BUFFER fresh = {0};
    if (!secret->path)
        return true;
    struct error cause;
    bool read = buffer_read_file(&fresh, secret->path, FILE_LIMIT, &cause);
    if (secret->file_is_optional && !(read && fresh.length))
        return true;
    if (!read)
        return fail(error, "%s", cause.text);
    if (!fresh.length)
        return fail(error, "%s is empty; put the credential in it", secret->path);
    buffer_clear(&secret->bytes);
    buffer_add(&secret->bytes, fresh.data, fresh.length);
    return true;
}

bool kube_config_refresh(struct kube_config *config, struct error *error)
{
    struct secret *secrets[] = {&config->ca, &config->cert, &config->key, &config->token};
    bool ok = true;
    for (size_t i = 0; i < COUNT(secrets); i++)
        ok &= reread(secrets[i], error);
    // The token goes into a header, so nothing else may come with it.
    AUTO_FREE char *token = trimmed(&config->token.bytes);
    buffer_clear(&config->token.bytes);
    for (const char *c = token; *c; c++) {
        if (*c < ' ' || *c > '~')
            return fail(error, "the token is not one line of ASCII; save it without a byte order "
                               "mark or line breaks");
    }
    buffer_puts(&config->token.bytes, token);
    return ok;
}

void kube_config_free(struct kube_config *config)
{
    struct exec_config *exec = &config->exec;
    char *strings[] = {config->source,   config->server,    config->tls_server_name,
                       config->proxy,    config->namespace, config->username,
                       config->password, exec->api_version, exec->install_hint};
    for (size_t i = 0; i < COUNT(strings); i++)
        free(strings[i]);
    struct secret *secrets[] = {&config->ca, &config->cert, &config->key, &config->token};
    for (size_t i = 0; i < COUNT(secrets); i++) {
        free(secrets[i]->path);
        buffer_free(&secrets[i]->bytes);
    }
    lines_free(&config->headers);
    lines_free(&exec->argv);
    lines_free(&exec->env);
    json_decref(exec->cluster);
    *config = (struct kube_config){0};
}
