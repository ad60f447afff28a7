// Where the API server is and who evictd is to it, found as kubectl finds them.
#pragma once

#include "base/text.h"
#include "base/times.h"
#include "base/yaml.h"

// Inline bytes, or a file that is read again when credentials are refreshed.
struct secret {
    char *path;
    struct buffer bytes;
    bool file_is_optional; // inline bytes serve until the file can be read
};

struct exec_config {
    struct lines argv; // ends with NULL
    struct lines env;  // NAME=value
    char *api_version, *install_hint;
    bool may_prompt;
    json_t *cluster; // for provideClusterInfo, else NULL
};

struct kube_config {
    char *source; // for messages: the file, the service account or the command line
    char *server, *tls_server_name, *proxy, *namespace;
    enum { FROM_KUBECONFIG, FROM_SERVICE_ACCOUNT, FROM_FLAGS } origin;
    bool insecure;
    bool direct; // whatever proxy the environment names
    struct secret ca, cert, key, token;
    char *username, *password;
    struct lines headers;    // impersonation
    struct exec_config exec; // unused while its argv is empty
};

// kubectl's flags, which outrank the kubeconfig. A zeroed struct sets none.
struct kube_flags {
    const char *kubeconfig, *context, *cluster, *user, *server, *token, *as;
    struct texts as_groups;
    span_t request_timeout; // 0 leaves each call its own
};

// Free the config even after a failure.
bool kube_config_load(struct kube_config *config, const struct kube_flags *flags,
                      struct error *error);

struct kube_file {
    char *path;
    struct yaml *documents;
};

// The two steps of loading that need no file system.
bool kube_file_parse(struct kube_file *file, const struct buffer *text, struct error *error);
bool kube_config_merge(struct kube_config *config, const struct kube_file *files, size_t count,
                       const struct kube_flags *flags, struct error *error);

// Reads the CA, certificate, key and token files again. A file that fails keeps its last contents.
bool kube_config_refresh(struct kube_config *config, struct error *error);
void kube_config_free(struct kube_config *config);
