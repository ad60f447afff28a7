// The kubeconfig format.
#include "k8s/config.h"

#include "base/base64.h"
#include "k8s/url.h"

// A named cluster, user or context, with the file that its relative paths start from.
struct entry {
    const struct yaml *body;
    const char *path;
};

bool kube_file_parse(struct kube_file *file, const struct buffer *text, struct error *error)
{
    file->documents = yaml_parse(text, (struct yaml_limits){32, 10000, 1000000}, error);
    if (!file->documents) {
        struct error inner = *error;
        return fail(error, "kubeconfig %s:%s", file->path, inner.text);
    }
    if (file->documents->count && file->documents->items[0]->kind != YAML_MAP)
        return fail(error, "%s is not a kubeconfig; name one with --kubeconfig", file->path);
    return true;
}

static const struct yaml *root_of(const struct kube_file *file)
{
    return file->documents->count ? file->documents->items[0] : NULL;
}

// The first file that defines a name wins.
static bool find(struct entry *entry, const struct kube_file *files, size_t count, const char *kind,
                 const char *name, struct error *error)
{
    AUTO_FREE char *plural = xasprintf("%ss", kind);
    for (size_t i = 0; i < count; i++) {
        const struct yaml *list = yaml_get(root_of(&files[i]), plural);
        for (size_t j = 0; list && j < list->count; j++) {
            if (streq(yaml_get_text(list->items[j], "name"), name)) {
                *entry = (struct entry){yaml_get(list->items[j], kind), files[i].path};
                return true;
            }
        }
    }
    return fail(error, "there is no %s \"%s\"; see `kubectl config get-%s`", kind, name, plural);
}

static char *copy(struct entry entry, const char *key)
{
    return xstrdup(yaml_get_text(entry.body, key));
}

static bool flag(const struct yaml *map, const char *key)
{
    bool value;
    return yaml_to_bool(yaml_get(map, key), &value) && value;
}

static char *resolve(struct entry entry, const char *path)
{
    const char *slash = strrchr(entry.path, '/');
    if (!path || *path == '/' || !slash)
        return xstrdup(path);
    return xasprintf("%.*s/%s", (int)(slash - entry.path), entry.path, path);
}

static bool read_secret(struct secret *secret, struct entry entry, const char *key,
                        struct error *error)
{
    AUTO_FREE char *data_key = xasprintf("%s-data", key);
    const char *encoded = yaml_get_text(entry.body, data_key);
    if (!encoded) {
        secret->path = resolve(entry, yaml_get_text(entry.body, key));
        return true;
    }
    return base64_decode(&secret->bytes, encoded) ||
           fail(error, "%s is not base64; encode the PEM file with `base64 -w0`", data_key);
}

static const char *either(const char *from_flag, struct entry entry, const char *key)
{
    return is_set(from_flag) ? from_flag : yaml_get_text(entry.body, key);
}

static bool read_cluster(struct kube_config *config, struct entry cluster,
                         const struct kube_flags *flags, struct error *error)
{
    const char *server = either(flags->server, cluster, "server");
    if (!server)
        return fail(error, "the cluster has no server; set it with `kubectl config set-cluster`");
    config->server = xasprintf("%s%s", strstr(server, "://") ? "" : "https://", server);
    config->tls_server_name = copy(cluster, "tls-server-name");
    config->proxy = copy(cluster, "proxy-url");
    config->insecure = flag(cluster.body, "insecure-skip-tls-verify");
    return read_secret(&config->ca, cluster, "certificate-authority", error);
}

static json_t *cluster_info(const struct kube_config *config, struct entry cluster)
{
    json_t *info = json_pack("{ss ss* ss* sb}", "server", config->server, "tls-server-name",
                             config->tls_server_name, "proxy-url", config->proxy,
                             "insecure-skip-tls-verify", config->insecure);
    const struct yaml *extensions = yaml_get(cluster.body, "extensions");
    for (size_t i = 0; extensions && i < extensions->count; i++) {
        const struct yaml *each = extensions->items[i];
        if (streq(yaml_get_text(each, "name"), "client.authentication.k8s.io/exec"))
            json_object_set_new(info, "config", yaml_to_json(yaml_get(each, "extension")));
    }
    return info;
}

static bool read_exec(struct kube_config *config, struct entry user, struct entry cluster,
                      struct error *error)
{
    struct entry spec = {yaml_get(user.body, "exec"), user.path};
    struct exec_config *exec = &config->exec;
    const char *command = yaml_get_text(spec.body, "command");
    exec->api_version = copy(spec, "apiVersion");
    if (!command || !exec->api_version)
        return fail(error, "the user's exec section needs both command and apiVersion; add them");
    *APPEND(exec->argv.items, exec->argv.count) =
        strchr(command, '/') ? resolve(spec, command) : xstrdup(command);
    const struct yaml *args = yaml_get(spec.body, "args"), *env = yaml_get(spec.body, "env");
    for (size_t i = 0; args && i < args->count; i++)
        lines_add(&exec->argv, "%s", args->items[i]->text ? args->items[i]->text : "");
    *APPEND(exec->argv.items, exec->argv.count) = NULL;
    for (size_t i = 0; env && i < env->count; i++) {
        const char *name = yaml_get_text(env->items[i], "name");
        const char *value = yaml_get_text(env->items[i], "value");
        if (name)
            lines_add(&exec->env, "%s=%s", name, value ? value : "");
    }
    exec->install_hint = copy(spec, "installHint");
    exec->may_prompt = !streq(yaml_get_text(spec.body, "interactiveMode"), "Never");
    if (flag(spec.body, "provideClusterInfo"))
        exec->cluster = cluster_info(config, cluster);
    return true;
}

static bool add_header(struct kube_config *config, const char *name, const char *value,
                       struct error *error)
{
    if (value && strpbrk(value, "\r\n"))
        return fail(error, "the value for %s has a line break; remove it", name);
    if (value)
        lines_add(&config->headers, "%s: %s", name, value);
    return true;
}

static bool add_headers(struct kube_config *config, const char *name, const struct yaml *values,
                        struct error *error)
{
    bool ok = true;
    for (size_t i = 0; ok && values && i < values->count; i++)
        ok = add_header(config, name, values->items[i]->text, error);
    return ok;
}

static bool read_impersonation(struct kube_config *config, struct entry user,
                               const struct kube_flags *flags, struct error *error)
{
    const char *name = either(flags->as, user, "as");
    bool ok = add_header(config, "Impersonate-User", name, error) &&
              add_header(config, "Impersonate-Uid", yaml_get_text(user.body, "as-uid"), error);
    for (size_t i = 0; ok && i < flags->as_groups.count; i++)
        ok = add_header(config, "Impersonate-Group", flags->as_groups.items[i], error);
    if (ok && !flags->as_groups.count)
        ok = add_headers(config, "Impersonate-Group", yaml_get(user.body, "as-groups"), error);
    const struct yaml *extras = yaml_get(user.body, "as-user-extra");
    for (size_t i = 0; ok && extras && extras->kind == YAML_MAP && i < extras->count; i += 2) {
        AUTO_FREE char *key = url_escape(extras->items[i]->text);
        AUTO_FREE char *header = xasprintf("Impersonate-Extra-%s", key);
        ok = add_headers(config, header, extras->items[i + 1], error);
    }
    if (ok && !name && config->headers.count)
        return fail(error, "a group, UID or extra can only be impersonated with a user; add --as");
    return ok;
}

static bool is_given(const struct secret *secret)
{
    return secret->path || secret->bytes.length;
}

static bool read_user(struct kube_config *config, struct entry user, struct entry cluster,
                      const struct kube_flags *flags, struct error *error)
{
    const char *token = either(flags->token, user, "token");
    if (!is_set(flags->token) && yaml_get(user.body, "auth-provider"))
        return fail(error, "auth-provider is not supported; switch the user to an exec plugin");
    if (!is_set(flags->token))
        config->token.path = resolve(user, yaml_get_text(user.body, "tokenFile"));
    buffer_puts(&config->token.bytes, token ? token : "");
    config->token.file_is_optional = token;
    config->username = copy(user, "username");
    config->password = copy(user, "password");
    bool ok = read_secret(&config->cert, user, "client-certificate", error) &&
              read_secret(&config->key, user, "client-key", error) &&
              read_impersonation(config, user, flags, error);
    // A plugin may open a browser, so it runs only if nothing else says who the user is.
    bool identified = token || config->token.path || config->username ||
                      (is_given(&config->cert) && is_given(&config->key));
    return ok &&
           (identified || !yaml_get(user.body, "exec") || read_exec(config, user, cluster, error));
}

bool kube_config_merge(struct kube_config *config, const struct kube_file *files, size_t count,
                       const struct kube_flags *flags, struct error *error)
{
    const char *name = is_set(flags->context) ? flags->context : NULL;
    for (size_t i = 0; !name && i < count; i++)
        name = yaml_get_text(root_of(&files[i]), "current-context");
    if (!name && !is_set(flags->cluster) && !is_set(flags->server))
        return fail(error, "no current-context is set; pass --context, or run `kubectl config "
                           "use-context`");
    struct entry context = {0}, cluster = {.path = ""}, user = {.path = ""};
    if (name && !find(&context, files, count, "context", name, error))
        return false;
    const char *cluster_name = either(flags->cluster, context, "cluster");
    const char *user_name = either(flags->user, context, "user");
    config->namespace = copy(context, "namespace");
    // --server and --token make up for an entry that the context names, but not one that a flag
    // does.
    if (!find(&cluster, files, count, "cluster", cluster_name ? cluster_name : "", error) &&
        (is_set(flags->cluster) || !is_set(flags->server)))
        return false;
    if (user_name && !find(&user, files, count, "user", user_name, error) &&
        (is_set(flags->user) || !is_set(flags->token)))
        return false;
    *error->text = '\0';
    return read_cluster(config, cluster, flags, error) &&
           read_user(config, user, cluster, flags, error);
}
